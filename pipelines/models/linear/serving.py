"""The two halves of a linear model.

`weights.safetensors` holds `weighted` (terms,), which says which terms have a row in `weights`
(rows, nodes; int8), each row's `scales`, and the `bias` (nodes,). With thousands of labels the weights and
scales are stored as in `sparse.py`.
"""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from lexstream.pipelines.models.base import Features, Floats, Prediction, Scores
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.terms import Occurrences, Vocabulary
from lexstream.pipelines.text.stems import Integers, Stemmer, StemNumbering
from lexstream.pipelines.text.windows import passages, split_at
from lexstream.schemas.manifest import TextProcessing

WEIGHTS = "weights.safetensors"

Spans = list[tuple[int, int]]


class LinearPreparer:
    def __init__(self, folder: Path, recipe: LinearRecipe, text: TextProcessing) -> None:
        self.recipe = recipe
        self.stemmer = Stemmer(folder, text)
        self.vocabulary = Vocabulary.load(folder)
        self.stems = StemNumbering(self.stemmer, self.vocabulary.numbers.get)
        with safe_open(folder / WEIGHTS, "numpy") as tensors:
            self.weighted = tensors.get_tensor("weighted")
        self.rows = (np.cumsum(self.weighted) - 1).astype(np.int32)

    def prepare(self, text: str, language: str) -> Features:
        return self.prepare_within(text, language, ())

    def prepare_within(self, text: str, language: str, borders: Sequence[int]) -> Features:
        spans = self.spans(text, borders)
        stems, passage_of = self.stems.of([text[start:end] for start, end in spans], language)
        return self.features(text, spans, stems, passage_of)

    def known_stems(self) -> Container[str]:
        return self.vocabulary.numbers

    def spans(self, text: str, borders: Sequence[int]) -> Spans:
        """The passages that are read."""
        read = text[: self.recipe.max_characters]
        return split_at(passages(read), borders, read)

    def features(self, text: str, spans: Spans, stems: Integers, passage_of: Integers) -> Features:
        found = Occurrences.of(stems, self.recipe.opening_words)
        vector = self.vocabulary.vector(found)
        vector = vector.only(self.weighted[vector.columns])
        counted = vector.entries >= 0
        arrays = {
            "rows": self.rows[vector.columns],
            "values": vector.values,
            # One item for each occurrence of a term, to trace a score back to passages.
            "entries": vector.entries[counted].astype(np.int32),
            "shares": vector.shares[counted],
            "passages": passage_of[found.positions[counted]].astype(np.int32),
        }
        coverage = min(self.recipe.max_characters / len(text), 1.0) if text else 1.0
        return Features(arrays, np.array(spans, np.int32).reshape(-1, 2), coverage)


class Weights(Protocol):
    """(rows, nodes)."""

    def sum_of(self, rows: NDArray[Any], values: Floats) -> Floats:
        """(nodes,): the sum of these rows, each times its value."""

    def of_node(self, rows: NDArray[Any], node: int) -> Floats: ...


class DenseWeights:
    def __init__(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        self._weights, self._scales = tensors["weights"], tensors["scales"]

    def sum_of(self, rows: NDArray[Any], values: Floats) -> Floats:
        total: Floats = (values * self._scales[rows]) @ self._weights.take(rows, axis=0).astype(np.float32)
        return total

    def of_node(self, rows: NDArray[Any], node: int) -> Floats:
        weights: Floats = self._weights[rows, node] * self._scales[rows]
        return weights


class LinearPredictor:
    def __init__(self, folder: Path) -> None:
        tensors = load_file(folder / WEIGHTS)
        self.bias = tensors["bias"]
        self.weights: Weights
        if "weights" in tensors:
            self.weights = DenseWeights(tensors)
        else:
            from lexstream.pipelines.models.linear.sparse import SparseWeights  # imports scipy

            self.weights = SparseWeights(tensors)

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return [Prediction(self._scores(text), partial(self._support, text)) for text in texts]

    def _scores(self, text: Features) -> Scores:
        scores: Scores = self.weights.sum_of(text.arrays["rows"], text.arrays["values"]) + self.bias
        return scores

    def _support(self, text: Features, node: int) -> Scores:
        """The node's score, less its bias, shared out exactly among the passages."""
        weights = self.weights.of_node(text.arrays["rows"], node)
        parts = weights[text.arrays["entries"]] * text.arrays["shares"]
        return np.bincount(text.arrays["passages"], parts, len(text.passages)).astype(np.float32)
