"""A digest tells each act once, in a form that can be sent to a client."""

import json
import time
from datetime import UTC, datetime, timedelta
from unittest import mock

import feedparser
import httpx
import lxml.html
import pytest
from markdown_it import MarkdownIt

from lexstream.schemas.decisions import Scope
from lexstream.workers.digests import reports
from lexstream.workers.digests.entries import Taken, entry_of
from lexstream.workers.digests.formats import render
from lexstream.workers.exporter.subscriptions import SubscriptionMetrics
from lexstream.workers.subscriptions.managing import moment_of
from tests.support.act_versions import ACT, AMENDING, AMENDING_ACT, CITATION, FRENCH, NOTICE, version
from tests.support.acts import AIR, VAT, chapter
from tests.support.editing import decide
from tests.support.environment import shared
from tests.support.serving import TOKENS, bearer, serving
from tests.support.versions import run

NOTE = "Passengers whose flight is cancelled are paid by the air carrier at the airport. " * 5


@pytest.fixture
def bench(new_bench, monkeypatch):
    bench = new_bench(http={"tokens": TOKENS})
    monkeypatch.chdir(bench.system.folder)
    return bench


def add(name, *options):
    run("subscriptions", "add", name, *options)


def lines(*words):
    return [json.loads(line) for line in run(*words).stdout.splitlines()]


def digest(name="results", *options):
    return lines("digest", name, "--format", "json", *options)


def told(*arguments):
    return {each["act"]: [event["kind"] for event in each["events"]] for each in digest(*arguments)}


def from_now():
    time.sleep(0.005)
    return "--since", datetime.now(UTC).isoformat()


def test_an_act_has_one_entry_however_many_copies_languages_and_versions(bench):
    add("one", "--act", CITATION)
    files = [("act", version()), ("copy", version()), ("fr", FRENCH), ("tax", VAT), ("amending", AMENDING)]
    for key, text in [*files, ("act", version(1)), ("act", version(2)), ("act", NOTICE)]:
        bench.put(key, text)
    act, amending = digest("one")
    assert (act["act"], act["citation"], amending["act"]) == (ACT, CITATION, AMENDING_ACT)
    assert [each["kind"] for each in act["events"]] == ["new", "amended", "amended", "repealed"]
    assert [(each["number"], each["change"]) for each in act["segments"]] == [
        ("2", "amended"),
        ("4", "added"),
    ]
    assert act["happened"][-1] == "Repealed by Regulation (EU) 2023/777."
    assert act["url"] == f"https://eur-lex.europa.eu/legal-content/EN/TXT/?uri=CELEX:{ACT}"
    assert amending["happened"] == ["New.", f"Amends {CITATION}."]
    assert [each["text"] for each in amending["matched"]] == [f"It amends {CITATION}."]


def test_what_is_no_news_is_left_out_and_a_translation_is_news_only_in_its_language(bench):
    add("french", "--language", "fr")
    bench.put("act", version(2))
    start = from_now()
    for key, text in [
        ("act", version(2) + "\n\n"),
        ("late", version(1)),
        ("copy", version(2)),
        ("fr", FRENCH),
    ]:
        assert bench.put(key, text)
    run("reclassify")
    run("backfill", "start", "old/")
    assert "backfill" in {each["cause"] for each in bench.put("old/tax", VAT)}
    assert told("results", *start) == {}
    assert told() == told("french", *start) == {ACT: ["new"]}


def test_a_backfilled_act_that_is_amended_is_not_called_new(bench):
    run("backfill", "start", "old/")
    bench.put("old/act", version())
    run("backfill", "end", "old/")
    time.sleep(1.1)
    bench.put("old/act", version(1))
    assert told() == {ACT: ["amended"]}


def test_a_withdrawn_mistake_goes_and_a_renamed_file_stays(bench):
    for key, text in [("act", version()), ("renamed", version()), ("wrong", version(1)), ("tax", VAT)]:
        bench.put(key, text)
    for key in ("act", "wrong", "tax"):
        bench.system.delete(key)
        bench.touch(key)
        assert [each["type"] for each in bench.sync()] == ["withdrawn"]
    assert told() == {ACT: ["new"]}


@pytest.mark.parametrize(("last", "events"), [(1, ["new", "amended"]), (0, ["new"])])
def test_an_amendment_outlasts_a_late_version_but_not_the_one_before_put_back(bench, last, events):
    for number in (0, 2, last):
        bench.put("act", version(number))
    assert told() == {ACT: events}


def test_a_replaced_amendment_still_matches_by_its_changed_passages(bench):
    add("tax", "--label", "09")
    bench.put("act", version(1))
    bench.put("act", version(2))
    (last,) = bench.put("act", version(2, year=2022).replace("every year", "every month"))
    assert chapter(last) == "07"
    (entry,) = digest("tax")
    assert [(each["number"], each["change"]) for each in entry["segments"]] == [("4", "added")]
    assert {each["kind"] for each in entry["matched"]} == {"changed_passage"}


def test_each_act_of_a_gazette_matches_for_itself(bench):
    gazette = shared("data/files/greek/fek_B433_2018_many_acts.pdf").read_bytes()
    (result,) = bench.put("gazette.pdf", gazette)
    parts = result["parts"]
    assert sorted(each["title"] for each in digest()) == sorted(each["title"] for each in parts)
    label = next(label["id"] for part in parts for label in part["labels"])
    titles = [part["title"] for part in parts if any(label in each["path_ids"] for each in part["labels"])]
    previewed = lines("subscriptions", "add", "a", "--label", f"greek-topics:{label}", "--preview", "--json")
    assert sorted(each["title"] for each in previewed) == sorted(titles) and len(titles) < len(parts)
    add("a", "--label", f"greek-topics:{label}", "--since", "7d")
    start, other = from_now(), next(part for part in parts if part["title"] not in titles)
    decide(bench.system, "gazette.pdf", "correct", label, scope=Scope(part=parts.index(other) + 1))
    bench.sync()
    assert [each["title"] for each in digest("a", *start)] == [other["title"]]
    add("b", "--label", "greek-topics:38")
    decide(bench.system, "gazette.pdf", "correct", add=["38"])
    bench.sync()
    assert [each["title"] for each in digest("b")] == [result["document"]["title"]]


def test_a_signed_digest_dates_an_act_from_its_signature(bench):
    bench.put("act", version())
    bench.put("tax", VAT)
    start = from_now()
    assert told("results", "--signed") == {}
    decide(bench.system, "act", "approve", reason="an internal note")
    bench.sync()
    assert told("results", "--signed", *start) == {ACT: ["new"]}
    assert told("results", *start) == {}
    assert "internal note" not in json.dumps(digest("results", "--signed"))


def test_an_act_that_a_correction_brings_in_is_in_the_next_digest_of_only_that_client(bench):
    for name, label in {"air": "07", "tax": "09"}.items():
        add(name, "--label", label)
    bench.put("act", version())
    assert (told("air"), told("tax")) == ({ACT: ["new"]}, {})
    start = from_now()
    decide(bench.system, "act", "correct", "07.40", "09.30")
    bench.sync()
    assert (told("air", *start), told("tax", *start)) == ({}, {ACT: ["new"]})
    assert told("tax", *from_now()) == {}
    assert digest("air")[0]["matched"][0]["text"] == "It has the label 07.40 (Air transport)."


def test_an_act_that_is_let_in_days_later_says_when_it_came(bench):
    bench.put("act", version())
    (report,) = bench.services.digests.reporter.since(moment_of("7d"))
    came = report.file.arrival.at
    reviewed = came + timedelta(days=9)
    entry = entry_of(ACT, [Taken(report.file, reviewed, report.results, [])], None)
    assert entry.happened == ["New.", f"It came on {came.date()}, and was reviewed on {reviewed.date()}."]


@pytest.mark.parametrize("text", [version(), FRENCH], ids=["copy", "translation"])
def test_a_signature_on_a_later_file_counts_for_the_act(bench, text):
    bench.put("act", version())
    bench.put("later", text)
    start = from_now()
    decide(bench.system, "later", "approve")
    bench.sync()
    assert told("results", "--signed", *start) == {ACT: ["new"]}


def test_a_preview_saves_nothing_and_a_new_subscription_inherits_nothing(bench):
    bench.put("act", version())
    bench.put("tax", VAT)
    (entry,) = lines("subscriptions", "add", "air", "--label", "07", "--preview", "--json")
    assert entry["act"] == ACT
    add("air", "--label", "07")
    assert digest("air") == []
    (entry,) = lines("subscriptions", "edit", "air", "--label", "09", "--preview", "--json")
    assert entry["matched"][0]["label"].startswith("09")
    assert bench.services.subscriptions.named("air").filter.labels == ["07"]
    with serving(bench.services) as client:
        asked = {"json": {"filter": {"acts": [CITATION]}}, "url": "/v1/subscriptions/preview"}
        assert [each["act"] for each in client.post(**asked, headers=bearer("ada")).json()["entries"]] == [
            ACT
        ]
        assert client.post(**asked, headers=bearer("omar")).status_code == 403


def test_only_the_acts_of_the_period_are_read(bench, monkeypatch):
    bench.put("tax", VAT)
    monkeypatch.setattr(reports, "CLOCK_SKEW_SECONDS", 0)
    time.sleep(0.05)
    start, store = datetime.now(UTC), bench.services.store
    run("reclassify")
    bench.put("act", version())
    with mock.patch.object(store, "get", wraps=store.get) as get:
        bench.services.digests.of(bench.services.subscriptions.named("results"), start, signed=False)
    read = [call.args[0] for call in get.call_args_list]
    assert sum(key.startswith("versions/") for key in read) == 1
    assert sum(key.startswith("results/eu-directory/") for key in read) == 1


@pytest.mark.parametrize(
    ("url", "link"),
    [
        ("javascript:alert(1)", "https://laws.example.org/#browse?q="),
        ("https://me:secret@example.org/a", "https://laws.example.org/#browse?q="),
        ('https://example.org/a) "b<', "https://example.org/a%29%20%22b%3C"),
    ],
)
def test_a_documents_text_stays_text_and_no_path_shows(bench, url, link):
    title = "<script>x</script> *a* [b](javascript:c) `d` &amp; \\ | ~~e~~ {{ 1 }} https://x.example"
    bench.system.configure(http={"public_url": "https://laws.example.org/"})
    document = {"title": f"{title}\x0b\ufffe", "text": NOTE, "metadata": {"url": url}}
    bench.put("private/note.json", json.dumps(document))
    compiled = bench.services.digests.of(
        bench.services.subscriptions.named(None), moment_of("7d"), signed=False
    )
    written = {name: render(compiled, name) for name in ("html", "markdown", "json", "atom")}
    assert not any("private" in text or "secret" in text for text in written.values())
    for html in (written["html"], MarkdownIt("gfm-like", {"linkify": False}).render(written["markdown"])):
        (anchor,) = lxml.html.fromstring(html).xpath("//a | //script | //em | //code | //s")
        assert anchor.text == title and anchor.get("href").startswith(link)
    feed = feedparser.parse(written["atom"])
    assert not feed.bozo and [each.title for each in feed.entries] == [f"{title} (new)"]


def test_a_feeds_secret_opens_only_that_feed_and_ends_with_it(bench, caplog):
    add("air", "--label", "07")
    bench.put("act", version())
    with serving(bench.services) as client:

        def new_address(name):
            return httpx.URL(
                client.post(f"/v1/subscriptions/{name}/feed", headers=bearer("ada")).json()["url"]
            )

        def ids():
            return [each.id for each in feedparser.parse(client.get(address).content).entries]

        old, address, of_settings = new_address("air"), new_address("air"), new_address("results")
        key, first, tag = address.params["key"], ids(), client.get(address).headers["etag"]
        refused = [
            old,
            "/feeds/air",
            f"/feeds/results?key={key}",
            f"/feeds/nobody?key={key}",
            "/feeds/air?key=é",
        ]
        assert {client.get(each).status_code for each in refused} == {404}
        assert client.get("/v1/status", headers={"authorization": f"Bearer {key}"}).status_code == 401
        bench.put("fr", FRENCH)
        assert client.get(address, headers={"if-none-match": tag}).status_code == 304
        bench.put("act", version(1))
        assert len(first) == len(ids()) == 1 and ids() != first
        run("subscriptions", "remove", "air")
        add("air")
        assert [client.get(each).status_code for each in (address, of_settings)] == [404, 200]
        run("subscriptions", "feed", "results", "--close")
        assert client.get(of_settings).status_code == 404
    assert not any(key in each.getMessage() for each in caplog.records if each.name != "httpx")


def test_status_shows_who_does_not_read_and_digests_fill_no_queue(bench, redis):
    for name in ("forgotten", "slow", "switched"):
        add(name)
    add("broker", "--transport", "kombu")
    add("mail", "--transport", "digest")
    bench.system.poll("slow", seconds=0.001)
    redis.client.xadd("lexstream.slow", {"json": "{}"}, id=f"{int(time.time() - 7200) * 1000}-0")
    bench.put("act", AIR)
    redis.client.delete("lexstream:sent:broker")
    redis.client.xadd("lexstream:sent:broker", {"key": "a"}, id=f"{int(time.time() - 7200) * 1000}-0")
    run("subscriptions", "edit", "switched", "--transport", "digest")
    bench.put("tax", VAT)
    (report,) = lines("status", "--json")
    marked = {name: each["attention"] for name, each in report["subscriptions"].items() if each["attention"]}
    assert marked == {"forgotten": "unread", "slow": "slow", "broker": "slow"}
    assert "nobody reads it" in run("status").stdout
    assert not redis.client.exists("lexstream.mail", "lexstream.switched")
    assert len(digest("mail")) == 2
    samples = [
        each for metric in SubscriptionMetrics(bench.services.announcer).read() for each in metric.samples
    ]
    ages = {each.labels["subscription"]: each.value for each in samples if each.name.endswith("age_seconds")}
    assert ages.keys() == {"results", "forgotten", "slow", "broker"}
    assert {name for name, seconds in ages.items() if seconds >= 7200} == {"slow", "broker"}
