"""Finds the works that Cellar has labelled, and downloads them into a corpus file."""

import fcntl
import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from more_itertools import chunked

from lexstream.pipelines.errors import CorpusError, NeedsOcrError, RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.schemas.corpus import LabelPath
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.backfill import find_acts
from lexstream.workers.producers.eurlex.cellar import AUTHORITY, WORKS, Cellar
from lexstream.workers.producers.eurlex.feeds import work_id
from lexstream.workers.settings.sources import Eurlex

log = logging.getLogger(__name__)

DIRECTORIES = (f"{AUTHORITY}/fd_555/", f"{AUTHORITY}/dir-eu-legal-act/")  # the later one's names win
CONCEPTS_AT_ONCE = 200
ROW_OPENING = b'{"id": "'
MAX_FAILURES_IN_A_ROW = 5
REPORT_EVERY = 100


class Labelled(NamedTuple):
    """A work with the labels that Cellar gives it."""

    id: str
    labels: list[LabelPath]
    fetch: Callable[[str], bytes | None]  # its text in a language


class Concept(NamedTuple):
    """A label in one of Cellar's vocabularies, with the URI of its parent."""

    name: str
    broader: str | None


def labelled_acts(
    cellar: Cellar, settings: Eurlex, first: date, last: date, limit: int | None = None
) -> list[Labelled]:
    """The newest first. No query is sent once `limit` are found."""
    found, works = defaultdict(set), {}
    pattern = "?work cdm:resource_legal_is_about_concept_directory-code ?concept ."
    for rows in find_acts(cellar, settings, first, last, pattern):
        for row in rows:
            lineage = _lineage(row["concept"])
            if lineage:
                found[row["celex"]].add(lineage)
                works[row["celex"]] = work_id(row["work"])
        if limit and len(found) >= limit:
            break
    codes = dict(list(found.items())[:limit])
    used = {code for lineages in codes.values() for each in lineages for code in each}
    names = _directory_names(cellar, used)
    return [
        Labelled(celex, _deepest(lineages, names), partial(cellar.act, celex, works[celex]))
        for celex, lineages in codes.items()
    ]


def labelled_summaries(cellar: Cellar) -> list[Labelled]:
    def query(first_bytes: range) -> str:
        """The works whose ids begin so, which is the only way to ask for fewer."""
        return f"""SELECT DISTINCT * WHERE {{
            ?work cdm:summary_legislation_eu_id_legissum ?id ;
                  cdm:summary_legislation_eu_is_about_classification_summary ?concept .
            FILTER(STR(?work) >= "{WORKS}{first_bytes[0]:02x}")
            FILTER(STR(?work) < "{WORKS}{first_bytes[-1]:02x}~")
        }}"""

    rows = [row for part in cellar.sparql.select_in_parts(query, range(256)) for row in part]
    concepts = _with_ancestors(cellar, {row["concept"] for row in rows})
    topics, works = defaultdict(set), {}
    for row in rows:
        work = work_id(row["work"])
        if work and row["concept"] in concepts:
            topics[row["id"]].add((_topic(row["concept"], concepts),))
            works[row["id"]] = work
    return [Labelled(id_, sorted(topics[id_]), partial(cellar.summary, works[id_])) for id_ in sorted(works)]


def _lineage(concept: str) -> tuple[str, ...]:
    """`…/fd_555/07401000` stands for 07, 0740 and 074010."""
    found = re.search(r"/((?:\d\d)+?)(?:00)*$", concept)
    return tuple(found[1][:end] for end in range(2, len(found[1]) + 1, 2)) if found else ()


def _directory_names(cellar: Cellar, codes: set[str]) -> dict[str, str]:
    """Spelt as the Directory prints them: `07 TRANSPORT POLICY`, `07.40 Air transport`."""
    concepts = _concepts(cellar, {table + code for table in DIRECTORIES for code in codes})
    names = {}
    for code in codes:
        *_, name = "", *(concepts[table + code].name for table in DIRECTORIES if table + code in concepts)
        names[code] = f"{'.'.join(re.findall('..', code))} {name.upper() if len(code) == 2 else name}".strip()
    return names


def _deepest(lineages: set[tuple[str, ...]], names: dict[str, str]) -> list[LabelPath]:
    ancestors = {lineage[:depth] for lineage in lineages for depth in range(1, len(lineage))}
    return [tuple(names[code] for code in lineage) for lineage in sorted(lineages - ancestors)]


def _with_ancestors(cellar: Cellar, uris: set[str]) -> dict[str, Concept]:
    concepts: dict[str, Concept] = {}
    while found := _concepts(cellar, uris - concepts.keys()):
        concepts |= found
        uris = {concept.broader for concept in found.values() if concept.broader}
    return concepts


def _topic(uri: str, concepts: dict[str, Concept]) -> str:
    for _ in concepts:  # ends even if the concepts form a ring
        broader = concepts[uri].broader
        if broader is None or broader not in concepts:
            break
        uri = broader
    return concepts[uri].name


def _concepts(cellar: Cellar, uris: Iterable[str]) -> dict[str, Concept]:
    concepts: dict[str, Concept] = {}
    for some in chunked(sorted(uri for uri in uris if re.fullmatch(r"[\w:/.#%-]+", uri)), CONCEPTS_AT_ONCE):
        rows = cellar.sparql.select(f"""SELECT * WHERE {{
            VALUES ?concept {{ {" ".join(f"<{uri}>" for uri in some)} }}
            ?concept skos:prefLabel ?name . FILTER(LANG(?name) = "en")
            OPTIONAL {{ ?concept skos:broader ?broader }}
        }}""")
        concepts |= {row["concept"]: Concept(row["name"].strip(), row.get("broader")) for row in rows}
    return concepts


class CorpusFile:
    """A corpus that grows a row at a time, so that another run can carry on."""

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
        data = cellar.client.with_retries(partial(work.fetch, language))
        if data is None:
            return "absent"
        document = read_document(data, cellar.limits, language=language)
    except (OutageError, RejectedError, NeedsOcrError) as error:
        log.warning("Skipping %s in %s: %s", work.id, language, error)
        return "failed" if isinstance(error, OutageError) else "unreadable"
    title, _, text = document.text.partition("\n") if document.title else ("", "", document.text)
    corpus.append({"id": work.id, "language": language, "title": title, "text": text, "labels": work.labels})
    return "fetched"
