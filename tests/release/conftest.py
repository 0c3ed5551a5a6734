from functools import cache

import pytest

from tests.release import versions


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """Gives a released commit's code."""
    return cache(lambda commit: versions.released(tmp_path_factory.mktemp(commit) / "code", commit))


@pytest.fixture(scope="session")
def today():
    return versions.today()
