"""Applies a user's options to a classification: the language of its labels' names, and the review goal."""

from itertools import chain

from pipelines.classification.review import highest_unflagged
from pipelines.text.names import translated_name
from schemas.documents import Notice
from schemas.manifest import Manifest
from schemas.options import OWN_LANGUAGE, ResultOptions
from schemas.results import Classification, RankedLabel

ALWAYS_REVIEWED = {"off_topic", "other_jurisdiction"}  # warnings' codes


def apply_review_goal(found: Classification, manifest: Manifest, options: ResultOptions) -> None:
    if options.review_target is None and options.review_share is None:
        return
    if manifest.review is None or found.error_chance is None:
        message = f"{manifest.name} has no estimate of its errors. Retrain it, with validation rows."
        found.warnings.append(Notice(code="review_goal_ignored", message=message))
        return
    is_unfit = any(warning.code in ALWAYS_REVIEWED for warning in found.warnings)
    found.needs_review = is_unfit or found.error_chance > highest_unflagged(manifest.review, options)


def add_names(found: Classification, document_language: str | None, options: ResultOptions) -> None:
    if options.label_language is None:
        return
    language = (
        (document_language or "en") if options.label_language == OWN_LANGUAGE else options.label_language
    )
    of_parts = (part.labels for part in found.parts)
    for label in chain[RankedLabel](found.labels, *found.ranking, *of_parts):
        label.names = [translated_name(step, language) for step in label.path]
