import json
import os
import shutil
import signal
from contextlib import ExitStack

import hypothesis
import pytest
from filelock import FileLock

from lexstream.pipelines.models.bundle import BUILT_IN
from tests.support.environment import OFFLINE_AWS
from tests.support.servers import MinioServer, RabbitServer, RedisServer
from tests.support.small_bundles import train_small
from tests.support.system import System

for variable in [name for name in os.environ if name.startswith(("AWS_", "LEXSTREAM_"))]:
    del os.environ[variable]
os.environ.update(OFFLINE_AWS)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    "seeded", hypothesis.settings.default, derandomize=True, database=None, deadline=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with MinioServer(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def rabbit_server(tmp_path_factory):
    with RabbitServer(tmp_path_factory.mktemp("rabbit")) as server:
        yield server


@pytest.fixture
def new_system(tmp_path):
    """Makes a System, and ends its processes after the test."""
    with ExitStack() as cleanup:
        yield lambda **settings: cleanup.enter_context(System(tmp_path / "system", **settings))


def trained_once(family, tmp_path_factory):
    """For all of a run's processes, whose folders have one parent."""
    own = tmp_path_factory.getbasetemp()
    out = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / f"small-{family}"
    with FileLock(out.with_suffix(".lock")):
        return out if out.exists() else train_small(family, out)


@pytest.fixture(scope="session")
def bilstm_bundle(tmp_path_factory):
    return trained_once("bilstm", tmp_path_factory)


@pytest.fixture(scope="session")
def encoder_bundle(tmp_path_factory):
    return trained_once("encoder", tmp_path_factory)


@pytest.fixture
def second_model(tmp_path):
    """The folder of an English-only bundle named `second`."""
    folder = shutil.copytree(BUILT_IN / "eu-directory", tmp_path / "second")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"name": "second", "languages": ["en"]}))
    return str(folder)


@pytest.fixture(scope="session")
def sentence_encoder(tmp_path_factory):
    from tests.support.toy_encoder import toy_encoder  # imports torch

    return toy_encoder(tmp_path_factory.mktemp("sentence-encoder"), num_hidden_layers=1, hidden_size=128)
