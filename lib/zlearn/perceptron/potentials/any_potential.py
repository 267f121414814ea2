"""The replica solution for a potential of the user's own, with any number of steps."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from zlearn._checks import (
    one_of,
    positive_number,
    real_array,
    real_number,
    whole_number,
)
from zlearn._progress import progress
from zlearn.perceptron._potential import checked_noise
from zlearn.perceptron.potentials._phases import Request, phases_of
from zlearn.perceptron.potentials._sides import binary, spherical
from zlearn.perceptron.potentials._table import OutOfReach, Tabulated, ground_states, tabulate
from zlearn.perceptron.potentials.saddle import Saddle

_REACHES = (12.0, 48.0, 192.0)  # of the table; the first holds a normal law to 1e-32
_MOST_STEPS = 12  # further steps gain less than the rounding of the free energy
_WEIGHTS = {"binary": binary, "spherical": spherical}


def solve_potential(
    potential: Callable[..., Any],
    alpha: Any,
    beta: float = 1.0,
    steps: float = 0,
    weights: str = "binary",
    noise: float = 0.0,
    *,
    branch: str = "low",
    m: float | None = None,
) -> Any:
    r"""Solve the replica equations for any potential, temperature and number of steps.

    Students :math:`J` have weight :math:`\exp[-\beta \sum_\mu V(\lambda_\mu)]`. Parisi's
    recursion,

    .. math::

        f_{i-1}(h) = \frac{1}{m_i} \ln \int Dz\, e^{m_i f_i(h + z \sqrt{q_i - q_{i-1}})},

    starts from :math:`f_K = \ln \int Dz\, e^{-\beta V(h + z \sqrt{1 - q_K})}` for an example,
    and from :math:`\ln 2\cosh h` for a weight, with :math:`\hat q` for :math:`q`. The result is
    stationary in every overlap and every :math:`m_i`.

    Parameters
    ----------
    potential
        :math:`V(\lambda)`, for arrays or for one float at a time. It may have steps and kinks
        anywhere (up to 500), and be ``inf`` where a stability is forbidden. It is sampled on
        :math:`|\lambda| \le 12`, and out to 192 if the solution needs it. A spike narrower
        than :math:`0.002\sqrt{1+\lambda^2}` can be missed.
    alpha
        Examples per weight, above 0. A sequence gives a list, and samples the potential once.
    beta
        Inverse temperature, above 0. ``inf`` gives the ground states.
    steps
        The number K of steps of replica symmetry breaking, up to 12; 0 is replica symmetry.
        Each step is searched for, both next to the solution before it and far from it, and
        may be frozen (:math:`q_K = 1`). A capacity is that of the ansatz, and can fall with K:
        just above it the ground states have a positive energy. ``inf`` extrapolates from up
        to six steps to the continuous limit, and keeps the ``q``, ``m`` and ``replicons`` of
        the last.
    weights
        ``"binary"`` for :math:`J \in \{\pm1\}^N`, or ``"spherical"`` for :math:`|J|^2 = N`.
        The teacher is of the same kind.
    noise
        The chance that a label is flipped, from 0 to 0.5, which is storage of random labels.
    branch
        ``"low"`` is reached from an untrained student, and ``"high"`` from the teacher. Where
        only one solution exists, as past a spinodal, both give it.
    m
        With ``steps=1`` and a finite ``beta``, holds :math:`m_1` at this value, up to 1. The
        result then describes metastable states, and counts them by its ``complexity``.

    Returns
    -------
    Saddle
        ``phi`` and the symmetric overlaps are good to about 1e-8 (1e-6 at zero temperature),
        and a corner within 1e-7 of the teacher is reported as the teacher. The result is the
        prediction of an ansatz: believe it only if ``stable`` is true and, on the hypercube,
        ``entropy`` is not negative. Otherwise add steps.

    Raises
    ------
    ValueError
        If the potential is NaN or ``-inf`` somewhere, is noisy, falls so fast that Z diverges,
        or forbids every student; or if 1 - q cannot be resolved, because a finite ``beta`` is
        too large, or ``alpha`` too near the capacity of a potential that leaves its plateau
        very flatly.
    RuntimeError
        If the equations do not converge, or an unstable solution cannot be improved.

    Examples
    --------
    Error counting at zero temperature is Gibbs learning.

    >>> from zlearn.perceptron import solve_potential
    >>> gibbs = solve_potential(lambda x: x < 0, alpha=1.0, beta=float("inf"))
    >>> round(gibbs.rho, 6), round(gibbs.entropy, 6), gibbs.stable, gibbs.branch
    (0.560715, 0.106108, True, 'low')

    With random labels, beyond the capacity, the students freeze as they cool.

    >>> from zlearn.perceptron import solve_potential
    >>> glass = solve_potential(lambda x: x < 0, alpha=1.0, beta=10, steps=1, noise=0.5)
    >>> glass.q[1], glass.entropy
    (1.0, 0.0)
    """
    one_of("branch", branch, ("low", "high"))
    one_of("weights", weights, _WEIGHTS)
    if np.ndim(steps) or steps != math.inf:
        steps = whole_number("steps", steps, 0, _MOST_STEPS, "inf gives the limit of many")
    if np.ndim(beta) or beta != math.inf:
        beta = positive_number("beta", beta)
    if m is not None and ((m := positive_number("m", m)) > 1 or steps != 1 or beta == math.inf):
        raise ValueError("m must be at most 1, and needs steps=1 and a finite beta")
    loads = real_array("alpha", alpha, 1) if np.ndim(alpha) else [real_number("alpha", alpha)]
    loads = [positive_number("alpha", load) for load in loads]

    @cache
    def tables(reach: float) -> tuple[Tabulated, Tabulated | None]:
        table = tabulate(potential, reach)
        degenerate = beta == math.inf and table.has_plateau
        return table, ground_states(potential, table, reach) if degenerate else None

    def solve(load: float) -> Saddle:
        request = Request(load, beta, steps, _WEIGHTS[weights], checked_noise(noise), m)
        for reach in _REACHES:
            with suppress(OutOfReach):
                return _choose(phases_of(request, *tables(reach)), branch)
        raise ValueError(
            f"potential drives stabilities past |λ| = {reach:g} at alpha = {load:g}: bound it "
            "from below, or let it fall no faster than linearly"
        )

    saddles = [solve(load) for load in progress(loads, "alpha")]
    return saddles if np.ndim(alpha) else saddles[0]


def _choose(phases: list[Saddle], branch: Any) -> Saddle:
    chosen, other = (phases[0], phases[-1]) if branch == "low" else (phases[-1], phases[0])
    if max(abs(chosen.rho - other.rho), abs(chosen.q0 - other.q0)) < 1e-5:
        return chosen
    # Ground states of equal energy compete by entropy.
    beaten = (other.free_energy, -other.entropy) < (chosen.free_energy, -chosen.entropy)
    return replace(chosen, branch=branch, metastable=beaten)
