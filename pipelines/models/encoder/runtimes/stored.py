"""Reads and writes a bundle's weights, whose large matrices may be int8 with a scale for each row."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from lexstream.pipelines.models.base import Floats

WEIGHTS = "model.safetensors"
SCALES = ".scales"  # follows an int8 matrix's name
LARGE = 1_024  # numbers in a matrix


class StoredArray(NamedTuple):
    """An array as small as it is on disk, so that only the rows in use need to be widened."""

    values: NDArray[Any]
    scales: Floats | None = None  # of each row, if the values are int8

    @classmethod
    def rounded(cls, matrix: Floats, largest: int = 127) -> Self:
        """As int8, in which each row's largest magnitude becomes `largest`."""
        scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / largest
        return cls(np.rint(matrix / scales[:, None]).astype(np.int8), scales)

    def floats(self, rows: NDArray[np.int32] | slice = slice(None)) -> Floats:
        values = self.values[rows].astype(np.float32)
        if self.scales is not None:
            values *= self.scales[rows, None]
        return values


def read_arrays(file: Path) -> dict[str, StoredArray]:
    arrays = load_file(file)
    names = [name for name in arrays if not name.endswith(SCALES)]
    return {name: StoredArray(arrays[name], arrays.get(name + SCALES)) for name in names}


def rewrite_as_int8(file: Path) -> None:
    arrays = {}
    for name, stored in read_arrays(file).items():
        if name.endswith(".weight") and stored.values.ndim == 2 and stored.values.size >= LARGE:
            stored = StoredArray.rounded(stored.floats())
        arrays[name] = stored.values
        if stored.scales is not None:
            arrays[name + SCALES] = stored.scales
    save_file(arrays, file)
