"""Automatic numbering: from a list's levels and a paragraph's place in it to "Article 2" or "(iv)"."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

MAX_LABEL_CHARACTERS = 100
LEVELS = range(9)
_PLACEHOLDER = re.compile(r"%([1-9])")
_ALPHABETS = {"a": "abcdefghijklmnopqrstuvwxyz", "а": "абвгдежзиклмнопрстуфхцчшщыэюя"}
_GREEK_UNITS = ["", "α", "β", "γ", "δ", "ε", "στ", "ζ", "η", "θ"]
_GREEK_TENS = ["", "ι", "κ", "λ", "μ", "ν", "ξ", "ο", "π", "ϟ"]
_ROMAN_DIGITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
_ROMAN_PLACES = [str.maketrans("ivx", letters) for letters in ("ivx", "xlc", "cdm", "mmm")]


@dataclass
class ListLevel:
    """How one level of a list counts and shows its numbers."""

    template: str = ""  # "%1.%2" stands for the numbers of the first two levels
    first: str = "1"  # how it spells one: 1, 01, a, A, i, I, α or а. Empty for no number.
    start: int = 1
    restarts_after: int = len(LEVELS)  # how many of the top levels make it start again
    is_all_digits: bool = False  # Word's "legal" numbering: 2.1 under Article II


class ListCounter:
    """Where one list has got to."""

    def __init__(self) -> None:
        self.values: dict[int, int] = {}

    def next_label(self, levels: Mapping[int, ListLevel], depth: int, start: int | None = None) -> str:
        """The label of the next paragraph at that depth, from 0. `start` sets its number."""
        level = levels.get(depth)
        if level is None:
            return ""
        if start is None:
            start = self.values[depth] + 1 if depth in self.values else level.start
        self.values[depth] = start
        for other_depth, other in levels.items():
            if other_depth < depth:
                self.values.setdefault(other_depth, other.start)
            elif other_depth > depth and depth < other.restarts_after:
                self.values.pop(other_depth, None)

        def number(placeholder: re.Match[str]) -> str:
            shown = int(placeholder[1]) - 1
            first = levels[shown].first if shown in levels and shown in self.values else ""
            return spelled(self.values.get(shown, 0), "1" if first and level.is_all_digits else first)

        return _PLACEHOLDER.sub(number, level.template[:MAX_LABEL_CHARACTERS])[:MAX_LABEL_CHARACTERS]


def spelled(number: int, first: str) -> str:
    """The number in the system that spells one as `first`. Digits stand in for any other system."""
    system = first.lower()
    if not system:
        return ""
    if system == "i" and 0 < number < 4000:
        digits = zip(reversed(str(number)), _ROMAN_PLACES, strict=False)
        text = "".join(reversed([_ROMAN_DIGITS[int(digit)].translate(place) for digit, place in digits]))
    elif system == "α" and 0 < number < 100:
        text = _GREEK_TENS[number // 10] + _GREEK_UNITS[number % 10]
    elif system in _ALPHABETS and 0 < number < 800:
        laps, place = divmod(number - 1, len(_ALPHABETS[system]))
        text = _ALPHABETS[system][place] * (laps + 1)  # after z come aa and bb
    else:
        text = str(number).zfill(len(system) if system.isdigit() else 0)
    return text.upper() if first.isupper() else text


def first_of(series: str) -> str:
    """The first of a series that a file gives by example, such as "α, β, γ, ..."."""
    return series.partition(",")[0].strip()[:5]


def whole_number(text: str | None, default: int = 0) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else default
