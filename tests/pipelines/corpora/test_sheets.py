import csv
from datetime import datetime

import openpyxl
import pytest

from lexstream.pipelines.corpora import sheets
from lexstream.pipelines.corpora.sheets import read_sheet, write_sheet
from lexstream.pipelines.errors import LexstreamError

HEADER = ["id", "note"]
ROWS = [
    ["07.40", '=HYPERLINK("x")'],
    ["1e5", "@SUM(A1); νόμος,\nand a second line"],
    ["3/4", "'=kept"],
    ["-", "'quoted'"],
    ["'12", "a;=1;'+2; -3\n@4\t\uff1d5;' and"],
    ["\t=1", " =2"],
]


def rows_of(path):
    return [cells for _, cells in read_sheet(path, lambda cells: "id" in cells).rows]


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_what_is_written_is_read_back(tmp_path, name):
    write_sheet(tmp_path / name, HEADER, ROWS)
    assert rows_of(tmp_path / name) == ROWS


def test_text_is_no_formula_and_no_number_in_xlsx(tmp_path):
    write_sheet(tmp_path / "a.xlsx", HEADER, [*ROWS, ["bell\a", 0.5]])
    *texts, number = (cell for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active for cell in row)
    assert {(cell.data_type, cell.number_format) for cell in texts} == {("s", "@")}
    assert (texts[-1].value, number.value) == ("bell ", 0.5)


def test_text_is_no_formula_and_no_number_in_csv(tmp_path):
    write_sheet(tmp_path / "a.csv", HEADER, [ROWS[0], ["plain", -0.5]])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1:] == [["'07.40", '\'=HYPERLINK("x")'], ["plain", "-0.5"]]


def test_a_workbook_is_read_as_it_is_shown_from_the_sheet_that_has_the_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    page = book.create_sheet()
    for row in [["Our list"], [], HEADER, [7.4, datetime(2024, 2, 1)], [], [12.0]]:
        page.append(row)
    page["A4"].number_format = "00.00"
    book.save(tmp_path / "a.xlsx")
    assert read_sheet(tmp_path / "a.xlsx", lambda cells: "id" in cells).rows == [
        (4, ["07.40", "2024-02-01"]),
        (6, ["12", ""]),
    ]


def test_a_lone_column_may_hold_commas(tmp_path):
    (tmp_path / "a.csv").write_text('id\nFood, drink\n"Tax; duties"\n')
    assert rows_of(tmp_path / "a.csv") == [["Food, drink"], ["Tax; duties"]]


@pytest.mark.parametrize(("name", "cause"), [("a.ods", "must end in"), ("absent/a.xlsx", "Cannot write")])
def test_a_sheet_that_cannot_be_written_says_why(tmp_path, name, cause):
    with pytest.raises(LexstreamError, match=cause):
        write_sheet(tmp_path / name, HEADER, ROWS)


def test_more_rows_than_a_workbook_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "XLSX_ROWS", len(ROWS))
    assert write_sheet(tmp_path / "a.xlsx", HEADER, ROWS[1:]) == len(ROWS) - 1
    with pytest.raises(LexstreamError, match="rows at most"):
        write_sheet(tmp_path / "a.xlsx", HEADER, ROWS)
    assert rows_of(tmp_path / "a.xlsx") == ROWS[1:]


def test_formats_on_far_cells_add_no_rows_or_columns(tmp_path):
    book = openpyxl.Workbook()
    for row in [HEADER, ["7", "Fish"]]:
        book.active.append(row)
    for place in ("XFD1", "XFD3", "A100000"):
        book.active[place].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    [(number, cells)] = read_sheet(tmp_path / "a.xlsx", lambda cells: "id" in cells).rows
    assert (number, cells[:2], len(cells)) == (2, ["7", "Fish"], sheets.NEAR_COLUMNS)
