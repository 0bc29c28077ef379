"""Lines that mean something only together: a record's fields, a question and its answer, a list and its lead-in."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from parlai_kg.documents.blocks import ITEM, PARAGRAPH, QUESTION, Block, Piece
from parlai_kg.knowledge.sentences import FIELD, is_finished

SHORT_CHARS = 250


def regroup(blocks: Iterable[Block]) -> Iterator[Block]:
    return _join_lists(_mark_items(_mark_questions(list(_join_records(blocks)))))


def _join_records(blocks: Iterable[Block]) -> Iterator[Block]:
    """Where `Key: value` lines start over with their first key, each round is a row, so a phone keeps its owner."""
    for fields, group in groupby(blocks, key=_is_field):
        run = list(group)
        keys = [block.text.partition(":")[0] for block in run] if fields else []
        starts = [number for number, key in enumerate(keys) if key == keys[0]]
        if 1 < len(starts) < len(run):
            yield from (Block([_joined(run[a:b])], ITEM, "row") for a, b in pairwise([*starts, len(run)]))
        else:
            yield from run


def _is_field(block: Block) -> bool:
    text = block.text
    talk = text.startswith(("Q:", "A:", "Question:", "Answer:")) or text.endswith((":", "?"))
    return block.level == PARAGRAPH and bool(FIELD.match(text)) and not talk


def _mark_questions(blocks: list[Block]) -> list[Block]:
    """An FAQ's entries, which may give a sentence of context first, be numbered, or only state a trouble."""
    numbered = False
    for number, (block, after) in enumerate(pairwise(blocks.copy())):
        text = block.text
        if block.level < PARAGRAPH:
            numbered = False
        if block.level < PARAGRAPH or block.kind != "prose" or len(text) > SHORT_CHARS:
            continue
        asks = text.endswith("?") or (text.startswith(("Q:", "Question:")) and "? " not in text)
        if block.level >= ITEM:
            lone = not number or blocks[number - 1].level != block.level
            asks = after.level == PARAGRAPH and (asks or (numbered and lone))
            numbered |= asks
        if asks and not text.startswith(("A:", "Answer:")):
            blocks[number] = replace(block, level=QUESTION)
    return blocks


def _mark_items(blocks: list[Block]) -> list[Block]:
    """What follows a colon is an item even with no bullet."""
    listing = False
    for number, (last, block) in enumerate(pairwise(blocks.copy()), 1):
        led = last.level == PARAGRAPH and last.text.endswith(":")
        listed = led or (listing and not is_finished(block.text))
        listed = listed and block.level == PARAGRAPH and not block.text.endswith(":")
        if listed:
            blocks[number] = replace(block, level=ITEM)
        listing = listed and not is_finished(block.text)
    return blocks


def _join_lists(blocks: Iterable[Block]) -> Iterator[Block]:
    """A short list is one sentence with its lead-in, as in `In the box: kettle; base`: a reply needs all of it."""
    held: list[Block] = []
    for kind, group in groupby(blocks, key=lambda block: block.level >= ITEM and block.kind):
        run = list(group)
        led = bool(held) and held[-1].level == PARAGRAPH and held[-1].text.endswith(":")
        if kind in ("prose", "code") and _is_short_list(run, led=led):
            lead = held.pop() if led else replace(run[0], pieces=[])
            run = [replace(lead, pieces=[*lead.pieces, _joined(run)])]
        yield from held
        held = run
    yield from held


def _is_short_list(items: list[Block], *, led: bool) -> bool:
    texts = [block.text for block in items]
    if sum(map(len, texts)) > SHORT_CHARS or len({block.level for block in items}) > 1:
        return False
    if any(is_finished(text) or ". " in text for text in texts):
        return False
    return led or all(len(text.split()) <= 4 and ":" not in text for text in texts)


def _joined(blocks: list[Block]) -> Piece:
    return Piece("; ".join(block.text.rstrip(",;") for block in blocks), blocks[0].pieces[0].place)
