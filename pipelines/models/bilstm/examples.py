"""Labelled windows, and the draw from them that makes an epoch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass
class Examples:
    windows: list[NDArray[np.intp]]  # of each document: (windows, size)
    classes: list[list[int]]  # of each document

    def draw(
        self, per_document: int, chance: np.random.Generator
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Shuffled windows, each with one of its document's classes. Long documents do not count more."""
        drawn = [own[chance.permutation(len(own))[:per_document]] for own in self.windows]
        classes = [chance.choice(known, len(own)) for known, own in zip(self.classes, drawn, strict=True)]
        order = chance.permutation(sum(map(len, drawn)))
        return np.concatenate(drawn)[order], np.concatenate(classes)[order]


def class_weights(classes: Sequence[int] | NDArray[np.intp], balance: float) -> NDArray[np.float32]:
    """For each window, its class's frequency to the power of -balance; 1 on average."""
    weights = np.bincount(classes)[classes] ** -balance
    return np.asarray(weights / weights.mean(), np.float32)
