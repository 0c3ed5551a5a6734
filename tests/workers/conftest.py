import pytest

from lexstream.workers.review import reclassifying
from lexstream.workers.serving import loaded_models
from tests.support.bench import Bench
from tests.support.retraining import ROUTES, install
from tests.support.versions import two_versions


@pytest.fixture
def new_bench(new_system, redis):
    return lambda **settings: Bench(new_system(redis=redis, **settings))


@pytest.fixture
def bench(new_bench):
    return new_bench()


@pytest.fixture(scope="session")
def laws(tmp_path_factory):
    return two_versions(tmp_path_factory.mktemp("laws"))


@pytest.fixture
def new_laws_bench(new_system, redis, laws, monkeypatch):
    """laws@v1 serves and takes air for rail. laws@v2 is stored, and does not."""

    def make(**settings):
        system = new_system(**{"redis": redis, "routes": ROUTES} | settings)
        install(system.services, laws[0])
        system.services.registry.add(laws[1])
        monkeypatch.chdir(system.folder)
        for module in (loaded_models, reclassifying):
            monkeypatch.setattr(module, "POINTER_SECONDS", 0)
        return Bench(system)

    return make
