"""A bundle that a release trained or shipped gives the same labels and scores today."""

import json
import shutil
from pathlib import Path

import pytest

from tests.release.versions import FIRST_RELEASE, LAST_RELEASE, RELEASES, Installation, decision

STARTERS = "pipelines/starter"
TRAINED = {"linear": "en", "bilstm": "de en", "encoder": "en"}  # the built-in models stand for other families
# Of the texts that each bundle classifies.
LANGUAGES = {
    FIRST_RELEASE: TRAINED | {"eu-directory": "de el en"},
    LAST_RELEASE: TRAINED | {"eu-directory": "de el en", "eurovoc": "de el en", "greek-topics": "el"},
}
TEXTS = {
    "air": "The carriers shall ensure that passengers' tickets are refunded at the airport, and that the "
    "pilots of delayed aircraft were informed. Air transport is subject to this article.",
    "excise": "Member States shall levy an excise tax on tobacco and alcohol. The taxpayer is given a refund "
    "of payments made on cigarettes that are kept in warehouses.",
    "fish": "The vessels and trawlers of producers landed their catches of herring and salmon, which the "
    "Council's committee counts against the quotas in the Annex.",
    "german": "Die Mitgliedstaaten stellen sicher, dass jedes Schiff und jeder Kutter die Fänge von Hering "
    "und Lachs meldet und die Fangquoten für die Fischerei einhält.",
    "greek": "Τα κράτη μέλη διασφαλίζουν ότι οι αερομεταφορείς αποζημιώνουν τους επιβάτες σε περίπτωση "
    "ματαίωσης ή μεγάλης καθυστέρησης της πτήσης τους στον αερολιμένα.",
}


@pytest.fixture(scope="module", params=RELEASES)
def results(request, unpacked, today, tmp_path_factory):
    """The release's results and today's, for every text and bundle."""
    released, folder = unpacked(request.param), tmp_path_factory.mktemp("bundles")
    texts = shutil.copytree(
        released.root / "examples/acts", folder / "texts", ignore=lambda *_: ["cod-quota.html"]
    )
    for name, text in TEXTS.items():
        (texts / f"{name}.txt").write_text(text, encoding="utf-8")
    bundles = [*(released.root / STARTERS).iterdir(), *(folder / family for family in TRAINED)]
    settings = {"routes": [{"models": list(map(str, bundles))}]}
    script = Path(__file__).with_name("released_bundles.py")
    Installation(released, folder, settings).script(script, folder)
    before = [json.loads(line) for line in (folder / "released.jsonl").read_text().splitlines()]
    after = Installation(today, folder, settings).json_lines("classify", texts, statuses=(0, 1))
    return released.name, before, after


def is_off_topic(result):
    return any(warning["code"] == "off_topic" for warning in result["warnings"])


def test_every_released_bundle_gives_the_same_labels_and_scores(results):
    release, before, after = results
    today = {(result["model"]["name"], result["document"]["id"]): result for result in after}
    classified = [result for result in before if result["type"] == "classified"]
    for model, languages in LANGUAGES[release].items():
        own = [result for result in classified if result["model"]["name"] == model]
        assert {result["document"]["language"] for result in own} == set(languages.split()), model
        # Scores of 0 and 1 would hide a change.
        assert any(0.01 < label["score"] < 0.99 for result in own for label in result["ranking"][0]), model
        for result in own:
            again = today[model, result["document"]["id"]]
            assert again["model"]["version"] == result["model"]["version"]
            expected = decision(result)
            if is_off_topic(result) and is_off_topic(again):  # it keeps its scores, but gets no label
                expected["labels"] = []
            assert decision(again) == expected, (model, result["document"]["id"])


@pytest.mark.parametrize("release", RELEASES)
def test_every_label_of_a_built_in_model_keeps_its_id_and_path(release, unpacked, today):
    def labels(bundle):
        manifest = json.loads((bundle / "manifest.json").read_bytes())
        return {(node["id"], *node["path"]) for node in manifest["taxonomy"]["nodes"]}

    for bundle in (unpacked(release).root / STARTERS).iterdir():
        assert labels(bundle) <= labels(today.root / STARTERS / bundle.name), bundle.name
