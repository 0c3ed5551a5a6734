import base64
import gzip
import json
import zipfile

from hypothesis import given, settings
from hypothesis import strategies as st

from lexstream.pipelines.errors import NeedsOcrError, RejectedError
from lexstream.pipelines.reading import read_document
from tests.pipelines.reading.builders import (
    ENGLISH,
    GREEK,
    akoma_ntoso,
    doc,
    docx,
    docx_around,
    formex,
    html,
    mail,
    mime_part,
    multipart,
    odt,
    open_document,
    page,
    paragraphs,
    pdf,
    rtf,
    signed,
    word_paragraphs,
    zipped,
)

WRITERS = [
    str.encode,
    lambda text: html(paragraphs(text)),
    lambda text: formex(paragraphs(text, "<P>", "</P>")),
    lambda text: zipped({"act.xml": formex(paragraphs(text, "<P>", "</P>"))}),
    lambda text: akoma_ntoso(paragraphs(text)),
    lambda text: docx(word_paragraphs(text)),
    lambda text: odt(paragraphs(text, "<text:p>", "</text:p>")),
    lambda text: open_document(paragraphs(text, "<text:p>", "</text:p>")),
    rtf,
    lambda text: (
        f"<dokumente><norm><metadaten/>{paragraphs(text, '<P>', '</P>')}</norm></dokumente>".encode()
    ),
    lambda text: f"<Body><Pnumber/>{paragraphs(text, '<Text>', '</Text>')}</Body>".encode(),
    lambda text: f'<bill xmlns="http://schemas.gpo.gov/xml/uslm">{paragraphs(text)}</bill>'.encode(),
    lambda text: json.dumps({"text": text}).encode(),
    lambda text: gzip.compress(text.encode(), mtime=0),
    lambda text: pdf(page(text)),
]
FILES = [write(ENGLISH) for write in WRITERS] + [write(GREEK) for write in WRITERS[:-1]]
WRAPPERS = [
    lambda data: gzip.compress(data, mtime=0),
    lambda data: zipped({"act": data}, zipfile.ZIP_STORED),
    docx_around,
    signed,
    lambda data: signed(data, streamed=True),
    lambda data: base64.encodebytes(signed(data)),
    lambda data: mail(mime_part(data)),
    lambda data: mail(multipart(multipart(mime_part(data)), kind="signed")).replace(b"\n", b"\r\n"),
]
damages = st.tuples(st.floats(0, 1), st.integers(0, 20), st.binary(max_size=4))
words = st.sampled_from([*ENGLISH.split(), "R&D", "3<4", "régime", "“cod”"])
lines = st.lists(words, min_size=1, max_size=8).map(lambda chosen: f"The {' '.join(chosen)}.")
PIECES = [
    *(
        "\n",
        "\n",
        "\f",
        " ",
        "-",
        "\x02",
        "\xad",
        "(1)",
        "(2)",
        "12",
        "▼B",
        "►B",
        "# ",
        "---",
        "\u0301",
        "\ud800",
    ),
    *("ΕΦΗΜΕΡΙΣ ΤΗΣ ΚΥΒΕΡΝΗΣΕΩΣ", "ΤΕΥΧΟΣ ΠΡΩΤΟ", "ΠΕΡΙΕΧΟΜΕΝΑ", "Ο ΠΡΟΕΔΡΟΣ", "ΝΟΜΟΣ ΥΠ’ ΑΡΙΘ. 1", GREEK),
    *(
        "31 Φεβρουαρίου 2001",
        "3.6.2022 Official Journal of the European Union",
        "<html>",
        "<p>",
        "</html>",
        ENGLISH,
    ),
]


RTF_PIECES = r"""{ { } \* \par \u-10179 \u0 \u1 \uc-1 \uc9 \bin3 \bin-4 \'e9 \' \f1 \fcharset128 \ansicpg0
    \ansicpg037 \footnote \listtext \fldinst TOC \fonttbl \pict \v \plain \chftn \shptxt law""".split()  # noqa: SIM905
WORD_NAMES = """p p r t pPr pStyle numId ilvl del fldChar fldSimple instrText footnoteReference altChunk style
    basedOn abstractNum abstractNumId num lvl lvlOverride lvlText start startOverride numFmt numStyleLink"""
OPEN_DOCUMENT_NAMES = """p h span list list-item note-body annotation style list-style outline-style
    list-level-style-number outline-level-style"""
ATTRIBUTES = """val ilvl numId abstractNumId styleId fldCharType name style-name parent-style-name level
    outline-level start-value display-levels num-format"""


def elements(prefix, names):
    def element(name, value, children):
        attributes = "".join(f' {prefix}:{key}="{value}"' for key in ATTRIBUTES.split())
        return f"<{prefix}:{name}{attributes}>{''.join(children)}</{prefix}:{name}>"

    values = st.sampled_from(["0", "1", "1", "-1", "²", "99999999999", "", "%1%9", "i", "begin", "separate"])
    return st.recursive(
        st.just("The act"),
        lambda inner: st.builds(element, st.sampled_from(names.split()), values, st.lists(inner, max_size=4)),
        max_leaves=20,
    )


def damaged(file, place, lost, inserted):
    start = int(place * len(file))
    return file[:start] + inserted + file[start + lost :]


def check_read_or_rejected(data):
    try:
        document = read_document(data)
    except (RejectedError, NeedsOcrError) as error:
        assert str(error).endswith(".")
        return
    assert document.text == document.text.strip() != ""
    assert document.text.startswith(document.title or "")
    assert not set(document.text) & set("\0\1\2\3\4\r\f")
    offsets = [offset for act in document.acts for offset in (act.start, act.end)]
    assert offsets == sorted(offsets) and all(offset <= len(document.text) for offset in offsets)
    assert document.model_validate_json(document.model_dump_json()) == document


@settings(max_examples=300)
@given(st.lists(lines, min_size=1, max_size=10).map("\n".join), st.sampled_from(WRITERS))
def test_every_format_gives_back_the_text_that_was_put_in(text, write):
    assert read_document(write(text)).text == text


@settings(max_examples=300)
@given(st.binary(max_size=300) | st.text(max_size=300).map(str.encode))
def test_any_bytes_are_read_or_rejected(data):
    check_read_or_rejected(data)


@settings(max_examples=1000)
@given(st.sampled_from(FILES), damages)
def test_a_damaged_file_is_read_or_rejected(file, damage):
    check_read_or_rejected(damaged(file, *damage))


@settings(max_examples=20)
@given(damages)
def test_a_damaged_doc_is_read_or_rejected(damage):
    place, lost, inserted = damage
    check_read_or_rejected(damaged(doc(), place, lost, (inserted * lost)[:lost]))  # sectors stay in place


@settings(max_examples=150)
@given(st.sampled_from(WRITERS), st.lists(st.sampled_from(WRAPPERS), max_size=5))
def test_wrappers_in_any_order_give_back_the_text(write, wrappers):
    data = write(ENGLISH)
    for wrap in wrappers:
        data = wrap(data)
    assert read_document(data).text == ENGLISH


@settings(max_examples=500)
@given(
    st.sampled_from(FILES), st.lists(st.tuples(st.sampled_from(WRAPPERS), st.none() | damages), max_size=8)
)
def test_wrappers_damaged_at_any_depth_are_read_or_rejected(data, layers):
    for wrap, damage in layers:
        data = damaged(wrap(data), *damage) if damage else wrap(data)
    check_read_or_rejected(data)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(RTF_PIECES), max_size=30))
def test_any_run_of_rtf_controls_is_read_or_rejected(pieces):
    check_read_or_rejected(rf"{{\rtf1 {' '.join(pieces)} The act}}}}}}}}".encode())


@settings(max_examples=150)
@given(elements("w", WORD_NAMES), elements("w", WORD_NAMES))
def test_any_tree_of_words_elements_is_read_or_rejected(body, definitions):
    check_read_or_rejected(docx(body, numbering=definitions, styles=definitions))


@settings(max_examples=150)
@given(elements("text", OPEN_DOCUMENT_NAMES))
def test_any_tree_of_open_document_elements_is_read_or_rejected(body):
    check_read_or_rejected(open_document(body))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["", "\n"]))
def test_any_mix_of_text_and_page_furniture_is_read_or_rejected(pieces, separator):
    check_read_or_rejected(separator.join(pieces).encode(errors="surrogatepass"))
