"""Turns a text into stems and citations. Trained models depend on the output: see `TEXT_VERSION`."""

import re
import secrets
import string
import threading
from array import array
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.text.glossary import Glossary, glossary_file
from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.manifest import LanguageRules, TextProcessing

WORD = re.compile(r"(?<!\d)\d{1,4}/\d{1,4}|[^\W\d_]{2,40}")  # an act's number, such as 2006/112, or a word
CITATION_MARK = "/"
STEM_LETTERS = 7
CACHED_TOKENS = 150_000
# With punctuation, there are far fewer distinct tokens. A NUL would add nothing to a token's hash.
_SEPARATORS = (string.punctuation.replace("/", "") + string.whitespace + "\0").encode()
_SEPARATORS_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))

T = TypeVar("T")


class TokenCache(dict[bytes, T]):
    """Remembers what each token was turned into.

    Splitting on spaces and looking tokens up here is several times faster than a regex over the text.
    A plain dict that is emptied when full, since `lru_cache` takes twice as long for each hit.
    """

    def __init__(self, compute: Callable[[str], T]) -> None:
        self.compute = compute

    def __missing__(self, token: bytes) -> T:
        if len(self) >= CACHED_TOKENS:
            self.clear()
        value = self[token] = self.compute(token.decode())
        return value

    def each_of(self, text: str) -> Iterator[T]:
        return map(self.__getitem__, spaced(text).split())


class Stemmer:
    """Turns a text into stems, and translates the languages for which `folder` holds a glossary."""

    def __init__(self, folder: Path, processing: TextProcessing) -> None:
        self._folder, self._rules = folder, cache(processing.rules)
        self._glossaries = cache(self._read_glossary)
        self._caches = cache(lambda language: TokenCache(partial(self.token_stems, language=language)))

    def stems(self, text: str, language: str) -> Iterator[str]:
        return chain.from_iterable(self._caches(language).each_of(text))

    def read_as(self, language: str) -> str:
        """The language of its stems."""
        return "en" if self._glossaries(language) else language

    def token_stems(self, token: str, language: str) -> list[str]:
        words = content_words(token, self._rules(language))
        glossary = self._glossaries(language)
        if glossary:
            words = [english for word in words for english in self._translate(word, glossary)]
        return [word if is_citation(word) else word[:STEM_LETTERS] for word in words]

    def _translate(self, word: str, glossary: Glossary) -> list[str]:
        if is_citation(word):
            return [word]
        return content_words(" ".join(glossary.english(word)), self._rules("en"))

    def _read_glossary(self, language: str) -> Glossary | None:
        path = glossary_file(self._folder, language)
        return Glossary(path, self._rules(language)) if path.exists() else None


def spaced(text: str) -> bytes:
    """With only spaces between its tokens."""
    return text.encode(errors="replace").translate(_SEPARATORS_TO_SPACES)


def content_words(text: str, rules: LanguageRules) -> list[str]:
    stop_words = _folded(rules.stop_words)
    return [word for word in WORD.findall(fold(text)) if word not in stop_words]


def is_citation(word: str) -> bool:
    return CITATION_MARK in word


@cache
def _folded(words: str) -> frozenset[str]:
    return frozenset(fold(words).split())


Integers = NDArray[np.int64]

SHORTEST_IN_ARRAYS = 2_000  # characters; with fewer, numpy's cost for each call outweighs what it saves
SLOT_BITS = 18  # 4 MB
POOLED_NUMBERS = 500_000  # 4 MB
LONGEST_REMEMBERED = 64  # characters; a far longer token can be written to have another's hash under any base
_IS_SEPARATOR = np.isin(np.arange(129), list(_SEPARATORS))  # by code point; the last stands for all higher
_BASE = secrets.randbits(64) | 1  # not fixed, or any text could plant a token that passes for another


class StemNumbering:
    """Gives a number, from 0, for each stem that `number_of` knows."""

    def __init__(self, stemmer: Stemmer, number_of: Callable[[str], int | None]) -> None:
        self._stemmer, self._number_of = stemmer, number_of
        self._caches = cache(lambda language: TokenCache(partial(self._packed, language=language)))
        self._table = TokenTable(self._caches)
        self._last: tuple[tuple[str, str], tuple[Integers, Integers]] | None = None

    def of(self, pieces: list[str], language: str) -> tuple[Integers, Integers]:
        """The numbers, and the piece that each is in."""
        if sum(map(len, pieces)) >= SHORTEST_IN_ARRAYS:
            numbers, offsets = self._table.numbers(" ".join(pieces), language)
            return numbers, _pieces_of(offsets, list(accumulate(len(piece) + 1 for piece in pieces)))
        tokens = self._caches(language)
        numbers, counts = _unpacked([b"".join(tokens.each_of(piece)) for piece in pieces])
        return numbers, np.repeat(np.arange(len(pieces)), counts)

    def of_passages(
        self, text: str, spans: list[tuple[int, int]], language: str
    ) -> tuple[Integers, Integers]:
        """As `of`, for passages that leave out only white space. By `placed`, unless one cuts a word."""
        cuts = (end for (_, end), (start, _) in pairwise(spans) if end == start)
        if len(text) < SHORTEST_IN_ARRAYS or any("\n" not in text[cut - 1 : cut + 1] for cut in cuts):
            return self.of([text[start:end] for start, end in spans], language)
        numbers, offsets = self.placed(text, language)
        return numbers, _pieces_of(offsets, [end for _, end in spans])

    def placed(self, text: str, language: str) -> tuple[Integers, Integers]:
        """The numbers, and the offset of each one's token. The last text's are kept for its next reader."""
        last = self._last
        if last is None or last[0] != (text, language):
            last = self._last = (text, language), self._table.numbers(text, language)
        return last[1]

    def _packed(self, token: str, language: str) -> bytes:
        """As bytes, which join far faster than lists of numbers become an array."""
        numbers = map(self._number_of, self._stemmer.token_stems(token, language))
        return array("q", [number for number in numbers if number is not None]).tobytes()


def distinct(numbers: Integers, below: int) -> tuple[Integers, Integers]:
    """As `np.unique` with the inverse, but without sorting."""
    is_present = np.zeros(below, bool)
    is_present[numbers] = True
    present, places = np.flatnonzero(is_present), np.empty(below, np.int64)
    places[present] = np.arange(len(present))
    return present, places[numbers]


def _pieces_of(offsets: Integers, ends: list[int]) -> Integers:
    """For each of the ascending offsets, the first piece that ends after it."""
    before = offsets.searchsorted([0, *ends])
    return np.arange(len(ends)).repeat(before[1:] - before[:-1])


class TokenTable:
    """Looks all tokens of a text up at once, by their hashes, and asks a cache for the few that it lacks.

    A slot holds the hash of the last token that fell into it, and the place of its numbers in a pool: the
    index of the first in the upper 32 bits, and their count in the lower.
    """

    def __init__(self, tokens: Callable[[str], TokenCache[bytes]]) -> None:
        self._tokens, self._lock = tokens, threading.Lock()  # numpy lets other threads run while it copies
        self._empty()

    def numbers(self, text: str, language: str) -> tuple[Integers, Integers]:
        """With the offset of each one's token."""
        starts, ends, hashes = _hashed_tokens(text)
        hashes ^= hash(language)  # all languages share the table
        with self._lock:
            if len(self._pool) > POOLED_NUMBERS:
                self._empty()
            held, places = self._slots.take(_slots_of(hashes), axis=0).T
            lacking = np.flatnonzero(held != hashes)
            if len(lacking):
                places[lacking] = self._add(text, language, starts[lacking], ends[lacking], hashes[lacking])
            counts = places & 0xFFFF_FFFF
            owners = np.arange(len(counts)).repeat(counts)
            shifts = (
                (places >> 32) + counts - counts.cumsum()
            )  # from a number's place here to that in the pool
            numbers = np.frombuffer(self._pool, np.int64).take(shifts[owners] + np.arange(len(owners)))
        return numbers, starts[owners]

    def _add(self, text: str, language: str, starts: Integers, ends: Integers, hashes: Integers) -> Integers:
        """Returns the tokens' places."""
        tokens = map(text.__getitem__, map(slice, starts.tolist(), ends.tolist()))
        numbers, counts = _unpacked(list(map(self._tokens(language).__getitem__, map(str.encode, tokens))))
        places: Integers = (len(self._pool) + counts.cumsum() - counts) << 32 | counts
        self._pool.frombytes(numbers.tobytes())
        rows = np.column_stack([hashes, places])[ends - starts <= LONGEST_REMEMBERED]
        self._slots[_slots_of(rows[:, 0])] = rows
        return places

    def _empty(self) -> None:
        self._slots, self._pool = np.zeros((1 << SLOT_BITS, 2), np.int64), array("q")


def _slots_of(hashes: Integers) -> Integers:
    """By their highest bits, which are the best mixed."""
    return (hashes >> (64 - SLOT_BITS)) & ((1 << SLOT_BITS) - 1)


def _hashed_tokens(text: str) -> tuple[Integers, Integers, Integers]:
    """Their starts, ends and polynomial hashes, modulo 2^64."""
    codes = np.frombuffer(f" {text} ".encode("utf-32-le", "replace"), "<i4").astype(np.int64)
    is_separator = _IS_SEPARATOR.take(codes, mode="clip")
    edges = np.flatnonzero(is_separator[1:] != is_separator[:-1])
    powers, inverses = _powers(len(codes).bit_length())
    codes *= powers[: len(codes)]
    sums = codes.cumsum(out=codes)[edges]
    return edges[::2], edges[1::2], (sums[1::2] - sums[::2]) * inverses[edges[::2]]


@cache
def _powers(bits: int) -> tuple[Integers, Integers]:
    """The first 2^bits of the base, and of its inverse."""
    factors = _BASE, pow(_BASE, -1, 1 << 64)
    powers, inverses = (np.full(1 << bits, factor, np.uint64).cumprod() for factor in factors)
    return powers.view(np.int64), inverses.view(np.int64)


def _unpacked(packed: list[bytes]) -> tuple[Integers, Integers]:
    """All their numbers, and how many each holds."""
    numbers = np.frombuffer(b"".join(packed), np.int64)
    return numbers, np.fromiter(map(len, packed), np.int64) // numbers.itemsize
