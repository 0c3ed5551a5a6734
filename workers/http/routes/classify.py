"""Classifies what is sent, at once. Nothing is stored."""

import re
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json
from rich import filesize

from lexstream.pipelines.classification.engine import Reading, read_bytes
from lexstream.pipelines.reading.formats import is_packed
from lexstream.schemas.documents import Document, JsonDocument, Piece
from lexstream.schemas.options import ResultOptions, is_none
from lexstream.schemas.results import DocumentInfo, Result
from lexstream.workers.http.backend import Backend, ServedLanes, SlowWorkError
from lexstream.workers.http.bounds import check_json_items
from lexstream.workers.http.forms import MULTIPART, URLENCODED, SentBody, read_body
from lexstream.workers.http.problems import invalid
from lexstream.workers.serving.local_files import classify_readings, read_text
from lexstream.workers.serving.routing import Router

router = APIRouter(tags=["Classifying"])

TEXT_FIELD = re.compile(rb"(?:\w+=[^&]*&){0,20}text=")  # curl sends any body as a form unless told otherwise
SentFile = tuple[str, bytes]
QUICK_DOCUMENTS, QUICK_BYTES_WITH_ARTICLES = 32, 16_000
REPLY_BYTES = 100_000_000  # a few small archives can unpack to far more


class ClassifyOptions(ResultOptions):
    """What a caller asks of the results."""

    model: str | None = Field(None, description="A name, or name@version. By default the routes apply.")
    articles: bool = False
    include_text: bool = Field(False, description="Adds `texts`")


class SentText(JsonDocument):
    """One text to classify."""

    id: str = Field("text", description="Comes back as `document.id`. A route's prefix applies to it.")


class SentBatch(ClassifyOptions):
    """A JSON body: one text, or several documents."""

    documents: Annotated[list[SentText], Field(fail_fast=True)] | None = None
    text: str | None = None


class ExtractedText(BaseModel):
    """A document's text as a model is given it."""

    document: str
    text: str = Field(description="In which a result's offsets count")
    pieces: list[Piece] = Field(description="Its preamble, articles and annexes")

    @classmethod
    def of(cls, document_id: str, document: Document) -> "ExtractedText":
        return cls(document=document_id, text=document.text, pieces=document.outline.pieces)


class Classified(BaseModel):
    """The results for all that was sent."""

    results: list[Result] = Field(description="In the documents' order, one for each routed model")
    texts: list[ExtractedText] | None = Field(None, exclude_if=is_none)


class Reply:
    """`Classified` as JSON. It is written item by item, so that it is refused before it outgrows memory."""

    def __init__(self, has_texts: bool) -> None:
        self._lists: dict[str, list[bytes]] = {"results": [], "texts": []} if has_texts else {"results": []}
        self._size = 0

    def add(self, name: str, item: BaseModel) -> None:
        written = item.model_dump_json().encode()
        self._size += len(written)
        if self._size > REPLY_BYTES:
            raise HTTPException(
                413, f"The reply would pass {filesize.decimal(REPLY_BYTES)}. Send fewer documents."
            )
        self._lists[name].append(written)

    def json(self) -> bytes:
        lists = (b"%s:[%s]" % (to_json(name), b",".join(items)) for name, items in self._lists.items())
        return b"{%s}" % b",".join(lists)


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
    request: Request, options: Annotated[ClassifyOptions, Query()], lanes: ServedLanes
) -> Response:
    """A text, a file, or several of either. The options may also stand in the JSON or the form.

    A document that cannot be classified gets a result of the type `rejected`.
    """
    body = await read_body(request)
    classified = await lanes.classify(request, partial(_classify, options, body), body.size)
    return Response(classified, media_type="application/json")


def _classify(in_query: ClassifyOptions, body: SentBody, backend: Backend) -> bytes:
    try:
        in_body, sent = _sent(body)
    except ValidationError as error:
        raise invalid(error) from None
    backend.check_batch(len(sent))
    given = in_body.model_dump(include=in_body.model_fields_set & set(ClassifyOptions.model_fields))
    options = in_query.model_copy(update=given)
    has_articles = options.articles or any(route.articles for route in backend.settings.routes)
    if not backend.may_be_slow and _is_slow(sent, body.size, has_articles):
        raise SlowWorkError
    return _classified(backend, options, sent)


def _is_slow(sent: list[SentText] | list[SentFile], size: int, has_articles: bool) -> bool:
    """Each document and each article costs time of its own, however short it is."""
    if len(sent) > QUICK_DOCUMENTS or (has_articles and size > QUICK_BYTES_WITH_ARTICLES):
        return True
    return any(isinstance(each, tuple) and is_packed(each[1]) for each in sent)


def _sent(body: SentBody) -> tuple[ClassifyOptions, list[SentText] | list[SentFile]]:
    kind, data = body.kind, body.data
    if kind == MULTIPART or (kind == URLENCODED and TEXT_FIELD.match(data)):
        fields, files, _ = body.form()
        if files and fields.get("text"):
            raise HTTPException(422, "Send a text or files, not both.")
        return ClassifyOptions.model_validate(fields), files or [SentText.model_validate(fields)]
    if kind == "application/json" or (kind == URLENCODED and data.startswith(b"{")):
        data = data.removeprefix(b"\xef\xbb\xbf")
        check_json_items(data)
        batch = SentBatch.model_validate_json(data)
        if (batch.text is None) == (batch.documents is None):
            raise HTTPException(422, "Give either `text`, or `documents` with a `text` each.")
        return batch, [SentText.model_validate_json(data)] if batch.documents is None else batch.documents
    if not data:
        raise HTTPException(422, 'Nothing was sent. Send a file, or JSON such as {"text": "…"}.')
    return ClassifyOptions(), [("file", data)]


def _classified(backend: Backend, options: ClassifyOptions, sent: list[SentText] | list[SentFile]) -> bytes:
    settings = backend.settings
    reference = backend.reference(options.model) if options.model else None
    routes = settings.routes_for(reference, options.articles, options)
    reply = Reply(options.include_text)

    def read(each: SentText | SentFile) -> tuple[str, Reading]:
        if isinstance(each, SentText):
            reading = read_text(each, settings.limits, each.id)
        else:
            name, data = each
            reading = read_bytes(DocumentInfo(id=name), data, len(data), settings.limits, backend.ocr)
        if options.include_text and isinstance(reading.content, Document):
            reply.add("texts", ExtractedText.of(reading.info.id, reading.content))
        return reading.info.id, reading

    routed = Router(routes, backend.services.models)
    for result in classify_readings(map(read, sent), routed, settings.limits, settings.work):
        reply.add("results", result)
    return reply.json()
