import os
import re
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from lexstream.pipelines.errors import NeedsOcrError
from lexstream.pipelines.reading import decoding, read_document
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.schemas.documents import Limits
from tests.pipelines.reading.builders import (
    ENGLISH,
    GREEK,
    SCAN,
    drawn,
    encrypted_pdf,
    page,
    pdf,
    pdf_with_scans,
    rejection,
    stream,
)
from tests.support.environment import program

LEFT = [(50, 700 - 14 * row, f"Left line {row} of the rules on the fishing of cod.") for row in range(8)]
RIGHT = [(310, 700 - 14 * row, f"Right line {row} of the rules on the sale of fish.") for row in range(8)]
HEADING = (170, 740, "An act whose heading spans both of the columns")
SHIFTED = "".join(chr(ord(letter) - 29) if letter.islower() else letter for letter in ENGLISH.lower())


@pytest.mark.parametrize(
    "order",
    [LEFT + RIGHT, RIGHT + LEFT, [line for pair in zip(LEFT, RIGHT, strict=True) for line in pair]],
    ids=["left first", "right first", "across"],
)
def test_two_columns_read_in_order_however_they_are_drawn(order):
    lines = read_document(pdf(drawn(HEADING, *order))).text.splitlines()
    assert lines == [text for _, _, text in [HEADING, *LEFT, *RIGHT]]


def test_a_table_is_read_by_rows():
    rows = [[(50, 700 - 14 * row, f"Fish {row}"), (400, 700 - 14 * row, f"Quota {row}")] for row in range(8)]
    lines = read_document(pdf(drawn(*(cell for row in rows for cell in row)))).text.splitlines()
    assert lines == [f"Fish {row} Quota {row}" for row in range(8)]


def test_unnumbered_pages_keep_a_closing_figure():
    pages = [
        f"Vessels shall report their catch of {fish}." for fish in ("cod", "hake", "sole", "ling", "eel")
    ]
    pages[1] += "\n7304"
    assert "7304" in read_document("\f".join(pages).encode()).text


def test_running_headers_and_page_numbers_stay_out():
    bodies = ["Article 1\nThe licence is regu-", "lated by the port.\nIt lapses.", "Article 2\nThe end."]
    pages = [
        page(f"Fisheries Bulletin, page {number}\n{body}\n- {number} -") for number, body in enumerate(bodies)
    ]
    expected = "Article 1\nThe licence is regulated by the port.\nIt lapses.\nArticle 2\nThe end."
    assert read_document(pdf(*pages)).text == expected


def test_a_compound_keeps_its_hyphen_at_a_line_end():
    text = "Act\nA third-country vessel and any other third-\ncountry ship pays import-\nand export duties."
    assert read_document(pdf(page(text))).text.endswith(
        "other third-country ship pays import- and export duties."
    )


def test_a_legacy_font_is_repaired_without_ocr():
    assert read_document(pdf(page(GREEK.encode("cp1253")))).text == GREEK


def test_a_page_with_a_bad_character_map_is_never_taken_as_text():
    with pytest.raises(NeedsOcrError, match="1 of the PDF's 2 pages"):
        read_document(pdf(page(ENGLISH), page(SHIFTED)))


def test_greek_that_comes_out_as_latin_letters_is_never_taken_as_text():
    line = "Oi parabatev twn diataxewn tou parontov timwrountai me prostimo kai me afairesh thv adeiav\n"
    with pytest.raises(NeedsOcrError):
        read_document(pdf(page(line * 20)))


def test_a_page_of_names_is_not_garbage():
    names = "Gadus morhua, Clupea harengus, Sprattus sprattus, Salmo salar, Pleuronectes platessa\n" * 20
    assert "Sprattus" in read_document(pdf(page("\n".join([ENGLISH] * 5)), page(names))).text


def test_only_the_unreadable_pages_go_to_ocr_and_only_within_the_budget():
    asked = []

    def ocr(_, pages):
        asked.extend(pages)
        return ["The scanned page is on the quota.", SHIFTED]

    document = read_document(
        pdf_with_scans(page(ENGLISH), SCAN, b"", SCAN, SCAN), Limits(ocr_pages=2), ocr=ocr
    )
    assert asked == [1, 3]
    assert document.text == f"{ENGLISH}\nThe scanned page is on the quota."
    assert document.coverage == 0.5
    assert [warning.code for warning in document.warnings] == ["ocr", "unreadable_pages", "ocr_budget"]


def test_garbage_that_ocr_cannot_read_either_is_rejected():
    assert rejection(pdf(page(SHIFTED)), ocr=lambda *_: [""]).code == "garbled"


def test_tesseract_reads_a_scan():
    program("tesseract")
    assert read_document(pdf_with_scans(SCAN), ocr=tesseract).text.split() == ENGLISH.split()


def test_without_tesseract_a_scan_is_rejected_with_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    notice = rejection(pdf_with_scans(SCAN), ocr=tesseract)
    assert notice.code == "ocr_unavailable"
    assert "apt-get install tesseract-ocr" in notice.message


@pytest.mark.parametrize(
    ("data", "code"),
    [(encrypted_pdf(), "encrypted"), (b"%PDF-1.7\nnothing\n%%EOF", "corrupt"), (pdf(b""), "empty")],
    ids=["encrypted", "corrupt", "blank"],
)
def test_a_bad_pdf_is_rejected(data, code):
    assert rejection(data).code == code


def test_threads_read_side_by_side():
    texts = [f"{ENGLISH}\nThe number is {number}." for number in range(20)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda text: read_document(pdf(page(text))).text, texts)) == texts


def test_a_killed_helper_is_replaced():
    read_document(pdf(page(ENGLISH)))
    running = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    helpers = [child for child in running if "lexstream.pipelines.reading.decoding.helper" in child.cmdline()]
    assert helpers
    for helper in helpers:
        helper.send_signal(signal.SIGKILL)
        os.waitid(os.P_PID, helper.pid, os.WEXITED | os.WNOWAIT)
    assert read_document(pdf(page(ENGLISH))).text == ENGLISH


@pytest.mark.parametrize(
    "prefix",
    [
        b"\x1b%-12345X@PJL JOB\r\n@PJL ENTER LANGUAGE=PDF\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n",
        b"<br><b>Warning</b>: headers already sent<br>\n",
        b"\0\x07act.pdf" + bytes(5_000),
    ],
    ids=["print job", "HTTP", "server's warning", "binary"],
)
def test_bytes_before_the_header_are_skipped(prefix):
    assert read_document(prefix + pdf(page(ENGLISH))).text == ENGLISH


def test_a_text_that_speaks_of_the_header_is_no_pdf():
    text = f"{ENGLISH}\nThe report opens with %PDF-1.7 and ends with %%EOF."
    assert read_document(text.encode()).text == text


def marked(style, places, size=20, text=b"DRAFT COPY"):
    return b"".join(
        b"q 1 0 0 1 %d %d cm %s BT /F %d Tf (%s) Tj ET Q\n" % (x, y, style, size, text) for x, y in places
    )


SLANTED = b"0.7 0.7 -0.7 0.7 0 0 cm"
TILED = [(x, y) for x in (50, 300) for y in (200, 450, 690)]


@pytest.mark.parametrize(
    "watermark",
    [marked(SLANTED, TILED), marked(b"0.8 g", TILED), marked(SLANTED, [(100, 200)], size=70)],
    ids=["slanted tiles", "pale tiles", "one large"],
)
def test_a_watermark_in_mid_sentence_stays_out(watermark):
    before, after = drawn((50, 700, "The master shall report")), drawn((50, 686, "the catch."))
    assert read_document(pdf(before + watermark + after)).text == "The master shall report the catch."


def test_a_watermark_that_is_a_form_stays_out():
    form = stream(zlib.compress(marked(b"", [(0, 0)], size=10)), b"/Subtype/Form/BBox[0 0 99 99]")
    watermark = b"q 5 5 -5 5 100 100 cm /Picture Do Q\n"
    assert read_document(pdf(watermark + page(ENGLISH), picture=form)).text == ENGLISH


def test_slanted_headings_and_repeated_cells_are_no_watermark():
    headings = [marked(SLANTED, [(x, 500)], 10, name) for x, name in [(50, b"Herring"), (200, b"Sprat")]]
    text = read_document(pdf(page(ENGLISH) + b"".join(headings) + marked(b"", TILED, 10, b"Closed"))).text
    assert "Herring" in text and "Sprat" in text and text.count("Closed") == len(TILED)


def test_the_helper_runs_under_the_filter_that_forbids_sockets():
    read_document(pdf(page(ENGLISH)))
    ours = Path("/proc/self/status").read_text()
    filters = [
        int(re.findall(r"Seccomp_filters:\s*(\d+)", status)[0])
        for status in (ours, Path(f"/proc/{decoding._helper().pid}/status").read_text())
    ]
    assert filters[1] == filters[0] + 1


@pytest.mark.parametrize(
    ("last_line", "is_kept"),
    [
        ("The fee is set out in Annex {}.", True),
        ("See Annex {}.", True),
        ("{}. The master signs the record.", True),
        ("Vessels of class {} pay the fee;", True),
        ("Fisheries Bulletin No. 12, p. {}.", False),
        ("Fisheries Bulletin {}", False),
    ],
)
def test_a_last_sentence_whose_number_steps_with_the_pages_is_no_footer(last_line, is_kept):
    bodies = ["Cod may be landed.", "Herring must be weighed.", "Nets are marked."]
    text = "\f".join(f"{body}\n{last_line.format(number)}" for number, body in enumerate(bodies, 1))
    assert (last_line.format(2) in read_document(text.encode()).text) == is_kept
