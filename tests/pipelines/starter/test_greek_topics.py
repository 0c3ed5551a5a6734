"""The shipped bundle keeps the promises of docs/figures.md."""

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.inputs import with_inline_codes, with_unseen_labels
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.greek_topics import code_tree, labelled_acts, read_labels
from lexstream.schemas.documents import Document
from tests.support.environment import shared
from tests.support.greek_acts import accepted_shares, held_out_acts

FORESTS = "ΔΑΣΗ ΚΑΙ ΚΤΗΝΟΤΡΟΦΙΑ"
RATIFIED = {
    "για την αποφυγή της διπλής φορολογίας του εισοδήματος": "ΑΜΕΣΗ ΦΟΡΟΛΟΓΙΑ",
    "για τις τακτικές αεροπορικές μεταφορές": "ΠΟΛΙΤΙΚΗ ΑΕΡΟΠΟΡΙΑ",
    "για συνεργασία στον τομέα του τουρισμού": "ΤΥΠΟΣ ΚΑΙ ΤΟΥΡΙΣΜΟΣ",
    "για στρατιωτική και αμυντική συνεργασία": "ΕΘΝΙΚΗ ΑΜΥΝΑ",
}


@pytest.fixture(scope="module")
def model():
    return Classifier(Bundle.open(BUILT_IN / "greek-topics"))


def classified(model, text):
    (found,) = model.classify([Document(text=text, language="el", jurisdiction="GR")])
    return found


def test_it_has_the_codes_whole_tree_with_the_released_ids(model):
    ids = {node.path: node.id for node in model.taxonomy.nodes}
    assert model.taxonomy.nodes == code_tree(shared("data")).nodes
    assert [level.stop - level.start for level in model.taxonomy.levels] == [47, 393, 2_378]
    assert (ids[FORESTS,], ids["ΑΜΕΣΗ ΦΟΡΟΛΟΓΙΑ",]) == ("17Β", "27")


def test_it_agrees_with_the_labels_of_acts_that_it_has_not_seen(model):
    acts = held_out_acts()
    volume, chapter = accepted_shares(model, acts)
    assert volume >= 88 and chapter >= 78
    assert {row.id for row, _ in acts}.isdisjoint(read_labels())


def test_it_learnt_from_the_committed_labels_and_the_recipe_keeps_its_ids(model):
    rows = labelled_acts(shared("data"), model.taxonomy)
    assert len(rows) == len(read_labels()) == 3_239
    assert model.bundle.manifest.trained_on == sorted(row.id for row in rows if row.split == "train")
    recipe = with_inline_codes(load_recipe("greek-topics"))
    assert with_unseen_labels(recipe, rows[:50], 3).nodes == model.taxonomy.nodes


def test_a_greek_law_gets_a_greek_label_with_evidence_and_no_warning(model):
    text = "Νόμος για την προστασία των δασών και των δασικών εκτάσεων, την αναδάσωση και τη δασική υπηρεσία."
    found = classified(model, text)
    assert (found.labels[0].path[0], found.warnings) == (FORESTS, [])
    assert found.labels[0].evidence


@pytest.mark.parametrize(("subject", "volume"), RATIFIED.items(), ids=["tax", "air", "tourism", "defence"])
def test_a_ratification_is_classified_by_its_subject(model, subject, volume):
    title = f"Κύρωση της Συμφωνίας μεταξύ της Ελληνικής Δημοκρατίας και της Δημοκρατίας του Περού {subject}."
    assert classified(model, title).labels[0].path[0] == volume


def test_each_article_gets_labels_of_its_own(model):
    articles = [
        "Η δασική υπηρεσία προστατεύει τα δάση και τις δασικές εκτάσεις.",
        "Απαγορεύεται η αλιεία με αλιευτικά σκάφη και δίχτυα στον κόλπο.",
    ]
    law = "Νόμος\n" + "".join(f"Άρθρο {n}\n{text}\n" for n, text in enumerate(articles, 1))
    (found,) = model.classify([read_document(law.encode())], articles=True)
    forests, fishing = (each.labels[0].path for each in found.segments if each.kind == "article")
    assert (forests[0], fishing[1]) == (FORESTS, "ΑΛΙΕΙΑ")
