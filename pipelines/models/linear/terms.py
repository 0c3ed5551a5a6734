"""TF-IDF over stems, pairs of stems and citations, in which a word counts more the earlier it comes.

Training and serving share this code. A term is a number: a stem's own, or one made from a pair's two.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.text.stems import Integers, is_citation

FIRST_WORD_WEIGHT = 4
PAIRED_WORDS = 300  # further on, pairs add more noise than meaning
PAIR_WEIGHT = 0.4
CITATION_WEIGHT = 0.35  # the length of the citations' part of a vector; the words' part has 1


@dataclass
class Occurrences:
    terms: Integers
    weights: Floats
    positions: Integers  # the number of the stem at which each begins

    @classmethod
    def of(cls, stems: Integers, opening_words: int) -> Self:
        """A pair ignores order, since languages differ in it."""
        opening = stems[:PAIRED_WORDS]
        left, right = opening[:-1], opening[1:]
        pairs = (np.minimum(left, right) + 1) << 32 | np.maximum(left, right)
        positions = np.concatenate([np.arange(len(stems)), np.arange(len(pairs))])
        weights = (FIRST_WORD_WEIGHT / (1 + positions / opening_words)).astype(np.float32)
        weights[len(stems) :] *= PAIR_WEIGHT
        return cls(np.concatenate([stems, pairs]), weights, positions)


@dataclass
class Vector:
    columns: Integers
    values: Floats
    entries: Integers  # for each occurrence, its term's place in `columns`, or -1
    shares: Floats  # for each occurrence, its part of that term's value

    def only(self, kept: NDArray[np.bool_]) -> "Vector":
        places = np.where(kept, np.cumsum(kept) - 1, -1)
        entries = np.append(places, -1)[self.entries]
        return Vector(self.columns[kept], self.values[kept], entries, self.shares)


@dataclass
class Vocabulary:
    stems: list[str]
    terms: Integers  # ascending; every stem is a term, so a stem's number is also its column
    idf: Floats

    def __post_init__(self) -> None:
        self.numbers = {stem: number for number, stem in enumerate(self.stems)}
        self.cites = np.zeros(len(self.terms), bool)
        self.cites[: len(self.stems)] = [is_citation(stem) for stem in self.stems]

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            json.loads((folder / "stems.json").read_bytes()), **load_file(folder / "terms.safetensors")
        )

    def save(self, folder: Path) -> None:
        (folder / "stems.json").write_text(json.dumps(self.stems, ensure_ascii=False), encoding="utf-8")
        save_file({"terms": self.terms, "idf": self.idf}, folder / "terms.safetensors")

    def vector(self, found: Occurrences) -> Vector:
        terms, entries = np.unique(found.terms, return_inverse=True)
        totals = np.bincount(entries, found.weights, len(terms))
        columns = terms.copy()
        pairs = slice(terms.searchsorted(len(self.stems)), None)  # only these need seeking
        columns[pairs] = np.minimum(self.terms.searchsorted(terms[pairs]), len(self.terms) - 1)
        known = self.terms[columns] == terms
        values = np.log1p(totals) * self.idf[columns] * known
        cites = self.cites[columns]
        for part, length in ((cites, CITATION_WEIGHT), (~cites, 1.0)):
            values[part] *= length / (np.linalg.norm(values[part]) or 1)
        shares = values[entries] * found.weights / totals[entries]
        return Vector(columns, values.astype(np.float32), entries, shares.astype(np.float32)).only(known)
