"""Results as a table: one row a label, and one for a result without labels."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from more_itertools import chunked

from lexstream.pipelines.corpora.sheets import replacing, without_formulas, write_sheet
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.results import Result

Row = dict[str, Any]
COLUMNS = {
    "document_id": "string",
    "title": "string",
    "celex": "string",
    "language": "string",
    "published": "date32",
    "type": "string",
    "cause": "string",
    "sequence": "int64",
    "model": "string",
    "model_version": "string",
    "label_id": "string",
    "label_path": "string",
    "score": "double",
    "needs_review": "bool",
    "error_code": "string",
    "error_message": "string",
    "act": "string",
    "citation": "string",
    "version_date": "date32",
}


def export_results(results: Iterable[Result], file: Path) -> int:
    """Returns the number of rows. An earlier export stays whole until the new one is."""
    rows = (row for result in results for row in _rows(result))
    if file.suffix.lower() == ".xlsx":
        return write_sheet(file, list(COLUMNS), ([row[column] for column in COLUMNS] for row in rows))
    write = {".csv": _write_csv, ".parquet": _write_parquet}.get(file.suffix.lower())
    if write is None:
        raise LexstreamError(
            f"Cannot tell the format of {file}: its name must end in .xlsx, .csv or .parquet."
        )
    with replacing(file) as staged:
        return write(rows, staged)


def _rows(result: Result) -> Iterator[Row]:
    row = dict.fromkeys(COLUMNS) | result.document.model_dump(
        include={"title", "celex", "language", "published", "act", "citation", "version_date"}
    )
    row |= result.model_dump(include={"type", "cause", "sequence", "needs_review"})
    row["document_id"] = result.document.id
    if result.model:
        row |= {"model": result.model.name, "model_version": result.model.version}
    if result.error:
        row |= {"error_code": result.error.code, "error_message": result.error.message}
    for label in result.labels:
        yield row | {"label_id": label.id, "label_path": " > ".join(label.path), "score": label.score}
    if not result.labels:
        yield row


def _write_csv(rows: Iterable[Row], file: Path) -> int:
    count = 0
    with file.open("w", encoding="utf-8-sig", newline="") as output:  # Excel needs the BOM to show Greek
        writer = csv.DictWriter(output, COLUMNS)
        writer.writeheader()
        for row in rows:
            writer.writerow({column: _inert(value) for column, value in row.items()})
            count += 1
    return count


def _inert(value: Any) -> Any:
    """Programs read this file too, so an id such as 07.40 gets no apostrophe."""
    return without_formulas(value) if isinstance(value, str) else value


def _write_parquet(rows: Iterable[Row], file: Path) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema, count = pa.schema(COLUMNS), 0
    with pq.ParquetWriter(file, schema) as writer:
        for batch in chunked(rows, 50_000):
            writer.write_table(pa.Table.from_pylist(batch, schema))
            count += len(batch)
    return count
