"""MHTML: a page that a browser saved as a single file."""

import email
from dataclasses import replace

from pipelines.reading import formats
from pipelines.reading.rejections import check_limit, corrupt, unsupported
from pipelines.reading.source import Draft, Source


def read(source: Source) -> Draft:
    if source.unwrapped:
        raise unsupported("an archive inside an archive")
    check_limit(source.limits, "markup_nodes", source.data.count(b"\n"))  # the parser keeps every line
    boundary = email.message_from_string(source.head).get_boundary("")
    _, *parts = source.data.split(f"\n--{boundary}".encode(), maxsplit=2)
    if len(parts) < 2:
        raise corrupt("web archive", "its page has no end")
    page = email.message_from_bytes(parts[0].lstrip()).get_payload(decode=True)  # the page comes first
    if not isinstance(page, bytes):
        raise unsupported("an archive inside an archive")
    return formats.read(replace(source, data=page, unwrapped=True))
