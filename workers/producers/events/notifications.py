"""Points the inbox's notifications at the event queue, and leaves the bucket's others as they are."""

import hashlib
import json
import shlex
from typing import Any
from urllib.parse import quote_plus, unquote_plus

import boto3

from lexstream.workers.errors import OutageError, SettingsError
from lexstream.workers.producers.events.queues import MinioList, SqsQueue, aws_outages, inbox_bucket
from lexstream.workers.storage.store import Store

MINIO_TARGET = "LEXSTREAM"
MINIO_ARN = f"arn:minio:sqs::{MINIO_TARGET}:redis"
EVENTS = ("s3:ObjectCreated:*", "s3:ObjectRemoved:*")
TARGETS = {
    "QueueConfigurations": "QueueArn",
    "TopicConfigurations": "TopicArn",
    "LambdaFunctionConfigurations": "LambdaFunctionArn",
}


class BucketNotifications:
    """Sets up and checks the way from the inbox's bucket to the event queue."""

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
        """Rules that already send to the queue are used or replaced. Nobody else's is changed."""
        rule, rules = self._rule(), self._rules()
        if isinstance(self.queue, SqsQueue):
            self._refuse_overlap(rules)  # MinIO allows it
            _allow(self.queue, self._permit(self.queue))  # S3 refuses a queue that it cannot send to
        kept = []
        for other in rules.get("QueueConfigurations", []):
            if other.get("Id") == rule["Id"]:
                continue
            if other["QueueArn"] == rule["QueueArn"] and self._overlaps(other):
                covered = [event for event in other["Events"] if event in EVENTS and self._covers(other)]
                rule["Events"] = [event for event in rule["Events"] if event not in covered]
                other["Events"] = covered + [event for event in other["Events"] if not _is_wanted(event)]
            kept.append(other)
        self._save(rules | {"QueueConfigurations": [each for each in (*kept, rule) if each["Events"]]})

    def apply_through_eventbridge(self) -> None:
        """A bucket sends every event to EventBridge besides its rules, so nothing can overlap."""
        queue, rules = self._sqs_queue(), self._rules()
        name = self._eventbridge_rule()
        events: Any = boto3.client("events", region_name=queue.arn.split(":")[3])
        with aws_outages(f"set the EventBridge rule {name}"):
            arn = events.put_rule(Name=name, EventPattern=json.dumps(self._event_pattern()))["RuleArn"]
            _allow(queue, _permit_rule(queue, arn))
            reply = events.put_targets(Rule=name, Targets=[{"Id": "lexstream", "Arn": queue.arn}])
        if reply.get("FailedEntries"):
            raise OutageError(f"EventBridge refused the queue: {reply['FailedEntries']}")
        self._save(rules | {"EventBridgeConfiguration": {}})

    def eventbridge_instructions(self) -> str:
        queue = self._sqs_queue()
        _, partition, _, region, account, _ = queue.arn.split(":")
        arn = f"arn:{partition}:events:{region}:{account}:rule/{self._eventbridge_rule()}"
        return (
            f"1. Make the rule {arn}, with the queue as its target and this pattern:\n\n"
            f"{_json(self._event_pattern())}\n\n"
            f"2. Add this statement to the policy of {queue.arn}:\n\n{_json(_permit_rule(queue, arn))}\n\n"
            f"3. Turn on EventBridge notifications for the bucket {self.inbox.bucket}."
        )

    def bucket_notifies(self) -> bool:
        """Of the inbox, by a route that may lead to the queue: another SQS queue's events never do."""
        rules = self._rules()
        arn = self.queue.arn if isinstance(self.queue, SqsQueue) else None
        return "EventBridgeConfiguration" in rules or any(
            arn is None or rule.get("QueueArn", arn) == arn for rule in self._overlapping(rules)
        )

    def _refuse_overlap(self, rules: dict[str, Any]) -> None:
        own = self._rule()
        theirs = [
            f"{rule.get('Id', 'without a name')!r} to {_target(rule)}"
            for rule in self._overlapping(rules)
            if _target(rule) != own["QueueArn"] and rule.get("Id") != own["Id"]
        ]
        if theirs:
            raise SettingsError(
                f"S3 allows one rule for each event and key, and {self.inbox.bucket} already sends events "
                f"of the inbox by the rule {', '.join(theirs)}. Nothing was changed. Run `lexstream bucket "
                "wire --eventbridge`, which works beside any rule, or have an SNS topic feed both receivers."
            )

    def _overlapping(self, rules: dict[str, Any]) -> list[dict[str, Any]]:
        return [rule for kind in TARGETS for rule in rules.get(kind, []) if self._overlaps(rule)]

    def _overlaps(self, rule: dict[str, Any]) -> bool:
        """Whether an event of the inbox can meet it. Any suffix can, since the inbox has none."""
        theirs, ours = self._filter(rule, "prefix"), self.inbox.prefix
        return any(map(_is_wanted, rule["Events"])) and (theirs.startswith(ours) or ours.startswith(theirs))

    def _covers(self, rule: dict[str, Any]) -> bool:
        return self.inbox.prefix.startswith(self._filter(rule, "prefix")) and not self._filter(rule, "suffix")

    def _filter(self, rule: dict[str, Any], name: str) -> str:
        filters = rule.get("Filter", {}).get("Key", {}).get("FilterRules", [])
        value = next((str(each["Value"]) for each in filters if each["Name"].lower() == name), "")
        return unquote_plus(value) if isinstance(self.queue, SqsQueue) else value

    def _save(self, rules: Any) -> None:
        hint = f"\n{_minio_instructions(self.queue)}" if isinstance(self.queue, MinioList) else ""
        hint = hint.replace("\n", "\n  ")  # an error's further lines are indented
        with aws_outages(f"set the notifications of {self.inbox.bucket}", hint):
            self.inbox.client.put_bucket_notification_configuration(
                Bucket=self.inbox.bucket, NotificationConfiguration=rules
            )

    def _sqs_queue(self) -> SqsQueue:
        if not isinstance(self.queue, SqsQueue):
            raise SettingsError("EventBridge needs events.sqs_url.")
        return self.queue

    def _eventbridge_rule(self) -> str:
        return f"lexstream-{hashlib.sha256(self.inbox.location.encode()).hexdigest()[:16]}"

    def _event_pattern(self) -> dict[str, Any]:
        """AWS does not say whether the key is encoded here, so both spellings match."""
        spellings = sorted({self.inbox.prefix, quote_plus(self.inbox.prefix, safe="/")})
        keys = {"object": {"key": [{"prefix": each} for each in spellings]}} if self.inbox.prefix else {}
        return {
            "source": ["aws.s3"],
            "detail-type": ["Object Created", "Object Deleted"],
            "detail": {"bucket": {"name": [self.inbox.bucket]}} | keys,
        }

    def _rule(self) -> dict[str, Any]:
        arn, prefix = MINIO_ARN, self.inbox.prefix
        if isinstance(self.queue, SqsQueue):  # AWS matches the key as it encodes it
            arn, prefix = self.queue.arn, quote_plus(prefix, safe="/")
        only = {"Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": prefix}]}}} if prefix else {}
        return {"Id": f"lexstream {prefix}".strip(), "QueueArn": arn, "Events": list(EVENTS)} | only

    def _rules(self) -> Any:
        with aws_outages(f"read the notifications of {self.inbox.bucket}"):
            reply = self.inbox.client.get_bucket_notification_configuration(Bucket=self.inbox.bucket)
        return {name: rules for name, rules in reply.items() if name != "ResponseMetadata"}

    def _permit(self, queue: SqsQueue) -> dict[str, Any]:
        _, partition, _, _, account, _ = queue.arn.split(":")
        condition = {
            "ArnEquals": {"aws:SourceArn": f"arn:{partition}:s3:::{self.inbox.bucket}"},
            "StringEquals": {"aws:SourceAccount": account},
        }
        return _statement(queue, "s3.amazonaws.com", condition)


def _permit_rule(queue: SqsQueue, rule_arn: str) -> dict[str, Any]:
    return _statement(queue, "events.amazonaws.com", {"ArnEquals": {"aws:SourceArn": rule_arn}})


def _statement(queue: SqsQueue, sender: str, condition: dict[str, Any]) -> dict[str, Any]:
    return {
        "Effect": "Allow",
        "Principal": {"Service": sender},
        "Action": "sqs:SendMessage",
        "Resource": queue.arn,
        "Condition": condition,
    }


def _allow(queue: SqsQueue, permit: dict[str, Any]) -> None:
    with queue.requesting():
        reply = queue.client.get_queue_attributes(QueueUrl=queue.url, AttributeNames=["Policy"])
        policy = json.loads(reply.get("Attributes", {}).get("Policy") or '{"Version": "2012-10-17"}')
        present = policy.get("Statement", [])
        statements = present if isinstance(present, list) else [present]
        if permit not in statements:
            extended = json.dumps(policy | {"Statement": [*statements, permit]})
            queue.client.set_queue_attributes(QueueUrl=queue.url, Attributes={"Policy": extended})


def _is_wanted(event: str) -> bool:
    return event.startswith(tuple(wanted.removesuffix("*") for wanted in EVENTS))


def _target(rule: dict[str, Any]) -> str:
    return next(str(rule[field]) for field in TARGETS.values() if field in rule)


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
