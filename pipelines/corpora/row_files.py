"""The rows of a corpus file: JSON Lines or a JSON array, a spreadsheet, or parquet."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora.records import RawRow, are_sufficient, known_fields
from lexstream.pipelines.corpora.sheets import Sheet, UnreadableError, open_corpus_text, read_sheet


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


SUGGESTED = "suggested"  # marks a sheet of documents to label, which may come back partly filled in

log = logging.getLogger(__name__)


def read_spreadsheet(path: Path, needs_labels: bool) -> Iterator[RawRow]:
    sheet = read_sheet(path, lambda cells: are_sufficient(known_fields(cells), needs_labels))
    if sheet is None:
        raise UnreadableError(
            "found no header row with the columns `text` and `labels`. Labels go by name in one column, not "
            "as a column of 0 and 1 each. A corpus is JSON Lines, CSV, TSV, xlsx, parquet, or a folder"
        )
    fields = known_fields(sheet.header)
    _check_unique(sheet, fields)
    rows = [
        RawRow(f"{sheet.unit} {n}", dict(zip(sheet.header, cells, strict=True))) for n, cells in sheet.rows
    ]
    if needs_labels and SUGGESTED in (name.strip().lower() for name in sheet.header) and "labels" in fields:
        labelled = [row for row in rows if row.fields[fields["labels"]].strip()]
        if not labelled:
            raise UnreadableError("its column `labels` is not filled in yet")
        if len(labelled) < len(rows):
            log.warning("%s: left out %d rows that are not labelled yet.", path, len(rows) - len(labelled))
        return iter(labelled)
    return iter(rows)


def _check_unique(sheet: Sheet, fields: dict[str, str]) -> None:
    names = [name.strip().lower() for name in sheet.header]
    for name in fields.values():
        if names.count(name.strip().lower()) > 1:
            place = f"{sheet.unit} {sheet.header_number}"
            raise UnreadableError(f"{place}: the header has several columns named `{name}`")


UNLABELLED = -1


def read_parquet(path: Path, needs_labels: bool) -> Iterator[RawRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield from _parquet_records(file, needs_labels)
    except pyarrow.ArrowException as error:
        raise UnreadableError(f"the parquet file is truncated or damaged: {error}") from error


def _parquet_records(file: Any, needs_labels: bool) -> Iterator[RawRow]:
    schema = file.schema_arrow
    fields = known_fields(schema.names)
    if not are_sufficient(fields, needs_labels):
        raise UnreadableError(f"it needs the columns `text` and `labels`, and has {', '.join(schema.names)}")
    names = _class_names(schema, fields.get("labels"))
    batches = file.iter_batches(columns=list(fields.values()))
    for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
        if names:
            row[fields["labels"]] = _named(row[fields["labels"]], names)
        yield RawRow(f"row {number}", row)


def _class_names(schema: Any, column: str | None) -> dict[int, str]:
    info = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    feature = info.get("features", {}).get(column, {})
    feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
    return dict(enumerate(feature.get("names", [])))


def _is_vector(numbers: list[Any]) -> bool:
    """Numbers of classes never repeat, as the 0 and 1 of a vector do."""
    return len(numbers) > 2 and all(number in (0, 1) for number in numbers)


def _named(numbers: Any, names: dict[int, str]) -> list[list[str]] | int:
    """A number without a name, such as -1, means that nobody has labelled the row."""
    listed = numbers if isinstance(numbers, list) else [numbers]
    if len(listed) == len(names) and _is_vector(listed):
        listed = [place for place, applies in enumerate(listed) if applies]
    named = [[names[number]] for number in listed if number in names]
    return UNLABELLED if listed and not named else named
