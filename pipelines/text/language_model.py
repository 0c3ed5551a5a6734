"""Loads py3langid's model. Unpacking it takes half a second, so the arrays are kept in the user's cache.

Processes map them into memory, and so share 70 MB and read only the pages that they need.
"""

import logging
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import py3langid
from numpy.typing import NDArray
from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier
from py3langid.modelio import load_model

log = logging.getLogger(__name__)

FORMAT = 1
ARRAYS = ("weights", "priors", "languages", "moves", "rows", "outputs")  # in the order of `load_model`


@cache
def language_model() -> Any:
    """With all its languages: narrowing them copies its table into an order that is slower to read."""
    try:
        arrays = _mapped()
    except (OSError, RuntimeError, ValueError, EOFError):  # absent, or cut short
        arrays = list(map(np.asarray, load_model(MODEL_DIR / MODEL_FILE)))
        _keep(arrays)
    weights, priors, languages, moves, rows, outputs = arrays
    return LanguageIdentifier(
        weights, priors, languages.tolist(), moves.data, outputs.data, tk_row=rows.tolist()
    )


def _folder() -> Path:
    """RuntimeError for a user who has no home folder."""
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(caches, "lexstream", f"languages-{FORMAT}-{py3langid.__version__}")


def _mapped() -> list[NDArray[Any]]:
    return [np.asarray(np.load(_folder() / f"{name}.npy", mmap_mode="r")) for name in ARRAYS]


def _keep(arrays: list[NDArray[Any]]) -> None:
    """Each file is whole on the disk before it gets its name, so no reader sees a part of one."""
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
            for name, array in zip(ARRAYS, arrays, strict=True):
                with Path(scratch, name).open("wb") as file:
                    np.save(file, array)
                    file.flush()
                    os.fsync(file.fileno())
                Path(scratch, name).replace(_folder() / f"{name}.npy")
    except (OSError, RuntimeError) as error:
        log.debug("The language model is not cached, so each process unpacks it: %s", error)
