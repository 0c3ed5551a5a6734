"""Labelled documents, and the draw of their windows that makes an epoch."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


@dataclass
class Examples:
    windows: list[NDArray[np.intp]]  # of each document: (windows, size)
    classes: list[list[int]]  # of each document

    def draw(
        self, per_document: int, bag_size: int, chance: np.random.Generator
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Shuffled bags of one document's windows, (bags, bag_size, size), and the document of each.

        A long document gives no more windows than `per_document`, so that it does not outweigh the rest.
        """
        bags = []
        for windows in self.windows:
            count = ceil(min(len(windows), per_document) / bag_size)
            bags.append(windows[np.resize(chance.permutation(len(windows)), (count, bag_size))])
        documents = np.repeat(np.arange(len(bags)), [len(own) for own in bags])
        order = chance.permutation(len(documents))
        return np.concatenate(bags)[order], documents[order]

    def targets(self, class_count: int, balance: float) -> Any:
        """Sparse (documents, classes), with rows that add up to 1 on average.

        A document's classes share its weight, and each class weighs its frequency to the power of -balance.
        """
        counts = np.array([len(own) for own in self.classes])
        documents, classes = np.repeat(np.arange(len(counts)), counts), np.concatenate(self.classes)
        shares = 1 / counts[documents]
        weights = shares * np.bincount(classes, shares)[classes] ** -balance
        weights *= len(counts) / weights.sum()
        return sparse.csr_array(
            (weights.astype(np.float32), (documents, classes)), (len(counts), class_count)
        )
