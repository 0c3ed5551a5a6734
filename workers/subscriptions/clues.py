"""The labels and acts by which a filter can take a result, each with the reason that it gives."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lexstream.pipelines.acts.citations import citation_of
from lexstream.schemas.decisions import ALL_OTHERS
from lexstream.schemas.documents import name_of
from lexstream.schemas.results import ChangedSegment, Label, Match, MatchKind, Relation, Result, Segment
from lexstream.schemas.taxonomy import Node
from lexstream.workers.archive.results import StoredResult
from lexstream.workers.archive.timeline import stored_results
from lexstream.workers.archive.versions import Versions
from lexstream.workers.queueing.ledger import Ledger

FOLLOWED = {"amends", "repeals", "corrects", "supplements"}
KIND_OF_RELATION: dict[str | None, str] = {
    "amends": "amendment",
    "corrects": "amendment",
    "repeals": "repeal",
}


class LabelClue(NamedTuple):
    """A label, and where in a result it stands."""

    label: Label
    kind: MatchKind = "label"
    holder: str = "It"  # begins the sentence
    relation: Relation | None = None  # to the act whose label it is

    def match(self) -> Match:
        name = Node(id=self.label.id, path=tuple(self.label.path)).name
        text = f"{self.holder} has the label {self.label.id} ({name})."
        act, relation = (self.relation.act, self.relation.type) if self.relation else (None, None)
        return Match(kind=self.kind, text=text, label=self.label.id, act=act, relation=relation)


class Clues:
    """What one result offers to filters. It is worked out once, however many of them there are."""

    def __init__(self, result: Result) -> None:
        self.result, self.given = result, list(_label_clues(result))
        self.labels: dict[str, list[int]] = defaultdict(list)  # an id -> the clues whose paths have it
        for number, clue in enumerate(self.given):
            for id_ in clue.label.path_ids:
                self.labels[id_].append(number)
        self.acts: dict[str, list[Match]] = defaultdict(list)
        for match in _act_matches(result):
            if match.act and match not in self.acts[match.act]:
                self.acts[match.act].append(match)
        self._matches: dict[int, Match] = {}

    def of_acts(self, acts: Iterable[str]) -> list[Match]:
        return [match for act in acts for match in self.acts.get(act, ())]

    def of_labels(self, ids: Iterable[str], min_score: float | None) -> list[Match]:
        """Each label is named once for each kind of reason, at the first place that has it."""
        found = [(number, id_) for id_ in ids for number in self.labels[id_]]
        if min_score:
            found = [(number, id_) for number, id_ in found if self._score(number, id_) >= min_score]
        first: dict[tuple[str | None, ...], Match] = {}
        for number, _ in sorted(found):
            if number not in self._matches:
                self._matches[number] = self.given[number].match()
            match = self._matches[number]
            first.setdefault((match.kind, match.label, match.act), match)
        return list(first.values())

    def kinds_of_change(self, match: Match) -> set[str]:
        """A new act is also an amendment or a repeal to those who follow the act that it changes."""
        arrival = self.result.arrival
        if arrival is None or arrival.repeated:
            return set()
        if arrival.kind == "first" and match.relation in KIND_OF_RELATION:
            return {arrival.kind, KIND_OF_RELATION[match.relation]}
        return {arrival.kind}

    def _score(self, number: int, id_: str) -> float:
        """A label's score is that of its last step. The model may be surer of the step that is asked for."""
        label = self.given[number].label
        ranking = self.result.ranking if number < len(self.result.labels) else []
        return max([label.score, *(each.score for level in ranking for each in level if each.id == id_)])


def note_changed_acts(results: Sequence[StoredResult], versions: Versions, ledger: Ledger) -> None:
    """Before they are stored, so that a delivery, a catch-up and a digest all match by the same labels."""
    with_labels = [each for each in results if each.type == "classified" and each.model_name]
    wanted = list(
        {(each.act, result.model_name or "") for result in with_labels for each in _changing(result)}
    )
    found = zip(wanted, stored_results(versions, ledger, wanted), strict=True)
    stored = {key: result.labels for key, result in found if result}
    arriving = {(each.document.act, each.model_name): each.labels for each in with_labels}
    for result in with_labels:
        for relation in _changing(result):
            key = relation.act, result.model_name or ""
            labels = stored.get(key) or arriving.get(key)
            if labels:
                result.changed_acts[relation.act] = [
                    each.model_copy(update={"evidence": []}) for each in labels
                ]


def _relations(result: Result) -> list[Relation]:
    return [*result.relations, *(each for part in result.parts for each in part.relations)]


def _changing(result: Result) -> list[Relation]:
    return [each for each in _relations(result) if each.type in KIND_OF_RELATION]


def _label_clues(result: Result) -> Iterator[LabelClue]:
    """The document's own come first."""
    yield from map(LabelClue, result.labels)
    for number, part in enumerate(result.parts, 1):
        yield from (LabelClue(label, holder=f"Part {number}") for label in part.labels)
    for segment in result.segments or []:
        yield from (LabelClue(label, holder=f"Its {_place(segment)}") for label in segment.labels)
    removed, changed_acts = set[str](), {}
    if isinstance(result, StoredResult):
        removed, changed_acts = set(result.removed_labels), result.changed_acts
    for changed in result.change.segments if result.change and ALL_OTHERS not in removed else []:
        holder = f"The {changed.change} {_place(changed)}"
        kept = (label for label in changed.labels if removed.isdisjoint(label.path_ids))
        yield from (LabelClue(label, "changed_passage", holder) for label in kept)
    for relation in _changing(result):
        holder = f"It {relation.type} {citation_of(relation.act)}, which"
        for label in changed_acts.get(relation.act, []):
            yield LabelClue(label, "changed_act", holder, relation)


def _act_matches(result: Result) -> Iterator[Match]:
    document = result.document
    if document.act:
        yield Match(kind="act", act=document.act, text=f"It is {document.citation or document.act}.")
    for part in result.parts:
        if part.act:
            yield Match(kind="act", act=part.act, text=f"It holds {part.citation or part.act}.")
    for relation in _relations(result):
        if relation.type in FOLLOWED:
            text = f"It {relation.type} {citation_of(relation.act)}."
            yield Match(kind="act", act=relation.act, relation=relation.type, text=text)


def _place(segment: Segment | ChangedSegment) -> str:
    return name_of(segment.kind, segment.number) if segment.number else segment.kind
