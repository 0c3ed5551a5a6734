"""The retrainings that are due, and what came of each. The store holds both, so they outlive Redis.

retraining/_agenda.json            the requests, and the one lease under which they run
retraining/<model>/runs/<id>.json  each run that was not skipped
retraining/<model>/runs/<id>.html  its candidate's report
retraining/<model>/skipped.json    the latest that was
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, Field, model_validator

from lexstream.pipelines.training.gate import GateVerdict, LearningVerdict
from lexstream.workers.settings.work import Work
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Store

Value = TypeVar("Value")
AGENDA = "retraining/_agenda.json"  # no model's name starts with an underscore
RunOutcome = Literal["promoted", "held", "refused", "skipped", "failed"]
SKIPPED = "skipped.json"


class RetrainingRequest(BaseModel):
    """A retraining that has no verdict yet."""

    id: str = Field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:4]}")
    model: str
    force: bool = False  # even if the data is unchanged
    promote: bool | None = None  # by default as the settings say
    decisions_only: bool = False  # even if there is a corpus
    is_scheduled: bool = False  # nobody has asked for it
    started: bool = False
    crashes: list[str] = []  # how each attempt ended


class Lease(BaseModel):
    """A worker's claim on a retraining request, which lasts while it keeps renewing it."""

    request: str
    holder: str
    renewals: int = 0


class QueueState(BaseModel):
    """The schedule, the requests, and the lease under which one of them runs."""

    format_version: int = 1
    scheduled: dict[str, datetime] = {}  # model -> when its schedule last came round
    requests: list[RetrainingRequest] = []  # oldest first
    lease: Lease | None = None

    def held_by(self, holder: str) -> RetrainingRequest | None:
        held = self.lease.request if self.lease and self.lease.holder == holder else None
        return next((request for request in self.requests if request.id == held), None)

    def pending(self, model: str) -> list[RetrainingRequest]:
        return [request for request in self.requests if request.model == model]

    def activity(self, model: str) -> Literal["idle", "waiting", "running"]:
        ids = [request.id for request in self.pending(model)]
        return "running" if self.lease and self.lease.request in ids else "waiting" if ids else "idle"


def lease_seconds(work: Work) -> float:
    """Longer than a chunk's, since each renewal is a write to the store."""
    return 3 * work.lease_seconds


class RetrainingQueue:
    """The retrainings that are waiting or running.

    It changes only by conditional put, so any number of beats and workers give one run at a time.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.records = store, Records(store, QueueState)

    def read(self) -> QueueState:
        return self.records.get(AGENDA) or QueueState()

    def update(self, change: Callable[[QueueState], Value]) -> Value:
        return self.records.update(AGENDA, change)

    def request(
        self, model: str, *, force: bool = False, promote: bool | None = None, decisions_only: bool = False
    ) -> RetrainingRequest:
        """Joins a request that has yet to start, since that one will see the same data.

        If either asks that nothing be promoted, nothing is.
        """

        def add(state: QueueState) -> RetrainingRequest:
            alike = (each for each in state.pending(model) if each.decisions_only == decisions_only)
            waiting = next((request for request in alike if not request.started), None)
            if waiting is None:
                waiting = RetrainingRequest(model=model, decisions_only=decisions_only)
                state.requests.append(waiting)
            waiting.is_scheduled = False
            waiting.force |= force
            if promote is not None and waiting.promote is not False:
                waiting.promote = promote
            return waiting

        return self.update(add)

    def cancel(self, request_id: str) -> None:
        """Unless it is running."""

        def remove(state: QueueState) -> None:
            if not (state.lease and state.lease.request == request_id):
                state.requests = [request for request in state.requests if request.id != request_id]

        self.update(remove)

    def claim(self, model: str | None = None) -> tuple[RetrainingRequest, str] | None:
        """The oldest request and the name of its new holder. None if there is none, or a run is under way."""
        holder = uuid.uuid4().hex

        def take(state: QueueState) -> RetrainingRequest | None:
            requests = state.pending(model) if model else state.requests
            if requests and not state.lease:
                state.lease, requests[0].started = Lease(request=requests[0].id, holder=holder), True
            return state.held_by(holder)

        request = self.update(take)
        return (request, holder) if request else None

    def renew(self, holder: str) -> bool:
        def count(state: QueueState) -> bool:
            if not (state.lease and state.held_by(holder)):
                return False
            state.lease.renewals += 1
            return True

        return self.update(count)

    def release(self, holder: str, *, finished: bool = False, crash: str | None = None) -> None:
        """An unfinished request stays, to be resumed."""

        def end(state: QueueState) -> None:
            request = state.held_by(holder)
            if request:
                state.lease = None
                request.crashes += [crash] if crash else []
                if finished:
                    state.requests.remove(request)

        self.update(end)


class RetrainingRun(BaseModel):
    """The verdict on one request."""

    format_version: int = 2
    id: str  # its request's, which sorts by time
    model: str
    outcome: RunOutcome
    reasons: list[str] = []  # why nothing was promoted
    finished: datetime = Field(default_factory=lambda: datetime.now(UTC))
    inputs: str | None = None  # a digest of the data and recipe, if trying them again would be pointless
    gate: GateVerdict | None = None
    learning: LearningVerdict | None = None  # what it learnt from decisions
    candidate: str | None = None  # the version that it added to the registry
    replaces: str | None = None  # the version that was current
    report: str | None = None  # its location

    @model_validator(mode="after")
    def _versions_of_format_1(self) -> Self:
        if self.gate and not self.candidate:
            self.candidate, self.replaces = self.gate.candidate.version, self.gate.current.version
        return self

    @property
    def needs_attention(self) -> bool:
        return self.outcome in ("refused", "failed")


class RetrainingRuns:
    """One model's verdicts and reports in the store."""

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

    def latest(self, count: int) -> list[RetrainingRun]:
        """Newest first. Before them comes the last run, if it was skipped."""
        last = self.last()
        skipped = [last] if last and last.outcome == "skipped" else []
        return [*skipped, *islice(self.history(), count)]

    def giving(self, version: str) -> list[RetrainingRun]:
        """The newest run whose candidate was this version, if there is one."""
        runs = (run for run in self.history() if run.candidate == version)
        return list(islice(runs, 1))

    def last_learning(self) -> RetrainingRun | None:
        return next((run for run in self.history() if run.learning), None)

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
