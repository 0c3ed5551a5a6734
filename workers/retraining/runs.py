"""What came of each retraining.

retraining/<model>/last.json       the latest run
retraining/<model>/runs/<id>.json  every run that was not skipped
retraining/<model>/runs/<id>.html  its candidate's report
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from pipelines.training.gate import GateVerdict
from workers.services import Services
from workers.state.store import Store

Outcome = Literal["promoted", "refused", "skipped", "failed"]


class Run(BaseModel):
    format_version: int = 1
    id: str
    model: str
    outcome: Outcome
    reasons: list[str] = []  # why nothing was promoted
    finished: datetime = Field(default_factory=lambda: datetime.now(UTC))
    inputs: str | None = None  # a digest of the data and recipe, if trying them again would be pointless
    gate: GateVerdict | None = None
    report: str | None = None  # its location


class Runs:
    def __init__(self, store: Store, model: str) -> None:
        self.store, self.folder = store, f"retraining/{model}/"

    def add(self, run: Run) -> None:
        data = run.model_dump_json().encode()
        if run.outcome != "skipped":
            self.store.put(f"{self.folder}runs/{run.id}.json", data)
        self.store.put(f"{self.folder}last.json", data)

    def add_report(self, run_id: str, page: str) -> str:
        """Returns its location."""
        key = f"{self.folder}runs/{run_id}.html"
        self.store.put(key, page.encode())
        return self.store.location + key

    def last(self) -> Run | None:
        return self._read(f"{self.folder}last.json")

    def history(self) -> Iterator[Run]:
        """Newest first, without the skipped ones."""
        keys = [entry.key for entry in self.store.scan(f"{self.folder}runs/") if entry.key.endswith(".json")]
        return filter(None, map(self._read, reversed(keys)))

    def _read(self, key: str) -> Run | None:
        stored = self.store.get(key)
        return Run.model_validate_json(stored.data) if stored else None


def last_runs(services: Services) -> dict[str, Run]:
    """Of each model that the settings retrain and that has had a run."""
    last = {plan.model: Runs(services.store, plan.model).last() for plan in services.settings.retraining}
    return {model: run for model, run in last.items() if run}
