"""Classifies local files in one process."""

import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipelines.classification.engine import Assignment, Engine, Reading, read_bytes
from pipelines.errors import RejectedError
from pipelines.reading.ocr import tesseract
from pipelines.reading.rejections import check_limit
from schemas.limits import Limits
from schemas.results import DocumentInfo, Result
from workers.serving.routing import Router
from workers.settings.work import Work
from workers.storage.folder import FolderStore, open_without_waiting, printable
from workers.storage.sources import is_document


def classify_paths(paths: Iterable[Path], router: Router, limits: Limits, work: Work) -> Iterator[Result]:
    """Routes see a file's path within the folder that was named, as they would within the inbox."""

    def assigned(key: str, file: Path) -> tuple[Reading, list[Assignment]]:
        reading = read_local(file, limits)
        routed = router.route("inbox", key, reading.info.language).values()
        return reading, [Assignment(routed=model) for model in routed] or [Assignment()]

    files = (assigned(*named) for named in files_in(paths))
    return Engine(router.loaded, limits).classify(files, work.chunk_documents, work.chunk_bytes)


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
