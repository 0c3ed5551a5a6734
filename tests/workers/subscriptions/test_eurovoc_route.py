import pytest

from lexstream.pipelines.errors import LexstreamError
from tests.support.acts import AIR, FISH
from tests.support.editing import decide

UNSEEN = "1138"  # no training row has it


def test_any_label_of_eurovoc_serves_filters_and_corrections(new_bench):
    filters = {"fisheries": ["mt-5641"], "unseen": [UNSEEN]}
    bench = new_bench(
        routes=[{"models": ["eurovoc"]}],
        subscriptions=[{"name": name, "filter": {"labels": ids}} for name, ids in filters.items()],
    )
    assert bench.put("air", AIR, "fisheries") == []
    assert [result["model"]["name"] for result in bench.put("fish", FISH, "fisheries")] == ["eurovoc"]
    assert bench.sync("unseen") == []

    decide(bench.system, "air", "correct", "leftism", "air and space transport")

    (result,) = bench.sync("unseen")
    assert [label["id"] for label in result["labels"]] == [UNSEEN, "mt-4826"]


def test_a_typed_label_may_say_whose_it_is(new_bench):
    bench = new_bench(routes=[{"models": ["eu-directory", "eurovoc"]}])
    bench.put("air", AIR)
    with pytest.raises(LexstreamError, match="no label 'eurovoc:15'"):
        decide(bench.system, "air", "correct", "eurovoc:15", model="eu-directory")
    decide(bench.system, "air", "correct", "eurovoc:15")
    (result,) = bench.sync()
    assert (result["model"]["name"], [label["id"] for label in result["labels"]]) == ("eurovoc", ["15"])
