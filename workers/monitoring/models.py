"""The models that serve, and how good their manifests say they are."""

from collections.abc import Iterator
from typing import Any

from prometheus_client.core import Metric

from schemas.manifest import Manifest
from workers.monitoring.readings import gauge
from workers.services import Services


def model_metrics(services: Services) -> Iterator[Metric]:
    for classifier in services.router.models().values():
        yield from _of_manifest(classifier.bundle.manifest)


def _of_manifest(manifest: Manifest) -> Iterator[Metric]:
    name, recorded = manifest.name, dict[str, Any](manifest.metrics)
    identity = name, manifest.version, manifest.family
    yield gauge("model_info", "The version that serves", ["model", "version", "family"], {identity: 1})
    trained = manifest.created.timestamp()
    yield gauge("model_created_timestamp_seconds", "When it was trained", ["model"], {(name,): trained})
    for level, percent in enumerate(recorded.get("validation_r_precision", []), 1):
        values = {(name, str(level)): percent / 100}
        yield gauge("model_r_precision_ratio", "On its validation rows", ["model", "level"], values)
    if (error := recorded.get("validation_calibration_error")) is not None:
        yield gauge("model_calibration_error_ratio", "On its validation rows", ["model"], {(name,): error})
