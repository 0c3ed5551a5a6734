"""A release stops with work in flight at every stage, and today's code takes over its Redis and store.

The story runs once for each release. Each test then holds one promise against what was seen.
"""

import json
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.release.compatibility import lost
from tests.release.manual import Manual
from tests.release.versions import FIRST_RELEASE, LAST_RELEASE, RELEASES, Installation, decision, messages
from tests.support.cellar import CellarStandIn, work_of
from tests.support.processes import free_port, wait_for
from tests.support.servers import RedisServer
from tests.support.toy_directory import AIR, text_about

SETTINGS = {
    "retraining": [{"model": "laws"}, {"model": "eu-directory"}],
    "listing": {"poll_seconds": 0.5, "settle_seconds": 0},
    "subscriptions": [{"name": "results"}, {"name": "paused"}],
    "work": {"lease_seconds": 1},  # so that those of the dead workers have run out
}
TODAYS_SETTINGS = {
    "subscriptions": [{"name": "results", "reasons": True}, {"name": "paused"}],  # as the changelog says
    "work": {"lease_seconds": 10},
}
ROLES = {
    "prepare": ["worker", "prepare", "--concurrency", "1"],
    "infer": ["worker", "infer"],
    "train": ["worker", "train"],
    "producer": ["producer"],
    "beat": ["beat"],
    "shadow": ["worker", "shadow"],
}
NEED_A_CARD = {f"lexstream_gpu_{name}" for name in ("memory_bytes", "capacity_bytes", "utilisation_ratio")}

# `released_work.py` names documents for their state at the upgrade.
FINISHED = ["laws/classified", "eu/classified", "laws/corrected", "laws/withdrawn", "laws/rejected"]
DECIDED = ["laws/approved", "laws/undone", "laws/outdated", "laws/purged"]  # by the last release only
REOPENED = ["laws/being-corrected", "laws/being-changed", "laws/being-withdrawn"]
STAGES = ("queued", "prepared", "inferred")
NEW = [name for stage in STAGES for name in (f"laws/{stage}", f"laws/{stage}-in-bulk", f"eu/{stage}")]
NEW += ["laws/waiting", "eu/waiting", "laws/leased", "laws/unannounced", "laws/unseen"]
FETCHED, PENDING, UNSEEN = "32026R0001", "32026R0002", "32026R0003"


def name_of(result):
    return result["document"]["id"].rpartition("/inbox/")[2].removesuffix(".txt")


def act(celex):
    return f"<html><body><p>The {text_about(AIR, seed=celex)}.</p></body></html>"


class System(Installation):
    def __init__(self, version, folder, redis, cellar, shadow):
        routes = [
            {"models": ["laws"], "prefix": "laws/"} | ({"shadow": str(shadow)} if shadow else {}),
            {"models": ["laws"], "sources": ["eurlex"]},
            {"models": ["eu-directory"], "prefix": "eu/"},
        ]
        eurlex = cellar.settings(feed=True, poll_seconds=0.5, retry_seconds=0.5)
        own = {"routes": routes, "redis_url": redis.url, "eurlex": eurlex}
        super().__init__(
            version, folder, SETTINGS | own | (TODAYS_SETTINGS if version.name == "today" else {})
        )
        self.redis, self.roles, self.ports = redis.client, {}, {}
        self.first_message = len(messages(self.redis))

    def start_roles(self, *roles):
        for role in roles:
            self.ports[role] = free_port()
            self.roles[role] = self.start(*ROLES[role], metrics_port=self.ports[role])

    def published(self):
        return messages(self.redis, self.first_message)

    def wait_for_results(self, names, **fields):
        def awaited():
            return set(names) - {name_of(each) for each in self.published() if not lost(fields, each)}

        wait_for(lambda: not awaited(), what=lambda: f"{awaited()} {fields}\n{self.logs()}", interval=0.2)

    def settle(self):
        wait_for(lambda: not self.redis.exists("lexstream:work"), what=self.logs)

    def stored(self):
        return {path: path.read_bytes() for path in self.home.glob("results/*/*/*.json")}

    def queue_lengths(self):
        queues = self.redis.scan_iter("lexstream-*", _type="list")
        return {key.decode(): self.redis.llen(key) for key in queues}

    def missing_metrics(self, promised):
        served = {}
        for port in self.ports.values():
            page = httpx.get(f"http://127.0.0.1:{port}/metrics", timeout=60).text
            for family in text_string_to_metric_families(page):
                served |= {sample.name: set(sample.labels) for sample in family.samples}
        return {name for name, labels in promised.items() if name not in served or labels - served[name]}


def report_commands(release, folder):
    """Those that show what a release has stored."""
    commands = ["dead-letters list", "models list", "models show laws", "eurlex pending"]
    if release == FIRST_RELEASE:
        return commands
    names = [*FINISHED, *DECIDED, "laws/being-corrected", "laws/being-approved"]
    commands += [f"{command} {name}.txt" for command in ("history", "results show") for name in names]
    commands.append(f"history {folder / 'former/laws/corrected.txt'}")
    commands.append(f"models diff laws {folder / 'weak'} --shadow --report {folder / 'diff.html'}")
    return commands


def work_under_the_release(old, cellar):
    cellar.publish(FETCHED, act(FETCHED))
    cellar.announce(PENDING)  # its text is not there yet
    old.script(Path(__file__).with_name("released_work.py"), old.version.name, old.folder)
    seen = SimpleNamespace(release=old.version.name, published=old.published(), stored=old.stored())
    seen.chunks, seen.queues = json.loads((old.folder / "chunks.json").read_text()), old.queue_lengths()

    classify = f"classify {old.home / 'inbox'} --model laws"
    seen.reports = old.reports([*report_commands(seen.release, old.folder), classify, "status"])
    seen.classified, (seen.status,) = by_name(seen.reports.pop(classify)), seen.reports.pop("status")
    seen.due = {*NEW, *REOPENED, f"eurlex:{PENDING}:en", f"eurlex:{UNSEEN}:en"}
    if seen.release == LAST_RELEASE:
        seen.due.add("laws/being-approved")

    cellar.hold(PENDING, act(PENDING))
    cellar.publish(UNSEEN, act(UNSEEN))
    cellar.requests.clear()
    return seen


def take_over(new, before):
    seen = SimpleNamespace(reports=new.reports([*before.reports, "status"]))
    (seen.status,) = seen.reports.pop("status")
    new.start_roles("prepare", "infer", "train", "producer", "beat")
    if before.release == LAST_RELEASE:
        new.start_roles("shadow")
        new.run("resume")
    new.wait_for_results(before.due)
    new.settle()
    wait_for(lambda: list(new.home.glob("retraining/eu-directory/**/*.json")), what=new.logs)
    seen.published, seen.stored, seen.queues = new.published(), new.stored(), new.queue_lengths()
    seen.logs, seen.blobs = (
        [process.output() for process in new.processes],
        new.redis.keys("lexstream:blob:*"),
    )
    seen.sent_to_paused = new.redis.xlen("lexstream.paused")
    (seen.starter,) = new.json_lines("models", "show", "eu-directory")
    return seen


def missing_metrics(new, promised):
    with suppress(TimeoutError):  # the test names what is missing
        wait_for(lambda: new.missing_metrics(promised) <= NEED_A_CARD, 30, interval=0.5)
    return new.missing_metrics(promised)


def replay(new):
    new.first_message = len(messages(new.redis))
    new.run("results", "replay", "--subscription", "results")
    new.wait_for_results({name_of(json.loads(data)) for data in new.stored().values()})
    return new.published()


def roll_back_and_reclassify(new):
    """Returns the stored results afterwards."""
    new.roles["prepare"].stop()  # a running worker takes some seconds to see a rollback
    new.run("models", "rollback", "laws")
    new.start_roles("prepare")
    new.run("reclassify")
    new.wait_for_results(["laws/classified", "eu/classified"], cause="reclassified")
    new.settle()
    return by_name(map(json.loads, new.stored().values()))


def by_name(results):
    return {name_of(result): result for result in results}


@pytest.fixture(scope="module", params=RELEASES)
def story(request, unpacked, today, tmp_path_factory):
    released, folder = unpacked(request.param), tmp_path_factory.mktemp("upgrade")
    shadow = folder / "weak" if released.name == LAST_RELEASE else None
    with RedisServer(folder / "redis") as redis, CellarStandIn() as cellar:
        before = work_under_the_release(System(released, folder, redis, cellar, shadow), cellar)
        with System(today, folder, redis, cellar, shadow).running() as new:
            after = take_over(new, before)
            if released.name == LAST_RELEASE:
                after.missing_metrics = missing_metrics(new, Manual(released.root).metrics())
            after.replayed, after.reclassified = replay(new), roll_back_and_reclassify(new)
        after.fetches = {celex: cellar.asked(work_of(celex)) for celex in (FETCHED, PENDING, UNSEEN)}
    return before, after


@pytest.fixture
def before(story):
    return story[0]


@pytest.fixture
def after(story):
    return story[1]


last_release_only = pytest.mark.parametrize("story", [LAST_RELEASE], indirect=True)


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
    assert changed["change"]["segments"] == []
    assert "no_earlier_text" in [warning["code"] for warning in changed["warnings"]]
    assert decision(changed) == decision(before.classified["laws/being-changed"])
    for result in (changed, withdrawn):
        assert result["sequence"] > only_result(before.published, name_of(result))["sequence"]


def test_a_result_that_was_archived_but_not_announced_keeps_its_identity(before, after):
    archived = by_name(map(json.loads, before.stored.values()))["laws/unannounced"]
    assert lost(archived, only_result(after.published, "laws/unannounced")) == []


def test_every_queued_task_is_taken(before, after):
    assert not before.queues.keys() & after.queues.keys()
    assert [run["outcome"] for run in after.starter["runs"]] == ["skipped"]


def test_the_released_messages_and_arrays_cost_no_crash_and_leave_nothing(after):
    assert [log for log in after.logs if "stage failed" in log or "Discarded" in log] == []
    assert after.blobs == []


def test_finished_results_are_neither_published_again_nor_changed(before, after):
    assert set(by_name(after.published)) == before.due
    finished = {
        path: data for path, data in before.stored.items() if name_of(json.loads(data)) not in before.due
    }
    assert set(by_name(map(json.loads, finished.values()))) >= {*FINISHED, f"eurlex:{FETCHED}:en"}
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


def test_stored_records_open_whole(before, after):
    for command, printed in before.reports.items():
        records = [
            {**each}
            for each in printed
            if each.get("name") not in ("eu-directory", "eurovoc", "greek-topics")
        ]
        assert records, command
        for record in records:
            record.pop("format_version", None)  # history is printed in today's format
            assert min((lost(record, each) for each in after.reports[command]), key=len) == [], command


@last_release_only
def test_the_release_left_every_kind_of_decision_and_shadow_records(before):
    entries = [
        each for command, printed in before.reports.items() for each in printed if "history" in command
    ]
    assert {each["action"] or each["kind"] for each in entries} == {
        "result",
        "correct",
        "approve",
        "undo",
        "purge",
    }
    (comparison,) = (printed[0] for command, printed in before.reports.items() if "--shadow" in command)
    assert comparison["documents"] > 0


@last_release_only
def test_signatures_stand_when_the_rest_is_reclassified(after):
    for name in ("laws/approved", "laws/being-approved"):
        assert lost({"state": "approved", "by": "ana"}, after.reclassified[name]["review"]) == []
    assert after.reclassified["laws/undone"]["review"] is None
    outdated = after.reclassified["laws/outdated"]
    assert (outdated["review"], outdated["earlier_review"]["by"]) == (None, "ben")


@last_release_only
def test_pauses_and_marked_uploads_hold(before, after):
    controls = {key: before.status[key] for key in ("paused", "backfills")}
    assert all([*controls["paused"].values(), controls["backfills"]])
    assert lost(controls, after.status) == []
    assert after.sent_to_paused == len(before.published)


def test_eurlex_goes_on_from_its_bookmark_and_its_pending_fetch(after):
    assert [celex for celex, requests in after.fetches.items() if requests] == [PENDING, UNSEEN]
    for celex in (PENDING, UNSEEN):
        result = only_result(after.published, f"eurlex:{celex}:en")
        assert (result["cause"], result["labels"][0]["path"]) == ("new", list(AIR))


@last_release_only
def test_every_metric_of_the_manual_is_served_with_its_labels(after):
    assert after.missing_metrics == NEED_A_CARD
