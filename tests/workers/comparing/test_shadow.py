"""A route's shadow model."""

import json

import pytest
from prometheus_client import REGISTRY

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.diagnosis.machine import check_routed_models
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing import shadow_queue
from lexstream.workers.runtime.process import check_models
from lexstream.workers.runtime.worker import shadow_scorer
from tests.support.toy_directory import AIR, VAT
from tests.support.versions import act, run

ROUTES = [{"models": ["laws"], "prefix": "new/", "shadow": "laws@v2"}, {"models": ["laws"]}]


def score_in_shadow(bench):
    scorer = shadow_scorer(bench.services)
    while scorer.queue.length():
        scorer.step()


def diff(*options, before="laws"):
    return json.loads(run("models", "diff", before, "laws@v2", "--json", *options).stdout)


def counted(outcome):
    labels = {"model": "laws", "shadow": "laws@v2", "outcome": outcome}
    return REGISTRY.get_sample_value("lexstream_shadow_documents_total", labels) or 0


def test_live_documents_are_scored_after_their_results_and_nothing_of_that_is_published(new_laws_bench):
    bench = new_laws_bench(routes=ROUTES)
    with pytest.raises(LexstreamError, match='shadow = "laws@v2"'):
        diff("--shadow")
    titled = json.dumps({"title": "Zeppelins", "text": act(AIR)})
    for key, text in {"new/air": titled, "new/vat": act(VAT), "new/empty": " ", "other": act(AIR)}.items():
        bench.system.put(key, text)
    assert [each["model"]["version"] for each in bench.sync()] == ["v1"] * 4
    stored, before = list(bench.services.store.scan("results/")), (counted("same"), counted("changed"))

    score_in_shadow(bench)
    assert (bench.sync(), list(bench.services.store.scan("results/"))) == ([], stored)
    assert (counted("same") - before[0], counted("changed") - before[1]) == (1, 1)
    found = diff("--shadow")
    assert (found["documents"], found["changed"], found["examples"][0]["title"]) == (2, 1, "Zeppelins")
    assert "In shadow, 1 of 2" in run("models", "diff", "laws", "laws@v2").stdout
    records = [bench.services.store.get(entry.key).data for entry in bench.services.store.scan("shadow/")]
    assert len(records) == 2
    assert not any(word in record for record in records for word in (b"Zeppelins", b"member"))

    run("correct", "new/air", "07.40")
    bench.system.delete("new/vat")
    bench.sync()
    found = diff("--shadow", before="laws@v1")
    assert (found["documents"], found["agreement_before"]["same"], found["agreement_after"]["same"]) == (
        1,
        0,
        1,
    )

    assert "nothing to remove" in run("models", "prune", "--keep", "0", "--yes").stdout
    bench.system.configure(routes=[{"models": ["laws"]}])
    run("models", "prune", "--keep", "0", "--yes")
    assert not list(bench.services.store.scan("shadow/"))


def test_a_shadow_that_is_missing_or_slow_holds_up_no_result_and_fills_no_redis(new_laws_bench, monkeypatch):
    monkeypatch.setattr(shadow_queue, "MOST_WAITING", 2)
    bench = new_laws_bench(routes=[{"models": ["laws"], "shadow": "laws@v9"}])
    check_models(bench.services)
    for number in range(3):
        assert len(bench.put(f"{number}.txt", act(AIR, number))) == 1
    scorer = shadow_scorer(bench.services)
    with pytest.raises(OutageError, match="no version v9"):
        scorer.step()
    assert scorer.queue.length() == 2
    assert (
        "no version v9"
        in list(
            check_routed_models(bench.services.settings, bench.services.router, bench.services.subscriptions)
        )[-1].message
    )


def test_redoing_is_not_shadowed_and_a_promoted_shadow_is_not_compared_with_itself(new_laws_bench):
    bench = new_laws_bench(routes=ROUTES)
    bench.put("new/old", act(AIR))
    queue = shadow_scorer(bench.services).queue
    queue.take()
    run("models", "promote", "laws@v2")
    run("reclassify")
    assert (len(bench.sync()), queue.length()) == (1, 0)
    bench.put("new/air", act(AIR))
    score_in_shadow(bench)
    assert not list(bench.services.store.scan("shadow/"))
