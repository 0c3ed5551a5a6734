"""Events from real MinIO and from moto. The inbox is never listed unless a test says so."""

import io
import json
import time
from collections import defaultdict
from datetime import UTC, datetime
from itertools import permutations

import pytest
from boto3.s3.transfer import TransferConfig

from lexstream.workers.errors import RedisOutageError
from lexstream.workers.queueing.controls import change_controls
from tests.support.acts import AIR, FISH, VAT, chapter
from tests.support.bench import Bench
from tests.support.events import (
    EVENT_LIST,
    bucket_notifications,
    event_consumer,
    event_queue,
    notifying_minio,
)
from tests.support.processes import wait_for
from tests.support.servers import RedisServer
from tests.support.system import System

KEYS = ["with space.txt", "a+b.txt", "a b.txt", "100%.txt", "a%20b.txt", "Νόμοι/ΦΕΚ Α΄ 1+2 %2B.txt"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notifying")
    with RedisServer(folder / "redis") as redis:
        events = {"minio_list": EVENT_LIST, "minio_redis_url": redis.url}
        with notifying_minio(
            folder / "minio", System(folder / "plan", store="s3://plan", events=events)
        ) as minio:
            yield redis, minio, events


@pytest.fixture
def minio_bench(new_system, redis, servers):
    event_redis, minio, events = servers
    event_redis.client.flushall()
    return Bench(new_system(redis=redis, minio=minio, events=events))


def consume(bench, consumer=None):
    consumer = consumer or event_consumer(bench.services)
    while consumer.queue.backlog():
        consumer.step()
    bench.work()
    return bench.system.poll(seconds=0.001)


def current(bench):
    """What a subscriber holds: the chapter of each document that is not withdrawn."""
    latest = {
        each["document"]["id"]: each
        for each in sorted(bench.system.received, key=lambda each: each["sequence"])
    }
    prefix = bench.services.inbox.id_prefix
    return {
        id_.removeprefix(prefix): chapter(each) for id_, each in latest.items() if each["type"] != "withdrawn"
    }


def push(bench, *messages):
    event_queue(bench.services).redis.rpush(EVENT_LIST, *messages)


def event(bench, key, name="ObjectCreated:Put", bucket=None):
    subject = {"bucket": {"name": bucket or bench.system.bucket}, "object": {"key": key}}
    return json.dumps({"Records": [{"eventVersion": "2.1", "eventName": name, "s3": subject}]})


@pytest.mark.parametrize("kind", ["minio_bench", "sqs_bench"])
def test_odd_keys_and_multipart_uploads_give_one_document_each_by_events_and_by_listing(kind, request):
    bench = request.getfixturevalue(kind)
    system = bench.system
    bucket_notifications(bench.services).apply()
    for key in KEYS:
        system.put(key, AIR)
    padded = io.BytesIO(FISH.replace("<body>", f"<body><!--{' ' * 6_000_000}-->").encode())
    in_parts = TransferConfig(multipart_threshold=5 * 2**20, multipart_chunksize=5 * 2**20)
    system.minio.client.upload_fileobj(padded, system.bucket, "inbox/large.html", Config=in_parts)
    assert bench.services.inbox.store.get("large.html", 0).entry.fingerprint.endswith("-2")

    expected = dict.fromkeys(KEYS, "07") | {"large.html": "04"}
    wait_for(lambda: consume(bench) is None or current(bench) == expected, 30, lambda: current(bench))
    bench.list()
    assert (bench.queued(), len(system.received)) == ([], len(expected))

    for key in KEYS:
        system.delete(key)
    wait_for(lambda: consume(bench) is None or current(bench) == {"large.html": "04"}, 30)


@pytest.mark.parametrize("kind", ["minio_bench", "sqs_bench"])
def test_put_delete_put_in_every_order_with_duplicates_ends_as_the_bucket_is(kind, request):
    bench = request.getfixturevalue(kind)
    system, queue, orders = bench.system, event_queue(bench.services), list(permutations(range(3)))
    bucket_notifications(bench.services).apply()
    for number in range(len(orders)):
        system.put(f"kept-{number}", AIR), system.delete(f"kept-{number}"), system.put(f"kept-{number}", VAT)
        system.put(f"gone-{number}", AIR), system.put(f"gone-{number}", VAT), system.delete(f"gone-{number}")
    captured = defaultdict(list)
    while sum(map(len, captured.values())) < 6 * len(orders):
        messages = queue.receive(100)
        queue.acknowledge(messages)
        for body in (each.body if isinstance(each.body, str) else each.body.decode() for each in messages):
            for name in (f"{state}-{number}" for state in ("kept", "gone") for number in range(len(orders))):
                captured[name] += [body] if f'{name}"' in body else []

    for step in range(6):  # each order, and then backwards, with all work finished between two events
        for name, bodies in captured.items():
            order = orders[int(name[-1])]
            body = bodies[(*order, *reversed(order))[step]]
            if kind == "sqs_bench":
                queue.client.send_message(QueueUrl=queue.url, MessageBody=body)
            else:
                push(bench, body)
        consume(bench)
        assert current(bench) == {f"kept-{number}": "09" for number in range(len(orders))}
    assert len(system.received) == len(orders)


def test_an_event_arrives_through_sns(sqs_bench, moto):
    queue, system = event_queue(sqs_bench.services), sqs_bench.system
    topic = moto.sns.create_topic(Name="laws")["TopicArn"]
    moto.sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue.arn)
    moto.client.put_bucket_notification_configuration(
        Bucket=system.bucket,
        NotificationConfiguration={
            "TopicConfigurations": [{"TopicArn": topic, "Events": ["s3:ObjectCreated:*"]}]
        },
    )
    system.put(KEYS[-1], AIR)
    consume(sqs_bench)
    assert current(sqs_bench) == {KEYS[-1]: "07"}


@pytest.mark.parametrize("kind", ["minio_bench", "sqs_bench"])
def test_an_event_that_could_not_be_recorded_comes_again(kind, request, redis):
    bench = request.getfixturevalue(kind)
    bucket_notifications(bench.services).apply()
    consume(bench)
    consumer = event_consumer(bench.services)
    bench.system.put("a.txt", AIR)
    wait_for(consumer.queue.backlog)
    redis.client.config_set("maxmemory", 1)
    with pytest.raises(RedisOutageError):
        consumer.step()
    redis.client.config_set("maxmemory", 0)
    wait_for(lambda: consume(bench), 30)
    assert current(bench) == {"a.txt": "07"}


def test_junk_and_events_about_other_objects_are_dropped(minio_bench):
    bench = minio_bench
    junk = [
        b"\xff\xfe",
        "",
        "null",
        "[]",
        '{"Records": [7]}',
        '{"Message": "{"}',
        "[" * 100_000,
        event(bench, 7),
    ]
    keys = [
        "results/a.json",
        "inbox-2/a",
        "inbox/",
        "inbox/.a",
        "inbox/a.part",
        "inbox/../a",
        "inbox/\ud800",
        "inbox/" + "a" * 2000,
    ]
    push(
        bench,
        *junk,
        *(event(bench, key) for key in keys),
        event(bench, "inbox/b", bucket="other"),
        event(bench, "inbox/a"),
    )
    consumer = event_consumer(bench.services)
    consumer.step()
    assert [chunk.ids for chunk in bench.queued()] == [[bench.system.id_of("a")]]
    assert consumer.queue.backlog() == 0


def test_a_bulk_load_takes_the_slow_lane_and_a_full_lane_leaves_events_waiting(minio_bench):
    bench = minio_bench
    bench.system.configure(work={"max_backlog": 150, "max_chunks": 1, "chunk_documents": 1})
    consumer = event_consumer(bench.services)
    push(bench, *(event(bench, f"inbox/{number}") for number in range(400)))
    consumer.step()
    assert {chunk.lane for chunk in bench.queued()} == {"backfill"}
    for _ in range(4):
        consumer.step()
    assert (bench.services.ledger.room("live"), consumer.queue.backlog()) == (0, 99)


def test_a_mass_deletion_is_held_although_events_tell_of_it(minio_bench, monkeypatch):
    bench, keys = minio_bench, [f"{number}.txt" for number in range(10)]
    bench.system.configure(listing={"large_inbox": 8})
    for key in keys:
        bench.system.put(key, AIR)
    assert len(bench.sync()) == len(keys)  # with events off, listing finds them

    before = bench.services.ledger.listing_request()
    consumer = event_consumer(bench.services)
    for key in keys:
        bench.system.delete(key)
        push(bench, event(bench, f"inbox/{key}", "ObjectRemoved:Delete"))
        consume(bench, consumer)
    monkeypatch.setattr("lexstream.workers.producers.listing.QUIET_SECONDS", 0)
    consumer.step()
    assert bench.services.ledger.listing_request() != before
    bench.sync()
    assert len(current(bench)) == bench.services.ledger.held_withdrawals("inbox") == 9


def test_the_producer_follows_a_bucket_that_the_command_wired(minio_bench):
    system, ledger = minio_bench.system, minio_bench.services.ledger
    system.configure(listing={"poll_seconds": 3600})
    assert "sends the queue no events" in system.run("doctor", status=1).stdout
    listed = system.put("listed.txt", AIR)  # too early for an event
    system.run("bucket", "wire")
    system.start("producer")
    wait_for(lambda: ledger.is_in_flight(listed), what=system.logs)
    heard = system.put("heard.txt", AIR)  # too late for the listing
    wait_for(lambda: ledger.is_in_flight(heard), what=system.logs)


def test_a_marked_upload_is_backfill_though_its_events_are_read_after_its_end(minio_bench):
    services, put = minio_bench.services, minio_bench.system.put
    bucket_notifications(services).apply()
    put("archive/early.txt", AIR)
    put("today.txt", AIR)
    wait_for(lambda: event_queue(services).backlog() == 2)
    ended = {"archive/": datetime.now(UTC)}
    change_controls(services.store, services.redis, lambda controls: controls.backfills.update(ended))
    time.sleep(0.01)
    put("archive/late.txt", AIR)
    wait_for(lambda: event_queue(services).backlog() == 3)
    event_consumer(services).step()
    (bulk,) = (chunk for chunk in minio_bench.queued() if chunk.lane == "backfill")
    assert bulk.ids == [minio_bench.system.id_of("archive/early.txt")]
    causes = {each["document"]["id"].rpartition("/")[2]: each["cause"] for each in consume(minio_bench)}
    assert causes == {"early.txt": "backfill", "today.txt": "new", "late.txt": "new"}
