"""A row as a file holds it, and the names that people give its fields."""

import gzip
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from pipelines.text.encoding import open_text

NAMES = {  # the first name that a file has is the one that counts
    "text": ["text", "fulltext", "body", "content"],
    "labels": ["labels", "label", "categories", "category", "topics", "topic", "class"],
    "id": ["id", "documentid", "celex"],
    "title": ["title"],
    "language": ["language", "lang"],
    "split": ["split"],
}
_LEVEL = re.compile(r"(?:level|label)(\d)")


class RawRow(NamedTuple):
    place: str  # such as "line 12", for an error
    fields: dict[str, Any]


class UnreadableError(Exception):
    """The cause alone; `read_corpus` adds the file's name."""


def known_fields(names: Iterable[str]) -> dict[str, str]:
    """Our name for each field that we know, such as "text" or "level 2", to the file's own."""
    spelled = {re.sub(r"[\W_]", "", name).lower(): name for name in names}
    known = {
        ours: spelled[alias]
        for ours, aliases in NAMES.items()
        for alias in reversed(aliases)
        if alias in spelled
    }
    levels = {f"level {found[1]}": name for key, name in spelled.items() if (found := _LEVEL.fullmatch(key))}
    return known | dict(sorted(levels.items()))


def are_sufficient(fields: dict[str, str]) -> bool:
    return "text" in fields and ("labels" in fields or "level 1" in fields)


def open_corpus_text(path: Path) -> IO[str]:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    return open_text(cast(IO[bytes], gzip.open(path)) if is_gzipped else path.open("rb"))
