"""Classifies files and texts in one process."""

import hashlib
import stat
from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path

from pydantic_core import to_json

from lexstream.pipelines.classification.engine import Assignment, Engine, Reading, batches, read_bytes
from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.schemas.documents import JsonDocument, Limits
from lexstream.schemas.results import DocumentInfo, Result
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings.work import Work
from lexstream.workers.storage.folder import FolderStore, open_without_waiting, printable
from lexstream.workers.storage.sources import is_document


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
