"""Keeps what lexstream writes on this machine from the machine's other users."""

from pathlib import Path


def make_folder(folder: Path, mode: int = 0o700) -> None:
    """Each missing step gets the mode, where `mkdir(parents=True)` gives it only to the last."""
    if folder.is_dir():
        return
    make_folder(folder.parent, mode)
    folder.mkdir(mode, exist_ok=True)
