"""What a document needs, as a table. Its content now has the hash NOW, and the model `a` is at version 2."""

import pytest

from lexstream.pipelines.classification.engine import Outcome, RoutedModel
from lexstream.schemas.decisions import Decision
from lexstream.schemas.documents import Notice
from lexstream.schemas.results import DocumentInfo, EarlierReview, Label, ModelInfo, Result
from lexstream.schemas.work import WorkItem
from lexstream.workers.decisions.rulings import ContentHashes
from lexstream.workers.stages.planning import DocumentState, plan, plan_withdrawal, without_repeats

NOW, BEFORE = "now", "before"
LABEL = Label(id="07", path=["Transport"], score=1)
EMPTY = Notice(code="empty", message="No words.")


def result(model="a", sha256=NOW, version="2", sequence=1, **fields):
    info = None if model == "_" else ModelInfo(name=model, version=version)
    usual = {"type": "classified", "cause": "new", "event_id": "", "sequence": sequence}
    return Result(document=DocumentInfo(id="doc", sha256=sha256), model=info, **usual | fields)


def decision(sha256=NOW, number=1, action="correct", **fields):
    known = {"by": "ana", "at": 0, "document_id": "doc", "model": ModelInfo(name="a", version="2")}
    return Decision(number=number, action=action, sha256=sha256, labels=[LABEL], **known, **fields)


def state(*archived, decided=(), damaged=(), **item):
    by_slot = {each.model_name or "_": each for each in archived}
    content = ContentHashes(NOW, "text")
    return DocumentState(WorkItem(id="doc", since=0, **item), by_slot, NOW, decided, damaged, content)


def routes(names, version="2"):
    return {name: RoutedModel(name, ModelInfo(name=name, version=version)) for name in names}


REJECTED = result(type="rejected", error=EMPTY)
CORRECTED = result(cause="corrected", labels=[LABEL], review=decision().review)
EARLIER = EarlierReview(**vars(decision().review), labels=[LABEL])
UNDO = decision(number=2, action="undo", undoes=1)
# What is stored, the routed models, and each result that is due.
TABLE = {
    "first seen": (state(), "ab", ["a new", "b new"]),
    "first seen, but old": (state(backfill=True), "a", ["a backfill"]),
    "no route": (state(), "", ["_ new"]),
    "touched": (state(result()), "a", []),
    "changed": (state(result(sha256=BEFORE)), "a", ["a changed"]),
    "added again": (state(result(type="withdrawn")), "a", ["a new"]),
    "a new route": (state(result()), "ab", ["b backfill"]),
    "a lost route": (state(result("b", BEFORE)), "a", ["a changed", "b changed, unrouted"]),
    "a lost route, touched": (state(result(), result("b")), "a", []),
    "a promotion alone": (state(result(version="1")), "a", []),
    "reclassified": (state(result(version="1"), redo=["*"]), "a", ["a reclassified"]),
    "reclassified by the same version": (state(result(), redo=["*"]), "a", []),
    "another model reclassified": (state(result(version="1"), redo=["b"]), "a", []),
    "a rejection, touched": (state(REJECTED), "a", []),
    "a rejection, retried": (state(REJECTED, redo=["a"]), "a", ["a reclassified"]),
    "corrected": (state(result(), decided=[decision()]), "a", ["a corrected"]),
    "a published correction": (state(CORRECTED, decided=[decision()], redo=["*"]), "a", []),
    "a refused correction": (state(result(), decided=[decision(refused=True)]), "a", []),
    "undone": (state(CORRECTED, decided=[decision(), UNDO]), "a", ["a reclassified"]),
    "undone before it was published": (state(result(), decided=[decision(), UNDO]), "a", []),
    "a published correction of the first release": (
        state(result(cause="corrected", labels=[LABEL]), decided=[decision(migrated=True)]),
        "a",
        [],
    ),
    "new metadata around a corrected text": (
        state(
            result(sha256=BEFORE, review=decision().review), decided=[decision(BEFORE, text_sha256="text")]
        ),
        "a",
        ["a changed"],
    ),
    "a shown correction of another text": (
        state(result(earlier_review=EARLIER), decided=[decision(BEFORE)]),
        "a",
        [],
    ),
    "cut short between models": (state(result(), interrupted=True), "ab", ["a new", "b new"]),
    "a damaged result": (state(result("b"), damaged=["a"], sequence=2), "ab", ["a changed"]),
    "a damaged result, corrected": (state(damaged=["a"], decided=[decision()]), "a", ["a corrected"]),
    "an archive behind the ledger": (state(result(), models=["a"], sequence=2), "a", ["a changed"]),
    "a superseded result without a model": (
        state(result("_", type="rejected"), result(sha256=BEFORE, sequence=2)),
        "a",
        ["a changed"],
    ),
}


def describe(assigned):
    if assigned.routed:
        return f"{assigned.routed.reference} {assigned.cause}"
    return f"{assigned.former.name} {assigned.cause}, unrouted" if assigned.former else f"_ {assigned.cause}"


@pytest.mark.parametrize("case", TABLE)
def test_a_document_gets_what_is_due(case):
    stored, routed, due = TABLE[case]
    assert [describe(assigned) for assigned in plan(stored, routes(routed)).assignments] == due


@pytest.mark.parametrize(
    ("stored", "withdrawn"),
    [
        (state(result(), result("b"), gone=True), 2),
        (state(result()), None),
        (state(gone=True), 0),
        (state(damaged=["a"]), 1),
        (state(models=["a", "_"], sequence=1), 1),
        (state(result(type="withdrawn"), gone=True), 0),
        (state(result(type="withdrawn"), interrupted=True), 1),
    ],
)
def test_an_absent_document_is_withdrawn_only_with_proof(stored, withdrawn):
    due = plan_withdrawal(stored)
    assert (due if due is None else len(due)) == withdrawn


def test_the_same_rejection_is_repeated_only_after_an_interruption():
    again = Outcome(type="rejected", cause="reclassified", model=REJECTED.model, error=EMPTY)
    assert without_repeats(state(REJECTED), [again]) == []
    assert without_repeats(state(REJECTED, interrupted=True), [again]) == [again]


def test_the_token_differs_whenever_the_results_would():
    plain, corrected = state(result()), state(result(), decided=[decision()])
    cases = [(plain, routes("a")), (plain, routes("ab")), (plain, routes("a", "3")), (corrected, routes("a"))]
    assert len({plan(*case).token for case in cases * 2}) == len(cases)
