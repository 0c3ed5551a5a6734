"""Documents that nobody has labelled: a folder of files, or a corpus whose labels are ignored."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from lexstream.pipelines.corpora.folders import files_under
from lexstream.pipelines.corpora.reader import read_texts
from lexstream.pipelines.corpora.records import complete_row
from lexstream.pipelines.errors import CorpusError, RejectedError
from lexstream.pipelines.progress import shown
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.ocr import tesseract
from lexstream.pipelines.text.windows import spread
from lexstream.schemas.corpus import CorpusRow

CORPUS_ENDINGS = (".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".xlsx")
KEPT_CHARACTERS = 30_000  # about what a cell of a workbook holds

log = logging.getLogger(__name__)


def read_unlabelled(paths: Sequence[Path], most: int) -> list[CorpusRow]:
    """Of more than `most`, an even sample. A file's row has its path as its id. Each text counts once."""
    files = [
        file
        for path in paths
        for file in ([path / f for f in files_under(path)] if path.is_dir() else [path])
    ]
    if absent := [path for path in paths if not path.exists()]:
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
        return [row.model_copy(update={"text": row.text[:KEPT_CHARACTERS]}) for row in read_texts(file)]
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
