"""A chunk's arrays as one string of bytes: a line of JSON that describes them, then their contents."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.classification.engine import InferenceJob
from pipelines.models.base import Features

ALIGNMENT = 8
Placement = tuple[str, tuple[int, ...], int]  # type, shape, offset


def pack_jobs(jobs: Sequence[InferenceJob]) -> bytes:
    contents = bytearray()

    def place(array: NDArray[Any]) -> Placement:
        contents.extend(bytes(-len(contents) % ALIGNMENT))
        offset = len(contents)
        contents.extend(array.tobytes())
        return array.dtype.str, array.shape, offset

    def describe(text: Features) -> tuple[dict[str, Placement], Placement, float]:
        return (
            {name: place(array) for name, array in text.arrays.items()},
            place(text.passages),
            float(text.coverage),
        )

    index = [(job.reference, job.version, [describe(text) for text in job.features]) for job in jobs]
    return json.dumps(index).encode() + b"\n" + contents


def unpack_jobs(data: bytes) -> list[InferenceJob]:
    index, _, rest = data.partition(b"\n")
    contents = bytearray(rest)  # so that the arrays are writable

    def view(placement: Placement) -> NDArray[Any]:
        dtype, shape, offset = placement
        return np.frombuffer(contents, dtype, math.prod(shape), offset).reshape(shape)

    def features(arrays: dict[str, Placement], passages: Placement, coverage: float) -> Features:
        return Features({name: view(array) for name, array in arrays.items()}, view(passages), coverage)

    return [
        InferenceJob(reference, version, [features(*text) for text in texts])
        for reference, version, texts in json.loads(index)
    ]
