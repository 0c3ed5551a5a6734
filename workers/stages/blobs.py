"""What one stage leaves in Redis for the next. The ledger deletes it with its chunk."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter
from pydantic_core import from_json, to_json

from pipelines.classification.engine import Inference, InferenceJob, PreparedDocument
from pipelines.classification.verdict import Verdict
from pipelines.models.base import Features
from schemas.work import Chunk
from workers.archive.results import NO_MODEL
from workers.decisions.rulings import Ruling
from workers.errors import RedisOutageError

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
    # For `--only-changed`: by model, a digest of the stored labels. A result with the same is not published.
    skip_if_labels: dict[str, str] = Field(default_factory=dict)
    rulings: dict[str, Ruling] = Field(default_factory=dict)  # by model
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

    def put_inference(self, inference: Inference) -> None:
        """An older worker knows only "verdicts". Not finding them, it has the chunk prepared again."""
        if inference.unfinished:
            self._put("outputs", pack_inference(inference))
        else:
            self._put("verdicts", VERDICTS.dump_json(inference.verdicts))

    def inference(self) -> Inference:
        if verdicts := self.redis.get(self.prefix + "verdicts"):
            return Inference(VERDICTS.validate_json(verdicts), [])
        return unpack_inference(self._get("outputs"))

    def _put(self, name: str, data: bytes) -> None:
        # The client sends a view as it is, and would copy bytes.
        self.redis.set(self.prefix + name, memoryview(data), ex=LIFETIME_SECONDS)

    def _get(self, name: str) -> bytes:
        data: bytes | None = self.redis.get(self.prefix + name)
        if data is None:
            raise RedisOutageError(f"The chunk's {name} are gone, so its documents will be prepared again.")
        return data


class ArrayWriter:
    """Makes a line of JSON that describes some arrays, followed by their contents."""

    def __init__(self) -> None:
        self.parts: list[bytes | memoryview] = []
        self.size = 0

    def place(self, array: NDArray[Any]) -> Placement:
        offset, padding = self.size, -array.nbytes % ALIGNMENT
        self.parts += [np.ascontiguousarray(array).data, bytes(padding)]
        self.size += array.nbytes + padding
        return array.dtype.str, array.shape, offset

    def finish(self, index: object) -> bytes:
        return b"".join([to_json(index), b"\n", *self.parts])


class ArrayReader:
    def __init__(self, data: bytes) -> None:
        end = data.index(b"\n")
        self.index: Any = from_json(data[:end])
        self.contents = bytearray(memoryview(data)[end + 1 :])  # so that the arrays are writable

    def view(self, placement: Placement) -> NDArray[Any]:
        dtype, shape, offset = placement
        return np.ndarray(shape, dtype, self.contents, offset)


def pack_jobs(jobs: Sequence[InferenceJob]) -> bytes:
    writer = ArrayWriter()

    def describe(text: Features) -> tuple[dict[str, Placement], Placement, float]:
        arrays = {name: writer.place(array) for name, array in text.arrays.items()}
        return arrays, writer.place(text.passages), float(text.coverage)

    return writer.finish([(job.reference, job.version, list(map(describe, job.features))) for job in jobs])


def unpack_jobs(data: bytes) -> list[InferenceJob]:
    reader = ArrayReader(data)

    def features(arrays: dict[str, Placement], passages: Placement, coverage: float) -> Features:
        return Features(
            {name: reader.view(at) for name, at in arrays.items()}, reader.view(passages), coverage
        )

    return [
        InferenceJob(reference, version, [features(*text) for text in texts])
        for reference, version, texts in reader.index
    ]


def pack_inference(inference: Inference) -> bytes:
    writer = ArrayWriter()
    unfinished = [
        (numbers, [list(map(writer.place, batch)) for batch in states])
        for numbers, states in inference.unfinished
    ]
    return writer.finish([inference.verdicts, unfinished])


def unpack_inference(data: bytes) -> Inference:
    reader = ArrayReader(data)
    verdicts, unfinished = reader.index
    return Inference(
        VERDICTS.validate_python(verdicts),
        [(numbers, [list(map(reader.view, batch)) for batch in states]) for numbers, states in unfinished],
    )
