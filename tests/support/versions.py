"""Versions of the toy model `laws`, and commands run in the test's process."""

import json
import shutil
from datetime import timedelta

from typer.testing import CliRunner

from lexstream.pipelines.models.bundle import Bundle
from lexstream.workers.cli.app import app
from tests.support.retraining import MODEL, train_weak
from tests.support.toy_directory import text_about, train_toy


def as_version(bundle, folder, version, days_later=0):
    created = bundle.manifest.created + timedelta(days_later)
    manifest = bundle.manifest.model_dump(mode="json") | {"version": version, "created": created.isoformat()}
    copy = shutil.copytree(bundle.folder, folder / version)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    return Bundle.open(copy)


def two_versions(folder):
    """v1 takes air for rail, and v2 does not."""
    weak, good = train_weak(folder / "weak"), train_toy(folder / "good", name=MODEL)
    return as_version(weak, folder, "v1", 1), as_version(good, folder, "v2", 2)


def act(path, seed=0):
    return f"The {text_about(path, seed=seed)}."


def run(*arguments, status=0):
    done = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done
