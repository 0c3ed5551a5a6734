"""Parquet, where labels may be numbers whose names Hugging Face keeps in the file's metadata."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora.records import RawRow, are_sufficient, known_fields
from lexstream.pipelines.corpora.sheets import UnreadableError

UNLABELLED = -1


def read_parquet(path: Path, needs_labels: bool) -> Iterator[RawRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield from _parquet_records(file, needs_labels)
    except pyarrow.ArrowException as error:
        raise UnreadableError(f"the parquet file is truncated or damaged: {error}") from error


def _parquet_records(file: Any, needs_labels: bool) -> Iterator[RawRow]:
    schema = file.schema_arrow
    fields = known_fields(schema.names)
    if not are_sufficient(fields, needs_labels):
        raise UnreadableError(f"it needs the columns `text` and `labels`, and has {', '.join(schema.names)}")
    names = _class_names(schema, fields.get("labels"))
    batches = file.iter_batches(columns=list(fields.values()))
    for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
        if names:
            row[fields["labels"]] = _named(row[fields["labels"]], names)
        yield RawRow(f"row {number}", row)


def _class_names(schema: Any, column: str | None) -> dict[int, str]:
    info = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    feature = info.get("features", {}).get(column, {})
    feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
    return dict(enumerate(feature.get("names", [])))


def _is_vector(numbers: list[Any]) -> bool:
    """Numbers of classes never repeat, as the 0 and 1 of a vector do."""
    return len(numbers) > 2 and all(number in (0, 1) for number in numbers)


def _named(numbers: Any, names: dict[int, str]) -> list[list[str]] | int:
    """A number without a name, such as -1, means that nobody has labelled the row."""
    listed = numbers if isinstance(numbers, list) else [numbers]
    if len(listed) == len(names) and _is_vector(listed):
        listed = [place for place, applies in enumerate(listed) if applies]
    named = [[names[number]] for number in listed if number in names]
    return UNLABELLED if listed and not named else named
