"""Learns from decisions alone: makes a new version of any model, and says whether it should serve."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, hstack

from lexstream.pipelines.metrics.ranking import paired_gain
from lexstream.pipelines.models.base import Scores
from lexstream.pipelines.models.bundle import BUILT_IN, MANIFEST, Bundle, checksum, read_manifest
from lexstream.pipelines.models.house_rules import WEIGHTS, HouseRules, TermWeights
from lexstream.pipelines.models.logistic import Numbers
from lexstream.pipelines.training.adjusting import Adjustment, fit_adjustment
from lexstream.pipelines.training.gate import LearningVerdict, is_shown
from lexstream.pipelines.training.lessons import Lesson, Lessons, usable
from lexstream.pipelines.training.rule_finding import FEWEST_ACTS, FoundRule, RuleFinder
from lexstream.pipelines.training.train import publish, scratch_folder
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import LEARNT_FORMAT, HouseRule, Learnt

ADJUST_FROM = 50  # decided acts
STRENGTHS = (1.0, 1.5, 2.0, 2.5)  # of the adjustment, since a ridge regression understates
MOST_SPILL = 0.02  # of other documents, for all rules that were learnt from few decisions
UNSUPPORTED = 0.005  # the share of other documents that an adjustment may change in any case


class Learning(NamedTuple):
    """The outcome of learning. There is a candidate only if the verdict is to promote it."""

    candidate: Bundle | None
    verdict: LearningVerdict


def learn(serving: Bundle, lessons: Sequence[Lesson], others: Sequence[CorpusRow], out: Path) -> Learning:
    """`lessons` are all that stand, oldest first: what `serving` has learnt before is not kept.

    `others` are undecided documents from the store, whose labels are not read.
    """
    base = serving.base
    return _learn(serving, Lessons.gather(base, usable(lessons, base), others), out)


def _learn(serving: Bundle, lessons: Lessons, out: Path) -> Learning:
    found = _within_spill(RuleFinder(lessons).rules(), lessons)
    adjustment = _supported_adjustment(lessons, found)
    rules = _house_rules(lessons, found, adjustment)
    verdict = _verdict(serving, lessons, rules, _held_out(lessons, found, adjustment))
    return Learning(_written(lessons, rules, out) if verdict.promote else None, verdict)


def _within_spill(found: list[FoundRule], lessons: Lessons) -> list[FoundRule]:
    """Each rule's spill is small, but that of many may add up. The best attested stay."""
    allowed = max(MOST_SPILL, _supported_share(lessons, _held_out(lessons, found)))
    kept = sorted(found, key=lambda each: each.rule.followed_before - each.rule.followed)
    while kept and _spill([each.rule for each in kept]) > allowed:
        kept.pop()
    return sorted(kept, key=lambda each: each.rule.adds)  # removals first, so a label can move in its branch


def _spill(rules: list[HouseRule]) -> float:
    return sum(rule.spill for rule in rules)


def _held_out(lessons: Lessons, found: list[FoundRule], adjustment: Adjustment | None = None) -> Scores:
    """The scores of the lessons, each as if its act had not been decided, and of the own documents."""
    rows = lessons.own.stop
    adjustment = adjustment or Adjustment.none(rows)
    margins = np.array([each.margins[:rows] for each in found], np.float32).reshape(len(found), rows).T
    rules = _house_rules(lessons, found, Adjustment.none(rows))
    return rules.changed(lessons.scores[:rows], margins, adjustment.nodes, adjustment.amounts)


def _supported_adjustment(lessons: Lessons, found: list[FoundRule]) -> Adjustment:
    """The strength that agrees best with held-out decisions, if it does so beyond chance."""
    best, best_gain = Adjustment.none(lessons.own.stop), 0.0
    if len(set(lessons.groups)) < ADJUST_FROM:
        return best
    decided, before = slice(len(lessons)), _held_out(lessons, found)
    agreement, others = lessons.agreement(before[decided]), lessons.labels(before[lessons.own])
    for adjustment in map(fit_adjustment(lessons, before[decided]).scaled, STRENGTHS):
        after = _held_out(lessons, found, adjustment)
        gain = paired_gain((lessons.agreement(after[decided]) - agreement).tolist())
        changed = (lessons.labels(after[lessons.own]) != others).any(axis=1)
        allowed = UNSUPPORTED + _supported_share(lessons, after, before)
        if is_shown(gain) and gain.points > best_gain and changed.sum() <= allowed * len(changed):
            best, best_gain = adjustment, gain.points
    return best


def _supported_share(lessons: Lessons, after: Scores, before: Scores | None = None) -> float:
    """Of other documents, that may change: that of decisions which improve, as far as the subjects match."""
    decided, top = slice(len(lessons)), lessons.base.manifest.taxonomy.levels[0]
    before = lessons.scores if before is None else before
    improved = lessons.agreement(after[decided]) > lessons.agreement(before[decided])
    counts = (lessons.given[rows, top].sum(axis=0) for rows in (decided, lessons.own))
    overlap = np.minimum(*(own / max(own.sum(), 1) for own in counts)).sum()
    return float(overlap * improved.sum() / max(len(improved), 1))


def _house_rules(lessons: Lessons, found: list[FoundRule], adjustment: Adjustment) -> HouseRules:
    width = lessons.sample.matrix.shape[1]
    columns = [coo_array((each.weights, (each.terms, 0 * each.terms)), shape=(width, 1)) for each in found]
    adjusting = coo_array(
        (adjustment.weights.data, adjustment.weights.coords), (width, len(adjustment.nodes))
    )
    matrix = hstack([*columns, adjusting], format="csr", dtype=np.float32)
    rarities = np.pad(adjustment.rarities, (0, width - len(adjustment.rarities)))
    terms = np.flatnonzero(np.diff(matrix.indptr) + rarities)
    matrix = matrix[terms]
    starts, outputs = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    weights = TermWeights(terms, starts, outputs, matrix.data, rarities[terms], adjustment.nodes)
    base, rules = lessons.base, [each.rule for each in found]
    return HouseRules(base.manifest.taxonomy, base.recipe.label_threshold, rules, weights)


def _verdict(serving: Bundle, lessons: Lessons, rules: HouseRules, held_out: Scores) -> LearningVerdict:
    decided, present = slice(len(lessons)), lessons.scores[: lessons.own.stop]
    if serving.house_rules and len(present):
        present = serving.house_rules.laid_over(present, lessons.sample.terms()[: len(present)])
    changed = (lessons.labels(held_out[lessons.own]) != lessons.labels(present[lessons.own])).any(axis=1)
    agreement = lessons.agreement(held_out[decided])
    differences = agreement - lessons.agreement(lessons.scores[decided])
    verdict = LearningVerdict(
        decisions=len(agreement),
        rules=rules.rules,
        gain=paired_gain(differences.tolist()) if len(differences) else None,
        others=len(changed),
        others_changed=int(changed.sum()),
    )
    earlier = serving.manifest.learnt
    if earlier:
        verdict.reasons += _nothing_new(
            earlier, lessons, rules, agreement - lessons.agreement(present[decided])
        )
    elif not (rules.rules or len(rules.weights.adjusted)):
        verdict.reasons.append(
            f"Nothing can be learnt yet from the decisions on {verdict.decisions} acts. A rule takes one "
            f"change on at least {FEWEST_ACTS} acts of one kind, and must predict decisions that it has not "
            "seen better than chance would. Decisions without that change on acts of the kind, such as "
            "earlier approvals, count against it."
        )
    verdict.promote = not verdict.reasons
    verdict.findings = list(_findings(verdict, lessons, earlier, len(rules.weights.adjusted)))
    return verdict


def _nothing_new(earlier: Learnt, lessons: Lessons, rules: HouseRules, differences: Numbers) -> Iterator[str]:
    """A version that has learnt before is replaced for another set of rules, or for a withdrawn decision.

    Else the candidate must agree better with the decisions that are new, which neither has seen.
    """
    digests, known = [lesson.digest for lesson in lessons.each], set(earlier.lessons)
    has_other_rules = set(map(_change, rules.rules)) != set(map(_change, earlier.rules))
    has_learnt = earlier.rules or earlier.adjusted_labels
    if has_other_rules or (has_learnt and known - set(digests)):
        return
    new = np.unique(lessons.groups[np.array([digest not in known for digest in digests], bool)])
    if not len(new):
        yield "The current version has learnt from all these decisions already."
    elif not is_shown(paired_gain(differences[new].tolist())):
        yield f"It agrees no better than the current version with the decisions on {len(new)} new acts."


def _change(rule: HouseRule) -> str:
    return f"{'adds' if rule.adds else 'removes'} {rule.label}"


def dropped_rules(earlier: Learnt | None, rules: Sequence[HouseRule]) -> list[str]:
    """A sentence for each rule that was in force and is not among these."""
    kept = set(map(_change, rules))
    return [
        f"It drops the rule that {_change(rule)}, which the decisions do not bear out any more."
        for rule in (earlier.rules if earlier else ())
        if _change(rule) not in kept
    ]


def _findings(
    verdict: LearningVerdict, lessons: Lessons, earlier: Learnt | None, adjusted: int
) -> Iterator[str]:
    yield from (rule.sentence for rule in verdict.rules)
    yield from dropped_rules(earlier, verdict.rules)
    if adjusted and verdict.gain:
        yield (
            f"It adjusts the scores of {adjusted} labels. In all it agrees better with {verdict.gain.better} "
            f"held-out decisions of {verdict.decisions}, and worse with {verdict.gain.worse}."
        )
    if verdict.promote and verdict.others:
        sentence = (
            f"Of {verdict.others:,} other documents, {verdict.others_changed:,} would change their labels."
        )
        strays = min(round(_spill(verdict.rules) * verdict.others), verdict.others_changed)
        yield (
            f"{sentence} Up to about {strays} of those may be of no rule's kind."
            if verdict.rules and not adjusted
            else sentence
        )
    labels = lessons.base.manifest.taxonomy.index
    unknown = {path for lesson in lessons.each for path in lesson.signed if path not in labels}
    if unknown:
        yield f"The model lacks {len(unknown)} of the signed labels, which only a retraining can add."


def _written(lessons: Lessons, rules: HouseRules, out: Path) -> Bundle:
    base, created = lessons.base, datetime.now(UTC).replace(microsecond=0)
    built_in = BUILT_IN / base.manifest.name
    learnt = Learnt(
        base_version=base.manifest.version,
        base_created=base.manifest.created,
        base_is_built_in=built_in.exists() and read_manifest(built_in).version == base.manifest.version,
        rules=rules.rules,
        adjusted_labels=len(rules.weights.adjusted),
        lessons=sorted(lesson.digest for lesson in lessons.each),
    )
    with scratch_folder(out.resolve()) as scratch:
        folder = scratch / "bundle"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name in base.manifest.checksums:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(base.folder / name, folder / name)
        rules.weights.save(folder)
        files = base.manifest.checksums | {WEIGHTS: checksum(folder / WEIGHTS)}
        content = hashlib.sha256(f"{files}{learnt}".encode()).hexdigest()
        own = {"version": f"{created:%Y%m%d-%H%M%S}-{content[:8]}", "created": created, "checksums": files}
        manifest = base.manifest.model_copy(update={**own, "format_version": LEARNT_FORMAT, "learnt": learnt})
        (folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
        publish(folder, out.resolve())
    return Bundle(out.resolve(), manifest)
