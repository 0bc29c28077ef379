"""What the scorers know of each candidate. None of it names a subject, so what they learn carries over to any."""

import re
from collections.abc import Sequence

import numpy as np

from parlai_kg.knowledge.minilm import reranker
from parlai_kg.knowledge.passages import Pool, term_set, vectors
from parlai_kg.knowledge.past import Past

DECAY = 0.7
"""An earlier message's weight, against the one after it."""
RECITED, SHARPNESS = 0.85, 12.0
"""A reply is taken to use a sentence as their cosine plus their shared words pass `RECITED`."""
_ASKS = (
    r"\?",
    r"^\W*(?:wh|how|is|are|do|does|did|can|was)",
    r"\bwhen\b|\b(?:what|which) (?:year|time|date)",
    r"\bwho\b|\bwhere\b",
    r"\bhow (?:many|much|long|old|far|big|often)\b",
    r"\b(?:it|its|he|his|him|she|her|they|them|their|that|this|there|one)\b",
    r"^\W*(?:and|what about|how about)\b",
    r"\b(?:tell|know|talk)\b.{0,20}\babout\b",
)


def texts_read(past: Past) -> list[str]:
    return [past.topic, past.last.text, *(said.resolved for said in past.messages)]


def features(past: Past, pool: Pool, acts: np.ndarray) -> np.ndarray:
    """(passages, features). `acts` says whether the last message is small talk, or asks for more."""
    replies, asked = past.earlier(assistant=True), past.earlier(assistant=False)
    queries = [past.last.resolved, past.last.text, *(side[0] if side else "" for side in (replies, asked)), past.topic]
    older = _unit(DECAY ** np.arange(len(replies)) @ vectors(replies) + DECAY ** np.arange(len(asked)) @ vectors(asked))
    last, _, reply, before, topic = embedded = vectors(queries)
    cosines = np.array([*embedded, older, _unit(last + 0.5 * before)]) @ pool.vectors.T  # (queries, passages)
    overlaps = [pool.overlap(query) for query in queries]
    likeness = np.array([*cosines, *(each.of_text_with_title for each in overlaps), overlaps[1].of_text])
    last_cosine, on_page = cosines[0], (pool.same_page * cosines[0]).max(1)
    columns = [
        *likeness,
        *(likeness - likeness.max(1, keepdims=True)),
        last_cosine - on_page,
        np.log1p((last_cosine > last_cosine[:, None] + 1e-4).sum(1)),
        pool.before(last_cosine),
        pool.before(overlaps[0].of_text),
        *(np.array([last, older, topic]) @ pool.title_vectors.T),
        *(each.of_title for each in overlaps),
        *(each.of_sentence for each in overlaps[:4]),
        *_use(past, pool, last),
        *pool.traits,
        *pool.leads,
    ]
    turn = [
        *acts,
        *(bool(re.search(pattern, past.last.text.lower())) for pattern in _ASKS),
        *np.log1p([min(len(past.last.text.split()), 40), min(len(replies), 4), min(pool.pages, 6)]),
        *np.log1p(np.minimum([len(term_set(past.last.text)), pool.unknown(past.last.text)], 12)),
        *(np.array([reply, before, topic]) @ last),
        bool(past.topic),
        pool.scattered,
    ]
    return np.concatenate([np.array(columns).T, np.tile(turn, (len(pool.passages), 1))], axis=1, dtype=np.float32)


def _use(past: Past, pool: Pool, last: np.ndarray) -> list[np.ndarray]:
    """What was said already, judged from the replies' own words: a selected sentence may have gone unsaid."""
    prompts, replies = zip(*past.exchanges() or [("", "")], strict=True)
    overlaps = [pool.overlap(reply) for reply in replies]
    cosines = vectors(replies) @ pool.vectors.T  # (replies, passages)
    of_reply, of_sentence = np.array([(each.of_text, each.of_sentence) for each in overlaps]).swapaxes(0, 1)
    odds = np.exp(SHARPNESS * (cosines + of_reply / 2 + of_sentence / 2 - RECITED))
    used = odds / (1 + odds.sum(1, keepdims=True))
    ever = used.max(0)
    # The newest reply that used anything: thanks or an admission in between does not lose the place.
    latest = np.cumprod([1, *(1 - used.sum(1)[:-1])]) @ used
    again = (used * (vectors(prompts) @ last).clip(0)[:, None] ** 2).max(0)
    around = [pool.before(latest), pool.before(pool.before(latest)), pool.before(ever), pool.same_page @ latest]
    shared = [cosines.max(0), of_reply.max(0), of_sentence.max(0)]
    return [used[0], ever, latest, again, *around, (pool.same_page @ ever).clip(max=2), *shared]


def questions(past: Past) -> tuple[str, str]:
    """What the cross-encoder is asked: the last message, and that after the one before, for "And on Sundays?"."""
    last = past.last.resolved or past.topic
    return last, " ".join([*past.earlier(assistant=False)[:1], past.last.text]) or last


def reranking_features(
    past: Past, pool: Pool, known: np.ndarray, scores: np.ndarray, rows: Sequence[int]
) -> np.ndarray:
    """(rows, features): the first scorer's features and scores, and the cross-encoder's logits."""
    pairs = [(question, pool.passages[row].text) for question in questions(past) for row in rows]
    distinct = list(dict.fromkeys(pairs))
    logits = reranker().relevance(distinct)[[distinct.index(pair) for pair in pairs]].reshape(-1, len(rows))
    added = np.array([*logits, *(logits - logits.max(1, keepdims=True)), (scores[rows] - scores.max()).clip(-10)])
    return np.concatenate([known[rows], added.T], axis=1, dtype=np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(np.linalg.norm(vector), 1e-6)
