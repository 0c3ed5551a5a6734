"""One retraining from data to verdict. Started again after a kill, it goes on from where it was."""

import logging
import shutil
from functools import cached_property
from typing import Any

from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.models import get_family
from lexstream.pipelines.models.base import Family
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.gate import judge
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.recipe import Recipe
from lexstream.workers.errors import OutageError
from lexstream.workers.retraining.data import Snapshot, digest, shortcomings
from lexstream.workers.retraining.runner import workspace
from lexstream.workers.retraining.runs import (
    RetrainingQueue,
    RetrainingRequest,
    RetrainingRun,
    RetrainingRuns,
    RunOutcome,
)
from lexstream.workers.serving.registry import Registry, SupersededError
from lexstream.workers.settings import Settings
from lexstream.workers.storage.private import make_folder
from lexstream.workers.subscriptions.roster import Subscriptions

NAMELESS = {"id": "", "split": "train"}  # an unlabelled file's id is its path, which differs from run to run

log = logging.getLogger(__name__)


def retrain(settings: Settings, registry: Registry, subscriptions: Subscriptions, holder: str) -> None:
    """Carries out the request that `holder` has the lease on, and records the run."""
    job = RetrainingJob(settings, registry, subscriptions, holder)
    try:
        run = job.run()
    except OutageError:
        raise
    except LexstreamError as error:
        run = job.ended("failed", [str(error)])
    job.runs.add(run)


class RetrainingJob:
    """Trains a candidate, compares it with the current version and gives the verdict."""

    def __init__(
        self, settings: Settings, registry: Registry, subscriptions: Subscriptions, holder: str
    ) -> None:
        self.settings, self.registry, self.store, self.holder = settings, registry, registry.store, holder
        self.subscriptions = subscriptions
        self.request = self._require_lease()
        self.model = self.request.model
        self.plan = settings.retraining_of(self.model)
        self.runs = RetrainingRuns(self.store, self.model)
        self.checkpoints = workspace(self.settings, self.model) / "checkpoints"
        self.folder = self.checkpoints.with_name("requests") / self.request.id
        if not self.folder.exists():
            shutil.rmtree(self.folder.parent, ignore_errors=True)  # of requests that ended elsewhere
            make_folder(self.folder)

    def run(self) -> RetrainingRun:
        chosen = self._chosen_recipe()
        recipe = (chosen or self.current.recipe).model_copy(update={"name": self.model})
        snapshot = Snapshot(self.store, self.model, self.folder / "data")
        rows = snapshot.rows(recipe)
        if not rows:
            return self.ended("skipped", [f"There is no labelled data in {snapshot.location}."])
        rows = get_family(recipe.family).relabelled(recipe, rows)
        unlabelled = snapshot.unlabelled(recipe)
        inputs = digest([*rows, *(row.model_copy(update=NAMELESS) for row in unlabelled)], chosen)
        earlier = next((run for run in self.runs.history() if run.inputs), None)
        if earlier and earlier.inputs == inputs and not self.request.force:
            return self.ended(
                "skipped", [f"The data is as in the run {earlier.id}, which was {earlier.outcome}."]
            )
        reasons = shortcomings(self.current.manifest, rows, snapshot.location, len(unlabelled))
        if reasons:
            return self.ended("refused", reasons, inputs=inputs)
        return self._decide(self._train(recipe, rows, unlabelled), rows, inputs)

    def ended(self, outcome: RunOutcome, reasons: list[str], **details: Any) -> RetrainingRun:
        return RetrainingRun(
            id=self.request.id, model=self.model, outcome=outcome, reasons=reasons, **details
        )

    @cached_property
    def current(self) -> Bundle:
        """The version that was current when the run began: the only one that the candidate may replace."""
        noted, registry = self.folder / "current-version", self.registry
        version = noted.read_text(encoding="utf-8") if noted.exists() else ""
        if not version:
            version = registry.current(self.model)
            noted.write_text(version, encoding="utf-8")
        return registry.open(self.model, version)

    def _chosen_recipe(self) -> Recipe | None:
        if not self.plan.recipe:
            return None
        recipe = load_recipe(self.plan.recipe)
        family: Family[Recipe] = get_family(recipe.family)
        return family.with_taxonomy_read(recipe, earlier=lambda: self.current.manifest)

    def _train(self, recipe: Recipe, rows: list[CorpusRow], unlabelled: list[CorpusRow]) -> Bundle:
        # Slow to import, and most runs are skipped.
        from lexstream.pipelines.training.train import train_bundle

        out = self.folder / "candidate"
        if out.exists():
            return Bundle.open(out)
        log.info("Retraining %s on %d rows", self.model, len(rows))
        return train_bundle(recipe, rows, out, self.checkpoints, unlabelled)

    def _decide(self, candidate: Bundle, rows: list[CorpusRow], inputs: str) -> RetrainingRun:
        seen = {*self.current.manifest.trained_on, *candidate.manifest.trained_on}
        held_out = [row for row in rows if row.split == "test" and row.id not in seen]
        subscribed = self.subscriptions.label_ids(self.model)
        gate = judge(self.current, candidate, held_out, subscribed, self.plan.tolerance)
        self.registry.add(candidate)
        details = {"gate": gate, "report": self._report(candidate, held_out) if gate.held_out else None}
        reasons = gate.reasons or self.subscriptions.harm_from(candidate.manifest)
        if reasons:
            return self.ended("refused", reasons, inputs=inputs, **details)
        if not (self.plan.promote if self.request.promote is None else self.request.promote):
            command = f"lexstream models promote {self.model}@{gate.candidate.version}"
            advice = f"It passed the gate, and is left for you to promote: `{command}`."
            return self.ended("held", [advice], inputs=inputs, **details)
        self._require_lease()
        try:
            self.registry.promote(self.model, gate.candidate.version, replacing=gate.current.version)
        except SupersededError as error:  # with no `inputs`, so that the next run is not skipped
            return self.ended("refused", [str(error)], **details)
        return self.ended("promoted", [], inputs=inputs, **details)

    def _report(self, candidate: Bundle, held_out: list[CorpusRow]) -> str:
        from lexstream.pipelines.evaluation.evaluate import evaluate
        from lexstream.pipelines.evaluation.report import render_report

        page = render_report(evaluate(candidate, held_out), candidate.manifest)
        return self.runs.add_report(self.request.id, page)

    def _require_lease(self) -> RetrainingRequest:
        request = RetrainingQueue(self.store).read().held_by(self.holder)
        if request is None:
            raise OutageError("The lease has passed to another worker.")
        return request
