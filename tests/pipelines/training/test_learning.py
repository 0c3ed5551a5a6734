import json
import random
import re
import subprocess
import sys
import tomllib

import pytest

from lexstream.pipelines.classification.classifier import Classifier, ScoredRows
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.bundle import BUILT_IN, MANIFEST, Bundle, read_manifest
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.background import BACKGROUND, SHIPPED, Sample, background_of, shipped_file
from lexstream.pipelines.training.learning import learn
from lexstream.pipelines.training.lessons import Lesson
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import with_ancestors
from lexstream.schemas.documents import Document
from lexstream.schemas.manifest import BUNDLE_FORMAT
from tests.support.environment import ROOT, shared

EMISSIONS = re.compile(r"emission allowance|emissions? trading|allowance trading|2003/87")
ENERGY, AIR = "12.10.20", "15.10.20"
NEW_ACTS = {
    "en": "Commission Regulation amending Directive 2003/87/EC on the auctioning of greenhouse gas emission "
    "allowances",
    "de": "Verordnung der Kommission zur Änderung der Richtlinie 2003/87/EG über die Versteigerung von "
    "Treibhausgasemissionszertifikaten",
}


def corpus(name):
    rows = [row for row in read_corpus([shared(f"data/corpora/{name}.jsonl.gz")]) if row.split != "test"]
    random.Random(0).shuffle(rows)
    return [row.model_copy(update={"text": row.text[:3000]}) for row in rows]


@pytest.fixture(scope="module")
def base():
    return Bundle.open(BUILT_IN / "eu-directory")


@pytest.fixture(scope="module")
def acts():
    return corpus("eu_acts")


@pytest.fixture(scope="module")
def of_kind(acts):
    return [row for row in acts if EMISSIONS.search(row.title)]


@pytest.fixture(scope="module")
def unrelated(acts):
    return [row for row in acts if not EMISSIONS.search(row.full_text)][:150]


@pytest.fixture(scope="module")
def lessons(base, of_kind):
    return decided(base, of_kind[:30], lambda shown: [*shown, path_of(base, ENERGY)])


@pytest.fixture(scope="module")
def learnt(base, lessons, tmp_path_factory):
    return learn(base, lessons, [], tmp_path_factory.mktemp("learnt") / "bundle")


def path_of(bundle, label):
    return next(node.path for node in bundle.manifest.taxonomy.nodes if node.id == label)


def given(bundle, rows):
    return ScoredRows(Classifier(bundle), rows).given


def decided(bundle, rows, edit):
    return [
        Lesson(
            text=row.text,
            title=row.title,
            language=row.language,
            shown=shown,
            signed=edit(shown),
            group=row.id,
        )
        for row, shown in zip(rows, given(bundle, rows), strict=True)
    ]


def share_with(bundle, rows, label):
    return sum(path_of(bundle, label) in with_ancestors(paths) for paths in given(bundle, rows)) / len(rows)


def test_thirty_decisions_teach_a_rule_that_leaves_other_acts_alone(base, learnt, of_kind, unrelated):
    candidate = Bundle.open(learnt.candidate.folder)
    assert share_with(base, of_kind[30:], ENERGY) < 0.2
    assert share_with(candidate, of_kind[30:], ENERGY) >= 0.8
    pairs = zip(given(base, unrelated), given(candidate, unrelated), strict=True)
    assert sum(before != after for before, after in pairs) <= 3


def test_the_verdict_says_what_was_learnt_and_what_else_changes(learnt):
    rule, others = learnt.verdict.findings
    said = r"It adds 12.10.20 to acts about .*(emission|allowance|gas).*: \d+ of \d+ held-out .*, before 0."
    assert re.fullmatch(f"{said} The label is 12 ENERGY > .*", rule)
    assert others.startswith("Of 2,000 other documents")


@pytest.mark.parametrize("language", NEW_ACTS)
def test_a_learnt_label_has_evidence_in_any_language(learnt, language):
    (found,) = Classifier(learnt.candidate).classify([Document(text=NEW_ACTS[language], language=language)])
    (label,) = [label for label in found.labels if label.id == ENERGY]
    assert 0.5 <= label.score < 1 and "2003/87" in label.evidence[0].text


def test_a_rule_holds_where_the_glossary_lacks_its_words(base, learnt, of_kind):
    ids = {row.id for row in of_kind[30:]}
    dutch = [row for row in corpus("eu_acts_nl") if row.id in ids]
    assert learnt.verdict.rules[0].in_translation.known_languages == ["en"]
    assert share_with(learnt.candidate, dutch, ENERGY) >= 0.8 > share_with(base, dutch, ENERGY)


def test_a_rule_does_not_make_a_text_on_topic(base, learnt):
    soup = tomllib.loads((ROOT / "tests/support/off_topic.toml").read_text())["off_topic"]["en"][0]
    document = Document(text=f"Greenhouse gas emission allowance soup. {soup}", language="en")
    assert Classifier(learnt.candidate).classify([document])[0].labels == []


def test_a_removed_label_goes_with_those_below_it(base, of_kind, tmp_path):
    air = path_of(base, AIR)
    lessons = decided(base, of_kind[:30], lambda shown: [path for path in shown if path[:3] != air])
    candidate, _ = learn(base, lessons, [], tmp_path / "out")
    assert share_with(base, of_kind[30:], AIR) > 0.8
    assert share_with(candidate, of_kind[30:], AIR) <= 0.2


def test_a_text_that_loses_its_only_label_gets_no_worthless_guess(base, of_kind, tmp_path):
    candidate, _ = learn(base, decided(base, of_kind[:30], lambda _: []), [], tmp_path / "out")
    documents = [Document(text=row.full_text, language=row.language) for row in of_kind[30:]]
    results = Classifier(candidate).classify(documents)
    bare = [result for result in results if not result.labels]
    assert bare and all(result.needs_review for result in bare)
    assert all(label.score >= 0.05 for result in results for label in result.labels)


def test_a_rule_may_be_named_by_a_word_with_a_hyphen(base, titles, tmp_path):
    rows = [row for row in titles if "anti-dumping" in row.full_text][:20]
    lessons = decided(base, rows, lambda shown: [*shown, path_of(base, ENERGY)])
    assert "dumping" in learn(base, lessons, [], tmp_path / "out").verdict.rules[0].about


def test_random_corrections_teach_nothing_and_hide_no_rule(base, lessons, unrelated, learnt, tmp_path):
    chance, nodes = random.Random(0), base.manifest.taxonomy.nodes
    noise = decided(base, unrelated[:30], lambda _: [chance.choice(nodes).path])
    candidate, verdict = learn(base, noise, [], tmp_path / "out")
    assert candidate is None and "Nothing can be learnt" in verdict.reasons[0]
    assert not (tmp_path / "out").exists()
    assert not learn(learnt.candidate, lessons + noise, [], tmp_path / "out").verdict.promote
    assert [rule.label for rule in learn(base, lessons + noise, [], tmp_path / "out").verdict.rules] == [
        ENERGY
    ]


def test_one_label_on_unrelated_acts_is_no_rule(base, unrelated, tmp_path):
    lessons = decided(base, unrelated[:30], lambda shown: [*shown, path_of(base, ENERGY)])
    assert not learn(base, lessons, [], tmp_path / "out").verdict.promote


def test_copies_of_one_act_count_once(base, lessons, tmp_path):
    assert not learn(base, lessons[:1] * 30, [], tmp_path / "out").verdict.promote


def test_approvals_of_the_same_kind_speak_against_a_rule(base, lessons, of_kind, tmp_path):
    approvals = decided(base, of_kind[10:], list)
    assert not learn(base, lessons[:10] + approvals, [], tmp_path / "out").verdict.rules


def test_learning_again_starts_from_the_base(base, lessons, learnt, of_kind, tmp_path):
    again = learn(learnt.candidate, lessons, [], tmp_path / "out").verdict
    assert again.rules == learnt.verdict.rules and "already" in again.reasons[0]
    undone, verdict = learn(learnt.candidate, [], [], tmp_path / "out")
    assert verdict.findings[0].startswith("It drops the rule that adds 12.10.20")
    assert undone.manifest.learnt.base_version == base.manifest.version
    assert given(undone, of_kind) == given(base, of_kind)


def test_an_earlier_release_refuses_only_a_bundle_with_house_rules(base, learnt):
    assert json.loads((learnt.candidate.folder / MANIFEST).read_text())["format_version"] > BUNDLE_FORMAT
    assert learnt.candidate.base.manifest.model_dump() == base.manifest.model_dump()


def test_a_blend_refuses_a_member_with_house_rules(learnt, acts, tmp_path):
    recipe = load_recipe("blend").model_copy(
        update={"members": [learnt.candidate.folder, {"name": "new", "family": "linear"}]}
    )
    with pytest.raises(RecipeError, match="house rules"):
        train_bundle(recipe, acts, tmp_path / "out")


def test_serving_a_rule_needs_no_slow_import(learnt):
    script = (
        "import sys, lexstream; print(lexstream.classify(text=sys.argv[1], model=sys.argv[2]).labels);"
        "print(*{'torch', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, NEW_ACTS["en"], learnt.candidate.folder]
    labels, imported = subprocess.check_output(command, text=True).splitlines()
    assert ENERGY in labels and not imported


@pytest.fixture(scope="module")
def titles():
    return corpus("eu_titles")


@pytest.fixture(scope="module")
def small(titles, tmp_path_factory):
    return train_bundle(load_recipe("linear"), titles[:500], tmp_path_factory.mktemp("small") / "bundle")


def test_many_decisions_improve_a_model_in_general(small, titles, tmp_path):
    truths, unseen = iter(row.labels for row in titles[500:]), titles[1000:1500]
    candidate, verdict = learn(
        small, decided(small, titles[500:1000], lambda _: next(truths)), [], tmp_path / "out"
    )
    before, after = (
        r_precision(small.manifest.taxonomy, each.rank(unseen), unseen) for each in (small, candidate)
    )
    assert after[0] > before[0] + 5 and verdict.gain.at_least > 0


@pytest.mark.parametrize("has_background", [True, False])
def test_another_base_model_gets_the_same_rule(small, lessons, of_kind, unrelated, has_background, tmp_path):
    files = {name: digest for name, digest in small.manifest.checksums.items() if name != BACKGROUND}
    older = Bundle(small.folder, small.manifest.model_copy(update={"checksums": files}))
    candidate, _ = learn(small if has_background else older, lessons, [], tmp_path / "out")
    label = small.manifest.taxonomy.nodes[small.manifest.taxonomy.index[lessons[0].signed[-1]]].id
    assert share_with(candidate, of_kind[30:], label) >= 0.8
    assert share_with(candidate, unrelated, label) <= 0.03


def test_a_sample_is_stored_whole(base, unrelated, tmp_path):
    sample = Sample.of(base, unrelated[:20])
    sample.save(tmp_path / BACKGROUND)
    assert abs(Sample.load(tmp_path / BACKGROUND).matrix - sample.matrix).max() < 0.002


def test_every_built_in_model_has_a_background_and_none_is_stale():
    bundles = [Bundle(file.parent, read_manifest(file.parent)) for file in BUILT_IN.glob(f"*/{MANIFEST}")]
    assert [len(background_of(bundle)) for bundle in bundles] == [2000] * 3
    assert set(SHIPPED.glob("*")) <= {shipped_file(bundle.manifest.version) for bundle in bundles}
