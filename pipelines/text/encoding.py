"""Bytes to text."""

import io
from typing import IO

from chardet import EncodingEra

# This is `chardet.detect` less its guess at the language, which takes up to twenty times as long as the rest.
from chardet.pipeline.orchestrator import _run_pipeline_core
from chardet.registry import lookup_encoding

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16"]
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1257", "iso8859-2", "iso8859-7"]
SAMPLE_BYTES = 4_000_000
NO_EVIDENCE = 0.001  # a code page that merely has a character for every byte


def encoding_of(file: IO[bytes], declared: str | None = None) -> str:
    """`declared` is what the file's wrapper says. chardet itself weighs what HTML and XML declare."""
    sample = file.read(SAMPLE_BYTES + 1)  # one more, which tells chardet that the sample was cut
    file.seek(0)
    known = lookup_encoding(declared) if declared else None
    best, *_ = _run_pipeline_core(
        sample,
        EncodingEra.ALL,
        SAMPLE_BYTES,
        include_encodings=frozenset([*UNICODE, *([known] if known else CODE_PAGES)]),
        no_match_encoding=None,
    )
    name = best.encoding if best.confidence > NO_EVIDENCE else None
    return name if name and name != "ascii" else "utf-8"  # what follows the sample need not be ASCII


def open_text(file: IO[bytes], encoding: str | None = None) -> IO[str]:
    """Decodes as it is read, with every kind of line end as a line feed."""
    return io.TextIOWrapper(file, encoding or encoding_of(file), errors="replace")
