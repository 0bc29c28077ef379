"""Each model on a GPU, against itself on a CPU."""

import random
from dataclasses import replace

import pytest
import torch

from parlai_kg.decoding.search import search
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.models.cntf.config import CntfConfig
from parlai_kg.models.cntf.model import Cntf
from parlai_kg.models.dual_wgan.config import DualWganConfig
from parlai_kg.models.dual_wgan.model import DualWgan
from parlai_kg.models.pretrained.config import PretrainedConfig
from parlai_kg.models.pretrained.model import PretrainedCntf

import toy_turns
from tiny_backbones import save_backbone
from toy_turns import SIZE, TOKENIZER

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DICE = random.Random(0)
TURNS = [replace(toy_turns.turn(DICE), utterances=[toy_turns.text(DICE)]) for _ in range(9)]
REPLIES = [toy_turns.text(DICE) for _ in TURNS]


@pytest.fixture(params=["cntf", "dual_wgan", "flan-t5", "bart"])
def build(request, tmp_path):
    sizes = {"embedding_size": 8, "hidden_size": 24, "dropout": 0.0}
    if request.param in ("flan-t5", "bart"):
        save_backbone(request.param, tmp_path)

    def model(device, dtype=torch.float):
        torch.manual_seed(0)
        if request.param == "cntf":
            return Cntf(CntfConfig(**sizes, encoder_ffn_size=12), SIZE).to(device)
        if request.param == "dual_wgan":
            return DualWgan(DualWganConfig(**sizes, latent_size=4, copy_head=True), SIZE).to(device)
        config = PretrainedConfig(backbone=str(tmp_path), hidden_size=8, dropout=0.0, triple_dropout=0.0)
        return PretrainedCntf(config, dtype).to(device)

    return model


def loss_and_gradient(model):
    nll = model.score(TURNS, REPLIES).nll
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    return nll, torch.cat([each.flatten() for each in torch.autograd.grad(nll.sum(), trained, materialize_grads=True)])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float, 2e-3), (torch.bfloat16, 0.1)], ids=["fp32", "bf16"])
def test_losses_and_gradients_are_the_cpus(build, dtype, tolerance):
    with torch.autocast("cuda", torch.bfloat16, enabled=dtype == torch.bfloat16):
        found = loss_and_gradient(build("cuda", dtype))
    for on_gpu, on_cpu in zip(found, loss_and_gradient(build("cpu")), strict=True):
        assert (on_gpu.cpu() - on_cpu).norm() <= tolerance * on_cpu.norm()


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_the_forward_and_backward_passes_never_wait_for_the_gpu(build):
    model = build("cuda", torch.bfloat16)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            _, gradient = loss_and_gradient(model)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert gradient.isfinite().all()


@pytest.mark.parametrize("inference", ["beam", "topk"])
def test_replies_are_the_cpus(build, inference):
    settings = DecodingSettings(inference, beam_min_length=3, beam_max_length=8)
    on_gpu, on_cpu = (search(build(device).eval(), TURNS, TOKENIZER, settings) for device in ("cuda", "cpu"))
    assert [replies[0].tokens for replies in on_gpu] == [replies[0].tokens for replies in on_cpu]
