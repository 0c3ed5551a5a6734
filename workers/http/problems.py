"""Errors as RFC 9457 problems, which is also how Annif gives them."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lexstream.pipelines.errors import BundleError, LexstreamError, problems
from lexstream.workers.decisions.deciding import NoResultError, NotOwnDecisionError, OutdatedError
from lexstream.workers.errors import OutageError, RedisOutageError
from lexstream.workers.serving.registry import SupersededError
from lexstream.workers.subscriptions.managing import SubscriptionConflictError
from lexstream.workers.subscriptions.roster import UnknownSubscriptionError
from lexstream.workers.telemetry.logs import Redactor

MEDIA_TYPE = "application/problem+json"
ANNIF_PATHS = "/v1/projects"
PLACES = ("body", "query")
STATUS_OF = {
    OutageError: 503,
    SupersededError: 409,
    BundleError: 503,
    NoResultError: 404,
    NotOwnDecisionError: 403,
    OutdatedError: 409,
    UnknownSubscriptionError: 404,
    SubscriptionConflictError: 409,
    LexstreamError: 400,
}
HEADERS_OF = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "5"}}


class Problem(BaseModel):
    """Why a request failed."""

    title: str
    status: int
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    statuses: {"description": description, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for statuses, description in {"4XX": "Refused; `detail` says why", "503": "An outage. Try again."}.items()
}


def problem(status: int, detail: str, path: str = "", headers: Mapping[str, str] | None = None) -> Response:
    if status == 413 and path.startswith(ANNIF_PATHS):  # the one reply that Annif defines as text
        return Response(detail, status, media_type="text/plain")
    body = json.dumps({"title": HTTPStatus(status).phrase, "status": status, "detail": detail})
    return Response(body, status, {**HEADERS_OF.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def answer_errors(app: FastAPI, redact: Redactor) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        path = request.scope["path"]
        if isinstance(error, HTTPException):
            return problem(error.status_code, error.detail, path, error.headers)
        if isinstance(error, RequestValidationError):
            return problem(400 if path.startswith(ANNIF_PATHS) else 422, _described(error.errors()))
        if isinstance(error, ClientDisconnect):
            return problem(400, "The request was cut short.")
        status = next(status for kind, status in STATUS_OF.items() if isinstance(error, kind))
        hint = " Is `lexstream up` running?" if isinstance(error, RedisOutageError) else ""
        return problem(status, redact(str(error)) + hint)

    for kind in (HTTPException, RequestValidationError, ClientDisconnect, LexstreamError):
        app.add_exception_handler(kind, answer)


def invalid(error: ValidationError, status: int = 422) -> HTTPException:
    """For a body that a route parses itself."""
    return HTTPException(status, _described(error.errors(include_input=False)))


def _described(errors: Sequence[Any]) -> str:
    """The first few, without FastAPI's word for where in the request each was."""
    keyed = [{**each, "loc": [step for step in each["loc"] if step not in PLACES]} for each in errors[:5]]
    return "; ".join(problems(keyed))
