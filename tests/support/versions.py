"""Copies of a bundle under other versions."""

import json
import shutil
from datetime import timedelta

from pipelines.models.bundle import Bundle


def as_version(bundle, folder, version, days_later=0):
    created = bundle.manifest.created + timedelta(days_later)
    manifest = bundle.manifest.model_dump(mode="json") | {"version": version, "created": created.isoformat()}
    copy = shutil.copytree(bundle.folder, folder / version)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    return Bundle.open(copy)
