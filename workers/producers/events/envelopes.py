"""Finds the changed objects in a message, whichever service wrapped it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote_plus

from pydantic import AliasChoices, BaseModel, Field, JsonValue
from pydantic_core import from_json

# By how an event's name starts. Any other, such as MinIO's ObjectAccessed, changes nothing.
CREATED = ("ObjectCreated", "Object Created")
REMOVED = ("ObjectRemoved", "LifecycleExpiration", "Object Deleted")


class Change(NamedTuple):
    bucket: str
    key: str
    size: int
    etag: str | None
    removed: bool
    at: float | None = None  # seconds since the epoch


class _Bucket(BaseModel):
    name: str


class _Object(BaseModel):
    key: str
    size: int | None = Field(None, ge=0, lt=2**53)
    etag: str | None = Field(None, max_length=200, validation_alias=AliasChoices("eTag", "etag"))


class _Subject(BaseModel):
    bucket: _Bucket
    object: _Object


class _Record(BaseModel):
    """One of S3's or MinIO's records, or an EventBridge event."""

    version: str = Field("2", pattern=r"^2(\.|$)", validation_alias="eventVersion")
    name: str = Field(validation_alias=AliasChoices("eventName", "detail-type"))
    subject: _Subject = Field(validation_alias=AliasChoices("s3", "detail"))
    time: JsonValue = Field(None, validation_alias=AliasChoices("eventTime", "time"))

    @property
    def at(self) -> float | None:
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(str(self.time)).timestamp()
        return None


def changes_in(body: str | bytes) -> list[Change]:
    """Raises ValueError for what is no S3 event."""
    changes = []
    for record in map(_Record.model_validate, _records(from_json(body))):
        name, bucket, item = record.name.removeprefix("s3:"), record.subject.bucket, record.subject.object
        if name.startswith(CREATED + REMOVED):
            etag, removed = item.etag and item.etag.strip('"'), name.startswith(REMOVED)
            changes.append(
                Change(bucket.name, unquote_plus(item.key), item.size or 0, etag, removed, record.at)
            )
    return changes


def _records(message: JsonValue) -> Iterator[JsonValue]:
    match message:
        case {"Records": list(records)} | [{"Event": list(records)}]:
            yield from records
        case {"Message": str(inner)}:  # SNS
            yield from _records(from_json(inner))
        case {"Event": "s3:TestEvent"}:
            pass
        case _:
            yield message
