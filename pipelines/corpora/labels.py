"""Labels as people write them."""

import ast
import re
import unicodedata
from typing import Any

_BETWEEN_LABELS = re.compile(r"[|;\n]")
_BETWEEN_LEVELS = ">"
_LIST_IN_A_CELL = re.compile(r"""\[\s*(?:[\["'\]]|\d+\s*[,\]]).*""", re.DOTALL)


def label_paths(value: Any) -> list[tuple[str, ...]]:
    """From [["A", "B"], ["C"]], ["A > B", "C"], "A > B | C", or a cell that spells one of the lists."""
    if isinstance(value, str):
        value = _cell(value.strip())
    labels = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(map(_path, labels)))


def is_flat_list(value: Any) -> bool:
    """["A", "B"] is read as two labels, though its author may have meant one path."""
    is_list = isinstance(value, list) and len(value) > 1
    return is_list and all(isinstance(label, str) and _BETWEEN_LEVELS not in label for label in value)


def _cell(cell: str) -> Any:
    if not (_LIST_IN_A_CELL.fullmatch(cell) and cell.endswith("]")):
        return [label for label in _BETWEEN_LABELS.split(cell) if label.strip()]
    try:
        return ast.literal_eval(cell)  # JSON, or what pandas writes
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"the labels {cell[:60]!r} look like a list, but are not a valid one") from error


def _path(label: Any) -> tuple[str, ...]:
    steps = label.split(_BETWEEN_LEVELS) if isinstance(label, str) else label
    names = tuple(map(_name, steps if isinstance(steps, list | tuple) else [steps]))
    if not names or not all(names):
        raise ValueError(f"the label {label!r} has an empty level")
    return names


def _name(step: Any) -> str:
    if type(step) not in (str, int):
        raise ValueError(f"a label's name must be text or a whole number, not {step!r:.60}")
    return unicodedata.normalize("NFC", str(step).strip())
