"""Downloads labelled works into a corpus file, a row at a time, so that another run carries on."""

import fcntl
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from lexstream.pipelines.errors import CorpusError, NeedsOcrError, RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.cellar import Cellar
from lexstream.workers.producers.eurlex.labelled import Labelled

log = logging.getLogger(__name__)

ROW_OPENING = b'{"id": "'
MAX_FAILURES_IN_A_ROW = 5
REPORT_EVERY = 100


class CorpusFile:
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.rows = list(self._read_rows())  # the id and language of each

    def append(self, row: dict[str, object]) -> None:
        self.file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
        self.file.flush()

    def _read_rows(self) -> Iterator[tuple[str, str]]:
        self.file.seek(0)
        for number, line in enumerate(self.file, 1):
            try:
                row = json.loads(line)
                yield row["id"], row["language"]
            except (ValueError, LookupError, TypeError):
                if line.endswith(b"\n") or not ROW_OPENING.startswith(line[: len(ROW_OPENING)]):
                    raise CorpusError(f"Line {number} of {self.file.name} is not a fetched row.") from None
                self.file.truncate(self.file.tell() - len(line))  # a kill cut it short
            else:
                if not line.endswith(b"\n"):
                    self.file.write(b"\n")


@contextmanager
def open_corpus(path: Path) -> Iterator[CorpusFile]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield CorpusFile(file)
    except BlockingIOError:
        raise CorpusError(f"Another run is writing {path}.") from None
    except OSError as error:
        raise CorpusError(f"Cannot write {path}: {error.strerror}.") from error


def download(
    cellar: Cellar, works: Sequence[Labelled], languages: Sequence[str], corpus: CorpusFile
) -> Counter[str]:
    """Counts the texts as `fetched`, `absent`, `unreadable` or `failed`."""
    todo, tally, failures = _remaining(works, languages, corpus.rows), Counter[str](), 0
    for number, (work, language) in enumerate(todo, 1):
        outcome = _download_one(cellar, work, language, corpus)
        tally[outcome] += 1
        failures = failures + 1 if outcome == "failed" else 0
        if failures == MAX_FAILURES_IN_A_ROW:
            raise OutageError("Cellar keeps failing. Run the command again later, and it carries on.")
        if number % REPORT_EVERY == 0:
            log.info("%d of %d texts", number, len(todo))
    return tally


def _remaining(
    works: Sequence[Labelled], languages: Sequence[str], rows: list[tuple[str, str]]
) -> list[tuple[Labelled, str]]:
    """Starts where the last run stopped. The texts that it could not get come last."""
    start = next((number for number, work in enumerate(works) if rows and work.id == rows[-1][0]), 0)
    have, in_order = set(rows), [*works[start:], *works[:start]]
    return [
        (work, language) for work in in_order for language in languages if (work.id, language) not in have
    ]


def _download_one(cellar: Cellar, work: Labelled, language: str, corpus: CorpusFile) -> str:
    try:
        if (data := cellar.client.with_retries(partial(work.fetch, language))) is None:
            return "absent"
        document = read_document(data, cellar.limits, language=language)
    except (OutageError, RejectedError, NeedsOcrError) as error:
        log.warning("Skipping %s in %s: %s", work.id, language, error)
        return "failed" if isinstance(error, OutageError) else "unreadable"
    title, _, text = document.text.partition("\n") if document.title else ("", "", document.text)
    corpus.append({"id": work.id, "language": language, "title": title, "text": text, "labels": work.labels})
    return "fetched"
