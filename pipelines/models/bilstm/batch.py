"""The windows of several texts, over a table of just the words that they use."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pipelines.embeddings.vectors import Matrix
from pipelines.models.base import Features


@dataclass
class Batch:
    windows: NDArray[np.intp]  # (windows, size): rows of `vectors`
    starts: list[int]  # text n has the windows from starts[n] to starts[n + 1]
    vectors: Matrix  # the known words, then the unseen ones
    table_rows: NDArray[np.intp]  # where the embedding table has the known words

    @classmethod
    def of(cls, texts: Sequence[Features], table: Matrix) -> Self:
        counts = [len(text.arrays["windows"]) for text in texts]
        unseen = [text.arrays["unseen"] for text in texts]
        windows = np.concatenate([text.arrays["windows"] for text in texts])
        # Each text numbers its own unseen words from the table's end.
        *shifts, unseen_count = accumulate(map(len, unseen), initial=0)
        windows += (windows >= len(table)) * np.repeat(shifts, counts).astype(np.int32)[:, None]
        used = np.arange(len(table) + unseen_count) >= len(table)
        used[windows] = True
        table_rows = np.flatnonzero(used[: len(table)])
        vectors = np.concatenate([table[table_rows], *unseen], dtype=np.float32)
        return cls((used.cumsum() - 1)[windows], list(accumulate(counts, initial=0)), vectors, table_rows)
