"""Corrections and reclassifying, with the workers' stages run in process."""

import pytest

from pipelines.errors import LexstreamError
from tests.support.acts import FRENCH
from tests.support.bench import Bench
from tests.support.retraining import MODEL, ROUTES, install, put_rows, retrain_in_process, train_weak
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows, train_toy
from workers.errors import LedgerLostError
from workers.retraining.data import Snapshot
from workers.review import reclassifying
from workers.review.correcting import Corrector
from workers.review.reclassifying import reclassify
from workers.serving import loaded_models

TEXT = f"The {text_about(AIR)}."


def corrector(services):
    limits = services.settings.limits
    return Corrector(services.intake, services.router, services.archive, services.corrections, limits)


@pytest.fixture
def bench(new_system, redis, weak, monkeypatch):
    for module in (loaded_models, reclassifying):
        monkeypatch.setattr(module, "POINTER_SECONDS", 0.05)
    system = new_system(redis=redis, routes=ROUTES)
    install(system.services, weak)
    return Bench(system)


@pytest.fixture(scope="module")
def better(tmp_path_factory):
    return train_toy(tmp_path_factory.mktemp("better") / "bundle", name=MODEL)


def corrected(bench, key, *labels, model=None):
    corrector(bench.services).correct(bench.system.id_of(key), labels, model)
    return bench.sync()


def reclassified(bench, *keys, models=(), prefix=""):
    reclassify(
        bench.services.intake,
        bench.services.router,
        [bench.system.id_of(key) for key in keys],
        models,
        prefix,
    )
    return bench.sync()


def summary(results):
    return sorted((result["cause"], *(label["id"] for label in result["labels"])) for result in results)


def training_rows(bench, folder):
    return Snapshot(bench.services.store, MODEL, folder).rows(
        bench.services.models.current(MODEL).bundle.recipe
    )


def test_a_correction_is_published_and_holds_until_the_document_changes(bench, better, redis):
    assert summary(bench.put("a.txt", TEXT)) == [("new", "07.20")]
    (result,) = corrected(bench, "a.txt", "09.30", "04")
    assert summary([result]) == [("corrected", "09.30", "04")]
    assert (result["labels"][0]["path_ids"], result["needs_review"]) == (["09", "09.30"], False)
    assert corrected(bench, "a.txt", "09.30", "04") == []

    install(bench.services, better)
    assert reclassified(bench) == []
    redis.client.flushall()
    bench.build()
    bench.catch_up()
    assert [*bench.sync(), *reclassified(bench)] == [result]

    for text in (f"{TEXT} Amended.", TEXT):
        assert summary(bench.put("a.txt", text)) == [("changed", "07.40")]
    assert reclassified(bench) == []


def test_the_latest_correction_of_a_document_joins_the_next_training(bench, weak, tmp_path):
    bench.put("a.txt", TEXT)
    corrected(bench, "a.txt", "09.30")
    assert summary(corrected(bench, "a.txt", "07.40")) == [("corrected", "07.40")]
    (row,) = training_rows(bench, tmp_path / "copy")
    assert (row.text, row.labels) == (TEXT, [AIR])

    put_rows(bench.services, toy_rows())
    version = retrain_in_process(bench.services).gate.candidate.version
    assert row.id in bench.services.registry.manifest(MODEL, version).trained_on


@pytest.mark.parametrize("unusable", [FRENCH, b"\0\1\2" * 100])
def test_a_rejected_document_can_be_corrected_but_is_not_trained_on(bench, tmp_path, unusable):
    bench.put("a.txt", unusable)
    assert summary(corrected(bench, "a.txt", "04")) == [("corrected", "04")]
    assert training_rows(bench, tmp_path / "copy") == list(bench.services.dead_letters) == []


def test_a_label_may_be_typed_as_its_id_name_or_path(bench):
    bench.put("a.txt", TEXT)
    spellings = ["07.40", " air ", "07.40 Air", "07 transport>07.40 AIR", "07"]
    correction = corrector(bench.services).correct(bench.system.id_of("a.txt"), spellings, None)
    assert [label.id for label in correction.labels] == ["07.40"]


def test_a_correction_that_cannot_be_right_is_explained_and_stores_nothing(bench, redis):
    def refused(message, key, *labels, model=None, error=LexstreamError):
        with pytest.raises(error, match=message):
            corrected(bench, key, *labels, model=model)

    bench.put("a.txt", TEXT)
    refused(r"(?s)no label 'Fishery'.*04  04 Fisheries", "a.txt", "07.40", "Fishery")
    refused("has no result", "b.txt", "04")
    refused("No route has the model other", "a.txt", "04", model="other")
    bench.system.put("a.txt", text_about(VAT))
    refused("has changed", "a.txt", "04")
    bench.sync()
    redis.client.flushall()
    refused("not built", "a.txt", "04", error=LedgerLostError)
    assert [*bench.services.store.scan("corrections/"), *bench.services.store.scan("training/")] == []


def test_with_several_models_each_is_corrected_and_reclassified_alone(bench, better, tmp_path):
    install(bench.services, train_weak(tmp_path / "other", name="other"))
    bench.system.configure(routes=[{"models": [MODEL, "other"]}])
    bench.put("a.txt", TEXT)
    install(bench.services, better)
    assert reclassified(bench, models=["other"]) == []
    with pytest.raises(LexstreamError, match="Choose with --model"):
        corrected(bench, "a.txt", "04")
    assert [result["model"]["name"] for result in corrected(bench, "a.txt", "04", model="other")] == ["other"]
    assert summary(reclassified(bench)) == [("reclassified", "07.40")]


def test_reclassify_redoes_what_an_older_version_classified_and_only_once(bench, better):
    for key, path in {"old/air.txt": AIR, "old/rail.txt": RAIL, "fish.txt": FISH, "vat.txt": VAT}.items():
        bench.put(key, f"The {text_about(path)}.")
    install(bench.services, better)
    assert summary(reclassified(bench, prefix="old/a")) == [("reclassified", "07.40")]
    assert summary(reclassified(bench, "vat.txt")) == [("reclassified", "09.30")]
    assert summary(reclassified(bench)) == [("reclassified", "04"), ("reclassified", "07.20")]
    assert reclassified(bench) == []
    with pytest.raises(LexstreamError, match="no document"):
        reclassified(bench, "misspelt.txt")


def test_reclassify_takes_the_lane_behind_live_traffic(bench):
    bench.put("old.txt", TEXT)
    bench.system.put("new.txt", TEXT)
    assert reclassify(bench.services.intake, bench.services.router, [], []) == 1
    bench.list()
    lanes = {chunk.lane: chunk.ids for chunk in bench.queued()}
    assert lanes == {"backfill": [bench.system.id_of("old.txt")], "live": [bench.system.id_of("new.txt")]}


@pytest.mark.parametrize("code", ["not_routed", "unsupported_language"])
def test_reclassify_includes_what_was_rejected_before_a_model_for_it_existed(bench, tmp_path, code):
    bench.system.configure(routes=[{"models": [MODEL], "languages": ["en"] if code == "not_routed" else []}])
    assert bench.put("peche.txt", FRENCH)[0]["error"]["code"] == code
    french = [row.model_copy(update={"language": "fr"}) for row in toy_rows()]
    install(bench.services, train_toy(tmp_path / "french", french, name=MODEL))
    bench.system.configure(routes=ROUTES)
    (result,) = reclassified(bench, models=[MODEL])
    assert (result["type"], result["cause"]) == ("classified", "reclassified")
    assert list(bench.services.dead_letters) == []
