"""What a Word document or RTF shows of its lists, styles and fields (ECMA-376, 17.7, 17.9 and 17.16)."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from lexstream.pipelines.reading.markup import HIDDEN, Role, local_name
from lexstream.pipelines.reading.office.numbering import (
    LEVELS,
    ListCounter,
    ListLevel,
    first_of,
    spelled,
    whole_number,
)

MAX_INHERITANCE = 20
FIRST_NUMBERS = {
    "none": "",
    "bullet": "",
    "decimalZero": "01",
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "russianLower": "а",
    "russianUpper": "А",
}


def attribute(attributes: Mapping[str, str], name: str = "val") -> str:
    """By its local name, since Strict and Transitional documents differ in their namespaces."""
    return next((value for key, value in attributes.items() if local_name(key) == name), "")


def is_on(attributes: Mapping[str, str]) -> bool:
    return attribute(attributes) not in ("0", "false", "off")


@dataclass
class ListPlace:
    """What a paragraph or a style says of its numbering. None leaves it to the style beneath."""

    style: str | None = None
    list_id: str | None = None
    depth: int | None = None

    def note(self, name: str, attributes: Mapping[str, str]) -> None:
        if name in ("pStyle", "basedOn"):
            self.style = attribute(attributes)
        elif name == "numId":
            self.list_id = attribute(attributes)
        elif name == "ilvl":
            self.depth = whole_number(attribute(attributes))


@dataclass
class _Definition:
    """An `abstractNum`, or a `num` with what it overrides."""

    base: str = ""  # a num's abstractNum
    list_style: str = ""  # the style that holds an abstractNum's levels, if it has none itself
    levels: dict[int, ListLevel] = field(default_factory=dict)
    depths_by_style: dict[str, int] = field(default_factory=dict)
    pending_starts: dict[int, int] = field(default_factory=dict)


class WordLists:
    """Learns from numbering.xml and styles.xml through `role`, and then labels paragraphs in their order."""

    def __init__(self) -> None:
        self.styles: dict[str, ListPlace] = {}
        self.lists: dict[str, _Definition] = {}
        self.bases: dict[str, _Definition] = {}
        self.counters: dict[str, ListCounter] = defaultdict(ListCounter)
        self.title_style: ListPlace | None = None
        self._style: ListPlace | None = None
        self._definition = _Definition()
        self._depth = 0
        self._level = ListLevel()
        self._has_format = False

    def label(self, place: ListPlace) -> str:
        list_id, depth, styles = self._inherited(place)
        own = self.lists.get(list_id)
        if own is None:
            return ""
        base_id = self._base_of(own)
        base = self.bases.get(base_id) or _Definition()
        if place.depth is None:  # a level that names the style outweighs the style's own word
            linked = (known.depths_by_style.get(style) for style in styles for known in (own, base))
            depth = next((found for found in linked if found is not None), depth)
        levels = base.levels | own.levels
        # All lists of one abstractNum count together, and an overridden start applies once.
        return self.counters[base_id].next_label(levels, depth, own.pending_starts.pop(depth, None))

    def is_title(self, place: ListPlace) -> bool:
        return self.title_style is not None and self.styles.get(place.style or "") is self.title_style

    def _inherited(self, place: ListPlace) -> tuple[str, int, list[str]]:
        list_id, depth, styles = place.list_id, place.depth, list[str]()
        while place.style in self.styles and len(styles) < MAX_INHERITANCE:
            styles.append(place.style if depth is None else "")  # a stated level ends the search for one
            place = self.styles[place.style]
            list_id = place.list_id if list_id is None else list_id
            depth = place.depth if depth is None else depth
        return list_id or "", depth or 0, styles

    def _base_of(self, own: _Definition) -> str:
        style = self.styles.get(self.bases[own.base].list_style) if own.base in self.bases else None
        return self.lists.get(style.list_id or "", own).base if style else own.base

    def role(self, tag: str, attributes: Mapping[str, str]) -> Role:
        name = local_name(tag)
        if name == "style":
            self._style = self.styles[attribute(attributes, "styleId")] = ListPlace()
            return Role(rewrite=self._end_style)
        if name == "pPrChange":  # what follows in the style is its former state
            self._style = self._style and ListPlace()
        elif self._style and name == "name" and attribute(attributes) == "Title":  # only its id is translated
            self.title_style = self._style
        elif self._style:
            self._style.note(name, attributes)
        else:
            self._describe_list(name, attributes)
            self._describe_level(name, attributes)
        return HIDDEN

    def _end_style(self, _: str) -> str:
        self._style = None
        return ""

    def _describe_list(self, name: str, attributes: Mapping[str, str]) -> None:
        if name == "abstractNum":
            self._definition = self.bases[attribute(attributes, "abstractNumId")] = _Definition()
        elif name == "num":
            self._definition = self.lists[attribute(attributes, "numId")] = _Definition()
        elif name == "abstractNumId":
            self._definition.base = attribute(attributes)
        elif name == "numStyleLink":
            self._definition.list_style = attribute(attributes)
        elif name in ("lvl", "lvlOverride"):
            self._depth = min(whole_number(attribute(attributes, "ilvl")), LEVELS[-1])
            self._level, self._has_format = ListLevel(start=0), False
            if name == "lvl":
                self._definition.levels[self._depth] = self._level

    def _describe_level(self, name: str, attributes: Mapping[str, str]) -> None:
        level, value = self._level, attribute(attributes)
        if name == "start":
            level.start = whole_number(value)
        elif name == "startOverride":
            self._definition.pending_starts[self._depth] = whole_number(value)
        elif name == "lvlText":
            level.template = value
        elif name == "lvlRestart":
            level.restarts_after = whole_number(value)
        elif name == "isLgl":
            level.is_all_digits = is_on(attributes)
        elif name == "pStyle":
            self._definition.depths_by_style[value] = self._depth
        elif name == "numFmt" and not self._has_format:  # a second one is the fallback for older programs
            self._has_format = True
            level.first = first_of(attribute(attributes, "format")) or FIRST_NUMBERS.get(value, "1")


# What follows one of these is a former state, concerns only some cells, or belongs to no style.
_AFTER_STYLE = frozenset(["rPrChange", "tblStylePr", "pPrDefault", "abstractNum", "p"])


@dataclass
class _Style:
    name: str = ""
    parent: str | None = None
    hides: bool | None = None  # None leaves it to the parent


class HidingStyles:
    """Learns the styles, and then says whether text in given styles is hidden, or raised."""

    def __init__(self) -> None:
        self.styles: dict[str | None, _Style] = {}
        self.defaults: dict[str, str] = {}  # by the type of style
        self.document = _Style()
        self.has_any = False
        self.style = _Style()
        self.raising: set[str] = set()

    def open_style(self, style_id: str | None) -> None:
        """What is learnt next belongs to this style, or to none."""
        self.style = _Style(style_id or "")
        if style_id is not None:
            self.styles[style_id] = self.style

    def set_hiding(self, hides: bool) -> None:
        self.style.hides = hides
        self.has_any = True

    def learn(self, name: str, attributes: Mapping[str, str]) -> None:
        """From an element of styles.xml."""
        if name == "style":
            style_id = attribute(attributes, "styleId")
            self.open_style(style_id)
            if attribute(attributes, "default") in ("1", "true", "on"):
                self.defaults[attribute(attributes, "type")] = style_id
        elif name == "rPrDefault":
            self.style = self.document
        elif name in _AFTER_STYLE:
            self.open_style(None)
        elif name == "basedOn":
            self.style.parent = attribute(attributes)
        elif name == "vanish":
            self.set_hiding(is_on(attributes))
        elif name == "vertAlign" and attribute(attributes) == "superscript":
            self.raising.add(self.style.name)

    def hide(self, **styles: str | None) -> bool:
        """Takes a style of each type. Hiding is a toggle, so two styles that both hide cancel out."""
        if not self.has_any:
            return False
        by_default = bool(self.document.hides)
        stated = [self._stated(style or self.defaults.get(kind)) for kind, style in styles.items()]
        is_toggled = stated.count(not by_default) % 2 == 1
        return by_default != is_toggled

    def _stated(self, style_id: str | None) -> bool | None:
        for _ in range(MAX_INHERITANCE):
            style = self.styles.get(style_id)
            if style is None:
                break
            if style.hides is not None:
                return style.hides
            style_id = style.parent
        return None


CODE_CHARACTERS = 200
_LISTING = re.compile(r"\s*(?:TOC|TOA|INDEX)\b", re.IGNORECASE)
_SEQUENCE = re.compile(r"\s*(?:SEQ\s+(\S+)|AUTONUM)", re.IGNORECASE)
_RESET = re.compile(r"\\r\s*(\d+)")
_FORMAT = re.compile(r"\\\*\s*(roman|alphabetic)", re.IGNORECASE)


def is_listing(code: str) -> bool:
    """A table of contents or an index, which repeats the document's headings."""
    return _LISTING.match(code) is not None


@dataclass
class _Field:
    code: str = ""
    hides: bool = True  # until its code has ended, and for good in a listing
    result: str = ""


class WordFields:
    """The fields that are open at a point of the document. They nest, and may span paragraphs."""

    def __init__(self) -> None:
        self._open: list[_Field] = []
        self._hiding = 0
        self._sequences = Counter[str]()

    @property
    def is_hiding(self) -> bool:
        return self._hiding > 0

    def begin(self) -> None:
        self._open.append(_Field())
        self._hiding += 1

    def add_code(self, code: str) -> str:
        if self._open:
            self._open[-1].code = (self._open[-1].code + code)[:CODE_CHARACTERS]
        return ""

    def separate(self) -> None:
        if self._open and (field := self._open[-1]).hides and not is_listing(field.code):
            field.hides = False
            self._hiding -= 1

    def shown(self, text: str) -> str:
        if self._open:
            self._open[-1].result = text
        return "" if self._hiding else text

    def end(self) -> str:
        """The number of a numbering field that was saved without its result, else nothing."""
        if not self._open:
            return ""
        field = self._open.pop()
        self._hiding -= field.hides
        number = self._count(field)
        return "" if field.result or self._hiding else number

    def _count(self, field: _Field) -> str:
        sequence = _SEQUENCE.match(field.code)
        if not sequence:
            return ""
        name, reset = sequence[1] or "", _RESET.search(field.code)
        counted = whole_number(reset[1]) if reset else self._sequences[name] + ("\\c" not in field.code)
        self._sequences[name] = whole_number(field.result, counted)
        system = _FORMAT.search(field.code)
        first = system[1][0].translate(str.maketrans("rR", "iI")) if system else "1"
        return "" if "\\h" in field.code else spelled(counted, first) + ("" if name else ".")
