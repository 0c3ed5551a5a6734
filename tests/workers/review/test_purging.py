"""After a purge, a word that only one document had is nowhere."""

import base64
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import pytest

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.archive.results import result_key
from lexstream.workers.comparing import scoring
from lexstream.workers.errors import RedisOutageError
from lexstream.workers.queueing.redis_access import open_redis, redis_command, rewrite_files, socket_path
from lexstream.workers.review.purging import OUT_OF_REACH, Purger
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.storage.ocr_cache import cached_ocr
from lexstream.workers.subscriptions.announcer import Announcer
from tests.support.act_versions import unpacked
from tests.support.editing import corrected, decide
from tests.support.processes import wait_for
from tests.support.retraining import MODEL
from tests.support.toy_directory import AIR, FISH, VAT, text_about

WORD = "Zwölfquerulant"
SECRET = f"The {WORD} {text_about(AIR, words=12)}."
SUBSCRIPTIONS = [{"name": "results"}, {"name": "unread"}, {"name": "queue", "transport": "kombu"}]


def places_with_the_word(bench, redis):
    def value(key):
        kind = redis.client.type(key).decode()
        if kind == "list":
            items = redis.client.lrange(key, 0, -1)
            return [
                base64.b64decode(json.loads(each)["body"]) if b'"body"' in each else each for each in items
            ]
        reads = {
            "stream": "XRANGE - +",
            "hash": "HGETALL",
            "set": "SMEMBERS",
            "zset": "ZRANGE 0 -1",
            "string": "GET",
        }
        command, *arguments = reads[kind].split()
        return redis.client.execute_command(command, key, *arguments)

    store = bench.services.store
    contents = {entry.key: unpacked(store.get(entry.key).data) for entry in store.scan()}
    contents |= {key.decode(): value(key) for key in redis.client.scan_iter()}
    return {place.split("/")[0] for place, content in contents.items() if "querulant" in repr(content)}


def purge(bench, key):
    purger = Purger(bench.services.intake, bench.services.history, bench.services.announcer)
    return purger.purge(purger.find(bench.system.id_of(key), [MODEL]), "ana", None)


def settled(bench):
    """A document that adopts a decision goes round twice."""
    results = bench.sync()
    while bench.services.redis.exists("lexstream:work"):
        results += bench.sync()
    return results


def change(bench, delete=None, **texts):
    if delete:
        bench.system.delete(delete)
    for key, text in texts.items():
        bench.system.put(key, text)
    return settled(bench)


def rows(bench):
    store = bench.services.store
    return [json.loads(store.get(entry.key).data)["labels"] for entry in store.scan("training/")]


def purged(bench, *keys):
    kinds = {
        key: [e.kind for e in bench.services.history.of(bench.system.id_of(key), [MODEL])] for key in keys
    }
    return [key for key in keys if "purge" in kinds[key]]


@pytest.mark.parametrize("where", ["folder", "bucket"])
def test_a_purge_leaves_no_word_of_the_document(new_bench, redis, request, where):
    places = {"minio": request.getfixturevalue("minio")} if where == "bucket" else {}
    bench = new_bench(subscriptions=SUBSCRIPTIONS, **places)
    store, stored_at = bench.services.store, result_key(bench.system.id_of("a.json"), MODEL)
    (other,) = bench.put("other.txt", f"The {text_about(AIR)}.")
    for version in range(2):
        (result,) = bench.put(
            "a.json", json.dumps({"title": WORD, "text": SECRET, "metadata": {WORD: version}})
        )
        corrected(bench, "a.json", add=["04" if version else "09"], reason=f"See {WORD}")
        cached_ocr(store, b"an attached scan", [0], lambda *_: [SECRET], within=result["document"]["sha256"])
    store.put(f"damaged/{stored_at}", store.get(stored_at).data[:-1])
    with pytest.raises(LexstreamError, match="Delete it first"):
        purge(bench, "a.json")
    bench.system.delete("a.json")
    bench.sync()
    assert places_with_the_word(bench, redis) == {
        *("results", "decisions", "training", "text", "damaged", "versions"),
        *(f"lexstream.{each['name']}" for each in SUBSCRIPTIONS),
    }

    printed = bench.system.run("purge", "a.json", "--yes", "--by", "bo").stdout
    assert (places_with_the_word(bench, redis), "bundles that were trained" in printed) == (set(), True)
    for name in ("unread", "queue"):
        first, last = bench.system.poll(name, into=[])
        assert (first, last["type"]) == (other, "withdrawn")
    past = bench.services.history.of(bench.system.id_of("a.json"), [MODEL])
    assert [(each.kind, each.by) for each in past if each.kind != "result"] == [
        *[("decision", "ana")] * 2,
        ("purge", "bo"),
    ]
    assert bench.put("a.json", json.dumps({"title": WORD, "text": SECRET}))[-1]["review"] is None


@pytest.mark.parametrize(("is_decided", "named"), [(False, "c"), (True, "c"), (False, "a")])
def test_a_purge_follows_a_document_through_renames_and_edits(bench, redis, is_decided, named):
    change(bench, a=f"{SECRET} Draft.")
    if is_decided:
        corrected(bench, "a", "04", reason=WORD)
    change(bench, a=SECRET)
    change(bench, delete="a", b=SECRET)
    change(bench, b=f"{SECRET} Amended.")
    change(bench, delete="b", c=f"{SECRET} Amended.")
    change(bench, delete="c")
    assert purge(bench, named) == OUT_OF_REACH
    assert (places_with_the_word(bench, redis), purged(bench, *"abc")) == (set(), [*"abc"])


@pytest.mark.parametrize("is_name_used_again", [False, True])
def test_a_purge_follows_a_rename_that_never_got_a_result(bench, redis, is_name_used_again):
    change(bench, a=SECRET)
    corrected(bench, "a", "04", reason=WORD)
    change(bench, delete="a")
    bench.system.put("b", SECRET)
    bench.list()
    stage_runner(bench.services).run(*bench.queued())  # it adopts the decision, and is to go round again
    change(bench, delete="b")
    if is_name_used_again:
        change(bench, b=text_about(AIR))
        change(bench, delete="b")
    purge(bench, "b")
    assert (places_with_the_word(bench, redis), purged(bench, "a", "b")) == (set(), ["a", "b"])


def test_a_purge_follows_a_rename_in_a_former_inbox(bench, redis):
    change(bench, a=SECRET)
    change(bench, delete="a", b=SECRET)
    moved = bench.services.inbox.store.root.rename(bench.system.folder / "moved")
    bench.system.configure(inbox=str(moved))
    bench.reconcile()
    change(bench, other=text_about(AIR))
    change(bench, delete="b")
    purge(bench, "b")
    assert places_with_the_word(bench, redis) == set()


def test_a_purge_takes_its_reason_out_of_the_result_of_the_next_document_under_its_name(bench, redis):
    change(bench, scan=SECRET)
    corrected(bench, "scan", "04", reason=WORD)
    change(bench, delete="scan", b=SECRET)
    change(bench, delete="b", scan=text_about(AIR))
    with ThreadPoolExecutor() as pool:
        purging = pool.submit(purge, bench, "b")
        wait_for(lambda: bench.work() or purging.done())
    assert (purging.result(), places_with_the_word(bench, redis)) == (OUT_OF_REACH, set())
    assert [result["type"] for result in bench.sync()] == ["classified", "withdrawn"]


def test_a_purge_spares_the_next_document_under_a_former_name(bench, redis):
    change(bench, scan=SECRET)
    corrected(bench, "scan", "04", reason=WORD)
    change(bench, delete="scan", b=SECRET)
    change(bench, scan=text_about(AIR))
    (other,) = corrected(bench, "scan", "09.30")
    change(bench, delete="b")
    assert purge(bench, "b") == OUT_OF_REACH
    assert (places_with_the_word(bench, redis), rows(bench)) == (set(), [[list(VAT)]])
    bench.touch("scan")
    assert {each["type"] for each in bench.sync()} == {"withdrawn"}
    stored = bench.services.archive.current(other["document"]["id"], [MODEL])[MODEL]
    assert (stored.sequence, stored.review.by) == (other["sequence"], "ana")


@pytest.mark.parametrize("start", ["", "The template of an act on air transport."])
def test_documents_that_only_began_alike_are_not_purged_together(bench, start):
    change(bench, a=start, b=start)
    change(bench, a=SECRET, b=text_about(AIR))
    change(bench, delete="a")
    (withdrawal,) = change(bench, delete="b")
    purge(bench, "a")
    stored = bench.services.archive.current(bench.system.id_of("b"), [MODEL])[MODEL]
    assert stored.sequence == withdrawal["sequence"]


def test_a_purge_leaves_a_copy_with_its_decision_and_row_and_names_it(bench, redis):
    first, _ = change(bench, a=SECRET, b=SECRET)
    corrected(bench, "b", "04")
    corrected(bench, "a", "09.30")
    store = bench.services.store
    cached_ocr(store, b"a scan", [0], lambda *_: [SECRET], within=first["document"]["sha256"])
    change(bench, delete="a")
    assert purge(bench, "a")[-1].startswith(f"{bench.system.id_of('b')}, which still exists")
    assert (rows(bench), purged(bench, "a", "b"), len([*store.scan("text/")])) == ([[list(FISH)]], ["a"], 1)
    assert change(bench, delete="b", c=SECRET)[-1]["labels"][0]["id"] == "04"
    change(bench, delete="c")
    purge(bench, "c")
    assert places_with_the_word(bench, redis) == set()


@pytest.mark.parametrize("fails_first", [False, True])
def test_a_purge_finds_the_text_in_another_format(bench, redis, fails_first):
    change(bench, a=SECRET, b=f"<html><body><p>{SECRET}</p></body></html>", other=text_about(AIR))
    change(bench, delete="a")
    change(bench, delete="b")
    if fails_first:
        down = mock.patch.object(Announcer, "erase", side_effect=RedisOutageError("It is down."))
        with down, pytest.raises(RedisOutageError):
            purge(bench, "a")
    purge(bench, "a")
    assert (places_with_the_word(bench, redis), purged(bench, "a", "b", "other")) == (set(), ["a", "b"])


def test_a_purge_names_a_copy_in_another_format_and_leaves_it(bench):
    change(bench, a=SECRET, b=f"<html><body><p>{SECRET}</p></body></html>")
    change(bench, delete="a")
    assert purge(bench, "a")[-1].startswith(f"{bench.system.id_of('b')}, which still exists")
    assert purged(bench, "a", "b") == ["a"]


def test_an_undo_on_one_copy_leaves_the_row_to_the_other(bench):
    change(bench, a=SECRET, b=SECRET)
    corrected(bench, "a", "04")
    corrected(bench, "b", "09.30")
    assert rows(bench) == [[list(VAT)]]
    decide(bench.system, "b", "undo")
    assert rows(bench) == [[list(FISH)]]
    change(bench, c=SECRET)  # it adopts the decision
    decide(bench.system, "a", "undo")
    assert rows(bench) == [[list(FISH)]]
    decide(bench.system, "c", "undo")
    assert rows(bench) == []


def test_a_purge_finds_the_ocr_of_a_version_that_no_history_lists(new_bench, redis):
    bench = new_bench(history={"keep_days": 0})
    (draft,) = change(bench, a=f"{SECRET} Draft.")
    cached_ocr(bench.services.store, b"a scan", [0], lambda *_: [SECRET], within=draft["document"]["sha256"])
    change(bench, a=SECRET)
    change(bench, delete="a")
    purge(bench, "a")
    assert places_with_the_word(bench, redis) == set()


def test_a_purge_reaches_removed_subscriptions_and_what_a_stalled_worker_left(new_bench, redis):
    bench = new_bench(subscriptions=SUBSCRIPTIONS)
    change(bench, a=SECRET)
    bench.system.configure(subscriptions=SUBSCRIPTIONS[:1])
    change(bench, delete="a")
    redis.client.set("lexstream:blob:lost:drafts", SECRET)
    assert places_with_the_word(bench, redis) >= {"lexstream.unread", "lexstream.queue"}
    bench.system.put("b", text_about(AIR))
    bench.list()
    bench.work(until="publish")
    assert (purge(bench, "a"), places_with_the_word(bench, redis)) == (OUT_OF_REACH, set())
    assert [result["type"] for result in bench.sync()] == ["withdrawn", "classified"]


def test_a_rewrite_takes_deleted_messages_out_of_the_private_redis_files(tmp_path):
    server = subprocess.Popen([*redis_command(tmp_path), "--rdbcompression", "no"])
    try:
        wait_for(socket_path(tmp_path).exists)
        client = open_redis(f"unix://{socket_path(tmp_path)}")
        entries = [client.xadd("lexstream.results", {"json": text}) for text in ("kept", WORD)]
        client.xdel("lexstream.results", entries[1])
        rewrite_files(client)

        def on_disk():
            with suppress(FileNotFoundError):  # Redis is deleting its former files
                return b"".join(file.read_bytes() for file in (tmp_path / "redis").rglob("*.aof*"))

        wait_for(lambda: b"querulant" not in (on_disk() or b"querulant"), 5)
        assert b"kept" in on_disk()
    finally:
        server.terminate()
        server.wait()


def test_a_purge_finds_an_attached_scan_that_a_comparison_has_read(bench, redis, monkeypatch):
    def read_attachment(info, data, size, limits, ocr):
        ocr(b"an attached scan", [0], lambda *_: [SECRET])

    bench.put("a.txt", text_about(AIR))
    services = bench.services
    monkeypatch.setattr(scoring, "read_bytes", read_attachment)
    (document,) = scoring.stored_documents(services.sources, "", services.settings.limits)
    document.read()
    bench.system.delete("a.txt")
    bench.sync()
    assert places_with_the_word(bench, redis) == {"text"}
    purge(bench, "a.txt")
    assert places_with_the_word(bench, redis) == set()


def test_a_purge_names_the_broker_that_it_cannot_reach(new_bench, rabbit_server):
    bench = new_bench(
        subscriptions=[
            {"name": "results"},
            {"name": "purged", "transport": "kombu", "url": rabbit_server.url},
        ]
    )
    bench.put("a.txt", SECRET)
    bench.system.delete("a.txt")
    bench.sync()
    assert purge(bench, "a.txt")[-1].endswith("the subscription purged")
    with pytest.raises(LexstreamError, match="Nothing is known"):
        purge(bench, "misspelt.txt")
