"""The parts of a MIME message (RFC 2046).

The standard library reads the headers. Bodies are cut out directly, because its parser keeps a string for
every line, and so takes ten times the size of a message.
"""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.message import Message
from email.parser import HeaderParser

from lexstream.pipelines.reading.rejections import corrupt

HEADER_BYTES = 200_000
VALUE_CHARACTERS = 2_000  # the library's handling of a header's parameters is quadratic
_END_OF_HEADERS = re.compile(rb"(?:\A|\n)(?:\r?\n|\Z)")
_USED = re.compile(r"content-.*|subject|to|received|message-id")
_TELLING_CHARSET = re.compile(  # mail programs say us-ascii, utf-8 or iso-8859-1 when they do not know
    r"iso-?8859-(?:[2-9]|1[03-6])|(?:windows-|cp)125[0-8]|(?:ibm|cp)(?:437|850|852|866)|koi8-[ru]|macintosh"
    r"|gb2312|gbk|gb18030|big5|shift_jis|euc-jp|euc-kr|iso-2022-jp"
)


@dataclass
class MimePart:
    headers: Message
    body: memoryview

    @classmethod
    def parse(cls, data: memoryview) -> "MimePart":
        end = _END_OF_HEADERS.search(data, 0, HEADER_BYTES)
        if not end or end.end() == HEADER_BYTES:
            raise corrupt("e-mail", "its headers have no end")
        headers = Message()
        for name, value in HeaderParser().parsestr(str(data[: end.end()], "utf-8", "replace")).items():
            if _USED.fullmatch(name.lower()):
                headers[name] = value[:VALUE_CHARACTERS]
        return cls(headers, data[end.end() :])

    @property
    def kind(self) -> str:
        return self.headers.get_content_type()

    @property
    def charset(self) -> str | None:
        charset = self.headers.get_content_charset("")
        return charset if _TELLING_CHARSET.fullmatch(charset) else None

    @property
    def subject(self) -> str:
        return _decoded(self.headers.get("Subject", ""))

    @property
    def file_name(self) -> str:
        return _decoded(self.headers.get_filename(""))

    def content(self) -> bytes:
        transfer = self.headers.get("Content-Transfer-Encoding", "").strip().lower()
        if transfer == "quoted-printable":
            return binascii.a2b_qp(self.body)
        try:
            return (
                binascii.a2b_base64(b"".join([self.body, b"=="]))
                if transfer == "base64"
                else bytes(self.body)
            )
        except binascii.Error as error:
            raise corrupt("e-mail", "a part's base64 is cut short") from error

    def children(self) -> Iterator["MimePart"]:
        boundary = re.escape(self.headers.get_boundary("").encode())
        start = None
        for line in re.finditer(rb"(?m)^--%s(--)?[ \t]*+\r?$\n?" % boundary, self.body):
            if start is not None:
                yield MimePart.parse(_without_line_end(self.body[start : line.start()]))
            if line[1]:
                return
            start = line.end()
        raise corrupt("e-mail or web archive", "its last part has no end")


def _without_line_end(data: memoryview) -> memoryview:
    """The line end before a boundary belongs to the boundary."""
    return data[:-2] if bytes(data[-2:]) == b"\r\n" else data[:-1]


def _decoded(header: str) -> str:
    try:
        text = str(make_header(decode_header(header)))
    except (HeaderParseError, LookupError, ValueError):
        text = header
    return " ".join(text.encode(errors="replace").decode().split())
