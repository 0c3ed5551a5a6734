"""The models that one process has open. A reference is a name, `name@version` or a bundle's folder."""

import logging
import math
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.bundle import MANIFEST, Bundle
from lexstream.workers.errors import NewerFormatError
from lexstream.workers.serving.registry import Registry, is_name, split_version

log = logging.getLogger(__name__)

POINTER_SECONDS = 2  # how soon a promotion takes effect
REFUSAL_SECONDS = 60  # how long a refused bundle is left alone


class OpenedModel:
    """A model that a process has opened.

    Weights load long after their checksums were verified, so a cached bundle's files are watched.
    """

    def __init__(self, classifier: Classifier, *, is_cached: bool) -> None:
        self.classifier, self._is_cached = classifier, is_cached
        self._verified, self._trusted_until = self._stamps(), 0.0

    def has_changed(self) -> bool:
        if not self.classifier.bundle.folder.exists():  # pruned from the cache
            return True
        if not self._is_cached or time.monotonic() < self._trusted_until:
            return False
        self._trusted_until = time.monotonic() + POINTER_SECONDS
        return self._stamps() != self._verified

    def _stamps(self) -> list[tuple[int, int]] | None:
        bundle = self.classifier.bundle
        with suppress(OSError):
            files = [(bundle.folder / name).stat() for name in bundle.manifest.checksums]
            return [(file.st_size, file.st_mtime_ns) for file in files]
        return None


class LoadedModels:
    """Opens models when they are first needed, and follows their promotions."""

    def __init__(self, registry: Registry, capacity: int) -> None:
        self.registry = registry
        self.in_use = threading.Lock()  # for threads to take turns: tokenizers and caches are not shareable
        self._opened = lru_cache(capacity)(self._open)
        self._current: dict[str, tuple[Classifier, float]] = {}  # and until when that holds
        self._refused: dict[tuple[str, str], tuple[BundleError, float]] = {}

    def current(self, reference: str) -> Classifier:
        classifier, expires = self._current.get(reference, (None, 0.0))
        if classifier and time.monotonic() < expires:
            return classifier
        asked = time.monotonic()
        try:
            classifier, seconds = self._resolve(reference)
        except (BundleError, NewerFormatError) as refusal:
            if classifier is None:
                raise
            log.error("%s %s keeps serving. %s", reference, classifier.info.version, refusal)
            seconds = POINTER_SECONDS
        self._current[reference] = classifier, asked + seconds
        return classifier

    def exact(self, reference: str, version: str) -> Classifier:
        """The version that some work is pinned to, current or not."""
        reference, pinned = pin_of(reference)
        if pinned:
            self.registry.pinned.add((reference, pinned))
        if self._opened(reference, version).has_changed():
            self._opened.cache_clear()
        return self._opened(reference, version).classifier

    def is_standing_in(self, reference: str) -> bool:
        """Whether an older version serves, since the promoted one does not open."""
        promoted = self._promoted(reference)
        return bool(promoted) and promoted[-1] != self.current(reference).info.version

    def _resolve(self, reference: str) -> tuple[Classifier, float]:
        """The newest promoted version that opens, and for how many seconds that answer holds."""
        name, pinned = pin_of(reference)
        if pinned:
            self.registry.current(name)  # or a folder of that name would be tried
            self.registry.mend(name, pinned)
            return self.exact(reference, pinned), POINTER_SECONDS
        promoted = self._promoted(reference)
        if not promoted:
            return self._open_folder(reference), math.inf
        for version in reversed(promoted):
            classifier = self._unless_refused(reference, version)
            if classifier:
                return classifier, POINTER_SECONDS
        raise self._refused[reference, promoted[-1]][0].with_traceback(None)

    def _unless_refused(self, name: str, version: str) -> Classifier | None:
        _, until = self._refused.get((name, version), (None, 0.0))
        if time.monotonic() < until:
            return None
        try:
            self.registry.mend(name, version)
            return self.exact(name, version)
        except BundleError as refusal:
            log.error("Refusing %s %s in favour of the version before it. %s", name, version, refusal)
            self._refused[name, version] = refusal, time.monotonic() + REFUSAL_SECONDS
            return None

    def _promoted(self, reference: str) -> list[str]:
        return self.registry.promoted(reference) if is_name(reference) else []

    def _open(self, reference: str, version: str) -> OpenedModel:
        if self._promoted(reference):
            return OpenedModel(Classifier(self.registry.open(reference, version)), is_cached=True)
        classifier = self._open_folder(reference)
        if classifier.info.version != version:
            raise BundleError(f"The bundle in {reference} was replaced while in use. Restart the workers.")
        return OpenedModel(classifier, is_cached=False)

    def _open_folder(self, reference: str) -> Classifier:
        folder = Path(reference).expanduser()
        if is_name(reference) and not (folder / MANIFEST).exists():
            raise BundleError(f"No model is named {reference!r} and promoted. See `lexstream models list`.")
        return Classifier(Bundle.open(folder))


def pin_of(reference: str) -> tuple[str, str | None]:
    """The name and version of `name@version`, unless that is the name of a bundle's folder."""
    name, version = split_version(reference)
    return (reference, None) if version and Path(reference, MANIFEST).exists() else (name, version)
