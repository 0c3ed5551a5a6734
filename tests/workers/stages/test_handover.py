"""Only documents that need a network travel. The worker that prepares the others also publishes them."""

import time

import pytest

from lexstream.pipelines.classification.engine import Outcome
from lexstream.pipelines.reading import read_document
from lexstream.schemas.results import DocumentInfo, Relation, Result
from lexstream.workers.errors import RedisOutageError, StoreOutageError
from lexstream.workers.queueing.intake import TaskSender
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.stages.blobs import Blobs, PendingDocument
from lexstream.workers.stages.handover import ids_that_travel
from lexstream.workers.stages.publish import PublishStage
from lexstream.workers.subscriptions.announcer import Announcer
from tests.support.acts import DOUBTFUL, TURKISH, VAT
from tests.support.processes import wait_for

TEXTS = {"a-sure": VAT, "b-doubtful": DOUBTFUL, "c-rejected": TURKISH, "d-doubtful": f"{DOUBTFUL} and ships"}


def first_stage(bench, texts):
    """Returns the results that came of it."""
    for key, text in texts.items():
        bench.system.put(key, text)
    bench.list()
    stage_runner(bench.services).run(*bench.queued())
    return bench.system.poll(seconds=0.001)


def keys(ids):
    return [id_.rpartition("/")[2] for id_ in ids]


def test_only_doubtful_documents_travel_and_only_with_the_networks_arrays(bench):
    early = first_stage(bench, TEXTS)

    assert keys(result["document"]["id"] for result in early) == ["a-sure", "c-rejected"]
    (chunk,) = bench.queued()
    assert (chunk.stage, keys(chunk.ids)) == ("infer", ["b-doubtful", "d-doubtful"])
    inputs = Blobs(bench.services.redis, chunk).inputs()
    assert {name.split("/")[0] for job in inputs for name in job.features[0].arrays} == {"1"}


def test_each_result_is_its_own_models_where_one_model_travels_and_another_does_not(new_bench):
    bench = new_bench(routes=[{"models": ["eurovoc", "eu-directory"]}])
    texts = {key: text for key, text in TEXTS.items() if key != "c-rejected"}

    results = list(map(Result.model_validate, first_stage(bench, texts) + bench.sync()))

    assert len(results) == 6
    for result in results:
        (key,) = keys([result.document.id])
        classifier = bench.services.models.current(result.model.name)
        (alone,) = classifier.classify([read_document(texts[key].encode())])
        assert [label.id for label in result.labels] == [label.id for label in alone.labels]
        assert result.ranking[0][0].score == pytest.approx(alone.ranking[0][0].score, abs=0.01)
    assert bench.services.redis.keys("lexstream:blob:*") == bench.services.ledger.chunks() == []


def test_an_outage_in_publishing_holds_up_only_the_kept_documents(bench, monkeypatch):
    def fail(*_):
        monkeypatch.undo()
        raise StoreOutageError("It is down.")

    monkeypatch.setattr(Announcer, "announce", fail)
    assert first_stage(bench, TEXTS) == []
    assert "infer" in {chunk.stage for chunk in bench.services.ledger.chunks()}
    wait_for(lambda: bench.sync() is not None and len(bench.system.received) == len(TEXTS))


def test_kept_documents_are_published_though_the_ledgers_reply_was_lost(bench, monkeypatch):
    settle = Ledger.settle

    def lose_the_reply(*arguments):
        monkeypatch.undo()
        settle(*arguments)
        raise RedisOutageError("The connection broke.")

    monkeypatch.setattr(Ledger, "settle", lose_the_reply)
    assert len(first_stage(bench, {"a": VAT})) == 1
    assert bench.system.is_settled()


def test_kept_documents_go_again_if_their_worker_dies(new_bench, monkeypatch):
    def die(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt  # nothing catches it, so nothing is handed back

    bench = new_bench(work={"lease_seconds": 2})
    monkeypatch.setattr(PublishStage, "decided", die)
    with pytest.raises(KeyboardInterrupt):
        first_stage(bench, {"a": VAT})
    (expired,) = wait_for(bench.services.ledger.expire_leases)
    assert expired.stage == "publish"
    assert [result["type"] for result in wait_for(bench.sync)] == ["classified"]


def test_kept_documents_keep_their_lease_while_the_broker_stalls(new_bench, monkeypatch):
    bench, expired = new_bench(work={"lease_seconds": 2}), []

    def stall(_, messages):
        for _ in range(30 * sum(message.stage == "infer" for message in messages)):
            time.sleep(0.1)
            expired.extend(bench.services.ledger.expire_leases())

    monkeypatch.setattr(TaskSender, "send", stall)
    early = first_stage(bench, TEXTS)
    assert (expired, len(early)) == ([], 2)


def test_an_acts_kin_travel_with_it():
    def document(job, act, amends=None):
        outcome = Outcome(type="classified", cause="new", reference="model", job=job)
        relations = [Relation(type="amends", act=amends)] if amends else []
        info = DocumentInfo(id=str(job), act=act)
        return PendingDocument(info=info, outcomes=[outcome], relations=relations)

    acts = [("A", "B"), ("A",), ("B",), ("C", "B"), (None, "A"), ("D", "E"), (None,), (None,)]
    documents = [document(job, *own) for job, own in enumerate(acts)]
    decided = {job: [] for job in range(1, 7)}
    assert ids_that_travel(documents, decided) == set("012347")
