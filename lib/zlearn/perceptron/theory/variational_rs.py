"""The optimal potential at zero temperature under replica symmetry: Eqs. (4) to (8)."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from zlearn._checks import Floats, real_array, real_number, whole_number
from zlearn.perceptron._gaussian import (
    SQRT2,
    SQRT2PI,
    I0_with_slope,
    hazard,
    log_H,
    panel_rule,
    teacher_rule,
)
from zlearn.perceptron.theory._saddle import MIN_ALPHA, root


def _overlap(eta: ArrayLike) -> tuple[Floats, Floats]:
    """R and √(1 - R²), by the first of Eqs. (5)."""
    scaled = np.divide(eta, SQRT2)
    rho = special.erf(scaled)
    return rho, np.sqrt(special.erfc(scaled) * (1 + rho))


def _load(eta: ArrayLike) -> Floats:
    """The α at which the optimum has this η."""
    rho, sine = _overlap(eta)
    return np.pi * np.square(eta) * sine / I0_with_slope(rho)[0]


@dataclass(frozen=True)
class RSOptimum:
    """The optimum at one α. Scaling V changes no ground state, so energies are times x.

    Attributes
    ----------
    alpha, rho, error
        Examples per weight, the overlap R, and the generalization error.
    eta, amplitude
        η of Eq. (5), and C of Eq. (7).
    """

    alpha: float
    rho: float
    error: float
    eta: float
    amplitude: float

    @property
    def _sharpness(self) -> float:
        rho, sine = _overlap(self.eta)
        return float(rho / sine)

    def modulation(self, t: ArrayLike) -> Floats:
        """F(t) = λ₀ - t of Eq. (6)."""
        return SQRT2PI * self.amplitude * hazard(-self._sharpness * real_array("t", t))

    def effective_potential(self, t: ArrayLike) -> Floats:
        """x𝓔(t), defined below Eq. (8)."""
        c = self._sharpness
        return -SQRT2PI * self.amplitude / c * log_H(-c * real_array("t", t))

    def potential(self, stability: ArrayLike) -> Floats:
        """xV(λ) of Eq. (8)."""
        t = stability = real_array("stability", stability)
        # -F'(t) lies between 0 and 2/π, so 90 steps contract to the last digit.
        for _ in range(90):
            t = stability - self.modulation(t)
        return self.effective_potential(t) - (stability - t) ** 2 / 2

    def _mean_over_examples(self) -> tuple[Floats, Floats, Floats]:
        """Cavity fields t, their weights times α, and F'(t)."""
        x, weights = teacher_rule(*_overlap(self.eta))
        c, rate = self._sharpness, hazard(x)
        return -x / c, self.alpha * weights, -SQRT2PI * self.amplitude * c * rate * (rate - x)

    @property
    def energy(self) -> float:
        """xf, the energy per weight of the student."""
        t, weights, _ = self._mean_over_examples()
        return float(weights @ (self.effective_potential(t) - self.modulation(t) ** 2 / 2))

    @property
    def teacher_energy(self) -> float:
        """The energy per weight of the teacher under ``potential``."""
        return float(self.alpha * _HALF_NORMAL @ self.potential(_SIZES))

    @property
    def teacher_effective_energy(self) -> float:
        """The same under ``effective_potential``, which gives the paper's α_c = 0.53."""
        return float(self.alpha * _HALF_NORMAL @ self.effective_potential(_SIZES))

    @property
    def entropy(self) -> float:
        """The entropy per weight. It is negative, which no binary system allows."""
        _, weights, slope = self._mean_over_examples()
        return float(weights @ (np.log1p(slope) - slope) / 2)

    @property
    def instability(self) -> float:
        """The limit of (1 - q) times the replicon. It is positive, so the replicon diverges."""
        _, weights, slope = self._mean_over_examples()
        return float(2 / 3 * weights @ slope**2)


_SIZES, _WIDTHS = panel_rule(np.linspace(0, 9, 10), 16)
_HALF_NORMAL = 2 * _WIDTHS * np.exp(-(_SIZES**2) / 2) / SQRT2PI


def _optimum(eta: float) -> RSOptimum:
    rho, sine = map(float, _overlap(eta))
    amplitude = math.exp(-(eta**2) / 2) / (math.pi * eta * sine)
    return RSOptimum(float(_load(eta)), rho, math.atan2(sine, rho) / math.pi, eta, amplitude)


@cache
def _spinodal() -> float:
    """The η at which α is greatest. Its eight digits give α sixteen."""
    from scipy.optimize import minimize_scalar  # slow to load, as in `root`

    return float(minimize_scalar(lambda eta: -_load(eta), (1, 2, 3), tol=1e-10).x)


def solve_rs(alpha: float) -> RSOptimum:
    r"""The best that a zero-temperature potential can do if replica symmetry holds.

    Solves :math:`R = \operatorname{erf}(\eta/\sqrt2)` and
    :math:`\eta^2 = \alpha I_0(R) / (\pi\sqrt{1-R^2})`, which are Eqs. (5) with the optimal
    modulation function (6). The solution is unstable at every α: it is the limit k → ∞ of
    :func:`solve`, and not a prediction for real perceptrons.

    Raises
    ------
    ValueError
        Unless ``alpha`` lies between 1e-12 and the spinodal, 1.70017.

    Examples
    --------
    >>> from zlearn.perceptron import solve_rs
    >>> round(solve_rs(1.0).rho, 6)
    0.654863
    """
    top, why = _spinodal(), "the curve ends at its spinodal"
    alpha = real_number("alpha", alpha, MIN_ALPHA, float(_load(top)), why)
    return _optimum(root(lambda eta: _load(eta) - alpha, 0, top, 1e-20))


@dataclass(frozen=True)
class RSCurve:
    """Arrays ``alpha``, ``rho`` and ``error``; ``low`` is false past the spinodal."""

    alpha: Floats
    rho: Floats
    error: Floats
    low: NDArray[np.bool_]


def rs_curve(points: int = 200) -> RSCurve:
    """The whole curve of :func:`solve_rs`: up to the spinodal, then back towards R = 1.

    Examples
    --------
    >>> from zlearn.perceptron import rs_curve
    >>> print(f"{rs_curve().alpha.max():.5f}")
    1.70017
    """
    points, top = whole_number("points", points, least=3), _spinodal()
    rising = 2 * points // 3
    eta = np.r_[np.linspace(0.01, top, rising), np.linspace(top, 5, points - rising + 1)[1:]]
    rho, sine = _overlap(eta)
    return RSCurve(_load(eta), rho, np.arctan2(sine, rho) / np.pi, eta <= top)


@dataclass(frozen=True)
class RSTransitions:
    """The paper's transition ``alpha_c``, and the spinodal ``alpha_s``."""

    alpha_c: float
    alpha_s: float


def rs_transitions() -> RSTransitions:
    """Where ``energy`` meets ``teacher_effective_energy``, and where the curve turns back.

    The first is the paper's 0.53. It scores the teacher with 𝓔; scored with V, the energy that
    it really has, the teacher stays above the student all the way to the spinodal.

    Examples
    --------
    >>> from zlearn.perceptron import rs_transitions
    >>> found = rs_transitions()
    >>> round(found.alpha_c, 4), round(found.alpha_s, 4)
    (0.5261, 1.7002)
    """

    def gap(eta: float) -> float:
        optimum = _optimum(eta)
        return optimum.energy - optimum.teacher_effective_energy

    top = _spinodal()
    return RSTransitions(float(_load(root(gap, 0.1, top, 1e-14))), float(_load(top)))
