import gzip
import json
import quopri
import unicodedata
import zipfile

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Limits
from tests.pipelines.reading.builders import (
    ENGLISH,
    GREEK,
    akoma_ntoso,
    doc,
    docx,
    formex,
    html,
    odt,
    paragraphs,
    rejection,
    rtf,
    signed,
    zipped,
)

ACCENTED = f"{ENGLISH}\nThe régime of the Côte d’Azur — a “façade” of € 5 — applies in Württemberg."
GERMAN = "Verordnung über Gebühren\nFür die Prüfung der Anträge werden Gebühren gemäß Absatz 2 erhoben."
SHIFTED_GREEK = str.maketrans("ζηθικλμνξοπρςστυφχψω", "δεζηθικλμνπξοζηπθρςσ")  # as a bad character map does
SAVINGS = {
    "bom": lambda text, _: text.encode("utf-8-sig"),
    "utf-16": lambda text, _: text.encode("utf-16"),
    "utf-16-be": lambda text, _: f"\ufeff{text}".encode("utf-16-be"),
    "windows": lambda text, code_page: text.encode(code_page),
    "nfd": lambda text, _: unicodedata.normalize("NFD", text).encode(),
    "crlf": lambda text, _: text.replace("\n", "\r\n").encode(),
    "cr": lambda text, _: text.replace("\n", "\r").encode(),
    "gzip": lambda text, _: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("text", "code_page"),
    [(ACCENTED, "cp1252"), (GERMAN, "cp1252"), (GREEK, "cp1253")],
    ids=["en", "de", "el"],
)
def test_a_text_is_the_same_however_it_is_saved(saving, text, code_page):
    page = html(paragraphs(text), '<meta charset="utf-8">').decode()
    act = '<?xml version="1.0" encoding="UTF-8"?>' + formex(paragraphs(text, "<P>", "</P>")).decode()
    for source in (text, page, act, json.dumps({"text": text}, ensure_ascii=False)):
        assert read_document(SAVINGS[saving](source, code_page)).text == text


def test_a_text_gets_the_same_labels_however_it_is_saved():
    documents = [read_document(save(ACCENTED, "cp1252")) for save in SAVINGS.values()]
    first, *others = Classifier(Bundle.open(BUILT_IN / "eu-directory")).classify(documents)
    assert first.labels
    assert all(
        [label.id for label in other.labels] == [label.id for label in first.labels] for other in others
    )


def test_plain_text_stays_as_it_is():
    text = f"{ENGLISH}\n\n  (a) 3 < 4 & *all* other\tcases;\n\n\n[1] EUR-Lex | note"
    document = read_document(text.encode())
    assert (document.text, document.title) == (text, "Regulation on the licensing of fishing vessels")


def test_a_text_of_one_long_line_has_no_title():
    assert read_document(ENGLISH.replace("\n", " ").encode() * 10).title is None


def test_the_callers_language_overrides_detection():
    assert read_document(ENGLISH.encode(), language="de").language == "de"


def test_a_page_saved_from_eur_lex_gives_the_act_alone():
    page = html(
        '<header><p>Access to European Union law</p></header><div id="MainContent">'
        '<div id="PPClass_Contents"><dl class="NMetadata"><dd>04.10 Fisheries</dd></dl></div>'
        f'<div id="PP4Contents"><div id="document1">{paragraphs(ENGLISH)}'
        '<a class="linkToTop" href="#document1">Top</a></div></div></div><footer>Cookies</footer>',
        '<meta name="WT.z_docID" content="32024R0001"><script>var x = "<p>menu</p>";</script>'
        '<meta property="eli:date_publication" content="2024-01-05">',
    )
    document = read_document(page)
    assert (document.text, document.celex, str(document.published)) == (ENGLISH, "32024R0001", "2024-01-05")


def test_a_eur_lex_page_without_the_act_is_metadata_only():
    page = html(
        '<div id="PPClass_Contents"><p>Fisheries</p></div>', '<meta name="WT.z_docID" content="32024R0001">'
    )
    assert rejection(page).code == "metadata_only"


def test_a_page_saved_as_a_single_file_is_read():
    archive = (
        b"From: <Saved by Blink>\r\nContent-Type: multipart/related;\r\n"
        b'\tboundary="--B--"\r\n\r\n\r\n----B--\r\n'
        b"Content-Type: text/html\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n%s\r\n----B--\r\n"
        b"Content-Type: text/css\r\n\r\np {}\r\n----B----\r\n"
    )
    assert read_document(archive % quopri.encodestring(html(paragraphs(GREEK)))).text == GREEK


def test_an_ordinary_pages_title_is_its_heading_or_else_its_windows():
    window = "<title>The act on cod fishing</title>"
    assert read_document(html("<p>Print</p><h1>Cod act</h1><p>The text.</p>", window)).title == "Cod act"
    assert read_document(html("<p>The text.</p>", window)).text == "The act on cod fishing\nThe text."


def test_blocks_part_words_and_inline_markup_does_not():
    body = "<table><tr><td>cod</td><td>her<b>ring</b><br>sprat</td></tr></table><p>CO<sub>2</sub>\nlimit</p>"
    assert read_document(html(body)).text.split() == ["cod", "herring", "sprat", "CO2", "limit"]


@pytest.mark.parametrize(
    "page",
    [
        "<pre>Cod act\nThe quota is shared.</pre>",
        '<div style="white-space: pre-wrap">Cod act\nThe quota is shared.</div>',
        '<h2><button class="accordion-button">Cod act</button></h2><p>The quota is shared.</p>',
        '<p>Cod act</p><p class="hidden">Menu</p><div class="hidden md:block">The quota is shared.</div>',
        "<center><b>Cod act</b></center>The quota is shared.",
    ],
)
def test_a_page_has_the_lines_that_a_browser_shows(page):
    assert read_document(page.encode()).text == "Cod act\nThe quota is shared."


@pytest.mark.parametrize(
    "tags", ["<p><font>", "<p><font><b>", "<br><b>", "<div>", "<li><i>", "<center>", "<pre>"]
)
def test_an_old_page_that_closes_nothing_is_read_whole(tags):
    lines = [f"The quota of vessel {number} is ten tonnes." for number in range(3000)]
    assert read_document(html("".join(tags + line for line in lines))).text.split("\n") == lines


@pytest.mark.parametrize("block", ["p", "li", "dd", "td"])
def test_a_hidden_block_that_is_left_open_does_not_hide_the_next(block):
    body = f"<{block} hidden><font><b>Menu<{block}><font>The act<{block}><font>On cod."
    assert read_document(html(body)).text.split() == ["The", "act", "On", "cod."]


def test_what_a_reader_would_not_see_stays_out():
    unseen = '<nav>Home</nav><p hidden>A</p><p style="display: none">B</p><style>p {}</style><!-- C -->'
    assert read_document(html(unseen + paragraphs(ENGLISH))).text == ENGLISH


def test_an_ordinary_page_without_its_end_gets_a_warning():
    document = read_document(html(paragraphs(ENGLISH))[:-30])
    assert [warning.code for warning in document.warnings] == ["maybe_truncated"]


def test_consolidation_marks_stay_out():
    body = "<p>The fee is ►M2 ten ◄ euro.</p><p>▼M1 —————</p><p>▼B</p><p>It is due in May.</p>"
    assert (
        read_document(html(body)).text.split()
        == read_document(b"The fee is ten euro. It is due in May.").text.split()
    )


def test_formex_notes_leave_their_sentence_whole():
    act = formex("<P>Having regard to the opinion<NOTE><P>OJ C 1.</P></NOTE>of the Committee</P>")
    assert read_document(act).text == "Having regard to the opinion of the Committee\n(*) OJ C 1."


def test_zipped_formex_is_read_in_the_order_of_publication():
    members = {
        "DOC_10": formex("<P>Second annex</P>", "ANNEX", "0001.0002"),
        "DOC_11.tif": b"II*\0",
        "DOC_2": formex("<P>The act itself</P>"),
        "DOC_3": formex("<P>First annex</P>", "ANNEX", "0001.0001"),
    }
    assert read_document(zipped(members)).text == "The act itself\nFirst annex\nSecond annex"


def test_akoma_ntoso_keywords_stay_out():
    meta = "<meta><classification><keyword>fisheries</keyword></classification></meta>"
    assert read_document(akoma_ntoso(f"<act>{meta}{paragraphs(ENGLISH)}</act>")).text == ENGLISH
    assert rejection(akoma_ntoso(f"<act>{meta}</act>")).code == "metadata_only"


def test_word_runs_join_and_deleted_text_and_field_codes_stay_out():
    runs = (
        "<w:r><w:t>Fish</w:t></w:r><w:r><w:t>ing</w:t><w:tab/><w:instrText>PAGE</w:instrText></w:r>"
        "<w:del><w:r><w:delText>boats</w:delText></w:r></w:del><w:ins><w:r><w:t>vessels</w:t></w:r></w:ins>"
    )
    assert read_document(docx(f"<w:p>{runs}</w:p>")).text == "Fishing vessels"


def test_markdown_loses_its_marks_and_its_front_matter():
    source = '--- \ntitle: "Cod act" \ntags: [fisheries]\n---\n# Cod act\n\nSee **the** [register](http://x.test/a_b).'
    document = read_document(source.encode())
    assert (document.title, document.text) == ("Cod act", "Cod act\n\nSee the register.")


def test_markdown_keeps_the_lines_numbers_and_cells_of_a_law():
    source = "# Cod act\n\n2. The *quota*\n   of cod\n\n- nets\n\n| a | b |\n|---|---|\n| 1 | `x_y_` |"
    text = "Cod act\n\n2. The quota\n   of cod\n\n- nets\n\na | b\n\n1 | x_y_"
    assert read_document(source.encode()).text == text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            "***All*** of **the *cod* quota** and __the _net___ ~~fee~~",
            "All of the cod quota and the net fee",
        ),
        ("> > * The *quota\n> of* cod", "The quota\nof cod"),
        ("Cod (*) and ling (*) at 2 * 3, in net_size_two", "Cod (*) and ling (*) at 2 * 3, in net_size_two"),
        ("[![The map](m.png)](http://x.test/a_(b) 'c') and [it][r] [1]\n\n[r]: /a", "The map and it [1]"),
        ("\\*The\\* `<b>` <http://x.test/*a*> &amp; &copy", "*The* <b> http://x.test/*a* & &copy"),
        ("**<i>The</i>** act<!-- desk:\n\nfisheries -->", "The  act"),
        ("```xml\n# <a>*b*</a>\n```\nThe act\n===\n## Its scope ##", "# <a>*b*</a>\n\nThe act\n\nIts scope"),
        ("|a \\| b|c|\n|:-|-:|\n|*the*|fee|more|", "a | b | c\n\nthe | fee | more"),
    ],
)
def test_markdown_loses_only_what_is_a_mark(source, text):
    assert read_document(f"# Cod act\n\nIt says:\n{source}".encode()).text.partition(":")[2].strip() == text


def test_markdown_copied_from_a_page_may_have_no_break_spaces():
    assert read_document("#\xa0Cod act\n\n*\xa0The quota".encode()).text == "Cod act\n\nThe quota"


def test_long_markdown_loses_its_marks_throughout():
    source = "# Cod act\n" + "See **the** [list](/a). " * 5000 + "\n" + "| the | *fee* |\n" * 9000
    expected = ["Cod act", ("See the list. " * 5000).strip(), *["the | fee"] * 9000]
    assert read_document(source.encode()).text.split("\n") == expected


def test_a_json_document_passes_its_fields_through():
    fields = {
        "title": "Cod",
        "text": ENGLISH,
        "language": "DE-at",
        "metadata": {"desk": [1, None]},
        "labels": [],
    }
    document = read_document(json.dumps(fields).encode())
    assert (document.text, document.title, document.language) == (f"Cod\n{ENGLISH}", "Cod", "de")
    assert document.metadata == {"desk": [1, None]}


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (b"", "empty", "empty"),
        (b" \r\n\t", "empty", "empty"),
        (b"12 345 678", "empty", "no words"),
        (html("<script>go()</script>"), "empty", "no words"),
        (bytes(range(256)) * 8, "unsupported_format", "binary"),
        (bytes(500), "unsupported_format", "binary"),
        (b"GIF89a" + bytes(20), "unsupported_format", "picture"),
        (b"<rss><title>News of the day</title></rss>", "unsupported_format", "XML"),
        (
            zipped({"[Content_Types].xml": "<Types/>", "xl/workbook.xml": ENGLISH}),
            "unsupported_format",
            "zip",
        ),
        (zipped({"a": formex("")}, zipfile.ZIP_BZIP2), "unsupported_format", "compression"),
        (zipped({"a.txt": ENGLISH, "b.txt": GREEK}), "unsupported_format", "2 files"),
        (gzip.compress(ENGLISH.encode())[:-20], "corrupt", "gzip"),
        (b'{"text": "The Member', "corrupt", "JSON"),
        (b'```json\n{"text": "The Member States"}\n```', "corrupt", "JSON"),
        (b'{"body": "The Member States"}', "invalid_document", "text: Field required"),
        (b'{"text": "The Member States", "language": "Klingon"}', "invalid_document", "Klingon"),
        (GREEK.translate(SHIFTED_GREEK).encode(), "garbled", "font"),
        (GREEK.encode().decode("cp1253", "ignore").encode(), "garbled", "encoding"),
        (GREEK.encode().decode("cp1252", "ignore").encode(), "garbled", "encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_rejected_with_its_cause(data, code, cause):
    notice = rejection(data)
    assert notice.code == code
    assert cause in notice.message


@pytest.mark.parametrize(
    ("limit", "data"),
    [
        ("object_bytes", ENGLISH.encode()),
        ("characters", ENGLISH.encode()),
        ("characters", html(paragraphs(ENGLISH))),
        ("unpacked_bytes", gzip.compress(ENGLISH.encode())),
        ("unpacked_bytes", docx("")),
        ("markup_nodes", html("<p>The text</p>" * 50)),
        ("markup_nodes", rtf("The text\n" * 50)),
        ("markup_nodes", odt("<text:p>The text</text:p>" * 50)),
        ("characters", rtf(ENGLISH)),
        ("characters", doc()),
        ("unpacked_bytes", signed(ENGLISH.encode())),
        ("pages", b"The page\f" * 51),
        ("metadata_bytes", json.dumps({"text": "The text", "metadata": {"note": ENGLISH}}).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_limit_can_be_set_and_is_named(limit, data):
    notice = rejection(data, Limits(**{limit: 50}))
    assert notice.code == "too_large"
    assert f"`{limit}`, which is 50" in notice.message
