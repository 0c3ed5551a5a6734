"""A JSON object with `text`, and optionally `title`, `language` and `metadata`."""

from functools import partial

from pydantic import ValidationError
from pydantic_core import to_json

from lexstream.pipelines.errors import RejectedError, problems
from lexstream.pipelines.reading.rejections import check_limit, corrupt
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.pipelines.text.language import language_code
from lexstream.schemas.documents import JsonDocument

CHUNK_CHARACTERS = 1 << 20
MAX_VALUES = 1_000_000  # each costs about 100 bytes once parsed, however short it is in the file


def read(source: Source) -> Draft:
    check_limit(source.limits, "object_bytes", len(source.data))
    chunks = iter(partial(source.open().read, CHUNK_CHARACTERS), "")
    document = _parse(b"".join(map(str.encode, chunks)))  # as one string it could take four times as much
    check_limit(source.limits, "metadata_bytes", len(to_json(document.metadata)))
    try:
        language = language_code(document.language) if document.language else None
    except ValueError as error:
        raise _invalid(f"language: {error}") from error
    return Draft(document.text, document.title, language=language, metadata=document.metadata or {})


def _parse(utf8: bytes) -> JsonDocument:
    if sum(map(utf8.count, b",[{")) > MAX_VALUES:
        raise RejectedError("too_large", f"The JSON is past the limit of {MAX_VALUES:,} commas and brackets.")
    try:
        return JsonDocument.model_validate_json(utf8)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        if first["type"] == "json_invalid":
            raise corrupt("JSON", first["ctx"]["error"]) from None
        raise _invalid(problems([first], depth=1)[0]) from None


def _invalid(cause: str) -> RejectedError:
    shape = "one object with `text`, and optionally `title`, `language` and `metadata`"
    return RejectedError("invalid_document", f"A JSON document is {shape} ({cause}).")
