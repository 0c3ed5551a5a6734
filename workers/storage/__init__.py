"""What lasts: a folder or a bucket, and the versioned records in it."""

from pathlib import Path

from workers.storage.folder import FolderStore
from workers.storage.store import Store


def open_store(location: str, *, may_be_new: bool = False, always_holds: str = "") -> Store:
    if location.startswith("s3://"):
        from workers.storage.bucket import BucketStore  # a folder needs no boto3

        return BucketStore(location)
    return FolderStore(Path(location), may_be_new=may_be_new, always_holds=always_holds)
