"""Puts a finished bundle in its place, and nothing else out of it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.bundle import MANIFEST, Bundle


@contextmanager
def scratch_folder(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out` for one run at a time. A run that fails leaves it for the next."""
    _check_replaceable(out)
    folder = out.with_name(f".{out.name}.training")
    lock = FileLock(folder / "lock", blocking=False)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # checkpoints hold what was learnt from the texts
        lock.acquire()
    except Timeout as error:
        raise BundleError(f"Another training is writing {out}.") from error
    except OSError as error:
        raise BundleError(f"Cannot write beside {out}: {error.strerror}.") from error
    try:
        yield folder
        shutil.rmtree(folder)
    finally:
        lock.release()


def publish(finished: Path, out: Path) -> None:
    _check_replaceable(out)  # again, since training takes long
    for path in finished.rglob("*"):
        if path.is_file():
            shutil.copymode(finished / MANIFEST, path)  # safetensors makes files that only their owner reads
    if out.exists():
        replaced = finished.with_name("replaced")
        shutil.rmtree(replaced, ignore_errors=True)
        out.rename(replaced)
    finished.rename(out)


def _check_replaceable(out: Path) -> None:
    if out.is_mount() or out == Path.cwd():
        raise BundleError(f"A bundle cannot take the place of {out}. Name a new folder inside it.")
    if out.exists() and not (out.is_dir() and _holds_only_a_bundle(out)):
        raise BundleError(f"{out} exists and is not a bundle, or holds other files too. Name a new folder.")


def _holds_only_a_bundle(folder: Path) -> bool:
    if not any(folder.iterdir()):
        return True
    try:
        listed = {MANIFEST, *Bundle.open(folder).manifest.checksums}
    except BundleError:
        return False
    return all(path.is_dir() or path.relative_to(folder).as_posix() in listed for path in folder.rglob("*"))
