"""A corpus in a spreadsheet: CSV, TSV or xlsx, with title rows and empty rows."""

import logging
from collections.abc import Iterator
from pathlib import Path

from lexstream.pipelines.corpora.records import RawRow, are_sufficient, known_fields
from lexstream.pipelines.corpora.sheets import Sheet, UnreadableError, read_sheet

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
        if not (labelled := [row for row in rows if row.fields[fields["labels"]].strip()]):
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
