"""Once a fault ends, what a subscriber holds equals the inbox, with no command run."""

import json

import pytest
from typer.testing import CliRunner

from lexstream.schemas.work import StageReport
from lexstream.workers.archive.results import result_key
from lexstream.workers.cli import context
from lexstream.workers.cli.app import app
from lexstream.workers.diagnosis import checks
from lexstream.workers.errors import OutageError
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.stages.runner import sweep
from lexstream.workers.subscriptions import stream_queue
from tests.support import backups
from tests.support.acts import AIR, VAT, chapter
from tests.support.bench import Bench
from tests.support.editing import decide
from tests.support.fallible_redis import FallibleRedis
from tests.support.processes import wait_for

STREAM = "lexstream.results"


@pytest.fixture
def redis(tmp_path):
    with FallibleRedis(tmp_path / "redis") as server:
        yield server


def view(results):
    """The chapter of each document that a subscriber takes to exist, by file name."""
    last = {r["document"]["id"].rpartition("/")[2]: r for r in sorted(results, key=lambda r: r["sequence"])}
    return {name: result["labels"][0]["path_ids"][0] for name, result in last.items() if result["labels"]}


def recover(bench, subscription=None):
    """What the producer, the workers and beat do by themselves. Returns all that was ever received."""
    bench.reconcile()
    for _ in range(2):
        bench.list()
        bench.work()
    bench.catch_up()
    while bench.system.poll(subscription, seconds=0.001):
        bench.catch_up()
    return bench.system.received


def correct(bench, key, label):
    decide(bench.system, key, "correct", label)


def test_what_an_older_redis_lacks_is_delivered(bench, redis):
    for key in ("changed", "deleted", "corrected", "untouched"):
        bench.put(key, AIR)
    copy = redis.copy_data()
    bench.put("seen and deleted", AIR)
    bench.system.put("changed", VAT)
    bench.system.put("added", VAT)
    bench.system.delete("deleted")
    bench.list()
    bench.work()
    correct(bench, "corrected", "04")
    bench.system.delete("seen and deleted")
    redis.come_back_as(copy)
    received = recover(bench)
    assert view(received) == {"changed": "09", "added": "09", "corrected": "04", "untouched": "07"}
    assert len({r["event_id"] for r in received if r["document"]["id"].endswith("added")}) == 1


def test_a_restart_that_loses_nothing_repeats_nothing(bench, redis):
    bench.put("a", AIR)
    redis.kill()
    redis.start()
    assert len(recover(bench)) == 1
    assert bench.system.is_settled()


def test_an_older_copy_is_noticed_where_redis_hides_its_restart(bench, redis):
    bench.put("a", AIR)
    copy = {key: redis.client.dump(key) for key in redis.client.scan_iter()}
    bench.system.put("a", VAT)
    bench.list()
    bench.work()
    redis.client.flushall()
    for key, value in copy.items():
        redis.client.restore(key, 0, value)
    assert view(recover(bench)) == {"a": "09"}


def test_nothing_is_dropped_or_delayed_after_the_clock_was_ahead(new_bench, redis):
    bench = new_bench(subscriptions=[{"name": "results", "cap": 2}], work={"lease_seconds": 0.3})
    redis.shift_clock(3600)
    for key in "abcd":
        bench.system.put(key, AIR)
    bench.list()
    bench.work()
    bench.system.put("leased", VAT)
    bench.list()
    assert bench.services.ledger.claim(bench.queued()[0], "a worker that then dies")
    bench.touch("a")
    redis.shift_clock(0)
    wait_for(lambda: (sweep(bench.services.task_sender), bench.work(), bench.system.is_settled())[-1], 60)
    assert view(recover(bench)) == dict.fromkeys("abcd", "07") | {"leased": "09"}


@pytest.mark.parametrize("where", ["folder", "bucket", "folder, with the inbox elsewhere"])
def test_a_restored_store_takes_subscribers_back_with_it(new_system, redis, request, tmp_path, where):
    places = (
        {"minio": request.getfixturevalue("minio")}
        if where == "bucket"
        else {"store": str(tmp_path / "store")}
    )
    places |= {"inbox": str(tmp_path / "inbox")} if "elsewhere" in where else {}
    subscriptions = [{"name": "results"}, {"name": "taxes", "filter": {"labels": ["09"]}}]
    bench = Bench(new_system(redis=redis, subscriptions=subscriptions, listing={"large_inbox": 2}, **places))
    for key in ("changed", "deleted", "corrected", "untouched", "another"):
        bench.put(key, AIR)
    before, backup = view(bench.system.received), backups.back_up(bench.system)
    bench.system.delete("deleted")
    bench.sync()
    correct(bench, "corrected", "04")
    for key in ("changed", "added", "added too"):
        bench.put(key, VAT)
    later = view(bench.system.received) | {"corrected": "07"}
    backups.lose_store(bench.system)
    backups.restore(bench.system, backup)
    expected = later if "elsewhere" in where else before
    assert view(recover(bench)) == expected
    taxes = view(bench.system.poll("taxes", into=[]))
    assert {key for key in taxes if taxes[key] == "09"} == {key for key in expected if expected[key] == "09"}
    assert len({r["event_id"] for r in bench.system.received if "untouched" in r["document"]["id"]}) == 1


def publish_without_finishing(bench):
    """The results are announced, but the ledger hears that the stage was cut short."""
    bench.list()
    bench.work(until="publish")
    runner = stage_runner(bench.services)
    publish = runner.stages["publish"]
    runner.stages["publish"] = lambda chunk: publish(chunk) and StageReport(crashed=chunk.ids)
    runner.run(*bench.queued())
    wait_for(bench.queued)
    return bench.system.result()


def test_a_second_attempt_gives_the_same_result_if_the_first_is_lost_meanwhile(bench):
    bench.system.put("a", AIR)
    first = publish_without_finishing(bench)
    bench.work(until="publish")
    bench.services.store.delete(result_key(bench.system.id_of("a"), "eu-directory"))
    assert bench.sync() == [first]


@pytest.mark.parametrize("change", ["deleted", "deleted and put back"])
def test_a_second_attempt_that_must_differ_from_a_lost_first_gets_a_new_sequence(bench, change):
    bench.put("a", AIR)
    bench.system.delete("a")
    if change != "deleted":
        bench.sync()
        bench.system.put("a", AIR)
    first = publish_without_finishing(bench)
    bench.services.store.delete(result_key(bench.system.id_of("a"), "eu-directory"))
    (second,) = bench.sync()
    assert second["type"] == first["type"] and second["sequence"] > first["sequence"]


def damage(bench, key):
    bench.services.store.put(result_key(bench.system.id_of(key), "eu-directory"), b'{"schema_ver')


def test_a_document_with_a_damaged_result_is_still_withdrawn(new_bench):
    bench = new_bench(subscriptions=[{"name": "air", "filter": {"labels": ["07"]}}])
    (first,) = bench.put("a", AIR)
    damage(bench, "a")
    bench.system.delete("a")
    (last,) = bench.sync()
    assert (last["type"], last["model"]["name"]) == ("withdrawn", "eu-directory")
    assert last["sequence"] > first["sequence"]


def test_a_damaged_result_is_made_again_once_it_is_met_and_keeps_its_correction(bench):
    bench.put("a", AIR)
    correct(bench, "a", "04")
    bench.sync()
    damage(bench, "a")
    assert list(bench.services.archive.scan()) == []
    assert [result["cause"] for result in recover(bench)] == ["new", "corrected", "corrected"]
    assert view(json.loads(result.message) for _, result in bench.services.archive.scan()) == {"a": "04"}


def test_an_unmounted_store_is_an_outage_and_not_an_empty_store(new_system, redis, tmp_path):
    store = tmp_path / "store"
    system = new_system(redis=redis, store=str(store), inbox=str(tmp_path / "inbox"))
    producer, _, _, _ = system.start_roles(["producer", "beat", "prepare", "infer"]).values()
    wait_for((tmp_path / "inbox").exists, what=system.logs)
    system.put("deleted", AIR)
    system.result()
    system.settle()
    store.rename(tmp_path / "volume")
    store.mkdir()
    system.delete("deleted")
    system.put("added", VAT)
    redis.client.flushall()
    wait_for(lambda: producer.output().count("Is its volume mounted") > 2, what=system.logs)
    assert list(store.iterdir()) == []
    (tmp_path / "volume").replace(store)
    wait_for(
        lambda: (system.poll(), view(system.received))[1] == {"added": "09"},
        what=system.logs,
        ignoring=[OutageError],
    )


def test_commands_do_not_take_an_unmounted_store_for_an_empty_one(bench, tmp_path, monkeypatch):
    bench.put("a", AIR)
    (bench.services.store.root / "results").rename(tmp_path / "volume")
    with pytest.raises(OutageError, match="mounted"):
        list(checks(bench.services)["store"][0]())
    assert "mounted" in bench.system.run("status", status=2).stderr
    monkeypatch.setattr(context, "load_services", lambda: bench.services)
    monkeypatch.chdir(tmp_path)
    for command in (
        *("results replay", "results export a.csv", "results show a", "review export a.csv", "history a"),
        *("dead-letters list", "dead-letters retry --all", "models list", "approve a", "pause", "reclassify"),
    ):
        assert "mounted" in str(CliRunner().invoke(app, command).exception), command


def test_results_flow_where_redis_forbids_measuring_a_stream(new_bench, redis):
    redis.client.execute_command("ACL", "SETUSER", "limited", "on", ">word", "~*", "+@all", "-memory")
    bench = new_bench(redis_url=redis.url.replace("//", "//limited:word@"))
    assert [len(bench.put(name, AIR)) for name in "ab"] == [1, 1]


def test_every_role_finds_the_new_primary_after_a_failover(new_system, redis):
    subscriptions = [{"name": "results"}, {"name": "queue", "transport": "kombu"}]
    system = new_system(redis=redis, subscriptions=subscriptions)
    roles = system.start_roles()
    wait_for(system.services.inbox.store.root.exists, what=system.logs)
    system.put("before", AIR)
    system.result()
    system.settle()
    redis.fail_over()
    system.put("after", VAT)
    for name in ("results", "queue"):
        received = list(system.received) if name == "results" else []
        wait_for(
            lambda name=name, received=received: (
                (system.poll(name, into=received), view(received))[1] == {"before": "07", "after": "09"}
            ),
            what=system.logs,
            ignoring=[OutageError],
        )
    assert all(role.is_running() for role in roles.values())


def read_as(redis, group, leaving=0):
    """Reads what waits for a group, and acknowledges all but the first `leaving`."""
    entries = [e for _, some in redis.client.xreadgroup(group, "one", {STREAM: ">"}) for e in some]
    for entry_id, _ in entries[leaving:]:
        redis.client.xack(STREAM, group, entry_id)
    return [json.loads(fields[b"json"]) for _, fields in entries]


def publish_and_read(bench, redis, count):
    received = []
    for number in range(count):
        bench.system.put(str(number), AIR)
        bench.list()
        bench.work()
        received += read_as(redis, "editor")
    return received


@pytest.fixture
def small(new_bench, redis):
    bench = new_bench(subscriptions=[{"name": "results", "cap": 4}])
    redis.client.xgroup_create(STREAM, "editor", id="0", mkstream=True)
    bench.system.put("first", VAT)
    bench.list()
    bench.work()
    return bench


def test_an_entry_that_is_never_acknowledged_stops_nothing_and_stays(small, redis):
    read_as(redis, "editor", leaving=1)
    assert len(publish_and_read(small, redis, 10)) == 10
    ((_, [(_, fields)]),) = redis.client.xreadgroup("editor", "one", {STREAM: "0"})
    assert chapter(json.loads(fields[b"json"])) == "09"


def test_a_wrong_lag_in_redis_stops_nothing_and_is_no_backlog(small, redis):
    """Redis 7 replays its append-only file without counting what a group has read."""
    publish_and_read(small, redis, 10)
    redis.client.xgroup_setid(STREAM, "editor", "$", entries_read=1)
    redis.client.xgroup_create(STREAM, "away", id="0")
    assert len(publish_and_read(small, redis, 20)) == 10  # the first ten are unchanged
    assert small.services.announcer.queues["results"].backlog() == 0


def test_consuming_once_with_the_command_stops_nothing(small, redis, monkeypatch):
    small.system.run("results", "--consume", "--count", 1)
    monkeypatch.setattr(stream_queue, "COMMAND_AWAY_MS", -1)
    assert len(publish_and_read(small, redis, 10)) == 11
    assert "results replay" in small.system.run("results", "--consume", "--count", 1).stderr


def test_a_group_that_was_away_stops_nothing_and_gets_everything_when_it_is_back(small, redis):
    redis.client.xgroup_create(STREAM, "away", id="0")
    assert len(publish_and_read(small, redis, 10)) == 11
    received = []
    while some := read_as(redis, "away"):
        received += some
        read_as(redis, "editor")
        small.catch_up()
    assert len(view(received)) == 11


def test_a_slow_group_is_waited_for(small, redis):
    redis.client.xgroup_create(STREAM, "slow", id="0")
    read_as(redis, "slow")
    assert len(publish_and_read(small, redis, 10)) == 5


@pytest.mark.parametrize("transport", ["stream", "kombu"])
def test_the_cap_counts_bytes_and_any_one_result_fits(new_bench, transport):
    bench = new_bench(subscriptions=[{"name": "results", "transport": transport, "cap_bytes": 1000}])
    for key in "abc":
        bench.system.put(key, AIR)
    bench.list()
    bench.work()
    assert bench.services.announcer.queues["results"].backlog() == 1
    assert view(recover(bench)) == dict.fromkeys("abc", "07")
