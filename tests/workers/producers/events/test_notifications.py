import json

import pytest

from tests.support.cellar import Stub
from tests.support.events import bucket_notifications
from workers.errors import OutageError, SettingsError
from workers.producers.events.queues import SqsQueue
from workers.storage import open_store
from workers.storage.store import Put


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
