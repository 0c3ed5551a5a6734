"""Servers that send S3 events: MinIO into a Redis list, and moto, which stands in for S3 and SQS."""

import sys
import uuid

import boto3
import httpx

from lexstream.workers.producers.events.consumer import EventConsumer
from lexstream.workers.producers.events.notifications import BucketNotifications
from lexstream.workers.producers.events.queues import open_queue
from tests.support.environment import OFFLINE_AWS
from tests.support.processes import free_port
from tests.support.servers import MinioServer, Server

EVENT_LIST = "minio-events"


def event_queue(services):
    return open_queue(services.settings.events, services.redis_url)


def event_consumer(services):
    return EventConsumer(services.intake, event_queue(services), services.settings.listing)


def bucket_notifications(services):
    return BucketNotifications(event_queue(services), services.inbox.store)


def notifying_minio(folder, system):
    """MinIO, started with the variables that `lexstream bucket wire --print` gives for a system."""
    printed = system.run("bucket", "wire", "--print").stdout.splitlines()
    variables = dict(line.split("=") for line in printed if line.startswith("MINIO_"))
    return MinioServer(folder, variables)


class MotoServer(Server):
    """Can take MinIO's place in a System."""

    def __init__(self, folder):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.variables = OFFLINE_AWS | {"AWS_ENDPOINT_URL": self.url}
        self.client, self.sqs, self.sns = (
            boto3.client(service, endpoint_url=self.url) for service in ("s3", "sqs", "sns")
        )
        super().__init__([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], folder)

    def answers(self):
        return httpx.get(f"{self.url}/moto-api/").is_success

    new_bucket = MinioServer.new_bucket

    def new_queue(self):
        name = f"events-{uuid.uuid4().hex[:8]}"
        return self.sqs.create_queue(QueueName=name, Attributes={"VisibilityTimeout": "1"})["QueueUrl"]
