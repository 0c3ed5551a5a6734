"""What the routes work with."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property, lru_cache
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.reading.ocr import Ocr
from lexstream.workers.decisions.deciding import Decider
from lexstream.workers.http.access import STRANGER, Access
from lexstream.workers.search.index import SearchIndex
from lexstream.workers.search.labels import LabelSearch
from lexstream.workers.services import Services
from lexstream.workers.serving.loaded_models import LoadedModels
from lexstream.workers.serving.registry import is_name, split_version

Value = TypeVar("Value")
EDITORS_THREADS = 4  # they mostly wait, for the store or for the PDF helper
OPEN_MODELS = 8


class Backend:
    """The services, the index and the models of the server, or of one of its children."""

    is_for_stranger = False  # who knows only the routed models and those that come with lexstream
    may_be_slow = False  # true in a child
    ocr: Ocr | None = None  # set in the lane for scans

    def __init__(self, services: Services) -> None:
        self.services, self.settings = services, services.settings
        self.index = SearchIndex(self.settings.home / "cache")
        services.models = LoadedModels(services.registry, OPEN_MODELS + len(self.settings.routed_models))
        self.label_search = lru_cache(OPEN_MODELS)(_label_search)
        self.hierarchy = lru_cache(OPEN_MODELS)(_hierarchy)
        self._editors_threads = ThreadPoolExecutor(EDITORS_THREADS)

    @cached_property
    def access(self) -> Access:
        return Access(self.settings, self.services.store)

    @cached_property
    def decider(self) -> Decider:
        own = self.services
        return Decider(own.decisions, own.archive, own.intake, own.router, self.settings.limits)

    async def run_for_editor(self, work: Callable[[], Value]) -> Value:
        """In threads of their own. They last, and so do their PDF helpers."""
        return await asyncio.get_running_loop().run_in_executor(self._editors_threads, work)

    def reference(self, model: str) -> str:
        """What opens the model that a caller names. Only the settings may name a folder."""
        for routed in (each for route in self.settings.routes for each in route.models):
            info = self.services.models.current(routed).info
            if model in (info.name, str(info)):
                return routed
        name, version = split_version(model)
        registry = self.services.registry
        if self._offers(name, version) and version in (None, *registry.versions().get(name, [])):
            return model
        hint = "Some need the token." if self.is_for_stranger else "GET /v1/models lists them."
        raise HTTPException(404, f"There is no model {model[:140]!r}. {hint}")

    def classifier(self, model: str) -> Classifier:
        return self.services.models.current(self.reference(model))

    def model_names(self) -> list[str]:
        """The routed ones first."""
        registered = filter(self._offers, self.services.registry.versions())
        return list(dict.fromkeys([*self.services.router.names([]), *registered]))

    def _offers(self, name: str, version: str | None = None) -> bool:
        """A model of the registry holds its owner's topics, and words of the texts that it learnt from."""
        registry = self.services.registry
        if not is_name(name) or not registry.promoted(name):
            return False
        return not self.is_for_stranger or registry.is_built_in(name, version or registry.current(name))

    def check_batch(self, count: int) -> None:
        if count > (most := self.settings.http.max_batch):
            raise HTTPException(413, f"{count} documents are past the limit of {most} (http.max_batch).")


async def backend_for(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    if getattr(request.state, "caller", None) is STRANGER:
        backend = copy(backend)
        backend.is_for_stranger = True
    return backend


def _hierarchy(classifier: Classifier) -> LabelHierarchy:
    return LabelHierarchy(classifier.bundle.manifest)


def _label_search(classifier: Classifier, language: str | None) -> LabelSearch:
    return LabelSearch(classifier.bundle.manifest, language)


Served = Annotated[Backend, Depends(backend_for)]
