"""An OpenDocument text's list styles, and the numbers that they give (OpenDocument 1.3, 5.3 and 16.32)."""

import re
from collections import defaultdict
from dataclasses import dataclass

from lexstream.pipelines.reading.office.numbering import (
    LEVELS,
    ListCounter,
    ListLevel,
    first_of,
    whole_number,
)

MAX_INHERITANCE = 20
OUTLINE = "\0"  # the numbering of headings; no list style can have this name
_CLOSED_PLACEHOLDER = re.compile(r"(%\d)%")  # LibreOffice writes %1% for %1

Attributes = dict[str, str]
"""By their local names."""


@dataclass
class _Style:
    parent: str = ""
    list_style: str | None = None  # empty where it turns numbering off
    is_hidden: bool | None = None


@dataclass
class _OpenList:
    style: str
    counter: ListCounter
    start: int | None = None
    awaits_number: bool = False  # only an item's first paragraph has one


class OpenDocumentLists:
    """Follows the styles, which come first, and then the lists as they open and close."""

    def __init__(self) -> None:
        self.styles: dict[str, _Style] = {}
        self.levels: dict[str, dict[int, ListLevel]] = defaultdict(dict)
        self.counters_by_id: dict[str, ListCounter] = defaultdict(ListCounter)
        self.latest_by_style: dict[str, ListCounter] = defaultdict(ListCounter)
        self.open_lists: list[_OpenList] = []
        self.default = _Style()
        self._style = _Style()
        self._levels: dict[int, ListLevel] = {}

    def learn(self, name: str, attributes: Attributes) -> None:
        get = attributes.get
        if name == "style":
            self._style = self.styles[get("name", "")] = _Style(
                get("parent-style-name", ""), get("list-style-name")
            )
        elif name == "default-style":
            self._style = self.default if get("family") == "paragraph" else _Style()
        elif name == "text-properties" and "display" in attributes:
            self._style.is_hidden = attributes["display"] == "none"
        elif name in ("list-style", "outline-style"):
            self._style, self._levels = _Style(), {}
            self.levels[get("name", "")] = self._levels
            if name == "outline-style":
                self.levels[OUTLINE] = self._levels
        elif name in ("list-level-style-number", "outline-level-style"):
            depth = whole_number(get("level")) - 1
            self._levels |= {depth: _level(attributes, depth)} if depth in LEVELS else {}

    def is_hidden(self, name: str, style: str) -> bool | None:
        """Of a paragraph, heading or span. None leaves it to the text around."""
        lineage = self._lineage(style) + ([] if name == "span" else [self.default])
        return next((known.is_hidden for known in lineage if known.is_hidden is not None), None)

    def open_list(self, attributes: Attributes) -> None:
        style = attributes.get("style-name", "")
        if self.open_lists:
            outer = self.open_lists[-1]
            outer.awaits_number = False
            self.open_lists.append(_OpenList(style or outer.style, outer.counter))
            return
        if "continue-list" in attributes:
            counter = self.counters_by_id[attributes["continue-list"]]
        elif attributes.get("continue-numbering") == "true":
            counter = self.latest_by_style[style]
        else:
            counter = ListCounter()
        self.counters_by_id[attributes.get("id", "")] = self.latest_by_style[style] = counter
        self.open_lists.append(_OpenList(style, counter))

    def close_list(self, text: str) -> str:
        self.open_lists.pop()
        return text

    def open_item(self, attributes: Attributes) -> None:
        if self.open_lists:
            self.open_lists[-1].awaits_number = True
            self.open_lists[-1].start = _start(attributes)

    def label(self, name: str, attributes: Attributes) -> str:
        """Of the paragraph or heading that opens here."""
        lineage = self._lineage(attributes.get("style-name", ""))
        own_style = next((known.list_style for known in lineage if known.list_style is not None), None)
        if self.open_lists:
            current = self.open_lists[-1]
            is_numbered, current.awaits_number = current.awaits_number, False
            levels = self.levels[current.style or own_style or ""]
            return (
                current.counter.next_label(levels, len(self.open_lists) - 1, current.start)
                if is_numbered
                else ""
            )
        if name != "h" or own_style == "" or attributes.get("is-list-header") == "true":
            return ""
        depth = whole_number(attributes.get("outline-level"), 1) - 1
        return self.latest_by_style[OUTLINE].next_label(self.levels[OUTLINE], depth, _start(attributes))

    def _lineage(self, name: str) -> list[_Style]:
        lineage: list[_Style] = []
        while name in self.styles and len(lineage) < MAX_INHERITANCE:
            lineage.append(self.styles[name])
            name = lineage[-1].parent
        return lineage


def _start(attributes: Attributes) -> int | None:
    return whole_number(attributes["start-value"]) if "start-value" in attributes else None


def _level(attributes: Attributes, depth: int) -> ListLevel:
    get = attributes.get
    shown = range(max(0, depth + 1 - whole_number(get("display-levels"), 1)), depth + 1)
    template = get("num-prefix", "") + ".".join(f"%{level + 1}" for level in shown) + get("num-suffix", "")
    return ListLevel(
        _CLOSED_PLACEHOLDER.sub(r"\1", get("num-list-format", "")) or template,
        first_of(get("num-format", "")),
        whole_number(get("start-value"), 1),
    )
