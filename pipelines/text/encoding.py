"""Bytes to text. What a wrong answer makes of a text is found in pipelines/reading/misreading.py."""

import codecs
import io
from typing import IO

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16"]
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1257", "iso8859-2", "iso8859-7"]
SAMPLE_BYTES = 4_000_000
STRAY_SHARE = 0.02  # of the characters beyond ASCII; in a code page, most of them are no UTF-8
_AS_WESTERN = "lexstream.as_western"


def encoding_of(file: IO[bytes], declared: str | None = None) -> str:
    """`declared` is what the file's wrapper says. chardet itself weighs what HTML and XML declare."""
    sample = file.read(SAMPLE_BYTES + 1)  # one more, which tells chardet that the sample was cut
    file.seek(0)
    if _is_utf_8(sample):
        return "utf-8"
    import chardet  # slow to import, and seldom needed

    name = chardet.detect(
        sample,
        max_bytes=SAMPLE_BYTES,
        include_encodings=UNICODE + ([declared] if declared else CODE_PAGES),
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]
    return name if name and name != "ascii" else "utf-8"  # what follows the sample need not be ASCII


def _is_utf_8(sample: bytes) -> bool:
    """But for a few stray bytes, which make chardet choose a code page. Most files need no more than this."""
    if sample.isascii():  # what is declared counts for the bytes past the sample, and after an escape
        return len(sample) <= SAMPLE_BYTES and b"\x1b" not in sample
    if sample.startswith(codecs.BOM_UTF8):  # it has a codec of its own
        return False
    text = sample.decode(errors="replace")
    if "\ufffd" not in text:
        return True
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text.count("\ufffd") <= STRAY_SHARE * beyond_ascii


def open_text(file: IO[bytes], encoding: str | None = None) -> IO[str]:
    """Decodes as it is read, with every kind of line end as a line feed."""
    encoding = encoding or encoding_of(file)
    return io.TextIOWrapper(file, encoding, errors=_AS_WESTERN if encoding == "utf-8" else "replace")


def _as_western(error: UnicodeError) -> tuple[str, int]:
    """A stray byte in UTF-8 was mostly pasted from Windows-1252. At the very end it is a letter cut short."""
    assert isinstance(error, UnicodeDecodeError)
    if error.reason == "unexpected end of data":
        return "\ufffd", error.end
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WESTERN, _as_western)
