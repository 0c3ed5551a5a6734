"""The store on S3."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from workers.errors import SettingsError, StoreOutageError
from workers.storage.store import Entry, Put, Store, Stored

# 409 is a concurrent write; NoSuchKey answers If-Match on an object that has been deleted.
CONDITION_FAILED = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}


class BucketStore(Store):
    parallel_requests = 16

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") + "/"
        self.bucket, _, self.prefix = self.location.removeprefix("s3://").partition("/")
        try:
            self.client = boto3.Session().client("s3", config=self._config())
        except (BotoCoreError, ValueError) as error:
            raise SettingsError(f"Cannot use {self.location} with these AWS_* variables: {error}") from error

    def scan(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=self.prefix + prefix, StartAfter=after and self.prefix + after
        )
        with self._requesting("list", prefix):
            for page in pages:
                for item in page.get("Contents", []):
                    key = item["Key"].removeprefix(self.prefix)
                    yield Entry(key, item["Size"], item["ETag"].strip('"'), item["LastModified"].timestamp())

    def get(self, key: str, max_bytes: int | None = None) -> Stored | None:
        with self._requesting("read", key):
            try:
                reply = self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)
            except self.client.exceptions.NoSuchKey:
                return None
            size, body = reply["ContentLength"], reply["Body"]
            data = b"" if max_bytes is not None and size > max_bytes else body.read()
            body.close()
        return Stored(Entry(key, size, reply["ETag"].strip('"'), reply["LastModified"].timestamp()), data)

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
                return False
        return True

    def _config(self) -> Config:
        config = Config(
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard", "total_max_attempts": 2},  # the ledger retries the rest
            max_pool_connections=self.parallel_requests,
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
        except (BotoCoreError, Boto3Error, ClientError, OSError) as error:
            raise StoreOutageError(f"Cannot {action} {self.location}{key}: {error}") from error
