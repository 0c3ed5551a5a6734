"""Where events wait. A message stays there until it is acknowledged, so a kill loses none."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from more_itertools import chunked

from lexstream.workers.errors import OutageError, SettingsError
from lexstream.workers.queueing.redis_access import open_redis
from lexstream.workers.settings.sources import Events
from lexstream.workers.storage.bucket import BucketStore
from lexstream.workers.storage.store import Store

SQS_BATCH = 10  # the service's limit
SQS_WAIT_SECONDS = 20
REDIS_WAIT_SECONDS = 2  # well under the socket's timeout


class EventMessage(NamedTuple):
    """A bucket's notification, with the receipt by which it is acknowledged."""

    body: str | bytes
    receipt: str = ""


class SqsQueue:
    """The queue on SQS to which S3 sends events."""

    def __init__(self, url: str) -> None:
        address, session = urlsplit(url), boto3.Session()
        if not re.fullmatch(r"/[^/]+/[^/]+", address.path):
            raise SettingsError(
                "events.sqs_url must look like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME."
            )
        in_host = re.search(r"\b[a-z]{2,4}(?:-[a-z]+)+-\d\b", address.netloc)
        self.url, self.region = url, in_host[0] if in_host else session.region_name or "us-east-1"
        config = Config(
            connect_timeout=5, read_timeout=2 * SQS_WAIT_SECONDS, retries={"total_max_attempts": 2}
        )
        # The queue's own host, since AWS_ENDPOINT_URL may name a store that has no SQS.
        self.client = session.client(
            "sqs", self.region, endpoint_url=f"{address.scheme}://{address.netloc}", config=config
        )

    @property
    def arn(self) -> str:
        account, name = self.url.split("/")[-2:]
        partition = boto3.Session().get_partition_for_region(self.region)
        return f"arn:{partition}:sqs:{self.region}:{account}:{name}"

    def receive(self, at_most: int) -> list[EventMessage]:
        messages = latest = self._receive(at_most, SQS_WAIT_SECONDS)
        while len(latest) == SQS_BATCH and len(messages) < at_most:
            latest = self._receive(at_most - len(messages), 0)
            messages = messages + latest
        return messages

    def acknowledge(self, messages: Sequence[EventMessage]) -> None:
        """One that SQS fails to delete comes again, which does no harm."""
        for some in chunked(messages, SQS_BATCH):
            with self.requesting():
                self.client.delete_message_batch(
                    QueueUrl=self.url,
                    Entries=[{"Id": str(n), "ReceiptHandle": each.receipt} for n, each in enumerate(some)],
                )

    def backlog(self) -> int:
        with self.requesting():
            reply = self.client.get_queue_attributes(
                QueueUrl=self.url, AttributeNames=["ApproximateNumberOfMessages"]
            )
        return int(reply["Attributes"]["ApproximateNumberOfMessages"])

    def _receive(self, at_most: int, seconds: int) -> list[EventMessage]:
        with self.requesting():
            reply = self.client.receive_message(
                QueueUrl=self.url, MaxNumberOfMessages=min(at_most, SQS_BATCH), WaitTimeSeconds=seconds
            )
        return [
            EventMessage(message["Body"], message["ReceiptHandle"]) for message in reply.get("Messages", [])
        ]

    def requesting(self) -> AbstractContextManager[None]:
        return aws_outages(f"use the queue {self.url}")


@contextmanager
def aws_outages(action: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise OutageError(f"Cannot {action}: {error}{advice}") from error


class MinioList:
    """The Redis list to which MinIO pushes events.

    Entries are removed by value, so two producers that read the same ones remove no others.
    """

    def __init__(self, redis_url: str, key: str) -> None:
        if not redis_url.startswith(("redis://", "rediss://")):
            raise SettingsError(
                "MinIO cannot reach this Redis. Set events.minio_redis_url to redis://HOST:PORT."
            )
        self.key = key
        self.redis = open_redis(redis_url)
        self.address = self.redis.get_connection_kwargs()
        if self.address.get("db"):
            raise SettingsError(
                "MinIO writes to database 0 of a Redis. Set events.minio_redis_url to that one."
            )

    def receive(self, at_most: int) -> list[EventMessage]:
        self.redis.blmove(self.key, self.key, REDIS_WAIT_SECONDS, "LEFT", "LEFT")  # waits, and takes nothing
        return [EventMessage(body) for body in self.redis.lrange(self.key, 0, at_most - 1)]

    def acknowledge(self, messages: Sequence[EventMessage]) -> None:
        self.redis.execute_all([("LREM", self.key, 1, message.body) for message in messages])

    def backlog(self) -> int:
        return int(self.redis.llen(self.key))


# Either's `receive` waits a while for the first message, and for no other.
EventQueue = SqsQueue | MinioList


def open_queue(events: Events, ledger_url: str) -> EventQueue:
    if events.sqs_url:
        return SqsQueue(events.sqs_url)
    if events.minio_list:
        own_url = events.minio_redis_url and events.minio_redis_url.get_secret_value()
        return MinioList(own_url or ledger_url, events.minio_list)
    raise SettingsError("Events are off. Set events.sqs_url or events.minio_list first.")


def inbox_bucket(store: Store) -> BucketStore:
    if not isinstance(store, BucketStore):
        raise SettingsError(f"Events need an inbox in a bucket, and {store.location} is a folder.")
    return store
