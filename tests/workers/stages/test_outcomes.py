"""Which results a document gets, and when it gets none."""

import hashlib
import json
import time
from unittest.mock import Mock

import pytest
from redis import ResponseError

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.work import ALL_MODELS, DocumentHint, StageReport
from lexstream.workers.errors import OutageError, RedisOutageError
from lexstream.workers.storage.ocr_cache import cached_ocr
from lexstream.workers.storage.records import digest_path
from lexstream.workers.subscriptions.announcer import Announcer
from tests.support.acts import AIR, TURKISH, VAT, chapter
from tests.support.environment import program, shared


def summary(results):
    return sorted(
        ((r["model"] or {}).get("name", ""), r["type"], (r["error"] or {}).get("code")) for r in results
    )


def fail(*_):
    raise OutageError("gone")


def finish(bench):
    """Works until what was deferred is done too."""
    while not bench.system.is_settled():
        bench.work()
        time.sleep(0.05)
    return bench.system.poll()


def test_the_archive_holds_the_announced_result_at_its_documented_key(bench):
    (result,) = bench.put("a.txt", AIR)
    digest = hashlib.sha256(result["document"]["id"].encode()).hexdigest()
    stored = bench.services.settings.home / "results" / "eu-directory" / digest[:2] / f"{digest}.json"
    assert json.loads(stored.read_text()) == result
    for passage in result["labels"][0]["evidence"]:
        assert passage["text"] == AIR[passage["start"] : passage["end"]] != ""


def test_a_touch_costs_no_inference(bench, monkeypatch):
    bench.put("a.txt", AIR)
    monkeypatch.setattr(Classifier, "prepare", fail)
    assert bench.put("a.txt", AIR) == []
    assert bench.system.is_settled()


def test_each_routed_model_gives_one_result(new_bench, second_model):
    routes = [{"models": ["eu-directory"]}, {"models": [second_model, "eu-directory"], "prefix": "both/"}]
    bench = new_bench(routes=routes)
    assert summary(bench.put("a.txt", AIR)) == [("eu-directory", "classified", None)]
    for content, kind, code in ((AIR, "classified", None), (TURKISH, "rejected", "unsupported_language")):
        assert summary(bench.put("both/a.txt", content)) == [
            ("eu-directory", kind, code),
            ("second", kind, code),
        ]
    bench.system.delete("both/a.txt")
    assert summary(bench.sync()) == [("eu-directory", "withdrawn", None), ("second", "withdrawn", None)]


def test_a_touch_keeps_a_current_result_without_a_model(new_bench):
    bench = new_bench(routes=[{"models": ["eu-directory"], "languages": ["en"]}])
    bench.put("a.txt", AIR)
    bench.system.delete("a.txt")
    bench.sync()
    (unrouted,) = bench.put("a.txt", TURKISH)
    assert bench.put("a.txt", TURKISH) == []
    assert unrouted["event_id"] in [result.event_id for _, result in bench.services.archive.scan()]


def test_a_result_without_a_model_gives_way_and_a_lost_route_is_announced(new_bench):
    bench = new_bench(routes=[{"models": ["eu-directory"], "languages": ["en"]}])
    (unrouted,) = bench.put("a.txt", TURKISH)
    assert summary([unrouted]) == [("", "rejected", "not_routed")]
    assert "language is tr" in unrouted["error"]["message"]
    assert summary(bench.put("a.txt", AIR)) == [("eu-directory", "classified", None)]
    assert [result.model_name for _, result in bench.services.archive.scan()] == ["eu-directory"]
    assert list(bench.services.dead_letters) == []
    assert summary(bench.put("a.txt", TURKISH)) == [("eu-directory", "rejected", "not_routed")]


def test_an_oversized_object_is_rejected_until_the_limit_is_raised(new_bench):
    bench = new_bench(limits={"object_bytes": 100})
    (result,) = bench.put("a.txt", AIR)
    assert "100" in result["error"]["message"]
    bench.touch("a.txt", redo=[ALL_MODELS])
    assert bench.sync() == []
    bench.system.configure(limits={"object_bytes": 10_000})
    bench.touch("a.txt", redo=[ALL_MODELS])
    assert summary(bench.sync()) == [("eu-directory", "classified", None)]


def test_a_failure_between_storing_and_announcing_repeats_the_stored_result(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Announcer, "announce", fail)
        assert bench.put("a.txt", AIR) == []
    ((_, stored),) = bench.services.archive.scan()
    assert finish(bench) == [json.loads(stored.message)]


def test_changing_back_after_an_unannounced_result_is_not_skipped(bench, monkeypatch):
    bench.put("a.txt", AIR)
    with monkeypatch.context() as patch:
        patch.setattr(Announcer, "announce", fail)
        bench.put("a.txt", VAT)
    assert [chapter(result) for result in bench.put("a.txt", AIR)] == ["07"]


def test_a_late_write_cannot_replace_a_newer_result(bench, monkeypatch):
    bench.put("a.txt", AIR)
    archive, save = bench.services.archive, bench.services.archive.save

    def stall(*arguments):
        monkeypatch.setattr(archive, "save", save)
        (chunk,) = bench.services.ledger.chunks()
        bench.services.ledger.settle(chunk, StageReport())  # as the sweep would take it away
        bench.put("a.txt", AIR)
        return save(*arguments)

    monkeypatch.setattr(archive, "save", stall)
    bench.put("a.txt", VAT)
    assert chapter(max(bench.system.received, key=lambda result: result["sequence"])) == "07"
    assert [result.ranking[0][0].id for _, result in archive.scan()] == ["07"]


def test_lost_arrays_are_prepared_again(bench, redis):
    bench.system.put("a.txt", AIR)
    bench.list()
    bench.work(until="infer")
    redis.client.delete(*redis.client.keys("lexstream:blob:*"))
    assert [chapter(result) for result in finish(bench)] == ["07"]


def test_a_wiped_redis_announces_every_current_result_unchanged(bench, redis):
    for key in "abc":
        bench.put(key, AIR)
    bench.system.delete("c")
    bench.sync()
    current = sorted(bench.system.received[:2] + bench.system.received[3:], key=str)
    redis.client.flushall()
    bench.build()
    bench.catch_up()
    assert sorted(bench.sync(), key=str) == current

    redis.client.flushall()
    bench.system.delete("a")
    bench.system.put("b", VAT)
    bench.build()
    news = bench.sync()
    assert sorted(result["type"] for result in news) == ["classified", "withdrawn"]
    assert min(result["sequence"] for result in news) > max(result["sequence"] for result in current)


def test_a_scan_goes_to_the_ocr_queue_and_is_recognised_once(new_bench, monkeypatch):
    program("tesseract")
    bench = new_bench(limits={"ocr_pages": 1})
    scan = shared("data/files/greek/fek_A145_1999_scanned.pdf").read_bytes()
    bench.system.put("a.pdf", scan)
    bench.system.put("b.txt", AIR)
    bench.list()
    monkeypatch.setenv("PATH", "")
    bench.work()
    errors = [result["error"] for result in bench.system.poll() if result["error"]]
    assert [error["code"] for error in errors] == ["ocr_unavailable"]

    monkeypatch.undo()
    bench.touch("a.pdf", redo=[ALL_MODELS])
    bench.work(until="ocr")
    assert [chunk.queue for chunk in bench.queued()] == ["lexstream-ocr"]
    result, former = bench.sync()
    assert (result["model"]["name"], result["document"]["language"]) == ("greek-topics", "el")
    assert (former["model"]["name"], former["error"]["code"]) == ("eu-directory", "not_routed")
    assert "ocr" in [warning["code"] for warning in result["warnings"]]
    assert 0 < result["coverage"] < 1

    monkeypatch.setenv("PATH", "")
    assert bench.put("copy.pdf", scan)[0]["labels"] == result["labels"]


def test_only_unread_pages_are_recognised(bench):
    asked = []

    def recognise(_, pages):
        asked.append(pages)
        return [f"page {page}" for page in pages]

    cached_ocr(bench.services.store, b"pdf", [0, 1], recognise)
    assert cached_ocr(bench.services.store, b"pdf", [1, 2], recognise) == ["page 1", "page 2"]
    assert asked == [[0, 1], [2]]


def test_pages_of_the_first_recogniser_are_read_again_where_tesseract_is_installed(bench, monkeypatch):
    store = bench.services.store
    store.put(f"text/{digest_path(b'pdf')}.json", b'{"format_version": 1, "pages": {"0": "poo jo yojeo"}}')
    monkeypatch.setenv("PATH", "")
    assert cached_ocr(store, b"pdf", [0]) == ["poo jo yojeo"]
    with pytest.raises(LexstreamError, match="not installed"):
        cached_ocr(store, b"pdf", [0, 1])
    assert cached_ocr(store, b"pdf", [0], lambda *_: ["catch of cod"]) == ["catch of cod"]
    assert cached_ocr(store, b"pdf", [0], fail) == ["catch of cod"]


@pytest.mark.parametrize("half", ["preparer", "predictor"])
def test_a_model_that_cannot_load_counts_against_no_document(bench, monkeypatch, half):
    bench.system.configure(work={"max_crashes": 1})
    with monkeypatch.context() as patch:
        patch.setattr(f"lexstream.pipelines.models.bundle.Bundle.{half}", property(lambda _: 1 / 0))
        assert bench.put("a.txt", AIR) == []
    assert summary(finish(bench)) == [("eu-directory", "classified", None)]


@pytest.mark.parametrize(
    "fault", [OSError("no such device"), LexstreamError("for ever"), ResponseError("bug")]
)
def test_a_permanent_fault_is_no_outage_and_ends_in_quarantine(bench, monkeypatch, fault):
    bench.system.configure(work={"max_crashes": 1})
    monkeypatch.setattr(Classifier, "describe", Mock(side_effect=fault))
    bench.system.put("a.txt", AIR)
    bench.list()
    assert summary(finish(bench)) == [("eu-directory", "rejected", "quarantined")]


def test_a_lost_reply_to_a_claim_is_no_crash(bench, monkeypatch):
    claim = bench.services.ledger.claim

    def lose_the_reply(*arguments):
        monkeypatch.undo()
        claim(*arguments)
        raise RedisOutageError("The connection was reset.")

    monkeypatch.setattr(bench.services.ledger, "claim", lose_the_reply)
    assert summary(bench.put("a.txt", AIR)) == [("eu-directory", "classified", None)]


def test_a_chunk_of_unexpectedly_large_objects_is_taken_in_portions(new_bench):
    bench = new_bench(work={"chunk_bytes": len(AIR)})
    ids = [bench.system.put(key, AIR) for key in "abcde"]
    bench.services.intake.submit([DocumentHint(id=id_) for id_ in ids])
    bench.work(until="infer")
    assert len(bench.queued()[0].ids) == 3
    assert len(finish(bench)) == 5
