"""Routes that go by jurisdiction, as the default ones do."""

import json
import re
import tomllib

import pytest
from pydantic import ValidationError

from lexstream.schemas.results import DocumentInfo
from lexstream.workers.review import reclassifying
from lexstream.workers.settings import Settings
from lexstream.workers.settings.work import Route
from tests.support.acts import AIR, EU_ACT_IN_GREEK, GREEK_LAW
from tests.support.editing import corrected, decide
from tests.support.environment import ROOT

EU_LABELS_FOR_ALL = [{"models": ["eu-directory"]}]
DEFAULT_ROUTES = Settings().model_dump(exclude_none=True)["routes"]
MOVED = [("eu-directory", "not_routed"), ("greek-topics", "classified")]


def outcomes(results):
    return sorted(
        (each["model"]["name"], (each["error"] or {"code": each["type"]})["code"]) for each in results
    )


def reclassified(bench, *models, **options):
    reclassifying.reclassify(bench.services.intake, bench.services.router, [], models, **options)
    return bench.sync()


def upgrade(bench):
    """The release had one default route, and stored no jurisdiction."""
    for path in (bench.system.folder / "home").glob("results/*/*/*.json"):
        stored = json.loads(path.read_bytes())
        stored["document"].pop("jurisdiction", None)
        path.write_text(json.dumps(stored))
    bench.system.configure(routes=DEFAULT_ROUTES)


@pytest.fixture
def before_upgrade(new_bench, monkeypatch):
    """A Greek law and an EU act in Greek, both with EU labels."""
    monkeypatch.setattr(reclassifying, "POINTER_SECONDS", 0)
    bench = new_bench(routes=EU_LABELS_FOR_ALL)
    bench.put("eu.txt", EU_ACT_IN_GREEK)
    assert outcomes(bench.put("law.json", json.dumps({"text": GREEK_LAW}))) == [
        ("eu-directory", "classified")
    ]
    return bench


def test_with_no_routes_greek_law_gets_greek_topics_and_all_else_the_directory(bench):
    assert outcomes(bench.put("law.txt", GREEK_LAW)) == [("greek-topics", "classified")]
    assert outcomes(bench.put("eu.txt", EU_ACT_IN_GREEK)) == [("eu-directory", "classified")]
    assert outcomes(bench.put("air.txt", AIR)) == [("eu-directory", "classified")]
    assert outcomes(bench.put("empty.txt", "")) == [("eu-directory", "empty")]
    decide(bench.system, "law.txt", "approve")
    (approved,) = bench.sync()
    assert (approved["model"]["name"], approved["document"]["jurisdiction"]) == ("greek-topics", "GR")


def test_the_manual_and_the_compose_stack_spell_out_the_default_routes():
    manual = (ROOT / "docs/classifying.md").read_text().partition("## Routes")[2]
    for text in (
        re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1],
        (ROOT / "deploy/lexstream.toml").read_text(),
    ):
        assert Settings.model_validate(tomllib.loads(text)).routes == Settings().routes


@pytest.mark.parametrize(
    ("conditions", "taken"),
    [
        ({}, "eu title greek german national unreadable"),
        ({"jurisdictions": ["eu"]}, "eu title"),
        ({"jurisdictions": ["gr", "De"]}, "greek german"),
        ({"jurisdictions": ["EL"]}, "greek"),
        ({"jurisdictions": ["EU"], "languages": ["el"]}, "eu"),
        ({"except_jurisdictions": ["GR"]}, "eu title german national unreadable"),
        ({"except_jurisdictions": ["EU"]}, "greek german national unreadable"),
    ],
)
def test_a_route_takes_the_jurisdictions_that_it_names(conditions, taken):
    documents = {
        "eu": DocumentInfo(id="", language="el", jurisdiction="EU"),
        "title": DocumentInfo(id="", language="en"),
        "greek": DocumentInfo(id="", language="el", jurisdiction="GR"),
        "german": DocumentInfo(id="", language="de", jurisdiction="DE"),
        "national": DocumentInfo(id="", language="el", jurisdiction="non-EU"),
        "unreadable": DocumentInfo(id=""),
    }
    route = Route(models=["laws"], **conditions)
    assert [
        name for name, document in documents.items() if route.takes("inbox", "", document)
    ] == taken.split()


@pytest.mark.parametrize(
    ("conditions", "complaint"),
    [
        ({"jurisdictions": ["Greece"]}, "'Greece' is neither EU nor a country"),
        ({"except_jurisdictions": ["EN"]}, "'EN' is neither EU nor a country"),
        ({"jurisdictions": ["GR"], "except_jurisdictions": ["EU"]}, "not both"),
    ],
)
def test_a_mistake_in_the_jurisdictions_is_named(conditions, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Route(models=["laws"], **conditions)


def test_a_model_is_opened_only_for_a_document_that_is_routed_to_it(new_system):
    system = new_system(routes=[DEFAULT_ROUTES[0], DEFAULT_ROUTES[1] | {"models": ["absent"]}])
    (system.folder / "air.txt").write_text(AIR)
    assert "07 TRANSPORT POLICY" in system.run("classify", "air.txt").stdout


@pytest.mark.parametrize("models", [[], ["eu-directory"], ["greek-topics"]])
@pytest.mark.parametrize("only_changed", [False, True])
def test_reclassify_moves_a_stored_greek_law_and_voids_its_eu_labels(before_upgrade, models, only_changed):
    bench = before_upgrade
    upgrade(bench)
    bench.touch("law.json")
    assert bench.sync() == []

    assert outcomes(reclassified(bench, *models, only_changed=only_changed)) == MOVED

    assert reclassified(bench) == [] and list(bench.services.dead_letters) == []
    assert decide(bench.system, "law.json", "approve").decision.model.name == "greek-topics"


def test_a_dry_run_foresees_the_move(before_upgrade):
    upgrade(before_upgrade)
    assert "Would publish 2 results" in before_upgrade.system.run("reclassify", "--dry-run").stdout


def test_a_changed_greek_law_moves_too(before_upgrade):
    upgrade(before_upgrade)
    assert outcomes(before_upgrade.put("law.json", GREEK_LAW + "Τέλος.")) == MOVED


def test_an_editors_eu_labels_stay_beside_the_greek_topics_until_they_are_undone(before_upgrade):
    bench = before_upgrade
    corrected(bench, "law.json", "15")
    upgrade(bench)

    assert outcomes(reclassified(bench)) == [("greek-topics", "classified")]
    retitled = bench.put("law.json", json.dumps({"title": "Δάση", "text": GREEK_LAW}))
    (decided,) = [each for each in retitled if each["model"]["name"] == "eu-directory"]
    assert ([label["id"] for label in decided["labels"]], decided["review"]["by"]) == (["15"], "ana")
    assert reclassified(bench) == []

    decide(bench.system, "law.json", "undo", model="eu-directory")
    assert outcomes(bench.sync()) == [("eu-directory", "not_routed")]


def test_reclassify_leaves_the_results_of_a_model_that_no_route_names_any_more(before_upgrade):
    before_upgrade.system.configure(routes=DEFAULT_ROUTES[1:])
    assert outcomes(reclassified(before_upgrade)) == [("greek-topics", "classified")]
