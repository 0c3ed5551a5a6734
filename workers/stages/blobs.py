"""What one stage leaves in Redis for the next. The ledger deletes it with its chunk."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter

from pipelines.classification.verdict import Verdict
from pipelines.models.base import Features
from schemas.work import Chunk
from workers.errors import OutageError
from workers.stages.drafts import Draft, Job
from workers.state.ledger import Ledger

LIFETIME_SECONDS = 6 * 3600  # only matters for what a worker leaves after losing its lease
DRAFTS = TypeAdapter(list[Draft])
VERDICTS = TypeAdapter(list[list[Verdict]])


class Blobs:
    def __init__(self, ledger: Ledger, chunk: Chunk) -> None:
        self.redis = ledger.redis
        self.prefix = f"lexstream:blob:{chunk.chunk}:"

    def put_drafts(self, drafts: list[Draft]) -> None:
        self._put("drafts", DRAFTS.dump_json(drafts, exclude_defaults=True))

    def drafts(self) -> list[Draft]:
        return DRAFTS.validate_json(self._get("drafts"))

    def put_jobs(self, jobs: Sequence[Job]) -> None:
        self._put("features", pack_jobs(jobs))

    def jobs(self) -> list[Job]:
        return unpack_jobs(self._get("features"))

    def put_verdicts(self, verdicts: list[list[Verdict]]) -> None:
        self._put("verdicts", VERDICTS.dump_json(verdicts))

    def verdicts(self) -> list[list[Verdict]]:
        return VERDICTS.validate_json(self._get("verdicts"))

    def _put(self, name: str, data: bytes) -> None:
        self.redis.set(self.prefix + name, data, ex=LIFETIME_SECONDS)

    def _get(self, name: str) -> bytes:
        data: bytes | None = self.redis.get(self.prefix + name)
        if data is None:
            raise OutageError(f"The chunk's {name} are gone, so its documents will be prepared again.")
        return data


def pack_jobs(jobs: Sequence[Job]) -> bytes:
    """One safetensors file: the arrays of every text, and an index of them in JSON."""
    tensors: dict[str, NDArray[Any]] = {}
    for number, text in enumerate(text for job in jobs for text in job.features):
        tensors[str(number)] = text.passages
        tensors.update({f"{number}.{name}": array for name, array in text.arrays.items()})
    index = [
        (job.reference, job.version, [(float(text.coverage), list(text.arrays)) for text in job.features])
        for job in jobs
    ]
    tensors["index"] = np.frombuffer(json.dumps(index).encode(), np.uint8)
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in tensors.items()})


def unpack_jobs(data: bytes) -> list[Job]:
    tensors, numbers = safetensors.numpy.load(data), count()

    def features(number: int, coverage: float, names: list[str]) -> Features:
        return Features({name: tensors[f"{number}.{name}"] for name in names}, tensors[str(number)], coverage)

    return [
        Job(reference, version, [features(next(numbers), *text) for text in texts])
        for reference, version, texts in json.loads(tensors["index"].tobytes())
    ]
