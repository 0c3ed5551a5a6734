"""The shipped bundle keeps the promises of docs/topics.md."""

import pytest

from pipelines.classification.classifier import Classifier
from pipelines.models.bundle import BUILT_IN, Bundle
from pipelines.reading import read_document
from pipelines.recipes import load_recipe
from pipelines.training.topics import topics_of, with_topics_read
from schemas.documents import Document


@pytest.fixture(scope="module")
def model():
    return Classifier(Bundle.open(BUILT_IN / "greek-topics"))


def test_it_has_the_codes_volumes_and_chapters_and_saw_no_label(model):
    volumes, chapters = ({node.path[-1] for node in model.taxonomy.nodes[at]} for at in model.taxonomy.levels)
    assert (len(volumes), len(chapters), model.bundle.manifest.trained_on) == (47, 389, [])


def test_a_greek_law_gets_a_greek_label_with_evidence(model):
    text = "Νόμος για την προστασία των δασών και των δασικών εκτάσεων, την αναδάσωση και τη δασική υπηρεσία."
    (found,) = model.classify([Document(text=text, language="el", jurisdiction="GR")])

    assert found.labels[0].path[0] == "ΔΑΣΗ ΚΑΙ ΚΤΗΝΟΤΡΟΦΙΑ" and found.labels[0].evidence
    assert [warning.code for warning in found.warnings] == ["uncalibrated"]


def test_articles_get_labels_although_scores_are_rough(model):
    law = "Νόμος\n" + "".join(f"Άρθρο {n}\nΗ δασική υπηρεσία προστατεύει τα δάση.\n" for n in (1, 2))
    (found,) = model.classify([read_document(law.encode())], articles=True)
    assert [bool(each.labels) for each in found.segments if each.kind == "article"] == [True, True]


def test_the_recipe_trains_the_same_topics_with_the_same_ids(model):
    recipe = with_topics_read(load_recipe("greek-topics"))
    assert recipe.topics == topics_of(model.bundle.manifest)
