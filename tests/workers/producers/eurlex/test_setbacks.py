"""One bad page, text, record or answer holds up only itself, and shows."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pytest

from lexstream.workers.diagnosis.servers import check_eurlex
from lexstream.workers.errors import OutageError
from lexstream.workers.exporter.system import system_collector
from lexstream.workers.producers.eurlex.backfill import backfill_fetches
from lexstream.workers.producers.eurlex.fetcher import MAX_FAILURES, Fetcher
from lexstream.workers.producers.eurlex.followers import MAX_READINGS
from tests.support.acts import AIR, FISH
from tests.support.cellar import CHALLENGE

ACTS = [f"3{date.today().year}R{number:04}" for number in range(5)]
REFUSAL = (403, {}, b"Forbidden")


def pending(producer):
    return sorted(fetch.celex for fetch in producer.pending())


def metric(producer, name, **labels):
    collector = system_collector(producer.services)
    samples = []
    while not samples:  # a scrape does not wait for a slow reading
        samples = [each for family in collector.collect() for each in family.samples if each.name == name]
    return next(sample.value for sample in samples if sample.labels == labels)


def complaints(producer):
    findings = check_eurlex(producer.services.settings, producer.services.store)
    return [(finding.verdict, finding.message) for finding in findings if finding.verdict != "ok"]


def follow_past_failures(producer):
    for _ in range(MAX_READINGS):
        with suppress(OutageError):
            producer.follow()


@pytest.fixture
def quick_producer(new_producer, monkeypatch):
    """Its fetches are due again at once."""
    monkeypatch.setattr("lexstream.workers.producers.eurlex.fetch_queue.MAX_DELAY_SECONDS", 0.001)
    return new_producer(overlap_minutes=1)


@pytest.mark.parametrize("broken", [0, 2, 4])
@pytest.mark.parametrize("mended", ["feed", "sparql"])
def test_a_page_that_always_fails_holds_up_only_its_own_acts(cellar, quick_producer, broken, mended):
    producer = quick_producer
    producer.follow()
    producer.rewind("feed", timedelta(minutes=10))
    cellar.page_size, cellar.is_broken = 1, lambda identifier: ACTS[broken] in identifier
    for number, celex in enumerate(ACTS):
        cellar.announce(celex, ago=timedelta(minutes=9 - number))
    follow_past_failures(producer)
    producer.follow()
    assert pending(producer) == [celex for celex in ACTS if celex != ACTS[broken]]  # each of them once

    cellar.faults["sparql"] = [REFUSAL] * 10
    producer.fill_gaps()
    assert len(producer.pending()) == 4
    assert metric(producer, "lexstream_feed_gap_seconds") >= 600
    ((_, message),) = complaints(producer)
    assert f"Page {broken + 1} of the feed failed" in message

    if mended == "feed":
        cellar.is_broken = lambda _: False
    else:
        cellar.faults.clear()
    producer.fill_gaps()
    assert set(pending(producer)) == set(ACTS)
    assert metric(producer, "lexstream_feed_gap_seconds") <= 60  # too fresh to be sure of


def test_the_cursor_waits_while_the_whole_feed_is_down(cellar, producer):
    producer.follow()
    producer.rewind("feed", timedelta(hours=2))
    cellar.announce(ACTS[0], ago=timedelta(hours=1))
    cellar.faults["ingestion"] = [(202, {}, CHALLENGE)] * 100
    follow_past_failures(producer)
    cellar.faults.clear()
    producer.follow()
    assert (pending(producer), complaints(producer)) == ([ACTS[0]], [])


def test_a_long_stop_is_caught_up_by_sparql_behind_the_news(cellar, producer):
    producer.follow()
    producer.rewind("feed", timedelta(days=40))
    cellar.feed_memory, cellar.max_rows = timedelta(days=7), 2
    cellar.announce(ACTS[0], ago=timedelta(hours=1))
    cellar.announce(ACTS[1], ago=timedelta(days=2))
    cellar.announce(ACTS[2], ago=timedelta(days=39))
    cellar.announce(ACTS[3], ago=timedelta(days=39, minutes=10))
    cellar.announce("31985R0001", language="eng", ago=timedelta(days=20))
    for unwanted in ({"language": "ces", "ago": timedelta(days=20)}, {"ago": timedelta(days=41)}):
        cellar.announce(ACTS[4], **unwanted)
    cellar.announce("62020CJ0004", ago=timedelta(days=20))
    producer.follow()
    assert pending(producer) == [ACTS[0]]
    producer.fill_gaps()
    kinds = {fetch.celex: fetch.kind for fetch in producer.pending()}
    assert kinds == dict.fromkeys(ACTS[:4], "news") | {"31985R0001": "update"}
    assert complaints(producer) == []


def test_cellar_refusing_every_text_shows_and_loses_no_act(cellar, quick_producer):
    producer, services = quick_producer, quick_producer.services
    for celex in ACTS:
        cellar.publish(celex, AIR)
    cellar.faults["/resource/"] = [REFUSAL] * 10_000
    producer.follow()
    fetcher = Fetcher(services.intake, producer.cellar, services.settings.eurlex)
    while min(fetch.attempts for fetch in producer.pending()) <= MAX_FAILURES:
        fetcher.step()
    assert metric(producer, "lexstream_eurlex_fetches", state="failing") == len(ACTS)
    assert [verdict for verdict, _ in complaints(producer)] == ["warning", "failed"]
    status = producer.system.run("status").stdout
    assert "5 failing" in status and "status 403" in status

    cellar.faults.clear()
    assert len(producer.sync()) == len(ACTS)
    assert complaints(producer) == []


@pytest.mark.parametrize("revival", ["command", "announcement"])
def test_a_text_that_always_fails_is_set_aside(cellar, quick_producer, revival):
    producer = quick_producer
    cellar.publish(ACTS[0], AIR)
    cellar.faults[ACTS[0]] = [REFUSAL] * 100
    for _ in range(MAX_FAILURES + 3):
        producer.sync()
    assert (len(cellar.asked(ACTS[0])), producer.pending()) == (MAX_FAILURES, [])
    assert metric(producer, "lexstream_eurlex_fetches", state="set_aside") == 1
    assert f"1 set aside. {ACTS[0]}" in complaints(producer)[0][1]

    cellar.faults.clear()
    if revival == "command":
        assert (
            "403"
            in json.loads(producer.system.run("eurlex", "pending", "--set-aside", "--json").stdout)["problem"]
        )
        producer.system.run("eurlex", "retry")
    else:
        cellar.announce(ACTS[0], "update")
    assert [result["cause"] for result in producer.sync()] == ["new"]
    assert complaints(producer) == []


@pytest.mark.parametrize("celex", ["32012D0243R(01)", "12016P/TXT", "02020R0001-20240101"])
def test_a_damaged_pending_fetch_is_rebuilt_from_its_key(cellar, new_producer, celex):
    producer = new_producer(sectors=[0, 1, 3], languages=["en", "de"])
    cellar.hold(celex, FISH)
    cellar.announce(celex)
    producer.follow()
    store, (before,) = producer.services.store, producer.pending()
    (entry,) = store.scan("cellar/errands/")
    store.put(entry.key, b'{"celex": "3')
    (after,) = producer.pending()
    assert (after.celex, after.languages, after.kind) == (celex, before.languages, before.kind)
    assert [result["document"]["id"] for result in producer.sync()] == [f"eurlex:{celex}:en"]


def test_the_released_state_is_carried_on(cellar, producer):
    store, then = producer.services.store, (datetime.now(UTC) - timedelta(hours=2)).isoformat()
    cursor = {"format_version": 1, "position": then, "seen": []}
    fetch = {"format_version": 1, "celex": ACTS[0], "work": None, "languages": ["en"], "kind": "news"}
    fetch |= {"since": then, "attempts": 500, "problem": "Cellar answered with status 503."}
    store.put("cellar/bookmarks/feed.json", json.dumps(cursor).encode())
    store.put(f"cellar/errands/news/01700000000000-{ACTS[0]}-en.json", json.dumps(fetch).encode())
    cellar.faults[ACTS[0]] = [REFUSAL]
    cellar.announce(ACTS[1], ago=timedelta(hours=1))
    producer.follow()
    producer.fetch()
    assert pending(producer) == ACTS[:2]
    assert list(store.scan("damaged/")) == []


def backfilled(producer):
    found = backfill_fetches(
        producer.cellar, producer.services.settings.eurlex, date(2020, 1, 1), date(2020, 12, 31)
    )
    return [fetch.celex for fetches in found for fetch in fetches]


def test_a_year_too_large_for_one_answer_is_split_and_a_day_too_large_is_an_error(cellar, producer):
    acts = {f"32020R{month:04}": f"2020-{month:02}-01" for month in range(12, 0, -1)}
    for celex, day in acts.items():
        cellar.catalogue(celex, day)
    cellar.max_rows = 3
    assert backfilled(producer) == list(acts)
    for number in range(3):
        cellar.catalogue(f"32020L000{number}", "2020-06-15")
    with pytest.raises(OutageError, match="cut its answer short"):
        backfilled(producer)


@pytest.mark.parametrize(
    "reply",
    [(504, {}, b""), (500, {}, b"Virtuoso 42000 Error The estimated execution time 900 (sec) exceeds")],
)
def test_a_year_too_slow_for_one_query_is_split(cellar, producer, reply):
    cellar.catalogue("32020R0001", "2020-03-01")
    cellar.faults["sparql"] = [reply]
    assert backfilled(producer) == ["32020R0001"]
    assert len({request.query["query"] for request in cellar.asked("sparql")}) == 3
