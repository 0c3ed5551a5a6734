"""From verdicts to the classification that a user reads, with its warnings and the user's options."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from more_itertools import unique_everseen
from pydantic import TypeAdapter

from lexstream.pipelines.acts.identity import identify, part_of
from lexstream.pipelines.acts.relations import relations_of
from lexstream.pipelines.classification import segments
from lexstream.pipelines.classification.locations import Locations
from lexstream.pipelines.classification.review import highest_unflagged
from lexstream.pipelines.classification.verdict import RANKING_LENGTH, Choice, Verdict
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.text.names import translated_name
from lexstream.schemas.codes import NOT_EU
from lexstream.schemas.documents import Act, Document, Notice
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.options import OWN_LANGUAGE, ResultOptions
from lexstream.schemas.results import Change, Classification, Label, Part, RankedLabel

ALWAYS_REVIEWED = {"off_topic", "no_sign_of_law", "other_jurisdiction"}  # warnings' codes
_RANKED = TypeAdapter(list[RankedLabel])


class Describer:
    """Spells one model's verdicts out: labels with their names and evidence, and warnings."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.name = bundle.manifest.name
        self.taxonomy = bundle.manifest.taxonomy

    def describe(self, document: Document, verdicts: list[Verdict], articles: bool = False) -> Classification:
        """Needs neither weights nor any text past the end of the last passage."""
        of_segments = [verdict for verdict in verdicts if not verdict.ranking]
        of_texts = verdicts[: len(verdicts) - len(of_segments)]
        if self._is_foreign(document):  # a best guess among another jurisdiction's labels is worth nothing
            of_texts = [self._without_guesses(verdict) for verdict in of_texts]
        of_acts = of_texts if document.acts else []
        whole = joint_verdict(document.acts, of_acts) if document.acts else of_texts[0]
        label = partial(self.label, Locations(document))
        described = Classification(
            labels=[label(0, choice) for choice in whole.choices],
            ranking=[self._ranked(level) for level in whole.ranking],
            parts=[
                _part(document, act, [label(act.start, choice) for choice in verdict.choices])
                for act, verdict in zip(document.acts, of_acts, strict=True)
            ],
            coverage=round(document.coverage * whole.coverage, 4),
            needs_review=whole.needs_review or self._is_foreign(document),
            error_chance=whole.error_chance,
            warnings=[*document.warnings, *self._warnings(document, whole)],
        )
        if articles:
            off_topic = [
                span
                for span, own in zip(spans_of(document), of_acts or [whole], strict=True)
                if own.off_topic
            ]
            described.segments = segments.segments_of(document, of_segments, label, off_topic)
            described.warnings += segments.warnings_of(document)
        return described

    def _is_foreign(self, document: Document) -> bool:
        own = self.bundle.recipe.jurisdiction
        if document.jurisdiction == NOT_EU:
            return (own or "").upper() == "EU"
        return bool(own and document.jurisdiction and document.jurisdiction != own.upper())

    def _warnings(self, document: Document, verdict: Verdict) -> Iterator[Notice]:
        if self._is_foreign(document):
            finding = (
                "does not read as EU" if document.jurisdiction == NOT_EU else f"is {document.jurisdiction}"
            )
            yield Notice(
                code="other_jurisdiction",
                message=f"This {finding} law; {self.name} was trained on "
                f"{self.bundle.recipe.jurisdiction} law, so its labels may not fit.",
            )
        if self.bundle.manifest.is_uncalibrated:
            yield Notice(
                code="uncalibrated",
                message=f"{self.name} had too few examples to calibrate with: its scores are rough.",
            )
        if verdict.off_topic:
            yield Notice(
                code="off_topic",
                message=f"The wording is unlike what {self.name} was trained on, or names no subject. "
                "Such text gets no label.",
            )
        if verdict.no_sign_of_law:
            yield Notice(
                code="no_sign_of_law",
                message="Nothing in the wording shows that this is law, so its labels may mean nothing.",
            )

    def _without_guesses(self, verdict: Verdict) -> Verdict:
        choices = [choice for choice in verdict.choices if choice.score >= self.bundle.recipe.label_threshold]
        return verdict.model_copy(update={"choices": choices})

    def _ranked(self, level: list[tuple[int, float]]) -> list[RankedLabel]:
        """In one call, which takes half as long as one for each."""
        nodes = self.taxonomy.nodes
        return _RANKED.validate_python(
            [{"id": nodes[node].id, "path": nodes[node].path, "score": score} for node, score in level]
        )

    def label(self, locations: Locations, offset: int, choice: Choice) -> Label:
        node = self.taxonomy.nodes[choice.node]
        return Label(
            id=node.id,
            path=list(node.path),
            path_ids=[self.taxonomy.nodes[step].id for step in self.taxonomy.implied([node.path])],
            score=choice.score,
            evidence=[locations.evidence(offset + start, offset + end) for start, end in choice.evidence],
        )


def spans_of(document: Document) -> list[tuple[int, int]]:
    """Those of its acts, or else of the whole."""
    return [(act.start, act.end) for act in document.acts] or [(0, len(document.text))]


def joint_verdict(acts: Sequence[Act], verdicts: Sequence[Verdict]) -> Verdict:
    """A file of several acts, such as an issue of the Gazette, has their labels and none of its own.

    Each label has its best score in any act, and that act's evidence. The worst act sets the doubt.
    """
    pairs = list(zip(acts, verdicts, strict=True))
    choices = [_moved(choice, act.start) for act, verdict in pairs for choice in verdict.choices]
    choices.sort(key=lambda choice: -choice.score)
    levels = zip(*(verdict.ranking for verdict in verdicts), strict=True)
    characters_read = sum((act.end - act.start) * verdict.coverage for act, verdict in pairs)
    chances = [verdict.error_chance for verdict in verdicts if verdict.error_chance is not None]
    return Verdict(
        choices=list(unique_everseen(choices, key=lambda choice: choice.node)),
        ranking=[_joint_ranking(level) for level in levels],
        coverage=characters_read / sum(act.end - act.start for act in acts),
        needs_review=any(verdict.needs_review for verdict in verdicts),
        off_topic=any(verdict.off_topic for verdict in verdicts),
        no_sign_of_law=any(verdict.no_sign_of_law for verdict in verdicts),
        error_chance=max(chances, default=None),
    )


def _moved(choice: Choice, offset: int) -> Choice:
    evidence = [(offset + start, offset + end) for start, end in choice.evidence]
    return Choice(node=choice.node, score=choice.score, evidence=evidence)


def _joint_ranking(of_acts: Iterable[list[tuple[int, float]]]) -> list[tuple[int, float]]:
    ranked = [entry for ranking in of_acts for entry in ranking]
    ranked.sort(key=lambda entry: -entry[1])
    return list(unique_everseen(ranked, key=lambda entry: entry[0]))[:RANKING_LENGTH]


def _part(document: Document, act: Act, labels: list[Label]) -> Part:
    own = part_of(document, act)
    identity = identify(own)
    relations = relations_of(own, identity.act)
    return Part(
        **act.model_dump(), labels=labels, act=identity.act, citation=identity.citation, relations=relations
    )


def apply_review_goal(found: Classification, manifest: Manifest, options: ResultOptions | None) -> None:
    if not (options and options.has_review_goal):
        return
    if manifest.review is None or found.error_chance is None:
        message = f"{manifest.name} has no estimate of its errors. Retrain it, with validation rows."
        found.warnings.append(Notice(code="review_goal_ignored", message=message))
        return
    is_unfit = any(warning.code in ALWAYS_REVIEWED for warning in found.warnings)
    found.needs_review = is_unfit or found.error_chance > highest_unflagged(manifest.review, options)


def name_labels(
    found: Classification,
    document_language: str | None,
    options: ResultOptions | None,
    change: Change | None = None,
) -> None:
    """Also takes away the names that earlier options gave."""
    language = options.label_language if options else None
    language = (document_language or "en") if language == OWN_LANGUAGE else language
    of_pieces = chain((part.labels for part in found.parts), (each.labels for each in found.segments or []))
    of_changes = (segment.labels for segment in change.segments) if change else ()
    earlier = found.earlier_review.labels if found.earlier_review else []
    for label in chain[RankedLabel](found.labels, earlier, *found.ranking, *of_pieces, *of_changes):
        label.names = [translated_name(step, language) for step in label.path] if language else None
