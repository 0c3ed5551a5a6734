"""Sparse matrices as a bundle stores them: a byte for each value, scaled by row, and its column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from lexstream.pipelines.models.base import Floats

Tensors = Mapping[str, NDArray[Any]]


def pack(name: str, matrix: csr_matrix) -> dict[str, NDArray[Any]]:
    scales = (abs(matrix).max(axis=1).toarray().ravel().clip(min=1e-9) / 127).astype(np.float32)
    return {
        f"{name}.shape": np.array(matrix.shape),
        f"{name}.starts": matrix.indptr.astype(np.int32),
        f"{name}.columns": matrix.indices.astype(np.min_scalar_type(matrix.shape[1])),
        f"{name}.values": np.round(matrix.data / np.repeat(scales, np.diff(matrix.indptr))).astype(np.int8),
        f"{name}.scales": scales,
    }


def unpack(name: str, tensors: Tensors) -> csr_matrix:
    starts = tensors[f"{name}.starts"]
    values = tensors[f"{name}.values"] * np.repeat(tensors[f"{name}.scales"], np.diff(starts))
    columns = tensors[f"{name}.columns"].astype(np.int32)
    matrix = csr_matrix((values, columns, starts), tuple(tensors[f"{name}.shape"]))
    matrix.check_format()  # scipy's products trust the columns, and a bundle comes from a bucket
    return matrix


def keep_largest(matrix: csr_matrix, count: int) -> csr_matrix:
    """Drops all but the `count` values that are furthest from zero, in place."""
    if matrix.nnz > count:
        matrix.data[np.argpartition(np.abs(matrix.data), -count)[:-count]] = 0
        matrix.eliminate_zeros()
    return matrix


class SparseWeights:
    """The weights of a model with thousands of labels, most of which a term says nothing about."""

    def __init__(self, tensors: Tensors) -> None:
        self._by_row = unpack("weights", tensors)
        self._by_node = self._by_row.tocsc()

    def sum_of(self, rows: NDArray[Any], values: Floats) -> Floats:
        total: Floats = self._by_row[rows].T @ values
        return total

    def of_node(self, rows: NDArray[Any], node: int) -> Floats:
        own = slice(*self._by_node.indptr[node : node + 2])
        column = np.zeros(self._by_row.shape[0], np.float32)
        column[self._by_node.indices[own]] = self._by_node.data[own]
        weights: Floats = column[rows]
        return weights
