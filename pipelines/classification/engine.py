"""From a document's bytes to its results, with no service in sight.

`read_bytes`, `prepare`, `decide` and `results` are steps that workers run apart. `classify` runs them here.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from more_itertools import constrained_batches
from pydantic import BaseModel

from lexstream.pipelines.acts.identity import identify
from lexstream.pipelines.acts.relations import relations_of
from lexstream.pipelines.classification.bounds import bounded_document, bounded_result
from lexstream.pipelines.classification.changes import PendingChange
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.classification.describing import apply_review_goal, name_labels
from lexstream.pipelines.classification.verdict import Verdict
from lexstream.pipelines.errors import BundleError, LexstreamError, RejectedError
from lexstream.pipelines.models.base import Features, States
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.ocr import Ocr
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.schemas.documents import Document, Limits, Notice
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.results import (
    Cause,
    Classification,
    DocumentInfo,
    ModelInfo,
    Relation,
    Result,
    ResultType,
    event_id,
)

UNCLASSIFIED = Classification(coverage=0)
NOT_ROUTED = "not_routed"  # an error's code


class Models(Protocol):
    """Opens models. A reference is a model's name or a bundle's folder."""

    def exact(self, reference: str, version: str) -> Classifier: ...


class RoutedModel(NamedTuple):
    """A model that a route sends a document to, with the route's options."""

    reference: str
    info: ModelInfo
    articles: bool = False  # its results have segments
    options: ResultOptions | None = None


class Reading(NamedTuple):
    """What came of reading one document."""

    info: DocumentInfo
    content: Document | Notice  # or why there is none
    change: PendingChange | None = None  # from the version before it
    stated: Sequence[Relation] = ()  # the act's relations, where its publisher states them


class Assignment(NamedTuple):
    """One result that a document is to get."""

    cause: Cause = "new"
    routed: RoutedModel | None = None
    former: ModelInfo | None = None  # a model that has a result for the document, but no route to it
    known: Classification | None = None  # what the model said before, which stands in for scoring


class InferenceJob(NamedTuple):
    """One document for one version of one model."""

    reference: str
    version: str
    features: list[Features]


class Inference(NamedTuple):
    """What the inference worker made of some jobs."""

    verdicts: list[list[Verdict]]  # of each job; empty for one that is unfinished
    unfinished: list[tuple[list[int], list[States]]]  # the numbers of one model's jobs, and their states


class Outcome(BaseModel):
    """What one result is going to say, before it is built."""

    type: ResultType
    cause: Cause
    model: ModelInfo | None = None
    error: Notice | None = None
    reference: str | None = None  # set if it waits for a job's verdicts
    job: int = 0
    articles: bool = False
    options: ResultOptions | None = None
    language: str | None = None  # if the model read the document in another than the likeliest
    known: Classification | None = None


class PreparedDocument(BaseModel):
    """A document that waits only for its jobs' verdicts."""

    info: DocumentInfo
    outcomes: list[Outcome] = []
    document: Document | None = None  # with the text cut after the last passage that may be evidence
    relations: list[Relation] = []
    change: PendingChange | None = None


def read_bytes(known: DocumentInfo, data: bytes, size: int, limits: Limits, ocr: Ocr | None) -> Reading:
    """What is `known` outranks what the file says. `data` may be left out if `size` is past the limit."""
    try:
        check_limit(limits, "object_bytes", size)
        known = known.model_copy(update={"sha256": known.sha256 or hashlib.sha256(data).hexdigest()})
        document = bounded_document(read_document(data, limits, ocr=ocr, language=known.language), limits)
    except RejectedError as rejection:
        return Reading(known, rejection.notice)
    found = document.model_dump(
        include={"language", "jurisdiction", "title", "celex", "published", "metadata"}
    )
    found |= identify(document, known.celex)._asdict()
    return Reading(DocumentInfo(**found | known.model_dump(exclude_defaults=True)), document)


class Engine:
    """Takes documents through the steps from reading to results."""

    def __init__(self, models: Models, limits: Limits | None = None) -> None:
        self.models, self.limits = models, limits or Limits()

    def classify(
        self, work: Iterable[tuple[Reading, Sequence[Assignment]]], documents: int, characters: int
    ) -> Iterator[Result]:
        """In order, holding no more than so many documents and characters at once."""
        for batch in batches(work, documents, characters):
            jobs: list[InferenceJob] = []
            prepared = [self.prepare(reading, assignments, jobs) for reading, assignments in batch]
            verdicts, sequence = self.decide(jobs), time.time_ns() // 1_000_000
            for document in prepared:
                yield from self.results(document, verdicts, sequence)

    def prepare(
        self, reading: Reading, assignments: Iterable[Assignment], jobs: list[InferenceJob]
    ) -> PreparedDocument:
        """Adds to `jobs` what the models must score."""
        first_job, info, content, change = len(jobs), reading.info, reading.content, reading.change
        prepared = PreparedDocument(
            info=info, outcomes=[self._outcome(reading, a, jobs) for a in assignments], change=change
        )
        if isinstance(content, Document):
            prepared.relations = relations_of(content, info.act, reading.stated)
            ends = (int(job.features[0].passages.max(initial=0)) for job in jobs[first_job:])
            has_pieces = any(len(job.features) > 1 for job in jobs[first_job:])  # stretches, for one
            is_split = content.acts or has_pieces or any(outcome.articles for outcome in prepared.outcomes)
            text = content.text if is_split else content.text[: max(ends, default=0)]
            prepared.document = content.model_copy(update={"text": text, "metadata": {}})
        return prepared

    def decide(self, jobs: Sequence[InferenceJob]) -> list[list[Verdict]]:
        """Each job is scored by the version that prepared it, all of one version's together."""
        decided: dict[int, list[Verdict]] = {}
        for model, numbers in _by_model(jobs).items():
            classifier, texts = self._without_device(*model), [jobs[number].features for number in numbers]
            if any(classifier.need_device(texts)):
                self.loaded(*model, "predictor")
            decided.update(zip(numbers, classifier.decide(texts), strict=True))
        return [decided[number] for number in range(len(jobs))]

    def decide_here(self, jobs: Sequence[InferenceJob]) -> list[list[Verdict] | None]:
        """Loads no network. A job that needs one gets None, and is now ready to travel to `infer`."""
        decided: dict[int, list[Verdict]] = {}
        for model, numbers in _by_model(jobs).items():
            classifier = self._without_device(*model)
            travel = classifier.need_device([jobs[number].features for number in numbers])
            staying = [number for number, does in zip(numbers, travel, strict=True) if not does]
            texts = [jobs[number].features for number in staying]
            decided.update(zip(staying, classifier.decide(texts), strict=True))
        return [decided.get(number) for number in range(len(jobs))]

    def infer(self, jobs: Sequence[InferenceJob], most_bytes: int, skipped: Container[int] = ()) -> Inference:
        """As `decide`, but up to `most_bytes` of states are left for `finish`, to keep the device fed."""
        inference = Inference([[] for _ in jobs], [])
        for model, numbers in _by_model(jobs, skipped).items():
            classifier = self.loaded(*model, "predictor")
            texts = [jobs[number].features for number in numbers]
            states = classifier.states(texts) if most_bytes > 0 else None
            most_bytes -= sum(array.nbytes for batch in states or () for array in batch)
            if states and most_bytes >= 0:
                inference.unfinished.append((numbers, states))
                continue
            for number, verdicts in zip(numbers, classifier.decide(texts, states), strict=True):
                inference.verdicts[number] = verdicts
        return inference

    def finish(self, jobs: Sequence[InferenceJob], inference: Inference) -> list[list[Verdict]]:
        decided = dict(enumerate(inference.verdicts))
        for numbers, states in inference.unfinished:
            first, texts = jobs[numbers[0]], [jobs[number].features for number in numbers]
            classifier = self.loaded(first.reference, first.version, "decoder")
            decided.update(zip(numbers, classifier.decide(texts, states), strict=True))
        return list(decided.values())

    def results(
        self,
        prepared: PreparedDocument,
        verdicts: Sequence[list[Verdict]],
        sequence: int,
        revise: Callable[[str, Classification], Classification] = lambda model, output: output,
    ) -> Iterator[Result]:
        """`revise` has the last word on each model's output, before labels are named and the size bounded."""
        for outcome in prepared.outcomes:
            classification, model, info = outcome.known or UNCLASSIFIED, outcome.model, prepared.info
            pending = prepared.change if outcome.type == "classified" else None
            change = pending.change if pending else None
            if outcome.reference and model and prepared.document:
                classifier = self.models.exact(outcome.reference, model.version)
                own = verdicts[outcome.job]
                if pending and pending.excerpts:
                    own, of_excerpts = own[: -len(pending.excerpts)], own[-len(pending.excerpts) :]
                    change = pending.labelled(classifier.describer, prepared.document, of_excerpts)
                classification = classifier.describe(prepared.document, own, outcome.articles)
                apply_review_goal(classification, classifier.bundle.manifest, outcome.options)
                if outcome.known:
                    classification = outcome.known.model_copy(update={"segments": classification.segments})
            if model and outcome.type == "classified":
                classification = revise(model.name, classification)
            if model and classification.review and not classification.review.carried_over:
                model = ModelInfo(name=model.name, version=classification.review.model_version)
            if outcome.language:
                info = info.model_copy(update={"language": outcome.language})
            if outcome.options or classification.decisions:
                classification.options = outcome.options
                name_labels(classification, info.language, outcome.options, change)
            result = Result(
                type=outcome.type,
                event_id=event_id(prepared.info.id, model.name if model else None, sequence),
                sequence=sequence,
                cause=outcome.cause,
                document=info,
                model=model,
                error=outcome.error,
                relations=prepared.relations,
                change=change,
                **vars(classification),
            )
            yield bounded_result(result, self.limits)

    def _outcome(self, reading: Reading, assigned: Assignment, jobs: list[InferenceJob]) -> Outcome:
        content, cause, routed = reading.content, assigned.cause, assigned.routed
        excerpts = [excerpt.text for excerpt in reading.change.excerpts] if reading.change else []
        model = routed.info if routed else assigned.former
        known = assigned.known
        if known:
            outcome = Outcome(type="classified", cause=cause, model=model, known=known)
            outcome.options = routed.options if routed else None
            if routed and (excerpts or (routed.articles and known.segments is None)):  # the model labels them
                scored = self._outcome(reading, assigned._replace(known=None), jobs)
                return outcome if scored.error else scored.model_copy(update={"known": known})
            if routed and not routed.articles:
                outcome.known = known.model_copy(update={"segments": None})
            return outcome
        if isinstance(content, Notice):
            return Outcome(type="rejected", cause=cause, model=model, error=content)
        if routed is None:
            return Outcome(type="rejected", cause=cause, model=model, error=_not_routed(content, model))
        try:
            classifier = self.loaded(routed.reference, routed.info.version, "preparer")
            features = classifier.prepare(content, routed.articles, excerpts)
        except RejectedError as rejection:
            return Outcome(type="rejected", cause=cause, model=model, error=rejection.notice)
        jobs.append(InferenceJob(routed.reference, routed.info.version, features))
        language = classifier.language_of(content)
        return Outcome(
            type="classified",
            cause=cause,
            model=model,
            reference=routed.reference,
            job=len(jobs) - 1,
            articles=routed.articles,
            options=routed.options,
            language=None if language == content.language else language,
        )

    def _without_device(self, reference: str, version: str) -> Classifier:
        """With its predictor loaded only if that is no network."""
        classifier = self.models.exact(reference, version)
        return (
            classifier
            if classifier.bundle.family.may_use_gpu
            else self.loaded(reference, version, "predictor")
        )

    def loaded(
        self, reference: str, version: str, half: Literal["preparer", "predictor", "decoder"]
    ) -> Classifier:
        """A model that cannot load is no document's fault."""
        classifier = self.models.exact(reference, version)
        try:
            getattr(classifier.bundle, half)
        except Exception as error:
            cause = error if isinstance(error, LexstreamError) else repr(error)
            raise BundleError(f"Cannot load the model {classifier.info.name}: {cause}") from error
        return classifier


def batches(
    work: Iterable[tuple[Reading, Sequence[Assignment]]], documents: int, characters: int
) -> Iterator[tuple[tuple[Reading, Sequence[Assignment]], ...]]:
    return constrained_batches(work, characters, documents, _characters, strict=False)


def _by_model(jobs: Sequence[InferenceJob], skipped: Container[int] = ()) -> dict[tuple[str, str], list[int]]:
    """The jobs' numbers, by reference and version."""
    numbers = defaultdict(list)
    for number, job in enumerate(jobs):
        if number not in skipped:
            numbers[job.reference, job.version].append(number)
    return numbers


def _not_routed(document: Document, former: ModelInfo | None) -> Notice:
    which = "this model." if former else f"a model. Its language is {document.language}."
    return Notice(code=NOT_ROUTED, message=f"No route sends this document to {which}")


def _characters(work: tuple[Reading, Sequence[Assignment]]) -> int:
    content = work[0].content
    return len(content.text) if isinstance(content, Document) else 0
