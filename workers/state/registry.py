"""Models under `models/` in the store: immutable versions, and one pointer a name to the current one.

models/<name>/<version>/   a bundle; its manifest is written last
models/<name>/current.json the promoted versions, oldest first
"""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from pipelines.errors import BundleError
from pipelines.models.bundle import BUILT_IN, MANIFEST, Bundle, parse_manifest
from schemas.manifest import Manifest
from schemas.recipe import ModelName
from workers.state.store import Put, Store

NAME = TypeAdapter[str](ModelName)


class Pointer(BaseModel):
    format_version: int = 1
    promoted: list[str] = []


class Registry:
    def __init__(self, store: Store, cache: Path) -> None:
        self.store = store
        self.cache = cache

    def versions(self) -> dict[str, list[str]]:
        """The versions of each model, built-in ones included."""
        found = {
            manifest.name: {manifest.version} for manifest in map(_built_in, _built_in_names()) if manifest
        }
        for entry in self.store.scan("models/"):
            match entry.key.split("/"):
                case [_, name, version, "manifest.json"]:
                    found.setdefault(name, set()).add(version)
        return {name: sorted(versions) for name, versions in sorted(found.items())}

    def promoted(self, name: str) -> list[str]:
        """The versions that have served under a name. The last one is current."""
        return self._pointer(name)[0].promoted

    def manifest(self, name: str, version: str) -> Manifest:
        built_in = _built_in(name)
        if built_in and built_in.version == version:
            return built_in
        return parse_manifest(self._manifest_bytes(name, version), f"{name} {version}")

    def open(self, name: str, version: str) -> Bundle:
        """Fetches the bundle on first use, and verifies it."""
        built_in = _built_in(name)
        if built_in and built_in.version == version:
            return Bundle.open(BUILT_IN / name)
        folder = self.cache / _path(name, version)
        with suppress(BundleError):
            return Bundle.open(folder)
        self._fetch(name, version, folder)
        return Bundle.open(folder)

    def add(self, bundle: Bundle) -> None:
        name, version = bundle.manifest.name, bundle.manifest.version
        prefix, manifest = f"models/{_path(name, version)}/", (bundle.folder / MANIFEST).read_bytes()
        if self.store.get(prefix + MANIFEST) is None:
            for file in bundle.manifest.checksums:
                self.store.upload(prefix + file, bundle.folder / file)
            self.store.put_if([Put(prefix + MANIFEST, manifest, None)])
        if self._manifest_bytes(name, version) != manifest:
            raise BundleError(
                f"The registry holds another bundle as {name} {version}. Versions never change."
            )

    def promote(self, name: str, version: str, *, replacing: str | None = None) -> None:
        """With `replacing`, only if that version is still the current one."""
        self.open(name, version)
        if _built_in(name):  # keep it for a rollback after the package has been upgraded
            self.add(Bundle.open(BUILT_IN / name))

        def append(promoted: list[str]) -> list[str]:
            if replacing and promoted[-1:] != [replacing]:
                raise BundleError(f"{name} {replacing} is no longer the current version.")
            return promoted if promoted[-1:] == [version] else [*promoted, version]

        self._update(name, append)

    def rollback(self, name: str) -> str:
        """Makes the version before the current one current, and returns it."""

        def pop(promoted: list[str]) -> list[str]:
            if len(promoted) < 2:
                raise BundleError(f"{name} has no earlier version to go back to.")
            self.open(name, promoted[-2])
            return promoted[:-1]

        return self._update(name, pop)[-1]

    def _update(self, name: str, change: Callable[[list[str]], list[str]]) -> list[str]:
        while True:
            pointer, fingerprint = self._pointer(name)
            changed = Pointer(promoted=change(pointer.promoted))
            if self.store.put_if([Put(_pointer_key(name), changed.model_dump_json().encode(), fingerprint)])[
                0
            ]:
                return changed.promoted

    def _pointer(self, name: str) -> tuple[Pointer, str | None]:
        if stored := self.store.get(_pointer_key(name)):
            try:
                return Pointer.model_validate_json(stored.data), stored.entry.fingerprint
            except ValueError as error:
                raise BundleError(f"{self.store.location}{stored.entry.key} is corrupt.") from error
        built_in = _built_in(name)
        return Pointer(promoted=[built_in.version] if built_in else []), None

    def _manifest_bytes(self, name: str, version: str) -> bytes:
        stored = self.store.get(f"models/{_path(name, version)}/{MANIFEST}")
        if stored is None:
            raise BundleError(
                f"The registry has no version {version} of {name}. See `lexstream models list`."
            )
        return stored.data

    def _fetch(self, name: str, version: str, folder: Path) -> None:
        manifest, prefix = self._manifest_bytes(name, version), f"models/{_path(name, version)}/"
        files = parse_manifest(manifest, f"{name} {version}").checksums
        if absent := {prefix + file for file in files} - {entry.key for entry in self.store.scan(prefix)}:
            raise BundleError(f"The bundle {name} {version} is corrupt: {min(absent)} is missing.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            staged = Path(scratch, version)
            for file in files:
                self.store.download(prefix + file, staged / file)
            (staged / MANIFEST).write_bytes(manifest)
            Bundle.open(staged)
            try:
                Bundle.open(folder)  # another process may have been quicker, and be reading it
            except BundleError:
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):
                    staged.rename(folder)


def is_name(text: str) -> bool:
    try:
        return bool(NAME.validate_python(text))
    except ValueError:
        return False


def _path(*names: str) -> str:
    for name in names:
        if not is_name(name):
            raise BundleError(f"{name!r} is not a model's name or version.")
    return "/".join(names)


def _pointer_key(name: str) -> str:
    return f"models/{_path(name)}/current.json"


def _built_in_names() -> list[str]:
    return [manifest.parent.name for manifest in BUILT_IN.glob(f"*/{MANIFEST}")]


@cache
def _built_in(name: str) -> Manifest | None:
    return (
        parse_manifest((BUILT_IN / name / MANIFEST).read_bytes(), name) if name in _built_in_names() else None
    )
