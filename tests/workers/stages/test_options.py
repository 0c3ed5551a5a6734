"""Label names and review goals on their way through the workers, on a real Redis."""

import json

import pytest
from pydantic import ValidationError

from lexstream.workers.review import reclassifying
from lexstream.workers.settings.work import Route
from tests.support.acts import AIR, FISH, FRENCH, OMNIBUS
from tests.support.toy_directory import toy_rows, train_toy
from tests.workers.stages.test_articles import PLAIN, corrected, reclassified


@pytest.fixture(autouse=True)
def no_wait_for_a_promotion(monkeypatch):
    monkeypatch.setattr(reclassifying, "POINTER_SECONDS", 0)


def test_labels_are_named_in_the_documents_language_or_a_chosen_one_and_keep_their_path(new_bench):
    german = PLAIN | {"prefix": "de/", "label_language": "DE", "articles": True}
    bench = new_bench(routes=[german, PLAIN | {"label_language": "document"}])
    (own,), (chosen,) = bench.put("fish", FRENCH), bench.put("de/act", OMNIBUS)
    assert (own["labels"][0]["path"][0], own["labels"][0]["names"][0]) == ("04 FISHERIES", "Pêche")
    assert own["ranking"][0][0]["names"] == ["Pêche"]
    assert ["Fischerei"] in [label["names"][:1] for each in chosen["segments"] for label in each["labels"]]
    assert (own["options"], chosen["options"]) == ({"label_language": "document"}, {"label_language": "de"})


def test_reclassifying_applies_new_options_once_and_takes_them_away(new_bench):
    bench = new_bench(routes=[PLAIN])
    (first,) = bench.put("act", FISH)
    strict = PLAIN | {"review_share": 1, "label_language": "fr"}
    (result,) = reclassified(bench, strict)
    assert (first["needs_review"], result["needs_review"]) == (False, True)
    assert reclassified(bench, strict) == []
    (last,) = reclassified(bench, PLAIN)
    first["arrival"]["repeated"] = True
    assert {key for key in last if last[key] != first.get(key)} == {"cause", "sequence", "event_id"}


def test_a_correction_is_named_too_and_is_never_flagged_or_published_twice(new_bench):
    route = PLAIN | {"review_share": 1, "label_language": "fr"}
    bench = new_bench(routes=[route])
    bench.put("act", AIR)
    (result,) = corrected(bench, "act", "09")
    assert (result["labels"][0]["names"], result["needs_review"]) == (["Fiscalité"], False)
    assert bench.put("act", AIR) == reclassified(bench, route) == []
    assert ["names" in json.dumps(result) for result in reclassified(bench, PLAIN)] == [False]


def test_no_goal_lets_off_topic_text_pass(new_bench):
    bench = new_bench(routes=[PLAIN | {"review_share": 0}])
    soup = "Heat the olive oil in a saucepan, fry the onion and garlic, and simmer with the tomatoes."
    assert [result["needs_review"] for result in bench.put("soup", soup)] == [True]


def test_a_model_without_an_estimate_says_that_it_cannot_follow_a_goal(new_bench, tmp_path):
    folder = train_toy(tmp_path / "small", toy_rows(train=5, validation=0)).folder
    (result,) = new_bench(routes=[{"models": [str(folder)], "review_target": 0.9}]).put("act", AIR)
    assert "review_goal_ignored" in [warning["code"] for warning in result["warnings"]]


def test_a_few_words_are_read_in_a_language_that_the_model_has(new_bench, tmp_path):
    folder = train_toy(tmp_path / "english").folder
    bench = new_bench(routes=[{"models": ["eu-directory", str(folder)]}])
    results = bench.put("title", "Ley de pesca")
    assert {result["model"]["name"]: result["document"]["language"] for result in results} == {
        "eu-directory": "es",
        "linear": "en",
    }


def test_the_commands_flags_outrank_the_routes(new_system):
    system = new_system(routes=[PLAIN | {"review_target": 0.99, "label_language": "fr"}])
    system.put("act", FISH)
    command = ("classify", system.id_of("act"))
    result = json.loads(system.run(*command, "--review-share", "5%", "--json").stdout)
    assert result["options"] == {"label_language": "fr", "review_share": 0.05}
    assert "Fischerei" in system.run(*command, "--label-language", "de").stdout
    assert "--review-target: '95' is not" in system.run(*command, "--review-target", "95", status=2).stderr


@pytest.mark.parametrize("typed", [0.95, "0.95", "95%", " 95 % ", "0,95"])
def test_a_share_may_be_typed_as_people_do(typed):
    assert Route(**PLAIN, review_target=typed).review_target == 0.95


@pytest.mark.parametrize(
    ("key", "typed", "cause"),
    [
        *(("review_share", typed, "not a share") for typed in (20, -0.1, "nan", True, "", "120%")),
        ("label_language", "no", "sv, or `document`"),
        ("label_languages", "fr", "Extra inputs"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(key, typed, cause):
    with pytest.raises(ValidationError, match=cause):
        Route(**PLAIN, **{key: typed})
