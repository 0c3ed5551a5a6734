"""General-purpose vectors from a user's .vec or fastText .bin file."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import fasttext
import numpy as np

from pipelines.embeddings.vectors import Matrix, WordVectors
from pipelines.errors import RecipeError
from pipelines.text.lemmas import WORD, lemmas

WORDS_READ = 200_000  # both formats list the most frequent first; fastText's published files have two million


def read_vectors(path: Path, language: str) -> WordVectors:
    """Keyed as the model will ask: each lemma gets the vector of its most frequent form."""
    found: dict[str, Matrix] = {}
    try:
        for word, vector in islice(_read_bin(path) if path.suffix == ".bin" else _read_vec(path), WORDS_READ):
            if WORD.fullmatch(word) and len(lemma := lemmas(word, language)) == 1:
                found.setdefault(lemma[0], vector)
    except (OSError, ValueError) as error:
        raise RecipeError(f"Cannot read the vectors {path}: {error}") from error
    if len(found) < 2:
        raise RecipeError(f"The vectors {path} hold too few words to be of use.")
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
            vector = np.array(rest.split(), np.float32)
            dimension = dimension or len(vector)
            if len(vector) != dimension or not dimension or not np.isfinite(vector).all():
                raise ValueError(f"line {number} is not a word and {dimension or 'its'} numbers")
            yield word, vector
