import pytest

from lexstream.workers.review import reclassifying
from lexstream.workers.serving import loaded_models
from tests.support.bench import Bench
from tests.support.retraining import MODEL, ROUTES, install, train_weak
from tests.support.toy_directory import train_toy


@pytest.fixture(scope="session")
def weak(tmp_path_factory):
    return train_weak(tmp_path_factory.mktemp("weak") / "bundle")


@pytest.fixture(scope="session")
def better(tmp_path_factory):
    return train_toy(tmp_path_factory.mktemp("better") / "bundle", name=MODEL)


@pytest.fixture
def new_bench(new_system, redis, weak, monkeypatch):
    """Its model takes air transport for rail."""
    for module in (loaded_models, reclassifying):
        monkeypatch.setattr(module, "POINTER_SECONDS", 0)

    def make(**settings):
        system = new_system(redis=redis, routes=ROUTES, **settings)
        install(system.services, weak)
        return Bench(system)

    return make
