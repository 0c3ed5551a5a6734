import json
import shutil

import pytest

from pipelines.models.bundle import BUILT_IN
from tests.support.bench import Bench


@pytest.fixture
def new_bench(new_system, redis):
    return lambda **settings: Bench(new_system(redis=redis, **settings))


@pytest.fixture
def bench(new_bench):
    return new_bench()


@pytest.fixture
def second_model(tmp_path):
    """The folder of an English-only bundle named `second`."""
    folder = shutil.copytree(BUILT_IN / "eu-directory", tmp_path / "second")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"name": "second", "languages": ["en"]}))
    return str(folder)
