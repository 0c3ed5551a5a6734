"""Errors whose message is meant for the user. The type decides what a worker does next."""

from collections.abc import Iterable, Mapping
from typing import Any


def problems(errors: Iterable[Mapping[str, Any]], depth: int | None = None) -> list[str]:
    """Words pydantic's `errors()` as "key: cause". No input is quoted, since it may be a password.

    With `depth`, a nested key is cut to so many steps.
    """
    worded = []
    for error in errors:
        key = ".".join(map(str, error["loc"][:depth]))
        is_unknown = error["type"] == "extra_forbidden"
        cause = "unknown key" if is_unknown else error["msg"].removeprefix("Value error, ")
        worded.append(f"{key}: {cause}" if key else cause)
    return worded


class LexstreamError(Exception):
    """The base of lexstream's own errors, which are printed without a traceback."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickled without `__init__`, whose arguments differ from `args` in some kinds."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class RejectedError(LexstreamError):
    """The document itself is at fault, so trying again cannot help."""

    def __init__(self, code: str, message: str) -> None:
        from lexstream.schemas.documents import Notice  # here, so that `--help` needs no pydantic

        super().__init__(message)
        self.notice = Notice(code=code, message=message)


class NeedsOcrError(LexstreamError):
    """The document has pages that only OCR can read, and the caller offered none."""


class CorpusError(LexstreamError):
    """A corpus cannot be read or trained on."""


class RecipeError(LexstreamError):
    """A recipe is unknown or invalid."""


class BundleError(LexstreamError):
    """A bundle cannot be found, used or written."""


class GpuError(BundleError):
    """The model cannot run, since the GPU is missing or failing."""


class NewerBundleError(BundleError):
    """A later lexstream wrote the bundle."""

    def __init__(self, origin: object, cause: str) -> None:
        super().__init__(f"The bundle {origin} has a newer format ({cause}). Upgrade lexstream to use it.")


class DamagedBundleError(BundleError):
    """The bundle's files are not as they were written."""

    def __init__(self, origin: object, cause: str) -> None:
        super().__init__(f"The bundle {origin} is corrupt: {cause}.")
