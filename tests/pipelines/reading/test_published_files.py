"""Real files, as the Publications Office and the National Printing House publish them."""

import re
from datetime import date
from functools import cache

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import NeedsOcrError
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.schemas.documents import Limits
from tests.pipelines.reading.builders import rejection
from tests.support.environment import program, shared

METADATA_ONLY = re.compile(r"\.doc\.|\.toc\.|DOC_1")
FURNITURE = re.compile(
    r"[►▼◄∆µ\x00-\x08\x0b-\x1f\xad\ufffd]|<\w+>|PAGEREF|PoliceNET|Avis juridique|Toggle navigation|ISSN 1977"
    r"|documentation tool|Dokumentationsquelle|ΕΦΗΜΕΡΙ|ΤΥΠΟΓΡΑΦΕΙΟ|Καποδιστρίου 34|Digitally signed"
    r"|EN Official Journal|Union C 202/|[À-ÖØ-öø-þ]{4}|[^\W\d]−\n|\*\d{17}\*"
)


def files():
    return sorted(file for folder in ("eu", "greek") for file in shared(f"data/files/{folder}").iterdir())


def content(part_of_name):
    (file,) = [file for file in files() if part_of_name in file.name]
    return file.read_bytes()


@cache
def read(part_of_name):
    return read_document(content(part_of_name))


def readable_names():
    return [
        file.name for file in files() if not METADATA_ONLY.search(file.name) and "scanned" not in file.name
    ]


def test_every_file_gives_text_that_opens_with_its_title_and_has_no_furniture():
    for name in readable_names():
        document = read(name)
        assert document.title and document.text.startswith(document.title), name
        assert FURNITURE.findall(document.text) == [], name
        assert (document.coverage, document.warnings) == (1.0, []), name


def test_every_file_has_its_language():
    greek = {file.name for file in files() if file.parent.name == "greek"}
    for name in readable_names():
        assert read(name).language == ("el" if name in greek else "de" if "_de." in name else "en"), name


def test_a_celex_number_in_the_name_is_found_in_the_content():
    numbered = {
        name: found[1] for name in readable_names() if (found := re.search(r"_(3\d{4}\w\d{4})_", name))
    }
    annexes = {name for name in numbered if re.search("DOC_[34]", name)}
    assert len(numbered) > 20
    for name in numbered.keys() - annexes:
        assert (read(name).celex, read(name).jurisdiction) == (numbered[name], "EU"), name


def test_files_of_metadata_are_rejected_as_such():
    codes = [rejection(file.read_bytes()).code for file in files() if METADATA_ONLY.search(file.name)]
    assert codes == ["metadata_only"] * 4


@pytest.mark.parametrize(
    ("name", "published", "title_end"),
    [
        ("act_32024R0903", date(2024, 3, 22), "(Interoperable Europe Act)"),
        ("32024R0903_en.zip", date(2024, 3, 22), "(Interoperable Europe Act)"),
        ("31991L0533", date(1991, 10, 18), "(91/533/EEC)"),
        ("32001L0029", date(2001, 6, 22), "in the information society"),
        ("31971R2821", date(1971, 12, 29), "concerted practices"),
        ("32022R0868", date(2022, 6, 3), "(Text with EEA relevance)"),
        ("law4706", date(2020, 7, 17), "και άλλες διατάξεις."),
        ("pdf_text", date(2014, 5, 6), "Paracentrotus lividus."),
    ],
)
def test_the_date_and_the_whole_title_are_found(name, published, title_end):
    assert read(name).published == published
    assert read(name).title.endswith(title_end)


def test_subject_metadata_stays_out_of_the_text():
    assert b"Industrial and commercial property" in content("32001L0029")
    assert "Industrial and commercial property" not in read("32001L0029").text


def test_xhtml_and_zipped_formex_give_the_same_words_and_top_label():
    documents = [read("act_32024R0903"), read("32024R0903_en.zip")]
    xhtml, formex = (set(re.findall(r"[a-z]{3,}", document.text.lower())) for document in documents)
    first, second = Classifier(Bundle.open(BUILT_IN / "eu-directory")).classify(documents)
    assert xhtml == formex
    assert first.ranking[0][0].id == second.ranking[0][0].id


def test_words_are_neither_glued_nor_left_broken():
    assert "Richtlinie 2014/65/EU des Europäischen" in read("mifid").title
    assert "COUNCIL of 27 April 2016 on the" in read("akn_32016R0679").title
    assert "Κώδικα Φορολογίας Εισοδήματος και άλλες" in read("law4330").title
    assert "του Συμβουλίου, μέτρα" in read("law4706").title
    assert "nonpersonal" not in read("32022R0868").text
    assert "αρμόδια Διεύθυνση" in read("cp1253").text


def test_a_sentence_runs_on_over_the_masthead_and_the_next_header():
    assert "η παροχή των υπηρεσιών του Δήμου" in read("many_acts").text
    assert "καθώς και όταν παύουν" in read("2003_legacy").text


def test_columns_read_in_order():
    articles = [int(number) for number in re.findall(r"^Άρθρο (\d+)$", read("pd29").text, re.MULTILINE)]
    assert articles == list(range(1, 11))


def test_only_issues_with_several_acts_have_parts():
    counts = {name: len(read(name).acts) for name in readable_names() if read(name).acts}
    assert counts == {
        "fek_B433_2018_many_acts.pdf": 7,
        "fek_A145_1999_ocr_output.txt": 5,
        "fek_A274_2001_legacy_font.pdf": 2,
        "fek_A94_2003_legacy_font.pdf": 2,
    }


def test_each_part_runs_from_its_number_to_its_signature():
    document = read("many_acts")
    texts = [document.text[act.start : act.end] for act in document.acts]
    assert [text.partition("\n")[0][-3:] for text in texts] == [f"({number})" for number in range(1, 8)]
    assert all(text.splitlines()[-2] in ("Ο Δήμαρχος", "Ο Πρόεδρος") for text in texts)
    assert document.acts[0].title.endswith("του Δήμου Μαρκοπούλου Μεσογαίας.")


@pytest.mark.parametrize("name", ["1986_scanned", "1999_scanned"])
def test_scans_ask_for_ocr_even_with_a_barcode_as_their_text(name):
    with pytest.raises(NeedsOcrError, match="12 of the PDF's 12 pages"):
        read_document(content(name))


def test_tesseract_reads_a_scanned_gazette_within_the_budget():
    program("tesseract")
    document = read_document(content("1999_scanned"), Limits(ocr_pages=1), ocr=tesseract)
    assert "Εσωτερικός κανονισμός Κλινικών" in document.text
    assert (document.language, document.jurisdiction) == ("el", "GR")
    assert document.coverage == pytest.approx(1 / 12)
    assert [warning.code for warning in document.warnings] == ["ocr", "ocr_budget"]


def test_a_file_cut_in_half_is_rejected():
    names = [name for name in readable_names() if not name.endswith(".txt") and "cp1253" not in name]
    for name in names:
        data = content(name)
        assert rejection(data[: len(data) // 2]).code == "corrupt", name


def test_no_file_from_the_gazette_passes_for_eu_law():
    names = [name for name in readable_names() if name.startswith("fek_")]
    assert {name: read(name).jurisdiction for name in names} == dict.fromkeys(names, "GR")
