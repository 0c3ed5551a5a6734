"""The shipped bundle keeps the promises of docs/figures.md."""

import gzip
import json
from itertools import islice

import numpy as np
import pytest

from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.training.calibrating import calibration_error
from lexstream.pipelines.training.starter import CODED, INDEXED, train_starter
from lexstream.schemas.documents import Document
from tests.support.acts import FRENCH
from tests.support.environment import shared
from tests.support.starter import (
    agreement_with_english,
    corpus_file,
    open_starter,
    rows_of,
    score_drops,
)

CODES = "data/taxonomies/directory_codes_en.json"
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


def test_it_reads_dutch_acts_as_well_as_it_reads_titles(starter):
    acts = rows_of("eu_acts_nl", "validation")
    assert np.mean(r_precision(starter.taxonomy, starter.rank(acts), acts)[:3]) >= 81


def test_the_network_has_two_even_clusters_and_a_real_share(starter):
    network = starter.bundle.decoder.members[1].bundle
    first, second = network.predictor.classes.sizes
    assert abs(first - second) <= 1
    assert min(starter.bundle.manifest.metrics["members"][1]["weights"]) >= 0.2


def test_a_translation_mostly_gets_the_chapter_of_its_english_text(starter):
    same = agreement_with_english(starter, rows_of("eurovoc_parallel", "validation"))
    assert {*same, "en", "ga", "hr"} == set(starter.bundle.manifest.languages)
    assert np.mean(list(same.values())) >= 0.85
    assert min(same.values()) >= 0.75


def test_a_french_act_is_told_by_its_text_and_its_evidence_is_french(starter):
    document = read_document(FRENCH.encode())
    (result,) = starter.classify([document])
    (passage, *_) = result.labels[0].evidence
    assert (document.language, result.labels[0].path_ids[0]) == ("fr", "04")
    assert "pêche" in passage.text == document.text[passage.start : passage.end]


def test_a_code_that_no_training_act_has_can_be_assigned(starter):
    text = "Council Regulation laying down common provisions for isoglucose"
    (result,) = starter.classify([Document(text=text, language="en")])
    assert result.ranking[2][0].id == "03.70.20"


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


def test_its_ids_are_the_directorys_codes(starter):
    assert {node.id for node in starter.taxonomy.nodes} == json.loads(shared(CODES).read_bytes()).keys()
    assert all(node.path[-1].startswith(f"{node.id} ") for node in starter.taxonomy.nodes)


def test_its_training_adds_only_model_labelled_training_acts(tmp_path):
    """On a few rows of each corpus, since the whole takes minutes."""
    (tmp_path / "corpora").mkdir()
    (tmp_path / "taxonomies").mkdir()
    codes = json.loads(shared(CODES).read_bytes())
    kept = {code: name for code, name in codes.items() if code[:2] in ("04", "09")}
    (tmp_path / "taxonomies/directory_codes_en.json").write_text(json.dumps(kept))
    splits = {}
    for name in [*CODED, *INDEXED]:
        with gzip.open(corpus_file(name)) as lines:
            rows = list(map(json.loads, islice(lines, 600)))
        if name.startswith("eu_"):
            rows = [row for row in rows if all(path[0][:2] in kept for path in row["labels"])]
        splits[name] = {row["id"]: row["split"] for row in rows}
        content = "".join(json.dumps(row | {"text": row["text"][:1_000]}) + "\n" for row in rows)
        (tmp_path / f"corpora/{name}.jsonl.gz").write_bytes(gzip.compress(content.encode(), 1))
    manifest = train_starter(tmp_path, tmp_path / "out").manifest
    everywhere = {id_: split for of_corpus in splits.values() for id_, split in of_corpus.items()}
    assert {everywhere[id_] for id_ in manifest.trained_on} == {"train"}
    assert set(manifest.trained_on).difference(*(splits[name] for name in CODED))
    assert {node.id for node in manifest.taxonomy.nodes} >= {code for code in kept if code.count(".") < 3}
