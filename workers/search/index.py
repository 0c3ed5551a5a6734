"""Finds the keys of results, from a SQLite file. It holds nothing that the store cannot give again."""

import hashlib
import logging
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from lexstream.pipelines.acts.citations import act_id, acts_of, find_act_id, spellings_of
from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.results import Result, ResultType
from lexstream.workers.archive.results import StoredResult, result_key
from lexstream.workers.errors import OutageError
from lexstream.workers.storage.private import make_folder
from lexstream.workers.storage.records import Versioned

log = logging.getLogger(__name__)

ShortText = Annotated[str, StringConstraints(max_length=500)]
DocumentId = Annotated[str, StringConstraints(min_length=1, max_length=5000)]
ReviewState = Literal["none", "approved", "corrected"]
WORD = re.compile(r"[^\W_]+")
FILE_NAME = "search-2.sqlite3"  # another layout takes another name
FORMER_FILES = "search-1.sqlite3*"
# `facts` is narrow, since a filter reads all of it. `words` holds folded words, and a token for each label.
# `id` differs from server to server, so results that sort alike go by `tie`, a hash of their key.
SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS keys (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, fingerprint TEXT);
CREATE TABLE IF NOT EXISTS facts (
    id INTEGER PRIMARY KEY, tie,
    sequence, doubt, published, type, needs_review, review, model, version, language
);
CREATE INDEX IF NOT EXISTS by_sequence ON facts (sequence, tie);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (text, tokenize = ascii, detail = none, columnsize = 0);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY);
PRAGMA user_version = 1;
COMMIT;
"""
SORTED_BY = {"newest": "sequence", "doubt": "doubt", "published": "published"}
COMPLETE, HOLDS_OLD_WORDS = "complete", "holds old words"
CERTAIN = 10**6  # doubt is a whole number, so that a cursor holds it exactly
MOST_WORDS = 20  # of a query


class ResultFilter(BaseModel):
    """A result must meet every condition that is given."""

    model_config = ConfigDict(extra="forbid")  # a misspelt condition would match everything

    q: ShortText | None = Field(
        None, description="The starts of words in its title, CELEX number or file name; or an act's citation"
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
    published_from: date | None = None
    published_to: date | None = Field(None, description="Inclusive")
    since: int | None = Field(None, ge=0, le=2**62, description="The lowest sequence")
    sort: Literal["newest", "doubt", "published"] = "newest"


class PagedFilter(ResultFilter):
    """A filter, with the page that is wanted."""

    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{1,18}-[0-9]{1,18}$", description="The last page's `next`"
    )


def words_of(text: str) -> list[str]:
    """Without case and accents."""
    return WORD.findall(fold(text))


class FoundKeys(NamedTuple):
    """One page of a search."""

    keys: list[str]
    total: int
    next: str | None
    is_complete: bool  # if not, results that the store has may be missing


class SearchIndex:
    """Finds current results by a filter, in a SQLite file.

    Each call opens the file anew, so threads share nothing and the file may be deleted at any time.
    """

    def __init__(self, folder: Path) -> None:
        self.file = folder / FILE_NAME
        self.is_behind = True  # until its follower has caught up, since the store may have changed meanwhile
        self.needed_at: float | None = None  # when a caller was last refused for that

    def find(self, wanted: ResultFilter, limit: int, cursor: str | None = None) -> FoundKeys:
        """Each label is `MODEL:ID`, and takes those that have it in their path."""
        (matching, values), column = _matching(wanted), SORTED_BY[wanted.sort]
        after = f"AND ({column}, tie) < (?, ?)" if cursor else ""
        page = f"SELECT {column}, tie, id {matching} {after} ORDER BY {column} DESC, tie DESC LIMIT ?"
        position = map(int, cursor.split("-")) if cursor else ()
        with self._opened() as db:
            is_complete = not self.is_behind and _has_note(db, COMPLETE)
            rows = db.execute(
                f"SELECT key, {column}, tie FROM ({page}) CROSS JOIN keys USING (id) ORDER BY 2 DESC, 3 DESC",
                [*values, *position, limit + 1],
            ).fetchall()
            is_all = len(rows) <= limit and not cursor
            total = len(rows) if is_all else db.execute(f"SELECT count(*) {matching}", values).fetchone()[0]
        following = "{1}-{2}".format(*rows[limit - 1]) if len(rows) > limit else None
        return FoundKeys([row[0] for row in rows[:limit]], total, following, is_complete)

    def find_all(self, wanted: ResultFilter, limit: int, cursor: str | None = None) -> FoundKeys:
        """For a caller who would not notice that some are missing."""
        found = self.find(wanted, limit, cursor)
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
    tie = int.from_bytes(hashlib.sha256(key.encode()).digest()[:7])
    db.execute("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [number, tie, *_facts(result)])
    if result.type != "withdrawn":  # so a purge, which only follows a withdrawal, finds nothing here
        db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [number, _searchable(result)])


def _facts(result: Result) -> list[object]:
    document, model = result.document, result.model
    doubt = result.needs_review + bool(result.earlier_review) + max(result.doubt, 0)
    return [
        result.sequence,
        round(CERTAIN * doubt) if result.review_state == "none" else 0,
        document.published.toordinal() if document.published else 0,
        result.type,
        result.needs_review,
        result.review_state,
        model and model.name,
        model and model.version,
        document.language,
    ]


def _searchable(result: Result) -> str:
    document = result.document
    # An editor decides on the whole.
    labels = result.labels if result.review_state != "none" else result.labels + result.piece_labels
    ids = {step for label in labels for step in (label.id, *label.path_ids)}
    tokens = {_token("label", f"{result.model_name}:{label_id}") for label_id in ids}
    tokens |= {_token("celex", document.celex.upper())} if document.celex else set()
    tokens |= {_token("act", act) for act in acts_of(result)}
    named = f"{document.title or ''} {document.celex or ''} {document.id.rpartition('/')[2]}"
    return " ".join([*dict.fromkeys(words_of(named)), *tokens])


def _token(kind: str, value: str) -> str:
    """One that no typed word is the start of."""
    return f"§{kind[0]}{value.encode().hex()}"


def _matching(wanted: ResultFilter) -> tuple[str, list[Any]]:
    """The FROM and WHERE of a query, and their values."""
    name, _, version = (wanted.model or "").partition("@")
    given: dict[str, Any] = {
        "words MATCH ?": _expression(wanted) or None,
        "type = ?" if wanted.type else "type != ?": wanted.type or "withdrawn",
        "model = ?": name or None,
        "version = ?": version or None,
        "language = ?": wanted.language.lower() if wanted.language else None,
        "needs_review = ?": wanted.needs_review,
        "review = ?": wanted.review,
        "published >= ?": wanted.published_from and wanted.published_from.toordinal(),
        "published BETWEEN 1 AND ?": wanted.published_to and wanted.published_to.toordinal(),
        "sequence >= ?": wanted.since,
    }
    given = {condition: value for condition, value in given.items() if value is not None}
    tables = "words CROSS JOIN facts ON id = words.rowid" if "words MATCH ?" in given else "facts"
    if tables == "facts" and len(given) > 1:  # going by the index would read the table in random order
        tables += " NOT INDEXED"
    return f"FROM {tables} WHERE {' AND '.join(given)}", list(given.values())


def _expression(wanted: ResultFilter) -> str:
    """Every term is quoted, and none holds a quote, so what was typed is never FTS5's syntax."""
    words = list(dict.fromkeys(words_of(wanted.q or "")))[:MOST_WORDS]
    if words[1:] and len(words[-1]) == 1 and words[-1].isalpha():
        words.pop()  # the start of a word that is being typed, and too common to seek
    terms = [f'"{word}"{"*" if len(word) > 1 else ""}' for word in words]
    if (wanted.q or "").strip() and not words:
        terms.append('"§"')  # only signs were typed, and nothing has those
    cited = find_act_id(wanted.q) if wanted.q else None
    if cited and terms:  # the titles that name the act are found as well
        terms = [f"({_of_act(cited)} OR ({' AND '.join(terms)}))"]
    if wanted.act:
        terms.append(_of_act(wanted.act))
    if wanted.celex:
        terms.append(f'"{_token("celex", wanted.celex.strip().upper())}"')
    if wanted.label:
        terms.append("({})".format(" OR ".join(f'"{_token("label", each)}"' for each in wanted.label)))
    return " AND ".join(terms)


def _of_act(act: str) -> str:
    """A result that an earlier release indexed has only its CELEX number."""
    tokens = (_token(kind, spelling) for spelling in spellings_of(act) for kind in ("act", "celex"))
    return "({})".format(" OR ".join(f'"{token}"' for token in tokens))
