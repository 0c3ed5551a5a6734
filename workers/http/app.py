"""Puts the routes and the page together, behind the guard."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from lexstream.workers.http.access import Guard
from lexstream.workers.http.backend import Backend, Lanes
from lexstream.workers.http.bounds import Bounds
from lexstream.workers.http.problems import DOCUMENTED, answer_errors
from lexstream.workers.http.routes import (
    acts,
    annif,
    browsing,
    classify,
    decisions,
    diff,
    digests,
    inbox,
    models,
    results,
    retraining,
    session,
    subscriptions,
    system,
)
from lexstream.workers.telemetry.logs import Redactor

PAGE = Path(__file__).with_name("page")


class Api(FastAPI):
    """The application, whose description says that it needs a token."""

    def openapi(self) -> dict[str, Any]:
        """Adds what the guard asks for, which no route declares."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema


def create_app(backend: Backend, lanes: Lanes) -> ASGIApp:
    app = Api(
        title="lexstream",
        version=version("lexstream"),
        docs_url=None,  # its viewers load from other hosts
        redoc_url=None,
        responses=DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
    )
    app.state.backend, app.state.lanes = backend, lanes
    answer_errors(app, Redactor(backend.settings.secret_urls))
    routes = annif, classify, diff, results, acts, decisions, inbox, models, subscriptions, system, session
    for module in routes:
        app.include_router(module.router, prefix="/v1")
    app.include_router(browsing.router, prefix="/v1")
    app.include_router(retraining.router, prefix="/v1")
    app.include_router(digests.router, prefix="/v1")
    app.include_router(digests.feeds)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page(request: Request, token: str | None = None) -> Response:
        if token is not None:
            return session.sign_in_by_link(token, request, backend.access)
        return FileResponse(PAGE / "index.html")

    @app.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def health() -> dict[str, str]:
        return {"server": "ok"}

    app.mount("/page", StaticFiles(directory=PAGE))
    return Guard(Bounds(app, backend.settings.http), backend.settings.http, backend.access)
