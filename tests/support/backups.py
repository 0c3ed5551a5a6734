"""Backing up and restoring a System's store, by the commands of docs/operations.md or their S3 calls."""

import re
import subprocess

from tests.support.environment import ROOT


def back_up(system):
    if not system.minio:
        return _run_documented(system, "# back up")
    store = system.services.store
    return {entry.key: found.data for entry in store.scan() if (found := store.get(entry.key))}


def restore(system, backup):
    if not system.minio:
        return _run_documented(system, "# restore")
    store = system.services.store
    for key in {entry.key for entry in store.scan()} - backup.keys():
        store.delete(key)
    store.map(lambda pair: store.put(*pair), list(backup.items()))
    return None


def _run_documented(system, remark):
    manual = (ROOT / "docs" / "operations.md").read_text()
    (command,) = re.findall(rf"^rsync .*{remark}.*$", manual, re.MULTILINE)
    variables = {"STORE": system.settings["store"], "BACKUP": str(system.folder / "backup")}
    status = subprocess.run(command, shell=True, env=system.env | variables, capture_output=True).returncode
    assert status in (0, 24)  # 24: a file vanished while it was being copied
