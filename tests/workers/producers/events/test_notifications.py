import json

import pytest

from lexstream.workers.diagnosis.servers import check_events
from lexstream.workers.errors import OutageError, SettingsError
from lexstream.workers.producers.events.notifications import TARGETS
from lexstream.workers.producers.events.queues import SqsQueue
from lexstream.workers.storage import open_store
from lexstream.workers.storage.store import Put
from tests.support.acts import AIR
from tests.support.cellar import Stub
from tests.support.events import bucket_notifications, event_consumer

CREATED, REMOVED, TAGGED = "s3:ObjectCreated:*", "s3:ObjectRemoved:*", "s3:ObjectTagging:*"


def test_wiring_twice_adds_one_rule_and_keeps_what_was_there(sqs_bench, moto):
    bucket, notifications = sqs_bench.system.bucket, bucket_notifications(sqs_bench.services)
    theirs = {"Id": "theirs", "QueueArn": SqsQueue(moto.new_queue()).arn, "Events": ["s3:ObjectTagging:*"]}
    moto.client.put_bucket_notification_configuration(
        Bucket=bucket, NotificationConfiguration={"QueueConfigurations": [theirs]}
    )
    reader = {"Effect": "Allow", "Principal": {"AWS": "123456789012"}, "Action": "sqs:ReceiveMessage"}
    moto.sqs.set_queue_attributes(
        QueueUrl=notifications.queue.url, Attributes={"Policy": json.dumps({"Statement": reader})}
    )
    notifications.apply()
    notifications.apply()

    kept, added = moto.client.get_bucket_notification_configuration(Bucket=bucket)["QueueConfigurations"]
    assert (kept, added["Filter"]["Key"]["FilterRules"][0]["Value"]) == (theirs, "inbox/")
    attributes = moto.sqs.get_queue_attributes(QueueUrl=notifications.queue.url, AttributeNames=["All"])[
        "Attributes"
    ]
    first, permit = json.loads(attributes["Policy"])["Statement"]
    assert (first, permit["Resource"]) == (reader, attributes["QueueArn"])
    assert permit["Condition"]["ArnEquals"] == {"aws:SourceArn": f"arn:aws:s3:::{bucket}"}
    assert json.dumps(permit, indent=2) in notifications.instructions()


def rule(name, prefix, *events, suffix=None, **target):
    filters = [
        {"Name": "prefix", "Value": prefix},
        *([{"Name": "suffix", "Value": suffix}] if suffix else []),
    ]
    return {"Id": name, "Events": list(events), "Filter": {"Key": {"FilterRules": filters}}} | target


def rules_of(bench, moto, **given):
    if given:
        moto.client.put_bucket_notification_configuration(
            Bucket=bench.system.bucket, NotificationConfiguration=given
        )
    found = moto.client.get_bucket_notification_configuration(Bucket=bench.system.bucket)
    return {each["Id"]: each["Events"] for kind in TARGETS for each in found.get(kind, [])}


@pytest.mark.parametrize(
    ("prefix", "events", "suffix", "expected"),
    [
        ("in", [CREATED, REMOVED], None, {"earlier": [CREATED, REMOVED]}),
        ("in", [CREATED], None, {"earlier": [CREATED], "lexstream inbox/": [REMOVED]}),
        ("in", [CREATED], ".pdf", {"lexstream inbox/": [CREATED, REMOVED]}),
        ("in", ["s3:ObjectCreated:Put"], None, {"lexstream inbox/": [CREATED, REMOVED]}),
        ("inbox/eu/", [CREATED, TAGGED], None, {"earlier": [TAGGED], "lexstream inbox/": [CREATED, REMOVED]}),
        ("other/", [CREATED], None, {"earlier": [CREATED], "lexstream inbox/": [CREATED, REMOVED]}),
    ],
)
def test_a_rule_for_the_same_queue_is_used_or_replaced(sqs_bench, moto, prefix, events, suffix, expected):
    notifications = bucket_notifications(sqs_bench.services)
    earlier = rule("earlier", prefix, *events, suffix=suffix, QueueArn=notifications.queue.arn)
    rules_of(sqs_bench, moto, QueueConfigurations=[earlier])
    for _ in range(2):
        notifications.apply()
        assert rules_of(sqs_bench, moto) == expected


def test_another_receivers_rule_is_named_and_eventbridge_works_beside_it(sqs_bench, moto):
    system, services = sqs_bench.system, sqs_bench.services
    theirs = rule("virus scan", "in", "s3:ObjectCreated:Put", QueueArn=SqsQueue(moto.new_queue()).arn)
    before = rules_of(sqs_bench, moto, QueueConfigurations=[theirs])
    findings = check_events(services.settings.events, services.redis_url, services.inbox.store)
    assert [finding.verdict for finding in findings] == ["ok", "failed"]

    refusal = system.run("bucket", "wire", status=2).stderr
    assert all(word in refusal for word in ("virus scan", theirs["QueueArn"], "--eventbridge"))
    assert '"prefix": "inbox/"' in bucket_notifications(services).eventbridge_instructions()
    system.run("bucket", "wire", "--eventbridge")
    assert rules_of(sqs_bench, moto) == before

    document = system.put("a.txt", AIR)
    event_consumer(services).step()
    sqs_bench.work()
    assert system.result()["document"]["id"] == document


def test_a_minio_without_the_target_is_told_what_it_lacks_but_no_password(new_system, minio, redis):
    url = redis.url.replace("//", "//:opensesame@")
    system = new_system(minio=minio, events={"minio_list": "events", "minio_redis_url": url})
    with pytest.raises(OutageError, match="MINIO_NOTIFY_REDIS_PASSWORD_LEXSTREAM") as refusal:
        bucket_notifications(system.services).apply()
    assert "opensesame" not in str(refusal.value)


def test_settings_that_cannot_work_are_named(new_system, redis):
    for settings, cause in [
        ({}, "Events are off"),
        ({"events": {"minio_list": "events"}}, "cannot reach this Redis"),
        ({"events": {"minio_list": "events", "minio_redis_url": redis.url[:-1] + "3"}}, "database 0"),
        ({"events": {"minio_list": "events", "minio_redis_url": redis.url}}, "is a folder"),
    ]:
        with pytest.raises(SettingsError, match=cause):
            bucket_notifications(new_system(**settings).services)


def test_a_store_that_refuses_chunked_uploads_and_checksums_is_written_to(monkeypatch, tmp_path):
    bodies = []

    def picky(request):
        headers = str(request.headers).lower()
        if "aws-chunked" in headers or "checksum" in headers.replace(
            request.headers["User-Agent"].lower(), ""
        ):
            return 501, {}, b"<Error><Code>NotImplemented</Code></Error>"
        bodies.append(request.body)
        return 200, {"ETag": '"1"'}, b""

    (tmp_path / "file").write_bytes(b"uploaded")
    with Stub(picky) as stub:
        monkeypatch.setenv("AWS_ENDPOINT_URL", stub.url)
        store = open_store("s3://laws")
        store.put("a", b"put")
        store.put_if([Put("b", b"put if absent", None)])
        store.upload("c", tmp_path / "file")
    assert bodies == [b"put", b"put if absent", b"uploaded"]
