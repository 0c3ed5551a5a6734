"""A program that follows the last release's manual keeps working. For metrics, see test_upgrade.py."""

import json
import subprocess
from pathlib import Path
from typing import Annotated, Literal

import httpx
import pytest
import typer
from pydantic import Field, create_model

from tests.release import versions
from tests.release.compatibility import input_breaks, lost, output_breaks
from tests.release.describe_interface import commands, fields, http_api
from tests.release.manual import Manual
from tests.support.processes import free_port, wait_for

PARTS = {
    "commands": input_breaks,
    "settings": input_breaks,
    "variables": input_breaks,
    "recipes": input_breaks,
    "library": input_breaks,
    "requests": input_breaks,
    "replies": output_breaks,
    "results": output_breaks,
}

# Breaks that were made on purpose, each with words from its entry in CHANGELOG.md.
ANNOUNCED = {
    "settings.routes": "With no routes, Greek law goes to `greek-topics`.",
    **{
        f"greek-topics.{key}": "The presets `eu-directory` and `greek-topics` now train blends"
        for key in ("topics", "name_language", "unlabelled", "max_unlabelled", "speed", "none_below")
    },
}


def describe(version, folder):
    port = free_port()
    with versions.Installation(version, folder, {"http": {"port": port}}).running() as installation:
        installation.start("serve")
        described = version.python(Path(__file__).with_name("describe_interface.py"), version.name)
        address = f"http://127.0.0.1:{port}/openapi.json"
        reply = wait_for(lambda: httpx.get(address), what=installation.logs, ignoring=[httpx.TransportError])
    return json.loads(described) | http_api(reply.json())


@pytest.fixture(scope="module")
def released(unpacked, tmp_path_factory):
    return describe(unpacked(versions.LAST_RELEASE), tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def promised(released, unpacked):
    manual = Manual(unpacked(versions.LAST_RELEASE).root)
    return {part: {name for name in names if manual.shows(part, name)} for part, names in released.items()}


@pytest.fixture(scope="module")
def offered(today, tmp_path_factory):
    return describe(today, tmp_path_factory.mktemp("offered"))


@pytest.mark.parametrize("part", PARTS)
def test_what_the_manual_showed_is_still_offered(released, promised, offered, part):
    unpromised = released[part].keys() - promised[part]
    breaks = PARTS[part](released[part], offered[part])
    breaks = {name: reason for name, reason in breaks.items() if name not in unpromised}
    assert set(breaks) == set(ANNOUNCED) & promised[part], json.dumps(breaks, indent=2)


def test_every_break_is_in_the_changelog():
    changelog = " ".join((versions.ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split())
    assert [words for words in ANNOUNCED.values() if words not in changelog] == []


@pytest.mark.parametrize(
    ("part", "name"),
    [
        ("commands", "lexstream review import --dry-run"),
        ("commands", "lexstream correct <2>"),
        ("settings", "settings.routes[].shadow"),
        ("variables", "LEXSTREAM_WORK__LEASE_SECONDS"),
        ("variables", "LEXSTREAM_CONFIG"),
        ("recipes", "bilstm.hidden"),
        ("library", "Subscriber(group)"),
        ("library", "Model.classify_texts"),
        ("requests", "GET /v1/results cursor"),
        ("replies", "GET /v1/results 200 application/json.next"),
        ("results", "result.review.carried_over"),
    ],
)
def test_what_the_manual_shows_counts_as_promised(promised, part, name):
    assert name in promised[part]


def test_what_the_manual_does_not_show_is_no_promise(tmp_path):
    (tmp_path / "README.md").write_text("Run `lexstream up` with `--json`. It is quiet, and needs no doctor.")
    names = ["lexstream up --json", "lexstream up --quiet", "lexstream doctor"]
    assert [name for name in names if Manual(tmp_path).shows("commands", name)] == names[:1]


def flag(annotation=int, default=1, name="--count", lowest=1):
    app = typer.Typer(add_completion=False)

    @app.command()
    def command(_: Annotated[annotation, typer.Option(name, min=lowest)] = default):
        pass

    return dict(commands(typer.main.get_command(app)))


def model(**keys):
    return fields(create_model("Model", **keys), "model")


@pytest.mark.parametrize(
    ("compare", "before", "after", "is_break"),
    [
        (input_breaks, flag(), flag(name="--number"), True),
        (input_breaks, flag(), flag(default=2), True),
        (input_breaks, flag(), flag(default=...), True),
        (input_breaks, flag(), flag(lowest=2), True),
        (input_breaks, flag(), flag(float, lowest=0), False),
        (input_breaks, model(a=float), model(a=int), True),
        (input_breaks, model(a=int), model(a=(int, Field(le=5))), True),
        (input_breaks, model(a=Literal["x", "y"]), model(a=Literal["x"]), True),
        (input_breaks, model(a=int), model(a=int, b=int), True),
        (input_breaks, model(a=Literal["x"]), model(a=Literal["x", "y"], b=(int, 0)), False),
        (output_breaks, model(a=int), model(b=int), True),
        (output_breaks, model(a=float), model(a=float | None), True),
        (output_breaks, model(a=Literal["x", "y"]), model(a=Literal["x"]), True),
        (output_breaks, model(a=Literal["x"]), model(a=Literal["x", "y"], b=int), False),
    ],
)
def test_breaks_are_found_and_additions_pass(compare, before, after, is_break):
    assert bool(compare(before, after)) == is_break


@pytest.mark.parametrize(
    ("labels", "is_whole"),
    [([{"id": "07", "kind": "new"}], True), ([{"id": "09"}], False), ([{}], False), ([], False)],
)
def test_a_record_is_whole_only_with_every_released_value(labels, is_whole):
    assert (lost({"labels": [{"id": "07"}]}, {"labels": labels}) == []) == is_whole


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_clone_without_the_release_skips_except_in_ci(tmp_path, monkeypatch, ci, outcome):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    monkeypatch.setattr(versions, "ROOT", tmp_path)
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="shallow clone") as raised:
        versions.released(tmp_path / "code")
    assert raised.type is outcome
