"""Models under `models/` in the store: immutable versions, and one pointer a name to the current one.

models/<name>/<version>/   a bundle; its manifest is written last
models/<name>/current.json the promoted versions, oldest first, and the pruned ones

A process that finds a promoted version damaged says so at `damaged/models/<name>/<version>`, for the others.
"""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

from more_itertools import rstrip, unique_justseen
from pydantic import BaseModel, Field, TypeAdapter

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import BundleError, DamagedBundleError, NewerBundleError
from lexstream.pipelines.models.bundle import BUILT_IN, MANIFEST, Bundle, parse_manifest
from lexstream.schemas.documents import Document
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.recipe import ModelName
from lexstream.workers.errors import AccessRefusedError, ObjectRefusedError
from lexstream.workers.storage.private import make_folder
from lexstream.workers.storage.records import DAMAGED, Records
from lexstream.workers.storage.store import Put, Store

log = logging.getLogger(__name__)

NAME = TypeAdapter[str](ModelName)
CACHED_VERSIONS = 3  # of the promoted ones, counting back from the current


class SupersededError(BundleError):
    """Someone else has changed the current version meanwhile."""


class StoredBundleError(BundleError):
    """The store's copy of a promoted version is damaged or refused."""


class Pointer(BaseModel):
    """Which version of a model is current, and which came before it."""

    format_version: int = 1
    promoted: list[ModelName] = []
    # The versions that were deleted, each with the label ids on which it differed from the current one.
    pruned: dict[str, list[str]] = Field({}, exclude_if=lambda pruned: not pruned)

    def forget(self, version: str) -> None:
        self.promoted = list(unique_justseen(each for each in self.promoted if each != version))


class Registry:
    """Adds, fetches, promotes and removes the versions of models."""

    def __init__(self, store: Store, cache: Path) -> None:
        self.store, self.cache, self.pointers = store, cache, Records(store, Pointer)
        self.pinned: set[tuple[str, str]] = set()  # names and versions that stay cached, promoted or not

    def versions(self) -> dict[str, list[str]]:
        """The versions of each model, built-in ones included."""
        found = {name: {_built_in(name).version} for name in _built_in_names()}
        for entry in self.store.scan("models/"):
            match entry.key.split("/"):
                case [_, name, version, "manifest.json"] if is_name(name) and is_name(version):
                    found.setdefault(name, set()).add(version)
        return {name: sorted(versions) for name, versions in sorted(found.items())}

    def promoted(self, name: str) -> list[str]:
        """The versions that a rollback leads back through. The last one is current."""
        return self._pointer(name)[0]

    def current(self, name: str) -> str:
        promoted = self.promoted(name)
        if promoted:
            return promoted[-1]
        raise BundleError(f"No model is named {name!r} and promoted. See `lexstream models list`.")

    def pruned(self, name: str) -> dict[str, list[str]]:
        return (self.pointers.get(_pointer_key(name)) or Pointer()).pruned

    def varying_ids(self, name: str) -> set[str]:
        """The label ids that a version lacks or uses otherwise than another, pruned versions included."""
        pruned = {label_id for ids in self.pruned(name).values() for label_id in ids}
        return pruned | self._differing_ids(name, self.versions().get(name, []))

    def _differing_ids(self, name: str, versions: list[str]) -> set[str]:
        labels = []
        for version in versions:
            with suppress(BundleError):
                nodes = self.manifest(name, version).taxonomy.nodes
                labels.append({(node.id, node.name) for node in nodes})
        return {label_id for each in labels[1:] for label_id, _ in each ^ labels[0]}

    def manifest(self, name: str, version: str) -> Manifest:
        if is_built_in(name, version):
            return _built_in(name)
        return _parse(self._manifest_bytes(name, version), name, version)

    def open(self, name: str, version: str) -> Bundle:
        """Fetches the bundle on first use, and verifies it."""
        if is_built_in(name, version):
            return Bundle.checked(BUILT_IN / name, _built_in(name))
        folder = self.cache / _path(name, version)
        with suppress(BundleError):
            return Bundle.open(folder)
        from filelock import FileLock  # slow to import, and only a download needs it

        make_folder(folder.parent)
        with FileLock(folder.parent / ".lock"):  # one download for all of a machine's processes
            with suppress(BundleError):
                return Bundle.open(folder)
            self._prune(name)
            shutil.rmtree(folder, ignore_errors=True)
            with self._reporting_damage(name, version), self._fetched(name, version, folder.parent) as bundle:
                return Bundle(bundle.folder.rename(folder), bundle.manifest)

    def mend(self, name: str, version: str) -> None:
        """If another process has found the store's copy damaged, replaces it by ours, or refuses it too.

        To go on with a cached copy would pin work to a version that the next stage cannot get.
        """
        if is_built_in(name, version) or not self.store.get(_damage_key(name, version)):
            return
        try:
            self.add(self.open(name, version))
        except AccessRefusedError as error:
            raise StoredBundleError(f"The store's copy of {name} {version} is damaged. {error}") from error
        log.warning("Mended the store's copy of %s %s from this machine's cache", name, version)

    def add(self, bundle: Bundle) -> None:
        """Adding the same bundle again mends a damaged copy."""
        name, version = bundle.manifest.name, bundle.manifest.version
        prefix, manifest = _prefix(name, version), (bundle.folder / MANIFEST).read_bytes()
        stored = self.store.get(prefix + MANIFEST)
        if stored is None or stored.data == manifest or _is_damaged(stored.data):
            for file in bundle.manifest.checksums:
                self.store.upload(prefix + file, bundle.folder / file)
            self.store.put_if(
                [Put(prefix + MANIFEST, manifest, stored.entry.fingerprint if stored else None)]
            )
        if self._manifest_bytes(name, version) != manifest:
            raise BundleError(
                f"The registry holds another bundle as {name} {version}. Versions never change."
            )
        if self.store.get(_damage_key(name, version)):
            self.store.delete(_damage_key(name, version))

    def promote(self, name: str, version: str, *, replacing: str | None = None) -> None:
        """With `replacing`, only if that version is still the current one."""
        self._try_out(name, version)
        while True:
            promoted, fingerprint = self._pointer(name, mending=not replacing)
            if promoted[-1:] == [version]:
                return
            if replacing and promoted[-1:] != [replacing]:
                raise SupersededError(f"{name} {replacing} is no longer the current version.")
            if any(is_built_in(name, each) for each in (*promoted[-1:], version)):
                self.add(Bundle.open(BUILT_IN / name))  # the pointer outlasts an upgrade of the package
            if self._point(name, [*promoted, version], fingerprint):
                break
        if not self.store.get(_prefix(name, version) + MANIFEST, max_bytes=0):  # see `remove`
            self.pointers.update(_pointer_key(name), lambda pointer: pointer.forget(version))
            raise SupersededError(f"{name} {version} was pruned meanwhile.")

    def remove(self, name: str, version: str) -> bool:
        """Deletes a version, unless it is the current one.

        A promotion writes the pointer and then looks for the manifest. This goes the other way round, so
        if they race, at least one of them sees the other.
        """
        prefix = _prefix(name, version)
        if not self._forget(name, version):
            return False
        manifest = self.store.get(prefix + MANIFEST)
        if manifest and self.pointers.get(_pointer_key(name)):  # by this a filter is told from a misspelt one
            ids = sorted(self._differing_ids(name, [*self.promoted(name)[-1:], version]))
            self.pointers.update(_pointer_key(name), lambda pointer: pointer.pruned.update({version: ids}))
        self.store.delete(prefix + MANIFEST)
        if manifest and version in self.promoted(name):
            self.store.put(prefix + MANIFEST, manifest.data)
            return False
        self.store.map(self.store.delete, [entry.key for entry in self.store.scan(prefix)])
        shutil.rmtree(self.cache / name / version, ignore_errors=True)
        return True

    def _forget(self, name: str, version: str) -> bool:
        """Takes a version out of those that a rollback leads through. False if it is current."""
        while True:
            promoted, fingerprint = self._pointer(name)
            if promoted[-1:] == [version]:
                return False
            pointer = Pointer(promoted=promoted)
            pointer.forget(version)
            if version not in promoted or self._point(name, pointer.promoted, fingerprint):
                return True

    def rollback(self, name: str, to: str | None = None, check: Callable[[str], None] | None = None) -> str:
        """Makes the version before the current one current, or an earlier one, and returns it.

        `check` is given that version first, and may refuse it by raising.
        """
        self.current(name)
        promoted, fingerprint = self._pointer(name)
        earlier = list(rstrip(promoted[:-1], lambda version: to not in (None, version)))
        if not earlier:
            raise BundleError(f"{name} has no earlier version {to + ' ' if to else ''}to go back to.")
        if check:
            check(earlier[-1])
        self._try_out(name, earlier[-1])
        # Never tried again: after a write whose reply was lost, that would go back two versions.
        if not self._point(name, earlier, fingerprint) and self.promoted(name) != earlier:
            raise SupersededError(f"{name} {promoted[-1]} is no longer the current version.")
        return earlier[-1]

    def _try_out(self, name: str, version: str) -> None:
        """Checks the store's copy, which is what other machines will get, and not our cache."""
        if is_built_in(name, version):
            return
        make_folder(self.cache)
        with self._fetched(name, version, self.cache) as bundle:
            try:
                Classifier(bundle).classify([Document(text=name, language=bundle.manifest.languages[0])])
            except Exception as error:
                raise BundleError(f"The bundle {name} {version} does not work: {error}") from error

    @contextmanager
    def _reporting_damage(self, name: str, version: str) -> Iterator[None]:
        try:
            yield
        except (BundleError, ObjectRefusedError) as error:
            if isinstance(error, NewerBundleError) or version not in self.promoted(name):
                raise
            with suppress(AccessRefusedError):  # a command may have the right to read only
                self.store.put(_damage_key(name, version), str(error).encode(errors="backslashreplace"))
            raise StoredBundleError(str(error)) from error

    @contextmanager
    def _fetched(self, name: str, version: str, parent: Path) -> Iterator[Bundle]:
        """A verified copy, in a temporary folder under `parent`."""
        manifest, prefix = self._manifest_bytes(name, version), _prefix(name, version)
        files = _parse(manifest, name, version).checksums
        stored = {entry.key.removeprefix(prefix) for entry in self.store.scan(prefix)}
        with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
            folder = Path(scratch, version)
            folder.mkdir()
            (folder / MANIFEST).write_bytes(manifest)
            for file in stored.intersection(files):
                self.store.download(prefix + file, folder / file)
            try:
                bundle = Bundle.open(folder)
            except BundleError as error:
                raise BundleError(str(error).replace(str(folder), self.store.location + prefix)) from error
            yield bundle

    def _prune(self, name: str) -> None:
        kept = {".lock", *self.promoted(name)[-CACHED_VERSIONS:]}
        for folder in (self.cache / name).iterdir():
            if folder.name not in kept and (name, folder.name) not in self.pinned:
                shutil.rmtree(folder, ignore_errors=True)

    def _pointer(self, name: str, *, mending: bool = False) -> tuple[list[str], str | None]:
        """Which version a damaged pointer named is not guessed, since that would change labels unseen."""
        found = self.pointers.read(_pointer_key(name))
        if found.is_damaged and not mending:
            raise BundleError(f"The pointer to {name}'s current version is damaged. Promote a version.")
        if found.entry:
            return found.content.promoted if found.content else [], found.fingerprint
        return [_built_in(name).version] if name in _built_in_names() else [], None

    def _point(self, name: str, promoted: list[str], replaces: str | None) -> bool:
        pointer = Pointer(promoted=promoted, pruned=self.pruned(name))
        return self.pointers.put_if(_pointer_key(name), pointer, replaces)

    def _manifest_bytes(self, name: str, version: str) -> bytes:
        stored = self.store.get(_prefix(name, version) + MANIFEST)
        if stored:
            return stored.data
        raise BundleError(f"The registry has no version {version} of {name}. See `lexstream models list`.")


def is_name(text: str) -> bool:
    try:
        return bool(NAME.validate_python(text))
    except ValueError:
        return False


@lru_cache(256)  # asked for every document
def split_version(reference: str) -> tuple[str, str | None]:
    """`name@version` as its two parts. Any other reference has no version."""
    name, _, version = reference.partition("@")
    return (name, version) if is_name(name) and is_name(version) else (reference, None)


def _path(*names: str) -> str:
    for name in names:
        if not is_name(name):
            raise BundleError(f"{name!r} is not a model's name or version.")
    return "/".join(names)


def _prefix(name: str, version: str) -> str:
    return f"models/{_path(name, version)}/"


def _pointer_key(name: str) -> str:
    return f"models/{_path(name)}/current.json"


def _damage_key(name: str, version: str) -> str:
    return f"{DAMAGED}models/{_path(name, version)}"


def _is_damaged(manifest: bytes) -> bool:
    try:
        parse_manifest(manifest, MANIFEST)
    except BundleError as error:
        return isinstance(error, DamagedBundleError)
    return False


def _parse(data: bytes, name: str, version: str) -> Manifest:
    """Work in flight names a model as its manifest does, so a renamed folder would not be found."""
    manifest = parse_manifest(data, f"{name} {version}")
    if (manifest.name, manifest.version) != (name, version):
        raise BundleError(
            f"The bundle {name} {version} is really {manifest.name} {manifest.version}. "
            "Add bundles with `lexstream models add`."
        )
    return manifest


@cache
def _built_in_names() -> list[str]:
    return [file.parent.name for file in BUILT_IN.glob(f"*/{MANIFEST}")]


@cache
def _built_in(name: str) -> Manifest:
    """One at a time, so that a large model slows no command that does not use it."""
    return parse_manifest((BUILT_IN / name / MANIFEST).read_bytes(), name)


def built_in_version(name: str) -> str | None:
    return _built_in(name).version if name in _built_in_names() else None


def is_built_in(name: str, version: str) -> bool:
    return built_in_version(name) == version
