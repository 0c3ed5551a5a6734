"""Backing up and restoring a System, by the commands as docs/administration.md prints them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from lexstream.workers.storage.private import IN_STORE
from tests.support.environment import LEXSTREAM, ROOT


def back_up(system):
    """Returns where the backup is, a place of the store's kind."""
    place = f"s3://{system.minio.new_bucket()}/monday" if system.minio else str(system.folder / "backup")
    run_documented(system, "backup", place)
    return place


def restore(system, place):
    return run_documented(system, "restore", place)


def lose_store(system):
    """With its inbox, unless that lies elsewhere."""
    store = system.services.store
    if system.minio:
        store.map(store.delete, [entry.key for entry in store.scan()])
        return
    for path in (store.root / name for name in IN_STORE):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def run_documented(system, name, place):
    manual = (ROOT / "docs" / "administration.md").read_text()
    (command,) = re.findall(rf"^lexstream {name} .*$", manual, re.MULTILINE)
    variables = {"BACKUP": place, "PATH": f"{Path(LEXSTREAM).parent}{os.pathsep}{system.env['PATH']}"}
    done = subprocess.run(
        command, shell=True, env=system.env | variables, cwd=system.folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
