"""One retraining from data to verdict. Started again after a kill, it goes on from where it was."""

import logging
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.models import get_family
from lexstream.pipelines.models.base import Family
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.gate import judge
from lexstream.pipelines.training.learning import dropped_rules, learn
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.recipe import Recipe
from lexstream.workers.decisions.records import Decisions
from lexstream.workers.errors import OutageError
from lexstream.workers.retraining.data import Snapshot, digest, shortcomings
from lexstream.workers.retraining.feedback import read_lessons
from lexstream.workers.retraining.house_rules import Learner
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


class RetrainingJob:
    """Trains or learns a candidate, compares it with the current version and gives the verdict."""

    def __init__(
        self,
        settings: Settings,
        registry: Registry,
        subscriptions: Subscriptions,
        decisions: Decisions,
        stored_rows: Callable[[str], Sequence[CorpusRow]],
        holder: str,
    ) -> None:
        """`stored_rows` gives a sample of the documents that a model gets. `holder` has the lease."""
        self.settings, self.registry, self.store, self.holder = settings, registry, registry.store, holder
        self.subscriptions, self.decisions, self.stored_rows = subscriptions, decisions, stored_rows
        self.request = self._require_lease()
        self.model = self.request.model
        self.plan = settings.retraining_of(self.model)
        self.runs = RetrainingRuns(self.store, self.model)
        self.checkpoints = workspace(self.settings, self.model) / "checkpoints"
        self.folder = self.checkpoints.with_name("requests") / self.request.id
        if not self.folder.exists():
            shutil.rmtree(self.folder.parent, ignore_errors=True)  # of requests that ended elsewhere
            make_folder(self.folder)

    def run(self) -> None:
        """Carries out the request, and records the verdict."""
        try:
            run = self._verdict()
        except OutageError:
            raise
        except LexstreamError as error:
            run = self.ended("failed", [str(error)])
        self.runs.add(run)

    def _verdict(self) -> RetrainingRun:
        if self.request.is_scheduled and not self.registry.promoted(self.model):
            return self.ended("skipped", ["It is a bundle's folder, and not in the registry."])
        if self.request.decisions_only:
            return self._from_decisions()
        snapshot = Snapshot(self.store, self.model, self.folder / "data")
        if not (self.plan.recipe or snapshot.has_corpus()) and self.learner.has_material:
            return self._from_decisions()
        trained = self._from_nothing(snapshot)
        if trained.outcome not in ("refused", "skipped") or not self.learner.has_material:
            return trained
        learnt = self._from_decisions()
        if not learnt.candidate and not (learnt.learning and trained.outcome == "skipped"):
            return trained
        learnt.inputs = trained.inputs
        learnt.reasons += [f"Training from nothing was {trained.outcome}. {each}" for each in trained.reasons]
        return learnt

    def _from_decisions(self) -> RetrainingRun:
        learner, is_scheduled = self.learner, self.request.is_scheduled
        if not learner.has_material:
            return self.ended(
                "skipped", [f"Editors have decided on no act that {self.model} could learn from."]
            )
        reason = learner.reason_to_wait(self.settings.learning.min_decisions if is_scheduled else 1)
        if reason and not self.request.force:
            return self.ended("skipped", [reason])
        log.info("Learning %s from %d decisions", self.model, len(learner.lessons))
        learning = learner.learn(self.folder / "learnt")
        if learning.candidate is None:
            # Editors who agree with the model are no cause for an alert.
            is_routine = is_scheduled and not learner.has_withdrawals
            outcome: RunOutcome = "skipped" if is_routine else "refused"
            return self.ended(outcome, learning.verdict.reasons, learning=learning.verdict)
        settings = self.settings
        learner.remove_old_candidates(
            [*settings.routed_models, *settings.shadows, *self.subscriptions.named_models]
        )
        is_renewed = learner.is_same_rules_renewed(learning)
        return self._offer(learning.candidate, [], is_renewed or self._may_promote, learning=learning.verdict)

    def _from_nothing(self, snapshot: Snapshot) -> RetrainingRun:
        chosen = self._chosen_recipe()
        recipe = (chosen or self.current.recipe).model_copy(update={"name": self.model})
        rows = snapshot.rows(recipe)
        if not rows:
            return self.ended(
                "skipped", [f"There is no labelled data in {snapshot.location}, and no decision."]
            )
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

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.current, self.registry, self.decisions, partial(self.stored_rows, self.model))

    @property
    def _may_promote(self) -> bool:
        """As the settings say, if the request leaves it to them."""
        plans = self.settings.schedules if self.request.is_scheduled else [self.plan]
        return any(plan.promote for plan in plans if plan.model == self.model)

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
        report = self._report(candidate, held_out) if gate.held_out else None
        ruled, learning = None, None
        if gate.promote and self.learner.lessons:  # a few rows among thousands do not teach a house rule
            lessons = read_lessons(self.decisions, self.model, candidate.manifest.taxonomy)
            ruled, learning = learn(candidate, lessons, self.learner.others, self.folder / "learnt")
            dropped = dropped_rules(self.current.manifest.learnt, learning.rules)
            learning.findings += dropped
            learning = learning if ruled or dropped else None
        gate.candidate.version = (ruled or candidate).manifest.version
        details = {"gate": gate, "report": report, "inputs": inputs, "learning": learning}
        return self._offer(ruled or candidate, gate.reasons, self._may_promote, **details)

    def _offer(
        self, candidate: Bundle, objections: list[str], by_default: bool, **details: Any
    ) -> RetrainingRun:
        """Adds the candidate to the registry, and refuses, holds or promotes it."""
        self.registry.add(candidate)
        version, replaces = candidate.manifest.version, self.current.manifest.version
        details |= {"candidate": version, "replaces": replaces}
        reasons = objections or self.subscriptions.harm_from(candidate.manifest)
        if reasons:
            return self.ended("refused", reasons, **details)
        if not (by_default if self.request.promote is None else self.request.promote):
            command = f"lexstream models promote {self.model}@{version}"
            return self.ended(
                "held", [f"It passed the gate, and is left for you to promote: `{command}`."], **details
            )
        self._require_lease()
        try:
            self.registry.promote(self.model, version, replacing=replaces)
        except SupersededError as error:  # with no `inputs`, so that the next run is not skipped
            return self.ended("refused", [str(error)], **details | {"inputs": None})
        return self.ended("promoted", [], **details)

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
