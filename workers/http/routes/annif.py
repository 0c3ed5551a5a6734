"""Annif's API for projects and suggestions. A project is a model, and a notation is a label's id."""

import json
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.models.base import Scores
from lexstream.schemas.documents import JsonDocument, Notice
from lexstream.schemas.options import is_none
from lexstream.workers.http.backend import Backend, Served, ServedLanes
from lexstream.workers.http.bounds import check_json_items
from lexstream.workers.http.forms import URLENCODED, SentBody, read_body
from lexstream.workers.http.problems import invalid
from lexstream.workers.http.vocabularies import AnnifVocabulary
from lexstream.workers.serving.local_files import read_text

router = APIRouter(tags=["Annif"])

ANNIF_BATCH = 32
_vocabularies: WeakKeyDictionary[Classifier, AnnifVocabulary] = WeakKeyDictionary()


class ApiInfo(BaseModel):
    """The server's name and version."""

    title: str
    version: str


class ProjectVocabulary(BaseModel):
    """A model's labels, as Annif describes a vocabulary."""

    vocab_id: str
    languages: list[str]
    size: int
    loaded: bool = True


class Project(BaseModel):
    """A model, as Annif describes a project."""

    project_id: str
    name: str
    language: str
    backend: dict[str, str]
    vocab: ProjectVocabulary
    vocab_language: str
    is_trained: bool = True
    modification_time: datetime


class SuggestOptions(BaseModel):
    """Which labels to suggest."""

    limit: int = Field(10, ge=0)
    threshold: float = Field(0, ge=0, le=1)
    language: str = Field("", description="Of the labels' names")


class SuggestForm(SuggestOptions):
    """One text, with the options."""

    text: str
    metadata_title: str = ""


class SuggestDocument(BaseModel):
    """One text of a batch."""

    text: str
    document_id: str | None = None
    metadata: dict[str, str] = Field({}, fail_fast=True)


class SuggestBatch(BaseModel):
    """Several texts."""

    documents: list[SuggestDocument] = Field(max_length=ANNIF_BATCH)


class Suggestion(BaseModel):
    """A label and its score."""

    uri: str
    label: str
    notation: str
    score: float


class Suggestions(BaseModel):
    """The best labels for one text."""

    results: list[Suggestion] = []
    error: Notice | None = Field(
        None, exclude_if=is_none, description="Why there are none. Annif lacks this."
    )


class DocumentSuggestions(Suggestions):
    """The best labels for one text of a batch."""

    document_id: str | None


@router.get("/")
async def show_info() -> ApiInfo:
    return ApiInfo(title="lexstream", version=version("lexstream"))


@router.get("/projects")
def list_projects(backend: Served) -> dict[str, list[Project]]:
    projects, _ = backend.each_model(lambda name: show_project(name, backend))
    return {"projects": projects}


@router.get("/vocabs")
def list_vocabs(backend: Served) -> dict[str, list[ProjectVocabulary]]:
    return {"vocabs": [project.vocab for project in list_projects(backend)["projects"]]}


@router.get("/projects/{project_id}")
def show_project(project_id: str, backend: Served) -> Project:
    classifier = backend.classifier(project_id)
    manifest, subjects = classifier.bundle.manifest, _subjects(classifier)
    language = "en" if "en" in manifest.languages else manifest.languages[0]
    return Project(
        project_id=project_id,
        name=str(classifier.info),
        language=language,
        backend={"backend_id": manifest.family},
        vocab=ProjectVocabulary(
            vocab_id=manifest.name,
            languages=_vocabulary(classifier).languages,
            size=subjects.stop - subjects.start,
        ),
        vocab_language=_vocabulary(classifier).main_language,
        modification_time=manifest.created,
    )


def _described(kind: str, schema: dict[str, Any]) -> dict[str, Any]:
    """A body that is parsed in a lane, and so is no parameter of its route."""
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}


def _batch_schema() -> dict[str, Any]:
    schema = SuggestBatch.model_json_schema()
    schema["properties"]["documents"]["items"] = schema.pop("$defs")["SuggestDocument"]
    return schema


@router.post(
    "/projects/{project_id}/suggest",
    response_model=Suggestions,
    openapi_extra=_described(URLENCODED, SuggestForm.model_json_schema()),
)
async def suggest(project_id: str, request: Request, lanes: ServedLanes) -> Response:
    """The best labels for a text, whose language is detected."""
    body = await read_body(request)
    only = await lanes.classify(request, partial(_suggest_for_form, project_id, body), body.size)
    return Response(only.model_dump_json(), media_type="application/json")


@router.post(
    "/projects/{project_id}/suggest-batch",
    openapi_extra=_described("application/json", _batch_schema()),
    response_model=list[DocumentSuggestions],
)
async def suggest_batch(
    project_id: str, request: Request, options: Annotated[SuggestOptions, Query()], lanes: ServedLanes
) -> Response:
    body = await request.body()
    found = await lanes.classify(request, partial(_suggest_for_batch, project_id, body, options), len(body))
    return Response(found, media_type="application/json")


@router.post("/projects/{project_id}/learn", include_in_schema=False)
async def learn() -> None:
    raise HTTPException(403, "Models learn from decisions, when they are retrained. See POST /v1/decisions.")


def _suggest_for_form(project_id: str, body: SentBody, backend: Backend) -> Suggestions:
    try:
        form = SuggestForm.model_validate(body.form().fields)
    except ValidationError as error:
        raise invalid(error, 400) from None
    document = JsonDocument(text=form.text, title=form.metadata_title or None)
    return _suggest(backend, project_id, [document], form)[0]


def _suggest_for_batch(project_id: str, body: bytes, options: SuggestOptions, backend: Backend) -> bytes:
    check_json_items(body)
    try:
        # Unlike pydantic's parser, Python's takes a text that a browser has cut within an emoji.
        sent = SuggestBatch.model_validate(json.loads(body.decode("utf-8-sig"))).documents
    except ValidationError as error:
        raise invalid(error, 400) from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None
    backend.check_batch(len(sent))
    documents = [JsonDocument(text=each.text, title=each.metadata.get("title")) for each in sent]
    found = _suggest(backend, project_id, documents, options)
    ids = (each.document_id and each.document_id.encode(errors="replace").decode() for each in sent)
    pairs = zip(found, ids, strict=True)
    return to_json([DocumentSuggestions(**vars(each), document_id=id_) for each, id_ in pairs])


def _suggest(
    backend: Backend, project_id: str, sent: list[JsonDocument], options: SuggestOptions
) -> list[Suggestions]:
    classifier, found = backend.classifier(project_id), []
    if options.language and options.language not in _vocabulary(classifier).languages:
        raise HTTPException(400, f"The labels have no names in the language {options.language[:20]!r}.")
    for each in sent:
        document = read_text(each, backend.settings.limits).content
        if isinstance(document, Notice):
            found.append(Suggestions(error=document))
            continue
        try:
            with backend.services.models.in_use:
                scores = classifier.scores(document)
        except RejectedError as rejection:
            found.append(Suggestions(error=rejection.notice))
        else:
            found.append(Suggestions(results=_best(classifier, scores, options)))
    return found


def _best(classifier: Classifier, scores: Scores, options: SuggestOptions) -> list[Suggestion]:
    subjects, nodes = _subjects(classifier), classifier.taxonomy.nodes
    best = subjects.start + np.argsort(-scores[subjects], kind="stable")[: min(options.limit, len(nodes))]
    vocabulary = _vocabulary(classifier)
    scored = ((nodes[number], round(float(scores[number]), 4)) for number in best)
    return [
        Suggestion(
            uri=vocabulary.uri(node),
            label=vocabulary.name(node, options.language),
            notation=node.id,
            score=score,
        )
        for node, score in scored
        if score > 0 and score >= options.threshold
    ]


def _subjects(classifier: Classifier) -> slice:
    """All labels. Of a thesaurus only the concepts, since the levels above merely group them."""
    taxonomy = classifier.taxonomy
    if classifier.bundle.family.upper_levels_only_group:
        return taxonomy.levels[-1]
    return slice(0, len(taxonomy.nodes))


def _vocabulary(classifier: Classifier) -> AnnifVocabulary:
    if classifier not in _vocabularies:
        _vocabularies[classifier] = AnnifVocabulary(classifier.bundle.manifest)
    return _vocabularies[classifier]
