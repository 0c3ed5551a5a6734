import pytest

from tests.support.bench import Bench


@pytest.fixture
def new_bench(new_system, redis):
    return lambda **settings: Bench(new_system(redis=redis, **settings))


@pytest.fixture
def bench(new_bench):
    return new_bench()
