"""The store on S3."""

import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from lexstream.workers.errors import (
    AccessRefusedError,
    ObjectArchivedError,
    ObjectRefusedError,
    SettingsError,
    StoreOutageError,
    backoff,
)
from lexstream.workers.storage.store import Entry, Put, Store, Stored

# NoSuchKey answers If-Match on an object that has been deleted.
CONDITION_FAILED = {"PreconditionFailed", "NoSuchKey"}
# What S3 may say of one object alone. A HEAD's reply has no code but its status; InvalidRequest is SSE-C.
REFUSALS = {
    *("AccessDenied", "403", "InvalidRequest", "XMinioObjectExistsAsDirectory", "XMinioParentIsObject"),
    *("KMS.AccessDeniedException", "KMS.DisabledException", "KMS.KMSInvalidStateException"),
    "KMS.NotFoundException",
}
WITNESSES = 8  # objects that are tried before the whole store is taken to refuse
THREADS_SHARING = 4  # a producer's loops, each of which may make its requests side by side
PROBE = "doctor/probe"
FAILURES = (BotoCoreError, Boto3Error, ClientError, OSError)
BUSY = {429, 500, 502, 503, 504}
ATTEMPTS_WHILE_BUSY = 10  # about 5 seconds; if a fifth of all attempts fail, one request in ten million does
CONFLICT = 409  # another write of the object was under way, and may have failed too
ATTEMPTS_IN_CONFLICT = 5  # about half a second, which outlasts a write; the object's chunk waits meanwhile


class BusyRetries:
    """Repeats a request that S3 is too busy for, since one failure sends a whole chunk round again.

    botocore's own waits start at a second and grow to 20, for a dead connection as for a busy server.
    """

    def __init__(self) -> None:
        self.is_outage = False  # a request has used up its attempts, and none has been served since

    def seconds_to_wait(self, response: Any, attempts: int, **_: Any) -> float | None:
        """None leaves the decision to botocore."""
        if response is None:
            return None
        status = response[0].status_code
        self.is_outage = status in BUSY and (self.is_outage or attempts >= ATTEMPTS_WHILE_BUSY)
        may_pass = status in BUSY or (status == CONFLICT and attempts < ATTEMPTS_IN_CONFLICT)
        if self.is_outage or not may_pass:
            return None
        return random.uniform(0.5, 1) * backoff(attempts, 0.05, 1.5)


class BucketStore(Store):
    """A prefix of a bucket on S3, or on a server that speaks its protocol."""

    parallel_requests = 64  # half a chunk, so that the wait for a distant server hides behind the work

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") + "/"
        self.bucket, _, self.prefix = self.location.removeprefix("s3://").partition("/")
        self._last_read = ""
        try:
            self.client = boto3.Session().client("s3", config=self._config())
        except (BotoCoreError, ValueError) as error:
            raise SettingsError(f"Cannot use {self.location} with these AWS_* variables: {error}") from error
        events: Any = self.client.meta.events  # its stubs let no handler return a value
        events.register_first("needs-retry.s3", BusyRetries().seconds_to_wait)
        events.register("before-sign.s3.PutObject", _send_at_once)

    def scan(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=self.prefix + prefix, StartAfter=after and self.prefix + after
        )
        with self._requesting("list", prefix):
            for page in pages:
                for item in page.get("Contents", []):
                    key = item["Key"].removeprefix(self.prefix)
                    yield Entry(key, item["Size"], item["ETag"].strip('"'), item["LastModified"].timestamp())

    def listed(self, key: str) -> Entry | None:
        first = next(self.scan(key), None)
        return first if first and first.key == key else None

    def get(self, key: str, max_bytes: int | None = None) -> Stored | None:
        with self._requesting("read", key):
            try:
                reply = self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)
            except self.client.exceptions.NoSuchKey:
                return None
            self._last_read = key
            size, body = reply["ContentLength"], reply["Body"]
            data = b"" if max_bytes is not None and size > max_bytes else body.read()
            body.close()
        return Stored(Entry(key, size, reply["ETag"].strip('"'), reply["LastModified"].timestamp()), data)

    def works_apart_from(self, key: str) -> bool:
        with suppress(*FAILURES):
            if self._last_read not in ("", key) and self._answers_for(self._last_read):
                return True
            page = self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix, MaxKeys=WITNESSES)
            # An empty object, such as a folder's marker, may be readable where no other is.
            listed = [
                item["Key"].removeprefix(self.prefix) for item in page.get("Contents", []) if item["Size"]
            ]
            return any(map(self._answers_for, [other for other in listed if other != key] or [PROBE]))
        return False

    def put(self, key: str, data: bytes) -> None:
        with self._requesting("write", key):
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data)

    def put_if(self, puts: Sequence[Put]) -> list[bool]:
        return self.map(self._put_if, puts)

    def delete(self, key: str) -> None:
        with self._requesting("delete", key):
            self.client.delete_object(Bucket=self.bucket, Key=self.prefix + key)

    def upload(self, key: str, file: Path) -> None:
        with self._requesting("write", key):
            self.client.upload_file(str(file), self.bucket, self.prefix + key)

    def download(self, key: str, file: Path) -> None:
        with self._requesting("read", key):
            file.parent.mkdir(parents=True, exist_ok=True)
            self.client.download_file(self.bucket, self.prefix + key, str(file))

    def _put_if(self, put: Put) -> bool:
        bucket, key = self.bucket, self.prefix + put.key
        with self._requesting("write", put.key):
            try:
                if put.replaces is None:
                    self.client.put_object(Bucket=bucket, Key=key, Body=put.data, IfNoneMatch="*")
                else:
                    self.client.put_object(Bucket=bucket, Key=key, Body=put.data, IfMatch=f'"{put.replaces}"')
            except ClientError as error:
                if error.response["Error"]["Code"] not in CONDITION_FAILED:
                    raise
                # An earlier attempt may have been carried out, and only its reply lost.
                was_repeated = error.response["ResponseMetadata"].get("RetryAttempts")
                present = self.get(put.key, len(put.data)) if was_repeated else None
                return present is not None and (present.entry.size, present.data) == (len(put.data), put.data)
        return True

    def _answers_for(self, key: str) -> bool:
        try:
            self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)["Body"].close()
        except ClientError as error:
            return _code(error) == "NoSuchKey"
        return True

    def _accepts_writes(self) -> bool:
        with suppress(*FAILURES):
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + PROBE, Body=b"")
            self.client.delete_object(Bucket=self.bucket, Key=self.prefix + PROBE)
            return True
        return False

    def _kind_of(self, error: Exception, action: str, key: str) -> type[StoreOutageError]:
        """A policy or a key that shuts the whole store gives the same codes as one that shuts an object."""
        if _code(error) == "InvalidObjectState":
            return ObjectArchivedError
        if _code(error) not in REFUSALS or action == "list":
            return StoreOutageError
        is_own = self.works_apart_from(key) if action == "read" else self._accepts_writes()
        return ObjectRefusedError if is_own else AccessRefusedError

    def _config(self) -> Config:
        config = Config(
            connect_timeout=5,
            read_timeout=30,
            parameter_validation=False,  # all are ours, and checking them takes time
            # See BusyRetries. The ledger does the rest.
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=THREADS_SHARING * self.parallel_requests,  # each opens only if needed
        )
        if not (os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT_URL_S3")):
            return config
        # Several S3-compatible stores refuse the checksums that boto3 adds by default.
        return config.merge(
            Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")
        )

    @contextmanager
    def _requesting(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            kind = self._kind_of(error, action, key)
            raise kind(f"Cannot {action} {self.location}{key}: {error}") from error


def _send_at_once(request: Any, **_: Any) -> None:
    """botocore would ask leave to send each body, which costs a second round trip."""
    del request.headers["Expect"]


def _code(error: Exception) -> str:
    return str(error.response.get("Error", {}).get("Code")) if isinstance(error, ClientError) else ""
