"""Whether two results of a document say the same."""

import hashlib

from schemas.results import Label, Result


def same_labels(one: Result, other: Result) -> bool:
    """Of the whole, its parts and its segments. Scores, evidence and `needs_review` do not count."""
    return _labelling(one) == _labelling(other)


def label_digest(result: Result) -> str:
    """Equal where `same_labels` holds."""
    return hashlib.sha256(repr(_labelling(result)).encode()).hexdigest()[:16]


def is_decided(result: Result) -> bool:
    """Whether its labels are an editor's."""
    return result.review is not None or result.cause == "corrected"  # the first release had no `review`


def _labelling(result: Result) -> object:
    return (
        result.type,
        result.error and result.error.code,
        _names(result.labels),
        [_names(part.labels) for part in result.parts],
        None if result.segments is None else [_names(segment.labels) for segment in result.segments],
    )


def _names(labels: list[Label]) -> list[tuple[str, ...]]:
    return sorted((label.id, *label.path) for label in labels)
