"""Compares two files without a server, by the steps that give a result its `change`."""

from collections.abc import Iterator

from lexstream.pipelines.acts.comparison import compare
from lexstream.pipelines.acts.redline import redline_of
from lexstream.pipelines.classification.changes import change_between
from lexstream.pipelines.classification.engine import Reading
from lexstream.pipelines.errors import RejectedError
from lexstream.schemas.documents import Document, Notice
from lexstream.schemas.redlines import Diff
from lexstream.schemas.results import DocumentInfo
from lexstream.workers.serving.local_files import classify_readings
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings import Settings


def diff_readings(old: Reading, new: Reading, key: str, router: Router, settings: Settings) -> Diff:
    """The first model that is routed for the new one's `key` gives the labels. Raises RejectedError."""
    before, after = _document(old, "old"), _document(new, "new")
    comparison = compare(before, after)
    pending = change_between(old.info, before, new.info, after, comparison)
    change, warnings = pending.change, list(_mismatches(old.info, new.info))
    for which, document in (("old", before), ("new", after)):
        warnings += [_about(which, warning) for warning in document.warnings]
    if change.segments:
        keyed = [(key, new._replace(change=pending))]
        result = next(classify_readings(keyed, router, settings.limits, settings.work))
        change = result.change or change
        if result.error:
            message = f"The changes have no labels. {result.error.message}"
            warnings.append(Notice(code=result.error.code, message=message))
    redline = [redline_of(difference, before.text, after.text) for difference in comparison.differences]
    return Diff(**vars(change), redline=redline, warnings=warnings)


def _document(reading: Reading, which: str) -> Document:
    if isinstance(reading.content, Notice):
        message = f"Cannot read the {which} file, {reading.info.id}. {reading.content.message}"
        raise RejectedError(reading.content.code, message)
    return reading.content


def _about(which: str, warning: Notice) -> Notice:
    return Notice(code=warning.code, message=f"In the {which} file: {warning.message}")


def _mismatches(old: DocumentInfo, new: DocumentInfo) -> Iterator[Notice]:
    if old.language != new.language:
        message = f"The files are in different languages: {old.language} and {new.language}."
        yield Notice(code="different_languages", message=message)
    if old.act and new.act and old.act != new.act:
        message = f"The files are different acts: {old.citation or old.act} and {new.citation or new.act}."
        yield Notice(code="different_acts", message=message)
    elif old.version_date and new.version_date and new.version_date < old.version_date:
        message = f"The old file is the later version: of {old.version_date}, against {new.version_date}."
        yield Notice(code="older_version", message=message)
