import json
import socket
import threading
import time
from contextlib import ExitStack

import pytest
import standardwebhooks

from lexstream.workers.exporter.system import status_report, system_collector
from lexstream.workers.review.purging import Purger
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions import poster, sender
from lexstream.workers.subscriptions.endpoint import ForbiddenAddressError
from lexstream.workers.telemetry import health
from tests.support.acts import AIR, FISH, VAT, chapter
from tests.support.processes import free_port, wait_for
from tests.support.serving import TOKENS, bearer, serving
from tests.support.webhooks import NEXT_SECRET, SECRET, hook, posting, receiving


@pytest.fixture
def endpoint():
    with receiving() as server:
        yield server


@pytest.fixture
def quick(monkeypatch):
    """Waits and rests are a hundredth of what they are."""
    for name in ("FIRST_WAIT", "LONGEST_REST", "REST_AFTER_REFUSAL", "REST_IN_DOUBT"):
        monkeypatch.setattr(sender, name, getattr(sender, name) / 100)


@pytest.fixture
def start(new_bench, monkeypatch):
    """Makes a bench with these subscriptions, whose webhooks are being posted."""
    monkeypatch.setattr(poster, "READ_SECONDS", 0.05)
    monkeypatch.setattr(health, "turned", lambda *_, **__: None)
    with ExitStack() as stack:

        def started(*subscriptions, **settings):
            bench = new_bench(subscriptions=list(subscriptions), **settings)
            bench.poster = stack.enter_context(posting(bench))
            return bench

        yield started


def publish(bench, **documents):
    for key, content in documents.items():
        bench.system.put(key, content)
    bench.list()
    bench.work()


def send(bench, *ids, to="hook"):
    """As much of a result as posting needs."""
    results = [{"event_id": id_, "sequence": 1, "document": {"id": id_}, "model": None} for id_ in ids]
    bench.services.announcer.queues[to].send([json.dumps(result).encode() for result in results])


def numbered(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def refusing(status, headers=None):
    return lambda _, result: (status, headers or {}) if result["event_id"].startswith("bad") else (204, {})


def state(bench):
    return status_report(bench.services)["subscriptions"]["hook"]


def until(condition):
    wait_for(condition, seconds=30, interval=0.02)


def test_matching_results_and_their_withdrawals_arrive_signed_with_each_secret(start, endpoint):
    bench = start(hook(endpoint.url, secret=f"{NEXT_SECRET} {SECRET}", filter={"labels": ["07"]}))
    publish(bench, πτήση=AIR, b=FISH)
    until(lambda: endpoint.accepted)
    bench.system.delete("πτήση")
    publish(bench)
    until(lambda: not state(bench)["unread"])
    assert [result["type"] for result in endpoint.accepted] == ["classified", "withdrawn"]
    _, body, headers = endpoint.calls[0]
    assert standardwebhooks.Webhook(NEXT_SECRET).verify(body, headers)["document"]["id"].endswith("πτήση")
    assert (state(bench)["failure"], state(bench)["set_aside"]) == (None, 0)


def test_a_reply_that_never_ends_is_a_failure_that_shows_and_holds_up_no_other_result(start, endpoint, quick):
    endpoint.answer = refusing(102)
    bench = start(hook(endpoint.url, timeout_seconds=0.5))
    send(bench, "bad")
    until(lambda: "no answer within 0.5 seconds" in (state(bench)["failure"] or ""))
    send(bench, "good")
    until(lambda: "good" in endpoint.ids)
    endpoint.answer = lambda *_: (204, {})
    until(lambda: not state(bench)["unread"])
    assert "bad" in endpoint.ids and state(bench)["failure"] is None


@pytest.mark.parametrize("status", [502, 500, 400, 307, 503])
def test_a_result_that_always_fails_delays_no_other(start, endpoint, status, monkeypatch):
    endpoint.answer = refusing(status, {"location": "/moved"})
    monkeypatch.setattr(sender, "FIRST_WAIT", 0.01)
    bench = start(hook(endpoint.url))
    send(bench, "bad")
    until(lambda: len(endpoint.calls) >= 4)
    monkeypatch.setattr(sender, "FIRST_WAIT", 1000)
    time.sleep(0.3)  # in which it fails once more, and then waits for longer than the test
    send(bench, "good")
    until(lambda: state(bench)["unread"] == 1)
    assert endpoint.ids == ["good"] and {path for path, *_ in endpoint.calls} == {"/"}
    assert str(status) in state(bench)["failure"]


@pytest.mark.parametrize("status", [500, 401, 400])
def test_an_endpoint_that_fails_everything_rests(start, endpoint, status, monkeypatch):
    for name in ("FIRST_WAIT", "REST_AFTER_REFUSAL"):
        monkeypatch.setattr(sender, name, 1000)
    endpoint.answer = refusing(status)
    bench = start(hook(endpoint.url))
    send(bench, *numbered("bad", 300))
    until(lambda: len(endpoint.calls) >= sender.AT_ONCE)
    time.sleep(0.5)
    assert len(endpoint.calls) < 2 * sender.AT_ONCE


@pytest.mark.parametrize("status", [500, 401, 429, 410])
def test_retry_after_and_a_410_rest_the_endpoint_until_resume(start, endpoint, status, quick):
    endpoint.answer = refusing(status, {} if status == 410 else {"retry-after": "9" * 400})
    bench = start(hook(endpoint.url))
    send(bench, "bad")
    until(lambda: state(bench)["failure"])
    send(bench, "good")
    time.sleep(0.3)
    assert len(endpoint.calls) == 1
    assert bench.poster.running["hook"].sender._asked_until <= time.monotonic() + 3600
    endpoint.answer = lambda *_: (204, {})
    if status == 410:
        assert "lexstream resume" in state(bench)["failure"]
        assert "posted now" in bench.system.run("resume", "--subscription", "hook").stdout
    else:
        bench.services.announcer.queues["hook"].wake()
    until(lambda: sorted(endpoint.ids) == ["bad", "good"])


@pytest.mark.parametrize("status", [401, 503, 500, 404])
def test_an_endpoint_that_is_down_has_nothing_set_aside_or_lost(start, endpoint, status, quick):
    bench = start(hook(endpoint.url, cap=4), webhooks={"attempts": 2})
    send(bench, "before")
    until(lambda: endpoint.ids)
    endpoint.answer = refusing(status)
    send(bench, *numbered("bad", 4))
    until(lambda: len(endpoint.calls) > 10)
    assert not state(bench)["set_aside"] and str(status) in state(bench)["failure"]
    endpoint.answer = lambda *_: (204, {})
    until(lambda: set(endpoint.ids) == {"before", *numbered("bad", 4)})
    until(lambda: not list(bench.services.store.scan("refused/")))


def test_an_unreachable_endpoint_catches_up_once_its_url_is_mended(new_bench, endpoint, quick):
    bench = new_bench(subscriptions=[hook(f"http://127.0.0.1:{free_port()}", cap=2)])
    publish(bench, a=AIR, b=FISH, c=VAT)
    with posting(bench):
        until(lambda: state(bench)["failure"])
    assert state(bench)["behind"] and "ConnectError" in state(bench)["failure"]
    bench.system.configure(subscriptions=[hook(endpoint.url, cap=2)])
    with posting(bench):
        until(lambda: bench.catch_up() or set(map(chapter, endpoint.accepted)) == {"04", "07", "09"})


@pytest.mark.parametrize("status", [422, 500])
def test_refused_results_that_fill_the_cap_are_set_aside_and_block_no_good_one(
    start, endpoint, status, quick
):
    endpoint.answer = lambda _, result: (status if chapter(result) == "07" else 204, {})
    bench = start(hook(endpoint.url, cap=2), webhooks={"attempts": 4})
    publish(bench, a=AIR, b=AIR, c=AIR)
    publish(bench, d=FISH)
    until(lambda: bench.catch_up() or (endpoint.accepted and state(bench)["set_aside"] >= 2))
    assert set(map(chapter, endpoint.accepted)) == {"04"}


def test_what_is_set_aside_shows_outlasts_redis_and_is_sent_again(start, endpoint, redis, quick, caplog):
    endpoint.answer = refusing(422)
    bench = start(hook(endpoint.url, cap=20), webhooks={"attempts": 3})
    for some in ("bad-a", "bad-b", "bad-c"):
        send(bench, *numbered(some, 9))
        until(lambda: not state(bench)["unread"])
    refused = {body for _, body, _ in endpoint.calls}
    assert len(endpoint.calls) == 3 * 27 and "set a result aside" in caplog.text
    redis.client.flushall()
    bench.build()
    assert state(bench)["set_aside"] == 27
    metrics = {metric.name: metric for metric in system_collector(bench.services).collect()}
    assert metrics["lexstream_subscription_set_aside"].samples[0].value == 27
    assert bench.system.run("refused", "list", "hook").stdout.count("It answered 422.") == 27

    endpoint.answer = lambda *_: (204, {})
    assert "27 results" in bench.system.run("refused", "retry", "hook").stdout
    until(lambda: not list(bench.services.store.scan("refused/")))
    assert {body for _, body, _ in endpoint.calls[3 * 27 :]} == refused and len(endpoint.ids) == 27


def test_an_admin_lists_what_is_set_aside_and_sends_it_again(start, endpoint, quick):
    endpoint.answer = refusing(422)
    bench = start(hook(endpoint.url), {"name": "stream"}, webhooks={"attempts": 1}, http={"tokens": TOKENS})
    send(bench, "bad")
    until(lambda: state(bench)["set_aside"])
    endpoint.answer = lambda *_: (204, {})
    with serving(bench.services) as api:
        api.headers.update(bearer("ada"))
        assert [each["event_id"] for each in api.get("v1/refused/hook").json()["refused"]] == ["bad"]
        assert "no webhook" in api.post("v1/refused/stream/retry").json()["detail"]
        assert api.post("v1/refused/hook/retry").json() == {"queued": 1}
    until(lambda: endpoint.ids == ["bad"])


def test_a_later_result_or_a_purge_removes_what_is_set_aside(start, endpoint, quick):
    endpoint.answer = lambda *_: (422, {})
    bench = start(hook(endpoint.url), webhooks={"attempts": 1})
    publish(bench, a=AIR, b=FISH)
    until(lambda: state(bench)["set_aside"] == 2)
    endpoint.answer = lambda *_: (204, {})
    publish(bench, b=VAT)
    until(lambda: state(bench)["set_aside"] == 1)

    endpoint.answer = lambda *_: (503, {})
    bench.system.delete("a")
    publish(bench)
    purger = Purger(bench.services.intake, bench.services.history, bench.services.announcer)
    purger.purge(purger.find(bench.system.id_of("a"), ["eu-directory"]), "ada", None)
    assert not list(bench.services.store.scan("refused/"))


def test_webhooks_are_added_edited_and_removed_while_posting(start, endpoint, quick):
    endpoint.answer = lambda path, _: ({"/gone": 410, "/picky": 422}.get(path, 204), {})
    bench = start({"name": "results"}, webhooks={"attempts": 1})
    manager = bench.services.subscription_manager
    manager.add(hook(f"{endpoint.url}/gone"), "command")
    send(bench, "first")
    until(lambda: state(bench)["failure"])
    manager.edit("hook", {"url": f"{endpoint.url}/picky"}, "command")
    until(lambda: state(bench)["set_aside"])
    manager.remove("hook")
    manager.add(hook(f"{endpoint.url}/other"), "command")
    assert (state(bench)["failure"], state(bench)["set_aside"]) == (None, 0)
    send(bench, "second")
    until(lambda: endpoint.ids == ["second"])
    assert [path for path, *_ in endpoint.calls] == ["/gone", "/picky", "/other"]
    manager.remove("hook")
    until(lambda: not bench.poster.running)
    assert not bench.services.redis.exists("lexstream.hook")


def test_a_webhook_from_the_api_is_guarded_when_it_is_added_and_at_each_post(start, endpoint, monkeypatch):
    bench = start({"name": "results"})
    manager = bench.services.subscription_manager
    with pytest.raises(ForbiddenAddressError):
        manager.add(hook(endpoint.url), "api")
    addresses = ["1.2.3.4"]
    resolve = socket.getaddrinfo

    def stand_in(host, *more, **options):
        return [(0, 0, 0, "", (addresses[0], 0))] if host == "cms.test" else resolve(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", stand_in)
    manager.add(hook(f"http://cms.test:{endpoint.server_port}/"), "api")
    addresses[0] = "127.0.0.1"
    send(bench, "secret")
    until(lambda: "not a public address" in (state(bench)["failure"] or ""))
    assert not endpoint.calls and state(bench)["unread"] == 1


def test_the_settings_can_let_the_api_aim_at_a_private_network(start, endpoint):
    bench = start({"name": "results"}, webhooks={"allowed_networks": ["127.0.0.0/8"]})
    bench.services.subscription_manager.add(hook(endpoint.url), "api")
    send(bench, "allowed")
    until(lambda: endpoint.ids == ["allowed"])


def test_many_webhooks_share_a_few_threads_and_a_broken_stream_holds_up_no_other(start, endpoint, redis):
    before = threading.active_count()
    redis.client.set("lexstream.broken", "no stream")
    bench = start(
        hook(endpoint.url), *(hook(endpoint.url, name=name) for name in ["broken", *numbered("n", 200)])
    )
    send(bench, "good")
    until(lambda: endpoint.ids == ["good"])
    assert threading.active_count() - before < 15


def test_a_silent_endpoint_delays_no_worker_and_no_other_webhook(new_bench, endpoint, redis):
    release = threading.Event()
    endpoint.answer = lambda path, _: (release.wait() and 503, {}) if path == "/silent" else (204, {})
    silent = hook(f"{endpoint.url}/silent", name="silent", timeout_seconds=600)
    bench = new_bench(subscriptions=[silent, hook(endpoint.url)])
    beat = bench.system.start("beat")
    try:
        publish(bench, a=AIR)
        wait_for(lambda: len(endpoint.calls) == 2, what=bench.system.logs)
        redis.client.flushall()
        bench.build()
        publish(bench, b=FISH)
        wait_for(lambda: "04" in map(chapter, endpoint.accepted), what=bench.system.logs)
        assert beat.stop() == 0
    finally:
        release.set()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"secret": None}, "needs url and secret"),
        ({"secret": "hunter2"}, "base64"),
        ({"url": "amqp://rabbit"}, "https://"),
        ({"url": "https://"}, "host"),
        ({"transport": "stream"}, 'transport = "webhook"'),
    ],
)
def test_a_mistake_in_the_settings_is_named_without_the_secret(change, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        Subscription.model_validate(hook("https://cms.invalid/hook") | change)
    assert "hunter2" not in str(raised.value) and SECRET not in str(raised.value)
