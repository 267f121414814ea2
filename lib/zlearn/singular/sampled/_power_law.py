"""Fitting C t^λ (-log t)^(θ-1) to the curve that a run leaves behind.

This is model averaging over weighted least-squares fits, with errors by the jackknife over the
islands. Depths are in nats of -log t.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zlearn._checks import Floats, whole_number
from zlearn._ladder import leave_one_out, relative_weights
from zlearn.estimate import Estimate

LARGEST_MISFIT = 3  # Times its expected size: χ² on six bins passes this once in 150 runs.
BINS = 7  # Of increments in one fit: enough to show a bend, and few enough to be independent.
LEAST_DEPTH = 10  # Over less than this, a logarithm cannot be told from a change of λ.
# The origin of the logarithm is tried at so many places, from so far before the first level.
ORIGINS, EARLIEST_ORIGIN = 25, -12
# The prior odds against each further logarithm: for a whole run, and for one cut short.
ODDS_AGAINST, ODDS_IF_SHORT = 1.5, 2.5


@dataclass(frozen=True)
class PowerLaw:
    r"""A fit of :math:`C t^\lambda (-\log t)^{\theta-1}`, with :math:`t = 1/n` for evidence.

    Attributes
    ----------
    lam : Estimate
        The exponent. Its error includes the doubt about ``theta``.
    theta : int
        The most probable multiplicity. A logarithm is a faint signal: this is evidence, not
        proof.
    constant : Estimate
        :math:`C`, given ``theta``.
    theta_probability : float or None
        The weight of ``theta`` among the multiplicities tried. None if the run could not show
        it, in which case ``theta`` is 1 by assumption.

    Examples
    --------
    >>> from zlearn import singular
    >>> from sympy.abc import x
    >>> law = singular.tube_volume(x**2, {x: (-1, 1)}, rng=0).fit()
    >>> round(law.lam.value, 1), law.theta
    (0.5, 1)
    """

    lam: Estimate
    theta: int
    constant: Estimate
    theta_probability: float | None


def fit_power_law(
    depth: Floats,
    logs: Floats,
    dimension: int,
    theta: int | None,
    is_exact: bool = True,
    is_cut_short: bool = False,
) -> PowerLaw:
    """Fit ``logs`` (a row a level, a column an island) against ``depth``, which is -log t.

    The law is taken as log C - λ depth + (θ - 1) log(depth - origin), since a change of the
    units of f moves the origin. The result is an average over θ, the origin and the depth at
    which the law is taken to begin, so that the doubt about each of them enters the error. A
    short or inexact curve bends for other reasons than θ, so only its far half is fitted.
    Where mixing cut the run short, the bend of its approach to the law can pass for a
    logarithm and raise λ, so more is skipped and each logarithm needs more evidence.

    A parameter in small units joins in late, and that bend too can pass for a logarithm. So the
    law is taken to begin only where some candidate fits all that follows to within its noise.
    """
    if len(depth) <= BINS or depth[-1] - depth[0] < 1:
        raise ValueError(
            "the run is too shallow to fit: give a smaller t or volume, or a larger n, and "
            "check that f vanishes in the box"
        )
    span = depth[-1] - depth[0]
    shows_theta = is_exact and span >= LEAST_DEPTH
    if theta is None and not shows_theta:
        one, two = (fit_power_law(depth, logs, dimension, k, is_exact) for k in (1, 2))
        error = math.hypot(one.lam.error, two.lam.value - one.lam.value)
        return PowerLaw(Estimate(one.lam.value, error), 1, one.constant, None)
    choices = range(1, dimension + 1) if theta is None else [whole_number("theta", theta)]
    # Row 0 pools all the islands; each later row leaves one out, for the jackknife.
    weights, pooled = relative_weights(logs)
    curves = pooled + np.vstack([np.zeros(len(depth)), leave_one_out(weights).T])
    # Three guesses at how much of the approach to the law to skip, whose fits are averaged.
    early = (min(span / 4, 5), min(span / 3, 8), min(span / 2, 14))
    if is_cut_short:
        early = (0.3 * span, 0.4 * span, 0.5 * span)
    skips = early if shows_theta else (0.5 * span, 0.65 * span, 0.8 * span)
    penalty = ODDS_IF_SHORT if is_cut_short else ODDS_AGAINST
    for begin in span * np.arange(0, 0.7, 0.1):  # the last third or so is always fitted
        windows = [
            _window(depth, curves, begin, skip * (1 - begin / span), choices, penalty)
            for skip in skips
        ]
        if not shows_theta or windows[0][-1] < LARGEST_MISFIT:
            break
    thetas, odds, lams, log_constants, _ = (
        np.hstack(part) for part in zip(*windows, strict=True)
    )
    odds /= odds.sum()

    def average(samples: Floats, share: Floats) -> Estimate:
        mean = samples @ share
        doubt = share @ (samples[0] - mean[0]) ** 2
        return Estimate(float(mean[0]), math.sqrt(_jackknife_variance(mean) + doubt))

    best = int(np.bincount(thetas, odds).argmax())
    probability = float(odds[thetas == best].sum())
    log_c = average(log_constants, odds * (thetas == best) / probability)
    constant = math.exp(min(log_c.value, 700))
    return PowerLaw(
        average(lams, odds), best, Estimate(constant, constant * log_c.error), probability
    )


def _jackknife_variance(samples: Floats) -> Any:
    return (len(samples) - 2) * samples[1:].var(axis=0)


def _window(
    depth: Floats,
    curves: Floats,
    begin: float,
    skip: float,
    choices: Sequence[int],
    penalty: float,
) -> tuple[Any, ...]:
    """θ, weight, λ and log C of each candidate law, and the least misfit, in units of noise.

    The law holds after the first ``begin`` of depth, and is fitted after a further ``skip``.

    The errors of a curve accumulate like a random walk, so it is the increments that are
    fitted.
    """
    start = min(np.searchsorted(depth, depth[0] + begin + skip), len(depth) - (BINS - 1))
    begin = min(begin, depth[start] - depth[0] - skip)  # if too few levels would be left
    origins = depth[0] + np.linspace(
        EARLIEST_ORIGIN, (begin + depth[start] - depth[0]) / 2, ORIGINS
    )
    thetas, origins = (grid.ravel() for grid in np.meshgrid(choices, origins))
    # Bins, wider where the logarithm bends less, absorb the correlation between near levels.
    zero = min(depth[0] + begin, depth[start]) - 2
    edges = zero + np.geomspace(depth[start] - zero, depth[-1] - zero, BINS + 1)
    knots = np.unique(np.searchsorted(depth, edges - 1e-9))
    depth, widths = depth[knots], np.diff(depth[knots])
    lines = curves[:, None, knots] - (thetas[:, None] - 1) * np.log(depth - origins[:, None])
    lams = (lines[..., 0] - lines[..., -1]) / widths.sum()
    misses = (np.diff(lines) + lams[..., None] * widths) / np.sqrt(widths)
    misfit = (misses[0] ** 2).sum(axis=-1)
    scatter = _jackknife_variance(misses[:, 0]).sum() + 1e-24
    noise = max(scatter, misfit.min())
    # Student's law, not the normal, as the noise is itself estimated and the law is inexact.
    odds = (1 + misfit / (2 * noise)) ** -float(len(widths)) / penalty**thetas
    return (
        thetas,
        odds / odds.sum(),
        lams,
        lines[..., 0] + lams * depth[0],
        misfit.min() / scatter,
    )
