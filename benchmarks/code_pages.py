"""How often a text in a legacy code page is decoded to the letter, by us and by the other libraries.

    pip install charset-normalizer chardetng-py faust-cchardet
    python -m benchmarks.code_pages

The texts are the validation acts of `eurovoc_parallel`, with no encoding declared. A library that is not
installed is left out.
"""

import gzip
import io
import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from lexstream.pipelines.text.encoding import CODE_PAGES, encoding_of
from tests.support.environment import SHARED

LANGUAGES = {
    "cp1250": "pl cs sk sl hu ro",
    "cp1251": "bg",
    "cp1252": "en de fr es it pt nl da sv fi",
    "cp1253": "el",
    "cp1257": "lt lv",
    "iso8859-2": "pl cs sk sl hu ro",
    "iso8859-7": "el",
}
LENGTHS = (40, 200, 3000)
LIBRARIES: dict[str, Callable[[Any, bytes], str | None]] = {
    "charset_normalizer": lambda library, data: getattr(
        library.from_bytes(data, cp_isolation=["utf_8", *CODE_PAGES], threshold=math.inf).best(),
        "encoding",
        None,
    ),
    "chardetng_py": lambda library, data: library.detect(data, allow_utf8=True),
    "cchardet": lambda library, data: library.detect(data)["encoding"],
}


def samples() -> Iterator[tuple[str, int, bytes]]:
    with gzip.open(SHARED / "data/corpora/eurovoc_parallel.jsonl.gz") as lines:
        rows = [row for row in map(json.loads, lines) if row["split"] == "validation"]
    for code_page, languages in LANGUAGES.items():
        for row in (row for row in rows if row["language"] in languages.split()):
            cuts = (
                (length, row["text"][300 : 300 + length].encode(code_page, "ignore")) for length in LENGTHS
            )
            yield from ((code_page, length, data) for length, data in cuts if not data.isascii())


def is_right(data: bytes, found: str | None, code_page: str) -> bool:
    try:
        return data.decode(found or "utf-8", "replace") == data.decode(code_page)
    except LookupError:
        return False


def main() -> None:
    installed = {name: import_module(name) for name in LIBRARIES if find_spec(name)}
    counts: dict[str, Counter[str]] = {}
    for code_page, length, data in samples():
        answers = {name: LIBRARIES[name](library, data) for name, library in installed.items()}
        answers["chardet (ours)"] = encoding_of(io.BytesIO(data))
        right = [name for name, found in answers.items() if is_right(data, found, code_page)]
        for row in (f"{length} characters", *([code_page] if length > LENGTHS[0] else [])):
            counts.setdefault(row, Counter()).update(["texts", *right])
    names = ["chardet (ours)", *installed]
    print(f"{'% right':16}{'texts':>6}", *(f"{name:>19}" for name in names))
    for row, count in sorted(counts.items()):
        print(
            f"{row:16}{count['texts']:6}", *(f"{100 * count[name] / count['texts']:19.1f}" for name in names)
        )


if __name__ == "__main__":
    main()
