import pytest

from tests.release import versions


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return versions.released(tmp_path_factory.mktemp("released") / "code")


@pytest.fixture(scope="session")
def today():
    return versions.today()
