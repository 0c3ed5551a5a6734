"""A text as stems and citations. Trained bundles depend on this output: a change needs them retrained."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

from pipelines.glossaries import ENDINGS, Glossary, glossary_file
from pipelines.text.normalise import fold
from pipelines.text.stop_words import STOP_WORDS

WORD = re.compile(r"(?<!\d)\d{1,4}/\d{1,4}|[^\W\d_]{2,40}")  # an act's number, such as 2006/112, or a word
STEM_LETTERS = 7
CACHED_TOKENS = 100_000


class Wording:
    """Translates from the languages for which the bundle in `folder` holds a glossary."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stemmer = cache(self._make_stemmer)

    def stems(self, text: str, language: str) -> Iterator[str]:
        # Splitting on spaces and caching each token is several times faster than a regex over the text.
        return chain.from_iterable(map(self._stemmer(language), text.split()))

    def _make_stemmer(self, language: str) -> Callable[[str], tuple[str, ...]]:
        translated = language in ENDINGS and glossary_file(self.folder, language).exists()
        glossary = Glossary(glossary_file(self.folder, language), language) if translated else None

        @lru_cache(CACHED_TOKENS)
        def stems(token: str) -> tuple[str, ...]:
            words = content_words(token, language)
            if glossary:
                words = [english for word in words for english in _translate(word, glossary)]
            return tuple(word if is_citation(word) else word[:STEM_LETTERS] for word in words)

        return stems


def content_words(text: str, language: str) -> list[str]:
    stop_words = _stop_words(language)
    return [word for word in WORD.findall(fold(text)) if word not in stop_words]


def is_citation(word: str) -> bool:
    return "/" in word


def _translate(word: str, glossary: Glossary) -> list[str]:
    return [word] if is_citation(word) else content_words(" ".join(glossary.english(word)), "en")


@cache
def _stop_words(language: str) -> frozenset[str]:
    return frozenset(fold(STOP_WORDS.get(language, "")).split())
