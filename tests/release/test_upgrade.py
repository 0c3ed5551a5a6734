"""The release stops with work in flight at every stage, and today's code takes over its Redis and store.

The story runs once. Each test then holds one promise against what was seen.
"""

import json
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.release.compatibility import lost, metric_breaks, served_metrics
from tests.release.versions import Installation, decision, messages
from tests.support.cellar import CellarStandIn, work_of
from tests.support.processes import free_port, wait_for
from tests.support.servers import RedisServer
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about

RELEASED_WORK = Path(__file__).with_name("released_work.py")
SETTINGS = {
    "routes": [
        {"models": ["laws"], "prefix": "laws/"},
        {"models": ["laws"], "sources": ["eurlex"]},
        {"models": ["eu-directory"], "prefix": "eu/"},
    ],
    "retraining": [{"model": "laws"}, {"model": "eu-directory"}],
    "listing": {"poll_seconds": 0.5, "settle_seconds": 0},
    "work": {"lease_seconds": 10},
}
ROLES = {
    "prepare": ["worker", "prepare", "--concurrency", "1"],
    "infer": ["worker", "infer"],
    "train": ["worker", "train"],
    "producer": ["producer"],
    "beat": ["beat"],
}
REPORTS = ("dead-letters list", "models list", "models show laws", "eurlex pending")

# Documents are named for their state at the upgrade.
FINISHED = ["laws/classified", "eu/classified", "laws/corrected", "laws/withdrawn"]
REOPENED = ["laws/being-corrected", "laws/being-changed", "laws/being-withdrawn"]
QUEUED = [f"laws/{stage}{lane}" for stage in ("queued", "prepared", "inferred") for lane in ("", "-in-bulk")]
NEW = [*QUEUED, "laws/waiting", "laws/leased", "laws/unannounced", "laws/unseen"]
NEW += ["eu/waiting", "eu/queued", "eu/prepared", "eu/inferred"]
FETCHED, PENDING, UNSEEN = "32026R0001", "32026R0002", "32026R0003"


def name_of(result):
    return result["document"]["id"].rpartition("/inbox/")[2].removesuffix(".txt")


def act(celex):
    return f"<html><body><p>The {text_about(AIR, seed=celex)}.</p></body></html>"


class System(Installation):
    def __init__(self, version, folder, redis, cellar):
        eurlex = cellar.settings(feed=True, poll_seconds=0.5, retry_seconds=0.5)
        super().__init__(version, folder, SETTINGS | {"redis_url": redis.url, "eurlex": eurlex})
        self.redis, self.inbox, self.roles, self.ports = redis.client, self.home / "inbox", {}, {}
        self.first_message = len(messages(self.redis))

    def start_roles(self, *roles):
        for role in roles:
            self.ports[role] = free_port()
            self.roles[role] = self.start(*ROLES[role], metrics_port=self.ports[role])

    def put(self, name, subject=AIR, content=None):
        staged, path = self.folder / "staged", self.inbox / f"{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.write_text(f"The {text_about(subject, seed=name)}." if content is None else content)
        staged.replace(path)

    def published(self):
        return messages(self.redis, self.first_message)

    def wait_for_results(self, names, **fields):
        def awaited():
            return set(names) - {name_of(each) for each in self.published() if not lost(fields, each)}

        wait_for(lambda: not awaited(), what=lambda: f"{awaited()} {fields}\n{self.logs()}", interval=0.2)

    def settle(self):
        wait_for(lambda: not self.json_lines("status")[0]["unfinished"], what=self.logs, interval=1)

    def stored(self):
        return {path: path.read_bytes() for path in self.home.glob("results/*/*/*.json")}

    def reports(self):
        return {command: self.json_lines(*command.split()) for command in REPORTS}

    def queue_lengths(self):
        return {
            key.decode(): self.redis.llen(key) for key in self.redis.scan_iter("lexstream-*", _type="list")
        }

    def metric_pages(self):
        return [
            httpx.get(f"http://127.0.0.1:{port}/metrics", timeout=60).text for port in self.ports.values()
        ]


def work_under_the_release(old, cellar):
    old.script(RELEASED_WORK, "retrain_a_model", old.folder)
    for name in (*FINISHED, *REOPENED):
        old.put(name)
    old.put("laws/rejected", content="")
    cellar.publish(FETCHED, act(FETCHED))
    old.start_roles("prepare", "infer", "producer", "beat")
    old.wait_for_results([*FINISHED, *REOPENED, "laws/rejected", f"eurlex:{FETCHED}:en"])
    (old.inbox / "laws/withdrawn.txt").unlink()
    old.run("correct", "laws/corrected.txt", "04")
    old.wait_for_results(["laws/withdrawn"], type="withdrawn")
    old.wait_for_results(["laws/corrected"], cause="corrected")

    def has_every_reading():
        pages = old.metric_pages()
        readings = [
            line for page in pages for line in page.splitlines() if line.startswith("lexstream_reading_up")
        ]
        return all(line.endswith("1.0") for line in readings) and served_metrics(pages)

    old.settle()
    metrics = wait_for(has_every_reading, what=old.logs, interval=0.5)
    cellar.announce(PENDING)  # its text is not there yet
    bookmark = old.home / "cellar/bookmarks/feed.json"
    wait_for(
        lambda: len(json.loads(bookmark.read_text())["seen"]) == 2 and cellar.asked(PENDING), what=old.logs
    )
    old.roles["producer"].stop()
    return metrics


def leave_work_in_flight(old, cellar):
    for number, name in enumerate(NEW):
        old.put(name, (AIR, RAIL, VAT, FISH)[number % 4])
    old.put("laws/being-changed", VAT)
    (old.inbox / "laws/being-withdrawn.txt").unlink()
    cellar.hold(PENDING, act(PENDING))
    cellar.publish(UNSEEN, act(UNSEEN))
    return json.loads(old.script(RELEASED_WORK, "leave_work_in_flight", old.folder))


def take_over(new, released_metrics):
    seen = SimpleNamespace(reports=new.reports())
    # Without beat, whose sweep would send again what today's workers could not read.
    new.start_roles("prepare", "infer", "train")
    new.wait_for_results([*QUEUED, "laws/being-corrected"])
    wait_for(lambda: list(new.home.glob("retraining/eu-directory/**/*.json")), what=new.logs)
    new.start_roles("producer", "beat")
    new.wait_for_results([*NEW, *REOPENED, f"eurlex:{PENDING}:en", f"eurlex:{UNSEEN}:en"])
    new.settle()
    seen.published, seen.stored = new.published(), new.stored()
    (seen.starter,) = new.json_lines("models", "show", "eu-directory")

    def has_every_metric():
        seen.metrics = served_metrics(new.metric_pages())
        return not metric_breaks(released_metrics, seen.metrics)

    with suppress(TimeoutError):  # the test names what is missing
        wait_for(has_every_metric, 30, interval=0.5)
    seen.queues = new.queue_lengths()
    return seen


def replay(new):
    new.first_message = len(messages(new.redis))
    new.run("results", "replay")
    new.wait_for_results({name_of(json.loads(data)) for data in new.stored().values()})
    return new.published()


def roll_back_and_reclassify(new):
    """Returns the stored results afterwards."""
    new.roles["prepare"].stop()  # a running worker takes some seconds to see a rollback
    new.run("models", "rollback", "laws")
    new.start_roles("prepare")
    new.run("reclassify", "--model", "laws")
    new.wait_for_results(["laws/classified"], cause="reclassified")
    new.run("reclassify", "--model", "eu-directory")
    new.wait_for_results(["eu/classified"], cause="reclassified")
    new.settle()
    return by_name(map(json.loads, new.stored().values()))


def by_name(results):
    return {name_of(result): result for result in results}


@pytest.fixture(scope="module")
def story(released, today, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    with RedisServer(folder / "redis") as redis, CellarStandIn() as cellar:
        with System(released, folder, redis, cellar).running() as old:
            before = SimpleNamespace(metrics=work_under_the_release(old, cellar))
        before.chunks = leave_work_in_flight(old, cellar)
        before.queues, before.stored, before.reports = old.queue_lengths(), old.stored(), old.reports()
        before.classified = by_name(old.json_lines("classify", old.inbox, "--model", "laws", statuses=(1,)))
        before.published = old.published()
        cellar.requests.clear()

        with System(today, folder, redis, cellar).running() as new:
            after = take_over(new, before.metrics)
            after.replayed, after.reclassified = replay(new), roll_back_and_reclassify(new)
        after.fetches = {celex: cellar.asked(work_of(celex)) for celex in (FETCHED, PENDING, UNSEEN)}
    return before, after


@pytest.fixture
def before(story):
    return story[0]


@pytest.fixture
def after(story):
    return story[1]


def only_result(results, name):
    """Delivery is at least once, so a repeat under the same `event_id` is allowed."""
    (result,) = {each["event_id"]: each for each in results if name_of(each) == name}.values()
    return result


def test_the_release_left_work_at_every_stage(before):
    states = {(chunk["stage"], bool(chunk["holder"])) for chunk in before.chunks}
    assert states == {("prepare", False)} | {
        (stage, held) for stage in ("infer", "publish") for held in (False, True)
    }
    assert sum(before.queues.values()) == 1 + sum(not chunk["holder"] for chunk in before.chunks)
    assert {result["type"] for result in before.published} == {"classified", "rejected", "withdrawn"}


@pytest.mark.parametrize("name", NEW)
def test_a_document_in_flight_gets_one_result(before, after, name):
    result = only_result(after.published, name)
    assert (result["type"], result["cause"]) == ("classified", "new")
    assert result["document"]["sha256"] == before.classified[name]["document"]["sha256"]
    if name.startswith("laws/"):  # the built-in model may have a new version
        assert lost(before.classified[name]["model"], result["model"]) == []
        assert decision(result) == decision(before.classified[name])


def test_the_new_starter_takes_the_work_in_flight_and_stored_results_only_when_asked(before, after):
    released = only_result(before.published, "eu/classified")["model"]
    todays = after.reclassified["eu/classified"]["model"]
    assert todays["version"] == after.starter["version"] != released["version"]
    assert only_result(after.replayed, "eu/classified")["model"] == released
    for stage in ("prepared", "inferred"):
        assert only_result(after.published, f"eu/{stage}")["model"] == todays


def test_a_change_and_a_deletion_in_flight_supersede_the_released_results(before, after):
    changed, withdrawn = (
        only_result(after.published, f"laws/being-{what}") for what in ("changed", "withdrawn")
    )
    assert (changed["cause"], withdrawn["type"]) == ("changed", "withdrawn")
    assert decision(changed) == decision(before.classified["laws/being-changed"])
    for result in (changed, withdrawn):
        assert result["sequence"] > only_result(before.published, name_of(result))["sequence"]


def test_a_result_that_was_archived_but_not_announced_keeps_its_identity(before, after):
    archived = by_name(map(json.loads, before.stored.values()))["laws/unannounced"]
    assert lost(archived, only_result(after.published, "laws/unannounced")) == []


def test_every_queued_task_is_taken(before, after):
    assert not before.queues.keys() & after.queues.keys()
    assert [run["outcome"] for run in after.starter["runs"]] == ["skipped"]


def test_finished_results_are_neither_published_again_nor_changed(before, after):
    due = {*NEW, *REOPENED, f"eurlex:{PENDING}:en", f"eurlex:{UNSEEN}:en"}
    assert set(by_name(after.published)) == due
    finished = {path: data for path, data in before.stored.items() if name_of(json.loads(data)) not in due}
    assert set(by_name(map(json.loads, finished.values()))) == {
        *FINISHED,
        "laws/rejected",
        f"eurlex:{FETCHED}:en",
    }
    assert {path: after.stored.get(path) for path in finished} == finished
    for name, result in by_name(map(json.loads, finished.values())).items():
        assert lost(result, only_result(after.replayed, name)) == []


@pytest.mark.parametrize(("name", "label"), [("laws/corrected", "04"), ("laws/being-corrected", "09.30")])
def test_a_correction_stands_when_the_rest_is_reclassified(after, name, label):
    result = after.reclassified[name]
    assert (result["cause"], [each["id"] for each in result["labels"]]) == ("corrected", [label])


def test_a_rollback_follows_the_released_pointer(before, after):
    (previous,) = (each for each in before.reports["models list"] if each["state"] == "previous")
    assert after.reclassified["laws/classified"]["model"]["version"] == previous["version"]


@pytest.mark.parametrize("command", REPORTS)
def test_stored_records_open_whole(before, after, command):
    records = [each for each in before.reports[command] if each.get("name") != "eu-directory"]
    assert records
    for record in records:
        assert min((lost(record, each) for each in after.reports[command]), key=len) == []


def test_eurlex_goes_on_from_its_bookmark_and_its_pending_fetch(after):
    assert [celex for celex, requests in after.fetches.items() if requests] == [PENDING, UNSEEN]
    for celex in (PENDING, UNSEEN):
        result = only_result(after.published, f"eurlex:{celex}:en")
        assert (result["cause"], result["labels"][0]["path"]) == ("new", list(AIR))


def test_every_released_metric_is_served_with_its_labels(before, after):
    assert {"lexstream_feed_lag_seconds", "lexstream_retraining_outcome", "lexstream_top_labels_total"} < set(
        before.metrics
    )
    assert metric_breaks(before.metrics, after.metrics) == {}
