"""Classifies legislation.

    import lexstream

    for label in lexstream.classify("act.pdf").labels:
        print(label.id, label.path, label.score)

Only the names in `__all__` are an interface. The engine is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lexstream._classifying import Model, classify, diff, extract
    from lexstream._subscribing import Subscriber
    from lexstream.pipelines.errors import LexstreamError, RejectedError
    from lexstream.schemas.redlines import Diff
    from lexstream.schemas.results import Label, Result

__all__ = [
    "Diff",
    "Label",
    "LexstreamError",
    "Model",
    "RejectedError",
    "Result",
    "Subscriber",
    "classify",
    "diff",
    "extract",
]

_MODULES = {
    **dict.fromkeys(["Model", "classify", "diff", "extract"], "lexstream._classifying"),
    "Diff": "lexstream.schemas.redlines",
    "Subscriber": "lexstream._subscribing",
    **dict.fromkeys(["LexstreamError", "RejectedError"], "lexstream.pipelines.errors"),
    **dict.fromkeys(["Label", "Result"], "lexstream.schemas.results"),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'lexstream' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
