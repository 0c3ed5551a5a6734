"""The two halves of a linear model: TF-IDF over stems, pairs of stems and citations, then the weights.

A word counts more the earlier it comes. A term is a number: a stem's own, or one made from a pair's two.
`weights.safetensors` holds `weighted` (terms,), which says which terms have a row in `weights`
(rows, nodes; int8), each row's `scales`, and the `bias` (nodes,). With thousands of labels the weights and
scales are stored as in `sparse.py`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from lexstream.pipelines.models.base import Arrays, Features, Floats, Prediction, Preparer, Scores
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.text.stems import Integers, Stemmer, StemNumbering, distinct, is_citation
from lexstream.pipelines.text.windows import passages, split_at
from lexstream.schemas.manifest import TextProcessing

FIRST_WORD_WEIGHT = 4
PAIRED_WORDS = 300  # further on, pairs add more noise than meaning
PAIR_WEIGHT = 0.4
PART_LENGTHS = np.array([1, 0.35])  # of the words' part of a vector, and of the citations'
WEIGHTS = "weights.safetensors"
Spans = list[tuple[int, int]]


@dataclass
class Occurrences:
    """Where each term stands in one text, and what it counts there."""

    terms: Integers
    weights: Floats
    stem_count: int  # the stems come first, in the text's order, and then each with its next, as pairs

    @classmethod
    def of(cls, stems: Integers, opening_words: int) -> Self:
        """A pair ignores order, since languages differ in it."""
        opening = stems[:PAIRED_WORDS]
        left, right = opening[:-1], opening[1:]
        pairs = (np.minimum(left, right) + 1) << 32 | np.maximum(left, right)
        weights = (FIRST_WORD_WEIGHT / (1 + np.arange(len(stems)) / opening_words)).astype(np.float32)
        of_pairs = weights[: len(pairs)] * PAIR_WEIGHT
        return cls(np.concatenate([stems, pairs]), np.concatenate([weights, of_pairs]), len(stems))


@dataclass
class Vector:
    """One text's sparse TF-IDF vector, which remembers where its values came from."""

    columns: Integers
    values: Floats
    occurrences: Integers  # the numbers of those that count
    entries: NDArray[np.int32]  # for each of them, its term's place in `columns`
    shares: Floats  # for each of them, its part of that term's value


@dataclass
class Vocabulary:
    """The terms that a model knows, and how rare each is."""

    stems: list[str]
    terms: Integers  # ascending; every stem is a term, so a stem's number is also its column
    idf: Floats

    def __post_init__(self) -> None:
        self.numbers = {stem: number for number, stem in enumerate(self.stems)}
        self.cites = np.zeros(len(self.terms), bool)
        self.cites[: len(self.stems)] = [is_citation(stem) for stem in self.stems]

    @classmethod
    def load(cls, folder: Path) -> Self:
        stems = json.loads((folder / "stems.json").read_bytes())
        return cls(stems, **load_file(folder / "terms.safetensors"))

    def save(self, folder: Path) -> None:
        (folder / "stems.json").write_text(json.dumps(self.stems, ensure_ascii=False), encoding="utf-8")
        save_file({"terms": self.terms, "idf": self.idf}, folder / "terms.safetensors")

    def vector(self, found: Occurrences, is_wanted: NDArray[np.bool_] | None = None) -> Vector:
        """Only of the wanted columns, though all count towards its length."""
        pairs = found.terms[found.stem_count :]  # only these need seeking
        of_pairs = np.minimum(self.terms.searchsorted(pairs), len(self.terms) - 1)
        of_each = np.concatenate([found.terms[: found.stem_count], of_pairs])
        counts = self.terms[of_each] == found.terms
        columns, entries = distinct(of_each, len(self.terms))
        totals = np.bincount(entries, found.weights * counts, len(columns))
        values = np.log1p(totals) * self.idf[columns]
        parts = self.cites[columns].astype(np.intp)
        lengths = np.sqrt(np.bincount(parts, values * values, 2))
        values *= (PART_LENGTHS / np.where(lengths, lengths, 1))[parts]

        is_kept = totals > 0 if is_wanted is None else (totals > 0) & is_wanted[columns]
        occurrences = np.flatnonzero(counts & is_kept[entries])
        entries = (is_kept.cumsum(dtype=np.int32) - 1)[entries[occurrences]]
        values = values[is_kept]
        shares = (values / totals[is_kept]).astype(np.float32).take(entries) * found.weights[occurrences]
        return Vector(columns[is_kept], values.astype(np.float32), occurrences, entries, shares)


class LinearPreparer(Preparer):
    """Turns a text into its TF-IDF vector."""

    def __init__(self, folder: Path, recipe: LinearRecipe, text: TextProcessing) -> None:
        self.recipe = recipe
        self.stemmer = Stemmer(folder, text)
        self.vocabulary = Vocabulary.load(folder)
        self.stems = StemNumbering(self.stemmer, self.vocabulary.numbers.get)
        with safe_open(folder / WEIGHTS, "numpy") as tensors:
            self.weighted = tensors.get_tensor("weighted")
        self.rows = (np.cumsum(self.weighted) - 1).astype(np.int32)

    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
        spans = self.spans(text, borders)
        stems, passage_of = self.stems.of_passages(text[: self.recipe.max_characters], spans, language)
        return self.features(text, spans, stems, passage_of)

    def known_stems(self) -> Mapping[str, float]:
        return dict(zip(self.vocabulary.stems, self.vocabulary.idf.tolist(), strict=False))

    def stem_numbering(self) -> StemNumbering:
        return self.stems

    def spans(self, text: str, borders: Sequence[int]) -> Spans:
        """The passages that are read."""
        read = text[: self.recipe.max_characters]
        return split_at(passages(read), borders, read)

    def features(self, text: str, spans: Spans, stems: Integers, passage_of: Integers) -> Features:
        found = Occurrences.of(stems, self.recipe.opening_words)
        vector = self.vocabulary.vector(found, self.weighted)
        of_each = np.concatenate([passage_of, passage_of[: len(found.terms) - len(stems)]], dtype=np.int32)
        arrays: Arrays = {
            "rows": self.rows[vector.columns],
            "values": vector.values,
            # One item for each occurrence of a term, to trace a score back to passages.
            "entries": vector.entries,
            "shares": vector.shares,
            "passages": of_each[vector.occurrences],
        }
        coverage = min(self.recipe.max_characters / len(text), 1.0) if text else 1.0
        return Features(arrays, np.array(spans, np.int32).reshape(-1, 2), coverage)


class Weights(Protocol):
    """A linear model's weights, of the shape (rows, nodes)."""

    def sum_of(self, rows: NDArray[Any], values: Floats) -> Floats:
        """(nodes,): the sum of these rows, each times its value."""

    def of_node(self, rows: NDArray[Any], node: int) -> Floats: ...


class DenseWeights:
    """Every term's weight for every label, in int8."""

    def __init__(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        self._weights, self._scales = tensors["weights"], tensors["scales"]

    def sum_of(self, rows: NDArray[Any], values: Floats) -> Floats:
        total: Floats = (values * self._scales[rows]) @ self._weights.take(rows, axis=0).astype(np.float32)
        return total

    def of_node(self, rows: NDArray[Any], node: int) -> Floats:
        weights: Floats = self._weights[rows, node] * self._scales[rows]
        return weights


class LinearPredictor:
    """Scores a vector with each label's SVM."""

    def __init__(self, folder: Path) -> None:
        tensors = load_file(folder / WEIGHTS)
        self.bias = tensors["bias"]
        if "weights" in tensors:
            self.weights: Weights = DenseWeights(tensors)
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
        parts = weights.take(text.arrays["entries"]) * text.arrays["shares"]
        return np.bincount(text.arrays["passages"], parts, len(text.passages)).astype(np.float32)
