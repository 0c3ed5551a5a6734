"""From verdicts to the classification that a user reads, with its warnings and the user's options."""

from collections.abc import Iterable, Sequence
from itertools import chain

from lexstream.pipelines.classification.review import highest_unflagged
from lexstream.pipelines.classification.verdict import RANKING_LENGTH, Choice, Verdict
from lexstream.pipelines.text.names import translated_name
from lexstream.schemas.documents import Act, Notice
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.options import OWN_LANGUAGE, ResultOptions
from lexstream.schemas.results import Classification, RankedLabel


def joint_verdict(acts: Sequence[Act], verdicts: Sequence[Verdict]) -> Verdict:
    """Each label has its best score in any act, and that act's evidence. The worst act sets the doubt."""
    pairs = list(zip(acts, verdicts, strict=True))
    choices = [_moved(choice, act.start) for act, verdict in pairs for choice in verdict.choices]
    best: dict[int, Choice] = {}
    for choice in sorted(choices, key=lambda choice: -choice.score):
        best.setdefault(choice.node, choice)
    levels = zip(*(verdict.ranking for verdict in verdicts), strict=True)
    characters_read = sum((act.end - act.start) * verdict.coverage for act, verdict in pairs)
    chances = [verdict.error_chance for verdict in verdicts if verdict.error_chance is not None]
    return Verdict(
        choices=list(best.values()),
        ranking=[_joint_ranking(level) for level in levels],
        coverage=characters_read / sum(act.end - act.start for act in acts),
        needs_review=any(verdict.needs_review for verdict in verdicts),
        off_topic=any(verdict.off_topic for verdict in verdicts),
        error_chance=max(chances, default=None),
    )


def _moved(choice: Choice, offset: int) -> Choice:
    evidence = [(offset + start, offset + end) for start, end in choice.evidence]
    return Choice(node=choice.node, score=choice.score, evidence=evidence)


def _joint_ranking(of_acts: Iterable[list[tuple[int, float]]]) -> list[tuple[int, float]]:
    ranked = [entry for ranking in of_acts for entry in ranking]
    best: dict[int, float] = {}
    for node, score in sorted(ranked, key=lambda entry: -entry[1]):
        best.setdefault(node, score)
    return list(best.items())[:RANKING_LENGTH]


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
