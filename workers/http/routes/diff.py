"""Compares two versions that are sent. Nothing is stored."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, ValidationError

from lexstream.pipelines.classification.engine import Reading, read_bytes
from lexstream.pipelines.errors import RejectedError
from lexstream.schemas.documents import JsonDocument
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.redlines import Diff
from lexstream.schemas.results import DocumentInfo
from lexstream.workers.http.backend import Backend, ServedLanes, SlowWorkError
from lexstream.workers.http.bounds import check_json_items
from lexstream.workers.http.forms import MULTIPART, SentBody, read_body
from lexstream.workers.http.problems import invalid
from lexstream.workers.serving.diffing import diff_readings
from lexstream.workers.serving.local_files import read_text
from lexstream.workers.serving.routing import Router

router = APIRouter(tags=["Classifying"])

SIDES = ["old", "new"]
_FILE = {"type": "string", "format": "binary"}


class SentVersions(BaseModel):
    """Two texts to compare."""

    old: str
    new: str


_BODIES = {
    MULTIPART: {"schema": {"type": "object", "properties": dict.fromkeys(SIDES, _FILE), "required": SIDES}},
    "application/json": {"schema": SentVersions.model_json_schema()},
}


@router.post(
    "/diff", response_model=Diff, openapi_extra={"requestBody": {"required": True, "content": _BODIES}}
)
async def diff(
    request: Request,
    lanes: ServedLanes,
    model: Annotated[str | None, Query(description="Labels the changes. By default the routed one.")] = None,
) -> Response:
    """What changed from the file or text `old` to `new`, with a redline."""
    body = await read_body(request)
    compared = await lanes.classify(request, partial(_diff, model, body), body.size)
    return Response(compared, media_type="application/json")


def _diff(model: str | None, body: SentBody, backend: Backend) -> str:
    if not backend.may_be_slow:  # each article that changed costs time of its own
        raise SlowWorkError
    settings = backend.settings
    routes = settings.routes_for(backend.reference(model) if model else None, False, ResultOptions())
    old, new = _readings(body, backend)
    try:
        found = diff_readings(old, new, new.info.id, Router(routes, backend.services.models), settings)
    except RejectedError as rejection:
        raise HTTPException(422, str(rejection)) from None
    return found.model_dump_json()


def _readings(body: SentBody, backend: Backend) -> list[Reading]:
    limits = backend.settings.limits
    if body.parts:
        fields, files = body.parts.file_fields, body.parts.files
        if sorted(fields) != sorted(SIDES):
            raise HTTPException(422, "Send two files, in the fields `old` and `new`.")
        sent = [files[fields.index(side)] for side in SIDES]
        return [
            read_bytes(DocumentInfo(id=name), data, len(data), limits, backend.ocr) for name, data in sent
        ]
    check_json_items(body.data)
    try:
        texts = SentVersions.model_validate_json(body.data)
    except ValidationError as error:
        raise invalid(error) from None
    return [read_text(JsonDocument(text=text), limits, side) for side, text in texts]
