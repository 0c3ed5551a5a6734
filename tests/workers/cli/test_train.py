import subprocess

import pytest

from lexstream.pipelines.models.bundle import Bundle
from tests.support.environment import LEXSTREAM
from tests.support.toy_directory import FISH, toy_rows
from tests.support.toy_laws import write_corpus


def train(folder, *arguments):
    return subprocess.run([LEXSTREAM, "train", *arguments], cwd=folder, capture_output=True, text=True)


def test_by_default_the_bundle_goes_to_a_new_folder_named_after_the_model(tmp_path):
    write_corpus(tmp_path / "laws.jsonl", toy_rows())
    write_corpus(
        tmp_path / "more.jsonl", [toy_rows([FISH])[0].model_copy(update={"id": "x", "labels": [("X",)]})]
    )
    (tmp_path / "tax").mkdir()
    run = train(tmp_path, "linear", "--corpus", "laws.jsonl", "--corpus", "more.jsonl", "--set", "name=tax")
    manifest = Bundle.open(tmp_path / "tax-2").manifest
    assert f"Wrote tax {manifest.version} to {tmp_path / 'tax-2'}" in run.stdout
    assert "very few examples" in run.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eu-directory"], "`lexstream corpus fetch eurlex-acts` gives one"),
        (["eu-summaries"], "`lexstream corpus fetch eurlex-summaries` gives one"),
        (["linear"], "needs a corpus: name one with --corpus"),
        (["linear", "--set", "c"], "is not KEY=VALUE"),
    ],
)
def test_a_mistake_is_told_without_a_traceback_and_leaves_nothing_behind(tmp_path, arguments, message):
    run = train(tmp_path, *arguments)
    assert run.returncode == 2
    assert message in run.stderr
    assert list(tmp_path.iterdir()) == []
