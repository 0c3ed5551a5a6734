import base64
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest
import standardwebhooks

from lexstream.workers.exporter.system import status_report
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions import webhook
from tests.support.acts import AIR, FISH, VAT, chapter
from tests.support.processes import free_port, wait_for

SECRET, NEXT_SECRET = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))


class Endpoint(BaseHTTPRequestHandler):
    """Verifies each request with the standard's own library, and answers as `server.answer` says."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        result = standardwebhooks.Webhook(SECRET).verify(body, dict(self.headers))
        assert self.headers["webhook-id"] == result["event_id"]
        self.server.calls.append((self.path, body, dict(self.headers)))
        status, headers = self.server.answer(self.path, result)
        if status == 204:
            self.server.accepted.append(chapter(result) if result["labels"] else result["type"])
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.calls, server.accepted, server.answer = [], [], lambda *_: (204, {})
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def hook(url, **more):
    return {"name": "hook", "transport": "webhook", "url": url, "secret": SECRET} | more


def sender_of(bench):
    announcer = bench.services.announcer
    return webhook.WebhookSender(announcer.subscriptions.named("hook"), announcer.queues["hook"])


def publish(bench, **documents):
    for key, content in documents.items():
        bench.system.put(key, content)
    bench.list()
    bench.work()


def state(bench):
    return status_report(bench.services)["subscriptions"]["hook"]


def test_matching_results_and_their_withdrawals_arrive_signed_with_each_secret(new_bench, endpoint):
    secrets = f"{NEXT_SECRET} {SECRET}"
    bench = new_bench(subscriptions=[hook(endpoint.url, secret=secrets, filter={"labels": ["07"]})])
    sender = sender_of(bench)
    publish(bench, πτήση=AIR, b=FISH)
    sender.step()
    bench.system.delete("πτήση")
    publish(bench)
    sender.step()
    assert endpoint.accepted == ["07", "withdrawn"]
    _, body, headers = endpoint.calls[0]
    assert standardwebhooks.Webhook(NEXT_SECRET).verify(body, headers)["document"]["id"].endswith("πτήση")
    assert state(bench) == {"unread": 0, "behind": False, "failure": None}


@pytest.mark.parametrize("status", [500, 400, 307])
def test_a_refused_result_waits_alone_and_no_redirect_is_followed(new_bench, endpoint, status, monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_WAIT", 1000)
    bench = new_bench(subscriptions=[hook(endpoint.url)])
    endpoint.answer = lambda _, result: (status if chapter(result) == "07" else 204, {"location": "/moved"})
    sender = sender_of(bench)
    for documents in ({"a": AIR}, {"b": FISH}):
        publish(bench, **documents)
        assert sender.step() == 0
    assert [path for path, *_ in endpoint.calls] == ["/", "/"] and endpoint.accepted == ["04"]
    assert str(status) in state(bench)["failure"] and state(bench)["unread"] == 1
    endpoint.answer = lambda *_: (204, {})
    monkeypatch.setattr(webhook, "time", mock.Mock(wraps=time, monotonic=lambda: time.monotonic() + 1000))
    sender.step()
    assert endpoint.accepted == ["04", "07"] and state(bench)["failure"] is None


def test_an_unavailable_endpoint_rests_longer_each_time_and_then_catches_up(new_bench, endpoint):
    bench = new_bench(subscriptions=[hook(f"http://127.0.0.1:{free_port()}", cap=2)])
    publish(bench, a=AIR, b=FISH, c=VAT)
    sender = sender_of(bench)
    assert [sender.step() for _ in range(8)] == [1, 2, 4, 8, 16, 32, 60, 60]
    assert state(bench)["behind"] and "ConnectError" in state(bench)["failure"]

    bench.system.configure(subscriptions=[hook(endpoint.url, cap=2)])
    restarted, endpoint.answer = sender_of(bench), lambda *_: (429, {"retry-after": "90"})
    assert restarted.step() == 90
    endpoint.answer = lambda *_: (204, {})
    while state(bench)["unread"] or state(bench)["behind"]:
        assert restarted.step() == 0
        bench.catch_up()
    assert set(endpoint.accepted) == {"04", "07", "09"}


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
        wait_for(lambda: "04" in endpoint.accepted, what=bench.system.logs)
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


def test_a_result_that_the_endpoint_hangs_on_waits_alone(new_bench, endpoint, monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_WAIT", 1000)
    bench, released = new_bench(subscriptions=[hook(endpoint.url, timeout_seconds=2)]), threading.Event()
    endpoint.answer = lambda _, result: (500 if chapter(result) == "07" and released.wait() else 204, {})
    sender = sender_of(bench)
    for documents in ({"a": AIR, "b": FISH}, {"c": VAT}):
        publish(bench, **documents)
        assert sender.step() == 0
    released.set()
    assert endpoint.accepted == ["04", "09"] and len(endpoint.calls) == 3
