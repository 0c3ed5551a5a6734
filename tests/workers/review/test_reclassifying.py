"""Reclassifying, with the workers' stages run in process."""

import pytest

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.review.reclassifying import reclassify
from tests.support.acts import FRENCH
from tests.support.editing import corrected
from tests.support.retraining import MODEL, ROUTES, install, train_weak
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows, train_toy

TEXT = f"The {text_about(AIR)}."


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
