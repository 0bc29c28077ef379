"""Every way to search. The model runs on the whole batch, and each turn keeps its own books."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from parlai_kg.decoding.books import Beam, Books, Hypothesis, Samples
from parlai_kg.decoding.guidance import Expectation, Guide, Step
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.models.base import Generator, Turn
from parlai_kg.models.packing import pad
from parlai_kg.text.tokenizer import Tokenizer

TINY = 1e-37
GROUP = 128


def seeded(turn: Turn, seed: int, draw: int = 0) -> Turn:
    """Seed a turn from its own input, so that neither its batch nor its place in the data changes what is drawn."""
    key = repr((seed, draw, list(turn.dialogue), list(turn.knowledge))).encode()
    return replace(turn, seed=int.from_bytes(hashlib.sha256(key).digest()[:7]))


@torch.no_grad()
def search(
    model: Generator, turns: Sequence[Turn], tokenizer: Tokenizer, settings: DecodingSettings
) -> list[list[Hypothesis]]:
    """Each turn's replies, best first."""
    guide = None
    if settings.inference == "guided":
        expected = Expectation(len(turns), settings.consensus_samples, tokenizer, model.device)
        _grow(model, turns, tokenizer, replace(settings, inference="consensus"), expected)
        guide = Guide(expected.counts, tokenizer, settings.guide_weight)
        settings = replace(settings, inference="beam", beam_length_penalty=0)
    return [books.results() for books in _grow(model, turns, tokenizer, settings, guide)]


def _grow(
    model: Generator,
    turns: Sequence[Turn],
    tokenizer: Tokenizer,
    settings: DecodingSettings,
    steer: Callable[[Step], Tensor] | None,
) -> list[Books]:
    """`steer` sees each step, and gives the scores that it is to choose by."""
    kind = Samples if settings.inference == "consensus" else Beam
    beams: list[Books] = [kind(turn, tokenizer, settings) for turn in turns]
    active = beams
    state = model.begin(turns)
    for _ in range(settings.beam_max_length):
        rows = [(beam, hypothesis.tokens) for beam in active for hypothesis in beam.alive]
        said = pad([tokens for _, tokens in rows], model.device)
        prediction, state = model.advance(state, said, [1] * len(rows))
        probabilities = prediction.distribution()[:, 0, : tokenizer.size].clamp_min_(TINY)  # (rows, vocabulary)
        probabilities[:, tokenizer.unspeakable] = 0
        blocked = [(row, token) for row, (beam, tokens) in enumerate(rows) for token in beam.blocked(tokens)]
        probabilities[[row for row, _ in blocked], [token for _, token in blocked]] = 0
        if steer:
            owners = [turn for turn, beam in enumerate(beams) for _ in beam.alive]
            draws = [hypothesis.draws for beam in active for hypothesis in beam.alive]
            probabilities = steer(Step(probabilities, said, owners, draws))
        options = _options(probabilities, active, settings)
        parents, first = [], 0
        for beam in active:
            count = len(beam.alive)
            parents += [first + row for row in beam.extend(options[first : first + count])]
            first += count
        active = [beam for beam in active if beam.alive]
        if not active:
            break
        if parents != list(range(len(rows))):
            state = state.select(parents)
    return beams


def _options(probabilities: Tensor, beams: list[Books], settings: DecodingSettings) -> list[list[tuple[int, float]]]:
    if settings.inference in ("greedy", "beam", "consensus"):
        tokens = likeliest(probabilities, beams[0].choices)
    else:
        tokens = _sample(probabilities, [beam.dice.random() for beam in beams], settings)
    pairs = zip(tokens.tolist(), probabilities.gather(1, tokens).log().tolist(), strict=True)
    return [list(zip(*pair, strict=True)) for pair in pairs]


def likeliest(probabilities: Tensor, count: int) -> Tensor:
    """(rows, count): `topk`'s tokens. They lie in the groups with the highest peaks, so only those are sorted."""
    rows, size = probabilities.shape
    whole = size // GROUP * GROUP
    if whole < 4 * count * GROUP:
        return probabilities.topk(min(count, size)).indices
    groups = probabilities[:, :whole].unflatten(1, (-1, GROUP)).amax(2).topk(count).indices
    within, rest = (torch.arange(*span, device=probabilities.device) for span in ((0, GROUP), (whole, size)))
    tokens = torch.cat([(groups[..., None] * GROUP + within).flatten(1), rest.expand(rows, -1)], 1)
    return tokens.gather(1, probabilities.gather(1, tokens).topk(count).indices)


def _sample(probabilities: Tensor, draws: list[float], settings: DecodingSettings) -> Tensor:
    """(rows, 1): the token at each row's draw along its cumulative distribution."""
    count = min(settings.topk, probabilities.shape[1]) if settings.inference == "topk" else probabilities.shape[1]
    ranked, tokens = probabilities.topk(count)
    weights = (ranked.double().log() / settings.temperature).softmax(1)
    if settings.inference == "nucleus":
        weights[:, 1:] *= weights.cumsum(1)[:, :-1] < settings.topp
    mass = weights.cumsum(1)
    return tokens.gather(1, torch.searchsorted(mass, mass.new_tensor(draws)[:, None] * mass[:, -1:]))


def candidates(
    model: Generator, turns: Sequence[Turn], tokenizer: Tokenizer, settings: DecodingSettings
) -> list[list[Hypothesis]]:
    """`num_candidates` replies a turn: the best of a beam that wide, or else that many draws."""
    count = settings.num_candidates
    if settings.inference == "beam":
        return search(model, turns, tokenizer, replace(settings, beam_size=count))
    if settings.inference in ("consensus", "guided"):
        settings = replace(settings, inference="topk")
    if settings.inference == "greedy" and not model.samples:
        settings = replace(settings, inference="sample")
    draws = [
        search(model, [seeded(t, settings.decode_seed, n) for t in turns], tokenizer, settings) for n in range(count)
    ]
    return [[replies[0] for replies in each] for each in zip(*draws, strict=True)]
