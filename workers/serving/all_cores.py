"""Classifies many files on all cores, with results in the files' order."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from more_itertools import constrained_batches

from lexstream.pipelines.classification.engine import Engine, Reading
from lexstream.pipelines.errors import BundleError, LexstreamError
from lexstream.pipelines.models import gpu
from lexstream.schemas.documents import Limits
from lexstream.schemas.results import Result
from lexstream.workers.serving.local_files import classify_readings, files_in, read_local
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings.work import Work

T = TypeVar("T")
Files = Sequence[tuple[str, Path]]  # each with the key that routes see

BATCH_FILES, BATCH_BYTES = 64, 500_000  # small enough that the processes finish together
BATCHES_AHEAD = 4  # of the one being printed, for each process
_job: Callable[[Files], list[Any]]  # in a child, which inherits it with the loaded models


def classify_on_all_cores(
    paths: Iterable[Path],
    router: Router,
    limits: Limits,
    work: Work,
    render: Callable[[Result], T],
    cores: int,
) -> Iterator[T]:
    """The children `render` too, since a line of text is far cheaper to hand back than a result."""

    def read(files: Files) -> list[tuple[str, Reading]]:
        return [(key, read_local(file, limits)) for key, file in files]

    def classify(readings: Iterable[tuple[str, Reading]]) -> Iterator[T]:
        return map(render, classify_readings(readings, router, limits, work))

    batches = list(constrained_batches(files_in(paths), BATCH_BYTES, BATCH_FILES, _size, strict=False))
    if (processes := min(cores, len(batches))) < 2:
        return classify((key, read_local(file, limits)) for key, file in chain.from_iterable(batches))
    if gpu.may_be_used():  # any model may take the card, which one process must feed
        _load_models(router)
    # Here, so that the children share what it loads. Any other model, each loads if it meets its documents.
    first = list(classify(read(batches[0][:1])))
    rest: list[Files] = [batches[0][1:], *batches[1:]]
    if "torch" in sys.modules:  # it uses all cores or the GPU already, and cannot be used after a fork
        return chain(first, classify(_in_children(read, rest, processes)))
    return chain(first, _in_children(lambda files: list(classify(read(files))), rest, processes))


def _load_models(router: Router) -> None:
    """One that does not load fails only if a document is routed to it."""
    engine = Engine(router.loaded)
    for reference in router.references():
        with suppress(BundleError):
            engine.loaded(reference, router.loaded.current(reference).info.version, "predictor")


def _in_children(job: Callable[[Files], list[T]], batches: Iterable[Files], processes: int) -> Iterator[T]:
    gc.freeze()  # or each child's collector would copy the pages that they share
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_child, (job,))
    pool.submit(int)  # forks now, before the caller starts a thread to show progress
    return _in_order(pool, batches, BATCHES_AHEAD * processes)


def _in_order(pool: ProcessPoolExecutor, batches: Iterable[Files], ahead: int) -> Iterator[Any]:
    pending: deque[Future[list[Any]]] = deque()
    try:
        for batch in batches:
            pending.append(pool.submit(_run, batch))
            if len(pending) > ahead:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenProcessPool as error:
        raise LexstreamError(
            "A process died, perhaps for want of memory. Try fewer `--processes`."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_child(job: Callable[[Files], list[Any]]) -> None:
    from threadpoolctl import threadpool_limits

    global _job
    _job = job
    signal.signal(signal.SIGINT, lambda *_: os._exit(1))  # the parent reports it
    threadpool_limits(1)
    os.environ["OMP_NUM_THREADS"] = "1"  # for the networks, and for a library that is loaded later
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's children would wait for work for ever after it was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(files: Files) -> list[Any]:
    return _job(files)


def _size(keyed: tuple[str, Path]) -> int:
    try:
        return keyed[1].stat().st_size
    except OSError:  # reading it will say why
        return 0
