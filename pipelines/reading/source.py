"""What a format's reader is given, and what it gives back."""

import io
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import IO

from pydantic import JsonValue

from lexstream.pipelines.reading.markup import Flattener
from lexstream.pipelines.reading.ocr import Ocr
from lexstream.pipelines.text.encoding import encoding_of, open_text
from lexstream.schemas.documents import Limits, Notice

HEAD_CHARACTERS = 8192


@dataclass
class LimitsUsed:
    """What a document has used of its limits, over all the files that it holds."""

    flattener: Flattener
    unpacked_bytes: int = 0
    files: int = 0
    characters: int = 0
    pages: int = 0
    ocr_pages: int = 0


@dataclass
class Source:
    """A file to be read, with the limits that it shares with any file that it came out of."""

    data: bytes
    limits: Limits
    ocr: Ocr | None = None
    declared_encoding: str | None = None  # by the e-mail that it came in
    wrapper: "Source | None" = None  # the file that it came out of

    @cached_property
    def depth(self) -> int:
        return self.wrapper.depth + 1 if self.wrapper else 0

    @cached_property
    def tally(self) -> LimitsUsed:
        return self.wrapper.tally if self.wrapper else LimitsUsed(Flattener(self.limits))

    @property
    def flattener(self) -> Flattener:
        return self.tally.flattener

    @cached_property
    def encoding(self) -> str:
        return encoding_of(io.BytesIO(self.data), self.declared_encoding)

    @cached_property
    def head(self) -> str:
        """The start of the text, which shows its format."""
        return self.open().read(HEAD_CHARACTERS).lstrip()

    def open(self) -> IO[str]:
        return open_text(io.BytesIO(self.data), self.encoding)


@dataclass
class Draft:
    """A document out of its format but not yet cleaned. A form feed in the text ends a page."""

    text: str
    title: str | None = None
    headings: dict[str, float] = field(default_factory=dict)  # the log-odds that their look adds to a title's
    name: str = ""  # what the file's properties call it, which may be a title, a site or a file
    language: str | None = None
    celex: str | None = None
    published: date | None = None
    consolidated: date | None = None
    jurisdiction: str | None = None
    metadata: dict[str, JsonValue] = field(default_factory=dict)
    amended_by: list[str] = field(default_factory=list)
    article_openings: list[str] = field(default_factory=list)  # where markup tells the act's own articles
    format: str | None = None  # of the file, or of what its wrappers hold
    coverage: float = 1.0
    warnings: list[Notice] = field(default_factory=list)
    enclosures: list["Draft"] = field(default_factory=list)  # the rest of its e-mail, each cleaned by itself
