"""The words by which a text is searched."""

# ruff: noqa: RUF001, SIM905 - Curly quotes are meant, and a list of words reads best as text.

import re
import unicodedata
from functools import lru_cache

import Stemmer

STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren't as at be because been before being both but by can can't
    cannot could couldn't did didn't do does doesn't doing don't during each for from had hadn't has hasn't have
    haven't having he her here hers herself him himself his how i if in into is isn't it its itself just let me mine
    more most much my myself no nor not of on only onto or other our ours ourselves please shall she should shouldn't
    so some such than that the their theirs them themselves then there these they this those through to too until upon
    us very was wasn't we were weren't what when where whether which while who whom whose why will with won't would
    wouldn't you your yours yourself""".split()
)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:(?:[-']|(?<=\d)[.,](?=\d))[^\W\u3040-\u9fff]+)*")
"""Chinese and Japanese have no spaces, so each of their characters is a word."""
_PART = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+")
_DOTTED = re.compile(r"\b[^\W\d](?:\.[^\W\d]\b)+")
_ACCENT = re.compile("[\u0300-\u036f\xad]")
_PLAIN = str.maketrans({"’": "'", "‐": "-", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "æ": "ae", "œ": "oe"})


def terms(text: str) -> list[str]:
    """Lower-cased, accent-folded and stemmed, less stop words. `XR-200` gives `xr200`, `xr` and `200`."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text.replace("™", " "))).translate(_PLAIN)
    text = _DOTTED.sub(lambda letters: letters[0].replace(".", ""), text)
    return [term for word in _WORD.findall(text) for term in _word_terms(word[:100])]


@lru_cache(maxsize=2**18)
def _word_terms(word: str) -> tuple[str, ...]:
    if word in ("US", "IT", "WHO"):
        return (word.lower(),)
    word = re.sub(r"'(?:s|re|ve|ll|d|m)$", "", word.casefold())
    if word in STOP_WORDS:
        return ()
    parts = _PART.findall(re.sub(r"'|,(?=\d{3}\b)", "", word))
    # People write Wi-Fi and wifi, 3kg and 3 kg. But 9-5 is not 95.
    whole = ["".join(parts)] if len(parts) > 1 and any(part.isalpha() for part in parts) else []
    stemmer = Stemmer.Stemmer("english", 0)  # A new one is cheap, and threads must not share one.
    return tuple(stemmer.stemWords([part for part in whole + parts if part not in STOP_WORDS]))
