import gzip
import json

import pyarrow.parquet
import pytest

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.corpora.greek_legal_code import POSITION_CODE, read_rows, recognises
from lexstream.pipelines.errors import CorpusError
from tests.support.environment import shared
from tests.support.greek_legal_code import write_parquet_sample

TRAIN = "train-00000-of-00001.parquet"


@pytest.fixture
def zenodo():
    return shared("data/glc-sample")


@pytest.fixture
def hub(tmp_path):
    return write_parquet_sample(tmp_path)


def by_id(paths):
    return sorted(read_corpus(paths), key=lambda row: row.id)


def test_zenodos_files_give_whole_paths_and_their_splits(zenodo):
    rows = by_id(sorted(zenodo.glob("*.jsonl")))

    assert [row.split for row in rows] == ["test"] * 2 + ["train"] * 2 + ["validation"] * 2
    assert rows[1].labels == [("ΔΙΟΙΚΗΤΙΚΗ ΝΟΜΟΘΕΣΙΑ", "ΝΟΜΑΡΧΙΕΣ", "ΠΕΡΙ ΝΟΜΑΡΧΩΝ")]
    assert {row.language for row in rows} == {"el"}


@pytest.mark.parametrize("pattern", ["subject/*", "volume/*", "chapter", None])
def test_hugging_faces_files_give_the_same_rows(zenodo, hub, pattern):
    assert by_id(sorted(hub.glob(pattern)) if pattern else [hub]) == by_id([zenodo])


def test_a_gzipped_copy_with_a_byte_order_mark_and_crlf_gives_the_same_rows(zenodo, tmp_path):
    copy = tmp_path / "train.jsonl.gz"
    copy.write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + (zenodo / "train.jsonl").read_bytes().replace(b"\n", b"\r\n"))
    )
    assert by_id([copy]) == by_id([zenodo / "train.jsonl"])


def test_position_codes_are_stripped_and_citations_kept(zenodo):
    text = " ".join(row["text"] for row in read_rows(zenodo))
    assert not any(code in text for code in ("15.Λ.β", "2.Α.α", "2.Γ.α"))
    assert all(citation in text for citation in ("Ν.Δ.794", "Άρθρ.13-19", "Ν. 1418/1984"))


def test_every_code_of_the_catalogue_would_be_stripped():
    tree = json.loads(shared("data/taxonomies/glc_tree.json").read_bytes())
    codes = [code for leaf in tree["paths"] for code in leaf["codes"]]
    assert len(codes) > 2_000
    assert [code for code in codes if not POSITION_CODE.fullmatch(f"{code}.3")] == []


def test_other_corpora_are_not_taken_for_it():
    assert not recognises(shared("data/corpora/greek_articles.jsonl.gz"))


def test_a_row_without_a_subject_is_named(zenodo, tmp_path):
    broken = tmp_path / "train.jsonl"
    first = (zenodo / "train.jsonl").read_bytes().splitlines()[0]
    broken.write_bytes(first + b'\n{"text": "x", "volume": "a", "chapter": "b"}')
    with pytest.raises(CorpusError, match=r"train.jsonl, line 2: 'subject' is missing"):
        read_corpus([broken])


def test_a_missing_level_is_named(hub):
    (hub / "chapter" / TRAIN).unlink()
    with pytest.raises(CorpusError, match=r"chapter.*is missing"):
        read_corpus([hub / "subject" / TRAIN])


def test_levels_whose_rows_do_not_align_are_refused(hub):
    table = pyarrow.parquet.read_table(hub / "volume" / TRAIN)
    pyarrow.parquet.write_table(table.take([1, 0]), hub / "volume" / TRAIN)
    with pytest.raises(CorpusError, match="do not hold the same documents"):
        read_corpus([hub / "subject" / TRAIN])


@pytest.mark.parametrize("blank", ["", " \n", " 15.Λ.β.3 ", None])
def test_a_blank_text_is_left_out_of_either_form_and_the_others_keep_their_ids(zenodo, hub, caplog, blank):
    first, second = (zenodo / "train.jsonl").read_text(encoding="utf-8").splitlines()
    lines = hub / "train.jsonl"
    lines.write_text(f"{json.dumps(json.loads(first) | {'text': blank})}\n{second}", encoding="utf-8")
    for file in hub.glob(f"*/{TRAIN}"):
        table = pyarrow.parquet.read_table(file)
        texts = pyarrow.array([blank, table["text"][1].as_py()])
        pyarrow.parquet.write_table(table.set_column(0, "text", texts), file)

    assert by_id([lines]) == by_id([hub / "subject" / TRAIN]) == by_id([zenodo / "train.jsonl"])[1:]
    assert caplog.text.count("document 1 has no text") == 2
