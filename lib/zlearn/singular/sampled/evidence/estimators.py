"""The two calls that temper: for the evidence, and for the exponent with which it falls."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zlearn._checks import Floats, Seed, positive_number
from zlearn._ladder import agree
from zlearn.estimate import Estimate
from zlearn.singular.sampled._power_law import PowerLaw
from zlearn.singular.sampled.evidence.bridge import UNSEEN, bridge, descend_neck
from zlearn.singular.sampled.evidence.result import Evidence, least_energy, summarise
from zlearn.singular.sampled.evidence.tempering import temper, while_mixing
from zlearn.singular.sampled.smc.energy import EnergyFunction
from zlearn.singular.sampled.smc.formula import is_function, on_box
from zlearn.singular.sampled.smc.modes import search
from zlearn.singular.sampled.smc.particles import FORGOTTEN, Level, ParticleSet
from zlearn.singular.sampled.smc.priors import Prior
from zlearn.singular.sampled.smc.repeats import Run, is_mixed, until_agreed

MOST_SWEPT = 5  # In more dimensions, trial points on a floor lie over 5% of a side apart.
DEPTH = 120  # The fall of log Z that shows a logarithm, and still costs about a second.


def log_evidence(
    f: Any = None,
    box: Any = None,
    n: float | None = None,
    rng: Seed = None,
    *,
    log_likelihood: Callable[[Floats], ArrayLike] | None = None,
    prior: Any = None,
    gradient: Callable[[Floats], ArrayLike] | None = None,
    particles: int | None = None,
) -> Evidence:
    r"""The log of the mean of :math:`e^{-nf}` over a box, or of a likelihood over its prior.

    Sequential Monte Carlo carries particles from the prior to the posterior through a ladder of
    temperatures, and moves them at each until they are measured to have mixed. The scatter of
    16 independent islands of particles gives the error. A search then
    looks for peaks and funnels that the ladder missed, and bridge sampling from the posterior
    gives a second estimate. If the two agree, the more precise is returned; if not, the run is
    repeated with more work. There is nothing to tune. Give ``f, box, n``, or
    ``log_likelihood, prior``.

    Parameters
    ----------
    f, box
        As in :func:`tube_volume`, but the sign of ``f`` counts.
    n : float
        The sample size. With ``log_likelihood`` only WBIC and the learning coefficient need it.
    rng : int or Generator, optional
    log_likelihood : callable
        From an (N, d) array of parameters to N log-likelihoods, each summed over the data. It
        may be flat, or ``-inf``, on whole regions. It is called only inside the prior's
        support, and at most a little beyond the points that have shown mass: the prior's draws,
        the particles, and any that fit better than they do.
    prior : list or dict
        Independent blocks, in the order of the columns: each is (low, high) or a continuous
        SciPy distribution, such as ``stats.gamma(0.01)`` or ``stats.Normal()``. A Dirichlet of
        k weights gives k columns. Keys name the :attr:`Evidence.samples`.
    gradient : callable, optional
        From the same (N, d) array to the (N, d) derivatives of ``log_likelihood``, or of a
        function ``f``. It raises the limit on d from 100 to 5,000, and up to 1,000 the moves
        learn the correlations from it.
    particles : int, optional
        From 256 to 2^20; by default 4,096, and fewer above 24 parameters. The error falls as
        the square root of this number, which is raised if the error exceeds 0.4.

    Raises
    ------
    ValueError
        If the function raises, or is NaN or unbounded, at a point that has mass; the point is
        named. If the likelihood is zero at every point drawn from the prior, or is one other
        constant at every point tried among more than five parameters. If ``n`` is so large that
        rounding error in ``f`` decides the answer.
    RuntimeError
        If, after three repeats, the estimates still disagree, or the particles still pass too
        seldom between separate modes to weigh them.

    Notes
    -----
    A separate mode is found only if a particle, or one of up to 40,960 trial points, falls on
    its slopes; otherwise its mass is missed without warning. Beside a mode whose deviation is
    5% of the side of a box, the default finds one of 0.1% with 2 parameters, 1% with 5 and 2%
    with 10. It mostly misses 0.01%, 0.3% and 1%. More particles bring more trial points, and
    where the likelihood is constant at all of them, millions more are tried. One lies beside
    the origin, so that a far narrower spike is found there.

    Examples
    --------
    >>> from scipy import stats
    >>> from sympy.abc import x, y
    >>> from zlearn import singular
    >>> run = singular.log_evidence(x**2 * y**2, {x: (-1, 1), y: (-1, 1)}, 50, rng=0)
    >>> f"{run.value:.1f}"
    '-1.0'
    >>> def normal_mean(w):
    ...     return stats.norm.logpdf(1.5, w[:, 0])
    >>> run = singular.log_evidence(log_likelihood=normal_mean, prior=[stats.norm()], rng=0)
    >>> f"{run.value:.1f}"
    '-1.8'
    """
    n = None if n is None else positive_number("n", n)
    given = [part is not None for part in (f, box, log_likelihood, prior)]
    is_smooth = gradient is not None
    if is_smooth and not (callable(gradient) and is_function(log_likelihood or f)):
        raise TypeError("gradient must be a function, and so must f or log_likelihood")
    if given == [True, True, False, False] and n is not None:
        laws, end = Prior("box", box, is_smooth), n
        model = EnergyFunction(f, laws, "f", 1, gradient) if is_smooth else on_box(f, box, laws)
    elif given == [False, False, True, True] and callable(log_likelihood):
        laws, end = Prior("prior", prior, is_smooth), 1.0
        model = EnergyFunction(log_likelihood, laws, "log_likelihood", -1, gradient)
    else:
        raise TypeError("give either f, box and n, or a function log_likelihood and its prior")
    if particles is None:  # Rungs grow as the root of d, and past 100 so does a move's cost.
        particles = int(
            np.clip(min(2e4 / laws.dimension**0.5, 2e5 / laws.dimension), 512, 4096)
        )
    return until_agreed(lambda each: _evidence_run(each, end, n), model, particles, rng)


def _evidence_run(particles: ParticleSet, end: float, n: float | None) -> Run:
    model, d = particles.model, len(particles.w)
    if model.gradient is not None:
        model.check_gradient(particles.w[:, :32], particles.rng)
    rungs = list(temper(particles, end))
    if particles.beta < end:
        raise ValueError(
            f"rounding error in {model.name} decides the answer beyond "
            f"{particles.beta / end:.1e} of this n: lower n, remove any large constant, "
            "compute in float64, or move the singularity to the origin"
        )
    ladder = rungs[-1].log_mass()
    # A mode counts if its mass could show in the error. Any less is the particles' own noise,
    # which would pass for a mode somewhere along most singular sets.
    has_new_mode, summit = search(
        particles, min(ladder.error, (UNSEEN / particles.size) ** 0.5)
    )
    particles.is_multimodal |= has_new_mode
    floor = np.unique(rungs[0].energy)
    if floor.size == 1 and floor[0] and d > MOST_SWEPT and not particles.modes:
        raise ValueError(
            f"{model.name} is {model.sign * floor[0]:g} at all {model.calls:.1e} points tried, "
            f"which among {d} parameters may still miss a peak: remove its floor, or narrow "
            "the prior. If it is truly constant, subtract that constant"
        )
    if particles.modes:
        particles.mix(thoroughness=2)
    # Around a smooth maximum the mean log density lies at most d/2 below the top. A summit that
    # is higher still, by a tenth of that and a margin for noise, is the neck of a funnel.
    typical = np.mean(particles.log_prior - end * particles.energy)
    if particles.height(summit)[0] > typical + 0.55 * d + 1.5:
        descend_neck(particles, ladder.value)
        particles.mix(thoroughness=2)
    particles.refit(grow=True)
    rival = bridge(particles, ladder.value)
    # Errors are themselves uncertain, so the bridge must be clearly the more precise.
    best = rival if rival and rival.error < 0.7 * ladder.error else ladder
    objection = _objection(particles, rival, best is rival)
    if objection or is_mixed(rungs):  # Guide a repeat through a sudden change of phase.
        particles.modes.append(summit)
        particles.necks += particles.fits[0].components
    return Run(summarise(particles, rungs, n, best), best, rungs, objection)


def _objection(particles: ParticleSet, rival: Estimate | None, is_bridged: bool) -> str:
    """Why a run is not to be believed, if it is not.

    A ladder lags behind modes that fill up late, and does so on every island alike. The
    bridge misses the same modes, and a later search may too. So once any search has found a
    mode, no run is believed unless its particles pass freely between energies.
    """
    last = particles.levels[-1]
    if rival and not agree(last.log_mass(), rival):
        return (
            f"tempering gives {last.log_mass():.2f} but a bridge from the posterior {rival:.2f}"
        )
    if particles.is_multimodal and last.memory.energy > FORGOTTEN.energy:
        return "the particles pass too seldom between the modes to weigh them"
    is_first = not particles.last_sample.size
    return "the ladder had no guide" if particles.guide and is_first and not is_bridged else ""


def estimate_coefficient(
    f: Any, box: Any, theta: int | None = None, *, particles: int = 2048, rng: Seed = None
) -> PowerLaw:
    r"""Estimate :math:`(\lambda, \theta)` of :math:`|f|` on a box, by tempering.

    This is :meth:`Evidence.learning_coefficient` for a run that chooses its own :math:`n`: it
    goes on until :math:`Z < e^{-120}`, or as far as rounding error and mixing allow. The naive
    slope of :math:`-\log Z` against :math:`\log n` is too small by :math:`(\theta-1)/\log n`;
    the fit includes that term. The pair is that of the worst singularity in the box, boundary
    included. Arguments and failures are those of :func:`log_evidence`; give ``theta`` if it is
    known. Give generators where you have them: their sum of squares as one opaque function
    hides the sheets that the moves follow, so the run ends sooner and the error is larger.

    θ is read from the part of the run in which every parameter has joined in, so a change of
    units only shortens that part, and lowers ``theta_probability``.

    As for :func:`rlct` and :func:`tube_volume`, it is the zeros of ``f`` that count, and a
    function with none in the box is refused: subtract its minimum first. A smooth
    :math:`f \ge 0` has :math:`\lambda \le d/2`, and no larger value is returned for it.

    Examples
    --------
    >>> from sympy.abc import x, y
    >>> from zlearn import singular
    >>> law = singular.estimate_coefficient([x * y], {x: (-1, 1), y: (-1, 1)}, rng=0)
    >>> round(law.lam.value, 1), law.theta
    (0.5, 2)
    """
    model = on_box(f, box, Prior("box", box), is_absolute=True)
    return until_agreed(lambda each: _coefficient_run(each, theta), model, particles, rng)


def _coefficient_run(particles: ParticleSet, theta: int | None) -> Run | None:
    spread = float(np.ptp(np.quantile(particles.energy, [0.1, 0.6], method="lower")))
    if not 0 < spread < math.inf:
        raise ValueError("f is constant or infinite on most of the box: shrink the box")
    particles.effort *= 2  # A slope is more sensitive to lag than a total is.
    rungs: list[Level] = []
    for rung in while_mixing(temper(particles, 1e100 / spread)):
        rungs.append(rung)
        if rung.log_mass().value + rung.beta * rung.energy.min() < -DEPTH:
            break
    # At this depth, a well of smaller λ outweighs the rest many times over.
    if search(particles, least_mass=10)[0]:
        return None
    if len(rungs) < 2 or least_energy(rungs[-1]):
        raise ValueError(
            f"f has no zero in the box: the least |f| found is {particles.energy.min():.6g}. "
            "Subtract the minimum from f, or move the box to hold a zero"
        )
    evidence = summarise(particles, rungs, rungs[-1].beta, rungs[-1].log_mass())
    law = evidence.learning_coefficient(theta)
    return Run(law, law.lam, rungs)
