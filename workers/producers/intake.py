"""The one way in: documents are recorded in the ledger before anything is enqueued."""

import time
from collections.abc import Iterable, Sequence

from schemas.work import Lane, Sighting
from workers.monitoring import metrics
from workers.services import Services
from workers.state.archive import batches

RECORDED_AT_ONCE = 1000  # Redis does nothing else meanwhile


class Intake:
    def __init__(self, services: Services) -> None:
        self.services = services

    def submit(self, sightings: Sequence[Sighting], lane: Lane = "live", redo: Sequence[str] = ()) -> None:
        """Once this returns, the documents will be worked on. `redo` names models, or is [ALL_MODELS].

        Whoever has many more to submit asks `ledger.room(lane)` first, or calls `submit_all`.
        """
        for source in self.services.sources:
            own = (sighting for sighting in sightings if sighting.id.startswith(source.id_prefix))
            for batch in batches(own, RECORDED_AT_ONCE):
                self.services.ledger.record(source.name, batch, lane, redo)
                metrics.RECORDED.labels(source.name, lane).inc(len(batch))
        if sightings:
            self.services.courier.dispatch()

    def submit_all(self, sightings: Iterable[Sighting], lane: Lane, redo: Sequence[str] = ()) -> int:
        """Waits whenever the lane is full. Returns how many there were."""
        count = 0
        for batch in batches(sightings, min(RECORDED_AT_ONCE, self.services.settings.work.max_backlog)):
            while self.services.ledger.room(lane) < len(batch):
                time.sleep(0.5)
            self.submit(batch, lane, redo)
            count += len(batch)
        return count
