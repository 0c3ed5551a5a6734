"""Classifies local files in one process."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pipelines.classification.engine import Assignment, Engine, Reading, read_bytes
from pipelines.reading.ocr import tesseract
from schemas.documents import Notice
from schemas.limits import Limits
from schemas.results import DocumentInfo, Result
from workers.serving.routing import Router
from workers.settings.work import Work
from workers.storage.folder import FolderStore, printable
from workers.storage.sources import is_document


def classify_paths(paths: Iterable[Path], router: Router, limits: Limits, work: Work) -> Iterator[Result]:
    """Routes see a file's path within the folder that was named, as they would within the inbox."""

    def assigned(key: str, file: Path) -> tuple[Reading, list[Assignment]]:
        reading = read_local(file, limits)
        routed = router.route("inbox", key, reading.info.language).values()
        return reading, [Assignment(routed=model) for model in routed] or [Assignment()]

    files = (assigned(*named) for named in files_in(paths))
    return Engine(router.loaded).classify(files, work.chunk_documents, work.chunk_bytes)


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
        size = file.stat().st_size
        data = file.read_bytes() if size <= limits.object_bytes else b""
    except OSError as error:
        message = f"Cannot read the file: {error.strerror or error}."
        return Reading(info, Notice(code="unreadable", message=message))
    return read_bytes(info, data, size, limits, tesseract)
