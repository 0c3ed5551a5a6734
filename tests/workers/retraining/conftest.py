import pytest

from tests.support.retraining import ROUTES, install, train_weak


@pytest.fixture(scope="session")
def weak(tmp_path_factory):
    return train_weak(tmp_path_factory.mktemp("weak") / "bundle")


@pytest.fixture
def system(new_system, weak):
    """With the weak model current, and nothing running."""
    system = new_system(routes=ROUTES)
    install(system.services, weak)
    return system
