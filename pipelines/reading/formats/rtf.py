"""Rich Text Format 1.9, as it reads with all changes accepted.

The libraries for it keep deleted and hidden text, and drop footnotes. A list's numbers need no counting:
writers save each one as text, for readers that know no lists.
"""

import codecs
import re
from dataclasses import dataclass, replace

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.markup import BREAK, MAX_DEPTH, lines_of, raised
from lexstream.pipelines.reading.office import NOTE_MARK, labelled, without_note_marks
from lexstream.pipelines.reading.office.word import HidingStyles, is_listing
from lexstream.pipelines.reading.rejections import check_limit, corrupt
from lexstream.pipelines.reading.source import Draft, Source

_GROUP_MARK = re.compile(rb"\\bin(\d{1,10}) ?|\\[\\{}]|([{}])")
_CONTROL_BYTES = bytes([*range(9), *range(10, 32)])
_CHARACTERS = {
    **dict.fromkeys(["par", "line", "sect", "page", "column", "cell", "nestcell", "\n", "\r"], "\n"),
    **dict.fromkeys(["tab", "emspace", "enspace", "qmspace", "~"], " "),
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "_": "-",
    "\\": "\\",
    "{": "{",
    "}": "}",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "chftn": NOTE_MARK,
}
_SKIPPED_NAMES = """colortbl stylesheet info pict objdata header headerl headerr headerf footer footerl
    footerr footerf annotation xe tc txe shprslt sp nonshppict nonesttables pntxta pntxtb ftnsep ftnsepc
    aftnsep aftnsepc filetbl revtbl listtable"""
_SKIPPED = frozenset(_SKIPPED_NAMES.split())
_SET_ASIDE = frozenset(["footnote", "shptxt", "dptxbxtext", "listtext", "pntext", "fldinst", "fonttbl"])
_OPTIONAL_BUT_READ = _SET_ASIDE | {"shpinst", "do"}
_CODE_PAGES = {  # by a font's character set
    0: 1252,
    128: 932,
    129: 949,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
}
_CHARACTER_SETS = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
_SETTINGS = "v|deleted|super|sub|nosupersub|up|plain|pard|s|cs|u|uc|f|deff|ansicpg|fcharset|cpg|bin"
_KNOWN = "|".join(filter(str.isalpha, [*_CHARACTERS, *_SKIPPED, *_OPTIONAL_BUT_READ, *_CHARACTER_SETS]))
_TOKEN = re.compile(
    rf"""(?P<unicode>(?:\\u-?\d{{1,5}}(?:\\'[0-9a-fA-F]{{2}}|\?)){{2,4096}})
    |(?P<formatting>(?:\\(?!(?:{_SETTINGS}|{_KNOWN})(?![a-zA-Z]))
        [a-zA-Z]{{1,32}}+(?:-?\d{{1,10}})?\ ?){{1,20}})
    |\\([a-zA-Z]{{1,32}})(-?\d{{1,10}})?\ ?|((?:\\'[0-9a-fA-F]{{2}}){{1,4096}})|\\(.)|([{{}}])
    |([^\\{{}}]{{1,65536}})""".encode(),
    re.DOTALL | re.VERBOSE,
)  # the first two are runs that make up most of a file, taken at once for speed
_UNICODE = re.compile(rb"\\u(-?\d+)(\\'..|\?)")
_STYLE_CONTROL = re.compile(rb"\\(s|cs|sbasedon|v)(?![a-zA-Z])(\d{0,10})|;")


def read(source: Source) -> Draft:
    check_limit(source.limits, "object_bytes", len(source.data))
    is_utf_16 = source.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return Draft(
        _Reader(source, source.open().read().encode("cp1252", "replace") if is_utf_16 else source.data).text()
    )


@dataclass(slots=True)
class _Group:
    """The state that a pair of braces bounds."""

    pieces: list[str]
    destination: str = ""  # set only in the group that opened it
    font: int | None = None
    stand_ins: int = 1  # how many characters follow a \\u, for readers without Unicode
    paragraph_style: str | None = None
    character_style: str | None = None
    is_hidden: bool | None = None  # None leaves it to the styles
    is_deleted: bool = False
    is_raised: bool = False
    is_listing: bool = False


class _Reader:
    def __init__(self, source: Source, data: bytes) -> None:
        self.limits, self.counts = source.limits, source.flattener
        self.data, self.position = data, data.find(b"{")
        self.body: list[str] = []
        self.notes: list[str] = []
        self.boxes: list[str] = []  # they follow their paragraph, so as not to split a sentence
        self.groups = [_Group(self.body)]
        self.encoding = "cp1252"
        self.font_encodings: dict[int | None, str] = {}
        self.default_font: int | None = None
        self.is_optional = False  # after \\*, which lets a reader skip a group that it does not know
        self.to_skip = 0
        self.hiding = HidingStyles()

    def text(self) -> str:
        self._step()
        while len(self.groups) > 1:
            self._step()
        text = without_note_marks("".join([*self.body, "\n", *self.boxes, *self.notes]))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # \\u counts in UTF-16
        return lines_of([text.replace("\n", BREAK)])

    def _step(self) -> None:
        token = self._passed(_TOKEN.match(self.data, self.position))
        unicode, formatting, word, number, escaped, symbol, brace, plain = token.groups()
        if unicode:
            self._write_unicode(unicode)
        elif formatting:
            self._obey("", None)
        elif word or symbol:
            self._obey((word or symbol).decode("latin-1"), None if number is None else int(number))
        elif brace == b"{":
            self._open()
        elif brace:
            self._close()
        else:
            self._decode(plain or bytes.fromhex(escaped.replace(b"\\'", b"").decode()))

    def _passed(self, token: re.Match[bytes] | None) -> re.Match[bytes]:
        if token is None:
            raise corrupt("RTF file", "its end is missing")
        self.position = token.end()
        self.counts.nodes += 1
        if self.counts.nodes > self.limits.markup_nodes:
            check_limit(self.limits, "markup_nodes", self.counts.nodes)
        return token

    def _open(self) -> None:
        if len(self.groups) > MAX_DEPTH:
            raise RejectedError("unsafe_markup", f"The RTF is nested more than {MAX_DEPTH} levels deep.")
        self.groups.append(replace(self.groups[-1], destination=""))
        self.to_skip = 0

    def _close(self) -> None:
        group, self.to_skip = self.groups.pop(), 0
        text = "".join(group.pieces) if group.destination else ""
        if group.destination == "fldinst":
            self.groups[-1].is_listing |= is_listing(text)
        elif group.destination in ("listtext", "pntext"):
            self._write(labelled(text, ""))
        elif group.destination not in ("", "fonttbl"):
            (self.notes if group.destination == "footnote" else self.boxes).append(f"{text}\n")

    def _skip_group(self) -> None:
        depth = 1
        while depth:
            mark = self._passed(_GROUP_MARK.search(self.data, self.position))
            self.position += int(mark[1] or 0)
            depth += {b"{": 1, b"}": -1}.get(mark[2], 0)
        self.groups.pop()

    def _read_styles(self) -> None:
        start = self.position
        self._skip_group()
        for control in _STYLE_CONTROL.finditer(self.data, start, self.position):
            word, number = (part.decode() for part in control.groups(b""))
            if word in ("s", "cs"):
                self.hiding.open_style(number)
            elif word == "sbasedon":
                self.hiding.style.parent = number
            elif word == "v":
                self.hiding.set_hiding(number != "0")
            else:
                self.hiding.open_style(None)

    def _obey(self, word: str, number: int | None) -> None:
        group = self.groups[-1]
        is_optional, self.is_optional = self.is_optional, word == "*"
        if word == "stylesheet":
            self._read_styles()
        elif word in _SKIPPED or (is_optional and word not in _OPTIONAL_BUT_READ):
            self._skip_group()
        elif word in _SET_ASIDE:
            group.destination, group.pieces = word, []
        elif word in _CHARACTERS:
            self._write_symbol(_CHARACTERS[word])
        elif word == "v":
            group.is_hidden = number != 0
        elif word == "deleted":
            group.is_deleted = number != 0
        elif word in ("super", "up", "sub", "nosupersub"):
            group.is_raised = word in ("super", "up") and number != 0
        elif word == "plain":
            group.is_raised = False
            group.is_hidden, group.is_deleted, group.font, group.character_style = None, False, None, None
        elif word == "pard":
            group.paragraph_style = None
        elif word in _CHARACTER_SETS:
            self.encoding = _CHARACTER_SETS[word]
        elif number is not None:
            self._obey_numbered(word, number)

    def _obey_numbered(self, word: str, number: int) -> None:
        group = self.groups[-1]
        if word == "u":
            self._write(chr(number % 0x10000))
            self.to_skip = group.stand_ins
        elif word == "uc":
            group.stand_ins = max(0, number)
        elif word == "f":
            group.font = number
        elif word == "s":
            group.paragraph_style = str(number)
        elif word == "cs":
            group.character_style = str(number)
        elif word == "deff":
            self.default_font = number
        elif word == "ansicpg":
            self.encoding = _encoding(number) or self.encoding
        elif word in ("fcharset", "cpg"):
            encoding = _encoding(_CODE_PAGES.get(number, -1) if word == "fcharset" else number)
            if encoding:
                self.font_encodings[group.font] = encoding
        elif word == "bin":
            self.position += max(0, number)

    def _write_unicode(self, run: bytes) -> None:
        """Letters each followed by one byte, which is their stand-in unless the file has set otherwise."""
        letters = _UNICODE.findall(run)
        if self.groups[-1].stand_ins == 1:
            self.to_skip = 0
            self._write("".join([chr(int(number) % 0x10000) for number, _ in letters]))
            return
        for number, after in letters:
            self.counts.nodes += 1
            self._obey_numbered("u", int(number))
            self._decode(bytes.fromhex(after[2:].decode()) or after)

    def _write_symbol(self, character: str) -> None:
        if self.to_skip:
            self.to_skip -= 1
            return
        self._write(character)
        if character == "\n" and self.groups[-1].pieces is self.body:
            self.body += self.boxes
            self.boxes.clear()

    def _decode(self, data: bytes) -> None:
        data, font = data.translate(None, _CONTROL_BYTES), self.groups[-1].font
        encoding = self.font_encodings.get(self.default_font if font is None else font, self.encoding)
        self._write(data[self.to_skip :].decode(encoding, "replace"))
        self.to_skip = max(0, self.to_skip - len(data))

    def _write(self, text: str) -> None:
        group = self.groups[-1]
        is_hidden = group.is_hidden
        if is_hidden is None:
            is_hidden = self.hiding.hide(paragraph=group.paragraph_style, character=group.character_style)
        if text and not (is_hidden or group.is_deleted or group.is_listing):
            group.pieces.append(raised(text) if group.is_raised else text)
            self.counts.characters += len(text)
            check_limit(self.limits, "characters", self.counts.characters)


def _encoding(code_page: int) -> str | None:
    try:
        return codecs.lookup(f"cp{code_page}").name
    except LookupError:
        return None
