"""Lays editors' decisions over a model's output. All here is a pure function."""

from collections.abc import Collection, Sequence

from more_itertools import unique_everseen

from lexstream.schemas.decisions import ALL_OTHERS, WHOLE
from lexstream.schemas.results import Classification, EarlierReview, Label, Part, Result, Review, Segment
from lexstream.workers.decisions.rulings import Ruling, named_pieces, piece_name, step_ids


def laid_over(rulings: Sequence[Ruling], output: Classification) -> Classification:
    """The model's output as it is published."""
    revised = output.model_copy(deep=True)
    pieces = named_pieces(revised)
    for ruling in rulings:
        name = piece_name(ruling.decision)
        if name is None:
            _revise_whole(ruling, revised)
        elif name in pieces:
            _revise_piece(ruling, pieces[name], revised)
    revised.decisions = [ruling.decision.number for ruling in rulings]
    return revised


def is_breached(rulings: Sequence[Ruling], result: Result) -> bool:
    """Whether a part or a segment has a label that the editor removed, as earlier releases published it."""
    if len(rulings) != 1 or rulings[0].effect == "earlier" or rulings[0].decision.scope != WHOLE:
        return False
    return any(_without_removed(rulings[0], piece.labels) != piece.labels for piece in result.pieces)


def narrowest(labels: Sequence[Label]) -> list[Label]:
    """Each path once, and none that another implies."""
    distinct = {tuple(label.path): label for label in labels}
    ancestors = {path[:depth] for path in distinct for depth in range(1, len(path))}
    return [label for path, label in distinct.items() if path not in ancestors]


def _revise_whole(ruling: Ruling, found: Classification) -> None:
    decision = ruling.decision
    found.needs_review = ruling.effect in ("edits", "earlier")
    if found.needs_review:
        labels = _with_evidence_of([], decision.labels)
        found.earlier_review = EarlierReview(**vars(decision.review), labels=labels)
    if ruling.effect != "earlier":
        found.labels, found.review = _labels_after(ruling, found.labels), _review(ruling)
        _take_out(ruling, found.pieces)


def _revise_piece(ruling: Ruling, piece: Part | Segment, found: Classification) -> None:
    of_parts = {label.id for part in found.parts for label in part.labels}
    piece.labels, piece.review = _labels_after(ruling, piece.labels), _review(ruling)
    if isinstance(piece, Part):
        _take_out(ruling, [each for each in found.segments or [] if piece.start <= each.start < piece.end])
        _follow_parts(found, of_parts.union(ruling.decision.removed or []))
    if ruling.effect == "edits":
        found.needs_review = True


def _follow_parts(found: Classification, not_its_own: Collection[str]) -> None:
    """A file has the labels of its acts, and those that an editor gave the whole."""
    own = [label for label in found.labels if label.id not in not_its_own]
    of_parts = [label for part in found.parts for label in part.labels]
    best_first = sorted([*own, *of_parts], key=lambda label: -label.score)
    labels = list(unique_everseen(best_first, key=lambda label: label.id))
    if found.review is None or step_ids(labels) != step_ids(found.labels):
        found.labels, found.review = labels, None  # whoever signed the whole was shown other labels
    if all(part.review and not part.review.carried_over for part in found.parts):
        found.needs_review = False


def _review(ruling: Ruling) -> Review:
    return ruling.decision.review.model_copy(update={"carried_over": ruling.effect != "in_force"})


def _labels_after(ruling: Ruling, given: list[Label]) -> list[Label]:
    decision = ruling.decision
    if ruling.effect == "edits":
        labels = narrowest([*_without_removed(ruling, given), *_with_evidence_of(given, decision.additions)])
        return sorted(labels, key=lambda label: -label.score)
    if ruling.has_moved:
        return _with_evidence_of(given, decision.labels)
    return [label.model_copy(deep=True) for label in decision.labels]


def _with_evidence_of(found: Sequence[Label], labels: Sequence[Label]) -> list[Label]:
    """For a result of another text, in which the labels' own evidence does not stand."""
    evidence = {label.id: label.evidence for label in found}
    return [label.model_copy(update={"evidence": evidence.get(label.id, [])}) for label in labels]


def _take_out(ruling: Ruling, pieces: Sequence[Part | Segment]) -> None:
    """A piece that loses a label loses its signature too."""
    for piece in pieces:
        labels = _without_removed(ruling, piece.labels)
        if labels != piece.labels:
            piece.labels, piece.review = labels, None


def _without_removed(ruling: Ruling, labels: Sequence[Label]) -> list[Label]:
    """A removed label gives way to its nearest ancestor that the editor kept, if there is one."""
    kept, removed = step_ids(ruling.decision.labels), ruling.removed
    left: list[Label] = []
    ancestors: list[Label] = []
    for label in labels:
        steps = label.path_ids or [label.id]
        depth = max((n for n, step in enumerate(steps, 1) if step in kept), default=0)
        if not any(step in removed or ALL_OTHERS in removed for step in steps[depth:]):
            left.append(label)
        elif depth:
            cut = {"id": steps[depth - 1], "path": label.path[:depth], "path_ids": steps[:depth]}
            ancestors.append(label.model_copy(update=cut))
    for ancestor in ancestors:
        if ancestor.id not in step_ids(left):
            left = [label for label in left if label.id not in ancestor.path_ids] + [ancestor]
    if ancestors:
        left.sort(key=lambda label: -label.score)
    return left
