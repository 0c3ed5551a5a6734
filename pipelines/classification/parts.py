"""A file of several acts, such as an issue of the Gazette, has the labels of its acts and none of its own."""

from collections.abc import Iterable, Sequence

from lexstream.pipelines.classification.verdict import RANKING_LENGTH, Choice, Verdict
from lexstream.schemas.documents import Act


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
