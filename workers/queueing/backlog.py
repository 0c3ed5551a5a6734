"""A look at the ledger, for `status` and the metrics."""

from itertools import islice
from typing import NamedTuple, get_args

from pydantic import BaseModel

from lexstream.schemas.work import Lane, SourceName, Stage
from lexstream.workers.queueing.ledger import Ledger


class Total(NamedTuple):
    type: str
    model: str
    language: str
    cause: str
    results: int


class Backlog(BaseModel):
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
        unfinished=redis.hlen("lexstream:work") - redis.zcard("lexstream:refused"),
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
