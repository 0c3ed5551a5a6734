"""A listing is billed, so with events it is rare, except when something calls for one."""

import pytest

from lexstream.schemas.work import DocumentHint
from lexstream.workers.errors import OutageError
from lexstream.workers.producers import listing
from lexstream.workers.producers.listing import Lister, ListingAfterBurst, ListingSchedule
from lexstream.workers.producers.withdrawals import Withdrawals
from lexstream.workers.runtime import producer
from tests.support.acts import AIR
from tests.support.events import EVENT_LIST


def new_lister(bench):
    return Lister(bench.services.intake, bench.services.inbox, bench.services.settings.listing, 3600)


def resting_schedule(bench):
    schedule = ListingSchedule(new_lister(bench), bench.services.ledger.is_built)
    schedule.step()
    return schedule


def lists(bench, schedule):
    """Whether the next step finds a file that nothing has told of."""
    unseen = bench.system.put(f"unseen-{len(list(bench.services.inbox.store.scan()))}.txt", AIR)
    schedule.step()
    return bench.services.ledger.fingerprints("inbox", [unseen]) != [None]


def test_with_events_neither_source_is_listed_again_for_ten_minutes(new_bench, minio, monkeypatch):
    bench = new_bench(minio=minio, events={"minio_list": EVENT_LIST})
    del bench.system.settings["listing"]
    bench.system.configure()
    services, steps, listed = bench.services, {}, []
    monkeypatch.setattr(producer, "run_loops", steps.update)
    producer.run_producer(services)
    for store in (services.store, services.inbox.store):
        store.client.meta.events.register("before-call.s3.ListObjectsV2", lambda **_: listed.append(1))

    def listings_at(seconds):
        listed.clear()
        monkeypatch.setattr(listing.time, "monotonic", lambda: seconds)
        for name in ("listing of the inbox", "listing of EUR-Lex texts"):
            assert steps[name]() <= 1
        return len(listed)

    assert listings_at(0) >= 2
    assert [listings_at(seconds) for seconds in (61, 600, 901)] == [0, 0, 2]


def test_a_request_is_answered_once(bench):
    schedule = resting_schedule(bench)
    assert not lists(bench, schedule)
    bench.services.ledger.request_listing()
    assert lists(bench, schedule)
    assert not lists(bench, schedule)


def test_a_ledger_that_another_producer_rebuilt_is_listed_at_once(bench):
    schedule = resting_schedule(bench)
    bench.services.redis.flushall()
    bench.build()
    assert lists(bench, schedule)


def test_a_listing_follows_an_outage_of_redis_in_which_events_may_be_lost(bench, redis):
    schedule = resting_schedule(bench)
    redis.kill()
    with pytest.raises(OutageError):
        schedule.step()
    redis.start()
    assert lists(bench, schedule)


def test_what_a_full_backlog_left_is_listed_when_there_is_room_and_not_before(new_bench):
    bench = new_bench(work={"max_backlog": 4, "max_chunks": 1, "chunk_documents": 1})
    for number in range(7):
        bench.system.put(f"{number}.txt", AIR)
    schedule, ledger = resting_schedule(bench), bench.services.ledger
    schedule.step()
    assert ledger.count_present("inbox") == 4
    bench.work()
    schedule.step()
    assert ledger.count_present("inbox") == 7


def test_a_hold_is_looked_at_each_minute_and_confirming_it_brings_a_listing(new_bench):
    bench = new_bench(listing={"large_inbox": 2})
    for key in "ab":
        bench.put(key, AIR)
    bench.system.delete("a")
    assert new_lister(bench).step() == 60
    schedule, services = resting_schedule(bench), bench.services
    assert Withdrawals(services.intake, services.inbox, services.settings.listing).confirm() == 1
    schedule.step()
    assert [chunk.ids for chunk in bench.queued()] == [[bench.system.id_of("a")]]


def test_documents_that_arrive_during_a_listing_raise_no_alarm(new_bench, monkeypatch):
    bench = new_bench(listing={"large_inbox": 2})

    def overtaken(_):
        bench.services.intake.submit(
            [DocumentHint(id=bench.system.put(key, AIR), fingerprint="f") for key in "abc"]
        )
        yield from ()

    monkeypatch.setattr(bench.services.inbox.store, "scan_readable", overtaken)
    bench.list()
    assert bench.services.ledger.held_withdrawals("inbox") == 0
    assert bench.services.ledger.count_present("inbox") == 3


@pytest.mark.parametrize("is_finished", [False, True])
def test_a_document_that_arrives_during_a_listing_gets_one_result(bench, monkeypatch, is_finished):
    """The listing takes it for gone, and a worker finds it there."""

    def overtaken(_):
        bench.services.intake.submit([DocumentHint(id=bench.system.put("late.txt", AIR), fingerprint="f")])
        if is_finished:
            bench.work()
        yield from ()

    monkeypatch.setattr(bench.services.inbox.store, "scan_readable", overtaken)
    assert [(each["type"], each["cause"]) for each in bench.sync()] == [("classified", "new")]
    assert bench.services.ledger.count_present("inbox") == 1


@pytest.mark.parametrize(("last_change", "requested_at"), [(10, [12]), (70, [61, 72])])
def test_a_burst_asks_for_a_listing_when_it_ends_and_each_minute(
    bench, monkeypatch, last_change, requested_at
):
    ledger, seen = bench.services.ledger, []
    burst = ListingAfterBurst(ledger)
    for second in range(1, 100):
        monkeypatch.setattr(listing.time, "monotonic", lambda second=second: second)
        before = ledger.listing_request()
        if second <= last_change:
            burst.note_change()
        burst.request_when_due()
        seen += [second] * (ledger.listing_request() - before)
    assert seen == requested_at
