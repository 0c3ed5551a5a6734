"""Corpora as other tools save them."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.corpora.sheets import write_sheet
from lexstream.pipelines.corpora.summary import summarise
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import shared

FISH, TAX = "http://example.org/fish", "http://example.org/tax"


def saved(*names):
    return read_corpus([shared(f"data/corpora-as-saved/{name}") for name in names])


def labels_in(tmp_path, content, name="corpus.csv"):
    (tmp_path / name).write_text(content)
    return [[" > ".join(path) for path in row.labels] for row in read_corpus([tmp_path / name])]


def cells(*labels):
    return "text,labels\n" + "".join(f'The act {n},"{cell}"\n' for n, cell in enumerate(labels))


@pytest.mark.parametrize("name", ["row-per-label.csv", "hash-joined.csv"])
def test_several_labels_are_read_however_they_are_saved(name):
    rows = saved(name)
    assert rows == saved("row-per-document.csv")
    assert (len(rows), sum(len(row.labels) for row in rows)) == (60, 90)


def test_rows_for_each_label_are_joined_when_the_ids_number_the_rows(tmp_path):
    content = "id,text,label\n1,The cod,Fish\n2,The cod,Trade\n3,The duty,Trade\n"
    assert labels_in(tmp_path, content) == [["Fish", "Trade"], ["Trade"]]


def test_vectors_are_refused():
    with pytest.raises(CorpusError, match=r"line 1: .* vector of 0 and 1"):
        saved("multi-hot.jsonl")


@pytest.mark.parametrize("vector", ["[0. 1. 0.]", "0,1,0", "0 1", "[False, True]", "0|1|0"])
def test_vectors_in_a_cell_are_refused(tmp_path, vector):
    with pytest.raises(CorpusError, match="vector of 0 and 1"):
        labels_in(tmp_path, cells(vector, vector))


def test_classes_may_be_numbers(tmp_path):
    assert labels_in(tmp_path, cells("0", "1", "[0, 1]", "10")) == [["0"], ["1"], ["0", "1"], ["10"]]


def test_a_vector_whose_classes_are_named_is_read(tmp_path):
    names = {"info": {"features": {"labels": {"feature": {"names": ["Fish", "Tax", "Trade"]}}}}}
    table = pyarrow.table(
        {"text": ["The duty"], "labels": [[0, 1, 1]]}, metadata={"huggingface": json.dumps(names)}
    )
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert read_corpus([tmp_path / "a.parquet"])[0].labels == [("Tax",), ("Trade",)]


@pytest.mark.parametrize("sign", [",", ", ", " / ", "+", " & ", "::", " "])
def test_labels_may_be_joined_by_any_sign(tmp_path, sign, caplog):
    assert labels_in(tmp_path, cells("Fish", "Trade", f"Fish{sign}Trade"))[2] == ["Fish", "Trade"]
    assert "separating labels" in caplog.text


def test_a_sign_inside_a_name_splits_nothing(tmp_path):
    names = [
        "Food",
        "Food, drink and tobacco",
        "Tax",
        "Tax/VAT",
        "Air",
        "Transport",
        "Air Transport",
        "Sea law",
    ]
    assert labels_in(tmp_path, cells(*names)) == [[name] for name in names]


def test_numbered_columns_that_share_their_names_are_no_levels(tmp_path):
    content = "text,label1,label2\nThe cod,Fish,Tax\nThe duty,Tax,Trade\nThe port,Trade,Fish\nThe eel,Fish,\n"
    assert labels_in(tmp_path, content) == [["Fish", "Tax"], ["Tax", "Trade"], ["Trade", "Fish"], ["Fish"]]


def test_a_quote_in_unquoted_tsv_swallows_no_rows():
    rows = saved("leading-quote.tsv")
    assert len(rows) == 36
    assert rows[4].text.startswith('"The Minister')


@pytest.mark.parametrize(
    ("trained", "tested", "warnings"),
    [("same-text-two-ids.jsonl", "same-text-two-ids.jsonl", 1), ("ids-train.csv", "ids-test.csv", 0)],
)
def test_evaluate_knows_a_training_document_by_its_text(tmp_path, trained, tested, warnings):
    bundle = train_bundle(load_recipe("linear"), saved(trained), tmp_path / "model")
    told = evaluate(bundle, saved(tested), "test" if warnings else "all").warnings
    assert sum("was trained on" in warning for warning in told) == warnings


def test_short_titles_take_the_language_of_their_corpus(tmp_path):
    assert {row.language for row in saved("short-titles.csv")} == {"en"}
    titles = ["Gesetz über die Fischerei", "Verordnung über den Zoll", "Steuergesetz", "Transport", "Νόμος"]
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(f"{title},Law\n" for title in titles))
    assert [row.language for row in read_corpus([tmp_path / "a.csv"])] == ["de"] * 4 + ["el"]


def test_files_that_number_their_own_rows_keep_their_splits(tmp_path):
    for split in ("train", "test"):
        (tmp_path / split).write_text(f"id,split,text,label,language\n0,{split},The {split} act,Fish,en\n")
    assert [row.split for row in read_corpus([tmp_path / "train", tmp_path / "test"])] == ["train", "test"]


def test_the_summary_says_what_was_understood():
    rows = saved("row-per-label.csv")
    rows[0].language, rows[1].labels = "de", []
    told = summarise(rows, ["en"])
    assert "Documents: 58 " in told
    assert "Labels:    3, 1.5 a document" in told
    assert "Languages: en (58)" in told
    assert "Left out:  1 without a label, 1 in other languages" in told
    assert "repeat a training text" not in told
    assert "repeat a training text" in summarise(saved("same-text-two-ids.jsonl"))


def test_a_small_corpus_may_hold_out_only_the_rows_that_say_so(tmp_path):
    (tmp_path / "a.csv").write_text(
        "text,label,split\nThe eel,Fish,test\n" + "".join(f"The act {n},Fish,\n" for n in range(40))
    )
    assert [row.split for row in read_corpus([tmp_path / "a.csv"], train_all_below=50)] == ["test"] + [
        "train"
    ] * 40
    assert "validation" in {row.split for row in read_corpus([tmp_path / "a.csv"], train_all_below=41)}


def test_a_sheet_of_documents_to_label_may_come_back_partly_filled_in(tmp_path):
    write_sheet(
        tmp_path / "a.xlsx",
        ["labels", "suggested", "text"],
        [["Fish", "Tax", "The cod"], ["", "Tax", "The duty"]],
    )
    assert [(row.text, row.labels) for row in read_corpus([tmp_path / "a.xlsx"])] == [
        ("The cod", [("Fish",)])
    ]


SUBJECTS = json.dumps({"text": '"The" cod', "subjects": [{"uri": FISH, "label": "fish"}, {"uri": TAX}]})
ANNIF = {
    "short texts": {"corpus": f'"The" cod\t<{FISH}> <{TAX}>\n'},
    "csv": {"corpus": f'document_id,text,subject_uris\n1,"""The"" cod",<{FISH}> {TAX}\n'},
    "json lines": {"corpus": SUBJECTS},
    "full texts": {
        "corpus/a.txt": '"The" cod',
        "corpus/a.tsv": f"<{FISH}>\tfish\n<{TAX}>\ttax\n",
        "corpus/b.txt": "x",
    },
    "keys": {"corpus/a.txt": '"The" cod', "corpus/a.key": f"{FISH}\n{TAX}\n"},
    "json files": {"corpus/a.json": SUBJECTS},
}


@pytest.mark.parametrize("form", ANNIF)
def test_annifs_formats_are_read(tmp_path, form):
    for name, content in ANNIF[form].items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    [row] = read_corpus([tmp_path / "corpus"])
    assert (row.text.strip(), row.labels) == ('"The" cod', [(FISH,), (TAX,)])


@pytest.mark.parametrize("mark", [-1, -1.0, "-1", "-1.0", " -1 ", -100, [-1], [[-1]], "[-1]"], ids=repr)
def test_a_row_marked_as_unlabelled_is_left_out(tmp_path, caplog, mark):
    rows = [{"text": f"The act {n}", "label": label} for n, label in enumerate([0, mark, 1.0, []])]
    assert labels_in(tmp_path, "\n".join(map(json.dumps, rows)), "corpus.jsonl") == [["0"], ["1"], []]
    assert "left out 1 rows that are marked as unlabelled" in caplog.text


def test_a_level_marked_as_unlabelled_ends_the_path(tmp_path):
    content = "text,level 1,level 2\nThe cod,Fish,Quotas\nThe net,Fish,-1\nThe fee,-1,-1\n"
    assert labels_in(tmp_path, content) == [["Fish > Quotas"], ["Fish"]]


@pytest.mark.parametrize(("names", "label"), [([], "0"), (["Fish"], "Fish")])
def test_parquet_rows_marked_as_unlabelled_are_left_out(tmp_path, names, label):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": names}}}})}
    table = pyarrow.table({"text": ["The cod", "The fee"], "label": [0, -1]}, metadata=metadata)
    pyarrow.parquet.write_table(table, tmp_path / "corpus.parquet")
    assert [row.labels for row in read_corpus([tmp_path / "corpus.parquet"])] == [[(label,)]]


@pytest.mark.parametrize(
    "row", ["Die Gebühr,Fees ".encode() + b"\xa7", "The cod,Pêche".encode().decode("cp1252").encode()]
)
def test_a_garbled_corpus_is_an_error_that_names_the_file_and_the_line(tmp_path, row):
    (tmp_path / "corpus.csv").write_bytes(b"text,labels\nThe net,Fish\n" + row + b"\n")
    with pytest.raises(CorpusError, match=r"corpus\.csv: line 3: The text is garbled .* stray byte"):
        read_corpus([tmp_path / "corpus.csv"])
