"""Classifies files and texts without a server: in one process, or on all cores."""

import gc
import hashlib
import multiprocessing
import os
import signal
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import chain, starmap
from pathlib import Path
from typing import Any, TypeVar

from more_itertools import constrained_batches
from pydantic_core import to_json

from lexstream.pipelines.classification.engine import Assignment, Engine, Reading, batches, read_bytes
from lexstream.pipelines.errors import BundleError, LexstreamError, RejectedError
from lexstream.pipelines.models import gpu
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.schemas.documents import JsonDocument, Limits
from lexstream.schemas.results import DocumentInfo, Result
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings.work import Work
from lexstream.workers.storage.folder import FolderStore, open_without_waiting, printable
from lexstream.workers.storage.sources import is_document

T = TypeVar("T")
Files = Sequence[tuple[str, Path]]  # each with the key that routes see
BATCH_FILES, BATCH_BYTES = 64, 500_000  # small enough that the processes finish together
BATCHES_AHEAD = 4  # of the one being printed, for each process
_job: Callable[[Files], list[Any]]  # in a child, which inherits it with the loaded models


def classify_paths(paths: Iterable[Path], router: Router, limits: Limits, work: Work) -> Iterator[Result]:
    """Routes see a file's path within the folder that was named, as they would within the inbox."""
    readings = ((key, read_local(file, limits)) for key, file in files_in(paths))
    return classify_readings(readings, router, limits, work)


def classify_readings(
    keyed: Iterable[tuple[str, Reading]], router: Router, limits: Limits, work: Work
) -> Iterator[Result]:
    """Each reading comes with the key that routes see. Threads may share the router."""

    def assigned(key: str, reading: Reading) -> tuple[Reading, list[Assignment]]:
        routed = router.route("inbox", key, reading.info).values()
        return reading, [Assignment(routed=model) for model in routed] or [Assignment()]

    engine = Engine(router.loaded, limits)
    for batch in batches(starmap(assigned, keyed), work.chunk_documents, work.chunk_bytes):
        with router.loaded.in_use:
            results = list(engine.classify(batch, work.chunk_documents, work.chunk_bytes))
        yield from results


def read_file(file: Path, limits: Limits) -> bytes:
    """The bytes of a file, or of a pipe that has a writer, as `/dev/stdin` may."""
    try:
        status = file.stat()
        is_pipe = stat.S_ISFIFO(status.st_mode)
        if not is_pipe and not stat.S_ISREG(status.st_mode):
            raise RejectedError("unreadable", "It is a device or a socket, not a file.")
        check_limit(limits, "object_bytes", status.st_size)
        with open(file, "rb", opener=open_without_waiting) as opened:
            data = opened.read(limits.object_bytes + 1 if is_pipe else -1)
    except OSError as error:
        raise RejectedError("unreadable", f"Cannot read the file: {error.strerror or error}.") from error
    if is_pipe and not data:
        raise RejectedError("unreadable", "It is a pipe to which nothing writes.")
    check_limit(limits, "object_bytes", len(data))
    return data


def files_in(paths: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    for path in paths:
        if path.is_dir():
            folder = FolderStore(path)
            yield from (
                (entry.key, Path(folder.path(entry.key))) for entry in folder.scan() if is_document(entry.key)
            )
        else:
            yield path.name, path.absolute()


def read_local(file: Path, limits: Limits) -> Reading:
    info = DocumentInfo(id=printable(str(file)))
    try:
        data = read_file(file, limits)
    except RejectedError as rejection:
        return Reading(info, rejection.notice)
    return read_bytes(info, data, len(data), limits, tesseract)


def read_data(name: str, data: bytes, limits: Limits) -> Reading:
    return read_bytes(DocumentInfo(id=name), data, len(data), limits, tesseract)


def read_text(document: JsonDocument, limits: Limits, name: str = "text") -> Reading:
    """As a JSON document, so that no text is taken for markup or mail."""
    text = document.text.encode(errors="replace")  # Python's strings may hold halves of surrogate pairs
    known = DocumentInfo(id=name, sha256=hashlib.sha256(text).hexdigest())
    try:
        check_limit(limits, "characters", len(document.text))  # before it is copied several times
    except RejectedError as rejection:
        return Reading(known, rejection.notice)
    title = document.title and document.title.encode(errors="replace")
    data = to_json(vars(document) | {"text": text, "title": title})
    return read_bytes(known, data, len(text), limits, None)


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
    processes = min(cores, len(batches))
    if processes < 2:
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
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)


def _run(files: Files) -> list[Any]:
    return _job(files)


def _size(keyed: tuple[str, Path]) -> int:
    try:
        return keyed[1].stat().st_size
    except OSError:  # reading it will say why
        return 0
