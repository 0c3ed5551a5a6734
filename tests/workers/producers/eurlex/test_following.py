import json
import threading
from datetime import UTC, date, datetime, timedelta

import pytest

from lexstream.schemas.work import DocumentHint
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.feeds import parse_notifications
from lexstream.workers.producers.eurlex.fetcher import TextLister
from lexstream.workers.producers.eurlex.followers import configured_followers
from tests.support.acts import AIR, FISH, VAT
from tests.support.cellar import CHALLENGE, recorded
from tests.support.processes import wait_for

YEAR = date.today().year


def pending(producer):
    return sorted(fetch.celex for fetch in producer.pending())


def causes(results):
    return {result["document"]["celex"]: result["cause"] for result in results}


def test_the_recorded_feeds_are_understood():
    ((opinion,), more) = parse_notifications(recorded("cellar_ingestion_1.rss.xml"))
    assert (opinion.celex, opinion.work, more) == (
        "62024CC0286",
        "55b240bf-477b-11f0-85ba-01aa75ed71a1",
        False,
    )
    entries, _ = parse_notifications(recorded("cellar_ingestion_6_of_46.atom.xml"))
    assert [entry.celex for entry in entries] == ["02024R1689-20260727"] * 2
    assert parse_notifications(recorded("cellar_ingestion_empty.atom.xml")) == ([], False)


def test_nothing_is_requested_until_a_source_is_configured(cellar, new_producer):
    cellar.publish("32020R0001", AIR)
    producer = new_producer(feed=False)
    producer.fetch()
    assert (producer.sync(), cellar.requests) == ([], [])


def test_filters_choose_by_sector_type_and_language(cellar, new_producer):
    producer = new_producer(sectors=[3, "0"], act_types=["r", "L"])
    for celex in ("32020R0001", "32020L0002", "02020R0001-20240101", "32020D0003", "62020CJ0004", "nonsense"):
        cellar.announce(celex)
    cellar.announce("32020R0005", language="ces")
    cellar.announce("32020R0006", language="eng")
    cellar.announce("32020R0007", action="delete")
    producer.follow()
    assert pending(producer) == ["02020R0001-20240101", "32020L0002", "32020R0001", "32020R0006"]


def test_overlapping_windows_catch_a_late_entry_and_repeat_none(cellar, producer):
    cellar.announce("32020R0001")
    producer.follow()
    cellar.announce("32020R0002", ago=timedelta(minutes=18))
    producer.follow()
    producer.follow()
    assert pending(producer) == ["32020R0001", "32020R0002"]


def test_days_of_downtime_are_caught_up_in_pages(cellar, producer):
    producer.follow()
    producer.rewind("feed", timedelta(days=2))
    cellar.page_size, acts = 3, [f"32020R{number:04}" for number in range(47)]
    for hours, celex in enumerate(acts, 1):
        cellar.announce(celex, ago=timedelta(hours=hours))
    producer.follow()
    assert pending(producer) == acts


@pytest.mark.parametrize(
    "fault", [(503, {}, b""), (202, {}, CHALLENGE), (200, {}, b"<html/>"), (200, {}, b"<rss")]
)
def test_the_cursor_stays_when_a_page_fails(cellar, new_producer, fault):
    producer = new_producer(overlap_minutes=0)
    producer.follow()
    producer.rewind("feed", timedelta(minutes=1))
    cellar.page_size, cellar.faults["page=2"] = 1, [fault]
    cellar.announce("32020R0001")
    cellar.announce("32020R0002")
    with pytest.raises(OutageError):
        producer.follow()
    producer.follow()
    assert set(pending(producer)) == {"32020R0001", "32020R0002"}


def test_a_producer_killed_in_the_middle_of_a_window_skips_nothing_even_if_redis_is_wiped(
    cellar, new_producer, redis
):
    producer, killed = new_producer(overlap_minutes=0), threading.Event()
    producer.follow()
    producer.rewind("feed", timedelta(minutes=5))
    cellar.page_size, acts = 4, [f"32020R{number:04}" for number in range(10)]
    for celex in acts:
        cellar.publish(celex, f"{AIR}\n{celex}")
    cellar.faults["page=2"] = [lambda: killed.wait(60) and (500, {}, b"")]
    cellar.faults[acts[2]] = [lambda: killed.wait(60) and (500, {}, b"")]

    first = producer.system.start("producer")
    wait_for(lambda: not any(cellar.faults.values()), what=first.output)
    first.kill()
    killed.set()
    redis.client.flushall()

    for _ in range(2):  # as in a rolling upgrade
        producer.system.start("producer")
    results = []
    wait_for(
        lambda: results.extend(producer.results()) or len(results) >= len(acts), what=producer.system.logs
    )
    wait_for(lambda: not producer.pending())
    assert sorted(result["document"]["celex"] for result in results + producer.results()) == acts
    assert set(causes(results).values()) == {"new"}


def test_an_old_act_that_is_merely_touched_is_no_news_and_waits_for_the_news(cellar, producer):
    cellar.publish("31985R0001", AIR, action="update")
    cellar.publish(f"3{YEAR}R0002", FISH, action="update")
    assert causes(producer.sync()) == {"31985R0001": "backfill", f"3{YEAR}R0002": "new"}
    assert cellar.asked("/celex/")[0].path.endswith("R0002")


def test_an_rss_address_is_followed(cellar, new_producer):
    producer = new_producer(feed=False, rss_url=f"{cellar.url}/EN/display-feed.rss?rssId=222")
    cellar.faults["rssId"] = [(202, {"x-amzn-waf-action": "challenge"}, b"")]
    with pytest.raises(OutageError, match="challenge"):
        producer.follow()
    producer.follow()
    producer.follow()
    assert pending(producer) == ["32026H2394", "32026R2409", "32026R2467", "32026R2496"]
    cellar.hold("32026R2496", AIR)
    assert causes(producer.sync()) == {"32026R2496": "new"}


def test_an_outage_of_the_feed_is_waited_out(cellar, new_producer):
    producer = new_producer(poll_seconds=300, retry_seconds=60)
    (feed,) = configured_followers(
        producer.services.store, producer.cellar, producer.services.settings.eurlex
    )
    cellar.faults["ingestion"] = [(202, {}, CHALLENGE)]
    assert [feed.step() for _ in range(3)] == [0, 60, 300]


def test_listed_acts_are_fetched_as_typed_and_again_each_day(cellar, new_producer):
    producer = new_producer(feed=False, celex=[" celex:32004r0261", "CELEX%3A12016P%2FTXT"])
    cellar.hold("32004R0261", AIR)
    cellar.hold("12016P/TXT", FISH)
    assert causes(producer.sync()) == {"32004R0261": "backfill", "12016P/TXT": "backfill"}
    cellar.hold("32004R0261", VAT)
    assert producer.sync() == []
    producer.rewind("list", timedelta(days=1))
    assert causes(producer.sync()) == {"32004R0261": "changed"}


def test_a_backfill_takes_both_days_and_stays_a_backfill_after_redis_is_wiped(cellar, new_producer, redis):
    producer = new_producer(feed=False, act_types=["R"], languages=["en", "de"])
    wanted = {"32019R0002": "2019-12-30", "32020R0003(01)": "2020-01-02"}
    others = {
        "32019R0001": "2019-12-29",
        "32020R0004": "2020-01-03",
        "32020D0005": "2020-01-01",
        "52020RR0006": "2020-01-01",
    }
    for celex, day in (wanted | others).items():
        cellar.catalogue(celex, day)
        cellar.hold(celex, AIR)
    cellar.faults["sparql"] = [(503, {}, b""), (200, {"X-SQL-State": "S1TAT"}, recorded("sparql_empty.json"))]
    producer.system.run("eurlex", "backfill", "--from", "2019-12-30", "--to", "2020-01-02")
    producer.system.run("eurlex", "backfill", "32019r0002")
    listed = map(json.loads, producer.system.run("eurlex", "pending", "--json").stdout.splitlines())
    assert [row["celex"] for row in listed] == list(wanted)

    producer.fetch()
    assert {chunk.lane for chunk in producer.bench.queued()} == {"backfill"}
    redis.client.flushall()
    producer.bench.build()
    TextLister(
        producer.services.intake, producer.services.sources.eurlex, producer.services.settings.listing, 1
    ).step()
    assert causes(producer.results()) == dict.fromkeys(wanted, "backfill")
    assert producer.pending() == []


def test_the_listing_does_not_submit_a_fetched_text_again(cellar, producer):
    cellar.publish("32020R0001", AIR)
    producer.sync()
    TextLister(
        producer.services.intake, producer.services.sources.eurlex, producer.services.settings.listing, 1
    ).step()
    assert producer.bench.queued() == []


def test_fetching_pauses_while_the_lane_is_full(cellar, producer, redis):
    cellar.publish("32020R0001", AIR)
    waiting = [DocumentHint(id=f"eurlex:32000R{number:04}:en") for number in range(3)]
    producer.services.ledger.record("eurlex", waiting, "live")
    producer.services.ledger.work = producer.services.ledger.work.model_copy(update={"max_backlog": 3})
    producer.follow()
    producer.fetch()
    assert cellar.asked("/celex/") == []
    producer.results()
    assert causes(producer.sync()) == {"32020R0001": "new"}


def test_state_of_a_newer_format_is_left_alone(cellar, producer):
    store, newer = (
        producer.services.store,
        json.dumps({"format_version": 2, "position": str(datetime.now(UTC))}),
    )
    store.put("cellar/errands/news/00000000000000-32020R0009.json", newer.encode())
    cellar.publish("32020R0001", AIR)
    assert causes(producer.sync()) == {"32020R0001": "new"}
    assert len(list(store.scan("cellar/errands/"))) == 1
    store.put("cellar/bookmarks/feed.json", newer.encode())
    with pytest.raises(OutageError, match="newer format"):
        producer.follow()
