"""Segments on their way through the workers, on a real Redis."""

import json

import pytest

from lexstream.workers.review import reclassifying
from tests.support.acts import OMNIBUS
from tests.support.editing import corrected

PLAIN = {"models": ["eu-directory"]}
SPLIT = PLAIN | {"articles": True}


@pytest.fixture(autouse=True)
def no_wait_for_a_promotion(monkeypatch):
    monkeypatch.setattr(reclassifying, "POINTER_SECONDS", 0)


def chapters(result):
    articles = [segment for segment in result["segments"] if segment["kind"] == "article"]
    return [[label["path_ids"][0] for label in article["labels"][:1]] for article in articles]


def reclassified(bench, route):
    bench.system.configure(routes=[route])
    reclassifying.reclassify(bench.services.intake, bench.services.router, [], [])
    return bench.sync()


def test_only_a_route_that_asks_gives_segments_and_they_are_the_commands(new_bench):
    bench = new_bench(routes=[SPLIT | {"prefix": "split/"}, PLAIN])
    (plain,), (split,) = bench.put("act", OMNIBUS), bench.put("split/act", OMNIBUS)
    assert "segments" not in plain
    assert (chapters(split), split["labels"]) == ([["07"], ["04"], []], plain["labels"])
    command = ("classify", plain["document"]["id"], "--articles")
    assert json.loads(bench.system.run(*command, "--json").stdout)["segments"] == split["segments"]
    table = bench.system.run(*command).stdout
    assert "04 FISHERIES" in table[table.index("Article 2: Cod quota") : table.index("Article 3")]


def test_reclassifying_adds_segments_once_and_takes_them_away(new_bench):
    bench = new_bench(routes=[PLAIN])
    bench.put("act", OMNIBUS)
    (result,) = reclassified(bench, SPLIT)
    assert (result["cause"], chapters(result)) == ("reclassified", [["07"], ["04"], []])
    assert reclassified(bench, SPLIT) == []
    assert ["segments" in result for result in reclassified(bench, PLAIN)] == [False]


def test_a_text_without_articles_is_not_reclassified_for_ever(new_bench):
    bench = new_bench(routes=[SPLIT])
    assert [result["segments"] for result in bench.put("note", "Quota for the cod of the North Sea")] == [[]]
    assert reclassified(bench, SPLIT) == []


def test_a_correction_keeps_segments_and_reclassifying_keeps_the_correction(new_bench):
    bench = new_bench(routes=[SPLIT])
    (first,) = bench.put("act", OMNIBUS)
    results = [*corrected(bench, "act", add=["09"]), *reclassified(bench, PLAIN), *reclassified(bench, SPLIT)]
    assert [result.get("segments") for result in results] == [first["segments"], None, first["segments"]]
    assert [result["labels"][-1]["id"] for result in results] == ["09"] * 3
    assert reclassified(bench, SPLIT) == []


def test_a_subscription_matches_a_label_that_only_a_segment_has(new_bench):
    transport = {"name": "transport", "filter": {"labels": ["07"]}}
    bench = new_bench(routes=[SPLIT | {"prefix": "split/"}, PLAIN], subscriptions=[transport])
    act = OMNIBUS.replace("various urgent measures", "fishing opportunities for cod and other fish stocks")
    act = act.replace(
        "(1) Several measures are urgent.", "(1) Fishing vessels catch too much of these stocks."
    )
    assert bench.put("act", act) == []
    (result,) = bench.put("split/act", act)
    assert {label["path_ids"][0] for label in result["labels"]} == {"04"}
