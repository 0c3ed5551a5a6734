import json
import sqlite3
import sys

import kombu
import pytest

from lexstream.workers.errors import SettingsError
from lexstream.workers.runtime.process import check_models
from tests.support.acts import AIR, FISH, TURKISH, VAT, chapter
from tests.support.environment import ROOT
from tests.support.processes import Process, free_port, wait_for


def keys(results):
    return sorted(result["document"]["id"].rpartition("/")[2] for result in results)


def read_all(bench, name):
    """Reads, and lets the subscription catch up, until nothing more comes."""
    results = []
    while bench.catch_up() or (more := bench.system.poll(name)):
        results += more
    return results


def test_filters_take_what_they_name_and_unmatched_the_rest(new_bench):
    filters = {
        "transport": {"labels": ["07"]},
        "vat": {"labels": ["09.30"], "languages": ["EN"], "models": ["eu-directory"], "needs_review": False},
        "trouble": {"types": ["rejected"], "causes": ["new"]},
    }
    filtered = [{"name": name, "filter": wanted} for name, wanted in filters.items()]
    bench = new_bench(subscriptions=[{"name": "all"}, *filtered, {"name": "rest", "unmatched": True}])
    for key, content in {"air": AIR, "vat": VAT, "fish": FISH, "turkish": TURKISH}.items():
        bench.system.put(key, content)
    assert keys(bench.sync("all")) == ["air", "fish", "turkish", "vat"]
    got = {name: keys(bench.system.poll(name)) for name in (*filters, "rest")}
    assert got == {"transport": ["air"], "vat": ["vat"], "trouble": ["turkish"], "rest": ["fish"]}


def test_what_replaces_or_withdraws_a_match_is_delivered_too(new_bench):
    bench = new_bench(subscriptions=[{"name": "transport", "filter": {"labels": ["07"]}}])
    assert [[chapter(r) for r in bench.put("a", text)] for text in (AIR, VAT, FISH, AIR)] == [
        ["07"],
        ["09"],
        [],
        ["07"],
    ]
    bench.system.delete("a")
    assert [result["type"] for result in bench.sync()] == ["withdrawn"]


def test_a_replacement_missed_during_a_pause_is_caught_up(new_bench):
    bench = new_bench(
        subscriptions=[{"name": "all"}, {"name": "one", "cap": 1, "filter": {"labels": ["07"]}}]
    )
    for text in (AIR, VAT, FISH):
        bench.put("a", text)
    results = read_all(bench, "one")
    assert [chapter(result) for result in results] == ["07", "04"]
    assert "followers" not in results[-1]


def test_an_offline_subscriber_gets_everything_and_a_dead_one_stops_nobody(new_bench, subscription):
    online, offline, dead = subscription(), subscription(cap=4), subscription(cap=4)
    bench = new_bench(subscriptions=[online, offline, dead])
    names = [f"{number:02}" for number in range(15)]
    for name in names:
        assert keys(bench.put(name, AIR, online["name"])) == [name]
    assert keys(read_all(bench, offline["name"])) == names
    assert bench.services.announcer.queues[dead["name"]].backlog() == 4


def test_an_unreachable_broker_is_caught_up_later(new_bench, redis):
    remote = {"name": "remote", "transport": "kombu", "url": f"redis://127.0.0.1:{free_port()}"}
    bench = new_bench(subscriptions=[{"name": "all"}, remote])
    assert keys(bench.put("a", AIR)) == ["a"]
    bench.system.configure(subscriptions=[remote | {"url": redis.url}])
    assert keys(read_all(bench, "remote")) == ["a"]


@pytest.mark.parametrize(("before", "after"), [("kombu", "stream"), ("stream", "kombu")])
def test_a_changed_transport_stops_nobody_and_loses_nothing(new_bench, redis, before, after):
    bench = new_bench(subscriptions=[{"name": "changed", "transport": before}, {"name": "other"}])
    bench.put("a", AIR, "other")
    subscriptions = [{"name": "changed", "transport": after}, {"name": "other"}]
    bench.system.configure(subscriptions=subscriptions)
    assert keys(bench.put("b", AIR, "other")) == ["b"]
    redis.client.delete("lexstream.changed")
    bench.system.configure(subscriptions=subscriptions)
    assert keys(read_all(bench, "changed")) == ["b"]


def test_any_kombu_consumer_reads_plain_json(new_bench, redis):
    bench = new_bench(subscriptions=[{"name": "all"}, {"name": "plain", "transport": "kombu"}])
    (result,) = bench.put("a", AIR)
    with kombu.Connection(redis.url) as connection:
        assert connection.SimpleQueue("lexstream.plain").get(timeout=10).payload == result


def test_replay_sends_the_current_results_unchanged(new_bench, subscription):
    bench = new_bench(subscriptions=[subscription()])
    bench.put("a", VAT)
    current = bench.put("a", AIR)
    bench.system.run("results", "replay", "--since", "2999-01-01")
    assert bench.system.poll() == []
    bench.system.run("results", "replay")
    assert [
        json.loads(bench.system.run("results", "--json", "--count", 1, "--timeout", 30).stdout)
    ] == current
    assert bench.system.poll() == current


def test_replay_refuses_an_option_that_it_would_ignore(bench):
    assert "after it" in bench.system.run("results", "--subscription", "two", "replay", status=2).stderr


@pytest.mark.parametrize(
    ("wanted", "named"), [({"labels": ["7.40"]}, "'7.40'"), ({"models": ["eu"]}, "model eu")]
)
def test_a_filter_that_could_never_match_is_an_error(new_system, wanted, named):
    system = new_system(subscriptions=[{"name": "typo", "filter": wanted}])
    with pytest.raises(SettingsError, match=named):
        check_models(system.services)
    assert named in system.run("up", status=2).stderr


def test_the_documented_subscriber_keeps_a_sql_table_current(bench, redis, tmp_path):
    script, database = ROOT / "examples" / "sql_subscriber.py", tmp_path / "labels.db"
    assert f"(../examples/{script.name})" in (ROOT / "docs" / "subscribing.md").read_text()

    def table():
        rows = sqlite3.connect(database).execute("SELECT document, labels FROM current")
        return {document.rpartition("/")[2]: json.loads(labels)[0][:2] for document, labels in rows}

    for key, content in (("a", AIR), ("b", AIR), ("a", VAT)):
        bench.put(key, content)
    bench.system.processes.append(
        Process([sys.executable, script, redis.url, database], tmp_path / "sql.log")
    )
    wait_for(lambda: table() == {"a": "09", "b": "07"}, ignoring=[sqlite3.Error])

    redis.client.flushall()
    bench.build()
    bench.system.delete("b")
    bench.put("c", FISH)
    bench.catch_up()
    wait_for(lambda: table() == {"a": "09", "c": "04"}, ignoring=[sqlite3.Error])
