"""Installs the lowest version of each dependency that pyproject.toml allows, and runs tests on them.

    python scripts/try_lowest_versions.py [--keep PACKAGE]... [TEST]...

It fails if the bounds contradict each other, if a module cannot be imported, or if a test fails.
"""

import argparse
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
ENVIRONMENT = ROOT / ".lowest"
# Not the `dev` extra, whose larger tools would ask for newer versions of our own dependencies.
TEST_TOOLS = [
    "annif-client",
    "psutil",
    "pyoxigraph",
    "pytest",
    "pytest-timeout",
    "pyyaml",
    "schemathesis",
    "tomli-w",
    "trustme",
]
# Between them, these call every dependency.
TESTS = [
    "tests/end_to_end/test_default_routes.py",
    "tests/pipelines/corpora",
    "tests/pipelines/evaluation/test_evaluate.py",
    "tests/pipelines/models/bilstm/test_serving.py",
    "tests/pipelines/models/encoder/test_runtimes.py",
    "tests/pipelines/reading/test_published_files.py",
    "tests/pipelines/reading/test_word.py",
    "tests/workers/cli/test_classify.py",
    "tests/workers/http",
    "tests/workers/producers/test_folder_watcher.py",
    "tests/workers/retraining/test_schedule.py",
    "tests/workers/settings",
    "tests/workers/storage",
]
# Beside the lowest versions, only a Schemathesis that is too old for these two can be installed.
LEFT_OUT = "not schemathesis and not annifs_openapi_file"
IMPORT_EVERY_MODULE = """
import importlib, pkgutil, lexstream
for module in pkgutil.walk_packages(lexstream.__path__, "lexstream."):
    importlib.import_module(module.name)
"""


def lowest_versions(kept: list[str]) -> list[str]:
    """As requirements. A package in `kept` gets the version of constraints.txt."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    tested = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = [line for line in tested if line.partition("==")[0] in kept]
    for requirement in map(Requirement, project["dependencies"]):
        if requirement.name not in kept:
            (lowest,) = (bound.version for bound in requirement.specifier if bound.operator in (">=", "=="))
            pins.append(f"{requirement.name}=={lowest}")
    return pins


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--keep", action="append", default=[], help="leave a package at its tested version")
    parser.add_argument("tests", nargs="*", default=TESTS)
    options = parser.parse_args()

    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, symlinks=True, with_pip=True)
    packages = [*lowest_versions(options.keep), *TEST_TOOLS, "--editable", "."]
    steps = [
        ["-m", "pip", "install", "--quiet", "--no-compile", "--only-binary", ":all:", *packages],
        ["-c", IMPORT_EVERY_MODULE],
        ["-m", "pytest", "--quiet", "-k", LEFT_OUT, *options.tests],
    ]
    for step in steps:
        status = subprocess.run([ENVIRONMENT / "bin/python", *step], cwd=ROOT).returncode
        if status:
            sys.exit(status)


if __name__ == "__main__":
    main()
