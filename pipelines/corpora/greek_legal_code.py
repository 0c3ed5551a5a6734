"""The Greek Legal Code (Papaloukas et al. 2021), as Zenodo's JSON Lines or Hugging Face's parquet."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora.records import SPLITS
from lexstream.pipelines.corpora.row_files import read_lines
from lexstream.pipelines.corpora.sheets import open_corpus_text
from lexstream.pipelines.errors import CorpusError

log = logging.getLogger(__name__)

LEVELS = ("volume", "chapter", "subject")
# The printed page's header, such as 15.Λ.β.3 or 18Α.2.Γ.αα.10-12, which spells out the label.
# The scans mix Latin capitals in with the Greek ones.
POSITION_CODE = re.compile(
    r"(?<![\w.])\d{1,2}[Α-ΩA-Z]?\.(?:[\dΑ-ΩA-Z]\.)?[Α-ΩA-Z]{1,2}\.[α-ω]{1,3}(?![^\W\d])"
    r"(?:\.?\d+[α-ω]?(?:-\d+[α-ω]?)*)?"
)

TextAndPath = tuple[str, list[str]]  # a text and its path


def recognises(path: Path) -> bool:
    """Whether this is one of the corpus's files, or the folder that holds them."""
    if path.is_dir():
        return bool(_files_in(path))
    if path.suffix == ".parquet":
        return path.absolute().parent.name in LEVELS
    try:
        with open_corpus_text(path) as lines:
            first = json.loads(next(line for line in lines if line.strip()))
    except (OSError, EOFError, ValueError, StopIteration):
        return False
    return isinstance(first, dict) and "labels" not in first and all(level in first for level in LEVELS)


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Rows in corpus form. A label is its whole path, since subjects' names repeat across chapters."""
    for file in _files_in(path) if path.is_dir() else [path]:
        yield from _rows_of(file)


def _rows_of(file: Path) -> Iterator[dict[str, Any]]:
    """A published corpus cannot be mended by its user, so a blank text is left out and is no error."""
    stem = file.name.split(".")[0]
    split = SPLITS.get(stem.split("-")[0].lower())
    read = _read_parquet if file.suffix == ".parquet" else _read_lines
    for number, (printed, label) in enumerate(read(file), 1):
        text = POSITION_CODE.sub(" ", printed)
        if not text.strip():
            log.warning("%s: document %d has no text, and is left out.", file, number)
            continue
        row = {"language": "el", "text": text, "labels": [label]}
        yield (row | {"id": f"glc-{split}-{number}", "split": split}) if split else row


def _files_in(folder: Path) -> list[Path]:
    patterns = ("subject/*.parquet", "*.parquet", "*.jsonl*")
    return [file for pattern in patterns for file in sorted(folder.glob(pattern)) if recognises(file)]


def _read_lines(path: Path) -> Iterator[TextAndPath]:
    for place, row in read_lines(path):
        if "text" in row and row["text"] is None:
            row["text"] = ""
        faulty = [key for key in ("text", *LEVELS) if not isinstance(row.get(key), str)]
        if faulty:
            raise CorpusError(f"{path}, {place}: {faulty[0]!r} is missing or is not text.")
        yield row["text"].strip(), [row[level].strip() for level in LEVELS]


def _read_parquet(path: Path) -> Iterator[TextAndPath]:
    """Each level has a file of its own, in a folder named after it; their rows align."""
    root = path.absolute().parents[1]
    columns = [_texts_and_names(root / level / path.name) for level in LEVELS]
    texts = columns[0][0]
    if any(other != texts for other, _ in columns):
        raise CorpusError(f"The files named {path.name} under {root} do not hold the same documents.")
    for text, *label in zip(texts, *(names for _, names in columns), strict=True):
        yield text.strip(), [name.strip() for name in label]


def _texts_and_names(path: Path) -> tuple[list[str], list[str]]:
    import pyarrow.parquet

    if not path.is_file():
        raise CorpusError(f"{path} is missing. A label needs the folders {', '.join(LEVELS)} side by side.")
    try:
        table = pyarrow.parquet.read_table(path)
        names = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]["label"]["names"]
        by_number = dict(enumerate(names))
        texts = [text or "" for text in table["text"].to_pylist()]
        return texts, [by_number[label] for label in table["label"].to_pylist()]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CorpusError(f"{path} is not a parquet file of the Greek Legal Code ({error!r}).") from error
