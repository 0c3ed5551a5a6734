"""A subscriber can tell news of an act from a copy, a translation and a late version."""

import gzip
import hashlib
import json

import pytest

from lexstream.pipelines.reading import read_document
from lexstream.schemas.work import ALL_MODELS
from lexstream.workers.archive.versions import Versions
from lexstream.workers.errors import StoreOutageError
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.stages import placing
from lexstream.workers.subscriptions.announcer import Announcer
from tests.pipelines.reading.builders import page, pdf
from tests.support import acts
from tests.support.act_versions import (
    ACT,
    AMENDING,
    AMENDING_ACT,
    FRENCH,
    NOTICE,
    version,
)
from tests.support.editing import corrected
from tests.support.environment import shared
from tests.support.news import ARTICLE_2, ARTICLE_4, put, stored_words, told, wipe
from tests.support.processes import wait_for
from tests.support.serving import serving


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def label_ids(result):
    return [label["id"] for label in result["labels"]]


def latest(bench):
    """By file name, once nothing is left to do."""
    wait_for(lambda: bench.sync() is None or not bench.services.ledger.count_unfinished())
    results = sorted(bench.system.received, key=lambda result: result["sequence"])
    return {result["document"]["id"].rpartition("/")[2]: result for result in results}


def test_a_subscriber_can_tell_each_step_of_an_acts_life_across_a_wiped_redis(new_bench, minio, redis):
    def real(day):
        return gzip.decompress(shared(f"data/versions/32003L0006_{day}_en.html.gz").read_bytes())

    bench, page_of_2008 = new_bench(minio=minio), real("2008-03-21")
    first = put(bench, "act.html", page_of_2008)
    assert told(first) == ("new", "first", None)

    saved = put(bench, "act.html", page_of_2008 + b"<!-- saved on Monday -->")
    assert told(saved) == ("reclassified", None, None)
    assert saved["arrival"]["sha256"] == first["document"]["sha256"] != saved["document"]["sha256"]
    assert wipe(bench, redis) == [saved]

    text = read_document(page_of_2008)
    lines = ["2003L0006 — EN — 21.03.2008 — 001.001", *text.text.splitlines()[:50]]
    printed = pdf(page("\n".join(line[:100].encode("cp1252", "ignore").decode("cp1252") for line in lines)))
    assert told(put(bench, "act.pdf", printed)) == ("new", "copy", None)
    french = FRENCH.replace("RÈGLEMENT (UE) 2015/999", "DIRECTIVE 2003/6/CE").replace(
        "4 mai 2015", "28 janvier 2003"
    )
    assert told(put(bench, "acte.txt", french)) == ("new", "translation", None)
    assert len(wipe(bench, redis)) == 3

    amended = put(bench, "act-2011.html", real("2011-01-04"))
    assert told(amended)[:2] == ("new", "amendment")
    assert {"1", "8", "14", "16"} <= {each["number"] for each in amended["change"]["segments"]}
    assert amended["change"]["previous_sha256"] == saved["document"]["sha256"]  # and not the PDF's
    assert amended["change"]["by"] == ["32010L0078"]
    assert amended in wipe(bench, redis)

    repealed = put(bench, "act-2011.html", real("2016-07-03"))
    assert (told(repealed), repealed["change"]["repealed"]) == (("changed", "repeal", []), True)
    assert label_ids(repealed) == label_ids(amended) != []
    assert repealed["document"]["published"] == amended["document"]["published"]
    assert {result["document"]["act"] for result in bench.system.received} == {"32003L0006"}


def test_a_change_is_against_the_documents_own_last_text(bench):
    put(bench, "a", version(0))
    amended = put(bench, "a", version(2))
    assert told(amended) == ("changed", "amendment", [ARTICLE_2, ARTICLE_4])
    assert amended["change"]["previous_sha256"] == sha256(version(0))
    assert amended["change"]["previous_version_date"] == "2015-05-04"
    edited = put(bench, "a", version(2).replace("every year", "every month"))
    assert told(edited) == ("changed", "amendment", [("3", "amended")])


def test_layout_is_no_change_and_metadata_is_no_amendment(bench):
    def sent(text, **metadata):
        return put(bench, "a", json.dumps({"text": text, "metadata": metadata}))

    sent(version(0), desk=1)
    assert told(sent(version(0).replace("shall ", "shall\n"), desk=1)) == ("reclassified", None, None)
    assert told(sent(version(0), desk=2)) == ("changed", None, None)


def test_an_older_version_is_no_news_under_any_name(bench):
    put(bench, "a", version(2))
    assert told(put(bench, "b", version(1))) == ("new", "older", None)
    assert told(put(bench, "a", version(0))) == ("changed", "older", None)
    assert told(put(bench, "a", version(2)))[1] == "copy"


def test_another_act_under_the_same_name_starts_afresh(bench):
    for text in (version(0), AMENDING, acts.FISH, acts.VAT):
        result = put(bench, "a", text)
        assert told(result)[1:] == ("first", None)
        assert result["arrival"]["replaces_another"] == (text != version(0))


def test_a_text_that_names_no_act_is_compared_too(bench):
    put(bench, "a", version(0).partition("2015\n")[2])
    result = put(bench, "a", version(1).partition("May 2015\n")[2])
    assert (result["document"]["act"], told(result)) == (None, ("changed", "amendment", [ARTICLE_2]))


def test_a_renamed_file_or_one_that_is_put_back_is_a_copy(bench):
    put(bench, "a", version(0))
    bench.system.delete("a")
    bench.sync()
    assert [told(put(bench, key, version(0))) for key in "ab"] == [("new", "copy", None)] * 2


def test_a_file_that_is_rejected_in_between_hides_no_change(bench):
    put(bench, "a", version(0))
    assert put(bench, "a", "")["type"] == "rejected"
    assert told(put(bench, "a", version(1))) == ("changed", "amendment", [ARTICLE_2])


def test_a_copy_that_no_model_takes_is_not_the_acts_first(new_bench):
    bench = new_bench(routes=[{"languages": ["en"], "models": ["eu-directory"]}])
    assert put(bench, "fr", FRENCH)["type"] == "rejected"
    assert told(put(bench, "en", version(0))) == ("new", "first", None)


def test_a_rejected_file_that_is_saved_again_is_not_changed(new_bench):
    bench = new_bench(routes=[{"languages": ["en"], "models": ["eu-directory"]}])
    results = [put(bench, "fr", text) for text in (FRENCH, FRENCH + "\n\n", FRENCH + "Et les filets.")]
    assert [(each["type"], each["cause"]) for each in results] == [
        ("rejected", cause) for cause in ("new", "reclassified", "changed")
    ]
    assert "wording" not in results[0]


def test_later_results_keep_the_change_and_do_not_report_it_anew(bench):
    put(bench, "a", version(0))
    amended = put(bench, "a", version(2))
    later = [put(bench, "a", version(2) + "\n\n"), *corrected(bench, "a", "09")]
    Versions(bench.services.archive, keep_days=0).remove_expired()
    later += corrected(bench, "a", "04")
    assert [result["cause"] for result in later] == ["reclassified", "corrected", "corrected"]
    for result in later:
        assert result["change"] == amended["change"]
        assert result["arrival"] == amended["arrival"] | {"repeated": True}


def test_each_model_reports_the_change(new_bench, second_model):
    bench = new_bench(routes=[{"models": ["eu-directory", second_model]}])
    bench.put("a", version(0))
    assert list(map(told, bench.put("a", version(1)))) == [("changed", "amendment", [ARTICLE_2])] * 2
    assert list(map(told, bench.put("a", version(1) + " "))) == [("reclassified", None, [ARTICLE_2])] * 2


IN_ORDER = {
    "0": ("first", None),
    "1": ("amendment", sha256(version(0))),
    "2": ("amendment", sha256(version(1))),
}


def lineage(results):
    return {
        name[-1]: (each["arrival"]["kind"], each["change"] and each["change"]["previous_sha256"])
        for name, each in results.items()
    }


def test_versions_in_one_chunk_are_taken_in_order_of_date(bench):
    for key, number in [("a2", 2), ("b0", 0), ("c1", 1)]:
        bench.system.put(key, version(number))
    assert lineage(latest(bench)) == IN_ORDER
    assert len(bench.system.received) == 3


@pytest.mark.parametrize("order", ["012", "021", "102", "120", "201", "210"])
def test_versions_on_several_workers_end_as_if_they_had_come_in_order(new_bench, order):
    bench = new_bench(work={"chunk_documents": 1})
    for number in order:
        bench.system.put(number, version(int(number)))
    bench.list()
    chunks = {chunk.ids[0][-1]: chunk for chunk in bench.queued()}
    for number in order:
        stage_runner(bench.services).run(chunks[number])
    assert lineage(latest(bench)) == IN_ORDER
    assert [told(result)[1] for result in bench.system.received].count("first") == 1


def test_a_worker_that_loses_the_race_for_a_record_starts_over(new_bench, monkeypatch):
    bench, save = new_bench(work={"chunk_documents": 1}), Versions.save
    put(bench, "0", version(0))
    for key in ("html", "pdf"):
        bench.system.put(key, version(1))
    bench.list()
    slow, quick = bench.queued()

    def overtaken(versions, records):
        monkeypatch.setattr(Versions, "save", save)
        stage_runner(bench.services).run(quick)
        return save(versions, records)

    monkeypatch.setattr(Versions, "save", overtaken)
    stage_runner(bench.services).run(slow)
    assert sorted(told(result)[1] for result in latest(bench).values()) == ["amendment", "copy", "first"]


@pytest.mark.parametrize("stage", ["infer", "publish"])
@pytest.mark.parametrize("key", ["a", "b"])
def test_a_second_attempt_reports_the_same(bench, redis, key, stage):
    put(bench, "a", version(0))
    bench.system.put(key, version(1))
    bench.list()
    bench.work(until=stage)
    assert told(wipe(bench, redis)[-1])[1:] == ("amendment", [ARTICLE_2])


def test_a_result_that_was_archived_but_not_announced_is_still_news(bench, monkeypatch):
    def fail(*_):
        monkeypatch.undo()
        raise StoreOutageError("It is down.")

    put(bench, "a", version(0))
    monkeypatch.setattr(Announcer, "announce", fail)
    assert bench.put("a", version(1)) == []
    assert told(latest(bench)["a"]) == ("changed", "amendment", [ARTICLE_2])


def test_a_version_that_was_never_published_is_not_compared_with(bench, redis):
    put(bench, "a", version(0))
    bench.system.put("a", version(1))
    bench.list()
    bench.work(until="publish")
    bench.system.put("a", version(2))
    assert told(wipe(bench, redis)[-1]) == ("changed", "amendment", [ARTICLE_2, ARTICLE_4])


def test_a_record_of_a_newer_format_holds_up_only_its_act(bench):
    put(bench, "a", version(0))
    (entry,) = bench.services.store.scan("versions/")
    bench.services.store.put(entry.key, b'{"format_version": 2}')
    bench.system.put("b", version(1))
    assert put(bench, "c", AMENDING)["document"]["act"] == AMENDING_ACT


def test_a_damaged_record_loses_no_change_that_was_published(bench):
    put(bench, "a", version(0))
    amended = put(bench, "a", version(1))
    (entry,) = bench.services.store.scan("versions/acts/")
    bench.services.store.put(entry.key, b"{")
    (result,) = corrected(bench, "a", "09")
    assert (result["change"], told(result)[1]) == (amended["change"], None)
    assert told(put(bench, "a", version(2))) == ("changed", "amendment", [ARTICLE_4])


def test_a_record_does_not_grow_without_end(bench, monkeypatch):
    monkeypatch.setattr(placing, "MOST_FILES", 3)
    for key in "abcde":
        put(bench, key, version(0))
    assert [file.document[-1] for file in bench.services.versions.files_of(ACT)] == ["a", "d", "e"]


@pytest.mark.parametrize("key", ["a", "notice"])
def test_a_repeal_notice_keeps_an_editors_labels_and_is_never_the_acts_text(bench, key):
    put(bench, "a", version(1))
    corrected(bench, "a", "09")
    notice = put(bench, key, NOTICE)
    assert (told(notice)[1:], notice["change"]["by"]) == (("repeal", []), ["32023R0777"])
    assert [(label["id"], label["evidence"]) for label in notice["labels"]] == [("09", [])]
    assert told(put(bench, key, NOTICE + "\n"))[:2] == ("reclassified", None)
    assert told(put(bench, "again", NOTICE))[1] == "copy"
    corrected(bench, key, "07")
    rows = [bench.services.store.get(entry.key).data for entry in bench.services.store.scan("training/")]
    assert not any(b"Repealed by" in each for each in [*rows, stored_words(bench)])
    with serving(bench.services) as client:
        shown = client.get("/v1/review", params={"document": bench.system.id_of(key)}).json()
    assert "five days" in shown["text"]["text"]


def test_a_notice_that_comes_first_is_labelled_by_its_title(bench):
    notice = put(bench, "notice", NOTICE)
    assert (told(notice), notice["change"]["repealed"]) == (("new", "repeal", []), True)
    assert {id_[:2] for id_ in label_ids(notice)} == {"07"}  # and not the fisheries of the repealing act
    assert told(put(bench, "a", version(1))) == ("new", "older", None)


def as_an_earlier_release_left_it(bench):
    store = bench.services.store
    store.map(store.delete, [entry.key for entry in store.scan("versions/")])
    for entry in list(store.scan("results/")):
        result = json.loads(store.get(entry.key).data)
        del result["arrival"], result["change"], result["document"]["act"], result["document"]["version_date"]
        store.put(entry.key, json.dumps(result).encode())


def test_the_first_change_to_a_document_without_a_stored_text_claims_no_articles(bench):
    put(bench, "a", version(0))
    put(bench, "b", version(0))
    as_an_earlier_release_left_it(bench)
    changed = put(bench, "a", version(1))
    assert told(changed) == ("changed", "amendment", [])
    assert "no_earlier_text" in [warning["code"] for warning in changed["warnings"]]
    assert told(put(bench, "a", version(2))) == ("changed", "amendment", [ARTICLE_4])
    assert put(bench, "b", AMENDING)["arrival"]["replaces_another"]


def test_reclassifying_stores_the_text_of_such_a_document_and_is_no_news(bench):
    put(bench, "a", version(0))
    as_an_earlier_release_left_it(bench)
    bench.touch("a", redo=[ALL_MODELS])
    assert bench.sync() == []
    assert told(put(bench, "a", version(1))) == ("changed", "amendment", [ARTICLE_2])
