"""Bytes to text. What a wrong answer makes of a text is found in pipelines/reading/misreading.py."""

import io
from typing import IO

import chardet

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16"]
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1257", "iso8859-2", "iso8859-7"]
SAMPLE_BYTES = 4_000_000
STRAY_SHARE = 0.02  # of the characters beyond ASCII; in a code page, most of them are no UTF-8


def encoding_of(file: IO[bytes], declared: str | None = None) -> str:
    """`declared` is what the file's wrapper says. chardet itself weighs what HTML and XML declare."""
    sample = file.read(SAMPLE_BYTES + 1)  # one more, which tells chardet that the sample was cut
    file.seek(0)
    name = chardet.detect(
        sample,
        max_bytes=SAMPLE_BYTES,
        include_encodings=UNICODE + ([declared] if declared else CODE_PAGES),
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]
    return name if name and name != "ascii" else "utf-8"  # what follows the sample need not be ASCII


def is_nearly_utf_8(data: bytes) -> bool:
    """Whether only a few stray bytes keep it from being UTF-8."""
    text = data[:SAMPLE_BYTES].decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return 0 < text.count("\ufffd") <= STRAY_SHARE * beyond_ascii


def open_text(file: IO[bytes], encoding: str | None = None) -> IO[str]:
    """Decodes as it is read, with every kind of line end as a line feed."""
    return io.TextIOWrapper(file, encoding or encoding_of(file), errors="replace")
