from contextlib import ExitStack

import pytest

from tests.support.serving import serving
from tests.support.system import System


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A server with no Redis and no store."""
    with serving(System(tmp_path_factory.mktemp("alone"), http={"max_batch": 40}).services) as client:
        yield client


@pytest.fixture
def serve():
    with ExitStack() as cleanup:
        yield lambda system: cleanup.enter_context(serving(system.services))
