"""Finds the house rules in editors' corrections: a label that they add to one kind of act, or remove from it.

A rule is a logistic regression on the few terms that set those acts apart. Its counter-examples are the
decisions that went the other way, and ordinary documents, although some of these are of the same kind.
"""

import string
from collections import Counter
from collections.abc import Iterator
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, expit

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.house_rules import BUCKETS, PAIRS, SCORES, heading_of
from lexstream.pipelines.models.logistic import Numbers
from lexstream.pipelines.text.stems import Integers
from lexstream.pipelines.training.lessons import Lessons, Mask
from lexstream.schemas.manifest import HouseRule, ScoreRule

FEWEST_ACTS = 4  # on which editors made the same change
MOST_CANDIDATES = 120
SAME_CHANGE = 0.9  # two changes are one if they go together so often
FOLDS = 5
TERMS = 40
# How far a rule trusts a stem of the heading, one of the opening, a pair and a score.
TRUST, SCORES_ONLY = np.array([1, 0.7, 0.6, 1.5]), np.array([0, 0, 0, 1.0])
PENALTY = 0.01
NEWTON_STEPS = 6
SMALLEST_POOL = 50  # ordinary documents, for their share to mean anything
KEEPERS_WEIGHT = 0.15  # of the ordinary documents that have a label which is to be removed
THRESHOLDS = np.arange(0, 6, 0.1)  # log-odds
MOST_SPILL = 0.006
# A kind of which fewer examples are recognised may be no kind at all, so few documents count as of it.
DISTINCT_FROM, MOST_OF_A_VAGUE_KIND = 0.8, 0.015
LEAST_PRECISION, LEAST_RECALL = 0.8, 0.5
CHANCE = 0.002  # that any rule passes by luck
MOST_REACH = 0.15  # a wider kind may be all that the user has, unless other decisions show otherwise
UNLIKE = 3  # a kind may be so many times commoner among a user's documents than in the sample
NAMING_LESSONS = 30
PAIR_PREFERENCE, LABEL_PREFERENCE = 1.4, 0.45  # as a kind's name, to a single word
STOCK_RATIO, LEAST_NAMING = 2, 0.4  # a phrase with a lower log ratio is found in acts of any kind


class Candidate(NamedTuple):
    """A change that editors made several times. The masks are over the lessons."""

    node: int
    adds: bool
    made: Mask  # also where they signed what a version with the rule gave
    refused: Mask


class FoundRule(NamedTuple):
    """A rule that held-out decisions bear out."""

    rule: HouseRule
    terms: Integers
    weights: Numbers
    margins: Floats  # for each row of the sample; a lesson's is by a rule that was learnt without it


class RuleFinder:
    """Tries each repeated change as a rule."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons, self.taxonomy = lessons, lessons.base.manifest.taxonomy
        matrix = lessons.sample.matrix
        if lessons.borrowed.stop > lessons.borrowed.start:  # any score would set the lessons apart
            matrix = matrix[:, :SCORES]
        self._rows, self._columns, self._totals = matrix, matrix.tocsc(), matrix.sum(axis=0)
        self._pools = [self._mask(rows) for rows in (lessons.own, lessons.borrowed)]
        self._parents = np.array(self.taxonomy.parents)
        self._removed = lessons.shown & ~lessons.signed
        self.candidates = [*self._candidates(lessons.signed & ~lessons.shown, adds=True)]
        self.candidates += self._candidates(self._removed, adds=False)
        self.candidates.sort(key=lambda each: -each.made.sum() * self._telling(each.made, each.made)[1][0])
        del self.candidates[MOST_CANDIDATES:]

    def rules(self) -> list[FoundRule]:
        found = list(filter(None, map(self._tried, self.candidates)))
        return [each for each in found if not any(self._covers(other, each) for other in found)]

    def _covers(self, one: FoundRule, other: FoundRule) -> bool:
        """Adding a label adds those above it, and removing one removes those below."""
        upper, lower = (other.rule.path, one.rule.path) if one.rule.adds else (one.rule.path, other.rule.path)
        if one.rule.adds != other.rule.adds or upper == lower or lower[: len(upper)] != upper:
            return False
        applies = other.margins[: len(self.lessons)] > 0
        return bool(np.mean(one.margins[: len(self.lessons)][applies] > 0) >= SAME_CHANGE)

    def _candidates(self, changes: Mask, adds: bool) -> Iterator[Candidate]:
        lessons = self.lessons
        for node in np.flatnonzero(changes.sum(axis=0) >= FEWEST_ACTS):
            of_children = changes[np.ix_(changes[:, node], self._parents == node)]
            alone = of_children[of_children.sum(axis=1) == 1].sum(axis=0)
            if alone.max(initial=0) >= SAME_CHANGE * len(of_children):
                continue  # it merely goes along with one child
            is_wanted = lessons.signed[:, node] == adds
            departs = lessons.given[: len(lessons), node] != adds
            if lessons.acts_among(changes[:, node]) >= FEWEST_ACTS:
                yield Candidate(int(node), adds, changes[:, node] | (is_wanted & departs), ~is_wanted)

    def _tried(self, candidate: Candidate) -> FoundRule | None:
        lessons = self.lessons
        would_change = (lessons.given[:, candidate.node] != candidate.adds) | self._mask(lessons.borrowed)
        against = self._counter_weights(candidate, would_change)
        terms, weights, bias, logits = self._fit(candidate, against, np.zeros(len(lessons), bool))
        folds = lessons.groups % FOLDS
        ranks = np.unique(lessons.groups[candidate.made])
        for fold in range(FOLDS):  # the acts with the change are dealt out evenly
            folds[np.isin(lessons.groups, ranks[fold::FOLDS])] = fold
        for held_out in (folds == fold for fold in np.unique(folds)):
            logits[self._mask(held_out)] = self._fit(candidate, against, held_out)[3][self._mask(held_out)]
        for threshold in THRESHOLDS:
            rule = self._measured(candidate, logits, threshold, would_change)
            if rule.spill <= MOST_SPILL and rule.precision >= LEAST_PRECISION:
                break
        else:
            return None
        if not self._is_borne_out(candidate, rule, (logits > threshold) & would_change):
            return None
        rule.bias = bias - float(threshold)
        rule.about = self._about(candidate)
        rule.in_translation = self._by_scores(candidate, against, logits > threshold, would_change)
        return FoundRule(rule, terms, weights, (logits - threshold).astype(np.float32))

    def _by_scores(
        self, candidate: Candidate, against: Numbers, of_kind: Mask, would_change: Mask
    ) -> ScoreRule | None:
        """Glossaries miss many terms of art, so other languages also get the rule by its scores alone.

        It must seldom stray from what the whole rule does with documents whose wording it knows.
        """
        none = np.zeros(len(self.lessons), bool)
        terms, weights, bias, logits = self._fit(candidate, against, none, SCORES_ONLY)
        is_score, own = (terms >= SCORES) & (abs(weights) > 0.01), self._pools[0] & would_change
        allowed = min(MOST_SPILL * self._pools[0].sum(), 1 + np.sum(own & of_kind) / 2)
        is_tested = own | (self._mask(candidate.refused) & would_change)
        strays = np.sort(logits[is_tested & ~of_kind])[::-1]
        threshold = strays[int(allowed) :].max(initial=0)
        if not is_score.any() or np.mean(logits[self._mask(candidate.made)] > threshold) < LEAST_RECALL:
            return None
        languages = Counter(lesson.language for lesson in compress(self.lessons.each, candidate.made))
        return ScoreRule(
            known_languages=sorted(code for code, count in languages.items() if count >= FEWEST_ACTS),
            weights=dict(
                zip((terms[is_score] - SCORES).tolist(), weights[is_score].round(3).tolist(), strict=True)
            ),
            bias=bias - threshold,
        )

    def _counter_weights(self, candidate: Candidate, would_change: Mask) -> Numbers:
        """Each source of counter-examples weighs as much as the examples do together, unless it is small."""
        refused = self._mask(candidate.refused)
        weights = refused / max(refused.sum(), candidate.made.sum())
        for pool in self._pools:
            weights += pool / max(pool.sum(), 10 * SMALLEST_POOL)
        if not candidate.adds:
            keepers = self._pools[0] & would_change
            weights += KEEPERS_WEIGHT * keepers / max(keepers.sum(), SMALLEST_POOL)
        return np.asarray(weights, np.float64)

    def _contrast(self, examples: Mask, made: Mask) -> tuple[Integers, Numbers, Numbers]:
        """The terms that recur in the examples, their share there, and its log ratio to that elsewhere."""
        own = self._rows[np.flatnonzero(examples)]
        terms, places = np.unique(own.indices, return_inverse=True)
        shares = np.bincount(places, own.data) / examples.sum()
        outside = self._totals[terms] - self._rows[np.flatnonzero(made)].sum(axis=0)[terms]
        elsewhere = (outside + 3) / (self._rows.shape[0] - made.sum() + 3)
        return terms, shares * (np.bincount(places) > 1), np.log(np.maximum(shares / elsewhere, 1))

    def _telling(self, examples: Mask, made: Mask, trust: Numbers = TRUST) -> tuple[Integers, Numbers]:
        """The terms that are common in the examples and rare elsewhere, best first, and how much so."""
        terms, shares, ratios = self._contrast(examples, made)
        strengths = shares**1.3 * ratios * trust[terms.clip(max=SCORES) // BUCKETS]
        best = np.argsort(-strengths, kind="stable")[:TERMS]
        return terms[best], strengths[best] + 1e-6

    def _fit(
        self, candidate: Candidate, against: Numbers, held_out: Mask, trust: Numbers = TRUST
    ) -> tuple[Integers, Numbers, float, Numbers]:
        """The terms, their weights, the bias and every row's log-odds. A weak term is penalised more."""
        examples = candidate.made & ~held_out
        terms, strengths = self._telling(examples, candidate.made, trust)
        scales, truth = strengths / strengths[0], self._mask(examples)
        inputs = np.column_stack([self._columns[:, terms].toarray() * scales, np.ones(len(truth))])
        weights = against * ~self._mask(held_out) + truth / examples.sum()
        penalties = np.append(np.full(len(terms), PENALTY), PENALTY / 10)
        fitted = np.zeros(len(penalties))
        for _ in range(NEWTON_STEPS):
            chances = expit(inputs @ fitted)
            gradient = inputs.T @ (weights * (chances - truth)) + penalties * fitted
            curvature = (inputs.T * (weights * chances * (1 - chances))) @ inputs + np.diag(penalties)
            fitted -= np.linalg.solve(curvature, gradient)
        return terms, fitted[:-1] * scales, float(fitted[-1]), inputs @ fitted

    def _measured(
        self, candidate: Candidate, logits: Numbers, threshold: float, would_change: Mask
    ) -> HouseRule:
        """The ordinary documents above the median example are taken for half of those of its kind."""
        lessons, made, node = self.lessons, candidate.made, self.taxonomy.nodes[candidate.node]
        changes, decided = (logits > threshold) & would_change, slice(len(lessons))
        hits = lessons.acts_among(made & changes[decided])
        misses = lessons.acts_among(candidate.refused & changes[decided])
        of_examples = logits[decided][made]
        is_typical = (logits > max(np.median(of_examples), threshold)) & would_change
        typical_share = np.mean(of_examples >= max(np.median(of_examples), threshold))
        kind_for_each = np.mean(of_examples > threshold) / max(float(typical_share), 0.1)
        pools = [pool for pool in self._pools if pool.sum() >= SMALLEST_POOL]
        most_of_kind = 1 if np.mean(of_examples > threshold) >= DISTINCT_FROM else MOST_OF_A_VAGUE_KIND
        spills = [
            changes[pool].mean() - min(kind_for_each * is_typical[pool].mean(), most_of_kind)
            for pool in pools
        ]
        return HouseRule(
            adds=candidate.adds,
            label=node.id,
            path=node.path,
            bias=0,
            ancestors=0 if candidate.adds else self._ancestors_removed(candidate),
            decisions=lessons.acts_among(made),
            followed=lessons.acts_among(made & (changes | ~would_change)[decided]),
            followed_before=lessons.acts_among(made & ~would_change[decided]),
            precision=round((hits + 0.9) / (hits + misses + 1), 4),
            reach=max(((changes[pool].sum() + 1) / pool.sum() for pool in pools), default=1),
            spill=max([0, *spills]),
        )

    def _ancestors_removed(self, candidate: Candidate) -> int:
        """All of them, up to one that editors mostly kept as a label in its own right."""
        signed = self.lessons.signed[candidate.made]
        *ancestors, _ = self.taxonomy.implied([self.taxonomy.nodes[candidate.node].path])
        for count, node in enumerate(reversed(ancestors)):
            is_childless = ~signed[:, self._parents == node].any(axis=1)
            if signed[is_childless, node].sum() > is_childless.sum() / 2:
                return count
        return len(ancestors)

    def _is_borne_out(self, candidate: Candidate, rule: HouseRule, changes: Mask) -> bool:
        """Chance must fail to explain either why the changes fall on its kind, or why its kind gets them.

        A label can be removed only where it is shown, so there every removal counts as a try.
        """
        lessons, hits = self.lessons, rule.followed - rule.followed_before
        tries = rule.decisions - rule.followed_before
        if hits < max(FEWEST_ACTS - 1, LEAST_RECALL * tries):
            return False
        usual_rate = candidate.made.sum() / (candidate.made | candidate.refused).sum()
        if not candidate.adds:
            tries = lessons.acts_among(self._removed.any(axis=1) | candidate.made)
            depth = self.taxonomy.levels[len(rule.path) - 1]
            usual_rate = self._removed[:, depth].sum() / lessons.shown[:, depth].sum()
        applied = lessons.acts_among(changes[: len(lessons)])
        chance = bdtrc(hits - 1, applied, usual_rate)
        if rule.reach <= MOST_REACH:
            chance = min(chance, bdtrc(hits - 1, tries, UNLIKE * rule.reach))
        return bool(chance < CHANCE / len(self.candidates))

    def _about(self, candidate: Candidate) -> str:
        """The word or two in the examples' headings that set them apart most, or else such a label."""
        reader, phrases = self.lessons.base.term_reader, Counter[tuple[int, str]]()
        for number in np.flatnonzero(candidate.made)[-NAMING_LESSONS:]:
            row = self.lessons.each[number].row
            words = heading_of(row.full_text).lower().split()
            words = [word.strip(string.punctuation) for word in words]
            for phrase in {*words, *map(" ".join, pairwise(words))}:
                if all(word.replace("-", "").isalpha() and len(word) > 2 for word in phrase.split()):
                    own = reader.read(phrase, row.language).terms
                    if len(own) > 2 * phrase.count(" "):  # the last is the pair, if both words count
                        phrases[int(own[-1]), phrase] += 1
        names = {term: phrase for (term, phrase), _ in reversed(phrases.most_common())}
        terms, shares, ratios = self._contrast(candidate.made, candidate.made)
        preferences = np.select([terms >= SCORES, terms >= PAIRS], [LABEL_PREFERENCE, PAIR_PREFERENCE], 1)
        strengths = shares * (ratios - STOCK_RATIO) * preferences
        for term in terms[np.argsort(-strengths)][: np.sum(strengths > LEAST_NAMING)].tolist():
            if term in names:
                return names[term]
            if term >= SCORES:
                return f"“{self.taxonomy.nodes[term - SCORES].name}”"
        return ""

    def _mask(self, rows: slice | Mask) -> Mask:
        """Over all rows of the sample, from a slice of them or from a mask over the lessons."""
        mask = np.zeros(len(self.lessons.sample), bool)
        mask[rows if isinstance(rows, slice) else np.flatnonzero(rows)] = True
        return mask
