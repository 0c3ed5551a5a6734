"""What the stored versions of an act give later: its labels, timeline and redline, until they are removed."""

import json

import pytest

from lexstream.workers.archive.versions import TEXTS, Versions
from lexstream.workers.review.purging import Purger
from tests.support import acts
from tests.support.act_versions import (
    ACT,
    AMENDING,
    AMENDING_ACT,
    CITATION,
    FRENCH,
    NOTICE,
    version,
)
from tests.support.editing import corrected
from tests.support.news import ARTICLE_4, put, stored_words, told, wipe
from tests.support.serving import serving
from tests.support.versions import run


def test_only_replaced_texts_expire(bench):
    put(bench, "a", version(0))
    put(bench, "a", version(1))
    put(bench, "a", version(1) + "\n")
    put(bench, "b", acts.FISH)
    bench.system.delete("b")
    bench.sync()
    Versions(bench.services.archive, keep_days=1).remove_expired()
    assert b"ten days" in stored_words(bench)
    Versions(bench.services.archive, keep_days=0).remove_expired()
    assert b"ten days" not in stored_words(bench)
    assert acts.FISH[-20:].encode() not in stored_words(bench)
    assert told(put(bench, "a", version(2))) == ("changed", "amendment", [ARTICLE_4])


def test_a_purge_takes_a_document_out_of_its_acts_record(bench):
    services = bench.services
    put(bench, "a", version(0))
    put(bench, "a", version(2))
    put(bench, "kept", FRENCH)
    bench.system.delete("a")
    bench.sync()
    purger = Purger(services.intake, services.history, services.announcer)
    purger.purge(purger.find(bench.system.id_of("a"), ["eu-directory"]), "ana", None)
    assert [file.language for file in services.versions.files_of(ACT)] == ["fr"]
    assert b"air carrier" not in stored_words(bench)
    assert len(list(services.store.scan(TEXTS))) == 1


def test_an_acts_labels_are_found_by_its_id(bench):
    put(bench, "a", version(0))
    put(bench, "b", version(1))
    corrected(bench, "a", "09")
    found = bench.services.versions.results_of(ACT, ["eu-directory"])
    assert [label.id for label in found["eu-directory"].labels] == ["09"]
    assert bench.services.versions.results_of(AMENDING_ACT, ["eu-directory"]) == {}


def test_the_timeline_has_versions_copies_and_the_acts_that_changed_it(bench, redis, monkeypatch):
    for key, text in [("a", version(0)), ("fr", FRENCH), ("by", AMENDING), ("a", version(1)), ("z", NOTICE)]:
        put(bench, key, text)
    monkeypatch.chdir(bench.system.folder)
    timeline = json.loads(run("history", "Regulation (EU) No 2015/999", "--json").stdout)
    assert json.loads(run("history", "(EU) 2015/999", "--json").stdout) == timeline
    shown = {line.strip() for line in run("results", "--act", "(EU) 2015/999").stdout.splitlines()}
    assert {"amended: Article 2", "repealed", "a translation of a known act"} <= shown
    copies = [
        [(each["language"], each["kind"], each["is_current"]) for each in one["copies"]]
        for one in timeline["versions"]
    ]
    assert copies == [
        [("en", "first", False), ("fr", "translation", True)],
        [("en", "amendment", True)],
        [("en", "repeal", True)],
    ]
    changed_by = [(each["act"], each["type"], len(each["documents"])) for each in timeline["changed_by"]]
    assert changed_by == [(AMENDING_ACT, "amends", 1), ("32023R0777", "repeals", 0)]
    shown = run("history", ACT).stdout
    assert all(words in shown for words in (CITATION, "amended: Article 2", "Regulation (EU) 2019/555"))
    assert "classified (changed)" in run("history", "a").stdout
    redis.client.flushall()
    assert json.loads(run("history", ACT, "--json").stdout) == timeline
    bench.build()
    with serving(bench.services) as client:
        assert client.get("/v1/timeline", params={"act": CITATION}).json() == timeline
        assert client.get("/v1/timeline", params={"act": "32001L0001"}).status_code == 404
        assert client.get("/v1/timeline", params={"act": "the blue one"}).status_code == 400


def test_the_api_gives_the_redline_of_a_stored_change_while_the_earlier_text_is_kept(bench):
    put(bench, "a", version(0))
    asked = {"document": bench.system.id_of("a")}
    with serving(bench.services) as client:
        assert client.get("/v1/redline", params=asked).status_code == 404
        change = put(bench, "a", version(1))["change"]
        found = client.get("/v1/redline", params=asked).json()
        Versions(bench.services.archive, keep_days=0).remove_expired()
        expired = client.get("/v1/redline", params=asked).json()
    words = [(each["kind"], each["text"].strip()) for each in found["redline"][0]]
    assert {("deleted", "ten"), ("inserted", "five")} <= set(words)
    assert found["segments"] == expired["segments"] == change["segments"]
    assert (expired["redline"], expired["warnings"][0]["code"]) == ([], "no_earlier_text")


@pytest.mark.parametrize(
    ("copies", "is_wiped", "reads"), [(0, False, 0), (1, False, 1), (1, True, 1), (2, False, 3)]
)
def test_an_amended_acts_labels_cost_as_few_reads_as_can_be(
    bench, redis, monkeypatch, copies, is_wiped, reads
):
    for number in range(copies):
        put(bench, str(number), version(number))
    if is_wiped:
        wipe(bench, redis)
    store, keys = bench.services.store, []
    get = store.get
    monkeypatch.setattr(store, "get", lambda key, *limit: keys.append(key) or get(key, *limit))

    put(bench, "amending", AMENDING)

    assert sum(key.startswith(("versions/", "results/")) for key in keys) == reads
    (stored,) = bench.services.archive.current(bench.system.id_of("amending"), ["eu-directory"]).values()
    assert list(stored.changed_acts) == ([ACT] if copies else [])
