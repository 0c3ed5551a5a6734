"""An e-mail with its attachments, or a page that a browser saved in the same form (MHTML).

The longest text leads and gives the title and CELEX number, so that a covering note does not hide the act.
"""

import codecs
import quopri
import re
from collections.abc import Iterator
from dataclasses import replace
from email import errors
from email.header import decode_header, make_header
from email.message import Message
from email.parser import BytesFeedParser
from email.policy import Compat32
from itertools import count
from typing import Any, cast

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.formats import wrappers
from lexstream.pipelines.reading.rejections import check_limit, corrupt, encrypted, unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

COVERING_NOTE_CHARACTERS = 2_000
# The parser keeps a string for every line: it takes six times the size of base64, and 100 bytes a short line.
MAX_BYTES = 50_000_000
MAX_LINES = 1_000_000
MAX_PARTS = 10_000  # a saved page has one for each picture
MAX_NESTING = 20
HEADER_BYTES = 200_000
VALUE_CHARACTERS = 2_000  # the library's handling of a header's parameters is quadratic
CHUNK_BYTES = 1 << 16
_PADDED_BREAK = re.compile(rb"=[ \t]++\r?\n")
_END_OF_HEADERS = re.compile(rb"\n(?:\r?\n|\Z)")
_TELLING_CHARSET = re.compile(  # mail programs say us-ascii, utf-8 or iso-8859-1 when they do not know
    r"iso-?8859-(?:[2-9]|1[03-6])|(?:windows-|cp)125[0-8]|(?:ibm|cp)(?:437|850|852|866)|koi8-[ru]|macintosh"
    r"|gb2312|gbk|gb18030|big5|shift_jis|euc-jp|euc-kr|iso-2022-jp"
)
_BODY_KINDS = ("text/plain", "text/html")
_NO_DOCUMENT = re.compile(r".*(?:-signature|pgp-keys|vcard|calendar|delivery-status|applefile)|text/css")
_WHOLE_PAGE = re.compile(rb"\W{0,100}?<\0?(?:[!?]|h\0?t)", re.IGNORECASE)
_MAILBOX_LINE = re.compile(rb"\nFrom \S+ +\w{3} \w{3} [ \d]\d \d\d:")


def read(source: Source) -> Draft:
    check_limit(source.limits, "object_bytes", len(source.data))
    _check_size(len(source.data), MAX_BYTES, "bytes")
    wrappers.count_unpacked(source, len(source.data))
    message = _parse(_message(source))
    if message.kind == "multipart/related" and not any(map(message.get, ("To", "Received"))):
        page = next(message.children())
        if not page.kind.startswith("multipart/"):  # else it is an e-mail that was never addressed
            return wrappers.read_inside(source, page.take_content(), page.encoding)
    contents = _Contents(source)
    contents.add(message)
    return contents.draft(message.subject)


def _message(source: Source) -> bytes:
    is_resaved = source.data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\n" not in source.data
    data = source.open().read().encode() if is_resaved else source.data
    if data.startswith(b"From ") and _MAILBOX_LINE.search(data):
        raise unsupported("a mailbox of several e-mails")
    return data.removeprefix(codecs.BOM_UTF8).lstrip()


class _Headers(Compat32):
    """Reads headers as UTF-8 and cuts long ones. The newer policies raise on some malformed headers."""

    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        written = value.strip()[:VALUE_CHARACTERS].encode("ascii", "surrogateescape")
        return name, written.decode(errors="replace")


class _Part(Message):
    """A message or one of its parts. It stops the parser at the limits on parts."""

    depth = 0
    numbers: Iterator[int]  # shared by all the parts of a message

    def attach(self, payload: Any) -> None:
        if not self.depth and not self.is_multipart():
            self.numbers = count(1)
        _check_size(next(self.numbers), MAX_PARTS, "parts")
        _check_size(self.depth, MAX_NESTING, "nested parts")
        payload.depth, payload.numbers = self.depth + 1, self.numbers
        super().attach(payload)

    def get_content_maintype(self) -> str:
        """Keeps the parser out of a forwarded message, which is read like any attached file."""
        kind = super().get_content_maintype()
        return "application" if kind == "message" else kind

    @property
    def kind(self) -> str:
        return self.get_content_type()

    @property
    def encoding(self) -> str | None:
        charset = self.get_content_charset("")
        return charset if _TELLING_CHARSET.fullmatch(charset) else None

    @property
    def subject(self) -> str:
        return _decoded(self.get("Subject", ""))

    @property
    def file_name(self) -> str:
        return _decoded(self.get_filename(""))

    def take_content(self) -> bytes:
        """Frees the encoded form, which every forwarded message would otherwise hold once more."""
        is_quoted = self.get("Content-Transfer-Encoding", "").lower() == "quoted-printable"
        if is_quoted:  # decoded below, since the library keeps the spaces that gateways add to lines
            del self["Content-Transfer-Encoding"]
        content = cast(bytes, self.get_payload(decode=True) or b"")
        self.set_payload("")
        if self._has(errors.InvalidBase64LengthDefect):
            raise corrupt("e-mail", "a part's base64 is cut short")
        return quopri.decodestring(_PADDED_BREAK.sub(b"", content)) if is_quoted else content

    def children(self) -> Iterator["_Part"]:
        """Raises only on reaching a part that was cut short, since a saved page needs just its first."""
        parts = cast(list[_Part], self.get_payload()) if self.is_multipart() else []
        if not parts or self._has(errors.CloseBoundaryNotFoundDefect):
            yield from parts[:-1]
            raise corrupt("e-mail or web archive", "its last part has no end")
        yield from parts

    def _has(self, defect: type[errors.MessageDefect]) -> bool:
        return any(isinstance(found, defect) for found in self.defects)


def _parse(data: bytes) -> _Part:
    end = _END_OF_HEADERS.search(data, 0, HEADER_BYTES)
    if not end or end.end() == HEADER_BYTES:
        raise corrupt("e-mail", "its headers have no end")
    _check_size(data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n"), MAX_LINES, "lines")
    parser = BytesFeedParser(_Part, policy=_Headers())
    for start in range(0, len(data), CHUNK_BYTES):  # so that no whole copy is made as text
        parser.feed(data[start : start + CHUNK_BYTES])
    return cast(_Part, parser.close())


def _check_size(amount: int, most: int, unit: str) -> None:
    if amount > most:
        message = (
            f"The e-mail is past the limit of {most:,} {unit}. Send its documents as files of their own."
        )
        raise RejectedError("too_large", message)


def _decoded(header: str) -> str:
    try:
        text = str(make_header(decode_header(header)))
    except (errors.HeaderParseError, LookupError, ValueError):
        text = header
    return " ".join(text.encode(errors="replace").decode().split())


class _Contents:
    """The texts of one e-mail, gathered from its tree of parts."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.bodies: list[Draft] = []
        self.attachments: list[Draft] = []
        self.warnings: list[Notice] = []
        self.failure: RejectedError | None = None

    def add(self, part: _Part) -> None:
        if part.kind == "multipart/encrypted":
            raise encrypted("e-mail")
        if part.kind == "multipart/signed":
            self.warnings.append(wrappers.UNCHECKED_SIGNATURE)
        if not part.kind.startswith("multipart/"):
            self._add_file(part)
            return
        before = len(self.bodies + self.attachments)
        for child in self._shown_children(part):
            self.add(child)
            if part.kind == "multipart/alternative" and len(self.bodies + self.attachments) > before:
                break

    def _shown_children(self, part: _Part) -> list[_Part]:
        children = []
        for child in part.children():
            wrappers.count_file(self.source)
            if not _NO_DOCUMENT.fullmatch(child.kind):
                children.append(child)
        if part.kind == "multipart/alternative":
            return children[::-1]  # the richest form comes last, and its lines are not wrapped
        if part.kind == "multipart/related":
            return children[:1] + [child for child in children[1:] if not child.kind.startswith("image/")]
        return children

    def _add_file(self, part: _Part) -> None:
        is_attached = part.get_content_disposition() == "attachment"
        is_picture = part.kind.startswith("image/")
        if is_picture and not is_attached and "Content-ID" in part:
            return  # a logo in the body
        is_body = part.kind in _BODY_KINDS and not is_attached and not part.file_name
        content = part.take_content()
        if part.kind == "text/html" and not _WHOLE_PAGE.match(content):
            content = b"<div>" + content  # mail programs send fragments, which need not begin with a tag
        try:
            draft = wrappers.read_inside(self.source, content, part.encoding)
        except RejectedError as error:
            if error.notice.code in ("too_large", "ocr_unavailable"):
                raise
            self._skip(part, error, is_picture)
        else:
            if not is_body or any(map(str.isalnum, draft.text)):  # an empty form gives way to the next
                (self.bodies if is_body else self.attachments).append(draft)

    def _skip(self, part: _Part, error: RejectedError, is_picture: bool) -> None:
        message = f"The e-mail's part {part.file_name[:100] or part.kind!r} was not read. {error}"
        self.warnings.append(Notice(code="attachment_not_read", message=message))
        if not is_picture:
            self.failure = self.failure or RejectedError(error.notice.code, message)

    def draft(self, subject: str) -> Draft:
        if subject and self.bodies:
            self.bodies[0].title = subject
        texts = [part for draft in self.attachments + self.bodies for part in (draft, *draft.enclosures)]
        texts = texts or [Draft("", subject)]
        main = max(texts, key=lambda draft: len(draft.text))
        has_attachment = any(draft.text.strip() for draft in self.attachments)
        if self.failure and not has_attachment and len(main.text) < COVERING_NOTE_CHARACTERS:
            raise self.failure  # "please find attached" must not be classified in the act's place
        warnings = self.warnings + [warning for draft in texts for warning in draft.warnings]
        return replace(
            main,
            enclosures=[replace(draft, enclosures=[]) for draft in texts if draft is not main],
            coverage=min(draft.coverage for draft in texts),
            warnings=list({warning.message: warning for warning in warnings}.values()),
        )
