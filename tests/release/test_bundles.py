"""A bundle that the release trained or shipped gives the same labels and scores today."""

import json
import shutil
from pathlib import Path

import pytest

from tests.release.versions import Installation, decision

FAMILIES = ("linear", "bilstm", "encoder")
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


@pytest.fixture(scope="module")
def results(released, today, tmp_path_factory):
    """The release's results and today's, for every text and bundle."""
    folder = tmp_path_factory.mktemp("bundles")
    texts = shutil.copytree(
        released.root / "examples/acts", folder / "texts", ignore=lambda *_: ["cod-quota.html"]
    )
    for name, text in TEXTS.items():
        (texts / f"{name}.txt").write_text(text, encoding="utf-8")
    bundles = [released.root / "pipelines/starter/eu-directory", *(folder / family for family in FAMILIES)]
    settings = {"routes": [{"models": list(map(str, bundles))}]}
    script = Path(__file__).with_name("released_work.py")
    Installation(released, folder, settings).script(script, "train_each_family", folder)
    before = [json.loads(line) for line in (folder / "released.jsonl").read_text().splitlines()]
    return before, Installation(today, folder, settings).json_lines("classify", texts, statuses=(0, 1))


@pytest.mark.parametrize(
    ("model", "languages"),
    [("eu-directory", "de el en"), ("linear", "en"), ("bilstm", "de en"), ("encoder", "en")],
)
def test_a_released_bundle_gives_the_same_labels_and_scores(results, model, languages):
    before, after = (
        {result["document"]["id"]: result for result in side if result["model"]["name"] == model}
        for side in results
    )
    classified = {document: result for document, result in before.items() if result["type"] == "classified"}
    assert {result["document"]["language"] for result in classified.values()} == set(languages.split())
    # Scores of 0 and 1 would hide a change.
    assert any(0.01 < label["score"] < 0.99 for each in classified.values() for label in each["ranking"][0])
    for document, result in classified.items():
        assert after[document]["model"]["version"] == result["model"]["version"]
        assert decision(after[document]) == decision(result), document


def test_every_label_of_the_released_starter_keeps_its_id_and_path(released, today):
    def labels(version):
        manifest = json.loads((version.root / "pipelines/starter/eu-directory/manifest.json").read_bytes())
        return {(node["id"], *node["path"]) for node in manifest["taxonomy"]["nodes"]}

    assert labels(released) < labels(today)
