"""What came of each retraining.

retraining/<model>/runs/<id>.json  each run that was not skipped
retraining/<model>/runs/<id>.html  its candidate's report
retraining/<model>/skipped.json    the latest that was
"""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from pipelines.training.gate import GateVerdict
from workers.services import Services
from workers.state.store import Store

log = logging.getLogger(__name__)

Outcome = Literal["promoted", "refused", "skipped", "failed"]
SKIPPED = "skipped.json"


class Run(BaseModel):
    format_version: int = 1
    id: str  # its request's, which sorts by time
    model: str
    outcome: Outcome
    reasons: list[str] = []  # why nothing was promoted
    finished: datetime = Field(default_factory=lambda: datetime.now(UTC))
    inputs: str | None = None  # a digest of the data and recipe, if trying them again would be pointless
    gate: GateVerdict | None = None
    report: str | None = None  # its location

    @property
    def needs_attention(self) -> bool:
        return self.outcome in ("refused", "failed")


class Runs:
    def __init__(self, store: Store, model: str) -> None:
        self.store, self.folder = store, f"retraining/{model}/"

    def add(self, run: Run) -> None:
        key = SKIPPED if run.outcome == "skipped" else f"runs/{run.id}.json"
        self.store.put(self.folder + key, run.model_dump_json().encode())

    def add_report(self, run_id: str, page: str) -> str:
        """Returns its location."""
        key = f"{self.folder}runs/{run_id}.html"
        self.store.put(key, page.encode())
        return self.store.location + key

    def last(self) -> Run | None:
        newest = filter(None, [self._read(self.folder + SKIPPED), next(self.history(), None)])
        return max(newest, key=lambda run: run.id, default=None)

    def get(self, run_id: str) -> Run | None:
        run = self._read(f"{self.folder}runs/{run_id}.json") or self._read(self.folder + SKIPPED)
        return run if run and run.id == run_id else None

    def history(self) -> Iterator[Run]:
        """Newest first, without the skipped ones."""
        keys = [entry.key for entry in self.store.scan(f"{self.folder}runs/") if entry.key.endswith(".json")]
        return filter(None, map(self._read, reversed(keys)))

    def _read(self, key: str) -> Run | None:
        stored = self.store.get(key)
        try:
            return Run.model_validate_json(stored.data) if stored else None
        except ValidationError:
            log.error("%s%s is not a run and is ignored", self.store.location, key)
            return None


def last_runs(services: Services) -> dict[str, Run]:
    """Of each model that the settings retrain and that has had a run."""
    last = {plan.model: Runs(services.store, plan.model).last() for plan in services.settings.retraining}
    return {model: run for model, run in last.items() if run}
