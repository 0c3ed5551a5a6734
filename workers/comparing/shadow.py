"""Scores documents with their routes' shadow models, after their real results are out."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from lexstream.pipelines.classification.engine import Assignment, Engine, RoutedModel
from lexstream.pipelines.errors import BundleError
from lexstream.schemas.documents import Limits, Notice
from lexstream.schemas.results import ModelInfo, Result
from lexstream.workers.archive.results import Archive, is_decided, same_labels
from lexstream.workers.comparing.scoring import ShadowRecords, in_place_of, stored_document
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.shadow_queue import ShadowQueue
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings.work import Route
from lexstream.workers.storage.sources import Sources
from lexstream.workers.telemetry.model_metrics import SHADOWED

log = logging.getLogger(__name__)

REST_SECONDS = 1


@dataclass
class ShadowScorer:
    """Takes published documents off the shadow queue, and records what the shadow makes of them."""

    queue: ShadowQueue
    sources: Sources
    archive: Archive
    router: Router
    limits: Limits

    def step(self) -> float:
        """One document. While a shadow model does not open, none is taken."""
        try:
            shadows = list(self._shadows())
        except BundleError as error:
            raise OutageError(str(error)) from error
        document_id = self.queue.take()
        if document_id is None:
            return REST_SECONDS
        try:
            self._score(document_id, shadows)
        except (OutageError, BundleError) as error:
            log.warning("Not scored in shadow: %s", error, extra={"document": document_id})
            return REST_SECONDS
        return 0

    def _shadows(self) -> Iterator[tuple[Route, str, RoutedModel]]:
        """Each route that has one, with the name of the model that it is compared with."""
        current = self.router.loaded.current
        for route in self.router.routes:
            if route.shadow:
                info, names = current(route.shadow).info, [current(each).info.name for each in route.models]
                name = info.name if info.name in names else names[0]
                for outcome in ("same", "changed"):  # or Prometheus would miss the first
                    SHADOWED.labels(name, str(info), outcome)
                yield route, name, RoutedModel(route.shadow, info)

    def _score(self, document_id: str, shadows: list[tuple[Route, str, RoutedModel]]) -> None:
        source = self.sources.of(document_id)
        if source is None:
            return
        document = stored_document(self.sources, source, document_id, self.limits)
        published = self.archive.current(document_id, {name for _, name, _ in shadows})
        due = {}
        for route, name, shadow in shadows:
            live = published.get(name)
            is_routed = live and route.takes(source.name, document.key, live.document)
            if live and is_routed and _is_comparable(live, shadow.info):
                due[name, shadow.reference] = live, shadow
        reading = document.read() if due else None
        if reading is None or isinstance(reading.content, Notice):
            return
        routed = self.router.route(source.name, document.key, reading.info)
        for (name, _), (live, shadow) in due.items():
            # If it has changed, its next result will bring it here again.
            if reading.info.sha256 == live.document.sha256 and name in routed:
                assigned = Assignment(live.cause, in_place_of(routed[name], shadow))
                (result,) = Engine(self.router.loaded, self.limits).classify([(reading, [assigned])], 1, 1)
                ShadowRecords(self.archive.store, shadow.info).add(live, result)
                outcome = "same" if same_labels(live, result) else "changed"
                SHADOWED.labels(name, str(shadow.info), outcome).inc()


def _is_comparable(live: Result, shadow: ModelInfo) -> bool:
    return live.type != "withdrawn" and not is_decided(live) and live.model != shadow
