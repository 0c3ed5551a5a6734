"""Whose label a filter names, and what a promotion may do to it."""

import pytest

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.results import DocumentInfo, Label, ModelInfo, Result
from lexstream.workers.errors import SettingsError
from lexstream.workers.runtime.process import check_models
from lexstream.workers.services import Services
from lexstream.workers.serving import loaded_models
from lexstream.workers.settings import Settings
from tests.support.retraining import MODEL, ROUTES, install
from tests.support.toy_directory import AIR, FISH, RAIL, toy_rows, train_toy
from tests.support.versions import as_version, run

BUILT_IN = ["eu-directory", "greek-topics", "eurovoc"]


def subscriptions_of(tmp_path, wanted, models=BUILT_IN):
    routes, subscriptions = [{"models": models}], [{"name": "some", "filter": wanted}]
    return Services(Settings(home=tmp_path, routes=routes, subscriptions=subscriptions)).subscriptions


def result_with(model, *path_ids, name="…"):
    return Result(
        type="classified",
        cause="new",
        event_id="",
        sequence=1,
        document=DocumentInfo(id=""),
        model=ModelInfo(name=model, version="1"),
        labels=[Label(id=path_ids[-1], path=[name] * len(path_ids), path_ids=path_ids, score=1)],
    )


@pytest.mark.parametrize(
    ("wanted", "matched"),
    [
        ({"labels": ["15"]}, ["eu-directory"]),
        ({"labels": ["greek-topics:15"]}, ["greek-topics"]),
        ({"labels": ["15"], "models": ["eurovoc"]}, ["eurovoc"]),
        ({"labels": ["15"], "models": ["eurovoc", "eu-directory"]}, ["eu-directory"]),
        ({"labels": ["eu-directory:15", "greek-topics:15"]}, ["eu-directory", "greek-topics"]),
    ],
)
def test_an_id_matches_one_models_label(tmp_path, wanted, matched):
    subscriptions = subscriptions_of(tmp_path, wanted)
    assert subscriptions.check() == []
    assert [name for name in BUILT_IN if subscriptions.filters().takers(result_with(name, "15"))] == matched


def test_an_ambiguous_id_is_an_error(tmp_path):
    with pytest.raises(SettingsError, match="Write eurovoc:23 or greek-topics:23"):
        subscriptions_of(tmp_path, {"labels": ["23"]}).check()


def test_models_with_the_same_label_share_its_id_even_after_one_has_lost_its_route(tmp_path, second_model):
    taxation = result_with("second", "09", name="09 Taxation")
    for models in (["eu-directory", second_model], ["eu-directory"]):
        filters = subscriptions_of(tmp_path, {"labels": ["09"]}, models).filters()
        assert set(filters.takers(taxation)) == {"some"}
        assert filters.takers(result_with("former", "09", name="09 Cookery")) == {}


@pytest.mark.parametrize(("label", "takes"), [("mt-7206", True), ("eurovoc:5283", True), ("mt-7221", False)])
def test_europe_takes_france(tmp_path, label, takes):
    france = result_with("eurovoc", "domain-72", "mt-7236", "1085")
    assert (
        bool(subscriptions_of(tmp_path, {"labels": [label]}, ["eurovoc"]).filters().takers(france)) == takes
    )


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    labels = {
        "with-air": [AIR, RAIL, FISH],
        "without": [RAIL, FISH],
        "other": [RAIL, FISH],
    }
    trained = {
        version: train_toy(folder / f"{version}.trained", toy_rows(paths), name=name)
        for (version, paths), name in zip(labels.items(), [MODEL, MODEL, "other"], strict=True)
    }
    rows = [row.model_copy(update={"labels": [("07.40 Soup",)]}) for row in toy_rows([AIR])] + toy_rows(
        [FISH]
    )
    trained["soup"] = train_toy(folder / "soup.trained", rows, name="other")
    return {
        version: as_version(trained[version], folder, version, day) for day, version in enumerate(trained)
    }


@pytest.fixture
def system(new_system, bundles, monkeypatch):
    system = new_system(routes=ROUTES, subscriptions=[{"name": "air", "filter": {"labels": ["07.40"]}}])
    install(system.services, bundles["without"])
    install(system.services, bundles["with-air"])
    monkeypatch.chdir(system.folder)
    monkeypatch.setattr(loaded_models, "POINTER_SECONDS", 0)
    return system


@pytest.mark.parametrize("command", ["promote laws@without", "rollback laws", "add FOLDER --promote"])
def test_a_promotion_that_costs_a_filter_its_label_is_refused(system, bundles, command):
    arguments = command.replace("FOLDER", str(bundles["without"].folder)).split()
    with pytest.raises(LexstreamError, match=r"air names the label '07\.40', which laws without lacks"):
        run("models", *arguments)
    assert system.services.registry.current(MODEL) == "with-air"
    assert "Warning" in run("models", *arguments, "--force").stderr
    assert system.services.registry.current(MODEL) == "without"


def test_no_promotion_or_prune_made_elsewhere_stops_a_process_but_a_typo_does(system, caplog):
    wanted = {"labels": ["07.40"], "models": ["laws@with-air"]}
    system.configure(subscriptions=[{"name": "air", "filter": wanted}])
    registry = system.services.registry
    registry.rollback(MODEL)
    check_models(system.services)
    assert registry.remove(MODEL, "with-air")
    check_models(system.services)
    assert caplog.text.count("'07.40', which is not an id") == 2

    system.configure(subscriptions=[{"name": "air", "filter": {"labels": ["07.41"]}}])
    with pytest.raises(SettingsError, match=r"07\.41"):
        check_models(system.services)


def test_a_promotion_does_not_hand_a_bare_id_to_another_label(system, bundles):
    system.configure(routes=[{"models": ["other", MODEL]}])
    install(system.services, bundles["other"])
    with pytest.raises(LexstreamError, match="Write MODEL:ID"):
        run("models", "add", str(bundles["soup"].folder), "--promote")
    system.services.registry.promote("other", "soup")
    check_models(system.services)
    filters = system.services.subscriptions.filters()
    assert [bool(filters.takers(result_with(name, "07.40"))) for name in ("other", MODEL)] == [False, True]
