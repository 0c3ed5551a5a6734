"""Points the inbox's notifications at the event queue, and leaves the bucket's others as they are."""

import json
import shlex
from typing import Any
from urllib.parse import quote_plus

from botocore.exceptions import BotoCoreError, ClientError

from workers.errors import OutageError
from workers.producers.events.queues import MinioList, SqsQueue, inbox_bucket
from workers.storage.store import Store

MINIO_TARGET = "LEXSTREAM"
MINIO_ARN = f"arn:minio:sqs::{MINIO_TARGET}:redis"


class BucketNotifications:
    def __init__(self, queue: SqsQueue | MinioList, inbox: Store) -> None:
        self.queue, self.inbox = queue, inbox_bucket(inbox)

    def instructions(self) -> str:
        """Needs no rights, so that whoever has them can be handed this."""
        if isinstance(self.queue, SqsQueue):
            first = (
                f"Add this statement to the policy of {self.queue.arn}:\n\n{_json(self._permit(self.queue))}"
            )
        else:
            first = _minio_instructions(self.queue)
        second = f"Add this to the QueueConfigurations of the bucket {self.inbox.bucket}:"
        return f"1. {first}\n\n2. {second}\n\n{_json(self._rule())}"

    def apply(self) -> None:
        if isinstance(self.queue, SqsQueue):
            self._let_bucket_send(self.queue)  # S3 refuses a queue that it cannot send to
        rule, rules = self._rule(), self._rules()
        others = [other for other in rules.get("QueueConfigurations", []) if other.get("Id") != rule["Id"]]
        rules["QueueConfigurations"] = [*others, rule]
        try:
            self.inbox.client.put_bucket_notification_configuration(
                Bucket=self.inbox.bucket, NotificationConfiguration=rules
            )
        except (BotoCoreError, ClientError) as error:
            hint = f"\n{_minio_instructions(self.queue)}" if isinstance(self.queue, MinioList) else ""
            raise OutageError(
                f"Cannot set the notifications of {self.inbox.bucket}: {error}{hint}"
            ) from error

    def bucket_notifies(self) -> bool:
        """By any route, since an event may reach the queue through SNS or EventBridge."""
        return any(rule != [] for rule in self._rules().values())

    def _rule(self) -> dict[str, Any]:
        arn, prefix, events = MINIO_ARN, self.inbox.prefix, ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]
        if isinstance(self.queue, SqsQueue):  # AWS matches the key as it encodes it
            arn, prefix = self.queue.arn, quote_plus(prefix, safe="/")
        only = {"Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": prefix}]}}} if prefix else {}
        return {"Id": f"lexstream {prefix}".strip(), "QueueArn": arn, "Events": events} | only

    def _rules(self) -> Any:
        try:
            reply = self.inbox.client.get_bucket_notification_configuration(Bucket=self.inbox.bucket)
        except (BotoCoreError, ClientError) as error:
            raise OutageError(f"Cannot read the notifications of {self.inbox.bucket}: {error}") from error
        return {name: rules for name, rules in reply.items() if name != "ResponseMetadata"}

    def _permit(self, queue: SqsQueue) -> dict[str, Any]:
        _, partition, _, _, account, _ = queue.arn.split(":")
        return {
            "Effect": "Allow",
            "Principal": {"Service": "s3.amazonaws.com"},
            "Action": "sqs:SendMessage",
            "Resource": queue.arn,
            "Condition": {
                "ArnEquals": {"aws:SourceArn": f"arn:{partition}:s3:::{self.inbox.bucket}"},
                "StringEquals": {"aws:SourceAccount": account},
            },
        }

    def _let_bucket_send(self, queue: SqsQueue) -> None:
        with queue.requesting():
            reply = queue.client.get_queue_attributes(QueueUrl=queue.url, AttributeNames=["Policy"])
            policy = json.loads(reply.get("Attributes", {}).get("Policy") or '{"Version": "2012-10-17"}')
            present, permit = policy.get("Statement", []), self._permit(queue)
            statements = present if isinstance(present, list) else [present]
            if permit not in statements:
                extended = json.dumps(policy | {"Statement": [*statements, permit]})
                queue.client.set_queue_attributes(QueueUrl=queue.url, Attributes={"Policy": extended})


def _minio_instructions(queue: MinioList) -> str:
    """No QUEUE_DIR: it delays every event by up to three seconds, and the listing makes up for lost ones."""
    variables = {
        "ENABLE": "on",
        "ADDRESS": f"{queue.address.get('host')}:{queue.address.get('port', 6379)}",
        "KEY": queue.key,
        "FORMAT": "access",
    } | ({"PASSWORD": "<the password of that Redis>"} if queue.address.get("password") else {})
    lines = (
        f"MINIO_NOTIFY_REDIS_{name}_{MINIO_TARGET}={shlex.quote(value)}" for name, value in variables.items()
    )
    return "Start MinIO with these variables:\n\n" + "\n".join(lines)


def _json(value: dict[str, Any]) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
