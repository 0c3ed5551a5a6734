"""The two halves of a linear model."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from pipelines.models.base import Features, Prediction
from pipelines.text.normalise import fold

WORD = re.compile(r"[^\W\d_]{2,}")


def words(text: str) -> list[str]:
    return WORD.findall(fold(text[:40_000]))


class LinearPreparer:
    def __init__(self, folder: Path) -> None:
        idf = json.loads((folder / "vocabulary.json").read_bytes())
        self.columns = {term: column for column, term in enumerate(idf)}
        self.idf = np.array(list(idf.values()), np.float32)

    def prepare(self, text: str, language: str) -> Features:
        found = np.array([self.columns[word] for word in words(text) if word in self.columns], np.int32)
        columns, counts = np.unique(found, return_counts=True)
        values = (1 + np.log(counts, dtype=np.float32)) * self.idf[columns]
        arrays = {"columns": columns, "values": values / (np.linalg.norm(values) or 1)}
        return Features(arrays, np.zeros((0, 2), np.int32))


class LinearPredictor:
    def __init__(self, folder: Path) -> None:
        self.tensors = load_file(folder / "weights.safetensors")

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return [self._predict(text) for text in texts]

    def _predict(self, text: Features) -> Prediction:
        columns = text.arrays["columns"]
        values = text.arrays["values"] * self.tensors["scales"][columns]
        scores = values @ self.tensors["weights"][columns] + self.tensors["bias"]
        return Prediction(scores, lambda node: np.zeros(0, np.float32))
