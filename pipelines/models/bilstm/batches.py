"""Gathers the windows of several texts, over a table of just the words that they use."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from lexstream.pipelines.embeddings.vectors import Matrix
from lexstream.pipelines.models.base import Features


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
