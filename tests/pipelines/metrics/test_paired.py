"""A seeded simulation of the gate's statistics. `benchmarks/gate.py` runs the whole gate on real models."""

import numpy as np
import pytest
from scipy.stats import binom

from lexstream.pipelines.metrics.ranking import chance_of_losses, paired_gain
from lexstream.pipelines.training.gate import is_shown

TRIALS = 200

# A document's possible differences in points, and their chances for a candidate that is 3 points better.
KINDS = {
    "one label a document": ([-100, 0, 100], [0.035, 0.9, 0.065]),
    "several levels": ([-100, -50, -25, 0, 25, 50, 100], [0.01, 0.04, 0.06, 0.72, 0.08, 0.07, 0.02]),
    "small losses and rare large gains": ([-5, 100], [97 / 105, 8 / 105]),
}


def share_passed(kind, sign, documents):
    values, chances = KINDS[kind]
    assert np.dot(values, chances) == pytest.approx(3)
    samples = sign * np.random.default_rng(0).choice(values, (TRIALS, documents), p=chances)
    return np.mean([is_shown(paired_gain(sample)) for sample in samples])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("documents", [10, 30, 100, 1000])
def test_a_candidate_three_points_worse_passes_at_most_one_time_in_twenty(kind, documents):
    assert share_passed(kind, -1, documents) <= 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_candidate_three_points_better_passes_four_times_in_five_on_a_thousand_documents(kind):
    assert share_passed(kind, 1, 1000) >= 0.8


def test_the_bounds_are_those_of_the_normal_approximation_on_many_documents():
    differences = np.random.default_rng(1).normal(2, 20, 2000)
    gain, error = paired_gain(differences), 1.645 * differences.std() / 2000**0.5
    assert gain.at_least == pytest.approx(differences.mean() - error, abs=0.12)
    assert gain.at_most == pytest.approx(differences.mean() + error, abs=0.12)
    assert gain == paired_gain(differences[::-1])


@pytest.mark.parametrize(("lost", "won"), [(10, 0), (7, 3), (0, 0), (700, 600)])
def test_the_sign_test_is_the_binomial_tail(lost, won):
    assert chance_of_losses(lost, won) == pytest.approx(binom.cdf(won, lost + won, 0.5))
