"""What came of each retraining.

retraining/<model>/runs/<id>.json  each run that was not skipped
retraining/<model>/runs/<id>.html  its candidate's report
retraining/<model>/skipped.json    the latest that was
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from lexstream.pipelines.training.gate import GateVerdict
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Store

RunOutcome = Literal["promoted", "held", "refused", "skipped", "failed"]
SKIPPED = "skipped.json"


class RetrainingRun(BaseModel):
    format_version: int = 1
    id: str  # its request's, which sorts by time
    model: str
    outcome: RunOutcome
    reasons: list[str] = []  # why nothing was promoted
    finished: datetime = Field(default_factory=lambda: datetime.now(UTC))
    inputs: str | None = None  # a digest of the data and recipe, if trying them again would be pointless
    gate: GateVerdict | None = None
    report: str | None = None  # its location

    @property
    def needs_attention(self) -> bool:
        return self.outcome in ("refused", "failed")


class RetrainingRuns:
    def __init__(self, store: Store, model: str) -> None:
        self.store, self.records, self.folder = store, Records(store, RetrainingRun), f"retraining/{model}/"

    def add(self, run: RetrainingRun) -> None:
        key = SKIPPED if run.outcome == "skipped" else f"runs/{run.id}.json"
        self.records.put(self.folder + key, run)

    def add_report(self, run_id: str, page: str) -> str:
        """Returns its location."""
        key = f"{self.folder}runs/{run_id}.html"
        self.store.put(key, page.encode())
        return self.store.location + key

    def last(self) -> RetrainingRun | None:
        newest = filter(None, [self.records.get(self.folder + SKIPPED), next(self.history(), None)])
        return max(newest, key=lambda run: run.id, default=None)

    def get(self, run_id: str) -> RetrainingRun | None:
        run = self.records.get(f"{self.folder}runs/{run_id}.json") or self.records.get(self.folder + SKIPPED)
        return run if run and run.id == run_id else None

    def history(self) -> Iterator[RetrainingRun]:
        """Newest first, without the skipped ones."""
        keys = [entry.key for entry in self.store.scan(f"{self.folder}runs/") if entry.key.endswith(".json")]
        return (run for _, run in self.records.each(reversed(keys), at_once=1))


def last_runs(store: Store, models: Iterable[str]) -> dict[str, RetrainingRun]:
    """Of each of these models that has had a run."""
    last = {model: RetrainingRuns(store, model).last() for model in models}
    return {model: run for model, run in last.items() if run}
