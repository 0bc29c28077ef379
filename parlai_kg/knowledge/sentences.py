"""English text into sentences, by rules."""

# ruff: noqa: RUF001, SIM905 - Curly quotes are meant, and lists of words read best as text.

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import cast

WRAPPED_LINE = 40
"""A line of prose that was wrapped is at least this long. A shorter one is a heading or a list item."""
BULLET = re.compile(r"\s*(?:[-*+–—]\s+|[•◦▪▫■‣●○·\uf0a7\uf0b7]\s*|\(?(?:\d{1,2}|[a-z])\)\s+|\d{1,2}\.\s+)(?=\S)")
FIELD = re.compile(r"\s*[^\W\d][\w'’/()&.-]*(?: [\w'’/()&.-]+){0,3}:(?:\s|$)")
"""The start of a "Key: value" line."""

_CLOSERS = "\"'”’»)]"
_END = re.compile(
    r"(?<![.!?…])([.!?…]++)[\"'”’»)\]]*+(?:\[\^?\w{1,3}\])*+(?:\s++|(?<=[a-z]{2}[.!?])(?=[A-Z]))|[。！？]+"
)
_WORD = re.compile(r"[\w.'’&]*")
_NEXT = re.compile(r"[\"'“‘«(\[]*(\w*)(\.?)")
_BEFORE_NAME = frozenset(
    """Mr Mrs Ms Mx Dr Drs Prof Rev Fr Hon Gen Col Maj Capt Cpt Lt Sgt Cpl Cmdr Adm Gov Sen Rep Pres Det Insp Supt
    Messrs Mme Mlle Mt vs Vs v e.g E.g i.e I.e eg ie cf Cf viz approx Approx incl excl esp a.k.a feat""".split()
)
"""Abbreviations that never end a sentence."""
_BEFORE_NUMBER = frozenset(
    """no nos nr fig figs eq vol ch chap sec sect art para p pp pg ref tel ext c ca b d est max min op rs apt ver
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thur thurs fri sat sun""".split()
)
_ANYWHERE = frozenset("St Ft Jr Sr Inc Ltd Co Corp Bros Dept Univ Ave Blvd Rd Ph.D etc al".split())
"""These, initials and dotted letters end a sentence only before one of `_OPENERS`."""
_OPENERS = frozenset(
    """A An The This That These Those There Here It Its He His She Her They Their We Our You Your I My In On At As
    By For From To With If When While After Before Although Though However But And So Then Since Because During Some
    Many Most Each Every All Both What Who Where Why How Which Is Are Do Does Can Please Meanwhile Later Also""".split()
)
_STOPS = re.compile(r"[.!?…:。][\"'”’»)\]]*$|[a-z]{3}\. [A-Z]")
_UNFINISHED = re.compile(r"(?:,|\w[-\xad]|\b(?:an?|the|of|to|and|or|with|by|for|from|that|than|is|are|as|at))$")


@lru_cache(maxsize=256)
def split_sentences(text: str) -> tuple[str, ...]:
    paragraphs = [paragraph.split("\n") for paragraph in re.split(r"\n\s*\n", text.strip())]
    blocks = [" ".join(" ".join(lines[group]).split()) for lines in paragraphs for group in unwrap(lines)]
    return tuple(block[start:end].strip() for block in blocks for start, end in sentence_spans(block))


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence of a paragraph starts and ends."""
    start = 0
    for stop in _END.finditer(text):
        if stop.end() < len(text) and _ends_sentence(text, start, stop):
            yield start, stop.end()
            start = stop.end()
    if text[start:].strip():
        yield start, len(text)


def _ends_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    if not stop[1]:
        return True
    word = _match(_WORD, text[max(start, stop.start() - 30) : stop.start()][::-1])[0][::-1]
    following, dotted = _match(_NEXT, text, stop.end()).groups()
    opens = following in _OPENERS and not (dotted and len(following) == 1)
    if stop[0] == stop[1]:  # With no space after it, a stop is more often part of a name, such as `Console.Write`.
        return opens and text.startswith(" ", stop.end() + len(following))
    if stop[1] != "." or not word:
        return following[:1].isupper() or (text[start].islower() and stop[0].rstrip() in ("?", "!"))
    if word in _BEFORE_NAME or (word.lower() in _BEFORE_NUMBER and following[:1].isdigit()):
        return False
    if word in _ANYWHERE or re.fullmatch(r"(?:[^\W\d]\.)+[^\W\d]|[A-Z]", word):
        return opens
    if stop.start() - len(word) == start and re.fullmatch(r"\d{1,2}(?:\.\d+)*", word):  # The number of a clause.
        return False
    if following.islower():  # Either an abbreviation that is not listed, or a writer who uses no capitals.
        return not following[0].isalpha() or (text[start].islower() and len(word) > 2) or len(word) > 5
    return True


def _match(pattern: re.Pattern[str], text: str, position: int = 0) -> re.Match[str]:
    return cast(re.Match[str], pattern.match(text, position))  # Both patterns match the empty string.


def is_finished(line: str) -> bool:
    return line.rstrip().rstrip(_CLOSERS).endswith((".", "!", "?", "…", "。", "！", "？"))


def unwrap(lines: Sequence[str]) -> Iterator[slice]:
    """Group a paragraph's lines: those of wrapped prose together, and each item, field or heading apart."""
    lines = [line.strip() for line in lines]
    width = max(map(len, lines), default=0)
    last_stop = max((n for n, line in enumerate(lines) if _STOPS.search(line)), default=0)
    start = 0
    for number, (line, following) in enumerate(pairwise(lines), 1):
        full = len(line) + len(following.partition(" ")[0]) >= max(WRAPPED_LINE, 0.75 * min(width, 100))
        prose = number <= last_stop
        if BULLET.match(following):  # Unless a wrapped sentence happens to go on with "12." or a dash.
            joined = full and bool(_UNFINISHED.search(line)) and not BULLET.match(lines[start])
        elif is_finished(line):
            stop = f"{line[-40:]} {following[:40]}"
            joined = not FIELD.match(following) and not following.endswith("?") and (full or line[-1] != "?")
            joined = joined or len(line[-40:]) + 1 not in dict(sentence_spans(stop))
        elif FIELD.match(following) and (FIELD.match(lines[start]) or not full):
            joined = False
        elif following[:1].islower():
            joined = bool(_UNFINISHED.search(line)) or (prose and (full or " " in line)) or (full and line[0].isupper())
        else:
            opens = following.partition(" ")[0] in _OPENERS - {"I"} or line.endswith(":")
            wraps = full or number - start > 1 or line.endswith((" in", " on"))
            joined = bool(_UNFINISHED.search(line)) or (prose and wraps and not opens)
        if not joined:
            yield slice(start, number)
            start = number
    if lines:
        yield slice(start, len(lines))
