import pytest

from tests.support.bench import Bench
from tests.support.events import MotoServer


@pytest.fixture(scope="session")
def moto(tmp_path_factory):
    with MotoServer(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture
def sqs_bench(new_system, redis, moto, monkeypatch):
    monkeypatch.setattr("lexstream.workers.producers.events.queues.SQS_WAIT_SECONDS", 1)
    return Bench(new_system(redis=redis, minio=moto, events={"sqs_url": moto.new_queue()}))
