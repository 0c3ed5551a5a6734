"""Submits the files that the operating system reports, so that they need not wait for a long listing.

Deletions and bulk loads are left to the listing. So is all that goes unreported, as on a network mount.
"""

import logging
import os
import time
from collections import Counter, deque
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from lexstream.workers.producers.listing import BULK, Lister, ListingAfterBurst
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.sources import is_document

log = logging.getLogger(__name__)

STEP_SECONDS = 0.2
RETRY_SECONDS = 300  # starting a watch walks the whole folder
BULK_WINDOW_SECONDS = 1
FILE_EVENTS = (
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
)
EVENTS_FOR_THE_LISTING = (events.DirDeletedEvent, events.EventsLostEvent)


class FolderWatch(events.FileSystemEventHandler):
    """Collects a folder's events, also after the folder was replaced or mounted again."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._events: deque[events.FileSystemEvent] = deque()
        self._observer: BaseObserver | None = None
        self._watched: tuple[int, int] | None = None  # device and inode
        self._not_before = 0.0

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._events.append(event)

    def take(self) -> list[events.FileSystemEvent]:
        """The events since the last call. The first call starts the watch."""
        self._keep_watching()
        return [self._events.popleft() for _ in range(len(self._events))]

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
        self._observer = None

    def _keep_watching(self) -> None:
        try:
            status = self.root.stat()
        except OSError:  # the listing reports it
            self.stop()
            return
        is_running = self._observer and all(emitter.is_alive() for emitter in self._observer.emitters)
        if not is_running or self._watched != (status.st_dev, status.st_ino):
            self.stop()
            self._watched = (status.st_dev, status.st_ino)
            if time.monotonic() >= self._not_before:
                self._start()

    def _start(self) -> None:
        self._observer, wanted = Observer(), [*FILE_EVENTS, *EVENTS_FOR_THE_LISTING]
        try:
            self._observer.schedule(self, str(self.root), recursive=True, event_filter=wanted)
            self._observer.start()
        except OSError as error:
            self.stop()
            self._not_before = time.monotonic() + RETRY_SECONDS
            log.warning(
                "Cannot watch %s, so new files wait for the next listing: %s. On Linux, raise "
                "fs.inotify.max_user_watches or max_user_instances.",
                self.root,
                error,
            )


class FolderWatcher:
    """Submits a folder's changed files once they have settled."""

    def __init__(self, lister: Lister, store: FolderStore) -> None:
        self.lister, self.store, self.watch = lister, store, FolderWatch(store.root)
        self.listing = ListingAfterBurst(lister.ledger)
        self.unsettled: set[str] = set()  # paths within the inbox
        self._recent: Counter[str] = Counter()  # changed files, by top-level folder
        self._recent_since = 0.0

    def step(self) -> float:
        changed = {path for event in self.watch.take() for path in self._documents_in(event)}
        self.unsettled |= self._without_bulk(changed - self.unsettled)
        if self.unsettled and self.lister.ledger.is_built():
            self._submit_settled()
        self.listing.request_when_due()
        return STEP_SECONDS

    def _documents_in(self, event: events.FileSystemEvent) -> list[str]:
        if isinstance(event, EVENTS_FOR_THE_LISTING):
            self.listing.note_change()
            return []
        whole_paths = map(os.fsdecode, (event.src_path, event.dest_path))
        paths = (path.removeprefix(self.store.location) for path in whole_paths)
        return [path for path in paths if is_document(path) and self.store.is_listed(path)]

    def _without_bulk(self, paths: set[str]) -> set[str]:
        """Counted by top-level folder, so that a load into one does not hide a live document in another."""
        if time.monotonic() > self._recent_since + BULK_WINDOW_SECONDS:
            self._recent, self._recent_since = Counter(), time.monotonic()
        self._recent.update(map(_top_folder, paths))
        few = {path for path in paths if self._recent[_top_folder(path)] <= BULK}
        if few != paths:
            self.listing.note_change()
        return few

    def _submit_settled(self) -> None:
        entries = {path: self.store.entry_at(path) for path in self.unsettled}
        found = {path: entry for path, entry in entries.items() if entry}
        if len(found) < len(self.unsettled):
            self.listing.note_change()
        settled = {path: entry for path, entry in found.items() if self.lister.source.has_settled(entry)}
        self.lister.submit_changes(list(settled.values()))
        self.unsettled = found.keys() - settled.keys()


def _top_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""
