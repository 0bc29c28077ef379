"""Each fast path against plain torch, which test_cntf.py and test_dual_wgan.py hold to the papers' equations."""

import random
from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from parlai_kg.decoding.search import likeliest, search
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.models import kernels, products, vocabulary
from parlai_kg.models.cntf import feed_forward
from parlai_kg.models.cntf.config import CntfConfig
from parlai_kg.models.cntf.model import Cntf
from parlai_kg.models.dropout import dropout
from parlai_kg.models.dual_wgan.config import AdversarialSettings, DualWganConfig
from parlai_kg.models.dual_wgan.model import DualWgan
from parlai_kg.models.dual_wgan.training import Adversaries
from parlai_kg.models.packing import Steps
from parlai_kg.models.recurrent import Gru

import toy_turns
from toy_turns import SIZE, TOKENIZER

PRECISIONS = pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-4), (True, 0.05)], ids=["fp32", "bf16"])


@pytest.fixture
def go_fast(monkeypatch):
    """Sends toy sizes down the paths that large ones take."""

    def switch():
        monkeypatch.setattr(kernels, "SMALLEST", 1)
        monkeypatch.setattr(products, "LARGE", 1)
        monkeypatch.setattr(feed_forward, "BLOCK", 64)

    return switch


@pytest.fixture(params=["cntf", "dual_wgan"])
def model(request):
    torch.manual_seed(0)
    sizes = {"embedding_size": 6, "hidden_size": 22, "dropout": 0.0}
    if request.param == "cntf":
        return Cntf(CntfConfig(**sizes, encoder_ffn_size=12), SIZE)
    return DualWgan(DualWganConfig(**sizes, latent_size=4, copy_head=True), SIZE)


def batch(rows, seed=0):
    dice = random.Random(seed)
    return [toy_turns.turn(dice) for _ in range(rows)], [toy_turns.text(dice) for _ in range(rows)]


def assert_near(found, expected, tolerance):
    """Each tensor by its own norm, so that a small gradient cannot hide behind a large one."""
    floor = 1e-3 * max(each.norm() for each in expected)
    for number, (fast, plain) in enumerate(zip(found, expected, strict=True)):
        assert (fast - plain).norm() <= tolerance * (plain.norm() + floor), number


@PRECISIONS
@pytest.mark.parametrize("rows", [1, 19])
def test_losses_and_gradients_over_two_turns(model, go_fast, rows, bf16, tolerance):
    def run():
        carried, found = [None] * rows, []
        for seed in range(2):
            turns, replies = batch(rows, seed)
            scored = model.score([replace(t, carried=c) for t, c in zip(turns, carried, strict=True)], replies)
            gradients = torch.autograd.grad(scored.nll.mean(), list(model.parameters()), materialize_grads=True)
            carried, found = scored.carried, [*found, scored.nll, *gradients]
        return found

    plain = run()
    go_fast()
    with torch.autocast("cpu", enabled=bf16):
        assert_near(run(), plain, tolerance)


@pytest.mark.parametrize("inference", ["beam", "sample"])
def test_replies_are_the_plain_ones_alone_and_in_a_batch(model, go_fast, inference):
    turns, settings = batch(7)[0], DecodingSettings(inference, beam_min_length=3, beam_max_length=10)
    plain = search(model.eval(), turns, TOKENIZER, settings)
    go_fast()
    for found in (
        search(model, turns, TOKENIZER, settings),
        [search(model, [t], TOKENIZER, settings)[0] for t in turns],
    ):
        for fast, expected in zip(found, plain, strict=True):
            assert [each.tokens for each in fast] == [each.tokens for each in expected]
            assert fast[0].log_probability == pytest.approx(expected[0].log_probability, abs=1e-4)


def test_prepared_weights_follow_a_load_and_a_change_of_precision(model, go_fast):
    go_fast()
    turns, replies = batch(3)
    with torch.no_grad(), torch.autocast("cpu"):
        model.eval().score(turns, replies)
    for scale in (1, 2):
        model.load_state_dict({name: weight * scale for name, weight in model.state_dict().items()})
        with torch.no_grad():
            found = model.score(turns, replies).nll
    torch.testing.assert_close(found, model.score(turns, replies).nll)


@PRECISIONS
@pytest.mark.parametrize("fast", [False, True])
def test_a_gru_is_torchs_on_each_sequence_alone(go_fast, fast, bf16, tolerance):
    torch.manual_seed(0)
    lengths = sorted((1 + n % 7 for n in range(21)), reverse=True)
    gru, steps = Gru(5, 18, bidirectional=True), Steps(lengths, torch.device("cpu"))
    inputs, first = torch.randn(21, 7, 5, requires_grad=True), torch.randn(21, 18, requires_grad=True)
    alone = [gru(inputs[row, :length], first[row].repeat(2, 1))[0] for row, length in enumerate(lengths)]
    plain, weights = torch.nn.utils.rnn.pad_sequence(alone, batch_first=True), torch.randn(21, 7, 36)
    if fast:
        go_fast()
    with torch.autocast("cpu", enabled=bf16):
        found = steps.pad(gru.run(steps.pack(inputs), steps, first))
    leaves = [inputs, first, *gru.parameters()]
    assert_near(*([each, *torch.autograd.grad(each, leaves, weights)] for each in (found, plain)), tolerance)


@PRECISIONS
def test_the_fused_loss_is_cross_entropy(monkeypatch, bf16, tolerance):
    monkeypatch.setattr(vocabulary, "WORDS", 16)
    torch.manual_seed(0)
    output, features = vocabulary.Vocabulary(8, 50, 0.0), (5 * torch.randn(101, 8)).requires_grad_()
    targets, weights, leaves = torch.arange(101) % 50, torch.randn(101), [features, *output.parameters()]
    plain = functional.cross_entropy(output(features), targets, reduction="none")
    with torch.autocast("cpu", enabled=bf16):
        found = vocabulary.token_nll(output, features, targets)
    assert_near(*([each, *torch.autograd.grad(each, leaves, weights)] for each in (found, plain)), tolerance)


def test_a_large_fp32_product_is_not_rounded_and_leaves_torchs_setting_alone():
    left, right = torch.randn(2, 300, 300)
    before = torch.backends.mkldnn.matmul.fp32_precision
    assert_near([products.product(left, right)], [left.double() @ right.double()], 1e-6)
    assert torch.backends.mkldnn.matmul.fp32_precision == before


@pytest.mark.parametrize("size", [3, 4096, 5000])
def test_the_likeliest_tokens_are_topks(size):
    probabilities = torch.rand(9, size, generator=torch.Generator().manual_seed(0))
    probabilities[0, -2:] = probabilities[1, :2] = torch.tensor([2.0, 3.0])
    assert likeliest(probabilities, 5).equal(probabilities.topk(min(5, size)).indices)


def test_dropout_keeps_the_mean_and_follows_torchs_seed():
    def dropped(seed):
        torch.manual_seed(seed)
        return dropout(torch.ones(100_001), 0.2, training=True)

    assert dropped(0).unique().tolist() == pytest.approx([0, 1.25], abs=1e-4)
    assert dropped(0).mean().item() == pytest.approx(1, abs=0.01)
    assert dropped(0).equal(dropped(0))
    assert not dropped(0).equal(dropped(1))


def test_away_from_the_cpu_a_training_step_reads_no_value(model):
    """The meta device holds no values, so whatever would make a GPU wait for one fails there."""
    turns, replies = batch(4)
    model.to("meta")
    if isinstance(model, Cntf):
        scored = model.score(turns, replies)
    else:
        scored, encoded = model.reconstruct(turns, replies)
    scored.nll.sum().backward()
    assert model.embedding.weight.grad.is_meta
    if isinstance(model, DualWgan):
        adversaries = Adversaries(model, AdversarialSettings(critic_steps=1))
        assert len(adversaries.response_step(encoded) | adversaries.latent_step(encoded)) == 4
