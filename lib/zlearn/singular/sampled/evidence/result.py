"""What one tempered run gives: the evidence, WBIC, WAIC and the learning coefficient.

WBIC is that of Watanabe (2013), and WAIC that of Watanabe (2010).
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from zlearn._checks import Floats, positive_number, real_array
from zlearn._ladder import ISLANDS, log_mean, relative_weights
from zlearn.estimate import Estimate
from zlearn.singular.sampled._power_law import PowerLaw, fit_power_law
from zlearn.singular.sampled.evidence.predictive import left_out_losses, waic_terms, with_error
from zlearn.singular.sampled.evidence.tempering import while_mixing
from zlearn.singular.sampled.smc.particles import Level, ParticleSet
from zlearn.singular.sampled.smc.repeats import is_mixed

Pointwise = Callable[[Floats], ArrayLike] | ArrayLike
LARGEST_VARIANCE = 0.4  # Of one log-likelihood, for WAIC (Vehtari, Gelman and Gabry, 2017).


@dataclass(frozen=True)
class Evidence(Estimate):
    """The result of :func:`log_evidence`. Its methods reuse the run and cost almost nothing.

    Attributes
    ----------
    value, error : float
        The log evidence and its standard error.
    n : float or None
        The sample size.
    points : ndarray
        A sample from the posterior, one point a row, with columns in the order of the prior.

    Examples
    --------
    >>> from zlearn import singular
    >>> from sympy.abc import x
    >>> run = singular.log_evidence(x**4, {x: (-1, 1)}, 1e35, rng=0)
    >>> round(run.learning_coefficient().lam.value, 2), round(run.wbic().value, -1)
    (0.25, 20.0)
    """

    n: float | None
    points: Floats = field(repr=False, compare=False)
    _rungs: list[Level] = field(repr=False, compare=False)
    _columns: dict[str, int | slice] = field(repr=False, compare=False)
    _dimension: int = field(repr=False, compare=False)
    _is_smooth: bool = field(repr=False, compare=False)

    @property
    def samples(self) -> dict[str, Floats]:
        """:attr:`points` by name, each indexed by chain and draw, as ArviZ reads them.

        The names are the keys of the prior or box, or ``w0``, ``w1``, ... for a list.
        """
        chains = self.points.reshape(ISLANDS, -1, self.points.shape[1])
        return {name: chains[..., columns] for name, columns in self._columns.items()}

    @property
    def ladder(self) -> Floats:
        """The temperatures visited, as values of n for ``f``, and of β for a log-likelihood."""
        return np.array([rung.beta for rung in self._rungs[1:]])

    def _reweight(self, beta: float) -> tuple[Floats, Floats]:
        """Each island's log Z and mean energy at ``beta``, from the rung below it."""
        rung = next(rung for rung in reversed(self._rungs) if rung.beta < beta)
        weights, gain = relative_weights((rung.beta - beta) * rung.energy)
        energy = np.where(np.isfinite(rung.energy), rung.energy, 0.0)
        return rung.log_z + gain, (weights * energy).mean(axis=1)

    def curve(self, n: ArrayLike | None = None) -> tuple[Floats, Floats, Floats]:
        """Arrays of n, log Z and its error, by default on the :attr:`ladder`.

        For a log-likelihood, the argument is the power β ≤ 1 to which the likelihood is raised.
        """
        betas = real_array("n", np.atleast_1d(self.ladder if n is None else n), ndim=1)
        last = self._rungs[-1].beta
        logs = [log_mean(self._reweight(positive_number("n", b, last))[0]) for b in betas]
        return betas, np.array([z.value for z in logs]), np.array([z.error for z in logs])

    def _wbic_beta(self) -> float:
        if self.n is None or self.n < 3:
            raise ValueError(
                "n, the sample size, must be given to log_evidence and be at least 3"
            )
        return self._rungs[-1].beta / math.log(self.n)

    def wbic(self) -> Estimate:
        r"""Watanabe's WBIC: the mean negative log-likelihood at :math:`\beta = 1/\log n`.

        It approximates ``-value`` to leading order. The error is that of sampling alone.
        """
        log_z, energy = self._reweight(self._wbic_beta())
        weights, _ = relative_weights(log_z)
        energy = energy * self._rungs[-1].beta
        mean = weights @ energy / ISLANDS
        spread = np.sum((weights * (energy - mean)) ** 2) / (ISLANDS * (ISLANDS - 1))
        return Estimate(float(mean), math.sqrt(spread))

    def _pointwise(self, pointwise: Pointwise) -> Floats:
        given = pointwise(self.points.copy()) if callable(pointwise) else pointwise
        logs = real_array("pointwise", given, ndim=2)
        if len(logs) != len(self.points):
            raise ValueError(
                f"pointwise must have a row for each of the {len(self.points)} points and a "
                f"column for each observation, not shape {logs.shape}"
            )
        return logs

    def waic(self, pointwise: Pointwise, tolerance: float = 1.0) -> Estimate:
        r"""WAIC: the training loss of the predictive law, plus the functional variance.

        ``pointwise`` holds :math:`\log p(x_i \mid w)`, with a row for each of :attr:`points`
        and a column for each observation, or is a function that makes this from the points.
        The result is a loss in nats, summed over the data: :math:`n` times Watanabe's
        :math:`W_n`, or minus the expected log predictive density. The error is that of sampling
        alone.

        WAIC expands the leave-one-out loss to second order, which may fail for an observation
        whose log-likelihood has a variance above 0.4. Such observations are named in a warning.
        If together they put WAIC more than ``tolerance`` nats from :meth:`loo`, they are named
        in a ``RuntimeError``.
        """
        logs = self._pointwise(pointwise)
        if (heavy := np.flatnonzero(logs.var(axis=0) > LARGEST_VARIANCE)).size:
            miss = abs(np.sum(left_out_losses(logs[:, heavy])[0] - waic_terms(logs[:, heavy])))
            message = (
                f"observations {heavy[:10].tolist()} ({heavy.size} in all) have a "
                f"log-likelihood of variance above {LARGEST_VARIANCE}, and put WAIC "
                f"{miss:.2f} or more from the leave-one-out loss: use loo"
            )
            if miss > tolerance:
                raise RuntimeError(f"{message}, or raise tolerance")
            warnings.warn(message, stacklevel=2)
        return with_error(waic_terms, logs)

    def singular_fluctuation(self, pointwise: Pointwise) -> Estimate:
        r"""Half the functional variance, whose mean over data sets tends to :math:`\nu`.

        In a regular model that holds the truth, :math:`\nu = d/2`. See :meth:`waic`.
        """
        return with_error(lambda logs: logs.var(axis=0) / 2, self._pointwise(pointwise))

    def loo(self, pointwise: Pointwise, max_k: float | None = None) -> Estimate:
        r"""The leave-one-out loss by Pareto-smoothed importance sampling; see :meth:`waic`.

        Raises ``RuntimeError`` if an observation moves the posterior too far for reweighting,
        which shows as a Pareto shape above ``max_k``. For :math:`S` draws that is by default
        :math:`\min(1 - 1/\log_{10} S, 0.7)`, as in ArviZ.
        """
        logs = self._pointwise(pointwise)
        max_k = min(1 - 1 / math.log10(len(logs)), 0.7) if max_k is None else max_k
        shapes = left_out_losses(logs)[1]
        if (heavy := np.flatnonzero(shapes > max_k)).size:
            raise RuntimeError(
                f"observations {heavy[:10].tolist()} move the posterior too far to reweight "
                f"(Pareto k up to {shapes.max():.2f}): drop their columns, and for each add "
                "the log evidence without it minus that with it"
            )
        return with_error(lambda logs: left_out_losses(logs)[0], logs)

    def learning_coefficient(self, theta: int | None = None) -> PowerLaw:
        r"""Fit :math:`\log Z = \log C - \lambda \log n + (\theta - 1) \log\log n`.

        The least energy is subtracted first. Where it is not zero, as with data, only the
        temperatures up to WBIC's are used, since the noise of the data bends the curve beyond.
        Temperatures at which the particles had stopped mixing are left out too.
        Data cannot reveal θ, and nor can a short ladder: unless ``theta`` is given it is then
        taken as 1, and the error grows by the shift that θ = 2 would make. The error does not
        include the variation between data sets.

        Raises ``ValueError`` if n is too small for the law to hold: the posterior is still
        moving into the prior's tails, or the slope is above :math:`d/2`.
        """
        last, rungs = self._rungs[-1], list(while_mixing(self._rungs))
        floor = least_energy(last)
        first, end = self._rungs[1].beta, rungs[-1].beta
        if floor:
            end = min(end, self._wbic_beta())
        if end < 4 * first:
            raise ValueError("n is too small: the posterior is still close to the prior")
        betas = np.geomspace(first, end, 49)
        logs = np.array([self._reweight(beta)[0] + beta * floor for beta in betas])
        depth = np.log(betas * (self.n or 1.0) / last.beta)
        is_cut_short = not is_mixed(rungs)
        law = fit_power_law(depth, logs, self._dimension, theta, not floor, is_cut_short)
        pull = next(rung.pull for rung in rungs if rung.beta >= end)
        if pull > 0.2 * law.lam.value + 0.1:  # The prior would make a fifth of the slope.
            raise ValueError(
                f"the prior still dominates at this n: the slope is {law.lam.value:.2f}, but "
                "the posterior is still moving out into the prior's tails. Use more data or a "
                "wider prior; if the best fit is at infinity, as for separable classes, there "
                "is no learning coefficient"
            )
        is_deep = law.theta_probability is not None and not floor
        return _at_most(law, self._dimension / 2, self._is_smooth or not is_deep)


def least_energy(rung: Level) -> float:
    """The floor of the energy, which is exactly zero if the rung cannot tell it from zero.

    Energies above their floor are nearly gamma distributed: mean λ/β, variance λ/β².
    """
    energy = rung.beta * rung.energy[np.isfinite(rung.energy)]
    floor = float(energy.mean() - energy.var())
    return 0.0 if energy.min() > -0.01 and floor < energy.var() else floor / rung.beta


def _at_most(law: PowerLaw, limit: float, is_smooth: bool) -> PowerLaw:
    """A smooth energy has λ ≤ d/2. One with a kink, such as |w|, need not."""
    lam = law.lam  # Four errors are noise, and 2% allows for the bias of a finite ladder.
    if lam.value - limit <= max(4 * lam.error, 0.02 * limit):
        return replace(law, lam=Estimate(min(lam.value, limit), lam.error))
    if is_smooth:
        raise ValueError(
            f"the slope {lam:.2f} is above d/2 = {limit:g}, so it is no learning coefficient: "
            "either the prior still dominates, and n must be larger, or the best fit lies "
            "against an edge of the prior, which must be wider"
        )
    return law


def summarise(
    particles: ParticleSet, rungs: list[Level], n: float | None, log_z: Estimate
) -> Evidence:
    prior, is_smooth = particles.prior, particles.model.is_whole or particles.model.is_ideal
    return Evidence(
        log_z.value,
        log_z.error,
        n,
        prior.parameters(particles.w),
        rungs,
        prior.columns,
        prior.freedom,
        is_smooth,
    )
