"""Keeps a result small and shallow enough for Redis and for any subscriber, whatever the file held."""

from pydantic import JsonValue
from pydantic_core import to_json

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.schemas.documents import Document, Limits, Notice
from lexstream.schemas.results import Change, Envelope, Result

TITLE_CHARACTERS = 10_000
ESCAPED_BYTES, LABEL_BYTES = 6, 10_000  # more than a character or a label takes in JSON
LISTS = ("segments", "parts")  # what grows with the document, in the order in which it is given up


def bounded_document(document: Document, limits: Limits) -> Document:
    """The text stays whole. Acts past the limit are neither listed nor classified."""
    check_limit(limits, "metadata_depth", _depth(document.metadata))
    count = len(document.acts)
    if count > limits.parts:
        message = f"Of {count:,} parts, the first {limits.parts:,} are read, which is the limit `parts`."
        document.coverage *= document.acts[limits.parts].start / len(document.text)
        document.acts = document.acts[: limits.parts]
        document.warnings = [*document.warnings, Notice(code="parts_cut", message=message)]
    return document


def bounded_result(result: Result, limits: Limits) -> Result:
    """Shortens the lists from their end, with a warning. If that is not enough, the result is a rejection."""
    title = result.document.title or ""
    if len(title) > TITLE_CHARACTERS:
        result.document = result.document.model_copy(update={"title": title[:TITLE_CHARACTERS]})
    if _is_surely_small(result, limits):
        return result
    size = len(to_json(result))
    warnings = result.warnings
    for name in LISTS:
        count = len(getattr(result, name, None) or [])
        while size > limits.result_bytes and (items := getattr(result, name, None)):
            kept = int(0.95 * len(items) * limits.result_bytes / size)
            message = (
                f"Of {count:,} {name}, the first {kept:,} are listed, "
                f"since the limit `result_bytes` is {limits.result_bytes:,}."
            )
            cut = Notice(code="result_cut", message=message)
            result = result.model_copy(update={name: items[:kept], "warnings": [*warnings, cut]})
            size = len(to_json(result))
        warnings = result.warnings
    if size > limits.result_bytes and result.change:
        result = _without_labels_of_changes(result, result.change)
        size = len(to_json(result))
    try:
        check_limit(limits, "result_bytes", size)
    except RejectedError as rejection:
        return _bare(result, rejection.notice)
    return result


def _without_labels_of_changes(result: Result, change: Change) -> Result:
    segments = [segment.model_copy(update={"labels": []}) for segment in change.segments]
    cut = Notice(code="result_cut", message="The changed segments have no labels, to fit `result_bytes`.")
    change = change.model_copy(update={"segments": segments})
    return result.model_copy(update={"change": change, "warnings": [*result.warnings, cut]})


def _is_surely_small(result: Result, limits: Limits) -> bool:
    """Spares an ordinary result being written out only to be measured."""
    is_plain = not (
        result.parts or result.segments or result.change or result.document.metadata or result.error
    )
    passages = (len(each.text) for label in result.labels for each in label.evidence)
    texts = sum(passages) + sum(len(warning.message) for warning in result.warnings) + TITLE_CHARACTERS
    labels = len(result.labels) + sum(map(len, result.ranking))
    return is_plain and ESCAPED_BYTES * texts + LABEL_BYTES * labels < limits.result_bytes / 2


def _bare(result: Result, reason: Notice) -> Result:
    """Without labels, title and metadata. A withdrawal or a rejection stays what it is."""
    fields = {name: getattr(result, name) for name in Envelope.model_fields}
    fields["document"] = result.document.model_copy(update={"title": None, "metadata": {}})
    fields["change"] = None
    if result.type == "classified":
        fields |= {"type": "rejected", "error": reason}
    return Result(**fields, coverage=0)


def _depth(value: JsonValue) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
