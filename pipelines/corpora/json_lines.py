"""JSON Lines, or the same rows as one JSON array."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora.records import RawRow
from lexstream.pipelines.corpora.sheets import UnreadableError, open_corpus_text


def read_lines(path: Path) -> Iterator[RawRow]:
    with open_corpus_text(path) as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield _record(f"line {number}", _parse(line.rstrip(), number))


def read_array(path: Path) -> Iterator[RawRow]:
    with open_corpus_text(path) as file:
        for number, row in enumerate(_parse(file.read(), 1), 1):
            yield _record(f"row {number}", row)


def read_object(path: Path) -> RawRow:
    with open_corpus_text(path) as file:
        try:
            return _record(path.name, _parse(file.read(), 1))
        except UnreadableError as error:
            raise UnreadableError(
                f"{path.name} is not one JSON object. Name corpus files one by one"
            ) from error


def _parse(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise UnreadableError(f"{place}: not valid JSON ({error.msg}). Each row takes one line") from error


def _record(place: str, row: Any) -> RawRow:
    if not isinstance(row, dict):
        raise UnreadableError(f"{place}: a row must be a JSON object with `text` and `labels`")
    return RawRow(place, row)
