"""The shipped bundle keeps the promises of docs/starter.md."""

import subprocess
import sys

import numpy as np
import pytest

from pipelines.classification.classifier import Classifier
from pipelines.corpora import read_corpus
from pipelines.metrics.ranking import r_precision
from pipelines.models.bundle import Bundle
from pipelines.reading import read_document
from pipelines.training.calibrating import calibration_error
from schemas.documents import Document
from tests.support.environment import LEXSTREAM, shared
from tests.support.starter import (
    TRAINING_CORPORA,
    agreement_with_english,
    corpus_file,
    open_starter,
    rows_of,
    score_drops,
)

OFF_TOPIC = [
    ("en", "Tomato soup. Heat olive oil, add the onion and cook for five minutes. Add tomatoes, vegetable "
     "stock, sugar and salt. Simmer, blend until smooth, stir in the milk and serve with bread."),
    ("en", "Germany beat France in the European Championship final in Berlin. One goal came from a free "
     "kick; France equalised from the penalty spot, but a header in extra time settled the match."),
    ("de", "Kartoffelsuppe. Die Zwiebeln schälen und in Butter andünsten. Kartoffeln und Gemüse würfeln, mit "
     "Brühe aufgießen und zwanzig Minuten kochen. Mit Salz und Milch abschmecken."),
    ("el", "Η ομάδα νίκησε με δύο γκολ στο δεύτερο ημίχρονο. Ο προπονητής δήλωσε ότι οι παίκτες έπαιξαν καλά "
     "και οι φίλαθλοι πανηγύρισαν στο γήπεδο."),
]  # fmt: skip


@pytest.fixture(scope="module")
def starter():
    return open_starter()


@pytest.fixture(scope="module")
def acts():
    return rows_of("eu_acts")


def test_it_is_accurate_and_calibrated_on_the_test_acts(starter, acts):
    scores = starter.rank(acts)
    assert np.all(np.array(r_precision(starter.taxonomy, scores, acts)[:3]) >= [88, 84, 81])
    assert calibration_error(starter.taxonomy, scores, acts) <= 0.05
    assert {row.id for row in acts}.isdisjoint(starter.bundle.manifest.trained_on)


@pytest.mark.parametrize("language", ["de", "el"])
def test_a_translation_mostly_gets_the_chapter_of_its_english_text(starter, language):
    assert agreement_with_english(starter, language) >= 0.75


@pytest.mark.parametrize("language", ["en", "de", "el"])
def test_each_language_finds_the_right_chapter(starter, language):
    rows = rows_of("eu_parallel_directory", language=language)
    assert r_precision(starter.taxonomy, starter.rank(rows), rows)[0] >= 60


@pytest.mark.parametrize(("language", "text"), OFF_TOPIC, ids=["soup", "football", "Suppe", "podosfairo"])
def test_soup_and_football_need_review(starter, language, text):
    (result,) = starter.classify([Document(text=text, language=language)])
    assert (result.needs_review, [warning.code for warning in result.warnings]) == (True, ["off_topic"])


def test_removing_the_evidence_lowers_a_score_more_than_removing_as_much_other_text(starter, acts):
    evidence, other, _ = score_drops(starter, acts[::8]).T
    assert np.mean(evidence > other) > 0.9


def test_a_law_from_the_gazette_gets_a_warning(starter):
    document = read_document(shared("data/files/greek/fek_A59_2015_law4330.pdf").read_bytes())
    (result,) = starter.classify([document])
    assert "other_jurisdiction" in [warning.code for warning in result.warnings]
    assert result.ranking[0][0].id == "09"


def test_it_is_small_and_its_ids_are_the_directorys_codes(starter):
    assert sum(path.stat().st_size for path in starter.bundle.folder.iterdir()) < 15_000_000
    assert all(node.path[-1].startswith(f"{node.id} ") for node in starter.taxonomy.nodes)


def test_it_serves_without_the_heavy_libraries():
    script = """
import sys
from pipelines.classification.classifier import Classifier
from pipelines.models.bundle import BUILT_IN, Bundle
from schemas.documents import Document
Classifier(Bundle.open(BUILT_IN / "eu-directory")).classify([Document(text="Fischerei", language="de")])
print(*{"torch", "sklearn", "scipy", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.timeout(900)
def test_its_recipe_reproduces_it(starter, acts, tmp_path):
    files = [corpus_file(name) for name in TRAINING_CORPORA]
    corpora = [f"--corpus={file}" for file in files]
    subprocess.run([LEXSTREAM, "train", "eu-directory", *corpora], cwd=tmp_path, check=True)
    retrained = Classifier(Bundle.open(tmp_path / "eu-directory"))
    assert starter.bundle.manifest.trained_on == sorted(
        {r.id for r in read_corpus(files) if r.split == "train"}
    )
    np.testing.assert_allclose(retrained.rank(acts), starter.rank(acts), atol=0.05)
