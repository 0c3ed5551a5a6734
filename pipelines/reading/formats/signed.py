"""A document inside its signature: `.p7m`, which is CMS (RFC 5652) in BER, DER, base64 or PEM.

The way to the content is fixed and short. asn1crypto joins a streamed content's pieces in quadratic time.
"""

import binascii
import re
from typing import NamedTuple

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.formats import wrappers
from lexstream.pipelines.reading.rejections import check_limit, corrupt, encrypted, metadata_only
from lexstream.pipelines.reading.source import Draft, Source

SEQUENCE, SET, INTEGER, IDENTIFIER, EXPLICIT, OCTETS, PIECES = 0x30, 0x31, 0x02, 0x06, 0xA0, 0x04, 0x24
SIGNED_DATA, ENVELOPED_DATA = bytes.fromhex("2a864886f70d010702"), bytes.fromhex("2a864886f70d010703")
END_OF_CONTENTS = b"\0\0"
MAX_ELEMENTS = 1_000_000  # signers stream in pieces of a thousand bytes or more
MAX_NESTING = 20
_ARMOUR = re.compile(rb"-----[A-Z0-9# ]{1,40}-----")


def read(source: Source) -> Draft:
    content = _content(_Cursor(source.data if source.data[0] == SEQUENCE else _from_base64(source)))
    wrappers.count_unpacked(source, len(content))
    draft = wrappers.read_inside(source, content)
    if wrappers.UNCHECKED_SIGNATURE not in draft.warnings:
        draft.warnings.append(wrappers.UNCHECKED_SIGNATURE)
    return draft


def _from_base64(source: Source) -> bytes:
    check_limit(source.limits, "object_bytes", len(source.data))
    try:
        return binascii.a2b_base64(_ARMOUR.sub(b"", source.data.replace(b"\0", b"")) + b"==")
    except binascii.Error as error:
        raise _damaged("its base64 is cut short") from error


def _content(cursor: "_Cursor") -> bytes:
    cursor.enter(SEQUENCE)
    kind = cursor.take(IDENTIFIER)
    if kind == ENVELOPED_DATA:
        raise encrypted(".p7m file")
    if kind != SIGNED_DATA:
        raise _damaged("it holds no signed data")
    cursor.enter(EXPLICIT)
    cursor.enter(SEQUENCE)
    cursor.take(INTEGER)  # the version
    cursor.take(SET)  # the digest algorithms
    signed = cursor.enter(SEQUENCE)
    cursor.take(IDENTIFIER)
    if cursor.leaves(signed):
        raise metadata_only("a detached signature")
    cursor.enter(EXPLICIT)
    return cursor.take(OCTETS, PIECES)


def _damaged(cause: str) -> RejectedError:
    return corrupt("signed file", cause)


class _Element(NamedTuple):
    tag: int
    end: int | None  # None where a mark ends it, as in a file that was signed as a stream


class _Cursor:
    """Moves forward through BER."""

    def __init__(self, data: bytes) -> None:
        self.data = memoryview(data)
        self.position = 0
        self.elements = 0

    def enter(self, *tags: int) -> _Element:
        """Passes an element's header. It must have one of the tags, if any are given."""
        self.elements += 1
        if self.elements > MAX_ELEMENTS:
            raise RejectedError("too_large", f"The signed file is past the limit of {MAX_ELEMENTS:,} pieces.")
        tag, length = self._next(2)
        if tags and tag not in tags:
            raise _damaged(f"byte {self.position - 2} is not what CMS has there")
        if length == 0x80:
            return _Element(tag, None)
        if length > 0x80:
            length = int.from_bytes(self._next(length - 0x80))
        self._require(length)
        return _Element(tag, self.position + length)

    def take(self, *tags: int) -> bytes:
        """Passes a whole element, and gives the values in it joined."""
        values = bytearray()
        self._collect(self.enter(*tags), values, 0)
        return bytes(values)

    def leaves(self, element: _Element) -> bool:
        """Whether the element ends here. If so, its end is passed."""
        if element.end is not None:
            return self.position >= element.end
        has_ended = self.data[self.position : self.position + 2] == END_OF_CONTENTS
        if has_ended:
            self.position += 2
        return has_ended

    def _collect(self, element: _Element, values: bytearray, depth: int) -> None:
        if depth > MAX_NESTING:
            raise _damaged(f"it is nested more than {MAX_NESTING} levels deep")
        if element.end is not None and not element.tag & 0x20:  # the bit of a constructed element
            values += self._next(element.end - self.position)
            return
        while not self.leaves(element):
            self._collect(self.enter(), values, depth + 1)

    def _next(self, count: int) -> memoryview:
        self._require(count)
        self.position += count
        return self.data[self.position - count : self.position]

    def _require(self, count: int) -> None:
        if self.position + count > len(self.data):
            raise _damaged("its end is missing")
