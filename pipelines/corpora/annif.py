"""Annif's corpus formats. A subject becomes a label that is its URI, or its name if it has none."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora.records import RawRow
from lexstream.pipelines.corpora.row_files import read_object
from lexstream.pipelines.corpora.sheets import UnreadableError, open_corpus_text

URI = r"<[^<>\s]+:[^<>\s]+>|https?://\S+"
SUBJECT_FILES = (".tsv", ".key")
_SHORT_TEXT = re.compile(rf"[^\t]*\t\s*(?:(?:{URI})\s*)+")

log = logging.getLogger(__name__)


def is_short_text_line(line: str) -> bool:
    return bool(_SHORT_TEXT.fullmatch(line))


def read_short_texts(path: Path) -> Iterator[RawRow]:
    """No header and no quoting: a text, a tab, and URIs."""
    with open_corpus_text(path) as lines:
        for number, line in enumerate(lines, 1):
            text, tab, uris = line.partition("\t")
            if tab and text.strip():
                yield RawRow(f"line {number}", {"text": text, "labels": _labels(uris.split())})
            elif line.strip():
                raise UnreadableError(f"line {number}: Annif's format needs a text, a tab, and URIs")


def recognises_folder(folder: Path) -> bool:
    has_subjects = any(_subject_file(text) for text in folder.glob("*.txt"))
    return has_subjects or (any(folder.glob("*.json")) and not any(map(Path.is_dir, folder.glob("[!._]*"))))


def read_folder(folder: Path) -> Iterator[RawRow]:
    """`NAME.txt` beside `NAME.tsv` or `NAME.key`, or `NAME.json` with both."""
    texts = sorted(folder.glob("[!.]*.txt"))
    for text in texts:
        subjects = _subject_file(text)
        if subjects:
            names = [line.partition("\t")[0] for line in _content(subjects).splitlines() if line.strip()]
            yield RawRow(text.name, {"id": text.stem, "text": _content(text), "labels": _labels(names)})
    bare = [text.name for text in texts if not _subject_file(text)]
    if bare:
        log.warning(
            "%s: left out %d texts without a .tsv or .key file, such as %s.", folder, len(bare), bare[0]
        )
    for file in sorted(folder.glob("[!.]*.json")):
        yield read_object(file)


def in_our_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A row of Annif's CSV or JSON. Any other stays as it is."""
    if isinstance(uris := fields.get("subject_uris"), str):
        return fields | {"subject_uris": _labels(uris.split())}
    subjects, metadata = fields.get("subjects"), fields.get("metadata")
    if isinstance(subjects, list) and all(isinstance(subject, dict) for subject in subjects):
        names = [str(subject.get("uri") or subject.get("label") or "") for subject in subjects]
        title = metadata.get("title") if isinstance(metadata, dict) else None
        return {"title": title} | fields | {"subjects": _labels(names)}
    return fields


def bare_uri(text: str) -> str:
    text = text.strip()
    return text[1:-1] if text.startswith("<") and text.endswith(">") else text


def _labels(names: list[str]) -> list[list[str]]:
    return [[bare_uri(name)] for name in names]


def _subject_file(text: Path) -> Path | None:
    return next(filter(Path.is_file, map(text.with_suffix, SUBJECT_FILES)), None)


def _content(path: Path) -> str:
    with open_corpus_text(path) as file:
        return file.read()
