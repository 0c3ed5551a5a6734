"""What lasts: a folder or a bucket, and the versioned records in it."""

from collections.abc import Sequence
from pathlib import Path

from lexstream.workers.storage.folder import FolderStore, InboxFolder
from lexstream.workers.storage.store import Store


def open_store(location: str, *, may_be_new: bool = False, always_holds: str = "") -> Store:
    if location.startswith("s3://"):
        from lexstream.workers.storage.bucket import BucketStore  # a folder needs no boto3

        return BucketStore(location)
    return FolderStore(Path(location), may_be_new=may_be_new, always_holds=always_holds)


def open_inbox(location: str, own_folders: Sequence[Path]) -> Store:
    """`own_folders` are lexstream's, which may lie hidden in a folder inbox."""
    return open_store(location) if location.startswith("s3://") else InboxFolder(Path(location), own_folders)
