"""Editors' decisions and the history, with the workers' stages run in process."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.work import ALL_MODELS
from lexstream.workers.decisions.deciding import ConflictError, OutdatedError
from lexstream.workers.decisions.first_release import Correction, correction_key
from lexstream.workers.decisions.training_rows import DecidedRow, row_key
from lexstream.workers.decisions.views import Revision
from lexstream.workers.retraining.data import Snapshot
from tests.support.editing import corrected, decide
from tests.support.retraining import MODEL, install, put_rows, retrain_in_process
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows

TEXT = f"The {text_about(AIR)}."


def as_json(text=TEXT, **metadata):
    return json.dumps({"text": text, "metadata": metadata})


def said(results):
    """Cause, signature and labels of the only result."""
    (result,) = results
    review = result["review"] and f"{result['review']['state']} by {result['review']['by']}"
    return (result["cause"], review, *(label["id"] for label in result["labels"]))


def decided(bench, key, action, *labels, **request):
    decide(bench.system, key, action, *labels, **request)
    return said(bench.sync())


def trained_on(bench):
    folder = bench.system.folder / f"snapshot-{time.time_ns()}"
    recipe = bench.services.models.current(MODEL).bundle.recipe
    return [(row.text, *row.labels) for row in Snapshot(bench.services.store, MODEL, folder).rows(recipe)]


def history(bench, key):
    entries = bench.services.history.of(bench.system.id_of(key), [MODEL])
    return [(e.action or e.cause or e.kind, e.by, *(label.id for label in e.labels)) for e in entries]


def wipe_redis(bench, redis):
    redis.client.flushall()
    bench.build()
    bench.catch_up()


def test_a_decision_outlives_all_but_a_change_of_text_and_the_history_shows_it(
    new_bench, redis, minio, weak, better
):
    bench = new_bench(minio=minio)
    assert said(bench.put("a.json", as_json(desk=1))) == ("new", None, "07.20")
    assert decided(bench, "a.json", "correct", "09.30", reason="Tax") == (
        "corrected",
        "corrected by ana",
        "09.30",
    )
    (edited,) = bench.put("a.json", as_json(desk=2))
    assert (said([edited]), edited["document"]["metadata"]) == (
        ("changed", "corrected by ana", "09.30"),
        {"desk": 2},
    )

    wipe_redis(bench, redis)
    assert bench.sync() == [edited]
    install(bench.services, better)
    bench.touch("a.json", redo=[ALL_MODELS])
    assert bench.sync() == []

    old_id = edited["document"]["id"]
    old_store, bench.system.bucket = bench.services.store, minio.new_bucket()
    bench.system.configure(store=f"s3://{bench.system.bucket}")
    for entry in old_store.scan():
        bench.services.store.put(entry.key, old_store.get(entry.key).data)
    bench.reconcile()
    (moved,) = bench.sync()
    assert (said([moved]), moved["document"]["id"]) == (
        ("new", "corrected by ana", "09.30"),
        bench.system.id_of("a.json"),
    )
    assert moved["model"]["version"] == weak.manifest.version
    assert {result.review.reason for _, result in bench.services.archive.scan() if result.review} == {"Tax"}

    assert decided(bench, "a.json", "undo", by="bo") == ("reclassified", None, "07.40")
    assert decided(bench, "a.json", "approve", by="bo") == ("corrected", "approved by bo", "07.40")
    assert bench.system.received[-1]["model"]["version"] == better.manifest.version
    assert history(bench, "a.json") == [
        ("new", None, "07.20"),
        ("correct", "ana", "09.30"),
        ("corrected", "ana", "09.30"),
        ("changed", "ana", "09.30"),
        ("new", "ana", "09.30"),
        ("undo", "bo"),
        ("reclassified", None, "07.40"),
        ("approve", "bo", "07.40"),
        ("corrected", "bo", "07.40"),
    ]
    printed = bench.system.run("history", old_id, "--json").stdout.splitlines()
    assert [json.loads(line)["sha256"] for line in printed[3:]] == [moved["document"]["sha256"]] * 6


def test_a_decision_is_signed_with_the_version_that_was_reviewed(bench, weak, better):
    (first,) = bench.put("a.txt", TEXT)
    install(bench.services, better)
    (result,) = corrected(bench, "a.txt", "04")
    assert result["model"]["version"] == result["review"]["model_version"] == weak.manifest.version
    assert (result["ranking"], result["needs_review"]) == (first["ranking"], False)


def test_a_label_that_stays_keeps_its_evidence(bench):
    (first,) = bench.put("a.txt", TEXT)
    decide(bench.system, "a.txt", "approve")
    assert bench.sync()[0]["labels"] == first["labels"] and first["labels"][0]["evidence"]
    kept, added = corrected(bench, "a.txt", add=["VAT"])[0]["labels"]
    assert (kept["evidence"], added["evidence"], added["path_ids"]) == (
        first["labels"][0]["evidence"],
        [],
        ["09", "09.30"],
    )
    assert decided(bench, "a.txt", "correct", remove=["transport"])[2:] == ("09.30",)
    assert decided(bench, "a.txt", "correct")[2:] == ()


def test_a_changed_text_shows_the_earlier_decision_and_asks_for_review(bench):
    bench.put("a.txt", TEXT)
    corrected(bench, "a.txt", "04")
    (changed,) = bench.put("a.txt", f"{TEXT} Amended.")
    assert (said([changed]), changed["needs_review"]) == (("changed", "corrected by ana", "04"), True)
    assert changed["review"]["carried_over"]
    assert (changed["earlier_review"]["by"], changed["earlier_review"]["labels"][0]["id"]) == ("ana", "04")
    bench.touch("a.txt")
    assert bench.sync() == []
    assert said(bench.put("a.txt", TEXT)) == ("changed", "corrected by ana", "04")


@pytest.mark.parametrize(
    "titled",
    [
        lambda title: json.dumps({"title": title, "text": TEXT}),
        lambda title: f"<html><head><title>{title}</title></head><body><p>{TEXT}</p></body></html>",
    ],
)
def test_a_decision_outlives_a_change_of_the_title_property(bench, titled):
    (first,) = bench.put("a", titled("An act about flihgts"))
    decided(bench, "a", "approve")
    (retitled,) = bench.put("a", titled("The act about all flights"))
    assert (said([retitled]), retitled["needs_review"]) == (("changed", "approved by ana", "07.20"), False)
    assert retitled["review"]["carried_over"] and first["labels"][0]["evidence"]
    passage = retitled["labels"][0]["evidence"][0]
    assert f"The act about all flights\n{TEXT}"[passage["start"] : passage["end"]] == passage["text"]

    decided(bench, "a", "correct", "04", by="bo")
    assert said(bench.put("a", titled("An act about flihgts")))[1:] == ("corrected by bo", "04")
    assert said(bench.put("a", titled("")))[1:] == ("corrected by bo", "04")
    assert decided(bench, "a", "undo", by="bo") == ("reclassified", "approved by ana", "07.20")


def test_a_title_that_is_most_of_the_text_is_no_mere_property(bench):
    bench.put("a.json", json.dumps({"title": TEXT, "text": "See the annex."}))
    corrected(bench, "a.json", "04")
    (changed,) = bench.put(
        "a.json", json.dumps({"title": f"The {text_about(VAT)}.", "text": "See the annex."})
    )
    assert (changed["needs_review"], changed["earlier_review"]["by"]) == (True, "ana")


def test_a_model_named_with_a_version_means_the_version_of_the_result(bench, weak, better):
    bench.put("a.txt", TEXT)
    install(bench.services, better)
    with pytest.raises(OutdatedError, match=f"is from {MODEL}@{weak.manifest.version}"):
        decide(bench.system, "a.txt", "approve", model=f"{MODEL}@{better.manifest.version}")
    assert decided(bench, "a.txt", "correct", "04", model=f"{MODEL}@{weak.manifest.version}")[2:] == ("04",)


def test_a_setting_carries_a_decision_over_to_a_changed_text(new_bench):
    bench = new_bench(decisions={"carry_over": True})
    bench.put("a.txt", TEXT)
    corrected(bench, "a.txt", "04")
    (changed,) = bench.put("a.txt", f"The {text_about(VAT)}.")
    assert said([changed]) == ("changed", "corrected by ana", "04")
    assert (changed["review"]["carried_over"], changed["ranking"][0][0]["id"]) == (True, "09")
    bench.touch("a.txt")
    assert bench.sync() == []
    assert decided(bench, "a.txt", "approve", by="bo") == ("corrected", "approved by bo", "04")


@pytest.mark.parametrize("again_as", ["a.txt", "renamed/b.txt"])
def test_a_decision_returns_with_its_text(bench, again_as):
    bench.put("a.txt", TEXT)
    corrected(bench, "a.txt", "04")
    bench.system.delete("a.txt")
    bench.sync()
    results = bench.put(again_as, TEXT)
    while bench.services.ledger.is_in_flight(bench.system.id_of(again_as)):
        results += bench.sync()
    assert said(results) == ("new", "corrected by ana", "04")
    assert decided(bench, again_as, "undo") == ("reclassified", None, "07.20")
    assert trained_on(bench) == []


def test_decisions_feed_training_and_undo_takes_them_out_one_by_one(bench):
    bench.put("a.txt", TEXT)
    decided(bench, "a.txt", "approve")
    assert trained_on(bench) == [(TEXT, RAIL)]
    decided(bench, "a.txt", "correct", "04")
    assert trained_on(bench) == [(TEXT, FISH)]
    assert decided(bench, "a.txt", "undo") == ("reclassified", "approved by ana", "07.20")
    assert trained_on(bench) == [(TEXT, RAIL)]
    bench.system.delete("a.txt")
    bench.sync()
    decide(bench.system, "a.txt", "undo")
    assert trained_on(bench) == bench.sync() == []


def test_a_retraining_uses_the_decided_text(bench):
    bench.put("a.txt", TEXT)
    corrected(bench, "a.txt", "07.40")
    put_rows(bench.services, rows := toy_rows())
    version = retrain_in_process(bench.services).gate.candidate.version
    assert len({*bench.services.registry.manifest(MODEL, version).trained_on} - {row.id for row in rows}) == 1


@pytest.mark.parametrize(
    "unusable", ["Bu yönetmelik, hava yolu ile seyahat eden yolcuların haklarını düzenler.", b"\0\1\2" * 100]
)
def test_a_rejected_document_can_be_corrected_but_not_approved_or_trained_on(bench, unusable):
    bench.put("a.txt", unusable)
    with pytest.raises(LexstreamError, match="no labels to approve"):
        decide(bench.system, "a.txt", "approve")
    assert decided(bench, "a.txt", "correct", "04") == ("corrected", "corrected by ana", "04")
    assert trained_on(bench) == list(bench.services.dead_letters) == []
    decide(bench.system, "a.txt", "undo")
    assert [result["type"] for result in bench.sync()] == ["rejected"]


def test_of_editors_who_decide_at_once_one_wins_and_none_is_lost(bench):
    bench.put("a.txt", TEXT)
    choices = {"ana": "04", "bo": "09.30", "cy": "09.40", "di": "07.40"}

    def attempt(editor):
        try:
            return decide(bench.system, "a.txt", "correct", choices[editor], by=editor).decision.by
        except ConflictError as conflict:
            return f"told of {conflict.other.by}"

    with ThreadPoolExecutor() as pool:
        winner, *told = sorted(pool.map(attempt, choices), key=len)
    assert told == [f"told of {winner}"] * 3
    assert {entry[1:] for entry in history(bench, "a.txt")[1:]} == set(choices.items())
    loser = min(choices.keys() - {winner})
    assert attempt(loser) == loser  # having been told
    assert said(bench.sync()) == ("corrected", f"corrected by {loser}", choices[loser])


def test_a_decision_on_what_is_no_longer_there_is_refused(bench, better):
    bench.put("a.txt", TEXT)
    seen = Revision.of_result(bench.services.archive.current(bench.system.id_of("a.txt"), [MODEL])[MODEL])
    install(bench.services, better)
    bench.touch("a.txt", redo=[ALL_MODELS])
    bench.sync()
    with pytest.raises(OutdatedError, match="other labels"):
        decide(bench.system, "a.txt", "approve", seen=seen)
    bench.put("a.txt", f"{TEXT} Amended.")
    with pytest.raises(OutdatedError, match="has changed"):
        decide(bench.system, "a.txt", "approve", seen=seen)


def test_a_repeated_decision_changes_nothing(bench):
    bench.put("a.txt", TEXT)
    corrected(bench, "a.txt", "09.30", "04")
    assert corrected(bench, "a.txt", "04", "09.30") == []
    assert len(history(bench, "a.txt")) == 3


def test_a_decision_made_while_redis_is_down_is_published_when_it_is_back(bench, redis):
    bench.put("a.txt", TEXT)
    redis.kill()
    assert "when it is back" in bench.system.run("correct", "a.txt", "04", "--by", "ana").stdout
    redis.start()
    bench.services.decider.forwarder.forward_pending()
    assert said(bench.sync()) == ("corrected", "corrected by ana", "04")
    assert list(bench.services.decisions.pending()) == []


def test_a_label_may_be_typed_as_its_id_name_or_path(bench):
    bench.put("a.txt", TEXT)
    spellings = ["07.40", " air ", "07.40 Air", "07 transport>07.40 AIR", "07", "7.4", "7,4"]
    assert decided(bench, "a.txt", "correct", *spellings)[2:] == ("07.40",)


def test_a_decision_that_cannot_be_right_is_explained_and_stores_nothing(bench):
    def refused(message, key, action, *labels, **request):
        with pytest.raises(LexstreamError, match=message):
            decide(bench.system, key, action, *labels, **request)

    bench.put("a.txt", TEXT)
    refused(r"(?s)no label 'Fishery'.*04  04 Fisheries", "a.txt", "correct", "07.40", "Fishery")
    refused("not among the labels", "a.txt", "correct", remove=["04"])
    refused("no decision to undo", "a.txt", "undo")
    refused("needs a name", "a.txt", "approve", by=" ")
    refused("has no result", "b.txt", "approve")
    refused("No route has the model other", "a.txt", "approve", model="other")
    bench.system.put("a.txt", text_about(VAT))
    refused("has changed", "a.txt", "correct", "04")
    assert [*bench.services.store.scan("decisions/"), *bench.services.store.scan("training/")] == []


def test_a_correction_of_the_first_release_becomes_a_decision(bench):
    (result,) = bench.put("a.json", as_json(desk=1))
    document, store = result["document"], bench.services.store
    label = {"id": "04", "path": FISH, "score": 1}
    correction = Correction(
        document_id=document["id"], sha256=document["sha256"], model=MODEL, labels=[label]
    )
    store.put(correction_key(document["id"], MODEL), correction.model_dump_json().encode())
    store.put(
        row_key(MODEL, document["id"]),
        DecidedRow(language="en", text=TEXT, labels=[FISH]).model_dump_json().encode(),
    )
    bench.reconcile()
    assert said(bench.put("a.json", as_json(desk=2))) == ("corrected", "corrected by unknown", "04")
    assert (trained_on(bench), list(store.scan("corrections/"))) == ([(TEXT, FISH)], [])
    assert decided(bench, "a.json", "undo") == ("reclassified", None, "07.20")
    assert trained_on(bench) == []


def test_replaced_results_expire_but_decisions_do_not(new_bench):
    bench = new_bench(history={"keep_days": 30})
    bench.put("a.txt", TEXT)
    corrected(bench, "a.txt", "04")
    bench.services.history.remove_expired()
    assert len(history(bench, "a.txt")) == 3
    bench.system.configure(history={"keep_days": 1e-9})
    bench.services.history.remove_expired()
    assert history(bench, "a.txt") == [("correct", "ana", "04"), ("corrected", "ana", "04")]


def test_the_commands_sign_and_show_a_decision(bench):
    bench.put("a.txt", TEXT)
    bench.system.env["LOGNAME"] = "cy"
    assert (
        "04 Fisheries" in bench.system.run("correct", "a.txt", "--add", "04", "--reason", "Cod\x1b[2J").stdout
    )
    assert (
        "cy corrected it to 07.20, 04" in bench.system.run("approve", "a.txt", "--by", "bo", status=1).stderr
    )
    bench.sync()
    assert "corrected by cy: Cod\ufffd[2J" in bench.system.run("results", "show", "a.txt").stdout
    assert "refused since another came first" in bench.system.run("history", "a.txt").stdout
