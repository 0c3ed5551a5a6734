"""The two halves of a linear model.

`weights.safetensors` holds `weighted` (terms,), which says which terms have a row in `weights`
(rows, nodes; int8), each row's `scales`, and the `bias` (nodes,).
"""

from array import array
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from pipelines.models.base import Features, Prediction, Scores
from pipelines.models.linear.recipe import LinearRecipe
from pipelines.models.linear.terms import Integers, Occurrences, Vocabulary
from pipelines.text.stems import Stemmer, TokenCache
from pipelines.text.windows import passages, split_at
from schemas.manifest import TextProcessing

WEIGHTS = "weights.safetensors"


class LinearPreparer:
    def __init__(self, folder: Path, recipe: LinearRecipe, text: TextProcessing) -> None:
        self.recipe = recipe
        self.stemmer = Stemmer(folder, text)
        self.caches = cache(lambda language: TokenCache(partial(self._packed_numbers, language=language)))
        self.vocabulary = Vocabulary.load(folder)
        with safe_open(folder / WEIGHTS, "numpy") as tensors:
            self.weighted = tensors.get_tensor("weighted")
        self.rows = (np.cumsum(self.weighted) - 1).astype(np.int32)

    def prepare(self, text: str, language: str) -> Features:
        return self.prepare_within(text, language, ())

    def prepare_within(self, text: str, language: str, borders: Sequence[int]) -> Features:
        read = text[: self.recipe.max_characters]
        spans = split_at(passages(read), borders, read)
        stems, passage_of = self._stems([read[start:end] for start, end in spans], language)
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
        coverage = len(read) / len(text) if text else 1.0
        return Features(arrays, np.array(spans, np.int32).reshape(-1, 2), coverage)

    def _stems(self, pieces: list[str], language: str) -> tuple[Integers, Integers]:
        """The numbers of the known stems, and the piece that each is in."""
        tokens = self.caches(language)
        packed = [b"".join(tokens.each_of(piece)) for piece in pieces]
        numbers = np.frombuffer(b"".join(packed), np.intc)
        counts = np.fromiter(map(len, packed), np.int64) // numbers.itemsize
        return numbers.astype(np.int64), np.repeat(np.arange(len(pieces)), counts)

    def _packed_numbers(self, token: str, language: str) -> bytes:
        """As bytes, which join far faster than lists of numbers become an array."""
        numbers, stems = self.vocabulary.numbers, self.stemmer.token_stems(token, language)
        return array("i", [numbers[stem] for stem in stems if stem in numbers]).tobytes()


class LinearPredictor:
    def __init__(self, folder: Path) -> None:
        tensors = load_file(folder / WEIGHTS)
        self.weights, self.scales, self.bias = tensors["weights"], tensors["scales"], tensors["bias"]

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return [Prediction(self._scores(text), partial(self._support, text)) for text in texts]

    def _scores(self, text: Features) -> Scores:
        rows = text.arrays["rows"]
        values = text.arrays["values"] * self.scales[rows]
        scores: Scores = values @ self.weights.take(rows, axis=0).astype(np.float32) + self.bias
        return scores

    def _support(self, text: Features, node: int) -> Scores:
        """The node's score, less its bias, shared out exactly among the passages."""
        rows = text.arrays["rows"]
        weights = self.weights[rows, node] * self.scales[rows]
        parts = weights[text.arrays["entries"]] * text.arrays["shares"]
        return np.bincount(text.arrays["passages"], parts, len(text.passages)).astype(np.float32)
