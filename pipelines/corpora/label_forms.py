"""Ways of writing labels that only a whole file gives away: row by row, each looks like something else."""

import logging
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora.records import RawRow
from lexstream.pipelines.corpora.sheets import UnreadableError
from lexstream.schemas.corpus import CorpusRow, LabelPath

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
    pairs = {
        (str(r.fields.get("level 1")), str(r.fields["level 2"])) for r in records if "level 2" in r.fields
    }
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
                row.labels = list(
                    dict.fromkeys(p for label in row.labels for p in joined.get(label, [label]))
                )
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
    if len(set(ids)) == len(ids) and all(
        len(row.labels) == 1 for row in rows
    ):  # then ids may number the rows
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
        if further := [label for label in row.labels if label not in first.labels]:
            first.labels += further
            joined += 1
    if joined:
        log.info("%s: %d rows give a further label to the document of an earlier row.", path, joined)
    if repeats := len(rows) - len(documents) - joined:
        log.info("%s: left out %d rows that repeat another.", path, repeats)
    return list(documents.values())
