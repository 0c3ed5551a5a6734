"""The models that serve, how good they are, and what came of retraining them."""

from collections.abc import Iterator
from typing import Any, get_args

from prometheus_client.core import Metric

from lexstream.schemas.manifest import Manifest
from lexstream.workers.exporter.collectors import gauge
from lexstream.workers.retraining.runs import RunOutcome, last_runs
from lexstream.workers.serving.routing import Router
from lexstream.workers.storage.store import Store


def model_metrics(router: Router) -> Iterator[Metric]:
    for reference in router.references():
        manifest = router.loaded.current(reference).bundle.manifest
        refused = router.loaded.is_standing_in(reference)
        yield gauge("model_refused", "Whether an older version stands in", refused, model=manifest.name)
        yield from _of_manifest(manifest)


def retraining_metrics(store: Store, models: list[str]) -> Iterator[Metric]:
    for model, run in last_runs(store, models).items():
        yield gauge(
            "retraining_timestamp_seconds", "End of the last run", run.finished.timestamp(), model=model
        )
        for outcome in get_args(RunOutcome):
            is_last = outcome == run.outcome
            yield gauge(
                "retraining_outcome", "1 for that of the last run", is_last, model=model, outcome=outcome
            )


def _of_manifest(manifest: Manifest) -> Iterator[Metric]:
    model, recorded = manifest.name, dict[str, Any](manifest.metrics)
    yield gauge("model_info", "What serves", 1, model=model, version=manifest.version, family=manifest.family)
    yield gauge("model_timestamp_seconds", "When it was trained", manifest.created.timestamp(), model=model)
    for level, percent in enumerate(recorded.get("validation_r_precision", []), 1):
        yield gauge("model_r_precision_ratio", "On validation", percent / 100, model=model, level=str(level))
    if (error := recorded.get("validation_calibration_error")) is not None:
        yield gauge("model_calibration_error_ratio", "On validation", error, model=model)
