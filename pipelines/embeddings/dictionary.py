"""Bilingual dictionaries: read from a user's files, or induced from translated documents."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from pipelines.errors import RecipeError
from pipelines.text.lemmas import lemmas

Term = tuple[str, ...]  # lemmas
Translations = dict[str, Term]  # one meaning, by language

MUSE_NAME = re.compile(r"([a-z]{2})-([a-z]{2})\..*txt")
LANGUAGE_CODE = re.compile(r"[a-z]{2}")

INDUCED_WORDS = 6_000  # the most frequent of each language
MIN_DOCUMENTS = 3
MIN_SIMILARITY = 0.6


def read_dictionary(path: Path) -> list[Translations]:
    """A MUSE list of word pairs, named like en-de.txt, or a table with a column for each language."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise RecipeError(f"Cannot read the dictionary {path} as UTF-8 text: {error}") from error
    if pair := MUSE_NAME.fullmatch(path.name):
        return [_entry(dict(zip(pair.groups(), line.split(), strict=False))) for line in lines]
    table = csv.reader(lines, delimiter=max("\t,;", key="".join(lines[:1]).count))
    languages = [heading.strip().lower() for heading in next(table, [])]
    if sum(bool(LANGUAGE_CODE.fullmatch(heading)) for heading in languages) < 2:
        raise RecipeError(
            f"The dictionary {path} names no languages: start it with a line of codes, such as en,de, "
            "or give a MUSE list a name such as en-de.txt."
        )
    return [_entry(dict(zip(languages, cells, strict=False))) for cells in table]


def _entry(terms: Mapping[str, str]) -> Translations:
    return {language: term for language, text in terms.items() if (term := tuple(lemmas(text, language)))}


def induce_dictionary(
    texts: Mapping[str, Mapping[str, list[str]]], source: str, target: str
) -> list[Translations]:
    """Pairs of words that are each other's best match in which documents use them, and how often.

    `texts` holds lemmas by language and document id.
    """
    translated = sorted(texts[source].keys() & texts[target].keys())
    if len(translated) < MIN_DOCUMENTS:
        return []
    source_words, source_use = _use_of_words([texts[source][document] for document in translated])
    target_words, target_use = _use_of_words([texts[target][document] for document in translated])
    similarity = source_use @ target_use.T
    if not similarity.size:
        return []
    best_source = similarity.argmax(axis=0)
    return [
        {source: (source_words[row],), target: (target_words[column],)}
        for row, column in enumerate(similarity.argmax(axis=1))
        if best_source[column] == row and similarity[row, column] >= MIN_SIMILARITY
    ]


def _use_of_words(texts: list[list[str]]) -> tuple[list[str], np.typing.NDArray[np.float32]]:
    counter = CountVectorizer(analyzer=list, max_features=INDUCED_WORDS, dtype=np.float32)
    counts = counter.fit_transform(texts).T.tocsr()
    common = counts.getnnz(axis=1) >= MIN_DOCUMENTS
    return counter.get_feature_names_out()[common].tolist(), normalize(counts.log1p())[common].toarray()
