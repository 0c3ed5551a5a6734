import json

import pytest

from pipelines.errors import BundleError
from pipelines.models.bundle import MANIFEST, Bundle
from tests.support.toy_directory import train_toy


@pytest.fixture
def folder(tmp_path):
    return train_toy(tmp_path / "model").folder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer format"),
        ({"family": "forest"}, "newer format"),
        ({"recipe": {"name": "linear", "family": "linear", "trees": 3}}, "manifest is invalid"),
        ({"calibration": [{}]}, "differ in depth"),
        ({"taxonomy": {"nodes": []}}, "manifest is invalid"),
        ({"checksums": {"../other": ""}}, "outside its folder"),
    ],
)
def test_a_manifest_that_could_not_serve_is_refused_on_opening(folder, change, message):
    manifest = folder / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | change))
    with pytest.raises(BundleError, match=message):
        Bundle.open(folder)


def test_an_altered_file_is_refused_by_name(folder):
    (folder / "stems.json").write_text("[]")
    with pytest.raises(BundleError, match=r"stems\.json is missing or altered"):
        Bundle.open(folder)
