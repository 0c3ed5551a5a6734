"""Decisions on one act of a file that holds several, and on one article."""

import csv

import pytest

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import Scope
from lexstream.schemas.results import Result
from lexstream.workers.review.sheet import import_review_sheet, write_review_sheet
from tests.support.acts import OMNIBUS
from tests.support.bench import Bench
from tests.support.editing import corrected, decide
from tests.support.environment import shared

ADDED = "04.10"


@pytest.fixture
def bench(new_system, redis):
    return Bench(new_system(redis=redis, routes=[{"models": ["eu-directory"], "articles": True}]))


@pytest.fixture
def pdf():
    return shared("data/files/greek/fek_B433_2018_many_acts.pdf").read_bytes()


@pytest.fixture
def first(bench, pdf):
    return bench.put("fek", pdf)[0]


def ids(piece):
    return {label["id"] for label in piece["labels"]}


def signers(result):
    return [each["review"] and each["review"]["by"] for each in (result, *result["parts"])]


def test_each_act_is_signed_alone_and_the_file_follows(bench, first, pdf):
    decide(bench.system, "fek", "correct", ADDED, scope=Scope(2), reason="Secret")
    decide(bench.system, "fek", "approve", scope=Scope(1), by="bo")  # and no conflict
    (result,) = bench.sync()
    assert signers(result) == [None, "bo", "ana", *[None] * 5] and "Secret" not in str(
        Result(**result).without_reasons()
    )
    assert (result["cause"], result["needs_review"], ids(result["parts"][1])) == ("corrected", True, {ADDED})
    assert ids(result) == set().union(*map(ids, result["parts"]))
    assert len(list(bench.services.store.scan("training/"))) == 2  # the whole file is no lesson
    for number in range(3, 8):
        decide(bench.system, "fek", "approve", scope=Scope(number))
    (result,) = bench.sync()
    assert (result["needs_review"], Result(**result).review_state) == (False, "corrected")

    copies = bench.put("copy", pdf)
    while not copies:
        copies = bench.sync()
    assert signers(copies[0]) == signers(result)

    assert "part 2 of" in bench.system.run("undo", "fek", "--part", "2").stdout
    (undone,) = bench.sync()
    assert (undone["parts"][1], ids(undone), undone["needs_review"]) == (first["parts"][1], ids(first), True)
    assert signers(undone)[:4] == [None, "bo", None, "ana"]
    with pytest.raises(LexstreamError, match=r"no part 8.*1 to 7"):
        decide(bench.system, "fek", "approve", scope=Scope(8))


def test_a_signature_covers_only_what_its_editor_was_shown(bench, first):
    decide(bench.system, "fek", "approve", by="bo")
    assert signers(bench.sync()[0]) == ["bo", *[None] * 7]
    (result,) = corrected(bench, "fek", add=[ADDED], scope=Scope(1))
    assert signers(result)[:2] == [None, "ana"] and ADDED in ids(result)
    (result,) = corrected(bench, "fek", remove=[ADDED], by="bo")
    assert signers(result)[:2] == ["bo", None] and ADDED not in ids(result) | ids(result["parts"][0])
    for signed in ([None, "ana"], ["bo", None], [None, None]):
        decide(bench.system, "fek", "undo")
        assert signers(bench.sync()[0])[:2] == signed


def test_a_sheet_has_a_row_for_each_act(bench, first, tmp_path):
    file = tmp_path / "review.csv"
    write_review_sheet([Result(**first)], file)
    rows = list(csv.DictReader(file.open(encoding="utf-8-sig", newline="")))
    assert [row["part"] for row in rows] == ["", *"1234567"]
    rows[3]["labels"], rows[4]["decision"] = ADDED, "approve"
    with file.open("w", encoding="utf-8", newline="") as output:
        csv.writer(output).writerows([rows[0].keys(), *(row.values() for row in rows)])
    for recorded in (2, 0):
        imported = import_review_sheet(bench.services.decider, file, "ana", None, dry_run=False)
        assert [row.outcome for row in imported if row.outcome != "unchanged"] == ["recorded"] * recorded
    (result,) = bench.sync()
    assert signers(result)[2:6] == [None, "ana", "ana", None] and ids(result["parts"][2]) == {ADDED}


def test_a_label_leaves_one_article_also_where_an_amendment_moves_it(bench):
    def article(result):
        return next(each for each in result["segments"] if each["number"] == "1")

    (first,) = bench.put("act", OMNIBUS)
    scope, unwanted = Scope(segment=first["segments"].index(article(first)) + 1), ids(article(first))
    (result,) = corrected(bench, "act", remove=sorted(unwanted), scope=scope)
    assert unwanted and ids(article(result)) == set() and article(result)["review"]["by"] == "ana"
    assert (result["review"], result["labels"]) == (None, first["labels"])
    assert result["segments"][scope.segment :] == first["segments"][scope.segment :]
    (amended,) = bench.put("act", OMNIBUS.replace("are urgent.", "are very urgent, as was found today."))
    assert ids(article(amended)) == set() and article(amended)["review"]["carried_over"]
    decide(bench.system, "act", "undo", scope=scope)
    assert ids(article(bench.sync()[0])) == unwanted
