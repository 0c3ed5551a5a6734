"""Bytes to text."""

import io
import math
from typing import IO

from charset_normalizer import from_bytes

UTF_8 = {"ascii", "utf_8"}
ENCODINGS = [*UTF_8, "utf_16", "cp1252", "cp1253"]
SAMPLE_BYTES = 4_000_000


def encoding_of(file: IO[bytes]) -> str:
    """Told from the bytes alone, since published files declare encodings that they do not have."""
    sample = file.read(SAMPLE_BYTES)
    file.seek(0)
    if len(sample) == SAMPLE_BYTES:
        space = sample.rfind(b" ")
        sample = sample[: space + space % 2]  # between two characters, in UTF-16 too
    fitting = from_bytes(sample, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=math.inf)
    names = [match.encoding for match in fitting]  # best first, but nothing is valid UTF-8 by chance
    return names[0] if names and UTF_8.isdisjoint(names) else "utf-8-sig"


def open_text(file: IO[bytes], encoding: str | None = None) -> IO[str]:
    """Decodes as it is read, with every kind of line end as a line feed."""
    return io.TextIOWrapper(file, encoding or encoding_of(file), errors="replace")
