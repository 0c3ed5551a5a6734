"""Reading corpus files, in any of their formats, into complete rows."""

import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from pipelines.corpora import folders, greek_legal_code, json_lines, parquet, spreadsheets
from pipelines.corpora.records import (
    RawRow,
    UnreadableError,
    complete_row,
    is_flat_list,
    known_fields,
    open_corpus_text,
)
from pipelines.errors import CorpusError
from schemas.corpus import CorpusRow, Split

MOST_HELD_OUT_FIRST: tuple[Split, ...] = ("test", "validation", "train")
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_ARRAY = re.compile(r"\s*\[\s*\{")
_JSON_LINES = re.compile(r"\s*(?:(?:#|//|```).*\n)*(?:\{|$)")  # a comment then gets the right error

log = logging.getLogger(__name__)
_known_fields = lru_cache(maxsize=64)(known_fields)


def read_corpus(paths: Sequence[Path]) -> list[CorpusRow]:
    """Fills in ids, languages and splits. Raises CorpusError, naming the file and the row."""
    rows: list[CorpusRow] = []
    stated: dict[str, set[Split]] = defaultdict(set)
    for path in paths:
        for row, states_split in _read_file(path):
            rows.append(row)
            if states_split:
                stated[row.id].add(row.split)
    _share_splits(rows, stated)
    return _without_repeats(rows)


def _read_file(path: Path) -> list[tuple[CorpusRow, bool]]:
    try:
        records = [RawRow(place, _our_fields(fields)) for place, fields in _records(path)]
        rows = [(_row(record), "split" in record.fields) for record in records]
    except OSError as error:
        raise CorpusError(f"{path}: {error.strerror or error}.") from error
    except (UnreadableError, EOFError, zlib.error, RecursionError) as error:
        raise CorpusError(f"{path}: {str(error).rstrip('.')}.") from error
    if not rows:
        raise CorpusError(f"{path}: it holds no rows.")
    if flat := next((record for record in records if is_flat_list(record.fields.get("labels"))), None):
        log.warning('%s: %s: ["A", "B"] is read as two labels. One path is [["A", "B"]].', path, flat.place)
    return rows


def _records(path: Path) -> Iterator[RawRow]:
    if greek_legal_code.recognises(path):
        return (
            RawRow(f"row {number}", row) for number, row in enumerate(greek_legal_code.read_rows(path), 1)
        )
    if path.is_dir():
        return folders.read(path)
    with path.open("rb") as file:
        signature = file.read(4)
    if signature in WORKBOOKS:
        raise UnreadableError("it is a workbook or an archive. Save the sheet as CSV, or unpack the archive")
    return parquet.read(path) if signature == b"PAR1" else _text_records(path)


def _text_records(path: Path) -> Iterator[RawRow]:
    with open_corpus_text(path) as file:
        opening = file.read(1000)
    if _JSON_ARRAY.match(opening):
        return json_lines.read_array(path)
    return json_lines.read_lines(path) if _JSON_LINES.match(opening) else spreadsheets.read(path)


def _our_fields(fields: dict[str, Any]) -> dict[str, Any]:
    values = {ours: fields[theirs] for ours, theirs in _known_fields(tuple(fields)).items()}
    return {name: value for name, value in values.items() if not _is_blank(value)}


def _is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None


def _row(record: RawRow) -> CorpusRow:
    try:
        return complete_row(record.fields)
    except ValueError as error:
        raise UnreadableError(f"{record.place}: {error}") from error


def _share_splits(rows: list[CorpusRow], stated: dict[str, set[Split]]) -> None:
    """Rows with one id, such as translations, go together, or a model would be tested on what it has seen."""
    for row in rows:
        row.split = min(stated.get(row.id, [row.split]), key=MOST_HELD_OUT_FIRST.index)
    if torn := [row_id for row_id, splits in stated.items() if len(splits) > 1]:
        log.warning(
            "%d ids, such as %s, are in several splits. All their rows are held out.", len(torn), torn[0]
        )


def _without_repeats(rows: list[CorpusRow]) -> list[CorpusRow]:
    """Files may overlap: the Greek Legal Code comes once for each of its three levels."""
    distinct = {(row.id, row.language, row.title, row.text, str(row.labels)): row for row in rows}
    return list(distinct.values())
