"""Subscriptions are added, edited and removed while the system runs."""

import json
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import lexstream
from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.errors import RedisOutageError, SettingsError
from lexstream.workers.runtime.process import check_models
from lexstream.workers.services import Services
from lexstream.workers.subscriptions import stored
from lexstream.workers.subscriptions.managing import SubscriptionConflictError
from lexstream.workers.subscriptions.roster import without_names
from tests.support import backups
from tests.support.acts import AIR, FISH, VAT
from tests.support.bench import Bench
from tests.support.processes import wait_for
from tests.support.serving import TOKENS, bearer, serving
from tests.support.versions import run


@pytest.fixture
def bench(new_bench, monkeypatch):
    """Each command has services of its own, so the bench's stand for a process that was running before."""
    bench = new_bench(http={"tokens": TOKENS})
    monkeypatch.chdir(bench.system.folder)
    return bench


def command(*words):
    return run("subscriptions", *words).stdout


def manager(bench):
    return Services(bench.services.settings).subscription_manager


def got(bench, name):
    bench.catch_up()
    return sorted(
        each["document"]["id"].rpartition("/")[2] for each in bench.system.poll(name, seconds=0.001)
    )


def wipe(bench, redis):
    redis.client.flushall()
    bench.build()


def test_a_new_subscription_starts_from_now_or_a_date_also_after_a_wipe(bench, redis):
    bench.put("before", AIR)
    bench.system.put("in hand", AIR)
    bench.list()
    bench.work(until="publish")
    command("add", "air", "--label", "07")
    command("add", "all-air", "--label", "07", "--since", "7d")
    bench.work()
    bench.put("tax", VAT)
    for _ in range(2):
        assert got(bench, "air") == ["in hand"]
        assert set(got(bench, "all-air")) == {"before", "in hand"}
        wipe(bench, redis)
    assert got(bench, "results") == ["before", "in hand", "tax"]
    run("results", "replay", "--subscription", "air")
    assert set(got(bench, "air")) == {"before", "in hand"}


def test_one_that_was_added_without_redis_misses_nothing(bench, monkeypatch):
    bench.put("before", AIR)
    adder = manager(bench)
    with mock.patch.object(adder.stored.redis, "execute_command", side_effect=RedisOutageError):
        adder.add({"name": "air"}, "command")
    bench.put("after", AIR)
    monkeypatch.setattr(stored.time, "monotonic", lambda: 10**9)
    assert got(bench, "air") == ["after"]


@pytest.mark.parametrize("transport", ["stream", "kombu"])
def test_a_name_that_is_used_again_inherits_nothing(bench, transport):
    command("add", "client", "--label", "07", "--transport", transport)
    for text in (AIR, FISH):
        bench.put("followed", text)
    run("pause", "--subscription", "client")
    bench.put("missed", AIR)
    command("remove", "client")
    command("add", "client", "--label", "09", "--transport", transport)
    bench.system.delete("followed")
    bench.put("own", VAT)
    assert got(bench, "client") == ["own"]


def test_a_worker_with_an_old_roster_sends_nothing_to_the_next_holder_of_a_name(bench):
    command("add", "client", "--label", "07")
    old = bench.services.subscriptions.filters()
    command("remove", "client")
    command("add", "client", "--label", "09")
    with mock.patch.object(bench.services.subscriptions, "filters", return_value=old):
        bench.put("a", AIR)
    assert got(bench, "client") == []


def test_an_edit_keeps_the_position_and_the_other_settings(bench):
    command("add", "client", "--label", "07", "--language", "en")
    bench.put("read", AIR, "client")
    bench.put("unread", AIR)
    edited = json.loads(command("edit", "client", "--label", "09", "--json"))
    assert (edited["revision"], edited["filter"]["languages"]) == (2, ["en"])
    bench.put("air", AIR)
    bench.put("tax", VAT)
    assert got(bench, "client") == ["tax", "unread"]
    assert (
        json.loads(command("edit", "client", "--clear", "labels", "--clear", "languages", "--json"))["filter"]
        is None
    )


def test_admins_at_once_lose_nothing(bench):
    def add(name):
        try:
            return manager(bench).add({"name": name}, "command").name
        except SubscriptionConflictError:
            return None

    changes = [
        {"cap": 7},
        {"reasons": True},
        {"filter": {"acts": ["32016R0679"]}},
        {"filter": {"min_score": 1}},
    ]
    with ThreadPoolExecutor(4) as admins:
        assert sorted(filter(None, admins.map(add, "aabacd"))) == list("abcd")
        list(admins.map(lambda change: manager(bench).edit("a", change, "command"), changes))
    a = bench.services.subscriptions.named("a")
    assert (a.cap, a.reasons, a.filter.acts, a.filter.min_score, a.revision) == (
        7,
        True,
        ["32016R0679"],
        1,
        5,
    )


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["add", "x", "--label", "7.4"], "Did you mean eu-directory:07.40"),
        (["add", "x", "--label", "air transport"], "Did you mean eu-directory:07.40"),
        (["add", "x", "--act", "the GDPR"], "does not name one act"),
        (["add", "x", "--model", "eu"], "no route has"),
        (["add", "x", "--since", "soon"], "neither a date"),
        (["add", "x", "--since", ""], "neither a date"),
        (["add", "x", "--preview", "--since", "9999-12-31T23:59-05:00"], "neither a date"),
        (["add", "x", "--url", ""], "url is empty"),
        (["add", "x", "--language", "gr"], "el for Greek"),
        (["add", "x", "--since", "2999-01-01"], "future"),
        (["add", "x", "--cap", "9" * 30], "at most"),
        (["add", "../x"], "name"),
        (["add", "results"], "already"),
        (["edit", "results", "--cap", "5"], "read-only"),
        (["remove", "results"], "read-only"),
        (["remove", "result"], "Did you mean results"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(new_system, monkeypatch, words, said):
    system = new_system()
    monkeypatch.chdir(system.folder)
    with pytest.raises(LexstreamError, match=said):
        command(*words)
    assert [each.name for each in system.services.subscriptions] == ["results"]


def test_a_stored_filter_that_has_lost_its_model_stops_no_start(bench):
    command("add", "forests", "--label", "greek-topics:15", "--model", "greek-topics")
    bench.system.configure(routes=[{"models": ["eu-directory"]}])
    check_models(bench.services)
    warnings = bench.services.subscriptions.check()
    assert "forests" in warnings[0] and not any("forests" in without_names(each) for each in warnings)


def test_settings_that_take_a_stored_subscriptions_name_are_warned_of(bench):
    for name in ("hidden", "moved"):
        command("add", name)
    command("remove", "moved")
    bench.system.configure(subscriptions=[{"name": "hidden"}, {"name": "moved"}])
    (warning,) = bench.services.subscriptions.check()
    assert "hidden of the settings hides the stored one" in warning


def test_a_record_that_cannot_be_read_holds_up_no_other_and_catches_up(bench):
    command("add", "client")
    store, key = bench.services.store, stored.key_of("client")
    sound = store.get(key).data
    store.put(key, b'{"format_version": 99}')
    bench.system.configure()
    assert len(bench.put("a", AIR)) == 1
    store.put(key, sound)
    bench.system.configure()
    assert got(bench, "client") == ["a"]


def test_managing_goes_by_the_store_when_redis_has_forgotten_a_change(bench):
    running, redis = bench.services.subscription_manager, bench.services.redis
    command("add", "replaced")

    def unheard(*commands):
        assert bench.services.subscriptions.named("replaced")
        token = redis.get(stored.TOKEN)
        for words in commands:
            command(*words.split())
        redis.set(stored.TOKEN, token)

    unheard("add new")
    assert running.edit("new", {"cap": 5}, "api").cap == 5
    unheard("remove replaced", "add replaced")
    running.remove("replaced")
    assert "replaced" not in command("list")


def test_a_restore_brings_back_what_was_lost_and_not_what_was_removed(bench):
    for name in ("lost", "removed"):
        command("add", name)
    backup = backups.back_up(bench.system)
    command("remove", "removed")
    bench.services.store.delete(stored.key_of("lost"))
    backups.restore(bench.system, backup)
    assert [json.loads(line)["name"] for line in command("list", "--json").splitlines()] == [
        "results",
        "lost",
    ]


def test_a_restore_opens_no_closed_feed_and_gives_no_successor_what_was_set_aside(bench):
    services, webhook = bench.services, ["cms", "--url", "http://127.0.0.1:9/"]
    command("add", *webhook)
    (result,) = bench.put("a", AIR)
    services.refused.add(services.subscriptions.named("cms"), json.dumps(result).encode(), "It answered 422.")
    assert "422" in run("refused", "list", "cms").stdout
    secret = command("feed", "results").strip().partition("key=")[2]
    assert services.feeds.read("results", secret)
    backup = backups.back_up(bench.system)
    command("feed", "results", "--close")
    command("remove", "cms")
    assert not list(services.store.scan("refused/"))
    command("add", *webhook)
    backups.restore(bench.system, backup)
    assert services.feeds.read("results", secret) is None
    assert "nothing aside" in run("refused", "retry", "cms").stdout


def test_a_name_that_returns_to_the_settings_has_no_feed(new_system, redis):
    names = [{"name": "results"}, {"name": "client"}]
    system = new_system(redis=redis, subscriptions=names)
    feeds = Bench(system).services.feeds
    system.services.subscription_manager.add({"name": "stored"}, "command")
    keys = {
        each.name: feeds.open(each, signed=False).partition("key=")[2]
        for each in system.services.subscriptions
    }
    system.configure(subscriptions=names[:1])
    system.start("beat")
    wait_for(lambda: feeds.read("client", keys["client"]) is None)  # `feeds` still has both names
    assert [name for name, key in keys.items() if feeds.read(name, key)] == ["results", "stored"]


def test_a_secret_is_shown_once(bench):
    secret = json.loads(command("add", "cms", "--url", "http://127.0.0.1:9/hidden", "--json"))["secret"]
    renewed = json.loads(command("edit", "cms", "--renew-secret", "--json"))["secret"]
    assert bench.services.subscriptions.named("cms").secret.get_secret_value() == f"{secret} {renewed}"
    shown = [command(*words, *form) for words in (["list"], ["show", "cms"]) for form in ([], ["--json"])]
    assert not any(word in text for text in shown for word in ("whsec_", "hidden"))
    command("remove", "cms")
    assert b"whsec_" not in bench.services.store.get(stored.key_of("cms")).data


def test_the_library_says_why_and_never_reads_a_successor(bench):
    command("add", "air", "--label", "07")
    bench.put("a", AIR)
    with lexstream.Subscriber("air", timeout=5) as results:
        (why,) = next(results).matched
        assert (why.kind, why.label[:5]) == ("label", "07.40")
        command("remove", "air")
        command("add", "air")
        with pytest.raises(SettingsError, match="removed"):
            next(results)


def test_only_admins_manage_them_or_see_their_names(bench):
    ada, url = bearer("ada"), "/v1/subscriptions"
    with serving(bench.services) as client:
        added = client.post(
            url, json={"name": "acme", "filter": {"acts": ["Directive 95/46/EC"]}}, headers=ada
        )
        assert (added.status_code, added.json()["filter"]["acts"]) == (201, ["31995L0046"])
        run("pause", "--subscription", "acme")
        assert "acme" in client.get("/v1/status", headers=ada).json()["subscriptions"]
        for other in map(bearer, ("rita", "omar")):
            assert "acme" not in client.get("/v1/status", headers=other).text
            asked = [
                ("GET", url),
                ("POST", url),
                *((verb, f"{url}/acme") for verb in ("GET", "PATCH", "DELETE")),
            ]
            assert {client.request(*each, json={}, headers=other).status_code for each in asked} == {403}

        edited = client.patch(
            f"{url}/acme?revision=1", json={"filter": {"labels": ["07"]}}, headers=ada
        ).json()
        assert (edited["filter"]["labels"], edited["filter"]["acts"]) == (["07"], ["31995L0046"])
        refused = [
            client.patch(f"{url}/acme?revision=1", json={"cap": 1}, headers=ada),
            client.post(url, json={"name": "acme"}, headers=ada),
            client.delete(f"{url}/results", headers=ada),
            client.get(f"{url}/nobody", headers=ada),
            client.post(url, json={"name": "x", "origin": "command"}, headers=ada),
            client.post(url, json={"name": "x", "url": str(client.base_url)}, headers=ada),
            client.post(url, json={"name": "x", "url": bench.services.redis_url}, headers=ada),
        ]
        assert [each.status_code for each in refused] == [409, 409, 409, 404, 422, 400, 400]
        assert client.delete(f"{url}/acme", headers=ada).status_code == 204
        assert [each["name"] for each in client.get(url, headers=ada).json()["subscriptions"]] == ["results"]


def test_many_share_one_catch_up_that_reads_each_result_once(bench, redis):
    names = [f"client-{number}" for number in range(20)]
    for name in names:
        bench.services.subscription_manager.add({"name": name, "filter": {"labels": ["07", "09"]}}, "command")
    for key, text in {"air": AIR, "fish": FISH, "tax": VAT}.items():
        bench.system.put(key, text)
    bench.sync()
    wipe(bench, redis)
    with mock.patch.object(bench.services.store, "get", wraps=bench.services.store.get) as get:
        bench.catch_up()
    assert sum(call.args[0].startswith("results/") for call in get.call_args_list) == 3
    assert all(got(bench, name) == ["air", "tax"] for name in names)
