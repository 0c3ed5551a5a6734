"""Pictures, and PDFs that hold them. Only the tests that name Tesseract run it, each on a small page."""

import io
import subprocess
import zlib
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops, ImageStat

from lexstream.pipelines.errors import NeedsOcrError, RejectedError
from lexstream.pipelines.reading import decoding, read_document
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.pipelines.reading.recognition import languages_among, one_for_each_script
from lexstream.schemas.documents import Limits
from tests.pipelines.reading.builders import ENGLISH, SCAN, drawn, page, pdf, pdf_with_scans, rejection
from tests.support.environment import program

GERMAN = (
    "Verordnung über die Prüfung von Fanggeräten\n"
    "Die zuständigen Behörden prüfen jährlich die Größe der Netze auf den Schiffen.\n"
    "Für Verstöße gegen diese Verordnung können sie eine Geldbuße verhängen."
)
STAMP = (
    "This copy was made by the registry from the paper that it holds, and is signed with its key.\n"
    "Anyone who doubts it may enter the code of this page on the site of the registry to see it there.\n"
    "A print of this copy has no force in law unless the registry has put its own seal on the paper."
)
ACT = f"{ENGLISH}\nThe authority shall send the reports of each month to the Commission."


def rendered(data, number=0):
    return Image.open(io.BytesIO(decoding.render(data, number)))


@cache
def scanned(text):
    return rendered(pdf(page(text))).crop((150, 150, 2150, 450))


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(*images, **options):
    return saved(images[0], "TIFF", save_all=True, append_images=images[1:], **options)


def on_transparent_black(image):
    return Image.merge("LA", [Image.new("L", image.size), ImageChops.invert(image)])


@pytest.mark.parametrize(
    "save",
    [
        saved,
        lambda image: saved(image.convert("RGB"), "JPEG", quality=90),
        lambda image: saved(image.convert("CMYK"), "JPEG", quality=90),
        lambda image: saved(image.convert("P")),
        lambda image: saved(on_transparent_black(image)),
        lambda image: saved(image.convert("I").point(lambda level: level * 200 + 14_000).convert("I;16")),
        lambda image: tiff(image.convert("1", dither=Image.Dither.NONE), compression="group4"),
        lambda image: tiff(image, big_tiff=True),
        lambda image: tiff(image.resize((1_333, 100)), dpi=(200, 100)),
        lambda image: saved(image.rotate(90, expand=True), "JPEG", exif=b"Exif\0\0" + turned_exif()),
    ],
    ids=["PNG", "JPEG", "CMYK", "palette", "transparent", "16 bits", "fax", "BigTIFF", "oblong dots", "EXIF"],
)
def test_every_kind_of_picture_shows_ocr_the_same_page(save):
    original = scanned(ENGLISH)
    shown = rendered(save(original))
    assert shown.width / shown.height == pytest.approx(original.width / original.height, rel=0.01)
    ink = original.point(lambda level: 255 * (level < 100))
    paper = original.point(lambda level: 255 * (level == 255))
    dark, light = (ImageStat.Stat(shown.resize(original.size), mask).mean[0] for mask in (ink, paper))
    assert dark < 130 and light > 230


def turned_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif.tobytes().removeprefix(b"Exif\0\0")


def test_a_tiffs_pages_go_to_ocr_in_order_and_within_the_budget():
    data = tiff(*(Image.new("L", (40, 40), level) for level in (10, 20, 30)))
    with pytest.raises(NeedsOcrError, match="3 of the picture's 3 pages"):
        read_document(data)

    def ocr(data, pages):
        return [f"The page is at level {rendered(data, number).getpixel((5, 5))}." for number in pages]

    document = read_document(data, Limits(ocr_pages=2), ocr=ocr)
    assert document.text == "The page is at level 10.\nThe page is at level 20."
    assert [warning.code for warning in document.warnings] == ["ocr", "ocr_budget"]
    assert "`pages`" in rejection(data, Limits(pages=2)).message


def declaring_size(png, side):
    header = b"IHDR" + side.to_bytes(4) * 2 + png[24:29]
    return png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:]


def test_a_picture_of_too_many_pixels_is_rejected_unopened():
    small = Image.new("1", (8, 8))
    assert "60,000 by 60,000 pixels" in rejection(declaring_size(saved(small), 60_000)).message
    assert rejection(tiff(small, Image.new("1", (9_000, 9_000)), compression="group4")).code == "too_large"


@pytest.mark.parametrize(
    "save",
    [
        saved,
        lambda image: saved(image, "JPEG"),
        lambda image: tiff(image, image, image),
        lambda image: tiff(image, image, image, compression="tiff_lzw"),
    ],
    ids=["PNG", "JPEG", "TIFF", "compressed TIFF"],
)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_a_picture_that_is_cut_short_is_rejected(save, kept):
    data = save(scanned(ENGLISH))
    assert rejection(data[: int(kept * len(data))], ocr=render_only).code == "corrupt"


def render_only(data, pages):
    return [f"The page is {rendered(data, number).width} dots wide." for number in pages]


TINY = Image.effect_mandelbrot((24, 24), (-2, -1, 1, 1), 9)
TINY_FILES = [saved(TINY), saved(TINY, "JPEG"), tiff(TINY, TINY, dpi=(200, 100), compression="tiff_lzw")]


@settings(max_examples=300)
@given(st.sampled_from(TINY_FILES), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_a_damaged_picture_is_read_or_rejected(file, place, noise):
    start = 4 + int(place * (len(file) - 4))
    try:
        text = read_document(file[:start] + noise + file[start + len(noise) :], ocr=render_only).text
    except RejectedError as error:
        assert error.notice.code in ("corrupt", "too_large")
    else:
        assert text.startswith("The page is")


def stamped(text=STAMP):
    return SCAN + drawn(*((50, 100 - 14 * row, line) for row, line in enumerate(text.splitlines())))


def test_ocr_sees_a_scan_without_its_stamp():
    with_stamp, without = (decoding.render(pdf_with_scans(content), 0) for content in (stamped(), SCAN))
    assert with_stamp == without


def test_a_stamp_on_every_page_stays_out():
    data = pdf_with_scans(stamped(f"{STAMP} 1"), stamped(f"{STAMP} 2"))
    text = read_document(data, ocr=lambda *_: [ACT, GERMAN]).text
    assert "Baltic Sea" in text and "Geldbuße" in text and "registry" not in text


def test_text_typed_over_one_scan_is_kept_after_it():
    assert read_document(pdf_with_scans(stamped()), ocr=lambda *_: [ACT]).text == f"{ACT}\n{STAMP}"


def test_text_on_a_blank_background_is_read_in_full():
    document = read_document(pdf_with_scans(stamped(), showing=""), ocr=lambda *_: [""])
    assert (document.text, document.coverage, document.warnings) == (STAMP, 1, [])


@pytest.mark.parametrize(
    "content", [SCAN + b"3 Tr " + page(ACT), page(ACT) + SCAN], ids=["unseen", "beneath"]
)
def test_the_text_of_an_earlier_ocr_is_used(content):
    assert read_document(pdf_with_scans(content)).text == ACT


def test_one_pack_stands_for_each_installed_script():
    installed = languages_among(["deu", "ell", "fra", "jpn_vert", "osd", "rus", "tha", "ukr"])
    assert one_for_each_script(installed) == ["deu", "ell", "rus", "tha"]


def test_tesseract_follows_the_pages_as_they_turn_and_change_language():
    program("tesseract")
    data = tiff(scanned(ENGLISH).rotate(180), scanned(GERMAN).rotate(90, expand=True), dpi=(300, 300))
    assert read_document(data, ocr=tesseract).text.split() == f"{ENGLISH}\n{GERMAN}".split()


def test_tesseract_without_the_scripts_data_names_it(monkeypatch, tmp_path):
    listed = subprocess.run([program("tesseract"), "--list-langs"], capture_output=True, text=True).stdout
    for name in ("ell.traineddata", "osd.traineddata"):
        (tmp_path / name).symlink_to(Path(listed.split('"')[1]) / name)
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    notice = rejection(saved(scanned(ENGLISH), dpi=(300, 300)), ocr=tesseract)
    assert notice.code == "ocr_unavailable" and "`eng`" in notice.message
