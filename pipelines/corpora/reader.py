"""Reading corpus files into complete rows."""

import gzip
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from pipelines.errors import CorpusError
from pipelines.text.language import detect_language
from schemas.corpus import CorpusRow


def read_corpus(paths: Sequence[Path]) -> list[CorpusRow]:
    rows = []
    for path in paths:
        try:
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
                for line in filter(str.strip, lines):
                    row = json.loads(line)
                    row.setdefault("id", hashlib.sha256(row["text"].encode()).hexdigest()[:16])
                    row["language"] = row.get("language") or detect_language(row["text"])
                    place = int(hashlib.sha256(row["id"].encode()).hexdigest()[:8], 16) % 10
                    row.setdefault("split", {8: "validation", 9: "test"}.get(place, "train"))
                    rows.append(CorpusRow(**row))
        except (OSError, ValueError, KeyError) as error:
            raise CorpusError(f"{path}: {error}") from error
    return rows
