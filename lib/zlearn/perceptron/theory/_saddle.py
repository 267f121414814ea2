"""The saddle point of Eqs. (15), (16), (25) and (26), as a function of one parameter.

With s = α I0(γ) / (π √(1 - γ²)), Eqs. (25) and (26) make the local field (k/2)(√s z + s).
Given s and k, then, the order parameters and α itself follow with no root search.
"""

import decimal
import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zlearn._checks import Floats, real_number
from zlearn.perceptron._gaussian import (
    I0_with_slope,
    hazard,
    log_H,
    tanh_moments,
    teacher_rule,
)

MAX_K = 1e10
MIN_ALPHA = 1e-12


class Point:
    """Everything that s and k determine. They may be arrays, which broadcast."""

    def __init__(self, s: ArrayLike, k: ArrayLike) -> None:
        self.s, self.half_k = np.asarray(s, float), np.divide(k, 2)
        self.moments = m = tanh_moments(self.half_k * self.s, self.half_k * np.sqrt(self.s))
        self.rho, self.q0 = m.rho, m.q
        # q0 - ρ², in whichever form does not cancel.
        self.variance = np.where(
            m.rho < 0.5, m.q - m.rho**2, m.one_minus_rho * (1 + m.rho) - m.one_minus_q
        )
        self.gamma = np.minimum(m.rho / np.sqrt(m.q), 1)
        self.sine = np.sqrt(self.variance / m.q)
        self.I0, self._I0_slope = I0_with_slope(self.gamma)
        self.alpha = np.pi * self.s * self.sine / self.I0
        self.b = np.where(self.half_k == 1, 1, self.half_k * m.q / m.rho)
        self.Gamma = self.variance / m.rho**2

    @property
    def error(self) -> Floats:
        """arccos(ρ) / π, from 1 - ρ so that a small error keeps its digits."""
        return 2 / np.pi * np.arcsin(np.sqrt(self.moments.one_minus_rho / 2))

    @cached_property
    def _examples(self) -> tuple[Floats, Floats]:
        return teacher_rule(self.gamma, self.sine)

    @property
    def phi(self) -> Floats:
        """-x0 f: Eq. (14) with Eq. (27) as its last term."""
        m, (x, weights) = self.moments, self._examples
        entropic = m.entropy + self.half_k**2 * self.s * m.one_minus_q / 2
        return entropic + self.alpha * self.b * (weights * log_H(x)).sum(-1)

    @property
    def replicon(self) -> Floats:
        """The product of the two susceptibilities, which exceeds 1 at an instability."""
        x, weights = self._examples
        rate = hazard(x)
        curvature = (weights * (rate * (rate - x)) ** 2).sum(-1)
        scale = self.b / (self.Gamma * self.q0)
        return self.alpha * scale**2 * curvature * self.moments.sech4

    def _log_alpha_change(self, rho_change: Floats, q0_change: Floats) -> Floats:
        """The change in ln α that comes through γ."""
        log_gamma_change = rho_change / self.rho - q0_change / (2 * self.q0)
        return -(1 / self.Gamma + self.gamma * self._I0_slope / self.I0) * log_gamma_change

    @cached_property
    def _changes_with_s(self) -> tuple[Floats, Floats]:
        """∂ρ/∂ln s and ∂q0/∂ln s, integrated by parts into forms that do not cancel."""
        m, mean, variance = self.moments, self.half_k * self.s, self.half_k**2 * self.s
        return mean * m.one_minus_q - variance * m.TS, mean * m.TS + m.hTS

    @property
    def steepness(self) -> Floats:
        """∂ln α/∂ln s at fixed k, which vanishes at the spinodal."""
        return 1 + self._log_alpha_change(*self._changes_with_s)

    @property
    def gain(self) -> Floats:
        """∂ρ/∂ln k at fixed α, times ``steepness``. It vanishes at the best k."""
        rho_change, q0_change = self.moments.hS, 2 * self.moments.hTS
        alpha_change = self._log_alpha_change(rho_change, q0_change)
        return rho_change * self.steepness - self._changes_with_s[0] * alpha_change

    @cached_property
    def margin(self) -> float:
        """1 - b(1 - q0)/(Γ q0) at one point: Eq. (30) converges if this is not negative."""
        if self.half_k == 1:
            return 0.0
        margin = 1 - self.half_k * self.rho * self.moments.one_minus_q / self.variance
        if margin > 1e-6:
            return float(margin)
        return _precise_margin(float(self.s), float(self.half_k))


def _precise_margin(s: float, half_k: float) -> float:
    """The margin in 70 digits. It is of order (k - 2) s², which doubles can lose entirely."""
    # The trapezoidal rule, fine enough for the poles of tanh and out to exp(-17²/2) = 1e-63.
    step = min(0.3, 0.12 / (half_k * math.sqrt(s)))
    with decimal.localcontext(decimal.Context(prec=70)):
        g, root, dz = decimal.Decimal(half_k), decimal.Decimal(s).sqrt(), decimal.Decimal(step)
        z = np.arange(-int(17 / step), int(17 / step) + 1).astype(object) * dz
        weights, tanh = np.exp(-(z**2) / 2), 1 - 2 / (1 + np.exp(2 * g * root * (z + root)))
        rho, q0 = weights @ tanh / weights.sum(), weights @ tanh**2 / weights.sum()
        return float(1 - g * rho * (1 - q0) / (q0 - rho**2))


def checked_k(k: Any) -> float:
    """``k`` as a float for which the family exists."""
    why = "k = 2 is Gibbs learning, below it there is no potential, and k → ∞ is solve_rs"
    return real_number("k", k, 2, MAX_K, why)


def root(function: Callable[[float], Any], low: float, high: float, tol: float) -> float:
    """The zero between a change of sign. Brent's method raises if it does not converge."""
    # Imported here, so that a plain `solve` does not wait for scipy.optimize to load.
    from scipy.optimize import brentq

    return float(brentq(function, low, high, xtol=tol))


@lru_cache(maxsize=1024)
def spinodal(k: float) -> Point:
    """The point where α(s) is greatest, which for every k has 2 < s < 4."""
    return Point(root(lambda s: Point(s, k).steepness, 2, 4, 1e-13), k)


def low_phase(alpha: Floats, k: float) -> Point:
    """The points at the given α, on the branch that starts at α = 0."""
    least, greatest = float(alpha.min(initial=1)), float(alpha.max(initial=1))
    if least < MIN_ALPHA:
        raise ValueError(f"alpha must be greater than 0 (at least {MIN_ALPHA:g}), not {least}")
    # No spinodal comes before that of Gibbs, so most calls need not find theirs.
    limit, top = (
        (float(spinodal(k).alpha), spinodal(k).s) if greatest > 1.49 else (np.inf, np.inf)
    )
    if greatest > limit * (1 + 1e-14):
        raise ValueError(
            f"alpha = {greatest!r} is beyond the spinodal: for k = {k:g} the low phase "
            f"exists for 0 < alpha <= {limit!r}"
        )
    # α(s) is concave, so Newton's method rises to the root from its tangent at s = 0.
    targets = alpha.ravel()
    s, moving = np.where(targets < limit, 2 * targets / np.pi, top), np.arange(alpha.size)
    for _ in range(60):
        point = Point(s[moving], k)
        shortfall = targets[moving] / point.alpha - 1
        step = shortfall / np.maximum(point.steepness, 1e-9)
        # A slight overshoot is rounding, and so is what remains after a step of 1e-8.
        settled = (shortfall > -1e-13) & ((shortfall < 1e-15) | (point.s == top))
        s[moving] = np.minimum(point.s * (1 + np.where(settled, 0, step)), top)
        moving = moving[~settled & (np.abs(step) > 1e-8)]
        if not moving.size:
            return Point(s.reshape(alpha.shape), k)
    raise RuntimeError(
        f"the saddle point did not converge for k = {k:g}; it is tested for 2 <= k <= "
        f"{MAX_K:g} and alpha from {MIN_ALPHA:g} to the spinodal"
    )
