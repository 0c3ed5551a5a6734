"""Turns a text into stems and citations. Trained models depend on the output: see `TEXT_VERSION`."""

import re
import string
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from lexstream.pipelines.text.glossary import Glossary, glossary_file
from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.manifest import LanguageRules, TextProcessing

WORD = re.compile(r"(?<!\d)\d{1,4}/\d{1,4}|[^\W\d_]{2,40}")  # an act's number, such as 2006/112, or a word
CITATION_MARK = "/"
STEM_LETTERS = 7
CACHED_TOKENS = 100_000
# With punctuation, there are far fewer distinct tokens. A NUL would add nothing to a token's hash.
_SEPARATORS = (string.punctuation.replace("/", "") + string.whitespace + "\0").encode()
_SEPARATORS_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))

T = TypeVar("T")


class TokenCache(dict[bytes, T]):
    """Splitting on spaces and looking tokens up here is several times faster than a regex over the text.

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
    """Translates from the languages for which the bundle in `folder` holds a glossary."""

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
        if glossary := self._glossaries(language):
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
