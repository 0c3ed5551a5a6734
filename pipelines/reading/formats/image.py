"""A picture of one page (PNG, JPEG) or of several (TIFF), which OCR reads."""

from lexstream.pipelines.reading import decoding
from lexstream.pipelines.reading.scans import with_ocr
from lexstream.pipelines.reading.source import Draft, Source


def read_image(source: Source) -> Draft:
    count = len(decoding.read_pages(source.data, source.limits))
    return with_ocr(source, "picture", [""] * count, list(range(count)))
