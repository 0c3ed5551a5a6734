"""From the files under training/ to a verdict."""

import gzip
from pathlib import Path

import pytest

from lexstream.pipelines.models.linear import training
from lexstream.pipelines.models.linear.training import SvmProblem
from lexstream.pipelines.training import train
from lexstream.schemas.corpus import CorpusRow
from lexstream.workers.errors import OutageError
from lexstream.workers.retraining.data import Snapshot, with_corrections
from lexstream.workers.retraining.runs import RetrainingQueue, RetrainingRuns, last_runs
from tests.support.acts import AIR as AIR_ACT
from tests.support.acts import VAT as VAT_ACT
from tests.support.retraining import MODEL, install, put_rows, retrain_in_process, shuffled_rows, train_weak
from tests.support.toy_directory import AIR, EXCISE, FISH, RAIL, VAT, text_about, toy_rows


class Killed(BaseException):
    pass


def kill(*_):
    raise Killed


def current(system):
    return system.services.registry.current(MODEL)


def during_training(monkeypatch, action):
    train_bundle = train.train_bundle
    monkeypatch.setattr(train, "train_bundle", lambda *given: (action(), train_bundle(*given))[1])


def test_better_data_is_promoted_and_worse_is_refused_each_with_a_report(system):
    services = system.services
    put_rows(services, toy_rows())
    better = retrain_in_process(services)
    assert (better.outcome, current(system)) == ("promoted", better.gate.candidate.version)
    assert better.gate.held_out == sum(row.split == "test" for row in toy_rows())

    put_rows(services, shuffled_rows())
    worse = retrain_in_process(services)
    assert (worse.outcome, current(system)) == ("refused", better.gate.candidate.version)
    assert "worse overall" in worse.reasons[0]
    for run in (better, worse):
        assert run.gate.candidate.version in Path(run.report).read_text()
        assert run.gate.candidate.version in services.registry.versions()[MODEL]
    assert list(RetrainingRuns(services.store, MODEL).history()) == [worse, better]


def test_the_same_rows_are_skipped_however_they_are_filed_so_a_rollback_holds(system, weak):
    system.configure(retraining=[{"model": MODEL}])
    services, rows = system.services, toy_rows()
    assert last_runs(services.store, [MODEL]) == {}
    assert "no labelled data" in retrain_in_process(services).reasons[0]
    put_rows(services, rows)
    assert retrain_in_process(services) == last_runs(services.store, [MODEL])[MODEL]
    services.registry.rollback(MODEL)

    put_rows(services, rows[:50:-1])
    rest = "\n".join(row.model_dump_json() for row in rows[:51])
    services.store.put(f"training/{MODEL}/2026/rest.jsonl.gz", gzip.compress(rest.encode()))
    for _ in range(2):
        assert (
            retrain_in_process(services).outcome
            == last_runs(services.store, [MODEL])[MODEL].outcome
            == "skipped"
        )
    assert current(system) == weak.manifest.version
    assert retrain_in_process(services, force=True).outcome == "promoted"


@pytest.mark.parametrize(
    ("setting", "flag", "outcome"), [(True, False, "held"), (False, None, "held"), (False, True, "promoted")]
)
def test_the_choice_can_be_left_to_a_person(system, weak, setting, flag, outcome):
    system.configure(retraining=[{"model": MODEL, "promote": setting}])
    put_rows(system.services, toy_rows())
    run = retrain_in_process(system.services, promote=flag)
    assert (run.outcome, run.gate.promote, run.needs_attention) == (outcome, True, False)
    assert (current(system) == weak.manifest.version) == (outcome == "held")
    assert run.gate.candidate.version in system.services.registry.versions()[MODEL]


def test_a_request_that_promotes_nothing_is_not_overruled_by_one_that_joins_it(system):
    queue = RetrainingQueue(system.services.store)
    joined = [queue.request(MODEL, promote=wanted).promote for wanted in (None, False, True, None)]
    assert joined == [None, False, False, False]


def test_a_tie_is_promoted_only_with_a_tolerance(system):
    put_rows(system.services, toy_rows())
    retrain_in_process(system.services)
    assert retrain_in_process(system.services, force=True).outcome == "refused"
    system.configure(retraining=[{"model": MODEL, "tolerance": 6}])
    assert retrain_in_process(system.services, force=True).outcome == "promoted"


def test_a_changed_recipe_is_a_reason_to_train(system, tmp_path):
    put_rows(system.services, toy_rows())
    retrain_in_process(system.services)
    (tmp_path / "mine.toml").write_text('family = "linear"\ncoded_names = true\nc = 3')
    system.configure(retraining=[{"model": MODEL, "recipe": str(tmp_path / "mine.toml")}])
    version = retrain_in_process(system.services).gate.candidate.version
    assert system.services.registry.manifest(MODEL, version).recipe["c"] == [3]


@pytest.mark.parametrize(("models", "outcome"), [([], "refused"), (["another"], "promoted")])
def test_a_label_may_disappear_only_if_nobody_subscribes_to_it(system, models, outcome):
    system.configure(subscriptions=[{"name": "excise", "filter": {"labels": ["09.40"], "models": models}}])
    put_rows(system.services, toy_rows([AIR, RAIL, VAT, FISH]))
    run = retrain_in_process(system.services)
    assert run.outcome == outcome
    assert ("09.40" in "".join(run.reasons)) == (outcome == "refused")


def test_a_handful_of_corrections_cannot_replace_the_starter(system):
    services, texts = system.services, {AIR: AIR_ACT, VAT: VAT_ACT}
    rows = [
        CorpusRow(id=f"{path[-1]}-{number}", language="en", split="train", text=text, labels=[path])
        for path, text in texts.items()
        for number in range(20)
    ]
    put_rows(services, rows, "corrections/ours.jsonl", model="eu-directory")
    run = retrain_in_process(services, "eu-directory")
    assert run.outcome == "refused"
    for advice in ("the data has 40.", "training/eu-directory/", "corpus fetch eurlex-acts"):
        assert advice in " ".join(run.reasons)
    assert len(services.registry.versions()["eu-directory"]) == 1


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (toy_rows([AIR, RAIL], train=40), "no example of 2 of the 3 top-level labels"),
        (toy_rows(test=1), "The test split has 5 documents"),
    ],
)
def test_data_on_which_the_gate_would_mislead_is_refused_untrained(system, monkeypatch, rows, reason):
    during_training(monkeypatch, kill)
    put_rows(system.services, rows)
    run = retrain_in_process(system.services)
    assert run.outcome == "refused"
    assert reason in run.reasons[0]


def test_an_unreadable_file_fails_every_run_and_is_named_as_in_the_store(system):
    put_rows(system.services, toy_rows())
    system.services.store.put(f"training/{MODEL}/new/bad.jsonl", b'{"text": "x", "labels": "A"}\n{"text"')
    for _ in range(2):
        run = retrain_in_process(system.services)
        assert run.outcome == "failed"
        assert run.reasons[0].startswith(
            f"{system.services.store.location}training/laws/new/bad.jsonl: line 2"
        )


def test_a_version_promoted_by_hand_meanwhile_is_not_replaced(system, monkeypatch, tmp_path):
    by_hand = train_weak(tmp_path / "by-hand", c=2)
    put_rows(system.services, toy_rows())
    with monkeypatch.context() as patch:
        during_training(patch, lambda: install(system.services, by_hand))
        run = retrain_in_process(system.services)
    assert (run.outcome, current(system)) == ("refused", by_hand.manifest.version)
    assert "no longer the current version" in run.reasons[0]
    assert retrain_in_process(system.services).gate.current.version == by_hand.manifest.version


def test_a_run_that_has_lost_its_lease_promotes_nothing(system, weak, monkeypatch):
    queue = RetrainingQueue(system.services.store)
    during_training(monkeypatch, lambda: queue.release(queue.read().lease.holder))
    put_rows(system.services, toy_rows())
    with pytest.raises(OutageError, match="lease"):
        retrain_in_process(system.services)
    assert current(system) == weak.manifest.version


def test_a_killed_run_goes_on_from_its_checkpoints_whatever_has_arrived_since(system, monkeypatch):
    fitted, fit, deaths = [], SvmProblem.fit, [4]

    def fit_or_die(problem, node, c):
        if node in deaths:
            kill(deaths.pop())
        fitted.append(node)
        return fit(problem, node, c)

    monkeypatch.setattr(training, "LABELS_PER_CHECKPOINT", 2)
    monkeypatch.setattr(SvmProblem, "fit", fit_or_die)
    put_rows(system.services, toy_rows())
    with pytest.raises(Killed):
        retrain_in_process(system.services)
    put_rows(system.services, shuffled_rows())
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(RetrainingRuns, "add", kill)  # after the promotion
        retrain_in_process(system.services)

    run = retrain_in_process(system.services)
    assert run.outcome == "promoted"
    assert system.services.registry.promoted(MODEL) == [run.gate.current.version, run.gate.candidate.version]
    assert fitted == list(range(7))


@pytest.mark.parametrize("on_bucket", [False, True])
def test_corpus_files_and_label_folders_are_read_and_litter_is_not(
    new_system, request, weak, tmp_path, on_bucket
):
    store = new_system(minio=request.getfixturevalue("minio") if on_bucket else None).services.store
    files = {
        "Μάιος 1+1.csv": f"text,labels\n{text_about(AIR)},{' > '.join(AIR)}",
        f"{'/'.join(EXCISE)}/act.txt": text_about(EXCISE),
        ".DS_Store": "\0",
        ".git/config": "[core]",
        "upload.csv.part": "text,la",
    }
    for name, content in files.items():
        store.put(f"training/{MODEL}/{name}", content.encode())
    store.put(f"training/{MODEL}-other/x.csv", b"text,labels\nother,Other")
    rows = Snapshot(store, MODEL, tmp_path / "copy").rows(weak.recipe)
    assert [row.labels for row in rows] == [[AIR], [EXCISE]]


def test_a_correction_overrides_the_corpus_and_is_never_held_out():
    def row(id_, language, split, path, text=None):
        return CorpusRow(id=id_, language=language, split=split, text=text or id_ + language, labels=[path])

    corpus = [row("a", "en", "test", AIR), row("a", "de", "test", AIR), row("b", "en", "test", AIR)]
    corpus.append(row("a copy", "en", "test", AIR, text="aen"))
    assert with_corrections(corpus, [row("a", "en", "test", VAT)]) == [
        row("a", "de", "train", VAT),
        row("b", "en", "test", AIR),
        row("a", "en", "train", VAT),
    ]
