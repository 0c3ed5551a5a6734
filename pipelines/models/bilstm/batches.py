"""Gathers windows into batches: over a table of just the words that they use, and drawn for an epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipelines.embeddings.vectors import Matrix
from pipelines.models.base import Features


class WindowBatch:
    def __init__(self, texts: Sequence[Features], table: Matrix) -> None:
        counts = [len(text.arrays["windows"]) for text in texts]
        unseen = [text.arrays["unseen"] for text in texts]
        windows = np.concatenate([text.arrays["windows"] for text in texts])
        # Each text numbers its own unseen words from the table's end.
        *shifts, unseen_count = accumulate(map(len, unseen), initial=0)
        windows += (windows >= len(table)) * np.repeat(shifts, counts).astype(np.int32)[:, None]
        used = np.arange(len(table) + unseen_count) >= len(table)
        used[windows] = True
        self.table_rows = np.flatnonzero(used[: len(table)])  # where the embedding table has the known words
        self.vectors = np.concatenate([table[self.table_rows], *unseen], dtype=np.float32)
        self.windows = (used.cumsum() - 1)[windows]  # (windows, size): rows of `vectors`
        self.starts = list(accumulate(counts, initial=0))  # text n has the windows from starts[n] on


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
