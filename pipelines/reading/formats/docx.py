"""Word documents, as they read with all changes accepted. Headers, footers and comments stay unread."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote
from zipfile import ZipFile

from lexstream.pipelines.reading.formats import wrappers
from lexstream.pipelines.reading.markup import BREAK, INLINE, Dialect, Role, local_name, raised
from lexstream.pipelines.reading.office import NOTE_MARK, labelled, without_note_marks
from lexstream.pipelines.reading.office.numbering import whole_number
from lexstream.pipelines.reading.office.word import (
    HidingStyles,
    ListPlace,
    WordFields,
    WordLists,
    attribute,
    is_on,
)
from lexstream.pipelines.reading.rejections import corrupt
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.pipelines.reading.titles import MAIN_HEADING
from lexstream.pipelines.reading.typography import HEADING_LINES, headings_by_type
from lexstream.pipelines.text.encoding import open_text
from lexstream.schemas.documents import Notice

_BODY = re.compile(r"word/document\d*\.xml")
_CHARACTERS = {"br": BREAK, "cr": BREAK, "tab": " ", "ptab": " ", "noBreakHyphen": "-"}
_UNSEEN = frozenset(
    [
        *("del", "moveFrom", "pPrChange", "rPrChange", "tblPrChange"),
        *("Fallback", "rt"),  # a text box again for older programs; a guide to pronunciation
        *("tabs", "sectPr", "fldData", "binData"),
        *("hdr", "ftr", "comments", "glossaryDocument", "styles"),  # in a document saved as one XML file
    ]
)


def read(source: Source) -> Draft:
    """A document saved as one XML file."""
    body = _Body(lambda _: "")
    source.flattener.xml(source.open(), body.learn)
    return Draft(body.checked(source.flattener.xml(source.open(), body.role).text))


def body_part(archive: ZipFile) -> str | None:
    return next(filter(_BODY.fullmatch, archive.namelist()), None)


def read_archive(archive: ZipFile, source: Source) -> Draft:
    package = _Package(archive, source)
    body = _Body(package.chunk)
    for kind in ("styles", "numbering"):
        package.text_of(package.part_for(kind), body.learn)
    parts = [package.body, package.part_for("footnotes"), package.part_for("endnotes")]
    text = "\n".join(filter(None, [package.text_of(name, body.role) for name in parts]))
    emphasis = MAIN_HEADING / max(1, len(body.titles))  # the style may be on each part
    headings = headings_by_type(body.types) | dict.fromkeys(body.titles[:3], emphasis)
    return Draft(body.checked(text), headings=headings, warnings=package.warnings)


class _Package:
    """The files of the archive, found through the body's relationships."""

    def __init__(self, archive: ZipFile, source: Source) -> None:
        self.archive, self.source = archive, source
        self.names = {name.lower(): name for name in archive.namelist()}
        self.body = (body_part(archive) or "").lower()
        self.by_id: dict[str, str] = {}
        self.by_kind: dict[str, str] = {}
        self.warnings: list[Notice] = []
        self.text_of(f"word/_rels/{posixpath.basename(self.body)}.rels", self._relate)

    def part_for(self, kind: str) -> str:
        return self.by_kind.get(kind, f"word/{kind}.xml")

    def text_of(self, part: str, dialect: Dialect) -> str:
        if part not in self.names:
            return ""
        return self.source.flattener.xml(open_text(self.archive.open(self.names[part])), dialect).text

    def chunk(self, relationship: str) -> str:
        """The text of an `altChunk`: a file in another format, which Word merges in when it opens."""
        name = self.names.get(self.by_id.get(relationship, ""))
        if name is None:
            raise corrupt("Word document", "a file that it embeds is missing")
        wrappers.count_file(self.source)
        wrappers.count_unpacked(self.source, self.archive.getinfo(name).file_size)  # it may be used again
        draft = wrappers.read_inside(self.source, wrappers.unzipped(self.archive, name))
        self.warnings += [warning for warning in draft.warnings if warning not in self.warnings]
        return re.sub("[\0-\3\n\f]", BREAK, draft.text) + BREAK

    def _relate(self, _: str, attributes: Mapping[str, str]) -> Role:
        target = posixpath.normpath(posixpath.join("/word", unquote(attributes.get("Target", ""))))
        self.by_id[attributes.get("Id", "")] = target.lstrip("/").lower()
        self.by_kind[attributes.get("Type", "").rpartition("/")[2]] = target.lstrip("/").lower()
        return INLINE


@dataclass
class _Run:
    style: str | None = None
    is_hidden: bool | None = None  # None leaves it to the styles
    is_raised: bool | None = None
    size: int = 22  # in half points
    is_bold: bool = False

    def note(self, name: str, attributes: Mapping[str, str]) -> None:
        if name == "vanish":
            self.is_hidden = is_on(attributes)
        elif name == "vertAlign":
            self.is_raised = attribute(attributes) == "superscript"
        elif name == "sz":
            self.size = whole_number(attribute(attributes))
        elif name == "b":
            self.is_bold = is_on(attributes)
        else:
            self.style = attribute(attributes)


@dataclass
class _Paragraph:
    place: ListPlace = field(default_factory=ListPlace)
    pieces: list[str] = field(default_factory=list)
    boxes: list[str] = field(default_factory=list)  # they follow it, so as not to split a sentence
    in_properties: bool = False
    has_end: bool = True  # if its mark is deleted, it runs on into the next
    mark: _Run = field(default_factory=_Run)
    run: _Run = field(default_factory=_Run)


class _Body:
    """Gives the elements of the body and the notes their roles. Text is gathered a paragraph at a time."""

    def __init__(self, read_chunk: Callable[[str], str]) -> None:
        self.read_chunk = read_chunk
        self.lists, self.hiding = WordLists(), HidingStyles()
        self.table_styles: list[str] = []  # of the open tables
        self.fields = WordFields()
        self.paragraphs = [_Paragraph()]  # more than one are open in a text box
        self.run_on: list[str] = []
        self.titles: list[str] = []  # the paragraphs in the style Title
        self.types: list[tuple[str, float, bool]] = []  # the first paragraphs, as their last runs are set
        self.cited_notes: set[tuple[str, str]] = set()
        self.is_unseen = False
        self.roles = {
            "t": Role(rewrite=self._write),
            "instrText": Role(rewrite=self.fields.add_code),
        }

    def learn(self, tag: str, attributes: Mapping[str, str]) -> Role:
        """For the styles and the numbering, which are read first."""
        self.hiding.learn(local_name(tag), attributes)
        return self.lists.role(tag, attributes)

    def checked(self, text: str) -> str:
        if self.fields.is_hiding:
            raise corrupt("Word document", "a field has no end")
        return text

    def role(self, tag: str, attributes: Mapping[str, str]) -> Role:
        if self.is_unseen:
            return INLINE
        name, paragraph = local_name(tag), self.paragraphs[-1]
        if name in self.roles:
            return self.roles[name]
        if name == "r":
            paragraph.run, paragraph.in_properties = _Run(), False
        elif name == "p":
            self.paragraphs.append(_Paragraph())
            return Role(rewrite=self._end_paragraph)
        elif name in ("pPr", "trPr"):
            paragraph.in_properties = name == "pPr"
        elif name in ("pStyle", "numId", "ilvl"):
            paragraph.place.note(name, attributes)
        elif name in _CHARACTERS:
            self._write(_CHARACTERS[name])
        elif name in ("vanish", "vertAlign", "sz", "b", "rStyle"):
            (paragraph.mark if paragraph.in_properties else paragraph.run).note(name, attributes)
        else:
            return self._rarer_role(name, attributes)
        return INLINE

    def _rarer_role(self, name: str, attributes: Mapping[str, str]) -> Role:
        paragraph = self.paragraphs[-1]
        if name in ("del", "moveFrom") and paragraph.in_properties:
            paragraph.has_end = False
        if name in _UNSEEN or self._is_left_out(name, attributes):
            self.is_unseen = True
            return Role(rewrite=self._end_unseen)
        if name == "fldChar":
            self._mark_field(attribute(attributes, "fldCharType"))
        elif name == "fldSimple":
            self.fields.begin()
            self.fields.add_code(attribute(attributes, "instr"))
            self.fields.separate()
            return Role(rewrite=lambda _: self._write(self.fields.end()))
        elif name in ("footnoteReference", "endnoteReference", "footnoteRef", "endnoteRef"):
            if not self._is_hidden(paragraph.run):
                self.cited_notes.add((name.removesuffix("Reference"), attribute(attributes, "id")))
            self._write(NOTE_MARK)
        elif name == "tbl":
            self.table_styles.append("")
            return Role(rewrite=self._end_table)
        elif name == "tblStyle" and self.table_styles:
            self.table_styles[-1] = attribute(attributes)
        elif name == "altChunk":
            return Role(rewrite=partial(self._end_chunk, attribute(attributes, "id")))
        return INLINE

    def _is_left_out(self, name: str, attributes: Mapping[str, str]) -> bool:
        if name == "txbxContent":  # a text box is hidden with the run that holds it
            return self._is_hidden(self.paragraphs[-1].run)
        if name in ("footnote", "endnote"):
            note = attribute(attributes, "id")
            return note != "" and (name, note) not in self.cited_notes
        return name == "hyperlink" and attribute(attributes, "anchor").startswith("_Toc")

    def _mark_field(self, kind: str) -> None:
        if kind == "begin":
            self.fields.begin()
        elif kind == "separate":
            self.fields.separate()
        else:
            self._write(self.fields.end())

    def _is_hidden(self, run: _Run) -> bool:
        """Of a run or the mark of the open paragraph."""
        if run.is_hidden is not None:
            return run.is_hidden
        table = self.table_styles[-1] if self.table_styles else None
        return self.hiding.hide(table=table, paragraph=self.paragraphs[-1].place.style, character=run.style)

    def _write(self, text: str) -> str:
        paragraph = self.paragraphs[-1]
        if text and not self._is_hidden(paragraph.run):
            run, shown = paragraph.run, self.fields.shown(text)
            is_raised = run.style in self.hiding.raising if run.is_raised is None else run.is_raised
            paragraph.pieces.append(raised(shown) if is_raised else shown)
        return text  # it is counted against the limits until the paragraph replaces it

    def _end_unseen(self, _: str) -> str:
        self.is_unseen = False
        return ""

    def _end_table(self, text: str) -> str:
        self.table_styles.pop()
        return text

    def _end_paragraph(self, _: str) -> str:
        is_mark_hidden = self._is_hidden(self.paragraphs[-1].mark)
        paragraph = self.paragraphs.pop()
        if is_mark_hidden and not (paragraph.pieces or paragraph.boxes or self.run_on):
            return ""  # nor does its number show
        self.run_on += paragraph.pieces
        if not paragraph.has_end:
            return ""
        line, self.run_on = without_note_marks("".join(self.run_on)), []
        if line.strip() and self.lists.is_title(paragraph.place):
            self.titles.append(line)
        if line.strip() and len(self.types) < HEADING_LINES:
            self.types.append((line, paragraph.run.size, paragraph.run.is_bold))
        label = "" if self.fields.is_hiding else self.lists.label(paragraph.place)
        return self._placed("".join([labelled(label, line), BREAK, *paragraph.boxes]))

    def _end_chunk(self, relationship: str, _: str) -> str:
        return self._placed(self.read_chunk(relationship))

    def _placed(self, lines: str) -> str:
        if len(self.paragraphs) == 1:
            return lines
        self.paragraphs[-1].boxes.append(lines)
        return ""
