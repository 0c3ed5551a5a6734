"""Vectors from a user's .vec or fastText .bin file, or the vectors of an earlier bundle."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import fasttext
import numpy as np
from safetensors import SafetensorError

from pipelines.embeddings.vectors import Matrix, WordVectors, load_vectors
from pipelines.errors import RecipeError
from pipelines.text.lemmas import WORD, lemmas

WORDS_READ = 200_000  # both formats list the most frequent first; fastText's published files have two million


def read_vectors(path: Path, language: str) -> WordVectors:
    try:
        if path.suffix != ".safetensors":
            return _by_lemma(_read_bin(path) if path.suffix == ".bin" else _read_vec(path), language)
        if language not in (spaces := load_vectors(path)):
            raise ValueError(f"they cover {', '.join(spaces)}, not {language}")
        return spaces[language]
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise RecipeError(f"Cannot read the vectors {path}: {error}") from error


def _by_lemma(vectors: Iterable[tuple[str, Matrix]], language: str) -> WordVectors:
    """Keyed as the model will ask: each lemma gets the vector of its most frequent form."""
    found: dict[str, Matrix] = {}
    for word, vector in islice(vectors, WORDS_READ):
        if WORD.fullmatch(word):
            # A file in lower case has "vertrag" for the noun as well as for the verb.
            for lemma in lemmas(f"{word} {word.capitalize()}", language):
                found.setdefault(lemma, vector)
    if len(found) < 2:
        raise ValueError("they hold too few words")
    return WordVectors(list(found), np.array(list(found.values()))).standardised()


def _read_bin(path: Path) -> Iterator[tuple[str, Matrix]]:
    model = fasttext.load_model(str(path))
    for word in model.get_words(on_unicode_error="ignore"):
        yield word, model.get_word_vector(word)


def _read_vec(path: Path) -> Iterator[tuple[str, Matrix]]:
    """A word and its numbers on each line. The line of two counts that fastText puts first is optional."""
    dimension = 0
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            word, _, rest = line.rstrip().partition(" ")
            if not line.strip() or (number == 1 and word.isdigit() and rest.isdigit()):
                continue
            dimension = dimension or len(rest.split())
            try:
                yield word, np.asarray_chkfinite(rest.split(), np.float32).reshape(max(dimension, 1))
            except ValueError as error:
                raise ValueError(f"line {number} is not a word and {dimension or 'its'} numbers") from error
