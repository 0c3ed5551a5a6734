"""A backup has the store's lasting folders under their own names, the inbox as `inbox/`, and a marker."""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ValidationError

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.archive.results import NO_MODEL
from lexstream.workers.backup.copying import Area, Copier
from lexstream.workers.decisions.records import DOCUMENTS
from lexstream.workers.settings import Settings
from lexstream.workers.storage import open_store
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.private import IN_STORE, close_to_others
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.sources import INBOXES, DocumentSource, InboxLocations
from lexstream.workers.storage.store import Store

MARKER, INBOX = "lexstream-backup.json", "inbox/"
FORMAT = 1
# The system may run meanwhile, so what vouches for something else is read before it: the record of a
# purge before the texts, the feed's position before the acts, and a result before its decision.
FEED = [f"cellar/{name}/" for name in ("bookmarks", "gaps", "errands", "failed", "old")]
FIRST = ("history/", *FEED, "results/")
# The first three are copied in ways of their own, and the rest soon goes out of date.
NOT_COPIED = {"inbox", "cellar", INBOXES, "damaged", "unreadable", "doctor", "signed-out.json"}
FOLDERS = list(dict.fromkeys([*FIRST, *(f"{name}/" for name in sorted(IN_STORE - NOT_COPIED))]))


class BackupError(LexstreamError):
    """A backup cannot be made or restored safely."""


class Marker(BaseModel):
    """Says that a place holds a backup, and whether that is whole."""

    format_version: int
    finished: datetime | None = None
    objects: int = 0
    inboxes: list[str] = []  # where the inbox has been, and last where it was


class Backup:
    """A folder or a bucket's prefix that holds one backup, or is to."""

    def __init__(self, location: str, settings: Settings) -> None:
        if "://" in location and not location.startswith("s3://"):
            raise BackupError(f"{location} is neither a folder nor s3://bucket/prefix.")
        self.store = open_store(location, may_be_new=True)
        self.location = self.store.location
        own = {"store": settings.store_location, "inbox": settings.inbox_location, "home": str(settings.home)}
        for name, other in own.items():
            if _overlap(self.location, other):
                raise BackupError(f"A backup must lie apart from the {name}, which is {other}.")

    def make(self, store: Store, inbox: DocumentSource, *, with_inbox: bool) -> tuple[Marker, Copier]:
        """Brings it up to date. If that is cut short, it still restores what it held before."""
        self._check_destination(store, inbox, with_inbox=with_inbox)
        marker = self._marker() or Marker(format_version=FORMAT)
        marker.objects = 0  # unknown until the end
        self.store.put(MARKER, marker.model_dump_json().encode())
        if isinstance(self.store, FolderStore):
            close_to_others(self.store.root)
        copier = self._copy(store, inbox.store if with_inbox else None)
        places = Records(store, InboxLocations).get(INBOXES) or InboxLocations()
        marker.inboxes = [*places.locations, inbox.id_prefix]
        marker.objects, marker.finished = self._count(), datetime.now(UTC)
        self.store.put(MARKER, marker.model_dump_json().encode())
        return marker, copier

    def whole(self) -> Marker:
        """Raises unless it can be restored."""
        marker = self._marker()
        if marker is None:
            raise BackupError(f"{self.location} holds no backup that `lexstream backup` made.")
        if marker.finished is None:
            raise BackupError(f"The backup in {self.location} was never finished. Restore another.")
        count = self._count()
        if count < marker.objects:
            raise BackupError(f"The backup in {self.location} has {count} of its {marker.objects} objects.")
        return marker

    def _copy(self, store: Store, inbox: Store | None) -> Copier:
        """The feed's position is read first and written last, so that it is never ahead of the acts."""
        copier = Copier()
        sources = {folder: Area(store, folder) for folder in FOLDERS if folder not in FEED}
        if inbox:
            sources[INBOX] = Area(inbox, "")
        with TemporaryDirectory(prefix="lexstream-") as scratch:
            for folder in FEED:
                sources[folder] = Area(FolderStore(Path(scratch)), folder)
                copier.copy(Area(store, folder), sources[folder])
            copier.written = 0
            names = {folder: copier.copy(area, Area(self.store, folder)) for folder, area in sources.items()}
        for folder in (*FOLDERS, INBOX):  # an inbox that is left out too, or a purged text would stay there
            self._remove_others(Area(self.store, folder), names.get(folder, set()))
        return copier

    def _marker(self) -> Marker | None:
        stored = self.store.get(MARKER)
        try:
            marker = Marker.model_validate_json(stored.data) if stored else None
        except ValidationError as error:
            raise BackupError(f"{self.location}{MARKER} is damaged.") from error
        if marker and marker.format_version > FORMAT:
            raise BackupError(f"The backup in {self.location} has a newer format. Upgrade lexstream.")
        return marker

    def _check_destination(self, store: Store, inbox: DocumentSource, *, with_inbox: bool) -> None:
        """A backup on a schedule must not carry a loss into the only copy."""
        if self._marker() is None and any(self.store.scan()):
            raise BackupError(f"{self.location} is neither empty nor a backup. Name a new place.")
        if isinstance(store, FolderStore) and not store.root.is_dir():
            raise BackupError(f"There is no store at {store.location}. Are the right settings in force?")
        lost = self._first_lost(store)
        if with_inbox and not any(inbox.listed()) and len(list(Area(self.store, INBOX).names())) > 1:
            lost = lost or "every document"
        if lost:
            raise BackupError(
                f"{store.location} or its inbox lacks {lost} of the backup in {self.location}. "
                "Restore that backup, or name a new place."
            )

    def _first_lost(self, store: Store) -> str | None:
        """Of the records that lexstream never deletes."""
        for folder in ("results/", DOCUMENTS):
            present = set(Area(store, folder).names())
            for name in Area(self.store, folder).names():
                if name not in present and not name.startswith(f"{NO_MODEL}/"):
                    return folder + name
        return None

    def _remove_others(self, copy: Area, names: set[str]) -> None:
        self.store.map(self.store.delete, [copy.prefix + name for name in copy.names() if name not in names])

    def _count(self) -> int:
        return sum(1 for folder in (*FOLDERS, INBOX) for _ in Area(self.store, folder).names())


def _overlap(*locations: str) -> bool:
    whole = (each if "://" in each else str(Path(each).expanduser().resolve()) for each in locations)
    shorter, longer = sorted((f"{each.rstrip('/')}/" for each in whole), key=len)
    return longer.startswith(shorter)
