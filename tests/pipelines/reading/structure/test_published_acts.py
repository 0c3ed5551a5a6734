"""Every published act splits into exactly its articles.

The numbers below were read from each file's text. For XML they are checked against its own elements too.
"""

import re
import textwrap
from functools import cache

import pytest
from lxml import etree

from benchmarks.articles import listed_articles, verdict_on
from lexstream.pipelines.reading import read_document
from tests.support.environment import shared

ARTICLES = {
    "akn4eu_JOIN-2022-19_en.xml": "1-15",
    "akn_32014L0092_en.xml": "1-31",
    "akn_32016R0679_en.xml": "1-99",
    "consolidated-old_31971R2821_en.xhtml": "1-6",
    "consolidated-old_31991R1534_en.xhtml": "1-6 8",
    "consolidated-old_31998F0699_de.html": "2 4-9",
    "consolidated_31958R0001_en.xhtml": "1-8",
    "consolidated_32012R1024_en.xhtml": "1-30",
    "consolidated_32014R1222_en.xhtml": "1-8",
    "formex_32011R1319_en_DOC_2.xml": "1-2",
    "formex_32011R1319_en_DOC_3.xml": "",
    "formex_32011R1319_en_DOC_4.xml": "",
    "formex_32024R0903_en.zip": "1-23",
    "formex_L_202400903EN.000101.fmx.xml": "1-23",
    "formex_L_202400903EN.002601.fmx.xml": "",
    "formex_consolidated_CL2016R0679EN0000020.0001.xml": "1-99",
    "formex_crr_de.xml": "1-4 6 153 520 520a 521",
    "formex_mifid_ii_de.xml": "1-4 46 47 56 90-97",
    "formex_visakodex_de.xml": "1-25 25a 26-51 51a 52-58",
    "oj-act-by-act_32024R0903_en.xhtml": "1-23",
    "oj-act-by-act_32025R1945_en.xhtml": "1-2",
    "oj-act-by-act_32025R2527_en.xhtml": "1-2",
    "oj-plain-classes_31991L0533_en.xhtml": "1-10",
    "oj-plain-classes_31994L0022_en.xhtml": "1-16",
    "oj-prefixed-classes_32013R1123_en.xhtml": "1-3",
    "oj-prefixed-classes_32014R0604_en.xhtml": "1-6",
    "pdf_12016P-TXT_de.pdf": "1-54",
    "pdf_32022R0868_en.pdf": "1-38",
    "pre2004-html_31958R0001_en.html": "1-8",
    "pre2004-html_32001L0029_en.html": "1-15",
    "pre2004-html_32002F0584_de.html": "1 2 9 31 35",
    "pre2004-html_32004L0056_en.html": "1-4",
    "proposal_COM-2025-11_en.html": "1-2",
    "summary_LEGISSUM-230401_1_en.html": "",
    "fek_2020_law4706.pdf": "1-93",
    "fek_A105_2014_cp1253_declared_utf8.html": "1-8",  # two more labels at its end have no text
    "fek_A108_2014_pdf_text.txt": "1-10",
    "fek_A145_1999_ocr_output.txt": "1-7 1-3 1-17 1-19",
    "fek_A274_2001_legacy_font.pdf": "1-7",
    "fek_A54_2008_pd29.pdf": "1-10",
    "fek_A59_2015_law4330.pdf": "1-6",
    "fek_A94_2003_legacy_font.pdf": "1-5 1-28",
    "fek_B433_2018_many_acts.pdf": "",
    "law2690_1999_raptarchis_office.docx": "πρώτο 1-33 δεύτερο τρίτο",  # a law of three, which enacts a code
    "law3242_2004_extract.docx": "5-6",
    "pd27_1986_consolidated_lookalikes.pdf": "1-10 10Α 11-28",
    "ΦΕΚ_A_10_-_24.01.2018.pdf": "sole",
    "de_gii_jfdg.xml": "1-15",
    "uk_nisr_test1.docx": "1-2",
    "uk_clml_6.xml": "6-7",
    "us_uslm_s1014.xml": "1-10",
    "auto_numbering.docx": "1-2",
    "oj2011_32011L0083_en.pdf": "1-35",
    "oj2024_32024L2853_en.pdf": "1-24",
    "oj2024_32024R1689_en.xhtml": "1-113",
    "proposal_52022PC0165_en.pdf": "1-2",
    "site_TXT_32017R2403_en.html": "1-48",
}
XML = [name for name in ARTICLES if name.endswith(".xml") and name.startswith(("akn", "formex"))]
OWN_ARTICLES = (
    "//*[local-name() = 'article' or local-name() = 'ARTICLE']"
    "[not(ancestor::QUOT.S or ancestor::CONS.ANNEX or ancestor::ANNEX)]"
)


def content(name):
    (file,) = shared("data/files").glob(f"*/{name}")
    return file.read_bytes()


@cache
def read(name):
    return read_document(content(name))


def pieces(document, kind="article"):
    return [piece for piece in document.outline.pieces if piece.kind == kind]


def spelled_out(ranges):
    return re.sub(
        r"(\d+)-(\d+)", lambda r: " ".join(map(str, range(int(r[1]), int(r[2]) + 1))), ranges
    ).split()


def letters(text):
    return "".join(filter(str.isalnum, text or "")).lower()


@pytest.mark.parametrize("name", ARTICLES)
def test_an_act_splits_into_exactly_its_articles(name):
    assert [piece.number or "sole" for piece in pieces(read(name))] == spelled_out(ARTICLES[name])


@pytest.mark.parametrize("name", XML)
def test_articles_and_headings_are_those_of_the_markup_even_as_plain_text(name):
    elements = etree.XML(content(name)).xpath(OWN_ARTICLES)
    headings = [element.xpath("string(STI.ART | *[local-name() = 'heading'])") for element in elements]
    as_text = read_document(read(name).text.encode())
    found = [letters(piece.heading) for piece in pieces(read(name))]
    assert len(found) == len(elements)
    if name != "akn_32014L0092_en.xml":  # it sets its headings as paragraphs
        assert found == list(map(letters, headings))
    assert pieces(as_text) == pieces(read(name))


@pytest.mark.parametrize(
    "name", ["formex_mifid_ii_de.xml", "pre2004-html_32004L0056_en.html", "akn_32016R0679_en.xml"]
)
@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda line: f"{line}  \r\n\r\n", id="spaced"),
        pytest.param(lambda line: f"\t{line}\n", id="indented"),
        pytest.param(lambda line: textwrap.fill(line, 72) + "\n", id="wrapped"),
    ],
)
def test_plain_text_splits_alike_however_it_was_saved(name, saved):
    document = read_document("".join(map(saved, read(name).text.split("\n"))).encode())
    assert [piece.number for piece in pieces(document)] == spelled_out(ARTICLES[name])


@pytest.mark.parametrize(
    ("name", "recitals", "annexes", "pages"),
    [
        ("akn_32016R0679_en.xml", 173, 0, 0),
        ("oj2024_32024R1689_en.xhtml", 180, 13, 0),
        ("formex_visakodex_de.xml", 0, 13, 0),
        ("pdf_32022R0868_en.pdf", 63, 0, 44),
        ("oj2011_32011L0083_en.pdf", 67, 2, 25),
        ("oj2024_32024L2853_en.pdf", 64, 1, 22),
    ],
)
def test_recitals_annexes_and_pages_are_all_found(name, recitals, annexes, pages):
    document = read(name)
    assert [number for _, number in document.outline.recitals] == list(range(1, recitals + 1))
    assert (len(pieces(document, "annex")), len(set(document.outline.pages))) == (annexes, pages)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("32013L0050_2013-11-26_en.html.gz", "as listed"),  # a quotation closes in a footnote
        ("32022R0869_2024-04-28_en.html.gz", "as listed"),
        ("32018R1646_2026-02-19_fr.html.gz", "as listed"),  # Article premier bis
        ("32023R2122_2023-10-18_fr.html.gz", "as listed"),  # it quotes far more articles than it has
        ("31994L0022_2018-12-24_en.html.gz", "the rest are dashes"),
        ("32014R0604_2021-06-14_en.html.gz", "only a notice of repeal"),
    ],
)
def test_a_consolidated_text_has_the_articles_that_its_publisher_lists(name, verdict):
    shared("data/versions")
    assert verdict_on(name, listed_articles()[name]) == verdict
