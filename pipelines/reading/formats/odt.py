"""OpenDocument text, zipped or as one XML file, as it reads with all changes accepted."""

from collections.abc import Mapping
from functools import partial
from zipfile import ZipFile

from lexstream.pipelines.reading.markup import BREAK, HIDDEN, INLINE, Role, local_name
from lexstream.pipelines.reading.office import NOTE_MARK, labelled, without_note_marks
from lexstream.pipelines.reading.office.open_document_lists import OpenDocumentLists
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
        notes = (" ".join(line.split()) for note in self.notes for line in note.split(BREAK))
        return Draft("\n".join([text, *filter(None, notes)]))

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
