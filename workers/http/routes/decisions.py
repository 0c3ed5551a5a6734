"""A document as an editor reviews it, and editors' decisions."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, StringConstraints

from lexstream.pipelines.classification.describing import name_labels
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import Action, Scope
from lexstream.schemas.results import Classification, EarlierReview, Label, Part, Result, Review, Segment
from lexstream.workers.decisions.deciding import DecisionRequest, OutdatedError
from lexstream.workers.decisions.views import DocumentUnderReview, Revision
from lexstream.workers.errors import OutageError
from lexstream.workers.http.access import Caller, Editor, Reader
from lexstream.workers.http.backend import Backend, Served
from lexstream.workers.http.routes.classify import ExtractedText
from lexstream.workers.search.index import DocumentId, ShortText

router = APIRouter(tags=["Decisions"])

TypedLabels = Annotated[list[ShortText], Field(max_length=200)]
ReviewedText = Annotated[
    ExtractedText | None,
    Field(description="None if the file cannot be read. For a repeal notice, the act's last stored text."),
]


class PieceStanding(BaseModel):
    """What holds now for a document, a part or a segment, with any decision that is not published yet."""

    labels: list[Label]
    review: Review | None
    revision: str = Field(description="To send as `seen`")


class Standing(PieceStanding):
    """What holds now for a document and for each of its pieces, in the order of its result."""

    needs_review: bool
    earlier_review: EarlierReview | None
    model_labels: list[Label] = Field(description="What the model gave")
    parts: list[PieceStanding]
    segments: list[PieceStanding]

    @classmethod
    def of(cls, found: DocumentUnderReview) -> "Standing":
        def standing(shown: Classification | Part | Segment) -> PieceStanding:
            revision = Revision.of(shown, found.result.document.sha256)
            return PieceStanding(labels=shown.labels, review=shown.review, revision=str(revision))

        view, given = found.view, Classification(labels=found.model_output.labels).model_copy(deep=True)
        name_labels(given, found.result.document.language, found.result.options)
        return cls(
            **vars(standing(view)),
            needs_review=view.needs_review,
            earlier_review=view.earlier_review,
            model_labels=given.labels,
            parts=list(map(standing, view.parts)),
            segments=list(map(standing, view.segments or [])),
        )


class ResultStanding(Standing):
    """One model's result, and what holds now."""

    result: Result = Field(description="As published")


class ReviewItem(ResultStanding):
    """All that an editor needs to review a document under one model."""

    text: ReviewedText


class ReviewItems(BaseModel):
    """All that an editor needs to review a document under each of its models."""

    models: list[ResultStanding]
    text: ReviewedText


class SentDecision(BaseModel):
    """An editor's correction, approval or undoing."""

    model_config = ConfigDict(extra="forbid")

    document: DocumentId
    model: ShortText | None = Field(None, description="Needed if the document has results from several")
    action: Action
    part: PositiveInt | None = Field(None, description="To decide on one of the result's `parts`, from 1")
    segment: PositiveInt | None = Field(None, description="To decide on one of its `segments`, from 1")
    labels: TypedLabels | None = Field(None, description="Ids, names or paths, in place of all present ones")
    add: TypedLabels = []
    remove: TypedLabels = []
    reason: Annotated[str, StringConstraints(max_length=2000)] | None = None
    seen: ShortText | None = Field(
        None, description="The revision that the editor saw; 409 if it is outdated"
    )
    overrules: ShortText | None = Field(
        None,
        description="After a 409, the present revision. The decision is then made on `seen` all the same.",
    )
    undoes: PositiveInt | None = Field(None, description="The number of the decision to take back")
    undo_others: bool = Field(False, description="Without it, a colleague's decision is not undone: 403")
    by: ShortText | None = Field(None, description="Counts only on a server without tokens")


class DecisionReceipt(Standing):
    """A recorded decision, and what holds after it."""

    number: int = Field(description="In the document's history")
    by: str
    is_forwarded: bool = Field(description="If not, it is published when the workers are back")
    notes: list[str] = Field(description="On labels that were sent, and are not listed")


class SentDecisions(BaseModel):
    """Several decisions."""

    decisions: list[SentDecision] = Field(fail_fast=True)


class BatchOutcome(BaseModel):
    """What became of one decision of a batch."""

    document: str
    outcome: Literal["recorded", "conflict", "refused"]
    detail: str | None = None


@router.get("/review")
async def show_for_review(
    backend: Served, caller: Reader, document: DocumentId, model: ShortText | None = None
) -> ReviewItem:
    """A document's text and labels. 409 if it has changed or gone since its result."""
    found = await backend.run_for_editor(lambda: backend.services.decider.look_up(document, model))
    return ReviewItem(**vars(_as_seen_by(caller, found)), text=await _text_of(found, backend))


@router.get("/review/all")
async def show_all_for_review(backend: Served, caller: Reader, document: DocumentId) -> ReviewItems:
    """A document's text, and its labels from every model. 409 if it has changed or gone since."""
    found = await backend.run_for_editor(lambda: backend.services.decider.look_up_all(document))
    models = [_as_seen_by(caller, each) for each in found]
    return ReviewItems(models=models, text=await _text_of(found[0], backend))


@router.post("/decisions")
async def decide(sent: SentDecision, caller: Editor, backend: Served) -> DecisionReceipt:
    """Corrects, approves or undoes, signed with the token's name. 409 if someone else was first."""
    return await backend.run_for_editor(lambda: _decide(sent, caller, backend))


@router.post("/decisions/batch")
async def decide_many(sent: SentDecisions, caller: Editor, backend: Served) -> list[BatchOutcome]:
    """One that fails stops no other."""
    backend.check_batch(len(sent.decisions))
    outcomes = []
    for each in sent.decisions:
        try:
            await decide(each, caller, backend)
        except OutageError:
            raise
        except OutdatedError as error:
            outcomes.append(BatchOutcome(document=each.document, outcome="conflict", detail=str(error)))
        except LexstreamError as error:
            outcomes.append(BatchOutcome(document=each.document, outcome="refused", detail=str(error)))
        else:
            outcomes.append(BatchOutcome(document=each.document, outcome="recorded"))
    return outcomes


async def _text_of(found: DocumentUnderReview, backend: Backend) -> ExtractedText | None:
    shown, info = found.document, found.result.document
    if found.result.is_repeal_notice:
        shown = await backend.run_for_editor(lambda: backend.services.versions.earlier_text(info))
    return ExtractedText.of(info.id, shown) if shown else None


def _as_seen_by(caller: Caller, found: DocumentUnderReview) -> ResultStanding:
    item = ResultStanding(**vars(Standing.of(found)), result=found.result)
    if not caller.sees_reasons:
        item.result = item.result.without_reasons()
        of_pieces = [each.review for each in item.parts + item.segments]
        for review in filter(None, [item.review, item.earlier_review, *of_pieces]):
            review.reason = None
    return item


def _decide(sent: SentDecision, caller: Caller, backend: Backend) -> DecisionReceipt:
    if (sent.action == "correct") != (sent.labels is not None or bool(sent.add or sent.remove)):
        raise LexstreamError("`correct` takes `labels`, `add` or `remove`, and no other action does.")
    if sent.action == "undo" and not (sent.undoes or sent.seen):
        raise LexstreamError("`undo` needs `seen` or `undoes`, or sending it again would undo another too.")
    request = DecisionRequest(
        by=caller.signature(sent.by),
        scope=Scope(sent.part, sent.segment),
        seen=Revision.parse(sent.seen) if sent.seen else None,
        overrules=Revision.parse(sent.overrules) if sent.overrules else None,
        **sent.model_dump(include={"action", "reason", "labels", "add", "remove", "undoes", "undo_others"}),
    )
    done = backend.services.decider.decide(sent.document, sent.model, request)
    view = done.after.view
    with suppress(OutageError):  # the decision is recorded, whatever becomes of the index
        backend.index.note_decision(done.after.result, view.review_state, view.needs_review)
    return DecisionReceipt(
        **vars(Standing.of(done.after)),
        number=done.decision.number,
        by=request.by,
        is_forwarded=done.is_forwarded,
        notes=list(done.notes),
    )
