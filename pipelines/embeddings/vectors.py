"""The vectors of each language's words, seen or not, and the safetensors file that keeps them.

`LANGUAGE.words` holds the words in UTF-8, one a line, and `LANGUAGE.matrix` their vectors in half precision.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

Matrix = NDArray[np.float32]
Texts = list[list[str]]  # the lemmas of each document

SUBWORD_LENGTHS = (4, 5, 6)
VECTOR_LENGTH = 4  # enough to move a freshly initialised LSTM's gates


@dataclass
class WordVectors:
    """The vectors of one language's words."""

    words: list[str]
    matrix: Matrix  # (words, dimension)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def vector(self, word: str) -> Matrix:
        """An unseen word is the mean of the known words that share its character n-grams, rare ones first.

        fastText's own n-gram table would not do: a .vec file has none, it is many times the size of the
        words' table, and it is left behind when training moves the words.
        """
        if word in self.rows:
            return np.asarray(self.matrix[self.rows[word]])
        relatives = [self._rows_by_subword[part] for part in subwords(word) if part in self._rows_by_subword]
        if not relatives:
            return np.zeros(self.matrix.shape[1], np.float32)
        sizes = [len(rows) for rows in relatives]
        weights = np.repeat(np.power(sizes, -1.5, dtype=np.float32), sizes)
        return np.asarray(weights / weights.sum() @ self.matrix[np.concatenate(relatives)])

    def select(self, words: Iterable[str]) -> "WordVectors":
        """The vectors of these words, seen or not."""
        chosen = list(dict.fromkeys(words))
        matrix = np.array([self.vector(word) for word in chosen], np.float32)
        return WordVectors(chosen, matrix.reshape(len(chosen), self.matrix.shape[1]))

    def standardised(self) -> "WordVectors":
        """Centred and of one length, so that neither a word's frequency nor its source sets its scale."""
        directions = unit(self.matrix)
        return WordVectors(self.words, VECTOR_LENGTH * unit(directions - directions.mean(axis=0)))

    @cached_property
    def _rows_by_subword(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, word in enumerate(self.words):
            for part in subwords(word):
                rows[part].append(row)
        return dict(rows)


def subwords(word: str) -> list[str]:
    marked = f"<{word}>"
    return [marked[start : start + n] for n in SUBWORD_LENGTHS for start in range(len(marked) - n + 1)]


def unit(vectors: Matrix) -> Matrix:
    """Each scaled to the length 1."""
    scaled: Matrix = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)
    return scaled


def stack(spaces: Mapping[str, WordVectors]) -> Matrix:
    """One embedding table: the languages' matrices, one below the other."""
    return np.concatenate([space.matrix for space in spaces.values()])


def unstack(table: Matrix, spaces: Mapping[str, WordVectors]) -> dict[str, WordVectors]:
    """The words of `spaces` with the vectors of `table`."""
    matrices = np.split(table, np.cumsum([len(space.words) for space in spaces.values()])[:-1])
    return {
        language: WordVectors(space.words, matrix)
        for (language, space), matrix in zip(spaces.items(), matrices, strict=True)
    }


def save_vectors(spaces: Mapping[str, WordVectors], path: Path) -> None:
    tensors = {}
    for language, space in spaces.items():
        tensors[f"{language}.matrix"] = space.matrix.astype(np.float16)
        tensors[f"{language}.words"] = np.frombuffer("\n".join(space.words).encode(), np.uint8)
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors))
    partial.replace(path)


def load_vectors(path: Path) -> dict[str, WordVectors]:
    """By language, in alphabetical order."""
    tensors = load_file(path)
    return {
        language: WordVectors(
            tensors[f"{language}.words"].tobytes().decode().split(),
            tensors[f"{language}.matrix"].astype(np.float32),
        )
        for language in sorted({name.rpartition(".")[0] for name in tensors})
    }
