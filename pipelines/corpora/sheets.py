"""Reads and writes spreadsheets, as CSV, TSV or xlsx. Text never becomes a formula, number or date."""

import csv
import gzip
import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from more_itertools import divide

from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.reading.misreading import misreading_of
from lexstream.pipelines.text.encoding import open_text

SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER = 30
CHECKED_STRETCHES = 20  # of a file, which may have been put together from several
CSV_CELL_CHARACTERS = 2**31 - 1
XLSX_CELL_CHARACTERS, XLSX_ROWS = 32_767, 1_048_576
NEAR_COLUMNS = 26
COLUMN_WIDTHS = (10, 60)
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A spreadsheet that expects semicolons or tabs starts a cell after each, and after a line's end, whatever
# we have quoted. Some skip spaces and quotes there, or take the full-width signs too.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r"""(?='*+[ "]*+[-=+@\uff1d\uff0b\uff0d\uff20])"""
_BEFORE_FORMULA = re.compile(rf"{_CELL_START}{_FORMULA}|^(?='*+[\t\r])")
_FORMULA_GUARD = re.compile(rf"{_CELL_START}'{_FORMULA}|^'(?='*+[\t\r])")
_NUMBER_OR_DATE = re.compile(r"'*+ *+\d[\d.,:/%eE+\- ]*")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PADDED_NUMBER = re.compile(r"0+(?:\.(0+))?")

Cell = str | int | float | date | None
NumberedCells = tuple[int, list[str]]
HeaderTest = Callable[[list[str]], bool]

log = logging.getLogger(__name__)


class UnreadableError(LexstreamError):
    """A file cannot be read. The message is the cause alone, and the caller adds the file's name."""


class Sheet(NamedTuple):
    """A spreadsheet's header and the rows below it."""

    unit: str  # what the numbers count: "line" or "row"
    header_number: int
    header: list[str]
    rows: list[NumberedCells]  # each as long as the header; no empty ones


def read_sheet(path: Path, is_header: HeaderTest) -> Sheet | None:
    """From the first row that `is_header` accepts, on any of a workbook's sheets. None if there is none."""
    return _read_workbook(path, is_header) if is_workbook(path) else _read_text(path, is_header)


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> int:
    """Returns the number of rows. An earlier file stays whole until the new one is.

    A cell of xlsx holds 32,767 characters at most.
    """
    write = {".csv": _write_csv, ".xlsx": _write_workbook}.get(path.suffix.lower())
    if write is None:
        raise LexstreamError(f"Cannot tell the format of {path}: its name must end in .xlsx or .csv.")
    table = [header, *(islice(rows, XLSX_ROWS) if write is _write_workbook else rows)]
    if write is _write_workbook and len(table) > XLSX_ROWS:
        raise LexstreamError(f"Cannot write {path}: a workbook holds {XLSX_ROWS:,} rows at most. Try .csv.")
    with replacing(path) as staged, staged.open("wb") as file:
        write(file, table)
    return len(table) - 1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole."""
    staged = path.with_name(f".{path.name}.tmp")
    try:
        yield staged
        staged.replace(path)
    except OSError as error:
        raise LexstreamError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        staged.unlink(missing_ok=True)


def without_formulas(text: str) -> str:
    """For a cell of CSV: an apostrophe stands wherever a spreadsheet might start a formula."""
    return _BEFORE_FORMULA.sub("'", text)


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in WORKBOOKS


def open_corpus_text(path: Path) -> IO[str]:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    return open_text(cast(IO[bytes], gzip.open(path)) if is_gzipped else path.open("rb"))


def refuse_garbled(rows: Sequence[tuple[str, str]]) -> None:
    """Each row is its place and its text."""
    for stretch in map(list, divide(CHECKED_STRETCHES, rows)):
        misreading = misreading_of("\n".join(text for _, text in stretch))
        if misreading:
            place = next((place for place, text in stretch if misreading.example in text), stretch[0][0])
            raise UnreadableError(f"{place}: {misreading.message}")


def _read_text(path: Path, is_header: HeaderTest) -> Sheet | None:
    csv.field_size_limit(CSV_CELL_CHARACTERS)
    with open_corpus_text(path) as file:
        lines = list(file)
    for number, line in enumerate(lines[:LINES_BEFORE_HEADER], 1):
        splits = {
            sign: next(csv.reader([line], delimiter=sign, skipinitialspace=True), []) for sign in SEPARATORS
        }
        fitting = [sign for sign, cells in splits.items() if is_header(cells)]
        if fitting:
            separator = max(fitting, key=lambda sign: len(splits[sign]))
            header = splits[separator]
            separator = separator if len(header) > 1 else "\t"  # in a lone column, a comma is text
            rows = list(_text_rows(lines[number:], separator, number, len(header)))
            for place, cells in rows:
                if any(map(str.strip, cells[len(header) :])):
                    raise UnreadableError(
                        f"line {place}: it has {len(cells)} cells but the header has {len(header)}. "
                        f"Put quotes around a text that holds {separator!r}"
                    )
            return _sheet("line", number, header, [(n, list(map(_unguarded, cells))) for n, cells in rows])
    return None


def _text_rows(lines: list[str], separator: str, before: int, width: int) -> Iterator[NumberedCells]:
    """Each with the line that it starts on.

    Many programs write TSV with no quoting, where a text that opens with a quote would swallow the next rows.
    Such a file is known by every line's having all the cells.
    """
    is_unquoted = separator == "\t" and all(line.count("\t") == width - 1 for line in lines if line.strip())
    if is_unquoted and (width > 1 or not any(line.count('"') % 2 for line in lines)):
        for number, line in enumerate(lines, before + 1):
            yield number, list(map(_without_quotes, line.rstrip("\n").split("\t")))
        return
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = before + 1
    try:
        for cells in rows:
            yield number, cells
            number = before + rows.line_num + 1
    except csv.Error as error:
        raise UnreadableError(f"line {number}: a quote is not closed, or not doubled ({error})") from error


def _without_quotes(cell: str) -> str:
    cell = cell.lstrip(" ")
    quoted = re.fullmatch(r'"((?:[^"]|"")*+)"', cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _read_workbook(path: Path, is_header: HeaderTest) -> Sheet | None:
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of features that it skips
            pages = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            pages.sort(key=lambda page: page.sheet_state != "visible")
            found = [sheet for page in pages for sheet in _table_on(page, is_header)]
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise UnreadableError(
            "it is an archive, or a workbook that is damaged, locked or not xlsx. "
            "Save the sheet as CSV or xlsx, or unpack the archive"
        ) from error
    if any(sheet.rows for sheet in found[1:]):
        log.warning("%s: %d sheets have the columns, and only the first is read.", path, len(found))
    return next(iter(found), None)


def _table_on(page: Any, is_header: HeaderTest) -> Iterator[Sheet]:
    """One at most. Far columns need a heading, since a mere format may stand in the last of 16,384."""
    page.reset_dimensions()  # some programs state them wrongly
    for number, cells in enumerate(page.iter_rows(max_row=LINES_BEFORE_HEADER), 1):
        names = enumerate(map(_as_shown, cells))
        headings = {column: name for column, name in names if column < NEAR_COLUMNS or name.strip()}
        header = list(headings.values())
        if header and is_header(header):
            yield _sheet("row", number, header, list(_rows_below(page, number, list(headings))))
            return


def _rows_below(page: Any, header_number: int, columns: list[int]) -> Iterator[NumberedCells]:
    rows = page.iter_rows(min_row=header_number + 1, max_row=XLSX_ROWS, max_col=columns[-1] + 1)
    previous = None
    for number, cells in enumerate(rows, header_number + 1):
        if cells is not previous:  # one tuple stands for all the rows that the file leaves out
            yield number, [_as_shown(cells[column]) for column in columns]
        previous = cells


def _as_shown(cell: Any) -> str:
    """The number 7.4 in the format 00.00 is the code 07.40."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if type(value) in (int, float):
        padded = _PADDED_NUMBER.fullmatch(cell.number_format or "")
        if padded:
            return f"{value:0{len(padded[0])}.{len(padded[1] or '')}f}"
        return f"{value:.15g}"
    return "" if value is None else str(value).replace("_x000D_", "")  # how Excel stores a carriage return


def _sheet(unit: str, header_number: int, header: list[str], rows: list[NumberedCells]) -> Sheet:
    padding = [""] * len(header)
    whole = ((number, (cells + padding)[: len(header)]) for number, cells in rows)
    kept = [(number, cells) for number, cells in whole if any(map(str.strip, cells)) and cells != header]
    return Sheet(unit, header_number, header, kept)


def _write_csv(file: IO[bytes], rows: list[Sequence[Cell]]) -> None:
    with open_text(file, "utf-8-sig") as text:  # without the mark, Excel takes it for another encoding
        csv.writer(text).writerows(map(_guarded, row) for row in rows)


def _guarded(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    return f"'{cell}" if _NUMBER_OR_DATE.fullmatch(cell) else without_formulas(cell)


def _unguarded(cell: str) -> str:
    if "'" not in cell:
        return cell
    return cell.removeprefix("'") if _NUMBER_OR_DATE.fullmatch(cell) else _FORMULA_GUARD.sub("", cell)


def _write_workbook(file: IO[bytes], rows: list[Sequence[Cell]]) -> None:
    import openpyxl
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("lexstream")
    page.freeze_panes = "A2"
    for number, column in enumerate(zip(*rows, strict=True), 1):
        longest = max(len(str(cell)) for cell in column) + 2
        page.column_dimensions[get_column_letter(number)].width = sorted([*COLUMN_WIDTHS, longest])[1]
    for row in rows:
        page.append([_text_cell(page, cell or "") if isinstance(cell, str | None) else cell for cell in row])
    book.save(file)


def _text_cell(page: Any, text: str) -> Any:
    """Formatted as text, so that what is typed into it later stays text too."""
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(page, _NOT_IN_XML.sub(" ", text)[:XLSX_CELL_CHARACTERS])
    cell.data_type, cell.number_format = "s", "@"
    return cell
