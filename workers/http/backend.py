"""What the routes work with, and where their work is done, so that slow work holds up only its own kind.

Short texts are classified in the server's threads. All else goes to a child process, which shares no lock
with them, and is killed when the client goes or the server stops.
"""

import asyncio
import os
import tempfile
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar, get_args

from anyio import BrokenWorkerProcess, CapacityLimiter, to_process
from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.errors import BundleError, NeedsOcrError
from lexstream.pipelines.reading.confinement import end_with_parent
from lexstream.pipelines.reading.ocr import Ocr, tesseract
from lexstream.workers.errors import NewerFormatError
from lexstream.workers.http.access import STRANGER, Access
from lexstream.workers.http.bounds import RequestPlaces
from lexstream.workers.search.index import SearchIndex
from lexstream.workers.search.labels import LabelSearch
from lexstream.workers.services import Services
from lexstream.workers.serving.loaded_models import LoadedModels
from lexstream.workers.serving.registry import is_built_in, is_name, split_version
from lexstream.workers.settings.http import Http

Value = TypeVar("Value")
EDITORS_THREADS = 4  # they mostly wait, for the store or for the PDF helper
OPEN_MODELS = 8

Job = Callable[["Backend"], Value]  # it must pickle, and so must its value and its errors
SlowLane = Literal["files", "scans", "exports"]

QUICK_LANES = {"lines": 4_000, "texts": 128_000}  # with the most bytes that each takes
QUICK_THREADS = 2  # of each
LAST_SECONDS = 2  # that slow work still gets when the server stops
_childs_backend: "Backend | None" = None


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

    async def run_for_editor(self, work: Callable[[], Value]) -> Value:
        """In threads of their own. They last, and so do their PDF helpers."""
        return await asyncio.get_running_loop().run_in_executor(self._editors_threads, work)

    def reference(self, model: str) -> str:
        """What opens the model that a caller names. Only the settings may name a folder."""
        opened, problems = self.services.router.each_model()
        for routed, each in opened.items():
            if model in (each.info.name, str(each.info)):
                return routed
        for routed in problems:
            if model in (routed, split_version(routed)[0]):
                return routed  # opening it says what is wrong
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
        registered = filter(self._lists, self.services.registry.versions())
        return list(dict.fromkeys([*self.routed_names(), *registered]))

    def routed_names(self) -> list[str]:
        """One that does not open goes by what its route calls it."""
        opened, problems = self.services.router.each_model()
        return [*(each.info.name for each in opened.values()), *(split_version(each)[0] for each in problems)]

    def each_model(
        self, show: Callable[[str], Value], names: Iterable[str] | None = None
    ) -> tuple[list[Value], dict[str, str]]:
        """What `show` makes of each model that opens, and by name why the others do not."""
        shown, problems = [], {}
        for name in self.model_names() if names is None else names:
            try:
                shown.append(show(name))
            except (BundleError, NewerFormatError) as error:
                problems[name] = str(error)
        return shown, problems

    def _lists(self, name: str) -> bool:
        try:
            return self._offers(name)
        except (BundleError, NewerFormatError):  # its pointer is damaged, which opening it will say
            return not self.is_for_stranger

    def _offers(self, name: str, version: str | None = None) -> bool:
        """A model of the registry holds its owner's topics, and words of the texts that it learnt from."""
        registry = self.services.registry
        if not is_name(name) or not registry.promoted(name):
            return False
        return not self.is_for_stranger or is_built_in(name, version or registry.current(name))

    def check_batch(self, count: int) -> None:
        most = self.settings.http.max_batch
        if count > most:
            raise HTTPException(413, f"{count} documents are past the limit of {most} (http.max_batch).")


async def _backend_for(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    if getattr(request.state, "caller", None) is STRANGER:
        backend = copy(backend)
        backend.is_for_stranger = True
    return backend


def _hierarchy(classifier: Classifier) -> LabelHierarchy:
    return LabelHierarchy(classifier.bundle.manifest)


def _label_search(classifier: Classifier, language: str | None) -> LabelSearch:
    return LabelSearch(classifier.bundle.manifest, language)


class SlowWorkError(Exception):
    """A small request turns out to take long, as an archive or a long batch may."""


class Lanes:
    """Keeps slow requests apart from quick ones.

    Each lane has its own places, and its requests take turns in the order in which they came.
    """

    def __init__(self, settings: Http) -> None:
        slow = get_args(SlowLane)
        self.places = {lane: RequestPlaces(settings.max_concurrent) for lane in (*QUICK_LANES, *slow)}
        self._threads = {lane: ThreadPoolExecutor(QUICK_THREADS) for lane in QUICK_LANES}
        self._turns = {lane: asyncio.Semaphore(settings.lane_processes) for lane in slow}
        self._processes = len(slow) * settings.lane_processes
        self._stopped = asyncio.Event()

    async def classify(self, request: Request, job: Job[Value], size: int) -> Value:
        """In the quickest lane that can do it. `size` is that of what was sent."""
        quick = next((lane for lane, most in QUICK_LANES.items() if size <= most), None)
        if quick:
            backend = await _backend_for(request)
            with suppress(SlowWorkError, NeedsOcrError), self.places[quick]:
                return await asyncio.get_running_loop().run_in_executor(self._threads[quick], job, backend)
        with suppress(NeedsOcrError):
            return await self.run("files", request, job)
        return await self.run("scans", request, job)

    async def run(self, lane: SlowLane, request: Request, job: Job[Value]) -> Value:
        with self.places[lane]:
            work = asyncio.create_task(self._in_child(lane, await _backend_for(request), job))
            gone = asyncio.create_task(_until_client_goes(request))
            stopped = asyncio.create_task(self._stopped.wait())
            tasks = (work, gone, stopped)
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
        if work in done:
            return work.result()
        if gone in done:
            raise ClientDisconnect
        raise HTTPException(503, "The server is stopping. Try again.")

    def stop(self) -> None:
        asyncio.get_running_loop().call_later(LAST_SECONDS, self._stopped.set)

    async def _in_child(self, lane: SlowLane, backend: Backend, job: Job[Value]) -> Value:
        async with self._turns[lane]:
            # The server's own, since a child that is killed cannot remove what it has written.
            with tempfile.TemporaryDirectory(prefix="lexstream-", ignore_cleanup_errors=True) as scratch:
                services = backend.services
                new_services = partial(
                    Services, services.settings, store_may_be_new=services.store_may_be_new
                )
                arguments = (new_services, backend.is_for_stranger, lane, scratch, job)
                unlimited = CapacityLimiter(self._processes)
                try:
                    return await to_process.run_sync(_work, *arguments, cancellable=True, limiter=unlimited)
                except (BrokenWorkerProcess, MemoryError) as error:
                    raise HTTPException(
                        503, "The process that worked on this request died, perhaps for want of memory."
                    ) from error


async def _until_client_goes(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _work(
    new_services: Callable[[], Services], is_for_stranger: bool, lane: SlowLane, scratch: str, job: Job[Value]
) -> Value:
    """In a child. It lasts, and so do its models and its PDF helper."""
    global _childs_backend
    if _childs_backend is None:
        _stand_back()
        _childs_backend = Backend(new_services())
        _childs_backend.may_be_slow = True
    _childs_backend.is_for_stranger = is_for_stranger
    _childs_backend.ocr = tesseract if lane == "scans" else None
    tempfile.tempdir = scratch
    try:
        return job(_childs_backend)
    except Exception as error:
        error.add_note(traceback.format_exc())  # for the server's log, since a traceback does not pickle
        raise


def _stand_back() -> None:
    """The server goes first for the processor, and last when the system runs out of memory."""
    end_with_parent()
    os.setpgid(0, 0)  # Ctrl-C is for the server to handle
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    with Path(os.devnull).open("w") as nowhere:  # nobody reads the pipe that it was, which would fill up
        os.dup2(nowhere.fileno(), 2)


async def _lanes(request: Request) -> Lanes:
    lanes: Lanes = request.app.state.lanes
    return lanes


Served = Annotated[Backend, Depends(_backend_for)]
ServedLanes = Annotated[Lanes, Depends(_lanes)]
