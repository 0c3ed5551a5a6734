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
