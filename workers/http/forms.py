"""Reads a form's fields and files. The body's limit is the only one on their size."""

from typing import NamedTuple
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request

MULTIPART, URLENCODED = "multipart/form-data", "application/x-www-form-urlencoded"
MOST_FIELDS = 1000


class SentForm(NamedTuple):
    fields: dict[str, str]
    files: list[tuple[str, bytes]]  # with their names


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_form(request: Request) -> SentForm:
    try:
        if media_type(request) != MULTIPART:
            text = (await request.body()).decode()
            pairs = parse_qsl(text, keep_blank_values=True, errors="strict", max_num_fields=MOST_FIELDS)
            return SentForm(dict(pairs), [])
        async with request.form(max_fields=MOST_FIELDS, max_part_size=2**62) as form:
            items = form.multi_items()
            files = [(v.filename or name, await v.read()) for name, v in items if not isinstance(v, str)]
            return SentForm({name: value for name, value in items if isinstance(value, str)}, files)
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise HTTPException(400, f"Cannot read the form: {cause}.") from error
