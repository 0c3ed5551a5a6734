"""Finds the words that carry a text's subject, in dictionary form."""

import re
from functools import cache, lru_cache

from simplemma import Lemmatizer
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.normalise import fold, normalise
from lexstream.schemas.manifest import TextProcessing

WORD = re.compile(r"[^\W\d_]{2,64}")  # letters only: symbols, numbers and punctuation fall away
UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})

_lemmatiser = Lemmatizer(cache_max_size=0)


def lemmas(text: str, language: str, processing: TextProcessing | None = None) -> list[str]:
    """Lemmas without stop words, in lower case and without accents; in German, ä ö ü become ae oe ue."""
    stop_words = _spellings((processing or current_processing()).rules(language).stop_words, language)
    return [found for word in WORD.findall(normalise(text)) if (found := _lemma(word, language, stop_words))]


@lru_cache(maxsize=200_000)
def _lemma(word: str, language: str, stop_words: frozenset[str]) -> str | None:
    if _spelling(word, language) in stop_words:
        return None
    if language in SUPPORTED_LANGUAGES:
        # Only in German does a capital tell words apart. Elsewhere the word would pass for a name.
        cased = word.capitalize() if language == "de" and word[0].isupper() else word.lower()
        word = _lemmatiser.lemmatize(cased, language)
    return "".join(_spelling(word, language).split())


def _spelling(word: str, language: str) -> str:
    return fold(word.lower().translate(UMLAUTS) if language == "de" else word)


@cache
def _spellings(words: str, language: str) -> frozenset[str]:
    return frozenset(_spelling(word, language) for word in words.split())
