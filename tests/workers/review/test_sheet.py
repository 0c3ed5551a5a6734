"""The spreadsheet that editors review in."""

import json
import subprocess

import openpyxl
import pytest

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.review.sheet import import_review_sheet, write_review_sheet
from tests.support.editing import corrected
from tests.support.environment import program
from tests.support.toy_directory import AIR, text_about

HOSTILE = ['=HYPERLINK("http://example.invalid")', "+1", "@SUM(A1)", "a;=1+1", "Νόμος «4412»\n-2"]
SEMICOLON_CSV = "csv:Text - txt - csv (StarCalc):59,34,76"


def fill(bench, count):
    for number in range(count):
        title = HOSTILE[number % len(HOSTILE)]
        text = f"The {text_about(AIR, seed=number)}."
        bench.system.put(
            f"{number:04}.json", json.dumps({"title": title, "text": text, "metadata": {"n": title}})
        )
    bench.list()
    bench.work()


def exported(bench, name, edits):
    """`edits` gives the cells to change in a document's row, by the document's number."""
    file = bench.system.folder / name
    write_review_sheet(
        sorted((r for _, r in bench.services.archive.scan()), key=lambda r: r.document.id), file
    )
    book = openpyxl.load_workbook(file)
    header, *rows = book.active.iter_rows()
    for number, row in enumerate(rows):
        for column, value in edits(number).items():
            row[[cell.value for cell in header].index(column)].value = value
    book.save(file)
    return file


def imported(bench, file, dry_run=False):
    return list(import_review_sheet(bench.services.decider, file, "ana", None, dry_run=dry_run))


def saved_by_libreoffice(file, as_format, folder):
    profile = f"-env:UserInstallation={(file.parent / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", as_format, "--outdir", folder, file]
    subprocess.run(command, check=True, capture_output=True, timeout=200)
    return next(folder.iterdir())


@pytest.mark.parametrize("count", [20, pytest.param(1000, marks=pytest.mark.long)])
def test_edited_rows_survive_libreoffice(bench, tmp_path, count):
    fill(bench, count)
    typed = ["07.40", 7.4, "07.40; 04", "Air\nfisheries", "09 Taxation > 09.30 VAT"]
    meant = ["07.40", "07.40", "07.40, 04", "07.40, 04", "09.30"]
    file = exported(bench, "review.xlsx", lambda n: {"labels": typed[n % 5], "reason": "Ότι; έτσι"})
    workbook = saved_by_libreoffice(file, "xlsx", tmp_path / "xlsx")
    cells = [cell for row in openpyxl.load_workbook(workbook).active.iter_rows() for cell in row]
    assert HOSTILE[0] in {cell.value for cell in cells} and not any(cell.data_type == "f" for cell in cells)

    expected = [("recorded", f"ana corrected it to {meant[number % 5]}") for number in range(count)]
    assert [(row.outcome, row.remark) for row in imported(bench, workbook, dry_run=True)] == expected
    assert list(bench.services.store.scan("decisions/")) == []
    text = saved_by_libreoffice(workbook, SEMICOLON_CSV, tmp_path / "csv")
    assert [(row.outcome, row.remark) for row in imported(bench, text)] == expected
    bench.work()
    assert {(r.review.by, r.review.reason) for _, r in bench.services.archive.scan()} == {
        ("ana", "Ότι; έτσι")
    }


def test_a_stale_or_invalid_row_is_reported_and_the_others_go_in(bench):
    rows = [
        ({}, "unchanged", ""),
        ({"decision": " Approve", "by": "bo"}, "recorded", "bo approved 07.20"),
        ({"labels": "none"}, "recorded", "to no label"),
        ({"decision": "approve"}, "stale", "has changed"),
        ({"labels": "09.30"}, "stale", "cy corrected it to 04"),
        ({"labels": "07.41"}, "invalid", "no label '07.41'"),
        ({"labels": None}, "invalid", "write none"),
        ({"decision": "maybe"}, "invalid", "not approve, correct or undo"),
        ({"decision": "approve", "revision": None}, "invalid", "no revision"),
        ({"reason": "Looks odd"}, "invalid", "no decision"),
        ({"decision": "approve", "document": "other.txt"}, "invalid", "no result"),
    ]
    fill(bench, len(rows))
    file = exported(bench, "review.xlsx", lambda number: rows[number][0])
    bench.put("0003.json", json.dumps({"text": text_about(AIR)}))
    corrected(bench, "0004.json", "04", by="cy")
    found = imported(bench, file)
    assert [row.outcome for row in found] == [outcome for _, outcome, _ in rows]
    assert [
        row.remark for row, (_, _, remark) in zip(found, rows, strict=True) if remark not in row.remark
    ] == []
    assert len(bench.sync()) == 2

    decisions = list(bench.services.store.scan("decisions/documents/"))
    printed = bench.system.run("review", "import", file, "--by", "ana", status=1).stdout
    assert "row 7 is invalid" in printed and "Recorded 0 decisions. 3 rows are unchanged, 2 stale" in printed
    assert list(bench.services.store.scan("decisions/documents/")) == decisions


def test_a_second_import_records_neither_an_undo_nor_a_refusal_again(bench):
    fill(bench, 2)
    corrected(bench, "0000.json", "04")
    file = exported(bench, "review.xlsx", lambda number: {"decision": ["undo", "approve"][number]})
    corrected(bench, "0001.json", "04", by="cy")
    assert [row.outcome for row in imported(bench, file)] == ["recorded", "stale"]
    assert [
        row.outcome for row in import_review_sheet(bench.services.decider, file, "bo", None, dry_run=False)
    ] == ["stale"] * 2
    decisions = list(bench.services.store.scan("decisions/documents/"))
    assert [row.outcome for row in imported(bench, file)] == ["unchanged", "stale"]
    assert list(bench.services.store.scan("decisions/documents/")) == decisions


def test_a_row_finds_its_document_whatever_its_name(bench):
    names = ["closing space ", "tab\tand\nline\r", "bell\a", "'a;=1", '"quoted"', "Νόμος"]
    for name in names:
        bench.put(name, f"The {text_about(AIR)}.")
    file = exported(bench, "review.xlsx", lambda number: {"decision": "approve"})
    found = {row.document: row.outcome for row in imported(bench, file)}
    assert found == dict.fromkeys(map(bench.system.id_of, names), "recorded")


def test_the_export_has_what_needs_review_and_classify_writes_the_same_columns(bench):
    fill(bench, 2)
    corrected(bench, "0001.json", "04")
    bench.put("0001.json", json.dumps({"title": "Amended", "text": f"The {text_about(AIR)}."}))
    bench.system.run("review", "export", "review.csv", "--limit", 1)
    bench.system.run("classify", bench.system.id_of(""), "--output", "all.csv")
    review, everything = ((bench.system.folder / name).read_text() for name in ("review.csv", "all.csv"))
    assert review.splitlines()[0] == everything.splitlines()[0]
    assert ("0000.json" in review, "corrected by ana: 04 Fisheries" in review) == (False, True)
    assert [row.outcome for row in imported(bench, bench.system.folder / "all.csv")] == ["unchanged"] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [("document,labels\na,07\n", "lacks these columns.*revision"), ("", "lacks"), ("PK\3\4", "damaged")],
)
def test_a_file_that_is_no_export_is_explained(bench, tmp_path, content, message):
    (tmp_path / "review.csv").write_text(content)
    with pytest.raises(LexstreamError, match=message):
        imported(bench, tmp_path / "review.csv")
