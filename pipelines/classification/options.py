"""Applies a user's options to a classification: the language of its labels' names, and the review goal."""

from itertools import chain

from lexstream.pipelines.classification.review import highest_unflagged
from lexstream.pipelines.text.names import translated_name
from lexstream.schemas.documents import Notice
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.options import OWN_LANGUAGE, ResultOptions
from lexstream.schemas.results import Classification, RankedLabel

ALWAYS_REVIEWED = {"off_topic", "other_jurisdiction"}  # warnings' codes


def apply_review_goal(found: Classification, manifest: Manifest, options: ResultOptions | None) -> None:
    if not (options and options.has_review_goal):
        return
    if manifest.review is None or found.error_chance is None:
        message = f"{manifest.name} has no estimate of its errors. Retrain it, with validation rows."
        found.warnings.append(Notice(code="review_goal_ignored", message=message))
        return
    is_unfit = any(warning.code in ALWAYS_REVIEWED for warning in found.warnings)
    found.needs_review = is_unfit or found.error_chance > highest_unflagged(manifest.review, options)


def name_labels(found: Classification, document_language: str | None, options: ResultOptions | None) -> None:
    """Also takes away the names that earlier options gave."""
    language = options.label_language if options else None
    language = (document_language or "en") if language == OWN_LANGUAGE else language
    of_pieces = chain((part.labels for part in found.parts), (each.labels for each in found.segments or []))
    for label in chain[RankedLabel](found.labels, *found.ranking, *of_pieces):
        label.names = [translated_name(step, language) for step in label.path] if language else None
