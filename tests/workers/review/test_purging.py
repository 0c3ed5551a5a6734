"""After a purge, a word that only one document had is nowhere."""

import base64
import json

import pytest

from pipelines.errors import LexstreamError
from tests.support.editing import corrected
from tests.support.retraining import MODEL
from tests.support.toy_directory import AIR, text_about
from workers.comparing import scoring
from workers.results.archive import result_key
from workers.review.purging import OUT_OF_REACH, Purger
from workers.storage.ocr_cache import cached_ocr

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
    contents = {entry.key: store.get(entry.key).data for entry in store.scan()}
    contents |= {key.decode(): value(key) for key in redis.client.scan_iter()}
    return {place.split("/")[0] for place, content in contents.items() if "querulant" in repr(content)}


def purge(bench, key):
    services = bench.services
    return Purger(services.intake, services.history, services.announcer).purge(
        bench.system.id_of(key), [MODEL], "ana", None
    )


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
        *("results", "decisions", "training", "text", "damaged"),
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


def test_a_purge_names_the_other_name_that_a_decided_text_had(bench):
    bench.put("a.txt", SECRET)
    corrected(bench, "a.txt", "04")
    bench.system.delete("a.txt")
    bench.put("b.txt", SECRET)
    while bench.services.redis.exists("lexstream:work"):  # it goes round again, with the decision
        bench.sync()
    bench.system.delete("b.txt")
    bench.sync()
    assert purge(bench, "b.txt")[-1].startswith(bench.system.id_of("a.txt"))
    assert purge(bench, "a.txt") == OUT_OF_REACH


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
