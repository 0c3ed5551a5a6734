"""What models have learnt from editors, and the choice of the version that serves."""

from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from lexstream.workers.http.access import ADMINS, Reader
from lexstream.workers.http.backend import Backend, Served
from lexstream.workers.http.routes.models import RUNS_SHOWN, as_shown
from lexstream.workers.retraining.runs import RetrainingQueue, RetrainingRun, RetrainingRuns
from lexstream.workers.search.index import ShortText
from lexstream.workers.serving.registry import SupersededError, is_name

router = APIRouter(tags=["Models"])


class RetrainingState(BaseModel):
    """A model's house rules, the candidate that waits for a person, and its latest runs."""

    name: str
    version: str = Field(description="The current one")
    previous: str | None = Field(description="The one that a rollback leads to")
    rules: list[str] = Field(description="The current version's house rules, a sentence each")
    decisions: int = Field(description="How many the current version has learnt from")
    activity: Literal["idle", "waiting", "running"]
    is_scheduled: bool = Field(description="Whether the settings leave its retraining to a train worker")
    next_run: datetime | None
    offer: RetrainingRun | None = Field(description="The run whose candidate passed and does not serve")
    runs: list[RetrainingRun] = Field(description="Newest first")


class RetrainingList(BaseModel):
    """The models whose current version opens, and the others."""

    models: list[RetrainingState]
    problems: dict[str, str] = Field(description="By name, why a model does not open")


class VersionChange(BaseModel):
    """Which version is to serve."""

    version: ShortText
    replacing: ShortText = Field(description="The current one. If it is another by now, the reply is 409.")


@router.get("/retraining")
def list_retraining(backend: Served, caller: Reader) -> RetrainingList:
    """Of the routed models and of those with a schedule."""
    scheduled = [plan.model for plan in backend.settings.schedules]
    names = dict.fromkeys([*backend.settings.routed_models, *scheduled])
    found, problems = backend.each_model(
        lambda name: _state(name, backend) if _is_registered(name, backend) else None, names
    )
    states = [state for state in found if state]
    for state in states:
        state.runs = [as_shown(run, caller) for run in state.runs]
        state.offer = state.offer and as_shown(state.offer, caller)
    return RetrainingList(models=states, problems=problems)


@router.post("/models/{model}/learn", status_code=202, dependencies=ADMINS)
def learn_now(model: str, backend: Served) -> RetrainingState:
    """Has a train worker learn from the editors' decisions. A candidate that passes is held."""
    if not _state(model, backend).is_scheduled:
        raise HTTPException(409, f"The settings schedule no learning. Run `lexstream retrain {model}`.")
    RetrainingQueue(backend.services.store).request(model, promote=False, decisions_only=True)
    return _state(model, backend)


@router.post("/models/{model}/promote", dependencies=ADMINS)
def promote_version(model: str, asked: VersionChange, backend: Served) -> RetrainingState:
    """As `lexstream models promote` does, with no gate."""
    _check_change(model, asked, backend)
    backend.services.registry.promote(model, asked.version, replacing=asked.replacing)
    return _state(model, backend)


@router.post("/models/{model}/rollback", dependencies=ADMINS)
def roll_back(model: str, asked: VersionChange, backend: Served) -> RetrainingState:
    """Goes back to a version that was current before."""
    _check_change(model, asked, backend)
    registry = backend.services.registry
    if asked.version not in registry.promoted(model)[:-1]:
        raise HTTPException(409, f"{model} has no earlier version {asked.version} to go back to.")
    registry.rollback(model, asked.version, check=lambda _: _check_change(model, asked, backend))
    return _state(model, backend)


def _is_registered(model: str, backend: Backend) -> bool:
    return is_name(model) and bool(backend.services.registry.promoted(model))


def _check_change(model: str, asked: VersionChange, backend: Backend) -> None:
    registry = backend.services.registry
    if not _is_registered(model, backend) or asked.version not in registry.versions().get(model, []):
        raise HTTPException(404, f"The registry has no version {asked.version} of {model[:140]}.")
    if registry.current(model) != asked.replacing:
        raise SupersededError(f"{model} {asked.replacing} is no longer the current version.")
    harm = backend.services.subscriptions.harm_from(registry.manifest(model, asked.version))
    if harm:
        raise HTTPException(409, f"{' '.join(harm)} Change the filter first.")


def _state(model: str, backend: Backend) -> RetrainingState:
    if not _is_registered(model, backend):
        raise HTTPException(404, f"The registry has no model {model[:140]!r}.")
    registry, store = backend.services.registry, backend.services.store
    *earlier, current = registry.promoted(model)
    learnt = backend.classifier(f"{model}@{current}").bundle.manifest.learnt
    plan = next((plan for plan in backend.settings.schedules if plan.model == model), None)
    queue, runs = RetrainingQueue(store).read(), RetrainingRuns(store, model).latest(RUNS_SHOWN)
    # A later run that was refused has found that the decisions no longer bear the candidate out.
    last = next((run for run in runs if run.candidate or (run.learning and run.outcome == "refused")), None)
    has_passed = last and last.outcome in ("held", "promoted") and last.replaces == current
    return RetrainingState(
        name=model,
        version=current,
        previous=earlier[-1] if earlier else None,
        rules=[rule.sentence for rule in learnt.rules] if learnt else [],
        decisions=len(learnt.lessons) if learnt else 0,
        activity=queue.activity(model),
        is_scheduled=plan is not None,
        next_run=plan.next_after(queue.scheduled.get(model, datetime.now(UTC))) if plan else None,
        offer=last if last and has_passed and last.candidate in registry.versions()[model] else None,
        runs=runs,
    )
