import json
from unittest.mock import ANY

import pytest

from lexstream.workers.producers.events.consumer import ObjectChange, changes_in
from tests.support.environment import shared

PUT = ObjectChange(
    "inbox", "εισερχόμενα/Τιμολόγιο 1+α.pdf", 5, "5d41402abc4b2a76b9719d911017c592", removed=False, at=ANY
)


def recorded(name):
    return shared(f"data/s3-events/{name}.json").read_text()


@pytest.mark.parametrize("name", ["minio-amqp-put", "minio-redis-put", "minio-webhook-put", "moto-sqs-put"])
def test_recorded_events_are_understood_also_inside_sns(name):
    assert changes_in(recorded(name)) == [PUT]
    assert changes_in(json.dumps({"Type": "Notification", "Message": recorded(name)})) == [PUT]


def test_an_eventbridge_event_is_understood_and_its_key_decoded_once():
    detail = {"version": "0", "bucket": {"name": "laws"}, "object": {"key": "a+b%2520c"}}
    event = {"version": "0", "source": "aws.s3", "detail-type": "Object Deleted", "detail": detail}
    assert changes_in(json.dumps(event)) == [ObjectChange("laws", "a b%20c", 0, None, removed=True)]
    detail["object"] |= {"size": 3, "etag": "abc-2"}
    created = event | {"detail-type": "Object Created"}
    assert changes_in(json.dumps(created)) == [ObjectChange("laws", "a b%20c", 3, "abc-2", removed=False)]


def test_only_the_major_version_counts_and_only_changes():
    put = recorded("moto-sqs-put")
    assert changes_in(put.replace('"2.1"', '"2.6"')) == [PUT]
    assert changes_in(put.replace("ObjectCreated:Put", "s3:ObjectAccessed:Get")) == []
    assert changes_in(recorded("moto-sqs-testevent")) == []
    with pytest.raises(ValueError, match="eventVersion"):
        changes_in(put.replace('"2.1"', '"3.0"'))
