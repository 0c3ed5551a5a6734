"""Classifies what is sent, at once. Nothing is stored."""

import re
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError

from pipelines.classification.engine import Reading
from schemas.documents import Document, JsonDocument, Piece
from schemas.options import ResultOptions, is_none
from schemas.results import Result
from workers.http.backend import Backend, Served
from workers.http.forms import MULTIPART, URLENCODED, media_type, read_form
from workers.http.problems import invalid
from workers.serving.local_files import classify_readings, read_data, read_text
from workers.serving.routing import Router
from workers.settings.work import Route

router = APIRouter(tags=["Classifying"])

TEXT_FIELD = re.compile(rb"(?:\w+=[^&]*&){0,20}text=")  # curl sends any body as a form unless told otherwise
SentFile = tuple[str, bytes]


class ClassifyOptions(ResultOptions):
    model: str | None = Field(None, description="A name, or name@version. By default the routes apply.")
    articles: bool = False
    include_text: bool = Field(False, description="Adds `texts`")


class SentText(JsonDocument):
    id: str = Field("text", description="Comes back as `document.id`. A route's prefix applies to it.")


class SentBatch(ClassifyOptions):
    documents: list[SentText] | None = None
    text: str | None = None


class ExtractedText(BaseModel):
    document: str
    text: str = Field(description="In which a result's offsets count")
    pieces: list[Piece] = Field(description="Its preamble, articles and annexes")

    @classmethod
    def of(cls, document_id: str, document: Document) -> "ExtractedText":
        return cls(document=document_id, text=document.text, pieces=document.outline.pieces)


class Classified(BaseModel):
    results: list[Result] = Field(description="In the documents' order, one for each routed model")
    texts: list[ExtractedText] | None = Field(None, exclude_if=is_none)


def _bodies() -> dict[str, Any]:
    text = SentText.model_json_schema()
    text["properties"]["metadata"] = {"type": "object"}
    del text["$defs"]
    file = {"type": "string", "format": "binary"}
    schemas = {
        "application/json": {"anyOf": [text, _object("documents", {"type": "array", "items": text})]},
        MULTIPART: _object("file", {"type": "array", "items": file, "minItems": 1}),
        "application/octet-stream": file,
    }
    return {"required": True, "content": {kind: {"schema": schema} for kind, schema in schemas.items()}}


def _object(key: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": {key: value}, "required": [key]}


@router.post("/classify", response_model=Classified, openapi_extra={"requestBody": _bodies()})
async def classify(
    request: Request, options: Annotated[ClassifyOptions, Query()], backend: Served
) -> Response:
    """A text, a file, or several of either. The options may also stand in the JSON or the form.

    A document that cannot be classified gets a result of the type `rejected`.
    """
    try:
        in_body, sent = await _sent(request)
    except ValidationError as error:
        raise invalid(error) from None
    backend.check_batch(len(sent))
    given = in_body.model_dump(include=in_body.model_fields_set & set(ClassifyOptions.model_fields))
    classified = await backend.run(partial(_classified, backend, options.model_copy(update=given), sent))
    return Response(classified, media_type="application/json")


async def _sent(request: Request) -> tuple[ClassifyOptions, list[SentText] | list[SentFile]]:
    kind = media_type(request)
    if kind == MULTIPART or (kind == URLENCODED and TEXT_FIELD.match(await request.body())):
        fields, files = await read_form(request)
        if files and fields.get("text"):
            raise HTTPException(422, "Send a text or files, not both.")
        return ClassifyOptions.model_validate(fields), files or [SentText.model_validate(fields)]
    body = await request.body()
    if kind == "application/json" or (kind == URLENCODED and body.startswith(b"{")):
        body = body.removeprefix(b"\xef\xbb\xbf")
        batch = SentBatch.model_validate_json(body)
        if (batch.text is None) == (batch.documents is None):
            raise HTTPException(422, "Give either `text`, or `documents` with a `text` each.")
        return batch, [SentText.model_validate_json(body)] if batch.documents is None else batch.documents
    if not body:
        raise HTTPException(422, 'The body is empty. Send a file, or JSON such as {"text": "…"}.')
    return ClassifyOptions(), [("file", body)]


def _classified(backend: Backend, options: ClassifyOptions, sent: list[SentText] | list[SentFile]) -> str:
    settings, texts = backend.settings, list[ExtractedText]()
    routes = [Route(models=[backend.reference(options.model)])] if options.model else settings.routes
    routes = [
        route.model_copy(
            update={"articles": options.articles or route.articles, **dict(options.before(route) or {})}
        )
        for route in routes
    ]

    def read(each: SentText | SentFile) -> tuple[str, Reading]:
        reading = (
            read_text(each, settings.limits, each.id)
            if isinstance(each, SentText)
            else read_data(*each, settings.limits)
        )
        if options.include_text and isinstance(reading.content, Document):
            texts.append(ExtractedText.of(reading.info.id, reading.content))
        return reading.info.id, reading

    results = list(
        classify_readings(
            map(read, sent), Router(routes, backend.services.models), settings.limits, settings.work
        )
    )
    return Classified(results=results, texts=texts if options.include_text else None).model_dump_json()
