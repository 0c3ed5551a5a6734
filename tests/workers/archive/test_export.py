import csv
import json

import openpyxl
import pyarrow.parquet
import pytest

from lexstream.workers.archive.export import export_results
from lexstream.workers.review.sheet import write_review_sheet
from tests.support.acts import AIR, TURKISH

TITLE = '=HYPERLINK("x") Κανονισμός, air transport'


def test_results_export_as_csv_parquet_and_xlsx(bench, tmp_path):
    (result,) = bench.put("a.json", json.dumps({"title": TITLE, "text": AIR}))
    bench.put("b.txt", TURKISH)
    for name in ("out.csv", "out.parquet", "out.xlsx"):
        bench.system.run("results", "export", tmp_path / name)

    exact = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert [row["label_id"] for row in exact if row["title"] == TITLE] == [
        each["id"] for each in result["labels"]
    ]
    assert [row["error_code"] for row in exact if row["type"] == "rejected"] == ["unsupported_language"]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(exact)
    assert {row["title"] for row in rows if row["type"] == "classified"} == {f"'{TITLE}"}
    assert {row["label_id"] for row in rows} == {row["label_id"] or "" for row in exact}
    header, *cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert [dict(zip(header, row, strict=True)) for row in cells] == exact
    assert ".csv or .parquet" in bench.system.run("results", "export", "out.ods", status=2).stderr


def test_results_are_shown_and_exported_by_their_act(bench, tmp_path):
    title = "Regulation (EC) No 261/2004 of 11 February 2004 repealing Regulation (EEC) No 295/91"
    bench.put("a.json", json.dumps({"title": title, "text": AIR}))
    bench.put("b.txt", AIR)

    shown = bench.system.run("results", "--act", "reg. 261/2004").stdout
    assert "act: Regulation (EC) No 261/2004 (32004R0261), text of 2004-02-11" in shown
    assert "repeals Regulation (EEC) No 295/91 (title)" in shown
    assert "b.txt" not in shown
    bench.system.run("results", "export", tmp_path / "out.csv", "--act", "32004R0261")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["citation"] for row in csv.DictReader(file)} == {"Regulation (EC) No 261/2004"}
    assert "does not name one act" in bench.system.run("results", "--act", "261/2004", status=2).stderr


@pytest.mark.parametrize("write", [export_results, write_review_sheet])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_whatever_separator_a_spreadsheet_expects(bench, tmp_path, separator, write):
    """The title matters most: quotes shield a row's first cell, the id, under any separator."""
    text = 'a;=1+1;"=2; @x\t+3\n-4\r=5,=6'
    bench.put(f"{text}.json", json.dumps({"title": text, "text": AIR}))
    write((result for _, result in bench.services.archive.scan()), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert "=1+1" in "".join(cells)
    assert [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))] == []
