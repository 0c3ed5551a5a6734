"""What one stage leaves in Redis for the next. The ledger deletes it with its chunk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
import safetensors.numpy
from more_itertools import take
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter
from pydantic_core import from_json, to_json

from lexstream.pipelines.classification.engine import Inference, InferenceJob, PreparedDocument
from lexstream.pipelines.classification.verdict import Verdict
from lexstream.pipelines.models.base import Features
from lexstream.schemas.work import WORK_FORMAT, Chunk
from lexstream.workers.archive.results import NO_MODEL
from lexstream.workers.archive.versions import ReplacedFile
from lexstream.workers.decisions.rulings import Ruling
from lexstream.workers.errors import RedisOutageError
from lexstream.workers.stages.news import News

LIFETIME_SECONDS = 6 * 3600  # only matters for what a worker leaves after losing its lease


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
    rulings: dict[str, list[Ruling]] = Field(default_factory=dict)  # by model
    news: dict[str, News] = Field(default_factory=dict)  # by model
    replaced: list[ReplacedFile] = Field(default_factory=list, exclude=True)  # noted before it is passed on
    wording: str | None = None  # a digest, if it could be read but no model takes it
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
    """Keeps a chunk's documents, jobs and inference in Redis between stages.

    Those of another format are not found, so they are made anew.
    """

    def __init__(self, redis: Any, chunk: Chunk) -> None:
        self.redis, self.key = redis, f"lexstream:blob:{chunk.chunk}"

    def put_documents(self, documents: list[PendingDocument]) -> None:
        self._put("documents", DOCUMENTS.dump_json(documents, exclude_defaults=True))
        new_acts = [each.info.act for each in documents if each.info.act and not each.archived]
        self._put("acts", to_json(new_acts))

    def documents(self) -> list[PendingDocument]:
        return DOCUMENTS.validate_json(self._get("documents"))

    def put_inputs(self, jobs: Sequence[InferenceJob]) -> None:
        """With only the arrays that the inference worker reads."""
        self._put("inputs", pack_jobs(jobs))

    def inputs(self) -> list[InferenceJob]:
        return unpack_jobs(self._get("inputs"))

    def put_jobs(self, jobs: Sequence[InferenceJob]) -> None:
        """The same jobs, with the arrays that turn their states into verdicts."""
        self._put("jobs", pack_jobs(jobs))

    def jobs(self) -> list[InferenceJob]:
        return unpack_jobs(self._get("jobs"))

    def put_decided(self, verdicts: list[list[Verdict]]) -> None:
        """Of the jobs that needed no network. Their numbers follow those of the jobs that travel."""
        self._put("decided", VERDICTS.dump_json(verdicts))

    def decided(self) -> list[list[Verdict]]:
        return VERDICTS.validate_json(self._get("decided"))

    def put_inference(self, inference: Inference) -> None:
        self._put("inference", pack_inference(inference))

    def inference(self) -> Inference:
        return unpack_inference(self._get("inference"))

    def _put(self, name: str, data: bytes) -> None:
        # The client sends a view as it is, and would copy bytes.
        put = ("HSET", self.key, f"{name}:{WORK_FORMAT}", memoryview(data))
        self.redis.execute_all([put, ("EXPIRE", self.key, LIFETIME_SECONDS)])

    def _get(self, name: str) -> bytes:
        data: bytes | None = self.redis.hget(self.key, f"{name}:{WORK_FORMAT}")
        if data is None:
            raise RedisOutageError(f"Redis lacks the chunk's {name}, so it will be prepared again.")
        return data


def acts_under_way(redis: Any, chunks: Iterable[Chunk]) -> set[str]:
    """Of the documents that these chunks have taken to the inference worker for their first result."""
    asked = [("HGET", Blobs(redis, chunk).key, f"acts:{WORK_FORMAT}") for chunk in chunks]
    return {act for acts in redis.execute_all(asked) if acts for act in from_json(acts)}


def pack_jobs(jobs: Sequence[InferenceJob]) -> bytes:
    outline, arrays = [], []
    for job in jobs:
        texts = [(list(text.arrays), float(text.coverage)) for text in job.features]
        outline.append((job.reference, job.version, texts))
        for text in job.features:
            arrays += [*text.arrays.values(), text.passages]
    return _pack(outline, arrays)


def unpack_jobs(data: bytes) -> list[InferenceJob]:
    outline, arrays = _unpack(data)

    def features(names: list[str], coverage: float) -> Features:
        named = {name: next(arrays) for name in names}
        return Features(named, next(arrays), coverage)

    return [
        InferenceJob(reference, version, [features(*text) for text in texts])
        for reference, version, texts in outline
    ]


def pack_inference(inference: Inference) -> bytes:
    outline, arrays = [], []
    for numbers, states in inference.unfinished:
        outline.append((numbers, [len(batch) for batch in states]))
        arrays += [array for batch in states for array in batch]
    return _pack([inference.verdicts, outline], arrays)


def unpack_inference(data: bytes) -> Inference:
    (verdicts, outline), arrays = _unpack(data)
    unfinished = [(numbers, [take(count, arrays) for count in counts]) for numbers, counts in outline]
    return Inference(VERDICTS.validate_python(verdicts), unfinished)


def _pack(outline: object, arrays: Iterable[NDArray[Any]]) -> bytes:
    """A chunk has thousands of small arrays, and each tensor takes time, so those of a type share one."""
    by_type: dict[str, list[NDArray[Any]]] = defaultdict(list)
    layout = []
    for array in arrays:
        by_type[array.dtype.char].append(array)
        layout.append((array.dtype.char, array.shape))
    tensors = {kind: np.concatenate(alike, axis=None) for kind, alike in by_type.items()}
    tensors["index"] = np.frombuffer(to_json([outline, layout]), np.uint8)
    return safetensors.numpy.save(tensors)


def _unpack(data: bytes) -> tuple[Any, Iterator[NDArray[Any]]]:
    """The outline, and the arrays in the order in which they were packed."""
    tensors = safetensors.numpy.load(data)
    outline, layout = from_json(tensors["index"].tobytes())
    arrays, starts = [], dict.fromkeys(tensors, 0)
    for kind, shape in layout:
        end = starts[kind] + prod(shape)
        arrays.append(tensors[kind][starts[kind] : end].reshape(shape))
        starts[kind] = end
    return outline, iter(arrays)
