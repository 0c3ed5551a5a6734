"""`lexstream up`, with real laws, on each kind of store and broker."""

import json
import signal
import stat
from collections import Counter

import psutil
import pytest

from tests.support.acts import AIR, FISH, TURKISH, VAT, chapter
from tests.support.environment import shared
from tests.support.processes import wait_for


def eu_files():
    folder = shared("data/files/eu")
    return sorted(path for path in folder.iterdir() if path.suffix in (".xhtml", ".html", ".pdf"))


@pytest.mark.parametrize("setup", ["folder", pytest.param("minio", marks=pytest.mark.long), "rabbitmq"])
def test_each_change_of_a_document_gives_one_result(setup, new_system, request):
    options = {
        "folder": dict,
        "minio": lambda: {"minio": request.getfixturevalue("minio")},
        "rabbitmq": lambda: {
            "broker_url": request.getfixturevalue("rabbit_server").url,
            "subscriptions": [{"name": "changes", "transport": "kombu"}],
        },
    }
    system = new_system(**options[setup]())
    system.up()

    laws = {system.put(path.name, path.read_bytes()): path for path in eu_files()}
    bad = {
        system.put("empty.txt", b""): "empty",
        system.put("cut.pdf", shared("data/files/eu/pdf_32022R0868_en.pdf").read_bytes()[:40_000]): "PDF",
        system.put("noise.bin", bytes(range(256)) * 40): "binary",
        system.put("morina.txt", TURKISH): "language is tr",
    }
    results = {result["document"]["id"]: result for result in system.results(len(laws) + len(bad))}
    for document, path in laws.items():
        assert (results[document]["type"], results[document]["cause"]) == ("classified", "new")
        assert path.stem.endswith(results[document]["document"]["language"])
    for document, reason in bad.items():
        assert results[document]["type"] == "rejected"
        assert reason in results[document]["error"]["message"]

    history = []
    for content in (AIR, VAT, AIR):
        system.put("Νόμος 1+2 %20.txt", content)
        history.append(system.result())
        system.put("Νόμος 1+2 %20.txt", content)
        system.settle()
    system.delete("Νόμος 1+2 %20.txt")
    history.append(system.result())
    system.put("Νόμος 1+2 %20.txt", AIR)
    history.append(system.result())

    assert [(result["type"], result["cause"]) for result in history] == [
        ("classified", "new"),
        ("classified", "changed"),
        ("classified", "changed"),
        ("withdrawn", "changed"),
        ("classified", "new"),
    ]
    assert [chapter(result) for result in history[:3]] == ["07", "09", "07"]
    sequences = [result["sequence"] for result in history]
    assert sequences == sorted(set(sequences))
    system.settle()
    assert system.poll() == []
    assert set(Counter(result["event_id"] for result in system.received).values()) == {1}


def test_the_private_system_is_private_light_and_durable(new_system):
    system = new_system()
    up = system.up()
    system.put("fish.html", FISH)
    system.settle()
    children = psutil.Process(up.pid).children(recursive=True)

    (server,) = [child for child in children if child.name() == "redis-server"]
    assert server.net_connections("inet") == []
    socket_folder = system.services.redis_url.removeprefix("unix://").rpartition("/")[0]
    assert stat.S_IMODE(system.folder.joinpath(socket_folder).stat().st_mode) == 0o700
    assert not any("libtorch" in mapped.path for child in children for mapped in child.memory_maps())
    assert "already running" in system.run("up", status=2).stderr

    assert up.stop(signal.SIGINT) == 0
    assert psutil.wait_procs(children, timeout=5)[1] == []

    system.up()
    unread = json.loads(system.run("results", "--json", "--count", 1, "--timeout", 60).stdout)
    assert chapter(unread) == "04"
    assert system.run("results", "--count", 1, "--timeout", 0.5, status=1).stdout == ""
    assert json.loads(system.run("status", "--json").stdout)["results"] == {"classified": 1}

    inbox = system.services.inbox.store.root
    inbox.rename(inbox.with_name("unmounted"))
    wait_for(lambda: system.processes[-1].output().count("is missing") >= 2)
    assert not inbox.exists()
    inbox.with_name("unmounted").rename(inbox)
    system.settle()
    assert system.poll() == [unread]  # the look took nothing, and the missing inbox withdrew nothing
