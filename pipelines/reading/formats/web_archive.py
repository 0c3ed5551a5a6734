"""MHTML: a page that a browser saved as a single file."""

import email
import quopri
import re
from dataclasses import replace

from pipelines.reading import formats
from pipelines.reading.rejections import corrupt, unsupported
from pipelines.reading.source import Draft, Source

_PART_HEADERS = re.compile(rb"\r?\n((?:[^\r\n]{1,5000}\r?\n){0,50})\r?\n")


def read(source: Source) -> Draft:
    if source.unwrapped:
        raise unsupported("an archive inside an archive")
    return formats.read(replace(source, data=_first_part(source), unwrapped=True))


def _first_part(source: Source) -> bytes:
    """The page itself. It is cut out directly, because the email parser holds many copies of a file."""
    boundary = f"\n--{email.message_from_string(source.head).get_boundary('')}".encode()
    headers = _PART_HEADERS.match(source.data, source.data.find(boundary) + len(boundary))
    end = source.data.find(boundary, headers.end()) if headers else -1
    if not headers or end < 0:
        raise corrupt("web archive", "its page has no end")
    page = source.data[headers.end() : end]
    return quopri.decodestring(page) if b"quoted-printable" in headers[1].lower() else page
