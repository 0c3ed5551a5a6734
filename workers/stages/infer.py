"""The GPU stage: arrays in, verdicts out."""

from typing import Any

from pipelines.classification.engine import Engine
from schemas.work import Chunk, StageReport
from workers.stages.blobs import Blobs
from workers.telemetry.model_metrics import observe_inference


def infer(redis: Any, engine: Engine, chunk: Chunk) -> StageReport:
    blobs = Blobs(redis, chunk)
    jobs = blobs.jobs()
    blobs.put_verdicts(engine.decide(jobs))
    observe_inference(engine.models, jobs)
    return StageReport(next_stage="publish")
