"""The GPU stage: arrays in, and out come verdicts or the states that a CPU worker decides from."""

import logging
import sys
from typing import Any

from lexstream.pipelines.classification.engine import Engine, Inference, InferenceJob
from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models import gpu
from lexstream.schemas.work import Chunk, StageReport
from lexstream.workers.stages.blobs import Blobs
from lexstream.workers.telemetry.model_metrics import observe_families, observe_inference

log = logging.getLogger(__name__)

STATE_BYTES = 16_000_000  # of a chunk, in Redis; past that, the device has enough to do anyway


def infer(redis: Any, engine: Engine, chunk: Chunk) -> StageReport:
    blobs = Blobs(redis, chunk)
    jobs = blobs.inputs()
    report, failures = StageReport(next_stage="publish"), _load_failures(engine, jobs)
    with gpu.blamed_for_its_errors():
        inference = engine.infer(jobs, sys.maxsize, skipped=failures)
    if _state_bytes(inference) > STATE_BYTES:
        inference = Inference(engine.finish(blobs.jobs(), inference), [])
    blobs.put_inference(inference)
    observe_inference(engine.models, [job for number, job in enumerate(jobs) if number not in failures])
    observe_families(engine.models, [pair for pair in zip(jobs, inference.verdicts, strict=True) if pair[1]])
    if failures:  # the documents of other models go on
        documents = blobs.documents()
        for document in documents:
            causes = [failures[o.job] for o in document.outcomes if o.reference and o.job in failures]
            if causes:
                report.postpone(document.info.id, causes[0])
        blobs.put_documents([each for each in documents if each.info.id not in report.causes])
        report.next_stage = "publish" if len(report.deferred) < len(documents) else None
    return report


def _state_bytes(inference: Inference) -> int:
    return sum(array.nbytes for _, states in inference.unfinished for batch in states for array in batch)


def _load_failures(engine: Engine, jobs: list[InferenceJob]) -> dict[int, BundleError]:
    """By the number of each job whose model cannot load."""
    models, failed = [(job.reference, job.version) for job in jobs], {}
    for model in set(models):
        try:
            engine.loaded(*model, "predictor")
        except BundleError as error:
            log.warning("Will try its documents again: %s", error)
            failed[model] = error
    return {number: failed[model] for number, model in enumerate(models) if model in failed}
