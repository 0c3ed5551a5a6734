import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import httpx
import pytest

from lexstream.workers.errors import SettingsError
from lexstream.workers.http import access, bounds
from lexstream.workers.runtime.listening import check_exposure, listen
from lexstream.workers.settings.http import Http
from tests.support.acts import AIR, chapter
from tests.support.processes import wait_for
from tests.support.serving import TOKENS, bearer, printed_address, serving
from tests.support.system import System

NEEDED = {
    "POST /v1/decisions": "editor",
    "POST /v1/import": "editor",
    "POST /v1/decisions/batch": "editor",
    "PUT /v1/inbox/{key}": "editor",
    "DELETE /v1/inbox/{key}": "editor",
    "POST /v1/models/{model}/diff": "editor",
    **{f"POST /v1/models/{{model}}/{action}": "admin" for action in ("learn", "promote", "rollback")},
    "POST /v1/dead-letters/retry": "admin",
    "GET /v1/refused/{name}": "admin",
    "POST /v1/refused/{name}/retry": "admin",
    **{f"{method} /v1/subscriptions": "admin" for method in ("GET", "POST")},
    **{f"{method} /v1/subscriptions/{{name}}": "admin" for method in ("GET", "PATCH", "DELETE")},
    **{f"{method} /v1/subscriptions/{{name}}/feed": "admin" for method in ("GET", "POST", "DELETE")},
    **{f"POST /v1/subscriptions/{{name}}/{action}": "admin" for action in ("pause", "resume")},
    "GET /v1/subscriptions/{name}/digest": "admin",
    "POST /v1/subscriptions/preview": "admin",
}
READING = ("GET", "/v1/classify", "/v1/diff", "/v1/export", "/v1/session", "/suggest")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    limits = {"max_body_bytes": 5000, "max_concurrent": 2, "allowed_hosts": ["Laws.example"]}
    with serving(
        System(tmp_path_factory.mktemp("guarded"), http={"tokens": TOKENS} | limits).services
    ) as client:
        yield client


def test_each_route_refuses_a_missing_token_a_wrong_one_and_too_low_a_role(guarded):
    paths = guarded.get("openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert len(routes) > 20 and all(
        any(sign in route for sign in READING) for route in routes - NEEDED.keys()
    )
    for route in routes - {"POST /v1/session"}:
        method, path = re.sub(r"\{\w+\}", "nothing", route).split()

        def status(headers, method=method, path=path):
            return guarded.request(method, path, headers=headers, json={}).status_code

        assert status({}) == status({"authorization": "Bearer of-a"}) == 401, route
        refused = [status(bearer(name)) in (401, 403) for name in ("rita", "omar", "ada")]
        expected = {"editor": [True, False, False], "admin": [True, True, False]}
        assert refused == expected.get(NEEDED.get(route), [False] * 3), route


def test_a_session_needs_its_csrf_token_and_ends(guarded, monkeypatch):
    with httpx.Client(base_url=guarded.base_url) as browser:
        assert browser.post("v1/session", json={"token": "wrong"}).status_code == 401
        reply = browser.post("v1/session", json={"token": "of-an-editor"})
        assert "HttpOnly" in reply.headers["set-cookie"] and "of-an-editor" not in reply.headers["set-cookie"]
        assert browser.get("v1/session").json()["name"] == "Ελένη"
        assert browser.get("v1/session", auth=("for", "a proxy")).json()["name"] == "Ελένη"
        others = httpx.post(f"{guarded.base_url}v1/session", json={"token": "of-an-editor"}).json()[
            "csrf_token"
        ]
        for proof, status in [("", 403), (others, 403), (reply.json()["csrf_token"], 200)]:
            assert (
                browser.post("v1/classify", json={"text": AIR}, headers={"x-csrf-token": proof}).status_code
                == status
            )
        forged = {"cookie": f"{access.COOKIE}=9{browser.cookies[access.COOKIE]}"}
        assert guarded.get("v1/session", headers=forged).status_code == 401
        monkeypatch.setattr(access, "time", mock.Mock(time=lambda: time.time() + access.SESSION_SECONDS))
        assert browser.get("v1/session").status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "other.example"}, 400),
        ({"host": "localhost.other.example:8470"}, 400),
        ({"host": "192.0.2.1"}, 400),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"host": "LOCALHOST:1", "origin": "http://LOCALHOST:1"}, 200),
        ({"host": "[::1]:8470"}, 200),
    ],
)
def test_host_and_origin_are_checked_on_loopback_too(alone, headers, status):
    assert alone.post("v1/classify", json={"text": AIR}, headers=headers).status_code == status


def test_the_page_needs_no_token_and_comes_under_a_strict_policy(guarded):
    for path in ("", "page/main.js", "v1/status"):
        reply = guarded.get(path, headers={"host": "laws.example"})
        assert reply.status_code == (401 if path == "v1/status" else 200)
        assert reply.headers["content-security-policy"] == access.POLICY and "unsafe" not in access.POLICY
    assert guarded.get("page/%2e%2e/app.py").status_code == 404


@pytest.mark.parametrize(
    "outside", [{"host": "0.0.0.0"}, {"host": "::"}, {"allowed_hosts": ["laws.example"]}]
)
def test_any_address_but_loopback_needs_a_token(outside):
    with pytest.raises(SettingsError, match="LEXSTREAM_HTTP__TOKEN"):
        check_exposure(Http(**outside))
    check_exposure(Http(**outside, token="secret\n"))


@pytest.mark.parametrize("token", ["change-me-http", "Password2027!", "secret", "a" * 48])
def test_a_token_that_is_easy_to_guess_is_refused(token):
    with pytest.raises(SettingsError, match="token of admin is easy to guess"):
        listen(Http(port=0, token=token))


def test_signing_out_ends_that_session_on_every_server_and_no_other_session(new_system, serve):
    system = new_system(http={"tokens": TOKENS})
    first, second = serve(system), serve(system)
    ended, kept = (first.backend.access.new_session("of-an-editor") for _ in range(2))

    def ask(server, cookie, method="GET", proof=""):
        headers = {"cookie": f"{access.COOKIE}={cookie}", "x-csrf-token": proof}
        return server.request(method, "v1/session", headers=headers)

    assert ask(first, ended, "DELETE", ask(second, ended).json()["csrf_token"]).status_code == 204
    second.backend.access.learn_of_sign_outs()

    assert [ask(server, ended).status_code for server in (first, second)] == [401, 401]
    assert [ask(server, kept).status_code for server in (first, second)] == [200, 200]


def test_a_configured_token_is_not_taken_from_a_link_and_no_other_is_made(guarded):
    reply = guarded.get("", params={"token": "of-an-admin"})

    assert reply.status_code == 303 and "set-cookie" not in reply.headers
    assert not (guarded.backend.settings.home / ".http-token").exists()


@pytest.mark.parametrize("path", ["v1/classify", "v1/decisions", "v1/projects/eu-directory/suggest"])
def test_a_body_past_the_limit_gets_413_whether_or_not_its_size_is_stated(guarded, path):
    headers = bearer("ada") | {"content-type": "application/json"}
    for body in (b" " * 5001, iter([b" " * 3000] * 2)):
        reply = guarded.post(path, content=body, headers=headers)
        assert reply.status_code == 413 and "http.max_body_bytes" in reply.text


def test_too_many_requests_get_429_and_do_not_crowd_out_the_page(guarded):
    def classify():
        return guarded.post("v1/classify", json={"text": AIR}, headers=bearer("rita"))

    with ThreadPoolExecutor(3) as pool:
        with guarded.backend.services.models.in_use:
            calls = [pool.submit(classify) for _ in range(3)]
            refused = wait_for(lambda: [call.result() for call in calls if call.done()])[0]
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert guarded.get("v1/session", headers=bearer("rita")).is_success
        assert sorted(call.result().status_code for call in calls) == [200, 200, 429]
    assert classify().is_success


def test_a_body_that_stalls_gives_up_its_place(guarded, monkeypatch):
    monkeypatch.setattr(bounds, "SILENT_SECONDS", 0.05)
    head = "POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer of-a-reader"
    with socket.create_connection(("127.0.0.1", guarded.base_url.port)) as connection:
        connection.sendall(f"{head}\r\nContent-Length: 9\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


def test_the_command_classifies_with_no_redis_and_takes_its_token_from_a_variable(new_system):
    system = new_system(variables={"LEXSTREAM_HTTP__PORT": "0", "LEXSTREAM_HTTP__TOKEN": "of-an-admin"})
    server = system.start("serve")
    with httpx.Client(base_url=printed_address(server), timeout=120) as client:
        assert client.post("v1/classify", json={"text": AIR}).status_code == 401
        reply = client.post("v1/classify", json={"text": AIR}, headers=bearer("ada"))
    assert chapter(reply.json()["results"][0]) == "07"
    assert server.stop() == 0 and "Traceback" not in server.output() and "WARNING" not in server.output()
