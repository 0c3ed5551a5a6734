"""Reading a file that came out of another, within the limits of the whole document."""

import io
import shutil
from zipfile import ZipFile

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import formats
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

MAX_DEPTH = 6  # certified mail comes to five: a signed e-mail, the e-mail in it, .p7m, zip, Word
MAX_FILES = 200
UNCHECKED_SIGNATURE = Notice(
    code="signature_not_checked", message="The document is signed. Its signature was not checked."
)


def read_inside(wrapper: Source, data: bytes, declared_encoding: str | None = None) -> Draft:
    if wrapper.depth >= MAX_DEPTH:
        raise RejectedError("too_large", f"The document is past the limit of {MAX_DEPTH} nested wrappers.")
    tally = wrapper.tally
    characters, pages = tally.characters, tally.pages  # so that a text counts once, in however many wrappers
    draft = formats.read(Source(data, wrapper.limits, wrapper.ocr, declared_encoding, wrapper))
    texts = [part.text for part in (draft, *draft.enclosures)]
    tally.characters = characters + sum(map(len, texts))
    tally.pages = pages + sum(text.count("\f") for text in texts)
    check_limit(wrapper.limits, "characters", tally.characters)
    check_limit(wrapper.limits, "pages", tally.pages)
    return draft


def count_file(wrapper: Source) -> None:
    wrapper.tally.files += 1
    if wrapper.tally.files > MAX_FILES:
        raise RejectedError("too_large", f"The document is past the limit of {MAX_FILES} enclosed files.")


def count_unpacked(wrapper: Source, size: int) -> None:
    wrapper.tally.unpacked_bytes += size
    check_limit(wrapper.limits, "unpacked_bytes", wrapper.tally.unpacked_bytes)


def unzipped(archive: ZipFile, name: str) -> bytes:
    """Reads in pieces, since `ZipFile.read` inflates all of a member that understates its size."""
    content = io.BytesIO()
    with archive.open(name) as member:
        shutil.copyfileobj(member, content)
    return content.getvalue()
