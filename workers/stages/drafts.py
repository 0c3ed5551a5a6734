"""A document on its way to its results. `lexstream classify` takes the same steps in one process."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from pipelines.classification.verdict import Verdict
from pipelines.errors import LexstreamError, RejectedError
from pipelines.models.base import Features
from pipelines.models.bundle import Bundle
from schemas.documents import Document, Notice
from schemas.results import Cause, Classification, DocumentInfo, ModelInfo, ResultType, event_id
from workers.errors import OutageError
from workers.state.archive import NO_MODEL, Archived
from workers.state.catalogue import Catalogue

UNCLASSIFIED = Classification(coverage=0)


class Job(NamedTuple):
    """One document for one version of one model."""

    reference: str
    version: str
    features: list[Features]


class Outcome(BaseModel):
    """One result to be."""

    type: ResultType
    cause: Cause
    model: ModelInfo | None = None
    error: Notice | None = None
    reference: str | None = None  # set if it waits for a job's verdicts
    job: int = 0
    corrected: Classification | None = None

    @property
    def slot(self) -> str:
        return self.model.name if self.model else NO_MODEL


class Draft(BaseModel):
    info: DocumentInfo
    outcomes: list[Outcome] = []
    document: Document | None = None  # with the text cut after the last passage that may be evidence

    # For the ledger and the archive
    fingerprint: str = ""
    token: str = ""
    since: int = 0
    interrupted: bool = False
    archived: dict[str, int] = {}  # slot -> sequence
    was_corrected: list[str] = []
    keeps_labels: bool = False  # a result that stays current classifies it

    @property
    def supersedes_modelless(self) -> bool:
        """Whether an archived result without a model gives way, to a new result or to a later one."""
        if NO_MODEL not in self.archived:
            return False
        if self.outcomes:
            return all(outcome.model for outcome in self.outcomes)
        return self.archived[NO_MODEL] < max(self.archived.values())

    def take(self, document: Document) -> None:
        """What the source knows of a document outranks what the file says."""
        found = document.model_dump(include={"language", "title", "celex", "published", "metadata"})
        self.info = DocumentInfo(**found | self.info.model_dump(exclude_defaults=True))
        self.document = document.model_copy(update={"text": "", "metadata": {}})


class Batch:
    """Collects the jobs of some drafts."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.jobs: list[Job] = []

    def prepare(self, draft: Draft, document: Document, reference: str, cause: Cause) -> Outcome:
        classifier = self.catalogue.current(reference)
        _load(classifier.bundle, "preparer")
        try:
            features = classifier.prepare(document)
        except RejectedError as rejection:
            return Outcome(type="rejected", cause=cause, model=classifier.info, error=rejection.notice)
        end = len(document.text) if document.acts else int(features[0].passages.max(initial=0))
        if draft.document and len(draft.document.text) < end:
            draft.document.text = document.text[:end]
        self.jobs.append(Job(reference, classifier.info.version, features))
        job = len(self.jobs) - 1
        return Outcome(type="classified", cause=cause, model=classifier.info, reference=reference, job=job)


def decide(catalogue: Catalogue, jobs: Sequence[Job]) -> list[list[Verdict]]:
    """Each job is scored by the version that prepared it, all of one version's together."""
    by_model = defaultdict(list)
    for number, job in enumerate(jobs):
        by_model[job.reference, job.version].append(number)
    verdicts: dict[int, list[Verdict]] = {}
    for model, numbers in by_model.items():
        classifier = catalogue.exact(*model)
        _load(classifier.bundle, "predictor")
        verdicts.update(zip(numbers, classifier.decide([jobs[n].features for n in numbers]), strict=True))
    return [verdicts[number] for number in range(len(jobs))]


def build_result(
    catalogue: Catalogue, draft: Draft, outcome: Outcome, verdicts: Sequence[list[Verdict]], sequence: int
) -> Archived:
    classification = outcome.corrected or UNCLASSIFIED
    if outcome.reference and outcome.model and draft.document:
        classifier = catalogue.exact(outcome.reference, outcome.model.version)
        classification = classifier.describe(draft.document, verdicts[outcome.job])
    return Archived(
        type=outcome.type,
        event_id=event_id(draft.info.id, outcome.model.name if outcome.model else None, sequence),
        sequence=sequence,
        cause=outcome.cause,
        document=draft.info,
        model=outcome.model,
        error=outcome.error,
        **vars(classification),
    )


def _load(bundle: Bundle, half: Literal["preparer", "predictor"]) -> None:
    """A model that cannot load is no document's fault."""
    try:
        getattr(bundle, half)
    except LexstreamError:
        raise
    except Exception as error:
        raise OutageError(f"Cannot load the model {bundle.manifest.name}: {error!r}") from error
