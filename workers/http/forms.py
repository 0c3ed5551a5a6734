"""Reads a form's fields and files. The body's limit is the only one on their size."""

import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from fastapi import HTTPException, Request

MULTIPART, URLENCODED = "multipart/form-data", "application/x-www-form-urlencoded"
MOST_FIELDS = 1000
WHOLE_ESCAPES = re.compile(rb".{1,65536}[^%]*", re.DOTALL)


class SentForm(NamedTuple):
    """A form's text fields and its files."""

    fields: dict[str, str]
    files: list[tuple[str, bytes]]  # with their names
    file_fields: list[str]  # the field in which each came


class SentBody(NamedTuple):
    """A request's body, ready for a lane. Only a multipart form is parsed yet, piece by piece."""

    kind: str
    data: bytes = b""
    parts: SentForm | None = None

    @property
    def size(self) -> int:
        fields, files, _ = self.parts or ({}, [], [])
        return len(self.data) + sum(len(name) + len(value) for name, value in (*fields.items(), *files))

    def form(self) -> SentForm:
        if self.parts:
            return self.parts
        if self.data.count(b"&") >= MOST_FIELDS:
            raise HTTPException(400, f"Cannot read the form: it has more than {MOST_FIELDS} fields.")
        pairs = (field.partition(b"=") for field in self.data.split(b"&") if field)
        try:
            return SentForm({_unquoted(name): _unquoted(value) for name, _, value in pairs}, [], [])
        except UnicodeError:
            raise HTTPException(400, "Cannot read the form: it is not UTF-8.") from None


async def read_body(request: Request) -> SentBody:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != MULTIPART:
        return SentBody(kind, await request.body())
    parts = SentForm({}, [], [])
    try:
        async with request.form(max_fields=MOST_FIELDS, max_part_size=2**62) as form:
            for name, value in form.multi_items():
                if isinstance(value, str):
                    parts.fields[name] = value
                else:
                    parts.files.append((value.filename or name, await value.read()))
                    parts.file_fields.append(name)
    except ValueError as error:
        raise HTTPException(400, f"Cannot read the form: {error}.") from error
    return SentBody(kind, parts=parts)


def _unquoted(quoted: bytes) -> str:
    """In pieces, since unquoting takes over a hundred bytes for each escape."""
    pieces = (piece[0].replace(b"+", b" ") for piece in WHOLE_ESCAPES.finditer(quoted))
    return b"".join(map(unquote_to_bytes, pieces)).decode()
