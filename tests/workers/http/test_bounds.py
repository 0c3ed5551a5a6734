import gzip
import io
import json
import os
import socket
import time
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from PIL import Image

from lexstream.workers.http import bounds
from lexstream.workers.http.forms import URLENCODED, SentBody
from lexstream.workers.http.routes import classify
from tests.support.acts import AIR, chapter
from tests.support.processes import wait_for
from tests.support.serving import TOKENS, bearer, printed_address, serving
from tests.support.system import System

AS_JSON = {"content-type": "application/json"}
SUGGEST = "v1/projects/eu-directory/suggest"
LISTS = {
    "v1/classify": '{"documents": [%s]}',
    "v1/classify?model=eu-directory": '{"text": "Air", "metadata": {"a": [%s]}}',
    f"{SUGGEST}-batch": '{"documents": [%s]}',
    "v1/decisions": '{"document": "a", "action": "correct", "add": [%s]}',
    "v1/decisions/batch": '{"decisions": [%s]}',
    "v1/export": '{"results": [%s]}',
    "v1/dead-letters/retry": '{"documents": [%s]}',
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    limits = {"tokens": TOKENS, "max_concurrent": 2, "max_bytes_in_flight": 10_000_000}
    with serving(System(tmp_path_factory.mktemp("bounded"), http=limits).services) as client:
        client.headers.update(bearer("ada"))
        yield client


@pytest.fixture
def begin():
    """Sends a request's head and as much of its body as is given, and reads nothing."""
    with ExitStack() as cleanup:

        def begin(client, path, body=b"", size=None, kind="application/json"):
            opened = cleanup.enter_context(socket.socket())
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            opened.settimeout(60)
            opened.connect(("127.0.0.1", client.base_url.port))
            head = f"POST /{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer of-an-admin\r\n"
            head += f"Content-Type: {kind}\r\nContent-Length: {size or len(body)}\r\n\r\n"
            opened.sendall(head.encode() + body)
            return opened

        yield begin


def is_classifying(client):
    return chapter(client.post("v1/classify", json={"text": AIR}).json()["results"][0]) == "07"


def status_of_a_body(client, size):
    """422 if it is let in."""
    return client.post("v1/decisions", content=b"{}".ljust(size), headers=AS_JSON).status_code


@pytest.mark.parametrize("path", LISTS)
def test_items_are_counted_before_any_is_validated(api, path):
    reply = api.post(path, content=LISTS[path] % ",".join("0" * 250_000), headers=AS_JSON)
    assert reply.status_code == 413 and "200,000 strings, commas and brackets" in reply.text


@pytest.mark.parametrize("path", ["v1/classify", "v1/decisions/batch", "v1/export", "v1/dead-letters/retry"])
def test_validating_a_list_ends_at_its_first_bad_item(api, path):
    reply = api.post(path, content=LISTS[path] % ",".join("0" * 1000), headers=AS_JSON)
    assert reply.status_code == 422 and ".0:" in reply.text and ".1:" not in reply.text


def test_commas_and_quotes_within_a_text_are_no_items():
    text = json.dumps({"text": '",[{\\' * bounds.MOST_JSON_ITEMS}).encode()
    assert len(bounds.JSON_ITEM.findall(text)) == 3


def test_a_form_of_very_many_fields_is_refused(api):
    fields = {f"f{number}": "" for number in range(2000)}
    for sent in ({"data": {"text": AIR} | fields}, {"data": fields, "files": {"file": AIR}}):
        for path in ("v1/classify", SUGGEST):
            reply = api.post(path, **sent)
            assert reply.status_code == 400 and "fields" in reply.text


def test_a_long_field_is_unquoted_whole():
    text = "Νόμος 100% + α " * 20_000
    body = httpx.Request("POST", "/", data={"text": text, "empty": ""}).read()
    assert SentBody(URLENCODED, body).form().fields == {"text": text, "empty": ""}


def test_large_bodies_share_a_budget_which_small_ones_pass(api, begin):
    upload = begin(api, "v1/classify", bytes(9_000_000), 49_000_000)
    wait_for(lambda: status_of_a_body(api, 2_100_000) == 429)
    assert status_of_a_body(api, 1_500_000) == 422 and is_classifying(api)
    upload.close()
    wait_for(lambda: status_of_a_body(api, 9_000_000) == 422)


def test_slow_uploads_take_no_place_and_no_bytes_that_they_have_not_sent(api, begin):
    for path in ("v1/classify", "v1/decisions") * 4:
        begin(api, path, b"{", 9_000_000)
    assert api.get("v1/session").is_success and is_classifying(api)
    assert status_of_a_body(api, 9_000_000) == 422


def test_a_body_that_trickles_gets_408(api, begin, monkeypatch):
    monkeypatch.setattr(bounds, "SILENT_SECONDS", 0.3)
    upload = begin(api, "v1/classify", size=1000)
    for _ in range(10):
        time.sleep(0.1)
        upload.sendall(b" ")
    assert upload.recv(100, socket.MSG_DONTWAIT).startswith(b"HTTP/1.1 408")


def test_a_reply_that_nobody_reads_counts_until_its_connection_is_dropped(api, begin, monkeypatch):
    monkeypatch.setattr(bounds, "SILENT_SECONDS", 2)
    echoed = {"documents": [{"text": "", "document_id": "a" * 9_000_000}]}
    unread = begin(api, f"{SUGGEST}-batch", json.dumps(echoed).encode())
    assert unread.recv(12) == b"HTTP/1.1 200"
    assert status_of_a_body(api, 2_100_000) == 429 and is_classifying(api)
    wait_for(lambda: status_of_a_body(api, 2_100_000) == 422)
    assert len(api.post(f"{SUGGEST}-batch", json=echoed).json()[0]["document_id"]) == 9_000_000


def test_a_reply_is_refused_before_it_outgrows_memory(api, monkeypatch):
    monkeypatch.setattr(classify, "REPLY_BYTES", 20_000)
    reply = api.post("v1/classify", json={"documents": [{"text": AIR}] * 30, "include_text": True})
    assert reply.status_code == 413 and "fewer documents" in reply.text


@pytest.mark.parametrize(("size", "seconds"), [(10, 0.1), (10 * bounds.HEAD_BYTES, 600)])
def test_a_head_that_never_ends_is_dropped(api, monkeypatch, size, seconds):
    monkeypatch.setattr(bounds, "SILENT_SECONDS", seconds)
    with socket.create_connection(("127.0.0.1", api.base_url.port), 30) as opened, suppress(ConnectionError):
        opened.sendall(b"GET /v1/ HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"a" * size)
        assert opened.recv(12) in (b"", b"HTTP/1.1 400")


@pytest.mark.parametrize(
    "sent",
    [
        {"content": gzip.compress(AIR.encode())},
        {"json": {"text": f"{AIR}\n" * 2000}},
        {"json": {"text": f"{AIR}\n" * 100, "articles": True}},
        {"json": {"documents": [{"text": AIR}] * 33}},
    ],
)
def test_slow_work_never_takes_the_lock_that_a_short_text_needs(api, sent):
    with api.backend.services.models.in_use:
        assert chapter(api.post("v1/classify", **sent).json()["results"][0]) == "07"


def test_scans_hold_up_nothing_else_and_end_with_their_client_or_the_server(new_system, begin, tmp_path):
    stuck = tmp_path / "tesseract"
    stuck.write_text("#!/bin/sh\nexec sleep 150\n")
    stuck.chmod(0o755)
    (scratch := tmp_path / "scratch").mkdir()
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(scratch)}
    settings = {"http": {"port": 0, "tokens": TOKENS, "max_concurrent": 4}, "work": {"drain_seconds": 600}}
    server = new_system(variables=variables, **settings).start("serve")
    scan = io.BytesIO()
    Image.new("L", (200, 200), 255).save(scan, "PNG")

    def family_once_reading():
        family = psutil.Process(server.pid).children(recursive=True)
        return any(each.name() == "sleep" for each in family) and family

    def has_ended(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    with httpx.Client(base_url=printed_address(server), headers=bearer("ada"), timeout=120) as client:
        scans = [begin(client, "v1/classify", scan.getvalue(), kind="image/png") for _ in range(4)]
        family = wait_for(family_once_reading, ignoring=[psutil.Error])
        (program,) = [each for each in family if each.name() == "sleep"]
        assert is_classifying(client)
        wait_for(lambda: client.post("v1/classify", content=gzip.compress(AIR.encode())).is_success)
        for each in scans:
            each.close()
        wait_for(lambda: has_ended(program), 30, ignoring=[psutil.Error])
        wait_for(lambda: not family_once_reading(), 30, ignoring=[psutil.Error])
        last = begin(client, "v1/classify", scan.getvalue(), kind="image/png")
    family = wait_for(family_once_reading, ignoring=[psutil.Error])
    assert server.stop() == 0 and last.recv(12) == b"HTTP/1.1 503"
    wait_for(lambda: all(map(has_ended, family)), 30, ignoring=[psutil.Error])
    assert "Traceback" not in server.output() and not list(scratch.glob("lexstream-*"))
