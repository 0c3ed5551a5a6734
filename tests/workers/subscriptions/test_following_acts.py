"""Filters on acts, changes, jurisdictions and scores, and the reasons that deliveries give."""

import pytest

from lexstream.schemas.results import Part, Relation
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.subscriptions.managing import moment_of
from tests.support.act_versions import ACT, AMENDING, CITATION, FRENCH, NOTICE, version
from tests.support.acts import AIR, GREEK_LAW, VAT
from tests.support.editing import corrected
from tests.support.processes import wait_for
from tests.workers.subscriptions.test_filters import result_with, subscriptions_of

TAXING = """REGULATION (EU) 2021/444 OF THE EUROPEAN PARLIAMENT AND OF THE COUNCIL
of 1 March 2021
on value added tax and excise duties and amending Regulation (EU) 2015/999

Article 1
Member States shall apply a reduced rate of value added tax to the supply of books by a taxable person.
"""


def bench_with(new_bench, **filters):
    filtered = [{"name": name, "filter": wanted} for name, wanted in filters.items()]
    return new_bench(subscriptions=[{"name": "all"}, *filtered])


def reasons(bench, name):
    """By file name, the kinds of reason that each delivery gives."""
    results = bench.system.poll(name, seconds=0.001)
    return [
        (each["document"]["id"].rpartition("/")[2], sorted({why["kind"] for why in each["matched"]}))
        for each in results
    ]


def test_an_act_is_followed_through_its_life(new_bench):
    filters = {"act": {"acts": [CITATION]}, "news": {"acts": [ACT], "changes": ["amendment", "repeal"]}}
    bench = bench_with(new_bench, **filters)
    life = {"first": version(), "french": FRENCH, "amending": AMENDING, "later": version(1), "notice": NOTICE}
    for key, text in (life | {"other": AIR}).items():
        (unfiltered,) = bench.put(key, text)
        assert unfiltered.keys().isdisjoint(["matched", "changed_acts"])
    said = [each["matched"][0]["text"] for each in bench.system.poll("act")]
    assert said == [f"It {'amends' if key == 'amending' else 'is'} {CITATION}." for key in life]
    assert [key for key, _ in reasons(bench, "news")] == ["amending", "later", "notice"]


def test_an_amendment_that_was_saved_again_still_reaches_one_who_starts_before_it(new_bench):
    bench = new_bench()
    for text in (version(), version(1), version(1) + "\n"):
        (last,) = bench.put("a", text)
    assert last["arrival"]["repeated"]
    options = {"name": "late", "filter": {"changes": ["amendment"]}}
    bench.services.subscription_manager.add(options, "command", moment_of("1w"))
    bench.catch_up()
    assert reasons(bench, "late") == [("a", ["conditions"])]


@pytest.mark.parametrize("together", [False, True])
def test_an_amending_act_matches_by_the_labels_of_the_act_that_it_amends(new_bench, redis, together):
    bench = bench_with(new_bench, air={"labels": ["07.40"]})
    (bench.system.put if together else bench.put)("safety", version())
    bench.put("taxing", TAXING)
    for _ in range(2):
        assert dict(reasons(bench, "air"))["taxing"] == ["changed_act"]
        redis.client.flushall()
        bench.build()
        bench.catch_up()


def test_an_amending_act_does_not_overtake_an_act_that_waits_for_a_network(new_bench):
    bench = bench_with(new_bench, air={"labels": ["07.40"]})
    bench.system.put("safety", version())
    bench.list()
    bench.work(until="infer")
    for key, text in {"taxing": TAXING, "unrelated": VAT}.items():
        bench.system.put(key, text)
    bench.list()
    stage_runner(bench.services).run(next(each for each in bench.queued() if each.stage == "prepare"))
    early = bench.system.poll("all", seconds=0.001)
    assert [each["document"]["id"] for each in early] == [bench.system.id_of("unrelated")]
    wait_for(lambda: bench.sync() is not None and bench.system.is_settled())
    assert reasons(bench, "air") == [("safety", ["label"]), ("taxing", ["changed_act"])]


def test_an_amendment_matches_by_its_changed_passages_until_an_editor_removes_the_label(new_bench):
    bench = bench_with(new_bench, tax={"labels": ["09"]})
    bench.put("a", version(1))
    bench.put("a", version(2))
    assert reasons(bench, "tax") == [("a", ["changed_passage"])]
    corrected(bench, "a", add=["09"])
    corrected(bench, "a", remove=["09"])
    assert reasons(bench, "tax") == [("a", ["changed_passage", "label"]), ("a", ["replaces"])]


def test_a_jurisdiction_narrows_a_filter(new_bench):
    bench = bench_with(new_bench, greek={"jurisdictions": ["gr"]})
    for key, text in {"greek": GREEK_LAW, "eu": version()}.items():
        bench.put(key, text)
    assert reasons(bench, "greek") == [("greek", ["conditions"])]


@pytest.mark.parametrize(
    ("wanted", "is_taken"),
    [
        ({"labels": ["07.40"], "min_score": 0.6}, True),
        ({"labels": ["07.40"], "min_score": 0.7}, False),
        ({"labels": ["07"], "min_score": 0.9}, True),
        ({"min_score": 0.99}, False),
        ({"acts": ["Directive 95/46/EC"]}, True),
        ({"acts": ["32016R0679"]}, True),
        ({"acts": ["32011L0083"]}, False),
        ({"acts": ["32011L0083"], "labels": ["07"]}, True),
        ({"acts": ["32016R0679"], "languages": ["fr"]}, False),
    ],
)
def test_scores_parts_and_relations(tmp_path, wanted, is_taken):
    result = result_with("eu-directory", "07", "07.40")
    (label,) = result.labels
    label.score, result.ranking = 0.6, [[label.model_copy(update={"id": "07", "score": 0.95})]]
    relations = [Relation(type="repeals", act="31995L0046"), Relation(type="transposes", act="32011L0083")]
    result.parts = [Part(title="", start=0, end=1, labels=[], act="32016R0679", relations=relations)]
    assert (
        bool(subscriptions_of(tmp_path, wanted, ["eu-directory"]).filters().why("some", result)) == is_taken
    )
