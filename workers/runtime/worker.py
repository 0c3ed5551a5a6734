"""`lexstream worker`, for each role. Celery's parent forks, so only its children may load torch."""

import logging
import mmap
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from billiard.process import current_process
from celery import bootsteps, signals
from celery.exceptions import SecurityWarning
from celery.worker import state
from pydantic import ValidationError

from lexstream.pipelines.classification.engine import Engine
from lexstream.pipelines.cores import cores
from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.models import gpu
from lexstream.schemas.work import WORK_FORMAT, ChunkMessage, queue_name
from lexstream.workers.comparing.shadow import ShadowScorer
from lexstream.workers.decisions.records import DecidedIndex
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.intake import CHUNK_TASK, TaskSender
from lexstream.workers.queueing.shadow_queue import ShadowQueue
from lexstream.workers.retraining.runner import TRAIN_QUEUE, TRAIN_TASK, lower_priority, run_next_request
from lexstream.workers.runtime.process import run_loops
from lexstream.workers.services import Services
from lexstream.workers.stages.handover import FirstStage
from lexstream.workers.stages.infer import infer
from lexstream.workers.stages.placing import Placer
from lexstream.workers.stages.prepare import PrepareStage
from lexstream.workers.stages.publish import PublishStage
from lexstream.workers.stages.runner import StageRunner
from lexstream.workers.storage.ocr_cache import cached_ocr
from lexstream.workers.telemetry import health
from lexstream.workers.telemetry.gpu import report_fault
from lexstream.workers.telemetry.model_metrics import count_families

log = logging.getLogger(__name__)

# In order of priority: live before backfill, and finishing before starting.
QUEUES = {
    "prepare": [queue_name(stage, lane) for lane in ("live", "backfill") for stage in ("publish", "prepare")],
    "ocr": [queue_name("ocr", "ocr")],
    "infer": [queue_name("infer", "live"), queue_name("infer", "backfill")],
    "train": [TRAIN_QUEUE],
}
HEARTBEAT_SECONDS = 5
FIRST_RELOAD_SECONDS, LAST_RELOAD_SECONDS = 2, 300  # the wait doubles from the one to the other

CHECK_SECONDS = 15
MISSED_CHECKS = 6  # then the probes fail
MISSED_CHECKS_TO_END = 12  # for supervisors that ask no probe, as `up` and Compose

LOWEST_PRIORITY = 19


class ConsumerHeartbeat(bootsteps.StartStopStep):  # type: ignore[misc]
    """Shows that Celery's consumer is alive. It ticks on that one's event loop, and so stops with it."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        self._tick()
        self.timer = consumer.timer.call_repeatedly(HEARTBEAT_SECONDS, self._tick)

    def stop(self, consumer: Any) -> None:
        health.turned("consumer", next_within=60 * HEARTBEAT_SECONDS, succeeded=False)
        with suppress(AttributeError):  # never started
            self.timer.cancel()

    def _tick(self) -> None:
        health.turned("consumer", next_within=12 * HEARTBEAT_SECONDS)


def run_worker(services: Services, role: str, concurrency: int | None) -> int:
    settings, app = services.settings, services.task_sender.app
    # First called in a child, so that no connection is shared.
    own_services = cache(lambda: Services(settings, store_may_be_new=False))
    runner = cache(lambda: stage_runner(own_services()))
    busy = threading.Lock()  # with a task, or with loading models

    @app.task(name=CHUNK_TASK, time_limit=settings.work.task_seconds, shared=False)  # type: ignore[untyped-decorator]
    def work_on_chunk(*arguments: Any, **_: Any) -> None:
        message = _parse(arguments)
        if message:
            with busy:
                runner().run(message)

    @app.task(name=TRAIN_TASK, shared=False)  # type: ignore[untyped-decorator]
    def retrain(*_: Any, **__: Any) -> None:
        run_next_request(settings, own_services().store)

    # The warning about running as root is about pickle, which is never accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    app.steps["consumer"].add(ConsumerHeartbeat)
    _watch_consumption(services.task_sender, QUEUES[role])
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Celery from replacing our handlers
    children = concurrency or _default_concurrency(role)
    if role == "infer":
        app.conf.worker_proc_alive_timeout = settings.work.task_seconds  # compiling takes a minute
        _load_before_ready(children, lambda: _load_models(own_services()), busy)
    worker = app.Worker(
        hostname=f"{role}-{os.getpid()}@%h",
        queues=QUEUES[role],
        concurrency=children,
        pool_cls="prefork",
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    drain_seconds = 0 if role == "train" else settings.work.drain_seconds  # a training resumes
    signals.worker_shutting_down.connect(lambda **_: _limit_draining(worker, drain_seconds), weak=False)
    worker.start()
    return int(worker.exitcode or 0)


def run_shadow(services: Services) -> None:
    """One thread of the lowest priority, which leaves the GPU to the real work."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    lower_priority(LOWEST_PRIORITY)
    run_loops({"scoring in shadow": shadow_scorer(services).step})
    os._exit(0)  # it has nothing to hand back, and at this priority a busy machine may take long to unwind it


def _default_concurrency(role: str) -> int:
    """Two processes share a GPU, so that one fetches and stores its chunk while the other's is computed."""
    if role == "infer" and gpu.is_expected():
        return 2
    return cores() if role == "prepare" else 1


def _load_before_ready(children: int, load: Callable[[], bool], busy: threading.Lock) -> None:
    """Celery starts the consumer without waiting for its children, so they tell the parent themselves."""
    has_loaded = mmap.mmap(-1, children)  # shared across the fork: a byte for each place in the pool

    def load_in_child(**_: Any) -> None:
        place = current_process().index
        has_loaded[place] = False  # it may replace a child that had
        has_loaded[place] = load()
        if not has_loaded[place]:
            threading.Thread(target=keep_trying, args=[place], name="models", daemon=True).start()

    def keep_trying(place: int) -> None:
        seconds = FIRST_RELOAD_SECONDS
        while not has_loaded[place]:
            time.sleep(seconds)
            seconds = min(2 * seconds, LAST_RELOAD_SECONDS)
            with busy:
                has_loaded[place] = load()

    signals.worker_process_init.connect(load_in_child, weak=False)
    health.ready_only_when("models", lambda: all(has_loaded[:]))


def _load_models(services: Services) -> bool:
    """Compiles and warms them up, and says whether all loaded. Those that did are served either way."""
    gpu.state.compiles = True
    try:
        classifiers = services.router.models().values()
    except LexstreamError as error:
        log.warning("Not ready, since the models cannot be opened: %s", error)
        return False
    has_all = True
    for classifier in classifiers:
        count_families(classifier, [])  # or Prometheus would miss the first
        try:
            _ = classifier.bundle.predictor
        except Exception as error:
            log.warning("Not ready, since %s cannot be loaded: %s", classifier.info, error)
            has_all = False
    gpu.state.needs_new_process = False  # only once a chunk is held up by it
    report_fault()
    return has_all


def ocr_stage(services: Services) -> PrepareStage:
    """The stage that prepares any document, however slow it is to read."""
    return PrepareStage(
        services.ledger,
        services.sources,
        services.archive,
        Placer(services.versions, services.ledger, services.sources, services.models),
        DecidedIndex(services.decisions, services.redis),
        services.router,
        services.settings.limits,
        services.settings.decisions.carry_over,
        partial(cached_ocr, services.store),
    )


def stage_runner(services: Services) -> StageRunner:
    ledger, archive, ocr = services.ledger, services.archive, ocr_stage(services)
    engine = Engine(services.models, services.settings.limits)
    shadow_queue = ShadowQueue(services.redis) if services.settings.shadows else None
    publish = PublishStage(
        ledger, engine, archive, services.announcer, services.dead_letters, services.history, shadow_queue
    )
    return StageRunner(
        services.intake,
        services.router,
        {
            "prepare": FirstStage(replace(ocr, ocr=None), publish, engine),
            "ocr": FirstStage(ocr, publish, engine),
            "infer": partial(infer, services.redis, engine),
            "publish": publish,
        },
    )


def shadow_scorer(services: Services) -> ShadowScorer:
    queue, limits = ShadowQueue(services.redis), services.settings.limits
    return ShadowScorer(queue, services.sources, services.archive, services.router, limits)


def _parse(arguments: tuple[Any, ...]) -> ChunkMessage | None:
    match arguments:
        case [{"format": int(version)} as message] if version <= WORK_FORMAT:
            with suppress(ValidationError):
                return ChunkMessage.model_validate(message)
    log.error("Discarded a message of an unknown format. If it named real work, the sweep sends it again.")
    return None


def _limit_draining(worker: Any, seconds: float) -> None:
    """Running work gets a while to finish. Then SIGTERM makes each child hand its work back."""

    def interrupt() -> None:
        for pid in worker.pool.info["processes"]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    timer.start()


def _watch_consumption(task_sender: TaskSender, queues: Sequence[str]) -> None:
    """Ends a worker whose event loop turns but which takes no work, as can follow a broker's restart."""
    watcher = threading.Thread(target=_watch, args=(task_sender, queues), name="consumption", daemon=True)
    signals.worker_ready.connect(lambda **_: watcher.start(), weak=False)


def _watch(task_sender: TaskSender, queues: Sequence[str]) -> None:
    missed = 0
    while missed < MISSED_CHECKS_TO_END:
        if not missed:
            health.turned("consumption", next_within=MISSED_CHECKS * CHECK_SECONDS)
        missed = missed + 1 if _stays_idle() and _work_waits(task_sender, queues) else 0
    log.error("This worker takes no work although some waits, so it ends in order to be restarted")
    os.kill(os.getpid(), signal.SIGTERM)


def _stays_idle() -> bool:
    accepted = state.all_total_count[0]
    time.sleep(CHECK_SECONDS)
    return state.all_total_count[0] == accepted and not state.active_requests


def _work_waits(task_sender: TaskSender, queues: Sequence[str]) -> bool:
    try:
        return any(task_sender.queue_lengths(queues).values())
    except OutageError:
        return False
