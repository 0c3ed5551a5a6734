"""Which versions of a model are no longer needed, and their removal from the store."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from more_itertools import map_reduce

from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.bundle import MANIFEST
from lexstream.workers.serving.registry import Registry, is_built_in, is_name
from lexstream.workers.storage.store import Entry

ABANDONED_SECONDS = 24 * 3600  # files without a manifest may belong to a version that is being added


class StoredVersion(NamedTuple):
    """A version of a model in the store, and whether it may go."""

    name: str
    version: str
    size: int  # bytes
    kept_as: str | None  # why it stays; None if it may go


def survey(
    registry: Registry, name: str, keep: int, in_use: Collection[str], only: str | None = None
) -> list[StoredVersion]:
    """The versions in the store. `in_use` are pinned by the settings; `only` is one that was asked to go."""
    files, promoted = _files(registry, name), registry.promoted(name)
    if only and only not in files:
        raise BundleError(f"The store has no version {only} of {name}. See `lexstream models list`.")
    reasons = {} if only else dict(_worth_keeping(registry, name, files, promoted, keep))
    reasons |= {version: "built in" for version in files if is_built_in(name, version)}
    reasons |= dict.fromkeys(in_use, "named in the settings") | dict.fromkeys(promoted[-1:], "current")
    return [
        StoredVersion(name, version, sum(entry.size for entry in entries), reasons.get(version))
        for version, entries in sorted(files.items())
        if only in (None, version)
    ]


def _files(registry: Registry, name: str) -> dict[str, list[Entry]]:
    within = (entry for entry in registry.store.scan(f"models/{name}/") if entry.key.count("/") > 2)
    by_folder = map_reduce(within, lambda entry: entry.key.split("/")[2])
    return {version: entries for version, entries in by_folder.items() if is_name(version)}


def _worth_keeping(
    registry: Registry, name: str, files: dict[str, list[Entry]], promoted: list[str], keep: int
) -> Iterator[tuple[str, str]]:
    earlier = [version for version in dict.fromkeys(reversed(promoted)) if version != promoted[-1]]
    yield from ((version, "a rollback leads to it") for version in earlier[:keep])
    created: dict[str, datetime] = {}
    for version in files.keys() - set(promoted):
        if all(entry.key != f"models/{name}/{version}/{MANIFEST}" for entry in files[version]):
            if max(entry.modified for entry in files[version]) > time.time() - ABANDONED_SECONDS:
                yield version, "being added"
            continue
        with suppress(BundleError):
            created[version] = registry.manifest(name, version).created
        if version not in created:
            yield version, "its manifest is damaged or newer"
    newest = sorted(created, key=lambda version: (created[version], version), reverse=True)
    yield from ((version, "a recent candidate") for version in newest[:keep])
