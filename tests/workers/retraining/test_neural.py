"""Each neural family, from a schedule to a result of the retrained version, with every role running."""

import time

import pytest

from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.workers.retraining.runs import RetrainingRuns
from lexstream.workers.serving.loaded_models import POINTER_SECONDS
from tests.support.processes import wait_for
from tests.support.retraining import MODEL, ROUTES, install, put_rows
from tests.support.toy_encoder import PATHS, toy_encoder, toy_recipe, toy_rows

BILSTM = {"dimension": "16", "hidden": "8", "clusters": "2", "learning_rate": "0.03", "epochs": "12"}


@pytest.mark.parametrize("family", [pytest.param("bilstm", marks=pytest.mark.long), "encoder"])
def test_a_schedule_replaces_a_model_that_learnt_wrong_labels(new_system, tmp_path, family):
    recipe = load_recipe("bilstm", BILSTM) if family == "bilstm" else toy_recipe(toy_encoder(tmp_path / "e"))
    rows, opposite = toy_rows(tests=10), dict(zip(PATHS, reversed(PATHS), strict=True))
    wrong = [row.model_copy(update={"labels": [opposite[row.labels[0]]]}) for row in rows]
    system = new_system(routes=ROUTES, retraining=[{"model": MODEL, "every_hours": 24, "nice": 0}])
    install(system.services, train_bundle(recipe.model_copy(update={"name": MODEL}), wrong, tmp_path / "old"))
    put_rows(system.services, rows)

    system.up()
    (run,) = wait_for(lambda: list(RetrainingRuns(system.services.store, MODEL).history()), 240, system.logs)

    assert run.outcome == "promoted", run.reasons
    assert system.services.registry.manifest(MODEL, run.gate.candidate.version).family == family
    time.sleep(POINTER_SECONDS)  # how long workers may go on with the version before
    system.put("tax.txt", "The member states shall ensure that the excise tax on tobacco applies to tobacco.")
    result = system.result()
    assert (result["model"]["version"], result["labels"][0]["path"][0]) == (run.gate.candidate.version, "tax")
