"""Which decisions bear on a document's present content, and how. All here is a pure function."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Self

from more_itertools import map_reduce
from pydantic import BaseModel

from lexstream.schemas.decisions import ALL_OTHERS, WHOLE, Decision, Scope
from lexstream.schemas.documents import Document
from lexstream.schemas.results import Classification, Label, Part, Result, Segment
from lexstream.workers.archive.versions import ActFile

PieceName = tuple[str, str | None, int]  # its kind, its number or act, and how many before it have both


class ContentHashes(NamedTuple):
    """Of a file, its text and its body. None where it could not be read."""

    sha256: str | None
    text_sha256: str | None = None
    body_sha256: str | None = None

    @classmethod
    def of(cls, sha256: str | None, document: Document | None) -> Self:
        if document is None:
            return cls(sha256)
        words = " ".join(document.text[document.body_start :].split())
        return cls(sha256, text_hash(document.text), text_hash(words))

    def has_text_of(self, decision: Decision) -> bool:
        is_same_file = self.sha256 is not None and self.sha256 == decision.sha256
        return is_same_file or (self.text_sha256 is not None and self.text_sha256 == decision.text_sha256)

    def has_body_of(self, decision: Decision) -> bool:
        return self.body_sha256 is not None and self.body_sha256 == decision.body_sha256


class Ruling(BaseModel):
    """A decision that bears on a document's present content, and how.

    in_force  It was made on this text.
    kept      Its labels hold on this other text too.
    edits     Its additions and removals are made to the model's labels for this later text.
    earlier   It is only shown beside the model's labels.
    """

    decision: Decision
    effect: Literal["in_force", "kept", "edits", "earlier"]
    has_moved: bool = True  # the offsets of its evidence do not count in this text

    @cached_property
    def removed(self) -> set[str]:
        """The ids that it keeps out of this text's labels."""
        if self.effect == "earlier":
            return set()
        return _removals(self.decision) if self.effect == "edits" else set(self.decision.removed or [])


class Lineage(NamedTuple):
    """Where a document's present file comes from, by the hashes of files."""

    act: str | None = None
    same_text: Collection[str | None] = ()  # itself, as it was saved before
    same_act: Collection[str | None] = ()
    is_notice: bool = False
    replaces_another: bool = False

    @classmethod
    def of(cls, act: str | None, file: ActFile | None, record: Sequence[ActFile]) -> Self:
        if file is None:
            return cls(act)
        # The record of a document that names no act has all that ever had its name.
        starts = [each.arrival.at for each in record if each.arrival.kind == "first" and not act]
        files = [each for each in record if not starts or each.arrival.at >= max(starts)]
        same_act = {each.sha256 for each in files} | {each.earlier.sha256 for each in files if each.earlier}
        same_text = {each.sha256 for each in files if each.arrival.sha256 == file.arrival.sha256}
        return cls(act, same_text, same_act, file.is_notice, file.arrival.replaces_another)

    def has_act_of(self, decision: Decision) -> bool:
        if self.act and decision.act:
            return self.act == decision.act
        return decision.sha256 in self.same_act

    def rules_out(self, decision: Decision) -> bool:
        """Whether the two are known to be different acts."""
        return bool(self.act and decision.act and self.act != decision.act)


def rulings_on(
    decisions: Sequence[Decision],
    model: str,
    content: ContentHashes,
    published: Result | None,
    lineage: Lineage,
    *,
    keeps_labels: bool = False,
) -> list[Ruling]:
    """At most one for the whole and for each piece, oldest first. `published` is the last result."""
    candidates = standing(decisions, model)
    is_own = published is not None and published.document.sha256 == content.sha256
    is_same_text = is_own or (published is not None and published.document.sha256 in lineage.same_text)
    reviews = [each.review for each in (published, *published.pieces) if each.review] if published else []
    # A result vouches for decisions on files that the act's record lacks, as an earlier release left them.
    shown = {each.number for each in reviews if is_same_text or not lineage.replaces_another}
    signed = {each.number for each in reviews if is_same_text and not each.carried_over}
    is_amended = published is not None and published.earlier_review is not None

    def ruling_among(newest_first: list[Decision]) -> Ruling | None:
        for decision in newest_first:
            if content.has_text_of(decision):
                return Ruling(decision=decision, effect="in_force", has_moved=False)
            # Neither a better reader nor another layout ends a decision.
            if decision.number in signed or decision.sha256 in lineage.same_text:
                return Ruling(decision=decision, effect="in_force")
            if content.has_body_of(decision):  # only the title differs, which is a mere property
                return Ruling(decision=decision, effect="kept")
        possible = [each for each in newest_first if not lineage.rules_out(each)]
        own = [each for each in possible if lineage.has_act_of(each) or each.number in shown]
        if not possible:
            return None
        decision = (own or possible)[0]
        if keeps_labels or (own and lineage.is_notice and not is_amended):
            return Ruling(decision=decision, effect="kept")
        has_edits = bool(decision.additions or _removals(decision))
        return Ruling(decision=decision, effect="edits" if own and has_edits else "earlier")

    found = filter(None, map(ruling_among, by_piece(candidates)))
    bearing = (each for each in found if each.effect != "earlier" or each.decision.scope == WHOLE)
    return sorted(bearing, key=lambda ruling: ruling.decision.number)


def on_whole(rulings: Iterable[Ruling]) -> Ruling | None:
    return next((each for each in rulings if each.decision.scope == WHOLE), None)


def by_piece(decisions: Iterable[Decision]) -> list[list[Decision]]:
    """Those on the whole together, and those on each piece, whichever text it stood in."""
    return list(map_reduce(decisions, piece_name).values())


def piece_name(decision: Decision) -> PieceName | None:
    return name_in(decision.reviewed, decision.scope)


def name_in(found: Classification, scope: Scope) -> PieceName | None:
    """None for the whole."""
    wanted = scope.piece_in(found)
    if wanted is None:
        return None
    return next(name for name, piece in named_pieces(found).items() if piece is wanted)


def named_pieces(found: Classification) -> dict[PieceName, Part | Segment]:
    """By names that outlast an amendment, which positions do not."""

    def name(piece: Part | Segment) -> tuple[str, str | None]:
        return ("part", piece.act or piece.title) if isinstance(piece, Part) else (piece.kind, piece.number)

    alike = map_reduce(found.pieces, name)
    return {(*name, place): piece for name, pieces in alike.items() for place, piece in enumerate(pieces)}


def standing(decisions: Iterable[Decision], model: str) -> list[Decision]:
    """The corrections and approvals for a model that have not been undone, newest first."""
    effective = [each for each in decisions if each.model.name == model and not each.refused]
    ended = {each.undoes for each in effective} | {each.number for each in effective if each.purged}
    return [each for each in reversed(effective) if each.action != "undo" and each.number not in ended]


def shown_in(result: Result, decisions: Iterable[Decision]) -> list[int]:
    """The numbers of the decisions that a result shows, in force or as earlier ones."""
    review = result.review or result.earlier_review
    if result.decisions:
        return result.decisions
    if review:
        return [review.number]
    unsigned = (each for each in decisions if each.migrated and result.cause == "corrected")
    same = (each for each in unsigned if (each.model, each.labels) == (result.model, result.labels))
    return [each.number for each in same][-1:]


def _removals(decision: Decision) -> set[str]:
    """The ids that stay out of a later text. "No label is right" speaks only of those that she was shown."""
    removed = set(decision.removed or [])
    if ALL_OTHERS in removed and not decision.migrated:
        shown = [*decision.model_labels, *([] if decision.piece else decision.reviewed.piece_labels)]
        return (removed | step_ids(shown)) - step_ids(decision.labels) - {ALL_OTHERS}
    return removed


def removed_after(before: Ruling | None, taken_out: Iterable[str], labels: Sequence[Label]) -> list[str]:
    """For `Decision.removed`. What the decision before took out stays out, unless it is a label again."""
    inherited = before.removed if before else set()
    return sorted(inherited.union(taken_out) - step_ids(labels))


def infer_removed(decision: Decision, earlier: Sequence[Decision]) -> list[str]:
    """For a decision that was stored without `removed`: whatever its editor was shown and did not keep."""
    # The first release kept no record of the labels that a correction replaced.
    if decision.action == "correct" and (decision.migrated or not decision.labels):
        return [ALL_OTHERS]
    content = ContentHashes(decision.sha256, decision.text_sha256, decision.body_sha256)
    before = on_whole(rulings_on(earlier, decision.model.name, content, None, Lineage()))
    shown = before.decision.labels if before and before.effect != "earlier" else decision.reviewed.labels
    return removed_after(before, step_ids(shown), decision.labels)


def step_ids(labels: Iterable[Label]) -> set[str]:
    """The ids of these labels and of their ancestors."""
    return {step for label in labels for step in (*label.path_ids, label.id)}


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
