"""What each process counts. Import it only inside `server.monitored`, which picks where values live."""

import time

from prometheus_client import Counter, Histogram

from schemas.results import Result
from schemas.work import Chunk, Settlement

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)

RECORDED = Counter("lexstream_recorded", "Documents recorded in the ledger", ["source", "lane"])
SWEPT = Counter("lexstream_swept_chunks", "Chunks that the sweep sent on", ["reason"])
STAGE_DOCUMENTS = Counter("lexstream_stage_documents", "Documents that left a stage", ["stage", "outcome"])
STAGE_SECONDS = Histogram(
    "lexstream_stage_seconds", "Time a stage took for a chunk", ["stage"], buckets=SECONDS
)
LATENCY = Histogram("lexstream_latency_seconds", "From recording a document to its result", buckets=SECONDS)


def observe_stage(chunk: Chunk, settlement: Settlement, seconds: float) -> None:
    STAGE_SECONDS.labels(chunk.stage).observe(seconds)
    fates = {fate: len(getattr(settlement, fate)) for fate in ("done", "deferred", "crashed", "needs_ocr")}
    fates["passed"] = len(chunk.ids) - sum(fates.values()) if settlement.next_stage else 0
    for fate, count in fates.items():
        STAGE_DOCUMENTS.labels(chunk.stage, fate).inc(count)


def observe_result(result: Result, recorded_ms: int) -> None:
    LATENCY.observe(max(0, time.time() - recorded_ms / 1000))
