"""Finds the keys of results, from a SQLite file. It holds nothing that the store cannot give again."""

import json
import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from lexstream.pipelines.acts.citations import act_id
from lexstream.schemas.results import Result, ResultType
from lexstream.workers.archive.results import StoredResult, result_key
from lexstream.workers.errors import OutageError
from lexstream.workers.search.places import (
    PLACE,
    act_number,
    count_undated,
    page_of,
    place_of,
    published_within,
)
from lexstream.workers.search.words import TypedSearch, any_of, indexed_terms, of_acts, token
from lexstream.workers.storage.private import make_folder
from lexstream.workers.storage.records import Versioned

log = logging.getLogger(__name__)

ShortText = Annotated[str, StringConstraints(max_length=500)]
DocumentId = Annotated[str, StringConstraints(min_length=1, max_length=5000)]
ReviewState = Literal["none", "approved", "corrected"]
FILE_NAME = "search-3.sqlite3"  # another layout takes another name
FORMER_FILES = "search-[12].sqlite3*"
# `facts` is narrow, since a filter reads all of it. `words` holds a result's `indexed_terms`. Without their
# starts in `prefix`, each common word of a query would cost 30 ms among 200,000 results.
SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS keys (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, fingerprint TEXT);
CREATE TABLE IF NOT EXISTS facts (
    id INTEGER PRIMARY KEY, type, needs_review, review, language, sequence, model, version, act, place
);
CREATE INDEX IF NOT EXISTS by_act ON facts (act);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    text, tokenize = ascii, detail = none, columnsize = 0, prefix = '2 3 4 5 6'
);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY);
PRAGMA user_version = 1;
COMMIT;
"""
COMPLETE, HOLDS_OLD_WORDS = "complete", "holds old words"


class ResultFilter(BaseModel):
    """A result must meet every condition that is given."""

    model_config = ConfigDict(extra="forbid")  # a misspelt condition would match everything

    q: ShortText | None = Field(
        None, description="Words of its title, number or file name, or their starts; or an act's citation"
    )
    act: Annotated[ShortText, AfterValidator(act_id)] | None = Field(
        None, description="An id or a citation. Takes every version, language and copy of that act."
    )
    celex: ShortText | None = None
    label: list[ShortText] = Field(
        [], max_length=50, description="Any of these, each as `MODEL:ID`, or a label below one"
    )
    model: ShortText | None = Field(None, description="A name, or name@version")
    language: ShortText | None = None
    type: ResultType | None = Field(None, description="By default, all but withdrawn")
    needs_review: bool | None = None
    review: ReviewState | None = None
    published_from: date | None = Field(None, description="A result without a date has its act's whole year")
    published_to: date | None = Field(None, description="Inclusive")
    since: int | None = Field(None, ge=0, le=2**62, description="The lowest sequence")
    sort: Literal["newest", "doubt", "published"] = "newest"


class PagedFilter(ResultFilter):
    """A filter, with the page that is wanted."""

    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{1,18}-[0-9]{1,18}$", description="The last page's `next`"
    )


class FoundKeys(NamedTuple):
    """One page of a search."""

    keys: list[str]
    total: int
    next: str | None
    is_complete: bool  # if not, results that the store has may be missing
    matches: int  # results, where `total` counts acts
    undated: int  # left out by a filter on dates, for want of a date and a year


class IndexedResult(NamedTuple):
    """What the index knows of a result, with any decision that is not published yet."""

    key: str
    sequence: int
    review: ReviewState
    language: str | None


class SearchIndex:
    """Finds current results by a filter, in a SQLite file.

    Each call opens the file anew, so threads share nothing and the file may be deleted at any time.
    """

    def __init__(self, folder: Path) -> None:
        self.file = folder / FILE_NAME
        self.is_behind = True  # until its follower has caught up, since the store may have changed meanwhile
        self.needed_at: float | None = None  # when a caller was last refused for that

    def find(
        self, wanted: ResultFilter, limit: int, cursor: str | None = None, *, by_act: bool = False
    ) -> FoundKeys:
        """Each label is `MODEL:ID`, and takes those that have it in their path. A cited act comes first.

        With `by_act`, one result stands for each act, and a number also finds a withdrawn one.
        """
        typed, group = TypedSearch(wanted.q), "act" if by_act else "tie"
        matching, values = _matching(wanted, typed, by_act)
        with self._opened() as db:
            db.execute("BEGIN")  # so that all queries see the same rows
            is_complete = not self.is_behind and _has_note(db, COMPLETE)
            packed = db.execute(f"SELECT CAST(group_concat(place, '') AS BLOB) {matching}", values).fetchone()
            places, undated = np.frombuffer(packed[0] or b"", PLACE), 0
            if wanted.published_from or wanted.published_to:
                undated = count_undated(places, group)
                places = published_within(places, wanted.published_from, wanted.published_to)
            cited = _ids_of(db, typed.acts)
            page = page_of(places, group, wanted.sort, cited, limit, cursor, partial(_models_of, db))
            rows = db.execute(
                "SELECT keys.key FROM json_each(?) AS shown JOIN keys ON keys.id = value ORDER BY shown.key",
                [json.dumps(page.ids)],
            )
            return FoundKeys(
                [key for (key,) in rows], page.total, page.next, is_complete, len(places), undated
            )

    def of_same_act(self, keys: Sequence[str], limit: int) -> dict[str, list[IndexedResult]]:
        """For each key: its own result, and then the others of its act that are not withdrawn."""
        query = """
            SELECT key, sequence, review, language FROM facts JOIN keys USING (id)
            WHERE act = (SELECT act FROM keys JOIN facts USING (id) WHERE key = :key)
            AND (key = :key OR type != 'withdrawn') ORDER BY key != :key, language, sequence DESC LIMIT :limit
        """
        with self._opened() as db:
            rows = {key: db.execute(query, {"key": key, "limit": limit}).fetchall() for key in keys}
        return {key: list(map(IndexedResult._make, found)) for key, found in rows.items()}

    def find_all(
        self, wanted: ResultFilter, limit: int, cursor: str | None = None, *, by_act: bool = False
    ) -> FoundKeys:
        """For a caller who would not notice that some are missing."""
        found = self.find(wanted, limit, cursor, by_act=by_act)
        if not found.is_complete:
            self.needed_at = time.monotonic()
            raise OutageError(
                "The stored results are still being indexed, so some would be missing. Try again."
            )
        return found

    def update(self, found: Mapping[str, Versioned[StoredResult]]) -> None:
        """A key without a result is removed."""
        with self._opened() as db:
            db.execute("BEGIN IMMEDIATE")
            for key, (result, entry) in found.items():
                _replace(db, key, result, entry.fingerprint if entry else None)

    def note_decision(self, result: Result, review: ReviewState, needs_review: bool) -> None:
        """Takes a result out of the review queue, or puts it back, before its successor is published."""
        with self._opened() as db:
            db.execute(
                "UPDATE facts SET review = ?, needs_review = ? "
                "WHERE id = (SELECT id FROM keys WHERE key = ?) AND sequence = ?",
                [review, needs_review, result_key(result.document.id, result.model_name), result.sequence],
            )

    def known(self, keys: Sequence[str]) -> dict[str, tuple[int, str]]:
        """The number and fingerprint of each of these keys that it has."""
        with self._opened() as db:
            marks = ",".join("?" * len(keys))
            rows = db.execute(f"SELECT key, id, fingerprint FROM keys WHERE key IN ({marks})", keys)
            return {key: (number, fingerprint) for key, number, fingerprint in rows}

    def numbered_keys(self, after: int, limit: int) -> list[tuple[int, str]]:
        with self._opened() as db:
            return db.execute(
                "SELECT id, key FROM keys WHERE id > ? ORDER BY id LIMIT ?", [after, limit]
            ).fetchall()

    def is_complete(self) -> bool:
        """Whether this file has been compared with the whole store."""
        with self._opened() as db:
            return _has_note(db, COMPLETE)

    def mark_complete(self) -> None:
        for former in self.file.parent.glob(FORMER_FILES):  # no purge would reach its words
            former.unlink(missing_ok=True)
        with self._opened() as db:
            db.execute("INSERT OR IGNORE INTO notes VALUES (?)", [COMPLETE])

    def erase_old_words(self) -> None:
        """FTS5 only marks words as deleted, and the log of writes keeps old pages."""
        with self._opened() as db:
            if _has_note(db, HOLDS_OLD_WORDS):
                db.execute("INSERT INTO words (words) VALUES ('optimize')")
                db.execute("DELETE FROM notes WHERE name = ?", [HOLDS_OLD_WORDS])
                db.commit()
                if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:  # a reader was in the way
                    db.execute("INSERT OR IGNORE INTO notes VALUES (?)", [HOLDS_OLD_WORDS])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            make_folder(self.file.parent)
            with closing(sqlite3.connect(self.file, timeout=30)) as db, db:
                if not db.execute("PRAGMA user_version").fetchone()[0]:
                    db.executescript(SCHEMA)
                db.executescript(
                    "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000"
                )
                yield db
        except (sqlite3.DatabaseError, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                log.error("%s is damaged, and is being built again", self.file)
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{self.file}{suffix}").unlink(missing_ok=True)
            raise OutageError(f"Cannot use the search index {self.file}: {error}") from error


def _has_note(db: sqlite3.Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM notes WHERE name = ?", [name]).fetchone() is not None


def _replace(db: sqlite3.Connection, key: str, result: Result | None, fingerprint: str | None) -> None:
    old = db.execute("SELECT id FROM keys WHERE key = ?", [key]).fetchone()
    if old:
        for table in ("keys", "facts", "words"):
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", old)
        if result is None or result.type == "withdrawn":
            db.execute("INSERT OR IGNORE INTO notes VALUES (?)", [HOLDS_OLD_WORDS])
    if result is None:
        return
    number = db.execute("INSERT INTO keys VALUES (?, ?, ?)", [old and old[0], key, fingerprint]).lastrowid
    assert number is not None
    model = result.model
    facts = result.type, result.needs_review, result.review_state, result.document.language, result.sequence
    placed = model and model.name, model and model.version, act_number(result), place_of(result, number, key)
    db.execute("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [number, *facts, *placed])
    db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [number, indexed_terms(result)])


def _ids_of(db: sqlite3.Connection, acts: list[str]) -> list[int]:
    rows = db.execute("SELECT rowid FROM words WHERE words MATCH ?", [of_acts(acts)]) if acts else []
    return [number for (number,) in rows]


def _models_of(db: sqlite3.Connection, ids: list[int]) -> list[str]:
    query = "SELECT model FROM json_each(?) AS asked JOIN facts ON facts.id = value ORDER BY asked.key"
    return [model or "" for (model,) in db.execute(query, [json.dumps(ids)])]


def _matching(wanted: ResultFilter, typed: TypedSearch, by_act: bool) -> tuple[str, list[Any]]:
    """The FROM and WHERE of a query, and their values."""
    name, _, version = (wanted.model or "").partition("@")
    is_by_number = wanted.act or wanted.celex or any(map(str.isdigit, typed.text))
    given: dict[str, Any] = {
        "words MATCH ?": _expression(wanted, typed) or None,
        "type = ?": wanted.type,
        "type != ?": None if wanted.type or (by_act and is_by_number) else "withdrawn",
        "model = ?": name or None,
        "version = ?": version or None,
        "language = ?": wanted.language.lower() if wanted.language else None,
        "needs_review = ?": wanted.needs_review,
        "review = ?": wanted.review,
        "sequence >= ?": wanted.since,
    }
    given = {condition: value for condition, value in given.items() if value is not None}
    tables = "words CROSS JOIN facts ON id = words.rowid" if "words MATCH ?" in given else "facts"
    return f"FROM {tables} WHERE {' AND '.join(given)}", list(given.values())


def _expression(wanted: ResultFilter, typed: TypedSearch) -> str:
    terms = [typed.expression()]
    if wanted.act:
        terms.append(of_acts([wanted.act]))
    if wanted.celex:
        terms.append(any_of([token("celex", wanted.celex.strip().upper())]))
    if wanted.label:
        terms.append(any_of([token("label", each) for each in wanted.label]))
    return " AND ".join(filter(None, terms))
