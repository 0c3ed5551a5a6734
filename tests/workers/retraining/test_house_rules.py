"""From editors' decisions to a version with house rules."""

import shutil
import tomllib

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.training import learning
from lexstream.schemas.decisions import Scope
from lexstream.schemas.documents import Document
from lexstream.workers.exporter.agreement import AgreementMetrics
from lexstream.workers.retraining.feedback import read_lessons
from lexstream.workers.retraining.runs import RetrainingQueue, RetrainingRequest
from lexstream.workers.serving import loaded_models, registry
from tests.support.bench import Bench
from tests.support.editing import decide
from tests.support.environment import ROOT, shared
from tests.support.retraining import MODEL, ROUTES, install, put_rows, retrain_in_process
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows, train_toy

DRONES = 10


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return train_toy(tmp_path_factory.mktemp("sound") / "bundle", name=MODEL)


@pytest.fixture
def bench(new_system, redis, sound, monkeypatch):
    monkeypatch.setattr(loaded_models, "POINTER_SECONDS", 0)
    system = new_system(redis=redis, routes=ROUTES)
    install(system.services, sound)
    return Bench(system)


def on_drones(seed):
    return f"The unmanned drone and the remote operator of the drone. The {text_about(AIR, seed=seed)}."


def teach(bench, numbers=range(DRONES)):
    """Acts on drones also go under VAT."""
    for number in numbers:
        bench.system.put(f"{number}.txt", on_drones(number))
    bench.sync()
    for number in numbers:
        decide(bench.system, f"{number}.txt", "correct", add=["09.30"])


def follows_the_rule(bench):
    classifier = Classifier(bench.services.registry.open(MODEL, current(bench)))
    texts = [on_drones("new"), f"The {text_about(AIR, seed='new')}."]
    results = classifier.classify([Document(text=text, language="en") for text in texts])
    drone, other = ({label.id for label in result.labels} for result in results)
    assert other == {"07.40"}
    return "09.30" in drone


def current(bench):
    return bench.services.registry.current(MODEL)


def scheduled_run(bench):
    request = RetrainingRequest(model=MODEL, decisions_only=True, is_scheduled=True)
    RetrainingQueue(bench.services.store).update(lambda state: state.requests.append(request))
    return retrain_in_process(bench.services)


def lessons(bench, model=MODEL):
    services = bench.services
    return read_lessons(services.decisions, model, services.models.current(model).taxonomy)


def test_the_schedule_waits_for_enough_decisions_and_holds_what_it_learns(bench, sound):
    assert scheduled_run(bench).outcome == "skipped"
    teach(bench, range(DRONES - 1))
    assert scheduled_run(bench).reasons == ["Learning waits for 10 new decisions, and has 9."]
    teach(bench, [DRONES])
    held = scheduled_run(bench)
    assert (held.outcome, current(bench)) == ("held", sound.manifest.version)
    assert "adds 09.30 to acts about" in held.learning.findings[0]
    assert held.candidate in scheduled_run(bench).reasons[0]

    bench.system.configure(learning={"promote": True, "min_decisions": 1})
    teach(bench, [DRONES + 1])
    assert scheduled_run(bench).outcome == "promoted"
    assert follows_the_rule(bench)
    bench.services.registry.rollback(MODEL)
    assert scheduled_run(bench).outcome == "skipped"
    assert not follows_the_rule(bench)


def test_undone_decisions_take_their_rule_with_them(bench):
    teach(bench)
    assert retrain_in_process(bench.services).outcome == "promoted"
    for number in range(1, DRONES):
        decide(bench.system, f"{number}.txt", "undo")
    assert "drops the rule" in scheduled_run(bench).learning.findings[0]
    assert retrain_in_process(bench.services, force=True).outcome == "promoted"
    assert not follows_the_rule(bench)
    decide(bench.system, "0.txt", "undo")  # nothing rests on it, so no run is refused for it every day
    assert scheduled_run(bench).outcome == "skipped"


def test_a_decision_on_off_topic_text_is_no_lesson(new_system, redis):
    bench = Bench(new_system(redis=redis, routes=[{"models": ["eu-directory"]}]))
    soup = tomllib.loads((ROOT / "tests/support/off_topic.toml").read_text())["off_topic"]["en"][0]
    bench.put("soup.txt", soup)
    decide(bench.system, "soup.txt", "correct", add=["12.10.20"])
    assert lessons(bench, "eu-directory") == []


def test_candidates_that_nobody_promotes_do_not_pile_up(bench):
    teach(bench)
    runs = []
    for number in range(DRONES, DRONES + 4):
        teach(bench, [number])
        runs.append(retrain_in_process(bench.services, promote=False))
    kept = {current(bench), *(run.candidate for run in runs[1:])}
    assert set(bench.services.registry.versions()[MODEL]) == kept


def test_a_lesson_outlasts_a_deletion_and_copies_are_one(bench):
    bench.put("copy.txt", on_drones(0))
    teach(bench, [0])
    decide(bench.system, "copy.txt", "correct", add=["09.30"], by="ben")
    bench.put("plain.txt", f"The {text_about(AIR)}.")
    decide(bench.system, "plain.txt", "approve")
    bench.system.delete("plain.txt")
    bench.sync()
    assert [(each.shown, set(each.signed)) for each in lessons(bench)] == [
        ([AIR], {AIR, VAT}),
        ([AIR], {AIR}),
    ]


def test_a_decision_on_one_act_of_a_file_teaches_that_act_alone(new_system, redis):
    bench, model = Bench(new_system(redis=redis, routes=[{"models": ["eu-directory"]}])), "eu-directory"
    (result,) = bench.put("issue.pdf", shared("data/files/greek/fek_B433_2018_many_acts.pdf").read_bytes())
    decide(bench.system, "issue.pdf", "approve")
    decide(bench.system, "issue.pdf", "correct", add=["12.10.20"], scope=Scope(part=2))
    (lesson,) = lessons(bench, model)
    assert result["parts"][1]["title"][:20] in lesson.text
    assert len(lesson.text) == result["parts"][1]["end"] - result["parts"][1]["start"]
    assert [path[-1][:8] for path in set(lesson.signed) - set(lesson.shown)] == ["12.10.20"]
    decide(bench.system, "issue.pdf", "undo")
    assert lessons(bench, model) == []
    assert len(list(bench.services.store.scan(f"training/{model}/"))) == 1


def test_a_corpus_that_gives_no_better_model_does_not_keep_a_rule_out(bench):
    teach(bench)
    put_rows(bench.services, toy_rows())
    run = retrain_in_process(bench.services)
    assert (run.outcome, run.gate) == ("promoted", None)
    assert "Training from nothing was refused" in run.reasons[0]
    assert follows_the_rule(bench)


def test_a_model_that_is_trained_anew_gets_the_house_rules_too(bench):
    bench.system.configure(retraining=[{"model": MODEL, "tolerance": 50}])
    teach(bench)
    put_rows(bench.services, toy_rows())
    run = retrain_in_process(bench.services)
    assert (run.outcome, run.gate.candidate.version) == ("promoted", current(bench))
    assert [rule.label for rule in run.learning.rules] == ["09.30"]
    assert follows_the_rule(bench)


@pytest.fixture
def release(sound, tmp_path, monkeypatch):
    """Makes a bundle the built-in model, as `sound` is at first."""

    def release(bundle):
        shutil.rmtree(tmp_path / "built-in", ignore_errors=True)
        shutil.copytree(bundle.folder, tmp_path / "built-in" / MODEL)
        monkeypatch.setattr(registry, "_built_in", lambda _: bundle.manifest)

    monkeypatch.setattr(registry, "_built_in_names", lambda: [MODEL])
    for module in (registry, learning):
        monkeypatch.setattr(module, "BUILT_IN", tmp_path / "built-in")
    release(sound)
    return release


def test_the_next_release_brings_its_own_model_and_the_published_rules_stay(bench, release, tmp_path):
    teach(bench)
    before = retrain_in_process(bench.services).candidate
    teach(bench, [DRONES])
    rows = toy_rows(train=20)
    for row in rows:  # a label keeps its id under a new name
        row.labels = [(AIR[0], "07.40 Aviation") if path == AIR else path for path in row.labels]
    newer = train_toy(tmp_path / "newer", rows, name=MODEL)
    release(newer)

    assert scheduled_run(bench).outcome == "promoted"
    learnt = bench.services.registry.manifest(MODEL, current(bench)).learnt
    assert (learnt.base_version, len(learnt.lessons)) == (newer.manifest.version, DRONES)
    assert follows_the_rule(bench)
    bench.services.registry.rollback(MODEL)
    assert (scheduled_run(bench).outcome, current(bench)) == ("skipped", before)


def test_a_new_built_in_model_that_loses_a_rule_is_held_and_says_so(bench, release, tmp_path):
    teach(bench)
    retrain_in_process(bench.services)
    release(train_toy(tmp_path / "newer", toy_rows([AIR, RAIL, FISH]), name=MODEL))
    run = scheduled_run(bench)
    assert run.outcome == "held"
    assert "drops the rule that adds 09.30" in run.learning.findings[-1]


def test_only_models_that_a_promotion_would_change_learn_by_default(bench):
    def scheduled(**settings):
        bench.system.configure(**settings)
        return [(plan.model, plan.promote) for plan in bench.services.settings.schedules]

    routes = [{"models": [MODEL, "eurovoc", "./folder", "tax@1"]}]
    assert scheduled(routes=routes) == [("eurovoc", False), (MODEL, False)]
    assert scheduled(retraining=[{"model": MODEL}]) == [(MODEL, True), ("eurovoc", False)]
    assert scheduled(learning={"enabled": False}) == [(MODEL, True)]


def test_agreement_counts_each_standing_decision_once(bench, sound):
    metrics = AgreementMetrics(bench.services.decisions)

    def counts():
        samples = [sample for metric in metrics.read() for sample in metric.samples]
        assert {sample.labels["version"] for sample in samples} == {sound.manifest.version}
        return {sample.labels["outcome"]: sample.value for sample in samples}

    teach(bench, range(3))
    assert counts() == {"corrected": 3}
    decide(bench.system, "0.txt", "undo")
    decide(bench.system, "1.txt", "correct", remove=["09.30"])
    assert counts() == {"corrected": 1, "agreed": 1}
