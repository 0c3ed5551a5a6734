"""CSV and TSV as spreadsheets save them: any separator, with title rows and empty rows."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from pipelines.corpora.records import RawRow, UnreadableError, are_sufficient, known_fields, open_corpus_text

SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER = 30
CELL_CHARACTERS = 2**31 - 1


def read(path: Path) -> Iterator[RawRow]:
    csv.field_size_limit(CELL_CHARACTERS)
    with open_corpus_text(path) as file:
        header_line, separator, header = _find_header(file)
        for line, cells in _rows(file, separator, header_line):
            if any(cell.strip() for cell in cells[len(header) :]):
                cause = f"it has {len(cells)} cells but the header has {len(header)}"
                raise UnreadableError(
                    f"line {line}: {cause}. Put quotes around a text that holds {separator!r}"
                )
            if any(map(str.strip, cells)) and cells != header:
                yield RawRow(f"line {line}", dict(zip(header, cells, strict=False)))


def _find_header(file: IO[str]) -> tuple[int, str, list[str]]:
    """Its line, its separator and its cells. The file is left just after it."""
    for number, line in enumerate(islice(file, LINES_BEFORE_HEADER), 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if are_sufficient(fields := known_fields(cells)):
                _check_unique(cells, fields, number)
                return number, separator, cells
    raise UnreadableError(
        "found no header row with the columns `text` and `labels`. "
        "A corpus is JSON Lines, CSV, TSV, parquet, or a folder with one folder for each label"
    )


def _check_unique(header: list[str], fields: dict[str, str], line: int) -> None:
    names = [name.strip().lower() for name in header]
    for name in fields.values():
        if names.count(name.strip().lower()) > 1:
            raise UnreadableError(f"line {line}: the header has several columns named `{name}`")


def _rows(file: IO[str], separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it starts on."""
    rows = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in rows:
            yield line, cells
            line = header_line + rows.line_num + 1
    except csv.Error as error:
        raise UnreadableError(f"line {line}: a quote is not closed, or not doubled ({error})") from error
