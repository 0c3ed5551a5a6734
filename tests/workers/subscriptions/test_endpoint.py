"""Names are resolved by a stand-in, and every post is aimed at the test's own server."""

import socket
import ssl
import threading
from ipaddress import ip_network

import anyio
import pytest

from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.endpoint import Endpoint, ForbiddenAddressError, check_address
from tests.support.servers import Certificate
from tests.support.webhooks import hook, receiving

LOOPBACK = [ip_network("127.0.0.0/8")]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """A name's addresses, or a function that gives them."""
    known = {}

    def resolve(host, *_, **__):
        if host not in known:
            raise socket.gaierror("Name or service not known")
        addresses = known[host]() if callable(known[host]) else known[host]
        return [(0, socket.SOCK_STREAM, 0, "", (address, 0)) for address in addresses]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for variable in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
        monkeypatch.delenv(variable.upper(), raising=False)
    return known


@pytest.fixture
def server():
    with receiving() as server:
        yield server


def post(url, allowed, ca_file=None, **more):
    async def exchange():
        trust = ssl.create_default_context(cafile=ca_file)
        endpoint = Endpoint(Subscription(**hook(url, **more)), trust, allowed)
        reply = await endpoint.post("1", b'{"event_id": "1"}')
        await endpoint.close()
        return reply

    return anyio.run(exchange)


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("224.0.0.1", "255.255.255.255", "2130706433", "0x7f.1", "0177.0.0.1", "127.1", "0"),
        *("[::1]", "[::]", "[fe80::1%25eth0]", "[fd00::1]", "[fec0::1]", "[ff0e::1]", "[::127.0.0.1]"),
        *("[::ffff:127.0.0.1]", "[::ffff:a00:1]", "[64:ff9b::a00:1]", "[2002:a00:1::]", "[2001::1]"),
        *("inner.test", "both.test", "outer.test@127.0.0.1"),
    ],
)
def test_an_address_that_is_not_public_is_refused_in_any_spelling(names, host):
    names |= {"inner.test": ["fd00::1"], "both.test": ["1.2.3.4", "10.0.0.1"], "outer.test": ["1.2.3.4"]}
    with pytest.raises(ForbiddenAddressError):
        check_address(f"https://{host}/hook", [])


@pytest.mark.parametrize("host", ["outer.test", "unknown.test", "[64:ff9b::102:304]", "[::ffff:10.1.2.3]"])
def test_a_public_or_allowed_address_is_taken(names, host):
    names["outer.test"] = ["1.2.3.4", "2a00::1"]
    assert check_address(f"https://{host}/hook", [ip_network("10.1.0.0/16")]) is None


def test_a_name_that_turns_private_after_it_was_saved_is_not_connected_to(names, server):
    url = f"http://cms.test:{server.server_port}/"
    names["cms.test"] = ["1.2.3.4"]
    check_address(url, [])
    names["cms.test"] = ["127.0.0.1"]
    assert "not a public address" in post(url, []).account and not server.calls


def test_the_checked_address_is_connected_to_under_the_urls_name(names, tmp_path):
    certificate = Certificate(tmp_path)
    names["localhost"] = [["127.0.0.1"]].pop  # a second look-up would fail
    names["other.test"] = ["127.0.0.1"]
    with receiving(certificate) as server:
        port = server.server_port
        assert post(f"https://ada:pw@localhost:{port}/a?b=1", LOOPBACK, certificate.ca_file).status == 204
        assert "CERTIFICATE" in post(f"https://other.test:{port}/", LOOPBACK, certificate.ca_file).account
    [(path, _, headers)] = server.calls
    headers = {name.lower(): value for name, value in headers.items()}
    assert (path, headers["host"], headers["authorization"]) == (
        "/a?b=1",
        f"localhost:{port}",
        "Basic YWRhOnB3",
    )


def test_only_a_webhook_that_may_aim_anywhere_uses_a_proxy(names, server, monkeypatch):
    names["cms.test"], url = ["127.0.0.1"], f"http://cms.test:{server.server_port}/"
    with receiving() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert post(url, LOOPBACK).status == 204 and not proxy.calls
        assert post(url, None).status == 204 and len(proxy.calls) == len(server.calls) == 1


def test_a_body_without_end_is_cut_off_and_the_status_counts(server):
    server.answer = lambda *_: (200, {})
    assert post(server.url, None).status == 200


def test_the_deadline_holds_for_a_resolver_that_hangs(names):
    released = threading.Event()
    names["slow.test"] = lambda: released.wait() and []
    reply = post("http://slow.test/", [], timeout_seconds=0.1)
    released.set()
    assert "not resolved in time" in reply.account and not reply.was_reached
