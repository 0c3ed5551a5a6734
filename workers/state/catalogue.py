"""The models that one process has open. A reference is a model's name or a bundle's folder."""

import logging
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from pipelines.classification.classifier import Classifier
from pipelines.errors import BundleError
from pipelines.models.bundle import MANIFEST, Bundle
from workers.state.registry import Registry, is_name

log = logging.getLogger(__name__)

POINTER_SECONDS = 2  # how soon a promotion takes effect
REFUSAL_SECONDS = 60  # how long a refused bundle is left alone


class Catalogue:
    def __init__(self, registry: Registry, capacity: int) -> None:
        self.registry = registry
        self.exact: Callable[[str, str], Classifier] = lru_cache(capacity)(self._open)
        self._current: dict[str, tuple[Classifier, float]] = {}

    def current(self, reference: str) -> Classifier:
        classifier, expires = self._current.get(reference, (None, 0.0))
        if classifier is None or time.monotonic() > expires:
            classifier, seconds = self._resolve(reference)
            self._current[reference] = classifier, time.monotonic() + seconds
        return classifier

    def _resolve(self, reference: str) -> tuple[Classifier, float]:
        """The newest promoted version that opens, and how long that answer holds."""
        promoted = self.registry.promoted(reference) if is_name(reference) else []
        if not promoted:
            return self._open_folder(reference), float("inf")
        refusals: list[BundleError] = []
        for version in reversed(promoted):
            try:
                return self.exact(reference, version), REFUSAL_SECONDS if refusals else POINTER_SECONDS
            except BundleError as refusal:
                log.error("Refusing %s %s; the version before it serves. %s", reference, version, refusal)
                refusals.append(refusal)
        raise refusals[0]

    def _open(self, reference: str, version: str) -> Classifier:
        if is_name(reference) and self.registry.promoted(reference):
            return Classifier(self.registry.open(reference, version))
        classifier = self._open_folder(reference)
        if classifier.info.version != version:
            raise BundleError(f"The bundle in {reference} was replaced while in use. Restart the workers.")
        return classifier

    def _open_folder(self, reference: str) -> Classifier:
        folder = Path(reference).expanduser()
        if is_name(reference) and not (folder / MANIFEST).exists():
            raise BundleError(f"No model is named {reference!r} and promoted. See `lexstream models list`.")
        return Classifier(Bundle.open(folder))
