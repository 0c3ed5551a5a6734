"""What beat reads from Redis and the store."""

import json
import threading

import pytest

from lexstream.workers.exporter import collectors
from lexstream.workers.exporter.collectors import ServiceCollector, ServiceMetrics, gauge
from lexstream.workers.exporter.system import chunks_by_role, system_collector
from lexstream.workers.retraining.runs import RetrainingRun, RetrainingRuns
from lexstream.workers.runtime.worker import stage_runner
from tests.support.acts import AIR, DOUBTFUL, TURKISH, VAT
from tests.support.bench import Bench
from tests.support.monitoring import total
from tests.support.processes import free_port
from tests.support.retraining import MODEL, ROUTES, install, train_weak
from tests.support.toy_directory import train_toy


@pytest.fixture(autouse=True)
def patient_scrapes(monkeypatch):
    monkeypatch.setattr(collectors, "PATIENCE_SECONDS", 60)


def read(system):
    return list(system_collector(system.services).collect())


def test_the_backlog_shows_which_role_holds_work_up(new_system, redis):
    system = new_system(redis=redis, work={"chunk_documents": 2, "max_chunks": 2})
    bench = Bench(system)
    for number in range(7):
        system.put(f"{number}.txt", DOUBTFUL)
    bench.list()
    for chunk in bench.queued():
        stage_runner(system.services).run(chunk)

    metrics = read(system)

    assert chunks_by_role(system.services.ledger) == {"prepare": 0, "ocr": 0, "infer": 2}
    assert total(metrics, "lexstream_backlog_documents", stage="prepare") == 3
    assert total(metrics, "lexstream_backlog_documents", stage="infer") == 4
    assert total(metrics, "lexstream_backlog_age_seconds") > 0


def test_results_dead_letters_subscribers_and_held_withdrawals_are_counted(new_system, redis):
    system = new_system(redis=redis, subscriptions=[{"name": "small", "cap": 3}], listing={"large_inbox": 2})
    bench = Bench(system)
    claims = {f"{code}.jsonl": json.dumps({"text": AIR, "language": code}) for code in ("xa", "xb")}
    documents = {"air.txt": AIR, "vat.txt": VAT, "morina.txt": TURKISH} | claims
    for key, content in documents.items():
        system.put(key, content)
    bench.list()
    bench.work()
    for key in list(documents)[:2]:
        system.delete(key)
    bench.list()

    metrics = read(system)

    (results,) = [family for family in metrics if family.name == "lexstream_results"]
    counts = {(sample.labels["type"], sample.labels["language"]): sample.value for sample in results.samples}
    assert counts == {("classified", "en"): 2, ("rejected", "other"): 3}
    assert total(metrics, "lexstream_dead_letters") == 3
    assert total(metrics, "lexstream_held_withdrawals") == 2
    assert total(metrics, "lexstream_subscription_backlog", subscription="small") == 3
    assert total(metrics, "lexstream_subscription_behind", subscription="small") == 1


def test_models_show_their_version_quality_and_last_retraining(new_system, redis, tmp_path):
    settings = {"redis": redis, "routes": ROUTES, "retraining": [{"model": MODEL}]}
    system, good = new_system(**settings), train_toy(tmp_path / "good", name=MODEL)
    serving = install(system.services, good)
    RetrainingRuns(system.services.store, MODEL).add(RetrainingRun(id="1", model=MODEL, outcome="refused"))

    metrics = read(system)

    assert total(metrics, "lexstream_model_info", model=MODEL, version=serving) == 1
    quality = good.manifest.metrics["validation_r_precision"][0] / 100
    assert total(metrics, "lexstream_model_r_precision_ratio", level="1") == quality
    assert total(metrics, "lexstream_retraining_outcome", outcome="refused") == 1
    assert total(metrics, "lexstream_retraining_outcome") == 1
    assert total(metrics, "lexstream_model_refused") == 0

    corrupt = install(system.services, train_weak(tmp_path / "weak"))
    for weights in system.folder.glob(f"**/{corrupt}/*.safetensors"):
        weights.write_bytes(b"")
    metrics = read(new_system(**settings))
    assert total(metrics, "lexstream_model_refused") == 1
    assert total(metrics, "lexstream_model_info", version=serving) == 1


def test_an_outage_takes_away_only_the_metrics_that_need_that_service(new_system, redis):
    away = {"name": "away", "transport": "kombu", "url": f"amqp://127.0.0.1:{free_port()}"}
    system = new_system(redis=redis, subscriptions=[{"name": "near"}, away])
    collector = system_collector(system.services)

    metrics = list(collector.collect())
    assert total(metrics, "lexstream_reading_up", reading="subscription away") == 0
    assert total(metrics, "lexstream_subscription_backlog", subscription="near") == 0

    redis.kill()
    metrics = list(collector.collect())
    assert total(metrics, "lexstream_reading_up", reading="ledger") == 0
    assert total(metrics, "lexstream_backlog_documents") is None
    assert total(metrics, "lexstream_dead_letters") == 0


def test_a_slow_reading_is_taken_once_and_holds_no_scrape_up(monkeypatch):
    monkeypatch.setattr(collectors, "PATIENCE_SECONDS", 0.01)
    answer, calls = threading.Event(), []

    def count_slowly():
        calls.append(answer.wait())
        yield gauge("slow", "", 7)

    slow = ServiceMetrics("slow", count_slowly, seconds=600)
    collector = ServiceCollector([slow])

    assert [total(collector.collect(), "lexstream_slow") for _ in range(3)] == [None] * 3
    answer.set()
    slow.refresh().join()
    assert [total(collector.collect(), "lexstream_slow") for _ in range(3)] == [7] * 3
    assert len(calls) == 1
