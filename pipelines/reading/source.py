"""What a format's reader is given, and what it gives back."""

import io
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import IO

from pydantic import JsonValue

from pipelines.reading.ocr import Ocr
from pipelines.text.encoding import encoding_of, open_text
from schemas.documents import Notice
from schemas.limits import Limits

HEAD_CHARACTERS = 8192


@dataclass
class Source:
    data: bytes
    limits: Limits
    ocr: Ocr | None = None
    unwrapped: bool = False  # it came out of a gzip file or a web archive

    @cached_property
    def encoding(self) -> str:
        return encoding_of(io.BytesIO(self.data))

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
    language: str | None = None
    celex: str | None = None
    published: date | None = None
    jurisdiction: str | None = None
    metadata: dict[str, JsonValue] = field(default_factory=dict)
    article_openings: list[str] = field(default_factory=list)  # where markup tells the act's own articles
    coverage: float = 1.0
    warnings: list[Notice] = field(default_factory=list)
