"""What each process counts. Each metric has labels, so it takes no value before `monitored` is entered."""

import time
from collections.abc import Iterable

from prometheus_client import Counter, Histogram

from lexstream.schemas.work import Chunk, Lane, StageReport

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
ROLE_OF_STAGE = {"prepare": "prepare", "publish": "prepare", "ocr": "ocr", "infer": "infer"}
FATES = ("done", "deferred", "refused", "crashed", "needs_ocr", "large")

RECORDED = Counter("lexstream_recorded", "Documents recorded in the ledger", ["source", "lane"])
SWEPT = Counter("lexstream_swept_chunks", "Chunks that the sweep sent on", ["reason"])
STAGE_DOCUMENTS = Counter("lexstream_stage_documents", "Documents that left a stage", ["stage", "outcome"])
STAGE_SECONDS = Histogram(
    "lexstream_stage_seconds", "Time a stage took for a chunk", ["stage"], buckets=SECONDS
)
LATENCY = Histogram(
    "lexstream_latency_seconds", "From recording a document to its result", ["lane"], buckets=SECONDS
)


def start_at_zero(role: str) -> None:
    """Prometheus misses the first increase of a new series, which may be a quiet day's only one."""
    for stage in (stage for stage, its_role in ROLE_OF_STAGE.items() if its_role == role):
        STAGE_SECONDS.labels(stage)
        for fate in (*FATES, "passed"):
            STAGE_DOCUMENTS.labels(stage, fate)
    first_series: dict[str, list[tuple[Counter | Histogram, list[str]]]] = {
        "beat": [(SWEPT, ["lease_expired"]), (SWEPT, ["resent"])],
        "producer": [(RECORDED, ["inbox", "live"])],
        "prepare": [(LATENCY, ["live"])],
    }
    for metric, labels in first_series.get(role, []):
        metric.labels(*labels)


def observe_stage(chunk: Chunk, report: StageReport, seconds: float) -> None:
    STAGE_SECONDS.labels(chunk.stage).observe(seconds)
    fates = {fate: len(getattr(report, fate)) for fate in FATES}
    fates["done"] = len(report.done.keys() - report.refused)
    fates["passed"] = len(chunk.ids) - sum(fates.values()) if report.next_stage else len(report.kept)
    for fate, count in fates.items():
        STAGE_DOCUMENTS.labels(chunk.stage, fate).inc(count)


def observe_latency(lane: Lane, recorded_ms: Iterable[int]) -> None:
    histogram, now = LATENCY.labels(lane), time.time()
    for milliseconds in recorded_ms:
        histogram.observe(max(0, now - milliseconds / 1000))
