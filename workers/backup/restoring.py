"""Puts back what the store has lost. It deletes nothing, and replaces only what is damaged or behind.

So all that users have made or deleted since the backup stays so, and a restore that was cut short can be
run again.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from lexstream.pipelines.models.bundle import MANIFEST
from lexstream.schemas.decisions import Decision, HistoryEntry
from lexstream.workers.archive.results import NO_MODEL, Archive
from lexstream.workers.backup.backups import FOLDERS, INBOX, Backup, BackupError, Marker
from lexstream.workers.backup.copying import Area, Copier, Found, Rule
from lexstream.workers.decisions.history import History
from lexstream.workers.decisions.records import DOCUMENTS, Decisions
from lexstream.workers.errors import RedisOutageError
from lexstream.workers.queueing.controls import RESTORED
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.private import make_folder, mode_within
from lexstream.workers.storage.records import DAMAGED, Records, digest_path
from lexstream.workers.storage.sources import DocumentSource, Places, Sources
from lexstream.workers.storage.store import Store

SWEEP_SECONDS = 1.5  # in which a running beat sweeps at least once
DIGEST = re.compile(r"[0-9a-f]{64}")
# What a document's next result removes.
SUPERSEDED_BY_A_RESULT = ("dead-letters/", "corrections/", f"results/{NO_MODEL}/")
MAY_QUOTE = ("results/", "dead-letters/", "refused/", "corrections/", "versions/", DOCUMENTS)  # a document


@contextmanager
def stopped(home: Path, ledger: Ledger) -> Iterator[None]:
    """Raises while lexstream runs, since it would publish from a store that is half restored."""
    refusal = BackupError("lexstream is running. Stop all its roles first, and leave Redis as it is.")
    with suppress(RedisOutageError):
        swept = int(ledger.redis.get("lexstream:swept") or 0)
        time.sleep(min(SWEEP_SECONDS, max(0, SWEEP_SECONDS - (ledger.now_ms() - swept) / 1000)))
        if int(ledger.redis.get("lexstream:swept") or 0) != swept:
            raise refusal
    make_folder(home)
    try:
        lock = FileLock(home / "up.lock", mode=0o600).acquire(timeout=0)
    except Timeout:
        raise refusal from None
    with lock:
        yield


class Restore:
    """One restore of a backup into a store and its inbox."""

    def __init__(
        self, backup: Backup, marker: Marker, store: Store, sources: Sources, *, with_deleted: bool = False
    ) -> None:
        """`with_deleted` also brings back the documents that were deleted and withdrawn since the backup."""
        self.backup, self.marker, self.store, self.sources = backup.store, marker, store, sources
        self.archive, self.places = Archive(store), Places(store, sources)
        self.decisions = Decisions(self.archive, self.places)
        self.history = History(self.archive, self.decisions, None)
        self.copier, self.with_deleted = Copier(), with_deleted
        self.purged: list[str] = []  # the ids of the documents that were left out as purged
        self.deleted: list[str] = []  # and of those left out as deleted
        self.left_out_of_inbox = 0
        self._models: set[str] = set()
        self._purged_digests: set[str] = set()

    def require_same_installation(self) -> None:
        """Another's documents would be published, and nothing takes a restore back."""
        own = {*self.places.noted(), self.sources.inbox.id_prefix}
        if own.isdisjoint(self.marker.inboxes) and any(self.store.scan("results/")):
            raise BackupError(
                f"The backup is of the inbox {self.marker.inboxes[-1]}, and {self.store.location} has the "
                "results of another. Restore into an empty store, or join the two with --merge."
            )

    def run(self, *, into_inbox: bool | None, is_own_inbox: bool) -> None:
        """Results come last, so that none is withdrawn for want of its document if this is cut short."""
        self._make_folders()
        self.store.put(RESTORED, b"")
        self.places.note(earlier=self.marker.inboxes)
        for store in (self.store, self.backup):
            self._models.update(name.partition("/")[0] for name in Area(store, "results/").names())
        self._purged_digests = set(self._digests_of_purges())
        self._keep_later_decisions()
        inbox = self.sources.inbox
        if into_inbox is None:  # what is missing from an inbox that others manage may be deleted on purpose
            into_inbox = is_own_inbox or self.with_deleted or not any(inbox.listed())
        rule: Rule = partial(self._lacks_document, inbox) if into_inbox else self._count_left_out
        self.copier.copy(Area(self.backup, INBOX), Area(inbox.store, ""), rule)
        for folder in sorted(FOLDERS, key=lambda folder: folder == "results/"):
            rule = partial(self._lacks_document, self.sources.eurlex) if folder == "eurlex/" else self._lacks
            self.copier.copy(Area(self.backup, folder), Area(self.store, folder), rule)

    def _make_folders(self) -> None:
        """A role takes a folder that is missing for a volume that is not mounted."""
        if isinstance(self.store, FolderStore):
            make_folder(self.store.root / "results", mode_within(self.store.root))
        if isinstance(self.sources.inbox.store, FolderStore):
            make_folder(self.sources.inbox.store.root, mode_within(self.sources.inbox.store.root.parent))

    # What is written

    def _lacks_document(self, source: DocumentSource, name: str, found: Found, present: Found | None) -> bool:
        if present:
            return False
        document_id = source.id_of(source.folder + name)
        if self._was_purged(document_id, found):
            self.purged.append(document_id)
            return False
        if not self.with_deleted and self._was_withdrawn(document_id):
            self.deleted.append(document_id)
            return False
        return True

    def _was_withdrawn(self, document_id: str) -> bool:
        """Since the backup. A move of the inbox withdraws a former id too, so the latest id decides."""
        for id_ in self.places.ids_of(document_id):
            document = f"{digest_path(id_)}.json"
            latest = self._latest_result(self.store, document)
            if latest:
                is_later = _sequence(latest) > _sequence(self._latest_result(self.backup, document))
                return is_later and _fields(latest).get("type") == "withdrawn"
        return False

    def _count_left_out(self, name: str, found: Found, present: Found | None) -> bool:
        self.left_out_of_inbox += self._lacks_document(self.sources.inbox, name, found, present)
        return False

    def _lacks(self, _name: str, found: Found, present: Found | None) -> bool:
        key = found.entry.key
        if self._quotes_purged(found):
            return False
        if key.startswith("cellar/bookmarks/"):  # the feed must go back, to bring the acts that were lost
            return True
        if key.startswith("models/") and key.count("/") > 2:
            return self._is_same_bundle("/".join(key.split("/")[:3]))
        if present is None:
            return not (key.startswith(SUPERSEDED_BY_A_RESULT) and self._has_later_result(key))
        if key.startswith("results/"):
            return _sequence(found) > _sequence(present)
        return not key.startswith("training/") and self._is_damaged(present)

    def _is_same_bundle(self, folder: str) -> bool:
        """A version never changes, so a file that differs is damaged, unless the name was given again."""
        kept, present = (Area(store, f"{folder}/").find(MANIFEST) for store in (self.backup, self.store))
        return present is None or present.equals(kept) or self._is_damaged(present)

    def _has_later_result(self, key: str) -> bool:
        document = "/".join(key.split("/")[-2:])
        present, kept = (self._latest_result(store, document) for store in (self.store, self.backup))
        return _sequence(present) > _sequence(kept)

    def _latest_result(self, store: Store, document: str) -> Found | None:
        """`document` is the end of its results' keys."""
        results = (Area(store, f"results/{model}/").find(document) for model in self._models)
        return max(results, key=_sequence, default=None)

    def _is_damaged(self, record: Found) -> bool:
        return not _fields(record) or record.equals(Area(self.store, DAMAGED).find(record.entry.key))

    # Purges

    def _digests_of_purges(self) -> Iterator[str]:
        """Whatever names a document that was purged after the backup, or one of its files or texts."""
        before = {entry.key for entry in self.backup.scan("history/")}
        purges = (entry for entry in self.store.scan("history/") if ".purge." in entry.key)
        for purge in self.history.records.contents(entry for entry in purges if entry.key not in before):
            document_id = purge.document_id
            ids, living = self.places.ids_of(document_id), self._living(document_id)
            kept = (each for id_ in ids for each in Archive(self.backup).current(id_, self._models).values())
            past = [*self.history.of(document_id, self._models), *map(HistoryEntry.of_result, kept)]
            yield from {each.sha256 for each in past if each.sha256} - living
            decided = [*self.decisions.of(document_id), *self._backups_decisions(document_id)]
            names = [each.text_sha256 for each in decided if each.text_sha256 and each.sha256 not in living]
            if not living:  # else another document has the name now
                names += [*ids, self.places.name_of(document_id)]
            yield from map(_file_name, map(digest_path, names))

    def _living(self, document_id: str) -> set[str]:
        """The hash of the file of which the store has a current result, if it has one."""
        results = self.history.current(document_id, self._models)
        return {each.document.sha256 for each in results if each.document.sha256 and each.type != "withdrawn"}

    def _was_purged(self, document_id: str, file: Found) -> bool:
        name_digest = _file_name(self.decisions.digest(document_id))
        if not self._purged_digests or self._purged_digests.isdisjoint([name_digest, file.sha256]):
            return False
        return file.sha256 not in self._living(document_id)  # else it is a copy that the purge has spared

    def _quotes_purged(self, found: Found) -> bool:
        key = found.entry.key
        if not self._purged_digests or key.startswith("history/"):  # which holds no text
            return False
        if key.startswith("text/"):  # a cache, which also has versions that no history lists
            return True
        quotes = key.startswith(MAY_QUOTE)
        named = DIGEST.findall(found.read().decode(errors="replace")) if quotes else []
        return not self._purged_digests.isdisjoint([*DIGEST.findall(key), *named])

    # Decisions

    def _keep_later_decisions(self) -> None:
        """Each is forwarded again, which takes out a training row of the backup that it had removed."""
        keys = [entry.key for entry in self.store.scan(DOCUMENTS)]
        for key, decision in self.decisions.records.each(keys):
            kept = Records(self.backup, Decision).get(key)
            if kept and kept.at == decision.at:
                continue
            self.decisions.mark_pending(decision)
            if kept:
                self._put_after_the_backups(decision.document_id)

    def _backups_decisions(self, document_id: str) -> list[Decision]:
        entries = self.backup.starting_with(f"{DOCUMENTS}{self.decisions.digest(document_id)}.")
        return list(Records(self.backup, Decision).contents(entries))

    def _put_after_the_backups(self, document_id: str) -> None:
        """A store that was started anew has given the backup's numbers to other decisions."""
        decisions, kept = self.decisions, self._backups_decisions(document_id)
        times, free_number = {each.at for each in kept}, max(each.number for each in kept) + 1
        later = {each.number: each for each in decisions.of(document_id) if each.at not in times}
        if min(later, default=free_number) >= free_number:
            return
        # Past all numbers in use, so that no result seems to show a decision that it does not.
        shift = max(free_number, max(later) + 1) - min(later)
        for number, decision in later.items():
            moved = decision.model_copy(update={"number": number + shift})
            if moved.undoes is not None and moved.undoes in later:
                moved.undoes += shift
            decisions.records.put(decisions.key_of(moved), moved)
        for decision in reversed(later.values()):
            self.store.delete(decisions.key_of(decision))


def _file_name(key: str) -> str:
    """Without its endings, which for a record leaves the digest that it is filed under."""
    return key.rpartition("/")[2].partition(".")[0]


def _fields(record: Found | None) -> dict[str, object]:
    """Empty if it is absent or damaged."""
    with suppress(ValueError):
        fields = json.loads(record.read()) if record else {}
        return fields if isinstance(fields, dict) else {}
    return {}


def _sequence(result: Found | None) -> int:
    sequence = _fields(result).get("sequence")
    return sequence if isinstance(sequence, int) else 0
