"""Reads corpora into complete rows, and documents that nobody has labelled into rows without labels."""

import logging
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora import annif, folders, greek_legal_code
from lexstream.pipelines.corpora.records import (
    SERIAL_ID,
    RawRow,
    complete_row,
    is_flat_list,
    is_marked_unlabelled,
    is_plain_cell,
    known_fields,
    one_row_per_document,
    refuse_vectors,
    split_joined,
    with_columns_as_labels,
)
from lexstream.pipelines.corpora.row_files import read_array, read_lines, read_parquet, read_spreadsheet
from lexstream.pipelines.corpora.sheets import UnreadableError, is_workbook, open_corpus_text, refuse_garbled
from lexstream.pipelines.errors import CorpusError, RejectedError
from lexstream.pipelines.progress import shown
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.pipelines.text.language import plausible_languages
from lexstream.pipelines.text.windows import spread
from lexstream.schemas.corpus import CorpusRow, Split

MOST_HELD_OUT_FIRST: tuple[Split, ...] = ("test", "validation", "train")
_JSON_ARRAY = re.compile(r"\s*\[\s*\{")
_JSON_LINES = re.compile(r"\s*(?:(?:#|//|```).*\n)*(?:\{|$)")  # a comment then gets the right error

log = logging.getLogger(__name__)
_known_fields = lru_cache(maxsize=64)(known_fields)


def read_corpus(paths: Sequence[Path], *, train_all_below: int = 0) -> list[CorpusRow]:
    """Fills in ids, languages and splits. Raises CorpusError, naming the file and the row.

    A corpus of fewer documents than `train_all_below` holds out only the rows that say so.
    """
    files = [_read_file(path) for path in paths]
    _tell_serial_ids_apart([rows for rows, _ in files])
    rows = [row for own, _ in files for row in own]
    stated: dict[str, set[Split]] = defaultdict(set)
    for own, splits in files:
        for row, states in zip(own, splits, strict=True):
            if states:
                stated[row.id] |= states
    if len({row.id for row in rows}) < train_all_below:
        for row in rows:
            stated.setdefault(row.id, {"train"})
    _share_splits(rows, stated)
    return _without_repeats(rows)


def _read_file(path: Path, has_labels: bool = True) -> tuple[list[CorpusRow], list[set[Split]]]:
    """The documents, and the splits that the file states for each."""
    try:
        no_labels: dict[str, Any] = {} if has_labels else {"labels": []}
        records = [
            RawRow(place, _our_fields(annif.in_our_fields(row)) | no_labels)
            for place, row in _records(path, has_labels)
        ]
        refuse_vectors(records)
        records = with_columns_as_labels(path, records)
        rows = [_row(record) for record in records]
        refuse_garbled([(record.place, _wording(row)) for record, row in zip(records, rows, strict=True)])
    except OSError as error:
        raise CorpusError(f"{path}: {error.strerror or error}.") from error
    except (UnreadableError, EOFError, zlib.error, RecursionError) as error:
        raise CorpusError(f"{path}: {str(error).rstrip('.')}.") from error
    if not rows:
        raise CorpusError(f"{path}: it holds no rows.")
    flat = next((record for record in records if is_flat_list(record.fields.get("labels"))), None)
    if flat:
        log.warning('%s: %s: ["A", "B"] is read as two labels. One path is [["A", "B"]].', path, flat.place)
    pairs = [
        (row, record.fields)
        for row, record in zip(rows, records, strict=True)
        if not is_marked_unlabelled(record, row)
    ]
    if len(pairs) < len(rows):
        log.warning(
            "%s: left out %d rows that are marked as unlabelled, as by -1.", path, len(rows) - len(pairs)
        )
    settle_languages([row for row, fields in pairs if "language" not in fields])
    split_joined(path, [row for row, fields in pairs if is_plain_cell(fields.get("labels"))])
    stated: dict[tuple[str, str], set[Split]] = defaultdict(set)
    for row, fields in pairs:
        if "split" in fields:
            stated[row.id, row.text].add(row.split)
    documents = one_row_per_document(path, [row for row, _ in pairs])
    return documents, [stated[row.id, row.text] for row in documents]


def _records(path: Path, has_labels: bool) -> Iterator[RawRow]:
    if greek_legal_code.recognises(path):
        return (
            RawRow(f"row {number}", row) for number, row in enumerate(greek_legal_code.read_rows(path), 1)
        )
    if path.is_dir():
        return annif.read_folder(path) if annif.recognises_folder(path) else folders.read(path)
    if is_workbook(path):
        return read_spreadsheet(path, has_labels)
    with path.open("rb") as file:
        signature = file.read(4)
    return read_parquet(path, has_labels) if signature == b"PAR1" else _text_records(path, has_labels)


def _text_records(path: Path, has_labels: bool) -> Iterator[RawRow]:
    with open_corpus_text(path) as file:
        opening = file.read(1000)
        first_line = (opening + file.readline()).lstrip("\n").partition("\n")[0]
    if annif.is_short_text_line(first_line):
        return annif.read_short_texts(path)
    if _JSON_ARRAY.match(opening):
        return read_array(path)
    return read_lines(path) if _JSON_LINES.match(opening) else read_spreadsheet(path, has_labels)


def settle_languages(rows: Sequence[CorpusRow]) -> None:
    """A title is too short to tell its language, so it gets that of most rows wherever it may be in it."""
    for language, count in Counter(row.language for row in rows).most_common(1):
        for row in rows if 2 * count > len(rows) else ():
            if row.language != language and language in plausible_languages(row.full_text):
                row.language = language


def _tell_serial_ids_apart(files: list[list[CorpusRow]]) -> None:
    """Files that number their own rows share ids by chance. A translation is in another language."""
    earlier: dict[tuple[str, str], set[str]] = defaultdict(set)
    for rows in files:
        serial = [(row.id, row) for row in rows if SERIAL_ID.fullmatch(row.id)]
        for id_, row in serial:
            texts = earlier.get((id_, row.language))
            if texts and row.text not in texts:
                row.id = f"{id_}~{row.text_digest}"
        for id_, row in serial:
            if row.id == id_:
                earlier[id_, row.language].add(row.text)


def _our_fields(fields: dict[str, Any]) -> dict[str, Any]:
    values = {ours: fields[theirs] for ours, theirs in _known_fields(tuple(fields)).items()}
    return {name: value for name, value in values.items() if not _is_blank(value)}


def _is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None


def _row(record: RawRow) -> CorpusRow:
    try:
        return complete_row(record.fields)
    except ValueError as error:
        raise UnreadableError(f"{record.place}: {error}") from error


def _wording(row: CorpusRow) -> str:
    return "\n".join([row.full_text, *(name for label in row.labels for name in label)])


def _share_splits(rows: list[CorpusRow], stated: dict[str, set[Split]]) -> None:
    """Rows with one id, such as translations, go together, or a model would be tested on what it has seen."""
    for row in rows:
        row.split = min(stated.get(row.id, [row.split]), key=MOST_HELD_OUT_FIRST.index)
    torn = [row_id for row_id, splits in stated.items() if len(splits) > 1]
    if torn:
        log.warning(
            "%d ids, such as %s, are in several splits. All their rows are held out.", len(torn), torn[0]
        )


def _without_repeats(rows: list[CorpusRow]) -> list[CorpusRow]:
    """Files may overlap: the Greek Legal Code comes once for each of its three levels."""
    distinct = {(row.id, row.language, row.title, row.text, str(row.labels)): row for row in rows}
    repeats = len(rows) - len(distinct)
    if repeats:
        log.info("Left out %d rows that another file holds too.", repeats)
    return list(distinct.values())


CORPUS_ENDINGS = (".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".xlsx")
KEPT_CHARACTERS = 30_000  # about what a cell of a workbook holds


def read_unlabelled(paths: Sequence[Path], most: int) -> list[CorpusRow]:
    """Of more than `most`, an even sample. A file's row has its path as its id. Each text counts once."""
    files: list[Path] = []
    for path in paths:
        files += [path / file for file in folders.files_under(path)] if path.is_dir() else [path]
    absent = [path for path in paths if not path.exists()]
    if absent:
        raise CorpusError(f"{absent[0]}: no such file or folder.")
    corpora = {file for file in files if file.name.lower().removesuffix(".gz").endswith(CORPUS_ENDINGS)}
    documents = [file for file in files if file not in corpora]
    rows = [*_documents([documents[number] for number in spread(len(documents), most)])]
    rows += [row for file in sorted(corpora) for row in _rows_of(file, is_named=file in paths)]
    rows = list({row.text_digest: row for row in rows}.values())
    if paths and not rows:
        raise CorpusError(f"{paths[0]} holds no document that can be read.")
    if max(len(rows), len(documents)) > most:
        log.warning("Of the unlabelled documents, a sample of %d is used.", most)
    return [rows[number] for number in spread(len(rows), most)]


def _rows_of(file: Path, is_named: bool) -> list[CorpusRow]:
    """A spreadsheet that merely lies among the documents need not be a corpus."""
    try:
        rows, _ = _read_file(file, has_labels=False)  # it need not have any
        return [row.model_copy(update={"text": row.text[:KEPT_CHARACTERS]}) for row in rows]
    except CorpusError as error:
        if is_named:
            raise
        log.warning("Left out %s", error)
        return []


def _documents(files: list[Path]) -> Iterator[CorpusRow]:
    faults = []
    for file in shown(files, "Reading documents"):
        try:
            document = read_document(file.read_bytes(), ocr=tesseract)
        except (RejectedError, OSError) as error:
            faults.append(f"{file}: {error}")
            continue
        text = document.text[:KEPT_CHARACTERS]
        yield complete_row({"id": str(file), "language": document.language, "text": text, "labels": []})
    if faults:
        log.warning("Left out %d files that cannot be read, such as %s", len(faults), faults[0])
