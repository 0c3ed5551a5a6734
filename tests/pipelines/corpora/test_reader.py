import csv
import gzip
import io
import json
import unicodedata
from collections import Counter

import pyarrow
import pyarrow.parquet
import pytest

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.errors import CorpusError

ROWS = [
    {
        "text": 'The "régime" of cod, and of sprat;\nwith the rest.',
        "labels": [["Fish", "Quotas, fees"], ["Trade"]],
    },
    {"text": "The duty on the import of steel and of iron.", "labels": [["Trade", "Duties"]]},
]
CELLS = [[ROWS[0]["text"], "Fish > Quotas, fees | Trade"], [ROWS[1]["text"], "Trade>Duties"]]


def lines(rows):
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def sheet(rows, separator=","):
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows(rows)
    return written.getvalue()


def parquet(columns, metadata=None):
    written = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), written)
    return written.getvalue()


@pytest.fixture
def read(tmp_path):
    def read_files(*contents):
        paths = [tmp_path / f"corpus{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_corpus(paths)

    return read_files


TABLE = [["text", "labels"], *CELLS]
FORMS = {
    "gzip": gzip.compress(lines(ROWS).encode()),
    "bom and blank lines": "\ufeff\r\n" + lines(ROWS).replace("\n", "\r\n\r\n"),
    "array": json.dumps(ROWS, indent=2),
    "nfd": unicodedata.normalize("NFD", lines(ROWS)),
    "csv": sheet(TABLE),
    "semicolons": sheet(TABLE, ";"),
    "unicode text from Excel": sheet(TABLE, "\t").encode("utf-16"),
    "windows-1252": sheet(TABLE).encode("cp1252"),
    "header case": sheet([[" Text", "LABEL "], *CELLS]),
    "title and empty rows": sheet([["Laws, by topic"], [], TABLE[0], ["", ""], CELLS[0], [], CELLS[1]], ";"),
    "other columns": sheet(
        [["", "Labels", "Note", "Text"], *(["1", cell, "x", text] for text, cell in CELLS)]
    ),
    "lists from pandas": sheet([TABLE[0], *([row["text"], repr(row["labels"])] for row in ROWS)]),
    "parquet": parquet({name: [row[name] for row in ROWS] for name in ("text", "labels")}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_keeping_a_corpus_gives_the_same_rows(read, form):
    rows = read(FORMS[form])
    assert rows == read(lines(ROWS))
    assert (rows[0].language, rows[0].labels) == ("en", [("Fish", "Quotas, fees"), ("Trade",)])


def test_levels_may_have_a_column_each(read):
    rows = read("text,Level 2,Level 1\nThe cod,Quotas,Fish\nThe steel,,Trade\n")
    assert [row.labels for row in rows] == [[("Fish", "Quotas")], [("Trade",)]]


def test_a_text_may_be_longer_than_the_csv_modules_default(read):
    assert len(read(sheet([TABLE[0], ["the law " * 50_000, "Fish"]]))[0].text) == 400_000


def test_numbered_labels_get_their_names_from_hugging_face_metadata(read):
    names = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["Fish", "Trade"]}}}})}
    assert read(parquet({"text": ["The duty"], "label": [1]}, names))[0].labels == [("Trade",)]


def test_a_flat_list_is_several_labels_and_says_so(read, caplog):
    assert read(lines([{"text": "The cod", "labels": ["Fish", "Trade"]}]))[0].labels == [
        ("Fish",),
        ("Trade",),
    ]
    assert "read as two labels" in caplog.text


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def test_folders_are_labels_and_a_document_in_two_has_both(tmp_path):
    cod = "The quota of cod"
    files = {
        "Fish/Quotas/a.txt": cod,
        "Trade/b.html": f"<p>{cod}</p>",
        "Trade/c": "The duty",
        "Trade/.DS_Store": "",
    }
    write_files(tmp_path, files)
    labels = {row.text: row.labels for row in read_corpus([tmp_path])}
    assert labels == {cod: [("Fish", "Quotas"), ("Trade",)], "The duty": [("Trade",)]}


def test_outer_folders_may_be_splits(tmp_path):
    write_files(tmp_path, {"test/Fish/a.txt": "The cod", "Train/Trade/a.txt": "The duty"})
    assert {row.split: row.labels for row in read_corpus([tmp_path])} == {
        "test": [("Fish",)],
        "train": [("Trade",)],
    }


def test_an_unreadable_document_in_a_folder_is_named(tmp_path):
    write_files(tmp_path, {"Fish/a.txt": ""})
    with pytest.raises(CorpusError, match=r"Fish/a\.txt: The file is empty"):
        read_corpus([tmp_path])


def test_a_row_keeps_its_split_as_the_corpus_grows(read):
    rows = [{"text": f"The act {number}", "language": "en", "labels": "Fish"} for number in range(2000)]
    before, after = read(lines(rows[:100])), read(lines(reversed(rows)))
    assert [(row.id, row.split) for row in before] == [(row.id, row.split) for row in after[::-1][:100]]
    assert Counter(row.split for row in after) == pytest.approx(
        {"train": 1600, "validation": 200, "test": 200}, 0.2
    )


def test_translations_share_a_split_across_files(read):
    english = [{"id": number, "text": "The act", "language": "en", "labels": "Fish"} for number in range(60)]
    german = [row | {"text": "Das Gesetz", "language": "de"} for row in english]
    german[:30] = [row | {"split": "Dev"} for row in german[:30]]
    splits = [row.split for row in read(lines(english), lines(german))]
    assert splits[:60] == splits[60:]
    assert set(splits[:30]) == {"validation"} != set(splits[30:60])


def test_an_id_in_two_splits_is_held_out_with_a_warning(read, caplog):
    rows = read(lines([ROWS[0] | {"id": "a", "split": "train"}, ROWS[1] | {"id": "a", "split": "test"}]))
    assert [row.split for row in rows] == ["test", "test"]
    assert "several splits" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no rows"),
        ("text,labels\n", "holds no rows"),
        ("law,subject\nThe cod,Fish\n", "no header row with the columns `text` and `labels`"),
        ("text,labels,Labels\nThe cod,Fish,Trade\n", "several columns named"),
        ("Title\ntext,labels\nThe cod,Fish\nThe sprat,\n", "line 4: `labels` is missing"),
        ("text,labels\nCod, and sprat,Fish\n", "line 2: it has 3 cells"),
        ('text,labels\n"The cod,Fish\nThe sprat,Fish\n', "line 2: a quote is not closed"),
        ("text,labels\nThe cod,Fish >\n", "line 2: the label 'Fish >' has an empty level"),
        ('text,labels\nThe cod,"[[""Fish""]"\n', "line 2: the labels .* look like a list"),
        ("text,level1,level2\nThe cod,,Quotas\n", "line 2: level 2 is filled in"),
        ("text,labels,split\nThe cod,Fish,later\n", "line 2: the split 'later'"),
        ("text,labels,language\nThe cod,Fish,Klingon\n", "line 2: 'Klingon'"),
        ("// exported\n" + lines(ROWS), "line 1, column 1: not valid JSON"),
        (lines(ROWS)[:-9], "line 2, column .*not valid JSON"),
        (lines([{"labels": "Fish"}]), "line 1: `text` is missing"),
        (lines([{"text": "The cod", "labels": [[7.4]]}]), "line 1: a label's name must be text"),
        (FORMS["gzip"][:-12], "ended before"),
        (FORMS["parquet"][:-12], "truncated or damaged"),
        (parquet({"law": ["The cod"]}), "needs the columns .* has law"),
        (b"PK\x03\x04", "Save the sheet as CSV"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_corpus_is_an_error_that_names_the_file_and_the_cause(read, content, cause):
    with pytest.raises(CorpusError, match=f"corpus0: .*{cause}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CorpusError, match=r"absent\.csv: No such file"):
        read_corpus([tmp_path / "absent.csv"])


def test_a_row_that_two_files_hold_counts_once(tmp_path):
    (tmp_path / "all.jsonl").write_text(lines(ROWS))
    (tmp_path / "some.jsonl").write_text(lines(ROWS[1:]))
    assert read_corpus([tmp_path / "all.jsonl", tmp_path / "some.jsonl"]) == read_corpus(
        [tmp_path / "all.jsonl"]
    )
