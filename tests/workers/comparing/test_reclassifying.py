"""`reclassify --dry-run` and `--only-changed`, and subscriptions for label changes only."""

import pytest

from lexstream.workers.archive.results import Archive
from lexstream.workers.runtime.worker import stage_runner
from tests.support.processes import wait_for
from tests.support.toy_directory import AIR, FISH, VAT
from tests.support.versions import act, run

ACTS = {"air": act(AIR), "decided": act(AIR, 1), "vat": act(VAT), "fish": act(FISH), "empty": " "}


def names(results):
    return sorted(each["document"]["id"].rpartition("/")[2] for each in results)


@pytest.fixture
def promoted(new_laws_bench):
    """v1 has classified ACTS, of which v2 relabels only `air`, and v2 serves."""

    def make(**settings):
        bench = new_laws_bench(**settings)
        for key, text in ACTS.items():
            bench.system.put(key, text)
        bench.sync()
        run("correct", "decided", "07.40")
        for subscription in bench.services.settings.subscriptions:
            bench.sync(subscription.name)
        run("models", "promote", "laws@v2")
        return bench

    return make


def test_a_dry_run_tells_what_is_then_published_and_does_nothing(promoted):
    bench = promoted()
    stored = list(bench.services.store.scan("results/"))
    bench.system.put("unseen", act(AIR, 2))
    assert "Would publish 1 result" in run("reclassify", "--dry-run", "--only-changed").stdout
    assert "Would publish 1 result" in run("reclassify", "--dry-run", "vat").stdout
    told = run("reclassify", "--dry-run").stdout
    assert "1 of 3 results would change" in told
    assert "Would publish 3 results" in told
    assert (bench.queued(), list(bench.services.store.scan("results/"))) == ([], stored)

    bench.system.delete("unseen")
    run("reclassify")
    assert names(bench.sync()) == ["air", "fish", "vat"]
    assert "Would publish 0 results" in run("reclassify", "--dry-run").stdout


def test_a_dry_run_needs_no_server(promoted, redis):
    promoted()
    redis.stop()
    assert "Would publish 3 results" in run("reclassify", "--dry-run").stdout


def test_only_changed_does_not_swallow_an_undo_that_leaves_the_labels(promoted):
    bench = promoted()
    run("undo", "decided")
    run("reclassify", "decided", "--only-changed")
    (result,) = bench.sync()
    assert (result["review"], result["labels"][0]["id"]) == (None, "07.40")


def test_only_changed_leaves_the_rest_alike_in_the_store_and_for_subscribers(promoted):
    bench = promoted()
    run("reclassify", "--only-changed")
    assert [(each["cause"], each["labels"][0]["id"]) for each in bench.sync()] == [("reclassified", "07.40")]
    held = {each["document"]["id"]: each["event_id"] for each in bench.system.received}
    assert held == {each.document.id: each.event_id for _, each in bench.services.archive.scan()}
    assert bench.services.dead_letters.count() == 1

    for key in ACTS:  # the ledger must not take a result that was left out for a lost one
        bench.touch(key)
    assert bench.sync() == []
    run("reclassify", "--only-changed")
    run("reclassify", "vat")
    bench.system.put("fish", act(FISH, "amended"))
    assert names(bench.sync()) == ["fish", "vat"]


def test_a_subscription_for_label_changes_gets_no_result_that_says_the_same(promoted):
    filters = {
        "all": {},
        "rail": {"labels": ["07.20"]},
        "news": {"causes": ["new"]},
        "tax": {"labels": ["09"]},
    }
    subscriptions = [
        {"name": name, "label_changes_only": True} | ({"filter": wanted} if wanted else {})
        for name, wanted in filters.items()
    ]
    bench = promoted(
        subscriptions=[
            *subscriptions,
            {"name": "redone", "label_changes_only": True, "filter": {"causes": ["reclassified"]}},
        ]
    )

    def received():
        return {name: names(bench.sync(name)) for name in [*filters, "redone"]}

    run("reclassify")
    assert received() == {"all": ["air"], "rail": ["air"], "news": ["air"], "tax": [], "redone": ["air"]}
    bench.system.put("fish", act(FISH, "amended"))
    bench.system.delete("vat")
    assert received() == {"all": ["vat"], "rail": [], "news": ["vat"], "tax": ["vat"], "redone": ["vat"]}


def test_a_label_change_is_delivered_though_its_worker_died_before_announcing_it(promoted, monkeypatch):
    bench = promoted(subscriptions=[{"name": "changes", "label_changes_only": True}])
    run("reclassify", "air")
    save = Archive.save
    with monkeypatch.context() as patch:
        patch.setattr(Archive, "save", lambda *given: (save(*given), 1 / 0))
        bench.work(until="publish")
        stage_runner(bench.services).run(bench.queued()[0])
    (result,) = wait_for(bench.sync)
    assert result["labels"][0]["id"] == "07.40"
