"""A program written against the release keeps working. Metrics need a running system: see test_upgrade.py."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.release import versions
from tests.release.compatibility import input_breaks, lost, metric_breaks, output_breaks, served_metrics

PARTS = {
    "commands": input_breaks,
    "settings": input_breaks,
    "variables": input_breaks,
    "recipes": input_breaks,
    "tasks": input_breaks,
    "results": output_breaks,
}

# Breaks that were made on purpose, each with the words that open its entry in CHANGELOG.md.
ANNOUNCED = {"settings.routes": "With no routes, Greek law goes to `greek-topics`."}

# Edits of the released source: a file, a text in it, its replacement, and the names that this breaks.
EDITS = {
    "commands": [
        ("workers/cli/app.py", "app.command()(doctor)", "", ["lexstream doctor", "lexstream doctor --json"]),
        ("workers/cli/classify.py", '"--json"', '"--jsonl"', ["lexstream classify --json"]),
        (
            "workers/cli/models.py",
            'version.")] = False',
            'version.")] = True',
            ["lexstream models add --promote"],
        ),
        ("workers/cli/run.py", "min=1", "min=2", ["lexstream worker --concurrency"]),
        ("workers/cli/run.py", "def beat()", "def beat(zone: str)", ["lexstream beat <1>"]),
        ("workers/cli/run.py", "def up()", "def up(quiet: bool = False)", []),
    ],
    "settings": [
        ("workers/settings/work.py", "max_crashes:", "crashes:", ["settings.work.max_crashes"]),
        ("workers/settings/work.py", "Int = 128", "Int = 64", ["settings.work.chunk_documents"]),
        (
            "workers/settings/work.py",
            "task_seconds: PositiveFloat",
            "task_seconds: PositiveInt",
            ["settings.work.task_seconds"],
        ),
        ("workers/settings/work.py", '"DEBUG", ', "", ["settings.monitoring.log_level"]),
        ("workers/settings/work.py", '"inbox", "eurlex"', '"inbox", "eurlex", "http"', []),
        ("workers/settings/work.py", 'prefix: str = ""', 'prefix: str = ""\n    suffix: str = ""', []),
    ],
    "variables": [
        (
            "workers/settings/loading.py",
            "LEXSTREAM_CONFIG",
            "LEXSTREAM_FILE",
            ["LEXSTREAM_CONFIG", "LEXSTREAM_WORK__MAX_CRASHES"],
        ),
        (
            "workers/settings/loading.py",
            "known and value:",
            'known and value and "INBOX" != variable[10:]:',
            ["LEXSTREAM_INBOX"],
        ),
    ],
    "recipes": [
        ("pipelines/models/bilstm/recipe.py", "hidden:", "width:", ["bilstm.hidden", "eu-summaries.hidden"])
    ],
    "tasks": [
        ("workers/stages/courier.py", "lexstream.chunk", "lexstream.work", ["task lexstream.chunk"]),
        ("workers/retraining/schedule.py", "lexstream-train", "training", ["train queue lexstream-train"]),
    ],
    "results": [
        ("schemas/results.py", "celex:", "number:", ["result.document.celex"]),
        ("schemas/results.py", "coverage: float", "coverage: float | None", ["result.coverage"]),
        ("schemas/results.py", "    cause: Cause", '    cause: Literal["new"]', ["result.cause"]),
        ("schemas/results.py", '"withdrawn"]', '"withdrawn", "purged"]', []),
        ("schemas/results.py", "    title: str\n", "    title: str\n    kind: str\n", []),
    ],
}


def describe(version, folder):
    version.python(
        Path(__file__).with_name("describe_interface.py"), folder, variables={"TMPDIR": str(folder)}
    )
    return json.loads((folder / "interface.json").read_text())


@pytest.fixture(scope="module")
def promised(released, tmp_path_factory):
    return describe(released, tmp_path_factory.mktemp("promised"))


@pytest.fixture(scope="module")
def offered(today, tmp_path_factory):
    return describe(today, tmp_path_factory.mktemp("offered"))


@pytest.fixture(scope="module")
def edited(released, tmp_path_factory):
    root = shutil.copytree(released.root, tmp_path_factory.mktemp("edited") / "code")
    for file, text, replacement, _ in (edit for edits in EDITS.values() for edit in edits):
        source = (root / file).read_text()
        assert text in source
        (root / file).write_text(source.replace(text, replacement))
    return describe(versions.Version("edited", root), root.parent)


@pytest.mark.parametrize("part", PARTS)
def test_what_was_released_is_still_offered(promised, offered, part):
    breaks = PARTS[part](promised[part], offered[part])
    assert set(breaks) == set(ANNOUNCED) & set(promised[part]), breaks


def test_every_break_is_in_the_changelog():
    changelog = (versions.ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert [words for words in ANNOUNCED.values() if words not in changelog] == []


@pytest.mark.parametrize("part", PARTS)
def test_breaks_are_found_and_additions_pass(promised, edited, part):
    broken = {name for *_, names in EDITS[part] for name in names}
    assert set(PARTS[part](promised[part], edited[part])) == broken


@pytest.mark.parametrize(
    ("page", "is_break"),
    [
        ('# TYPE lag gauge\nlag{feed="a"} 2\n', False),
        ('# TYPE lag gauge\nlag{feed="a",host="b"} 2\nother 1\n', False),
        ('# TYPE delay gauge\ndelay{feed="a"} 1\n', True),
        ('# TYPE lag gauge\nlag{source="a"} 1\n', True),
        ('lag{feed="a"} 1\n', True),
    ],
)
def test_a_metric_breaks_with_its_name_labels_or_type(page, is_break):
    before = served_metrics(['# TYPE lag gauge\nlag{feed="a"} 1\n'])
    assert bool(metric_breaks(before, served_metrics([page]))) == is_break


@pytest.mark.parametrize(
    ("labels", "is_whole"),
    [([{"id": "07", "kind": "new"}], True), ([{"id": "09"}], False), ([{}], False), ([], False)],
)
def test_a_record_is_whole_only_with_every_released_value(labels, is_whole):
    assert (lost({"labels": [{"id": "07"}]}, {"labels": labels}) == []) == is_whole


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_clone_without_the_release_skips_except_in_ci(released, tmp_path, monkeypatch, ci, outcome):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    monkeypatch.setattr(versions, "ROOT", tmp_path)
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="shallow clone") as raised:
        versions.released(tmp_path / "code")
    assert raised.type is outcome
