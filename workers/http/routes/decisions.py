"""A document as an editor reviews it, and editors' decisions."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import Action
from lexstream.schemas.results import Label, Result, Review
from lexstream.workers.decisions.deciding import DecisionRequest, DocumentUnderReview, OutdatedError, Revision
from lexstream.workers.errors import OutageError
from lexstream.workers.http.access import Caller, Editor, Reader
from lexstream.workers.http.backend import Backend, Served
from lexstream.workers.http.routes.classify import ExtractedText
from lexstream.workers.search.index import DocumentId, ShortText

router = APIRouter(tags=["Decisions"])

TypedLabels = Annotated[list[ShortText], Field(max_length=200)]


class Standing(BaseModel):
    """What holds now, with any decision that is not published yet."""

    labels: list[Label]
    review: Review | None
    revision: str = Field(description="To send as `seen`")

    @classmethod
    def of(cls, found: DocumentUnderReview) -> "Standing":
        carried = found.result.review if found.revision.decision else None
        review = found.in_force.review if found.in_force else carried
        return cls(labels=found.labels, review=review, revision=str(found.revision))


class ReviewItem(Standing):
    """All that an editor needs to review a document."""

    result: Result = Field(description="As published")
    text: ExtractedText | None = Field(
        description="None if the file cannot be read. For a repeal notice, the act's last stored text."
    )


class SentDecision(BaseModel):
    """An editor's correction, approval or undoing."""

    model_config = ConfigDict(extra="forbid")

    document: DocumentId
    model: ShortText | None = Field(None, description="Needed if the document has results from several")
    action: Action
    labels: TypedLabels | None = Field(None, description="Ids, names or paths, in place of all present ones")
    add: TypedLabels = []
    remove: TypedLabels = []
    reason: Annotated[str, StringConstraints(max_length=2000)] | None = None
    seen: ShortText | None = Field(
        None, description="The revision that the editor saw; 409 if it is outdated"
    )
    by: ShortText | None = Field(None, description="Counts only on a server without tokens")


class DecisionReceipt(Standing):
    """A recorded decision, and what holds after it."""

    number: int = Field(description="In the document's history")
    by: str
    is_forwarded: bool = Field(description="If not, it is published when the workers are back")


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
    shown, info = found.document, found.result.document
    if found.result.is_repeal_notice:
        shown = await backend.run_for_editor(lambda: backend.services.versions.earlier_text(info))
    text = shown and ExtractedText.of(info.id, shown)
    item = ReviewItem(**vars(Standing.of(found)), result=found.result, text=text)
    if not caller.sees_reasons:
        item.result = item.result.without_reasons()
        item.review = item.review and item.review.model_copy(update={"reason": None})
    return item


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


def _decide(sent: SentDecision, caller: Caller, backend: Backend) -> DecisionReceipt:
    if (sent.action == "correct") != (sent.labels is not None or bool(sent.add or sent.remove)):
        raise LexstreamError("`correct` takes `labels`, `add` or `remove`, and no other action does.")
    if sent.action == "undo" and not sent.seen:
        raise LexstreamError("`undo` needs `seen`, or sending it again would undo the decision before too.")
    by = caller.name if caller.has_token else sent.by or caller.name
    seen = Revision.parse(sent.seen) if sent.seen else None
    request = DecisionRequest(sent.action, by, sent.reason, sent.labels, sent.add, sent.remove, seen)
    done = backend.services.decider.decide(sent.document, sent.model, request)
    now = Standing.of(done.after)
    needs_review = not now.review and done.after.model_output.needs_review
    with suppress(OutageError):  # the decision is recorded, whatever becomes of the index
        backend.index.note_decision(
            done.after.result, now.review.state if now.review else "none", needs_review
        )
    return DecisionReceipt(**vars(now), number=done.decision.number, by=by, is_forwarded=done.is_forwarded)
