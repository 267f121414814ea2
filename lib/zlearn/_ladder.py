"""Ladders, weights and error bars for particles of any kind, continuous or discrete.

Particles live on islands that never exchange them. Each island gives an unbiased estimate of a
ratio of integrals, so their scatter is an error bar, unless all of them miss one region.
"""

import math
import sys

import numpy as np

from zlearn._checks import Floats, Indices
from zlearn.estimate import Estimate

ISLANDS = 16


def relative_weights(log_weights: Floats) -> tuple[Floats, Floats]:
    """Weights scaled to mean one along the last axis, and the log of the mean removed."""
    top = log_weights.max(axis=-1, keepdims=True)
    extinct = np.isneginf(top)
    weights = np.where(extinct, 1.0, np.exp(log_weights - np.where(extinct, 0.0, top)))
    mean = weights.mean(axis=-1, keepdims=True)
    return weights / mean, (top + np.log(mean))[..., 0]


def leave_one_out(weights: Floats) -> Floats:
    """The log of the mean of the other weights, for each of a row of weights of mean one."""
    count = weights.shape[-1]
    # The floor keeps this finite when one weight carries the whole mean.
    return np.log(np.maximum(count - weights, 1e-12) / (count - 1))


def log_mean(log_weights: Floats) -> Estimate:
    """The log of the mean of independent weights, with its jackknife standard error.

    The error is widened by the standard deviation of Student's t, which matters for few
    weights.
    """
    weights, value = relative_weights(np.ravel(log_weights))
    widening = (weights.size - 1) / math.sqrt(max(weights.size - 3, 1))
    return Estimate(float(value), float(leave_one_out(weights).std() * widening))


def agree(one: Estimate, other: Estimate) -> bool:
    """Whether two estimates lie within three standard errors of each other."""
    slack = 3 * math.hypot(one.error, other.error) + 1e-12 * abs(one.value)
    return abs(one.value - other.value) <= slack


def resample(log_weights: Floats, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Systematic resampling of each row: flat indices of parents, and each log mean weight."""
    weights, gain = relative_weights(log_weights)
    islands, size = weights.shape
    edges = np.cumsum(weights, axis=1)
    edges *= size / edges[:, -1:]
    passed = np.minimum(edges + rng.random((islands, 1)), size).astype(np.intp)
    passed[:, -1] = size
    parents = np.repeat(np.arange(weights.size), np.diff(passed, prepend=0).ravel())
    # An extinct island counts as zero from now on; borrowed particles keep its state valid.
    rows = parents.reshape(islands, size)
    rows[np.isneginf(gain)] = rows[gain.argmax()]
    return parents, gain


def next_beta(energy: Floats, beta: float, end: float = 1.0, keep: float = 0.5) -> float:
    """The next rung: weights ``exp((beta - rung) * energy)`` keep ``keep`` of the sample.

    Particles of weight zero are left out of the count, since no step is short enough to save
    them.
    """
    excess = energy[energy < np.inf] - energy.min()

    def is_gentle(step: float) -> bool:
        weights = np.exp(-np.minimum(step * excess, 700))
        return bool(weights.sum() ** 2 >= keep * weights.size * (weights @ weights))

    low, high = sys.float_info.min, end - beta
    if is_gentle(high):
        return end
    while high > 1.05 * low:  # bisection of the logarithm, since the step may be of any size
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if is_gentle(middle) else (low, middle)
    return beta + low
