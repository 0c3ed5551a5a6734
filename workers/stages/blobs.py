"""What one stage leaves in Redis for the next. The ledger deletes it with its chunk."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter

from pipelines.classification.engine import InferenceJob, PreparedDocument
from pipelines.classification.verdict import Verdict
from pipelines.models.base import Features
from schemas.work import Chunk
from workers.errors import RedisOutageError
from workers.results.archive import NO_MODEL

LIFETIME_SECONDS = 6 * 3600  # only matters for what a worker leaves after losing its lease
ALIGNMENT = 8
Placement = tuple[str, tuple[int, ...], int]  # type, shape, offset


class PendingDocument(PreparedDocument):
    """A prepared document, with what the ledger and the archive must know to publish it."""

    fingerprint: str = ""
    token: str = ""
    since: int = 0
    interrupted: bool = False
    replaces_lost: bool = False  # nobody knows which subscriptions took its earlier results
    archived: dict[str, int] = Field(default_factory=dict)  # slot -> sequence
    # slot -> the digest of labels with which its result is not published
    needless: dict[str, str] = Field(default_factory=dict)
    keeps_labels: bool = False  # a result that stays current classifies it
    refusal: str = ""  # why the store did not give its object, which is tried again later

    @property
    def is_in_doubt(self) -> bool:
        """Whether subscribers may hold other results than those in the archive."""
        return self.interrupted or self.replaces_lost or self.supersedes_modelless

    @property
    def supersedes_modelless(self) -> bool:
        """Whether an archived result without a model gives way, to a new result or to a later one."""
        if NO_MODEL not in self.archived:
            return False
        if self.outcomes:
            return all(outcome.model for outcome in self.outcomes)
        return self.archived[NO_MODEL] < max(self.archived.values())


DOCUMENTS = TypeAdapter(list[PendingDocument])
VERDICTS = TypeAdapter(list[list[Verdict]])


class Blobs:
    def __init__(self, redis: Any, chunk: Chunk) -> None:
        self.redis, self.prefix = redis, f"lexstream:blob:{chunk.chunk}:"

    def put_documents(self, documents: list[PendingDocument]) -> None:
        self._put("drafts", DOCUMENTS.dump_json(documents, exclude_defaults=True))

    def documents(self) -> list[PendingDocument]:
        return DOCUMENTS.validate_json(self._get("drafts"))

    def put_jobs(self, jobs: Sequence[InferenceJob]) -> None:
        self._put("features", pack_jobs(jobs))

    def jobs(self) -> list[InferenceJob]:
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
            raise RedisOutageError(f"The chunk's {name} are gone, so its documents will be prepared again.")
        return data


def pack_jobs(jobs: Sequence[InferenceJob]) -> bytes:
    """A line of JSON that describes the arrays, then their contents."""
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
