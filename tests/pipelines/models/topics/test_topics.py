import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import random as random_sparse

from lexstream.pipelines.classification.classifier import Classifier, ScoredRows
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.topics.findings import grounds, remarks
from lexstream.pipelines.models.topics.learning import OF_EXAMPLES, Texts, solve
from lexstream.pipelines.models.topics.meanings import as_prose
from lexstream.schemas.corpus import CorpusRow
from tests.support.acts import AIR, VAT
from tests.support.environment import shared
from tests.support.toy_topics import SHEET, classified, rows_on, text_on, train_topics

TEST = rows_on(10, "test")


@pytest.fixture
def train(tmp_path, sentence_encoder):
    return lambda *given, **keys: train_topics(tmp_path, sentence_encoder, *given, **keys)


def accuracy(bundle):
    return evaluate(bundle, TEST).r_precision[0]


def best(result):
    return result.ranking[0][0].path


def test_names_keywords_and_translations_are_enough_and_the_result_says_that_it_is_rough(train):
    bundle = train("name,keywords,name_de\nFisheries,trawler,Fischerei\nTaxation,,Steuern\nEducation,,\n")
    filler = "This paragraph is of no importance whatever. " * 11
    result = classified(bundle, f"{filler}\nRules for trawlers, and for any trawler.")
    assert best(result) == ["Fisheries"]
    assert best(classified(bundle, "Gesetz über die Binnenfischerei", "de")) == ["Fisheries"]
    assert [warning.code for warning in result.warnings] == ["uncalibrated"]
    text = bundle.preparer.prepare(f"{filler}\nRules for trawlers.", "en")
    support = bundle.predictor.phrases.support(text, bundle.manifest.taxonomy.index["Fisheries",])
    assert (support[0], support[-1] > 0) == (0, True)
    assert [rests for _, _, rests in grounds(bundle.manifest)] == ["2 names, 1 keyword", "2 names", "1 name"]


@pytest.mark.parametrize("speed", ["accurate", "fast"])
def test_unlabelled_documents_teach_the_words_that_go_with_a_name(train, speed):
    assert accuracy(train()) < 60
    bundle = train(unlabelled=rows_on(40, labelled=False), speed=speed)
    assert accuracy(bundle) == 100
    assert (bundle.folder / "encoder").exists() == (speed == "accurate")
    assert classified(bundle, text_on("Taxation")).labels[0].evidence


def test_a_text_on_something_else_gets_none_of_these(train):
    bundle = train(rows=rows_on(12, subjects=["Fisheries", "Taxation", "Education", "none"]))
    result = classified(bundle, text_on("none", "new"))
    assert (result.labels, result.needs_review, len(result.ranking[0])) == ([], False, 3)
    assert result.error_chance < 0.2
    assert classified(bundle, text_on("Taxation", "new")).labels[0].path == ["Taxation"]
    assert evaluate(bundle, [TEST[0].model_copy(update={"text": text_on("none")})]).documents == 1


def test_all_examples_are_trained_on_and_calibrate_too(train):
    bundle = train(rows=rows_on(10))
    assert (len(bundle.manifest.trained_on), accuracy(bundle)) == (30, 100)
    assert bundle.manifest.calibration
    assert classified(bundle, text_on("Education")).warnings == []


def test_examples_of_one_topic_do_not_silence_the_others(train):
    bundle = train(rows=rows_on(3, subjects=["Fisheries"]))
    assert best(classified(bundle, text_on("Education", named=True))) == ["Education"]
    assert best(classified(bundle, text_on("Fisheries"))) == ["Fisheries"]


def test_one_sided_examples_neither_win_every_act_nor_calibrate(train):
    def share_with_the_topic(rows):
        return np.mean([("Energy",) in labels for labels in ScoredRows(Classifier(bundle), rows).given])

    acts = [row for row in read_corpus([shared("data/corpora/eu_acts.jsonl.gz")]) if row.split == "train"]
    acts = [row.model_copy(update={"text": row.text[:2500], "labels": [("Energy",)]}) for row in acts]
    of_kind = [row for row in acts if re.search("emission allowance|emissions? trading|2003/87", row.title)]
    unrelated = [row for row in acts[::20] if not re.search("emission|energy", row.full_text)][:50]
    bundle = train("name\nEnergy\nFisheries\nTaxation\n", rows=of_kind[::2][:30])
    assert share_with_the_topic(of_kind[1::2]) > 0.7
    assert share_with_the_topic(unrelated) < 0.3  # the toy encoder only adds noise
    assert bundle.manifest.is_uncalibrated and not bundle.manifest.calibration


def test_a_topic_is_found_by_those_below_it_and_never_scores_below_them(train):
    bundle = train("level 1,level 2\nSea,Fisheries\n,Shipping\nState,Taxation\n,Education\n")
    result = classified(bundle, "Fisheries Act. On fisheries.")
    assert [level[0].path for level in result.ranking] == [["Sea"], ["Sea", "Fisheries"]]
    assert result.ranking[0][0].score >= result.ranking[1][0].score


def test_topics_that_overlap_or_attract_nothing_are_reported(train):
    both = [
        row.model_copy(update={"labels": [("Taxation",), ("Duties",)]})
        for row in rows_on(6, subjects=["Taxation"])
    ]
    bundle = train(SHEET + "Duties\nAstronomy\n", both, rows_on(40, labelled=False))
    told = "\n".join(remarks(bundle.manifest))
    assert "'Duties' and 'Taxation' overlap" in told
    assert "attract none of the 120 unlabelled documents: 'Astronomy'." in told


def test_a_bundle_serves_without_its_encoders_source_and_prepares_without_torch(tmp_path, sentence_encoder):
    source = shutil.copytree(sentence_encoder, tmp_path / "source")
    folder = train_topics(tmp_path, source, "name,maps_from\nFisheries,\nVAT,09.30\n").folder
    shutil.rmtree(source)
    assert best(classified(Bundle.open(folder), VAT)) == ["VAT"]
    script = (
        "import sys, pathlib; from lexstream.pipelines.models.bundle import Bundle;"
        "Bundle.open(pathlib.Path(sys.argv[1])).preparer.prepare('a law', 'en');"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)


def test_mapped_topics_score_as_the_source_does_and_need_no_encoder(tmp_path):
    sheet = "name,maps_from\nTravel,7\nLand,07 except 07.40; -07.30\nMoney,9.3 and 10\nFish,04 FISHERIES\n"
    bundle = train_topics(tmp_path, "absent", sheet)
    rows = [CorpusRow(id="", language="en", split="test", text=text, labels=[]) for text in (AIR, VAT)]
    source = Classifier(Bundle.open(BUILT_IN / "eu-directory"))
    theirs = dict(zip((node.id for node in source.taxonomy.nodes), source.rank(rows).T, strict=True))
    fish, land, money, travel = Classifier(bundle).rank(rows).T
    expected = [theirs["04"], np.maximum(theirs["09.30"], theirs["10"]), theirs["07"]]
    assert np.allclose([fish, money, travel], expected, atol=1e-4)
    assert land[0] < 0.5 < travel[0]
    result = classified(bundle, AIR)
    assert ([label.path for label in result.labels], result.warnings) == ([["Travel"]], [])
    assert result.labels[0].evidence


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("07.41", "the code 07.41 is unknown to eu-directory. The nearest above it is 07"),
        ("air", "'air' is not a code"),
        ("dewey:12", "the model 'dewey' is unknown"),
        ("07 except 07.40; 07.30", "07.30 is included already"),
        ("4826", "the code 4826 is no concept of eurovoc. Write mt-4826"),
        ("09; -07.40", "the exclusion 07.40 lies below none"),
    ],
)
def test_a_bad_code_is_told_with_its_row(tmp_path, code, cause):
    with pytest.raises(RecipeError, match=f"topics.csv: line 3: in `maps_from`, {cause}"):
        train_topics(tmp_path, "absent", f"name,maps_from\nFish,04\nAir,{code}\n")


def test_a_fast_model_needs_documents(train):
    with pytest.raises(CorpusError, match="--unlabelled"):
        train(speed="fast")


def test_the_solver_agrees_with_the_closed_form():
    chance = np.random.default_rng(0)
    words = random_sparse(40, 90, 0.1, "csr", np.float32, chance)
    texts = Texts(words, chance.normal(size=(40, 8)).astype(np.float32), np.zeros((40, 70), np.float32))
    targets, ridge = chance.normal(size=(40, 70)).astype(np.float32), OF_EXAMPLES
    likeness = (
        (words @ words.T).toarray() + ridge.meaning * texts.meanings @ texts.meanings.T + ridge.constant
    )
    exact = np.linalg.solve(likeness + ridge.penalty * np.eye(40), targets)
    assert np.linalg.norm(solve(texts, targets, ridge) - exact) < 0.05 * np.linalg.norm(exact)


def test_the_encoder_gets_names_as_prose():
    names = ["07 TRANSPORT POLICY", "VAT", "5G networks", "ΚΟΙΝΩΝΙΚΗ ΑΣΦΑΛΙΣΗ"]
    assert list(map(as_prose, names)) == ["transport policy", "VAT", "5G networks", "κοινωνική ασφάλιση"]
