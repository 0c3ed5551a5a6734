"""Small logistic regressions that are drawn towards a prior, which decides where examples are few."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

Numbers = NDArray[np.float64]


def fit(
    inputs: Numbers, truth: NDArray[np.bool_], prior: Numbers, least: Numbers, pull: Numbers | float
) -> Numbers:
    """The coefficients for `inputs`, which are (coefficients, examples)."""

    def loss_and_gradient(coefficients: Numbers) -> tuple[float, Numbers]:
        loss, errors = log_loss(coefficients @ inputs, truth)
        return loss, inputs @ errors

    return minimised(loss_and_gradient, prior, least, pull)


def log_loss(
    logits: Numbers, truth: NDArray[np.bool_], weights: Numbers | float = 1
) -> tuple[float, Numbers]:
    """And its gradient."""
    losses = weights * (np.logaddexp(0, logits) - logits * truth)
    return float(np.sum(losses)), weights * (expit(logits) - truth)


def minimised(
    objective: Callable[[Numbers], tuple[float, Numbers]],
    prior: Numbers,
    least: Numbers,
    pull: Numbers | float,
) -> Numbers:
    """With `least` at 0, a poor validation set can flatten a ranking but never reverse it."""

    def with_prior(values: Numbers) -> tuple[float, Numbers]:
        (loss, gradient), drift = objective(values), values - prior
        return loss + float(pull * drift @ drift) / 2, gradient + pull * drift

    bounds = [(bound, None) for bound in least]
    best = minimize(with_prior, prior, jac=True, bounds=bounds, method="L-BFGS-B")
    return np.asarray(best.x).round(4)
