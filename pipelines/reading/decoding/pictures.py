"""The pages of a TIFF, PNG or JPEG file."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.decoding import MAX_SIDE_PIXELS, Page
from lexstream.pipelines.reading.rejections import check_limit, corrupt
from lexstream.schemas.documents import Limits

MAX_PIXELS = 80_000_000  # A3 at 600 dots an inch has 70 million
DOTS_PER_INCH = 300
PAGE_PIXELS = (2_480, 3_508)  # A4 at that resolution
MOST_ENLARGEMENT = 3
SCREEN_DOTS_PER_INCH = 96  # what programs write when they do not know


def pages(data: bytes, limits: Limits) -> Iterator[Page]:
    with _opened(data) as image:
        _check_size(image)
        image.load()  # a damaged file is rejected now, without waiting for its turn at OCR
        frames = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        for count, frame in enumerate(frames, 1):
            check_limit(limits, "pages", count)
            _check_size(frame)
            yield Page("", is_pictured=True)


def picture(data: bytes, number: int) -> tuple[int, int, bytes]:
    """Its width, height and grey pixels, at about the resolution that Tesseract reads best."""
    with _opened(data) as image:
        image.seek(number)
        _check_size(image)
        ImageOps.exif_transpose(image, in_place=True)
        grey = _grey(image).resize(_readable_size(image), Image.Resampling.BICUBIC)
    return grey.width, grey.height, grey.tobytes()


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = None  # ours is lower, and checked for every page
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            with Image.open(io.BytesIO(data), formats=["TIFF", "PNG", "JPEG"]) as image:
                if image.format == "TIFF":  # at a cut, Pillow only warns and gives the pages before it
                    warnings.filterwarnings("error", "Truncated File Read|.*[Cc]orrupt EXIF")
                yield image
        except (RejectedError, MemoryError):
            raise
        except UnidentifiedImageError as error:
            raise corrupt("picture", "its header cannot be read") from error
        except Exception as error:  # Pillow's decoders raise a dozen kinds
            raise corrupt("picture", error) from error


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        size = f"{image.width:,} by {image.height:,} pixels"
        raise RejectedError(
            "too_large", f"The picture has {size}, which is past the limit of {MAX_PIXELS:,}."
        )


def _grey(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # converting would clip, not scale
        image = image.convert("I").point(lambda level: level / 256)
    if not image.has_transparency_data:
        return image.convert("L")
    ink, paper = image.convert("LA"), Image.new("L", image.size, "white")
    paper.paste(ink.getchannel("L"), mask=ink.getchannel("A"))
    return paper


def _readable_size(image: Image.Image) -> tuple[int, int]:
    across, down = map(float, image.info.get("dpi", (0, 0)))
    if across > SCREEN_DOTS_PER_INCH + 1 and down > across / 3:  # a fax has half as many dots down as across
        scale, stretch = DOTS_PER_INCH / across, across / down
    else:
        to_page = min(page / side for page, side in zip(PAGE_PIXELS, sorted(image.size), strict=True))
        scale, stretch = max(1, to_page), 1
    width, height = image.width, image.height * stretch
    scale = min(scale, MOST_ENLARGEMENT, MAX_SIDE_PIXELS / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))
