"""A retraining from decisions alone: whether one is called for, and on which version it builds."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.training.learning import Learning, dropped_rules, learn
from lexstream.pipelines.training.lessons import Lesson, usable
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Learnt
from lexstream.workers.decisions.records import Decisions
from lexstream.workers.retraining.feedback import read_lessons
from lexstream.workers.retraining.runs import RetrainingRun, RetrainingRuns
from lexstream.workers.serving.registry import Registry, built_in_version

CANDIDATES_KEPT = 3  # of those that nobody has promoted


@dataclass
class Learner:
    """Learns a successor to the current version from the editors' decisions."""

    current: Bundle
    registry: Registry
    decisions: Decisions
    read_others: Callable[[], Sequence[CorpusRow]]  # stored documents that the model gets

    def __post_init__(self) -> None:
        self.model = self.current.manifest.name
        self.runs = RetrainingRuns(self.registry.store, self.model)

    @property
    def has_material(self) -> bool:
        return bool(self.lessons or self.current.manifest.learnt or self._offered)

    @cached_property
    def lessons(self) -> list[Lesson]:
        serving = self._new_built_in or self.current
        return usable(read_lessons(self.decisions, self.model, serving.manifest.taxonomy), serving)

    @cached_property
    def others(self) -> Sequence[CorpusRow]:
        return self.read_others()

    @property
    def has_withdrawals(self) -> bool:
        """Whether a decision that something was learnt from has since been undone, replaced or purged."""
        learnt = self._offered or self.current.manifest.learnt
        return bool(learnt and (learnt.rules or learnt.adjusted_labels) and self._known - self._digests)

    @property
    def is_renewal(self) -> bool:
        """Whether this is the first run since a release brought another built-in model."""
        if self._new_built_in is None:
            return False
        built_on = [self._offered and self._offered.base_version, self._last and self._last.candidate]
        return self._new_built_in.manifest.version not in built_on

    def reason_to_wait(self, fewest: int) -> str | None:
        new = len(self._digests - self._known)
        if new >= fewest or self.has_withdrawals or self.is_renewal:
            return None
        if new:
            return f"Learning waits for {fewest} new decisions, and has {new}."
        if self._offered and self._last:
            command = f"lexstream models promote {self.model}@{self._last.candidate}"
            return f"No decision is new since the run {self._last.id}. `{command}` publishes its candidate."
        return "No decision is new to the current version."

    def learn(self, out: Path) -> Learning:
        if self._new_built_in is None:
            return learn(self.current, self.lessons, self.others, out)
        # A renewal needs nobody's consent, so it has only what was published before.
        earlier = self.current.manifest.learnt
        lessons = self._published(earlier) if earlier and self.is_renewal else self.lessons
        candidate, verdict = learn(self._new_built_in, lessons, self.others, out)
        verdict.findings += dropped_rules(earlier, verdict.rules)
        version = self._new_built_in.manifest.version
        verdict.findings.insert(0, f"It builds on this release's built-in model, {version}.")
        verdict.promote, verdict.reasons = True, []
        return Learning(candidate or self._new_built_in, verdict)

    def is_same_rules_renewed(self, learning: Learning) -> bool:
        """The new built-in model would have served at once, but for the house rules that it now has."""
        earlier = self.current.manifest.learnt
        return bool(earlier and self.is_renewal and not dropped_rules(earlier, learning.verdict.rules))

    def remove_old_candidates(self, in_use: Collection[str]) -> None:
        """Each is a copy of the whole model, and there may be a new one every day."""
        held = (run for run in self.runs.history() if run.candidate and not run.gate)
        promoted = self.registry.promoted(self.model)
        for run in islice(held, CANDIDATES_KEPT - 1, 2 * CANDIDATES_KEPT):
            is_kept = run.candidate in (*promoted, built_in_version(self.model))
            if run.candidate and not (is_kept or f"{self.model}@{run.candidate}" in in_use):
                self.registry.remove(self.model, run.candidate)

    def _published(self, learnt: Learnt) -> list[Lesson]:
        """A digest holds labels' names, so it is taken with those of the version that learnt it."""
        digests = set(learnt.lessons)
        as_learnt = read_lessons(self.decisions, self.model, self.current.manifest.taxonomy)
        texts = {lesson.text for lesson in as_learnt if lesson.digest in digests}
        return [lesson for lesson in self.lessons if lesson.text in texts]

    @cached_property
    def _digests(self) -> set[str]:
        return {lesson.digest for lesson in self.lessons}

    @property
    def _known(self) -> set[str]:
        """Those of the last candidate count too, so that it is not made again, and a rollback holds."""
        learnt = self._offered or self.current.manifest.learnt
        return set(learnt.lessons if learnt else ())

    @cached_property
    def _last(self) -> RetrainingRun | None:
        run = self.runs.last_learning()
        return run if run and run.replaces == self.current.manifest.version else None

    @cached_property
    def _offered(self) -> Learnt | None:
        """What the last candidate learnt, if it was held or rolled back."""
        with suppress(BundleError):  # it may have been pruned
            if self._last and self._last.candidate:
                return self.registry.manifest(self.model, self._last.candidate).learnt
        return None

    @cached_property
    def _new_built_in(self) -> Bundle | None:
        """This release's, if the current version is or builds on that of another release."""
        learnt, version = self.current.manifest.learnt or self._offered, built_in_version(self.model)
        own = self.current.base.manifest.version
        if learnt and learnt.base_is_built_in and version not in (None, own):
            return self.registry.open(self.model, str(version))
        return None
