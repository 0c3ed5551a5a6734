"""OpenDocument text, zipped or as one XML file, as it reads with all changes accepted."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from zipfile import ZipFile

from lexstream.pipelines.reading.markup import BREAK, HIDDEN, INLINE, Role, lines_of, local_name, raised
from lexstream.pipelines.reading.office import NOTE_MARK, labelled, without_note_marks
from lexstream.pipelines.reading.office.numbering import (
    LEVELS,
    ListCounter,
    ListLevel,
    first_of,
    whole_number,
)
from lexstream.pipelines.reading.rejections import encrypted, unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.pipelines.text.encoding import open_text

MANIFEST = "META-INF/manifest.xml"
_ROLES = {"s": Role(" "), "tab": Role(" "), "line-break": Role(BREAK), "note-citation": HIDDEN}
_UNSEEN_NAMES = """meta settings scripts master-styles forms tracked-changes annotation number ruby-text
    hidden-text hidden-paragraph binary-data desc object table-of-content alphabetical-index
    illustration-index table-index object-index user-index"""
_UNSEEN = frozenset(_UNSEEN_NAMES.split())
_OTHER_BODIES = ("spreadsheet", "presentation", "drawing", "chart", "database")


def read(source: Source) -> Draft:
    body = _Body()
    return body.draft(source.flattener.xml(source.open(), body.role).text)


def is_open_document(archive: ZipFile) -> bool:
    names = archive.namelist()
    return "encrypted-package" in names or (
        "content.xml" in names and ("styles.xml" in names or MANIFEST in names)
    )


def read_archive(archive: ZipFile, source: Source) -> Draft:
    body, text = _Body(), ""
    for name in filter(archive.namelist().__contains__, (MANIFEST, "styles.xml", "content.xml")):
        text = source.flattener.xml(open_text(archive.open(name)), body.role).text
    return body.draft(text)


class _Body:
    """Gives each element its role. Notes move to the end, and a text box follows its paragraph."""

    def __init__(self) -> None:
        self.lists = OpenDocumentLists()
        self.boxes: list[list[str]] = []  # for each open paragraph or note, the paragraphs inside it
        self.notes: list[str] = []
        self.shown: list[list[str]] = []  # for each open element that a style hides, what a span in it shows
        self.is_unseen = False

    def draft(self, text: str) -> Draft:
        return Draft(f"{text}\n{lines_of(self.notes)}" if self.notes else text)

    def role(self, tag: str, qualified: Mapping[str, str]) -> Role:
        name = local_name(tag)
        if self.is_unseen or name in _ROLES:
            return _ROLES.get(name, INLINE)
        attributes = {local_name(key): value for key, value in qualified.items()}
        if name in _UNSEEN or self._is_hidden(tag, name, attributes):
            self.is_unseen = True
            return Role(rewrite=self._end_unseen)
        if name in ("p", "h", "span"):
            is_hidden = self.lists.is_hidden(name, attributes.get("style-name", ""))
            if is_hidden:
                self.shown.append([])
                return Role(rewrite=partial(self._end_hidden, name))
            if is_hidden is False and self.shown:
                return Role(rewrite=self._end_shown)
        if name == "span" and self.lists.is_raised(attributes.get("style-name", "")):
            return Role(rewrite=raised)
        if name in ("p", "h"):
            self.boxes.append([])
            return Role(rewrite=partial(self._end_paragraph, self.lists.label(name, attributes)))
        if name == "note-body":
            self.boxes.append([])
            return Role(rewrite=self._end_note)
        if name == "list":
            self.lists.open_list(attributes)
            return Role(rewrite=self.lists.close_list)
        if name == "list-item":
            self.lists.open_item(attributes)
        elif name == "encryption-data":
            raise encrypted("OpenDocument file")
        elif name in _OTHER_BODIES and ":office:" in tag:
            raise unsupported(f"an OpenDocument {name}")
        else:
            self.lists.learn(name, attributes)
        return INLINE

    def _is_hidden(self, tag: str, name: str, attributes: dict[str, str]) -> bool:
        if name in ("note", "frame", "custom-shape"):
            return bool(self.shown)
        if name == "title":
            return ":svg" in tag  # a picture's, where the other is a field
        return name == "section" and attributes.get("display") == "none"

    def _end_unseen(self, _: str) -> str:
        self.is_unseen = False
        return ""

    def _end_shown(self, text: str) -> str:
        self.shown[-1].append(text)
        return ""

    def _end_hidden(self, name: str, _: str) -> str:
        text = "".join(self.shown.pop())
        if name == "span" or not text:
            return text
        self.boxes.append([])
        return self._end_paragraph("", text)

    def _end_paragraph(self, label: str, text: str) -> str:
        lines = "".join([labelled(label, without_note_marks(text)), BREAK, *self.boxes.pop()])
        if not self.boxes:
            return lines
        self.boxes[-1].append(lines)
        return ""

    def _end_note(self, _: str) -> str:
        self.notes += self.boxes.pop()
        return NOTE_MARK


MAX_INHERITANCE = 20
OUTLINE = "\0"  # the numbering of headings; no list style can have this name
_CLOSED_PLACEHOLDER = re.compile(r"(%\d)%")  # LibreOffice writes %1% for %1
_ABOVE_THE_LINE = re.compile("super|[1-9]")  # or a percentage, which is negative below it

Attributes = dict[str, str]
"""By their local names."""


@dataclass
class _Style:
    parent: str = ""
    list_style: str | None = None  # empty where it turns numbering off
    is_hidden: bool | None = None
    is_raised: bool = False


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
        elif name == "text-properties":
            self._style.is_hidden = attributes["display"] == "none" if "display" in attributes else None
            self._style.is_raised = _ABOVE_THE_LINE.match(get("text-position", "")) is not None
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

    def is_raised(self, style: str) -> bool:
        return any(known.is_raised for known in self._lineage(style))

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
            depth = len(self.open_lists) - 1
            return current.counter.next_label(levels, depth, current.start) if is_numbered else ""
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
