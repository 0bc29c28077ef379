"""What every labelled corpus is read into, and how a predicted mention is matched to a labelled one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from spacy.tokens import Doc, DocBin, Span
from tqdm import tqdm

from parlai_kg.coref.base import TOPIC, Mention
from parlai_kg.files import atomic
from parlai_kg.language import english


@dataclass(frozen=True)
class Text:
    corpus: str
    name: str
    """Shared by the variants of one text, which are held out together."""
    utterances: list[str]
    chains: list[list[Mention]]
    topic: str = ""
    """Where there is one, the first chain is the topic's."""
    asked: frozenset[Mention] | None = None
    """The anaphors that have a label. None: all do, and one in no chain has no antecedent."""
    docs: list[Doc] = field(default_factory=list)

    def lower_case(self) -> Text:
        kept = [text.lower() if len(text.lower()) == len(text) else text for text in self.utterances]
        return replace(self, utterances=kept)


def parse(texts: Sequence[Text], cache: Path | None = None) -> list[Text]:
    """Fill in `docs`. `cache` is a file that keeps the parses from run to run."""
    nlp = english()
    docs = {doc.text: doc for doc in DocBin().from_disk(cache).get_docs(nlp.vocab)} if cache and cache.exists() else {}
    new = sorted({utterance for text in texts for utterance in text.utterances} - docs.keys())
    docs.update(zip(new, tqdm(nlp.pipe(new, batch_size=64), "Parsing", len(new), disable=None), strict=True))
    if cache and new:
        with atomic(cache) as draft:
            DocBin(docs=docs.values()).to_disk(draft)
    return [replace(text, docs=[docs[utterance] for utterance in text.utterances]) for text in texts]


class Key:
    """A parsed text's answers. Two mentions match when each holds the other's head."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._by_head: dict[tuple[int, int], list[tuple[Span, int]]] = {}
        for number, chain in enumerate(text.chains):
            for mention in chain:
                if span := self.span(mention):
                    # "the chairman, Bill Green" is one mention with two heads.
                    renamings = [child for child in span.root.rights if child.dep_ == "appos" and child.i < span.end]
                    for head in (span.root, *renamings):
                        self._by_head.setdefault((mention.message, head.i), []).append((span, number))

    def span(self, mention: Mention) -> Span:
        doc = self._text.docs[mention.message]
        return doc.char_span(mention.start, mention.end, alignment_mode="expand") or doc[:0]

    def chains(self, mention: Mention) -> set[int]:
        """The chains of the labelled mention that fits `mention` most closely."""
        if mention.message == TOPIC:
            return {0}
        span = self.span(mention)
        # GAP and the chat labels may mark only part of a name.
        whole_name = self._text.asked is not None and all(token.is_title or token.pos_ == "PROPN" for token in span)
        matches = [
            (abs(gold.start - span.start) + abs(gold.end - span.end), number)
            for token in span
            for gold, number in self._by_head.get((mention.message, token.i), ())
            if _is_group(gold) == _is_group(span) and (whole_name or gold.start <= span.root.i < gold.end)
        ]
        return {number for gap, number in matches if gap == min(matches)[0]}

    def has_antecedent(self, mention: Mention) -> bool:
        return any(self._precedes(number, mention) for number in self.chains(mention))

    def _precedes(self, number: int, mention: Mention) -> bool:
        earlier: Iterable[Mention] = self._text.chains[number]
        return (number == 0 and bool(self._text.topic)) or any(other[:2] < mention[:2] for other in earlier)


def _is_group(span: Span) -> bool:
    return any(child.dep_ == "conj" and child.i < span.end for child in span.root.rights)
