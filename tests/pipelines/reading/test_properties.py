import gzip
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.errors import NeedsOcrError, RejectedError
from pipelines.reading import read_document
from tests.pipelines.reading.builders import (
    ENGLISH,
    GREEK,
    akoma_ntoso,
    docx,
    formex,
    html,
    page,
    paragraphs,
    pdf,
    zipped,
)

WRITERS = [
    str.encode,
    lambda text: html(paragraphs(text)),
    lambda text: formex(paragraphs(text, "<P>", "</P>")),
    lambda text: zipped({"act.xml": formex(paragraphs(text, "<P>", "</P>"))}),
    lambda text: akoma_ntoso(paragraphs(text)),
    lambda text: docx(paragraphs(text, "<w:p><w:r><w:t>", "</w:t></w:r></w:p>")),
    lambda text: json.dumps({"text": text}).encode(),
    lambda text: gzip.compress(text.encode(), mtime=0),
    lambda text: pdf(page(text)),
]
FILES = [write(ENGLISH) for write in WRITERS] + [write(GREEK) for write in WRITERS[:-1]]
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


def check_read_or_rejected(data):
    try:
        document = read_document(data)
    except (RejectedError, NeedsOcrError) as error:
        assert str(error).endswith(".")
        return
    assert document.text == document.text.strip() != ""
    assert document.text.startswith(document.title or "")
    assert not set(document.text) & set("\0\1\2\r\f")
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
@given(st.sampled_from(FILES), st.floats(0, 1), st.integers(0, 20), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_rejected(file, place, lost, inserted):
    start = int(place * len(file))
    check_read_or_rejected(file[:start] + inserted + file[start + lost :])


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["", "\n"]))
def test_any_mix_of_text_and_page_furniture_is_read_or_rejected(pieces, separator):
    check_read_or_rejected(separator.join(pieces).encode(errors="surrogatepass"))
