"""Turns a row as a file holds it into a complete one, with fields and labels as people write them."""

import ast
import hashlib
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from lexstream.pipelines.corpora.sheets import UnreadableError
from lexstream.pipelines.text.language import detect_language, language_code
from lexstream.schemas.corpus import CorpusRow, LabelPath, Split

NAMES = {  # the first name that a file has is the one that counts
    "text": ["text", "fulltext", "body", "content"],
    "labels": [
        "labels",
        "label",
        "categories",
        "category",
        "topics",
        "topic",
        "class",
        "subjecturis",
        "subjects",
    ],
    "id": ["id", "documentid", "celex"],
    "title": ["title"],
    "language": ["language", "lang"],
    "split": ["split"],
}
SERIAL_ID = re.compile(r"[A-Za-z_ -]*\d{1,7}")  # such as 17 or doc-17, which another file may use too
_LEVEL = re.compile(r"(?:level|label)\d")


class RawRow(NamedTuple):
    """A row as its file holds it."""

    place: str  # such as "line 12", for an error
    fields: dict[str, Any]


def known_fields(names: Iterable[str]) -> dict[str, str]:
    """Our name for each field that we know, such as "text" or "level 2", to the file's own."""
    spelled = {re.sub(r"[\W_]", "", name).lower(): name for name in names}
    known = {
        ours: spelled[alias]
        for ours, aliases in NAMES.items()
        for alias in reversed(aliases)
        if alias in spelled
    }
    levels = {f"level {key[-1]}": name for key, name in spelled.items() if _LEVEL.fullmatch(key)}
    return known | dict(sorted(levels.items()))


def are_sufficient(fields: dict[str, str], needs_labels: bool) -> bool:
    return "text" in fields and (not needs_labels or "labels" in fields or "level 1" in fields)


SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}
TENTHS: tuple[Split, ...] = ("train",) * 8 + ("validation", "test")


def complete_row(fields: dict[str, Any]) -> CorpusRow:
    """`fields` has our names and no blank values. Raises ValueError with the cause."""
    title, text = _text(fields, "title"), _text(fields, "text")
    if not (text or title):
        raise ValueError("`text` is missing or empty")
    row_id = _text(fields, "id").strip() or _digest(" ".join((text or title).split())).hex()[:16]
    language = _text(fields, "language")
    return CorpusRow(
        id=row_id,
        language=language_code(language) if language else detect_language(f"{title}\n{text}"),
        split=_split(_text(fields, "split")) if "split" in fields else _split_by_id(row_id),
        title=title or None,
        text=text,
        labels=_labels(fields),
    )


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name, "")
    if type(value) not in (str, int):
        raise ValueError(f"`{name}` must be text, not {value!r:.60}")
    return unicodedata.normalize("NFC", str(value))


def _labels(fields: dict[str, Any]) -> list[tuple[str, ...]]:
    if "labels" in fields:
        return label_paths(fields["labels"])
    levels = [name for name in fields if name.startswith("level ")]
    if not levels:
        raise ValueError("`labels` is missing or empty")
    if levels[-1] != f"level {len(levels)}":
        raise ValueError(f"{levels[-1]} is filled in, but a level above it is empty")
    return label_paths([[fields[name] for name in levels]])


def _split(name: str) -> Split:
    split = SPLITS.get(name.strip().lower())
    if split:
        return split
    raise ValueError(f"the split {name!r:.40} is not train, validation or test")


def _split_by_id(row_id: str) -> Split:
    """It depends on nothing else, so a row keeps its split as the corpus grows."""
    return TENTHS[int.from_bytes(_digest(row_id)[:4]) % len(TENTHS)]


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


_BETWEEN_LABELS = re.compile(r"[|;\n]")
_BETWEEN_LEVELS = ">"
_LIST_IN_A_CELL = re.compile(r"""\[\s*(?:[\["'\]]|(?:\d+|-1[\d.]*)\s*[,\]]).*""", re.DOTALL)
_UNLABELLED = re.compile(r"[-−](?:1|100)(?:[.,]0+)?")  # as scikit-learn, Hugging Face and torch mark it


def label_paths(value: Any) -> list[tuple[str, ...]]:
    """From [["A", "B"], ["C"]], ["A > B", "C"], "A > B | C", or a cell that spells one of the lists."""
    if isinstance(value, str):
        value = _cell(value.strip())
    labels = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(filter(None, map(_path, labels))))


def is_marked_unlabelled(record: RawRow, row: CorpusRow) -> bool:
    """Nobody has judged such a row, whereas an empty list says that no label fits."""
    written = record.fields.get("labels", record.fields.get("level 1"))
    return not row.labels and _UNLABELLED.search(str(written)) is not None


def is_flat_list(value: Any) -> bool:
    """["A", "B"] is read as two labels, though its author may have meant one path."""
    is_list = isinstance(value, list) and len(value) > 1
    return is_list and all(isinstance(label, str) and _BETWEEN_LEVELS not in label for label in value)


def is_plain_cell(value: Any) -> bool:
    """Whether labels are given as text, not as a list, which says exactly where each name ends."""
    if not isinstance(value, str):
        return False
    cell = value.strip()
    return not (_LIST_IN_A_CELL.fullmatch(cell) and cell.endswith("]"))


def _cell(cell: str) -> Any:
    if is_plain_cell(cell):
        return [label for label in _BETWEEN_LABELS.split(cell) if label.strip()]
    try:
        return ast.literal_eval(cell)  # JSON, or what pandas writes
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"the labels {cell[:60]!r} look like a list, but are not a valid one") from error


def _path(label: Any) -> tuple[str, ...]:
    steps = label.split(_BETWEEN_LEVELS) if isinstance(label, str) else label
    names = tuple(map(_name, steps if isinstance(steps, list | tuple) else [steps]))
    if not names or not all(names):
        raise ValueError(f"the label {label!r} has an empty level")
    return tuple(takewhile(lambda name: not _UNLABELLED.fullmatch(name), names))


def _name(step: Any) -> str:
    if isinstance(step, float) and step.is_integer():  # as pandas saves a column that has gaps
        step = int(step)
    if type(step) not in (str, int):
        raise ValueError(f"a label's name must be text or a whole number, not {step!r:.60}")
    return unicodedata.normalize("NFC", str(step).strip())


SIGNS = ("#", ",", "\t", "/", "+", "&", "~", "^", "\\", "::", ":", "·", "•", " ")
JOINED_SHARE = 0.75  # of the labels that hold a sign, those in which it must stand between other labels
_VECTOR = re.compile(r"[\[(]?\s*(?:(?:[01](?:\.0*)?|true|false)(?:[\s,;|]+|(?=[\])]|$))){2,}+[\])]?", re.I)

log = logging.getLogger(__name__)


def refuse_vectors(records: Sequence[RawRow]) -> None:
    """[0, 1, 0] would be read as the classes 0 and 1."""
    cells = [str(record.fields.get("labels")).strip() for record in records]
    cells = [cell for cell in cells if not cell.startswith(("-1", "[-1"))]
    if cells and all(map(_VECTOR.fullmatch, cells)):
        raise UnreadableError(
            f"{records[0].place}: the labels {cells[0][:40]} are a multi-hot vector of 0 and 1, which does "
            'not say what its places stand for. Name the classes that apply, as in "Fish | Trade"'
        )


def with_columns_as_labels(path: Path, records: list[RawRow]) -> list[RawRow]:
    """`label 1` and `label 2` are levels, unless the second draws on the same names as the first."""
    with_second = [record.fields for record in records if "level 2" in record.fields]
    pairs = {(str(fields.get("level 1")), str(fields["level 2"])) for fields in with_second}
    firsts = {str(record.fields.get("level 1")) for record in records}
    if 2 * sum(second in firsts and second != first for first, second in pairs) <= max(len(pairs), 2):
        return records
    if any("labels" in record.fields for record in records) or all(name.isdigit() for name in firsts):
        return records
    log.warning("%s: the numbered columns share their names, so each is read as a label, not a level.", path)
    return [RawRow(place, fields | {"labels": _numbered(fields)}) for place, fields in records]


def _numbered(fields: dict[str, Any]) -> list[Any]:
    return [value for name, value in fields.items() if name.startswith("level ")]


def split_joined(path: Path, rows: Sequence[CorpusRow]) -> None:
    """Splits "Fish#Trade" where Fish and Trade are labels too. For rows whose labels were one cell."""
    labels = {label for row in rows for label in row.labels}
    for sign in SIGNS:
        parts = {label: _parts(label, sign) for label in labels if any(sign in name for name in label)}
        alone = labels - parts.keys()
        joined = {label: own for label, own in parts.items() if _are_labels(own, alone, sign)}
        if joined and len(joined) >= JOINED_SHARE * len(parts):
            for row in rows:
                apart = [part for label in row.labels for part in joined.get(label, [label])]
                row.labels = list(dict.fromkeys(apart))
            example = " > ".join(min(joined))
            log.warning("%s: %r is read as separating labels, as in %r.", path, sign, example)
            return


def _parts(label: LabelPath, sign: str) -> list[LabelPath]:
    pieces = [piece for piece in ">".join(label).split(sign) if piece.strip()]
    return [tuple(map(str.strip, piece.split(">"))) for piece in pieces]


def _are_labels(parts: list[LabelPath], alone: set[LabelPath], sign: str) -> bool:
    """With some signs one known part will do. "Tax/VAT" and "Food, drink" may be one label each."""
    known = [part in alone for part in parts]
    is_enough = any if sign in ("#", "\t", "~", "^", ",") else all
    is_prose = sign == "," and any(
        not k and part[0][:1].islower() for part, k in zip(parts, known, strict=True)
    )
    return len(parts) > 1 and all(map(all, parts)) and is_enough(known) and not is_prose


def one_row_per_document(path: Path, rows: Sequence[CorpusRow]) -> list[CorpusRow]:
    """Joins the rows of a document that has one for each label, as a database exports it."""
    ids = [row.id for row in rows]
    ids_may_number_rows = len(set(ids)) == len(ids) and all(len(row.labels) == 1 for row in rows)
    if ids_may_number_rows:
        runs = [list(run) for _, run in groupby(rows, lambda row: (row.language, row.title, row.text))]
        ids = [
            run[0].id if len({r.labels[0] for r in run}) == len(run) else row.id
            for run in runs
            for row in run
        ]
    documents: dict[tuple[str | None, ...], CorpusRow] = {}
    joined = 0
    for id_, row in zip(ids, rows, strict=True):
        first = documents.setdefault((id_, row.language, row.title, row.text), row)
        further = [label for label in row.labels if label not in first.labels]
        if further:
            first.labels += further
            joined += 1
    if joined:
        log.info("%s: %d rows give a further label to the document of an earlier row.", path, joined)
    repeats = len(rows) - len(documents) - joined
    if repeats:
        log.info("%s: left out %d rows that repeat another.", path, repeats)
    return list(documents.values())
