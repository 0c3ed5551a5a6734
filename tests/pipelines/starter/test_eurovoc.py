"""The shipped bundle keeps the promises of docs/figures.md."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.metrics.ranking import ranking_scores
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.inputs import with_inline_codes
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.recipes import load_recipe
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.documents import Document
from tests.support.acts import OMNIBUS
from tests.support.environment import shared
from tests.support.starter import rows_of

ON_FISHING = {
    "de": "Die Fangquoten für Fischereifahrzeuge in der Seefischerei werden auf die Staaten verteilt.",
    "el": "Οι αλιευτικές ποσοστώσεις των αλιευτικών σκαφών στη θαλάσσια αλιεία κατανέμονται στα κράτη μέλη.",
    "fr": "Les quotas de pêche des bateaux de pêche dans la pêche maritime sont répartis entre les États.",
}


@pytest.fixture(scope="module")
def eurovoc():
    return Classifier(Bundle.open(BUILT_IN / "eurovoc"))


@pytest.fixture(scope="module")
def concepts():
    path = shared("data/taxonomies/eurovoc_thesaurus.json.gz")
    return json.loads(gzip.decompress(path.read_bytes()))["concepts"]


def precision_at_five(model, rows):
    return ranking_scores(model.taxonomy, model.rank(rows), rows)[-1].precision_at[5]


def best_concepts(model, text):
    (result,) = model.classify([Document(text=text, language="en")])
    return [label.id for label in result.ranking[-1]]


def test_it_is_accurate_and_calibrated_on_the_test_acts(eurovoc):
    found = evaluate(eurovoc.bundle, rows_of("eurovoc_acts"))
    assert found.ranking[-1].precision_at[5] >= 67
    assert max(found.calibration_error) <= 0.05
    assert found.warnings == []


def test_translations_keep_most_of_the_english_precision(eurovoc):
    rows = rows_of("eurovoc_parallel")
    english = [row for row in rows if row.language == "en"]
    others = [row for row in rows if row.language != "en"][::4]
    assert precision_at_five(eurovoc, others) >= 0.8 * precision_at_five(eurovoc, english)
    assert set(eurovoc.bundle.manifest.languages) == set(LANGUAGES)


def test_every_concept_is_a_label_under_its_number(eurovoc, concepts):
    nodes = eurovoc.taxonomy.nodes
    assert {node.id for node in nodes[eurovoc.taxonomy.levels[-1]]} == set(concepts)
    assert len({node.id for node in nodes}) == len(nodes) == 21 + 127 + len(concepts)


def test_concepts_without_examples_are_found_by_their_names(eurovoc):
    examples, level = eurovoc.bundle.predictor.reader.examples, eurovoc.taxonomy.levels[-1]
    unseen = [eurovoc.taxonomy.nodes[level.start + n] for n in np.flatnonzero(examples[level] == 0)[::25]]
    found = [node.id in best_concepts(eurovoc, f"Regulation on {node.name}") for node in unseen]
    assert len(found) > 100
    assert np.mean(found) > 0.75


@pytest.mark.parametrize("language", ON_FISHING)
def test_evidence_is_the_passage_in_the_original_language(eurovoc, language):
    text = "\n".join([" ".join(["1234"] * 99), ON_FISHING[language], " ".join(["5678"] * 99)])
    (result,) = eurovoc.classify([Document(text=text, language=language)])
    (passage,) = next(label for label in result.labels if "mt-5641" in label.path_ids).evidence
    assert passage.text == text[passage.start : passage.end]
    assert ON_FISHING[language] in passage.text


def test_articles_get_their_own_concepts_and_evidence_crosses_none(eurovoc):
    (result,) = eurovoc.classify([read_document(OMNIBUS.encode())], articles=True)
    articles = {segment.number: segment for segment in result.segments if segment.kind == "article"}
    assert [articles[number].labels[0].path_ids[0] for number in "12"] == ["domain-48", "domain-56"]
    passages = [passage for label in result.labels for passage in label.evidence]
    assert passages
    assert not any(p.start < article.start < p.end for p in passages for article in articles.values())


def test_it_is_small_and_made_by_its_preset(eurovoc):
    assert sum(path.stat().st_size for path in eurovoc.bundle.folder.iterdir()) < 20_000_000
    assert with_inline_codes(load_recipe("eurovoc")) == eurovoc.bundle.recipe


def test_it_serves_without_the_heavy_libraries():
    script = """
import sys
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.schemas.documents import Document
Classifier(Bundle.open(BUILT_IN / "eurovoc")).classify([Document(text="Fischerei", language="de")])
print(*{"torch", "sklearn", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
