"""The network against `transformers`' own, and the search's memory against teacher forcing."""

import random

import pytest
import torch

from parlai_kg.decoding.search import search
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.errors import KgError
from parlai_kg.models.base import Turn
from parlai_kg.models.pretrained.config import PretrainedConfig
from parlai_kg.models.pretrained.model import PretrainedCntf
from parlai_kg.models.pretrained.transformer import RootMeanSquare
from parlai_kg.models.products import halves_serve
from parlai_kg.text.tokenizer import Tokenizer

from tiny_backbones import FAMILIES, save_backbone


@pytest.fixture(scope="module", params=FAMILIES)
def saved(request, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp(request.param))
    return folder, save_backbone(request.param, folder), Tokenizer.pretrained(folder)


def ours(folder, rank, dtype=torch.float, trained=False):
    torch.manual_seed(0)
    model = PretrainedCntf(PretrainedConfig(backbone=folder, adapter_rank=rank, hidden_size=8), dtype)
    for weight in model.parameters() if trained else ():
        weight.data += 0.1 * torch.randn_like(weight)
    return model.eval()


def examples(tokenizer, count=7):
    dice = random.Random(1)

    def words(low, high):
        return tuple(dice.randrange(3, len(tokenizer)) for _ in range(dice.randint(low, high)))

    def triples(number):
        return [(words(1, 2), words(1, 2), words(1, 3)) for _ in range(number)]

    turns = [Turn(words(1, 150), words(1, 20) * (row % 3), triples=triples(row % 4), seed=row) for row in range(count)]
    return turns, [(tokenizer.start, *words(0, 30), tokenizer.end) for _ in turns]


def plain_nll(reference, model, turn, reply):
    shape = model.backbone.shape
    source, said = [*shape.lead, *turn.knowledge, *turn.dialogue], [shape.start, *reply[1:-1]]
    logits = reference(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([said])).logits[0]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(reply[1:]), reduction="sum")


@pytest.mark.parametrize("rank", [0, 4])
@pytest.mark.parametrize("grad", [False, True])
def test_with_its_gates_shut_it_is_the_backbone(saved, rank, grad):
    folder, reference, tokenizer = saved
    model, (turns, replies) = ours(folder, rank), examples(tokenizer)
    for head in (model.dialogue, model.knowledge, model.triples):
        head.gate.bias.data.fill_(-200)
    with torch.set_grad_enabled(grad):
        found = model.score(turns, replies).nll
    expected = torch.stack([plain_nll(reference, model, *pair) for pair in zip(turns, replies, strict=True)])
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-3)


@pytest.mark.skipif(not halves_serve(), reason="FBGEMM is for x86.")
@torch.no_grad()
def test_halved_weights_are_within_rounding(saved):
    folder, _, tokenizer = saved
    whole, halved = (ours(folder, 4, trained=True) for _ in range(2))
    halved.halve_weights()
    wanted, found = (model.score(*examples(tokenizer)).nll for model in (whole, halved))
    assert not found.equal(wanted)
    torch.testing.assert_close(found, wanted, rtol=2e-3, atol=0)


def test_the_norms_backward_pass():
    states = torch.randn(3, 5, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda each: RootMeanSquare.apply(each, 1e-6), [states])


@pytest.mark.parametrize("inference", ["beam", "consensus"])
def test_a_search_gives_what_teacher_forcing_gives_whatever_its_batch(saved, inference):
    """The search has merged adapters and the tree, and teacher forcing neither."""
    folder, _, tokenizer = saved
    model, (turns, _) = ours(folder, 4, trained=True), examples(tokenizer)
    for turn in turns[::2]:  # So that some turns end early, and are dropped from the tree.
        object.__setattr__(turn, "dialogue", (tokenizer.end,) * 9)
    model.dialogue.gate.bias.data.fill_(0)
    settings = DecodingSettings(inference=inference, beam_max_length=24, consensus_samples=6)
    together = search(model, turns, tokenizer, settings)
    assert len({len(found[0].tokens) for found in together}) > 1
    for turn, found in zip(turns, together, strict=True):
        forced = model.score([turn] * len(found), [each.tokens for each in found]).nll
        assert (-forced).tolist() == pytest.approx([each.log_probability for each in found], abs=2e-3)
        assert search(model, [turn], tokenizer, settings)[0][0].tokens == found[0].tokens


@pytest.mark.parametrize("rank", [0, 4])
def test_every_weight_learns_in_bf16_and_inference_sees_it(saved, rank):
    folder, _, tokenizer = saved
    model, (turns, replies) = ours(folder, rank, torch.bfloat16, trained=True), examples(tokenizer)
    with torch.no_grad():
        before = model.score(turns, replies).nll.sum()
        exact = ours(folder, rank, trained=True).score(turns, replies).nll.sum()
    assert before.item() == pytest.approx(exact.item(), rel=0.02)
    model.train().score(turns, replies).nll.sum().backward()
    idle = [name for name, weight in model.named_parameters() if not weight.grad.abs().sum() > 0]
    assert all("continuation" in name for name in idle)  # Random replies go on with no phrase.
    torch.optim.Adam(model.parameters(), 2e-3).step()
    with torch.no_grad():
        assert model.eval().score(turns, replies).nll.sum() < before


def test_adapters_refuse_other_weights(saved, tmp_path):
    save_backbone("flan-t5", tmp_path, seed=1)
    with pytest.raises(KgError, match="trained on other weights"):
        PretrainedCntf(PretrainedConfig(backbone=str(tmp_path)), torch.float, ours(saved[0], 4).architecture)
