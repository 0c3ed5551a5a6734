"""Models, their labels, the gate's verdicts, and what another version would change."""

from datetime import datetime
from functools import partial
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, Field

from lexstream.pipelines.text.names import translated_name
from lexstream.schemas.codes import LANGUAGES
from lexstream.workers.comparing import scoring
from lexstream.workers.comparing.comparison import Comparison
from lexstream.workers.http.access import Caller, Editor, Reader
from lexstream.workers.http.backend import Backend, Served, ServedLanes
from lexstream.workers.retraining.runs import RetrainingRun, RetrainingRuns
from lexstream.workers.search.index import ShortText
from lexstream.workers.search.labels import LabelMatch
from lexstream.workers.serving.loaded_models import LoadedModels
from lexstream.workers.serving.routing import Router
from lexstream.workers.subscriptions.roster import without_names

router = APIRouter(tags=["Models"])

RUNS_SHOWN = 10


class ModelSummary(BaseModel):
    """A model, its versions and its retrainings."""

    name: str
    version: str = Field(description="The one that serves")
    is_routed: bool
    family: str
    created: datetime
    languages: list[str]
    labels: list[int] = Field(description="How many each level has")
    versions: list[str] = Field(description="All that the registry has")
    runs: list[RetrainingRun] = Field(description="The latest retrainings with their verdicts, newest first")


class ModelList(BaseModel):
    """The models that open, and those that do not."""

    models: list[ModelSummary]
    problems: dict[str, str] = Field(description="By name, why a model does not open")


class LabelsPage(BaseModel):
    """Some of the labels that a search found."""

    labels: list[LabelMatch]
    total: int


class DiffRequest(BaseModel):
    """What to compare a model with."""

    candidate: ShortText = Field(description="A name, or name@version")
    sample: int = Field(200, ge=1, le=2000, description="How many of the stored documents are compared")


@router.get("/models")
def list_models(backend: Served, caller: Reader) -> ModelList:
    """The routed ones first."""
    models, problems = backend.each_model(lambda name: show_model(name, backend, caller))
    return ModelList(models=models, problems=problems)


@router.get("/models/{model}")
def show_model(model: str, backend: Served, caller: Reader) -> ModelSummary:
    manifest, services = backend.classifier(model).bundle.manifest, backend.services
    runs = islice(RetrainingRuns(services.store, manifest.name).history(), RUNS_SHOWN)
    return ModelSummary(
        **manifest.model_dump(include={"name", "version", "family", "created", "languages"}),
        is_routed=manifest.name in backend.routed_names(),
        labels=[level.stop - level.start for level in manifest.taxonomy.levels],
        versions=services.registry.versions().get(manifest.name, []),
        runs=[as_shown(run, caller) for run in runs],
    )


@router.get("/models/{model}/labels")
def list_labels(
    model: str,
    backend: Served,
    q: Annotated[ShortText, Query(description="A code, or words of a name or synonym, or their starts")] = "",
    language: Annotated[ShortText | None, Query(description="Also search the names in this language")] = None,
    label_language: Annotated[ShortText | None, Query(description="Adds `names` in this language")] = None,
    limit: Annotated[int | None, Query(ge=1, le=100_000, description="By default, all")] = None,
) -> LabelsPage:
    language = (language or label_language or "").lower()
    search = backend.label_search(backend.classifier(model), language if language in LANGUAGES else None)
    found = search.find(q)
    if label_language:
        for label in found[:limit]:
            label.names = [translated_name(step, label_language.lower()) for step in label.path]
    return LabelsPage(labels=found[:limit], total=len(found))


@router.post("/models/{model}/diff")
async def diff_models(
    model: str, asked: DiffRequest, request: Request, lanes: ServedLanes, caller: Editor
) -> Comparison:
    """What would change if the candidate served instead, as `lexstream models diff` shows it."""
    found = await lanes.run("scans", request, partial(_compare, [model, asked.candidate], asked.sample))
    return found if caller.sees_subscriptions else found.model_copy(update={"subscriptions": []})


def as_shown(run: RetrainingRun, caller: Caller) -> RetrainingRun:
    if caller.sees_subscriptions:
        return run
    return run.model_copy(update={"reasons": [without_names(reason) for reason in run.reasons]})


def _compare(names: list[str], sample: int, backend: Backend) -> Comparison:
    """With models of its own, which are closed afterwards."""
    services, settings = backend.services, backend.settings
    references = [backend.reference(name) for name in names]
    opened = LoadedModels(services.registry, len(references) + len(settings.routed_models))
    routes = Router(settings.routes, opened)
    scorer = scoring.PairScorer.between(references, opened, routes, services.archive, settings.work)
    documents, among = scoring.sample(scoring.stored_documents(services.sources, "", settings.limits), sample)
    found = scorer.compared(documents, services.subscriptions, among)
    if not found.documents:
        raise HTTPException(409, f"There are no readable documents that {scorer.models[0].info.name} gets.")
    return found
