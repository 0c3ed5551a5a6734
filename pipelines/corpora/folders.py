"""One folder for each label, nested for a hierarchy, and optionally inside train, validation and test."""

import logging
from collections.abc import Iterator
from pathlib import Path

from lexstream.pipelines.corpora.records import SPLITS, RawRow
from lexstream.pipelines.corpora.sheets import UnreadableError
from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.ocr import tesseract

LITTER = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")

log = logging.getLogger(__name__)


def read(folder: Path) -> Iterator[RawRow]:
    """A document that lies in several folders is one row with several labels."""
    files = _documents(folder)
    has_splits = all(file.parts[0].lower() in SPLITS for file in files)
    records: dict[str, RawRow] = {}
    for file in files:
        record = _record(folder, file)
        fields = records.setdefault(record.fields["text"], record).fields
        fields["labels"].append(list(file.parent.parts[has_splits:]))
        if (
            has_splits
            and SPLITS[fields.setdefault("split", file.parts[0].lower())] != SPLITS[file.parts[0].lower()]
        ):
            raise UnreadableError(f"{file}: the same document is also under {fields['split']}")
    return iter(records.values())


def files_under(folder: Path) -> list[Path]:
    """Relative to it, and without what systems leave lying in folders."""
    files = [file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file()]
    return [file for file in files if not any(part.startswith(LITTER) for part in file.parts)]


def _documents(folder: Path) -> list[Path]:
    files = files_under(folder)
    labelled = [file for file in files if file.parent.parts]
    if not labelled:
        raise UnreadableError(
            "a folder needs one folder of documents for each label. Name corpus files one by one"
        )
    if len(labelled) < len(files):
        log.warning(
            "%s: left out %d files that lie in no label's folder.", folder, len(files) - len(labelled)
        )
    return labelled


def _record(folder: Path, file: Path) -> RawRow:
    try:
        document = read_document((folder / file).read_bytes(), ocr=tesseract)
    except RejectedError as error:
        raise UnreadableError(f"{file}: {error}") from error
    fields = {"id": document.celex, "language": document.language, "text": document.text}
    return RawRow(str(file), {**fields, "labels": []})
