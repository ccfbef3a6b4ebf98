"""From text to the terms by which it is found."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from toolcrib._base.text import unaccented

# Words that say how something is asked, and not what.
_ENGLISH_FILLER = """
    a able about above after again all also always am an and any are as at be because been before
    being below between both but by can could d did do does doing don during each few for from
    further give had has have having he hello help her here hey hi him his how i if in into is it
    its just know let like ll looking m me more most much my need no nor not now of on once only or
    other our own please provide re really s same she should so some such t tell than thank thanks
    that the their them then there these they this those through to too until us ve very want was we
    were what when where which while who why will wish with wondering would you your
"""
_FILLER = frozenset(_ENGLISH_FILLER.split())
# Scripts that put no space between words: Thai, kana, Han and, for its particles, Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_START = 4
_LONGEST_WORD = 40


def spaced(name: str) -> str:
    """`getUser_id` as `get User id`."""
    return re.sub(r"[\W_]+", " ", _HUMP.sub(" ", name))


def terms(text: str, every: bool = False) -> list[str]:
    """`every` keeps filler words and numbers, as a name needs: `help`, `http_404`."""
    found: list[str] = []
    for run, word in _WORD.findall(_HUMP.sub(" ", unicodedata.normalize("NFKC", text))):
        if run:  # with no dictionary, each character and each pair stands for a word
            found += run
            found += map("".join, pairwise(run))
        elif len(word) <= _LONGEST_WORD:
            found += _terms_of(word) or (word.casefold(),) * every
    return found


def query_terms(query: str) -> list[str]:
    """A short number is most often an argument, and a long one may be part of a name."""
    return [*terms(query), *re.findall(r"\d{3,}", query)] or terms(query, every=True)


@lru_cache(maxsize=1 << 16)
def _terms_of(word: str) -> tuple[str, ...]:
    """Its stem, and its start, which also finds compounds, slips and other languages' endings."""
    from snowballstemmer.english_stemmer import EnglishStemmer

    plain = unaccented(word.casefold())
    if plain in _FILLER or plain.isdigit():
        return ()
    stem = EnglishStemmer().stemWord(plain)  # one each time: it keeps state, and threads share none
    return stem, "~" + stem[:_START]
