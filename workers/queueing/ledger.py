"""The truth about work in flight. `ledger.lua` holds the transitions and lists the keys."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel

from lexstream.schemas.work import (
    LEDGER_FORMAT,
    ArchiveWrite,
    Chunk,
    ChunkMessage,
    DocumentHint,
    Lane,
    PlannedWrite,
    SourceName,
    Stage,
    StageReport,
    WorkItem,
)
from lexstream.workers.errors import LedgerLostError, NewerFormatError, backoff
from lexstream.workers.settings.work import Work

OLDEST_REDIS = 7  # for scripts with flags
SCRIPT = Path(__file__).with_suffix(".lua")
DEFERRAL_MS = [round(1000 * backoff(deferrals, 0.5, 30)) for deferrals in range(1, 8)]
STUCK_AFTER = 3  # deferrals
NOT_BUILT = "The ledger is not built yet. `lexstream up` or a producer builds it."


class OlderCopy(NamedTuple):
    """The sign that Redis has come back from an earlier copy of its data."""

    since: int  # the lowest sequence that it may not know of
    noticed: str


class Ledger:
    """Knows each unfinished document, its chunk and its lease. Each transition is one Lua call."""

    def __init__(self, redis: Any, work: Work) -> None:
        self.redis, self.work = redis, work
        self.lease_ms = round(work.lease_seconds * 1000)
        self._revision = 0  # the last one seen; a ledger with a lower one is an older copy
        self._retrying = {
            "delays": DEFERRAL_MS,
            "stuck_after": STUCK_AFTER,
            "longest_refusal": round(work.retry_refused_seconds * 1000),
        }
        # A full Redis refuses new work, but what is in flight may still drain.
        source = SCRIPT.read_text(encoding="utf-8")
        self._growing = redis.register_script(f"#!lua\n{source}")
        self._draining = redis.register_script(f"#!lua flags=allow-oom\n{source}")

    # Producers

    def record(
        self, source: str, hints: Sequence[DocumentHint], lane: Lane, redo: Sequence[str] = ()
    ) -> None:
        seen = [hint.model_dump(exclude_defaults=True) for hint in hints]
        arguments = {"format": LEDGER_FORMAT, "source": source, "lane": lane, "hints": seen}
        if not self._run("record", arguments | ({"redo": redo} if redo else {})):
            raise LedgerLostError(NOT_BUILT)

    def fingerprints(self, source: str, ids: Sequence[str]) -> list[str | None]:
        found = self.redis.hmget(f"lexstream:present:{source}", ids) if ids else []
        return [None if fingerprint is None else fingerprint.decode() for fingerprint in found]

    def count_present(self, source: str) -> int:
        return int(self.redis.hlen(f"lexstream:present:{source}"))

    def present(self, source: str) -> Iterator[str]:
        """The ids of a source's documents. One may come twice."""
        return (name.decode() for name, _ in self.redis.hscan_iter(f"lexstream:present:{source}", count=1000))

    def room(self, lane: Lane) -> int:
        """How many more documents may wait in a lane."""
        return max(0, self.work.max_backlog - self.count_waiting(lane))

    def count_unfinished(self) -> int:
        return int(self.redis.hlen("lexstream:work"))

    def count_waiting(self, lane: Lane) -> int:
        return int(self.redis.zcard(f"lexstream:waiting:{lane}"))

    def documents_in_work(self) -> list[str]:
        """Those that are unfinished, without the ones that the store refuses."""
        refused = set(self.redis.zrange("lexstream:refused", 0, -1))
        return [name.decode() for name in self.redis.hkeys("lexstream:work") if name not in refused]

    def held_withdrawals(self, source: str) -> int:
        return int(self.redis.hget(f"lexstream:held:{source}", "count") or 0)

    def request_listing(self) -> None:
        """Has every producer list its sources at once."""
        self.redis.incr("lexstream:relist")

    def listing_request(self) -> int:
        """Changes with each request, and whenever the ledger is built."""
        return int(self.redis.get("lexstream:relist") or 0)

    # Rebuilding

    def is_built(self) -> bool:
        found = self.redis.get("lexstream:format")
        if found and int(found) > LEDGER_FORMAT:
            raise NewerFormatError("The ledger has a newer format. Upgrade lexstream.")
        return found is not None

    def require_built(self) -> None:
        if not self.is_built():
            raise LedgerLostError(NOT_BUILT)

    def remembers_results(self) -> bool:
        return bool(self.redis.exists("lexstream:history"))

    def restore(self, results: Sequence[dict[str, str | int]]) -> None:
        """Each has an `id`, `sequence` and `model`, and a `source` if the document should still exist."""
        self._run("restore", {"results": results})

    def begin_building(self) -> str:
        """Returns a marker, a key that vanishes if Redis is wiped again meanwhile."""
        marker = f"building:{uuid.uuid4().hex}"
        self.redis.set(f"lexstream:{marker}", LEDGER_FORMAT, ex=7 * 24 * 3600)
        return marker

    def finish_building(self, marker: str) -> None:
        if not self._run("finish_building", {"marker": marker, "format": LEDGER_FORMAT}):
            raise LedgerLostError("Redis was wiped again while the ledger was being built.")

    # Keeping in step with the store

    def older_copy(self, repaired: OlderCopy | None = None) -> OlderCopy | None:
        """Whether Redis may have come back older. Pass the last answer once that has been made up for."""
        found = self._run("older", {"repaired": repaired.noticed} if repaired else {})
        return OlderCopy(int(found[0]), found[1]) if found else None

    def recent_writes(self) -> dict[bytes, ArchiveWrite]:
        """Oldest first, each under the name that `forget_writes` takes."""
        return {
            name: ArchiveWrite(*json.loads(name)) for name in self.redis.lrange("lexstream:writes", 0, -1)
        }

    def note_write(self, write: ArchiveWrite) -> None:
        self.redis.rpush("lexstream:writes", json.dumps(write))

    def forget_writes(self, names: Iterable[bytes]) -> None:
        self.redis.execute_all([("LREM", "lexstream:writes", 0, name) for name in names])

    def is_store_older(self) -> bool:
        return bool(self.redis.exists("lexstream:store-older"))

    def mark_store_older(self, is_older: bool) -> None:
        if is_older:
            self.redis.set("lexstream:store-older", 1)
        else:
            self.redis.delete("lexstream:store-older")

    def slots_of(self, document_id: str) -> list[str]:
        """The model names under which the archive may hold its results."""
        return list(json.loads(self.redis.hget("lexstream:history", document_id) or "[0]")[1:])

    def is_in_flight(self, document_id: str) -> bool:
        return bool(self.redis.hexists("lexstream:work", document_id))

    def documents_with_results(self) -> Iterator[str]:
        return (name.decode() for name, _ in self.redis.hscan_iter("lexstream:history", count=1000))

    # Workers

    def dispatch(self) -> list[ChunkMessage]:
        """Form as many chunks of waiting documents as the lanes have room for."""
        sizes = self.work.model_dump(include={"chunk_documents", "chunk_bytes", "max_chunks"})
        terms = {"nonce": uuid.uuid4().hex, "lease": self.lease_ms}
        return [ChunkMessage(**chunk) for chunk in self._run("dispatch", sizes | terms)]

    def claim(self, message: ChunkMessage, holder: str) -> Chunk | None:
        """The same holder may ask again, as it must when the reply was lost."""
        terms = {"holder": holder, "lease": self.lease_ms, "queue": message.queue}
        chunk = self._run("claim", message.model_dump() | terms)
        return Chunk(**chunk) if chunk else None

    def items(self, chunk: Chunk) -> list[WorkItem]:
        return [WorkItem(**item) for item in self._run("items", {"ids": chunk.ids})]

    def renew(self, chunk: Chunk) -> bool:
        return bool(self._as_holder("renew", chunk, {"lease": self.lease_ms}))

    def commit(self, chunk: Chunk, writes: Sequence[PlannedWrite]) -> list[int] | None:
        """The sequence for each write, or None if the lease is lost."""
        sequences = self._as_holder("commit", chunk, {"writes": [write.model_dump() for write in writes]})
        return None if sequences is None else list(sequences)

    def settle(self, chunk: Chunk, report: StageReport) -> bool:
        """Ends the lease, and starts one on the documents that are kept. False if it was lost."""
        terms = {"clock": time.time_ns() // 10**6, "lease": self.lease_ms, "keep_as": chunk.kept([]).chunk}
        arguments = report.model_dump(exclude_none=True) | self._retrying | terms
        return bool(self._as_holder("settle", chunk, arguments))

    # The sweep

    def expire_leases(self) -> list[Chunk]:
        return [Chunk(**chunk) for chunk in self._run("expire", {"lease": self.lease_ms})]

    def retry_refused(self) -> None:
        """Puts a chunk's worth of the refused documents whose time has come into the backfill lane."""
        sizes = {"at_most": self.work.chunk_documents, "max_backlog": self.work.max_backlog}
        self._run("retry_refused", self._retrying | sizes)

    def chunks(self) -> list[Chunk]:
        return [Chunk.model_validate_json(chunk) for chunk in self.redis.hvals("lexstream:chunks")]

    def drop_stray_blobs(self) -> None:
        """A lost lease or an upgrade may leave documents' texts behind, which expire only after hours."""
        keys = list(self.redis.scan_iter("lexstream:blob:*", count=1000))
        in_use = {f"lexstream:blob:{chunk.chunk}".encode() for chunk in self.chunks()}
        self.redis.execute_all([("DEL", key) for key in keys if key not in in_use])

    def newest_claimed(self, queue: str) -> int:
        return int(self.redis.hget("lexstream:claimed", queue) or 0)

    def requeue(self, chunk: Chunk) -> None:
        self._run("requeue", {"chunk": chunk.chunk})

    def now_ms(self) -> int:
        seconds, microseconds = self.redis.time()
        return int(seconds * 1000 + microseconds // 1000)

    def _as_holder(self, operation: str, chunk: Chunk, arguments: dict[str, Any]) -> Any:
        return self._run(operation, {"chunk": chunk.chunk, "holder": chunk.holder} | arguments)

    def _run(self, operation: str, arguments: dict[str, Any]) -> Any:
        script = self._growing if operation in ("record", "restore") else self._draining
        in_json = json.dumps(arguments, ensure_ascii=False)
        reply = json.loads(script(args=[operation, in_json, self._revision]))
        self._revision = reply["revision"]
        return reply.get("value")


class Total(NamedTuple):
    """How many results of one kind have been published."""

    type: str
    model: str
    language: str
    cause: str
    results: int


class Backlog(BaseModel):
    """A look at the ledger, for `status` and the metrics."""

    unfinished: int
    by_stage: dict[Stage, int]  # waiting for the stage or in it
    waiting: dict[Lane, int]  # not yet in a chunk
    oldest_seconds: float
    documents_per_second: float  # over the last one to two minutes
    held_withdrawals: int
    stuck: int  # refused by the store, or deferred again and again


def read_backlog(ledger: Ledger) -> Backlog:
    redis, now = ledger.redis, ledger.now_ms()
    waiting = {lane: ledger.count_waiting(lane) for lane in get_args(Lane)}
    by_stage = dict.fromkeys(get_args(Stage), 0)
    by_stage.update(prepare=waiting["live"] + waiting["backfill"], ocr=waiting["ocr"])
    for chunk in ledger.chunks():
        by_stage[chunk.stage] += len(chunk.ids)
    oldest = redis.zrange("lexstream:opened", 0, 0, withscores=True)
    minute, into_minute = divmod(now, 60_000)
    finished = redis.mget(f"lexstream:finished:{minute - 1}", f"lexstream:finished:{minute}")
    return Backlog(
        unfinished=ledger.count_unfinished() - redis.zcard("lexstream:refused"),
        stuck=redis.hlen("lexstream:stuck"),
        by_stage=by_stage,
        waiting=waiting,
        oldest_seconds=max(0, now - oldest[0][1]) / 1000 if oldest else 0,
        documents_per_second=sum(int(count or 0) for count in finished) / (60 + into_minute / 1000),
        held_withdrawals=sum(map(ledger.held_withdrawals, get_args(SourceName))),
    )


def read_stuck(ledger: Ledger, at_most: int) -> dict[str, str]:
    """Some of the stuck documents, each with its cause."""
    some = islice(ledger.redis.hscan_iter("lexstream:stuck", count=at_most), at_most)
    return {name.decode(): cause.decode() for name, cause in sorted(some)}


def read_totals(ledger: Ledger) -> list[Total]:
    """Results published since the ledger was built. Each is counted once, whatever crashed."""
    totals = sorted(ledger.redis.hgetall("lexstream:totals").items())
    return [Total._make([*labels.decode().split("|"), int(count)]) for labels, count in totals]
