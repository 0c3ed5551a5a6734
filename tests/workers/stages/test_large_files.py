"""Large files are read in the OCR lane, so that they hold up nothing else."""

import pytest

from lexstream.schemas.work import ALL_MODELS, DocumentHint, StageReport
from lexstream.workers.exporter.system import chunks_by_role
from lexstream.workers.runtime.worker import stage_runner
from tests.support.acts import AIR

LARGE = AIR * 3


@pytest.fixture
def bench(new_bench):
    return new_bench(work={"lease_seconds": 600, "large_bytes": 2 * len(AIR.encode())})


def work_without_ocr(bench):
    while chunks := [chunk for chunk in bench.queued() if chunk.stage != "ocr"]:
        stage_runner(bench.services).run(chunks[0])
    return [result["document"]["id"] for result in bench.system.poll(seconds=0.001)]


def put_large(bench, count):
    ids = [bench.system.put(f"large-{number}.txt", LARGE) for number in range(count)]
    bench.list()
    return ids


def test_a_file_of_five_megabytes_is_left_to_the_ocr_worker_and_its_neighbour_is_not(new_bench):
    bench = new_bench(work={"lease_seconds": 600})
    large, small = bench.system.put("a.txt", AIR.ljust(5_000_000)), bench.system.put("b.txt", AIR)
    bench.list()
    assert work_without_ocr(bench) == [small]
    assert [(chunk.queue, chunk.ids) for chunk in bench.queued()] == [("lexstream-ocr", [large])]
    assert [(result["document"]["id"], result["type"]) for result in bench.sync()] == [(large, "classified")]


def test_a_large_file_is_known_by_its_size_when_it_is_read(bench):
    bench.put("a.txt", LARGE)
    bench.touch("a.txt", redo=[ALL_MODELS])  # gives no size
    work_without_ocr(bench)
    assert [chunk.stage for chunk in bench.queued()] == ["ocr"]


def test_a_file_past_the_limit_is_rejected_without_waiting_for_that_lane(bench):
    bench.system.configure(limits={"object_bytes": len(LARGE) - 1})
    assert put_large(bench, 1) == work_without_ocr(bench)


def test_a_live_scan_overtakes_a_backlog_of_large_files(bench):
    ledger = bench.services.ledger
    put_large(bench, 10)
    work_without_ocr(bench)
    (first,) = bench.queued()
    assert chunks_by_role(ledger)["ocr"] == 10  # an autoscaler sees them all

    ledger.record("inbox", [DocumentHint(id="scan", size=100)], "live")
    (message,) = ledger.dispatch()
    ledger.settle(ledger.claim(message, "worker"), StageReport(needs_ocr=["scan"]))
    assert sorted(chunk.ids for chunk in bench.queued()) == sorted([first.ids, ["scan"]])


def test_more_large_files_are_queued_as_more_workers_take_them(bench):
    put_large(bench, 10)
    work_without_ocr(bench)
    for queued in (1, 2, 4):
        chunks = bench.queued()
        assert len(chunks) == queued
        for chunk in chunks:
            bench.services.ledger.claim(chunk, "worker")


def test_without_an_ocr_worker_the_others_take_large_files_one_at_a_time(bench):
    ids = put_large(bench, 3)
    assert work_without_ocr(bench) == []
    bench.services.redis.set("lexstream:ocr-unattended", 0)  # long ago
    bench.queued()
    assert sorted(chunk.stage for chunk in bench.queued()) == ["ocr", "prepare"]
    assert sorted(work_without_ocr(bench)) == ids


def test_an_ocr_worker_that_is_back_gets_the_large_files_again(bench):
    put_large(bench, 2)
    work_without_ocr(bench)
    (chunk,) = bench.queued()
    bench.services.redis.set("lexstream:ocr-unattended", 0)
    stage_runner(bench.services).run(chunk)
    assert work_without_ocr(bench) == chunk.ids
