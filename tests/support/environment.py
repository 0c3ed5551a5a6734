"""What a test needs from the machine. Whatever is absent skips the test for a user and fails it in CI."""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
LEXSTREAM = str(Path(sys.executable).with_name("lexstream"))
SERVICES = Path(os.environ.get("SERVICES_PREFIX", ROOT / ".services"))
OFFLINE_AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testkey",
    "AWS_SECRET_ACCESS_KEY": "testsecret123",
    "AWS_DEFAULT_REGION": "us-east-1",
}


def missing(what) -> NoReturn:
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def shared(relative):
    """A path under ../shared, such as `data/corpora/eu_acts.jsonl.gz`."""
    path = SHARED / relative
    return path if path.exists() else missing(f"../shared/{relative}")


def program(name):
    return shutil.which(name) or shutil.which(name, path=SERVICES / "bin") or missing(f"the program {name}")
