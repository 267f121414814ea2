"""The potential of Eq. (30), and the two averages over it that the phase diagram needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zlearn._checks import Floats, real_array, real_number
from zlearn._progress import progress
from zlearn.perceptron._gaussian import SQRT2PI, log_H, panel_rule
from zlearn.perceptron.theory._inversion import FLAT, ZEROS, log_weight, stationary_point
from zlearn.perceptron.theory._saddle import Point, checked_k, low_phase

MAX_STABILITY = 1e6
MAX_K_FOR_ENTROPY = 1e4
_BLOCK = 2048


@dataclass(frozen=True)
class OptimalPotential:
    r"""The function :math:`t \mapsto x_0 \mathcal{E}(t)`, made by :func:`optimal_potential`.

    Call it on a number or an array of stabilities, with :math:`|t| \le 10^6`.

    Attributes
    ----------
    b, q0, Gamma
        The hyperparameters of Eq. (30).
    margin
        :math:`1 - b(1 - q_0)/(\Gamma q_0)`, which is zero for Gibbs learning and positive
        otherwise. Far to the left the potential is :math:`b t^2 / (2 \Gamma q_0)` over this.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> potential = perceptron.optimal_potential(0.8, 3)
    >>> print(f"{potential.b:.4f} {potential(0.0):.4f}")
    1.7347 2.0825
    """

    b: float
    q0: float
    Gamma: float
    margin: float

    @property
    def _scale(self) -> float:
        return math.sqrt(self.Gamma * self.q0)

    @property
    def jumps(self) -> Floats:
        """The t at which the line of integration meets a zero of H.

        Unless b is a whole number the potential has a small jump at each.
        """
        return self._scale * ZEROS.real

    def __call__(self, t: ArrayLike) -> Any:
        t = real_array("t", t, least=-MAX_STABILITY, most=MAX_STABILITY)
        if self.margin == 0:
            return np.where(t > 0, 0.0, np.inf)[()]
        tau, c2 = t.ravel() / self._scale, (1 - self.margin) / self.b
        energy = np.zeros(tau.size)
        sloping = np.flatnonzero(tau < FLAT)
        starts = range(0, sloping.size, _BLOCK)
        for start in progress(starts, "potential") if len(starts) > 8 else starts:
            block = sloping[start : start + _BLOCK]
            energy[block] = -log_weight(tau[block], self.b, c2, self.margin)
        return energy.reshape(t.shape)[()]


def optimal_potential(alpha: float, k: float) -> OptimalPotential:
    r"""The potential of Eq. (30), tuned to the low phase at ``alpha`` and ``k``.

    .. math::

        x_0 \mathcal{E}(t) = -\ln \int Dx \,
        H\left(-\frac{t + i x \sqrt{1 - q_0}}{\sqrt{\Gamma q_0}}\right)^b,

    with the phase of :math:`H` continued from :math:`x = 0`. An example of stability
    :math:`t` has Boltzmann weight :math:`\exp(-x_0 \mathcal{E}(t))`, so use the result at
    unit temperature. Its error, relative where it exceeds 1, is below :math:`10^{-9}` or
    :math:`10^{-14} b`, whichever is larger. A point costs some 15 microseconds.

    At ``k = 2`` it is the hard constraint: infinite for :math:`t \le 0` and zero beyond. For
    every other ``k`` it is finite. Unless ``b`` is whole, Eq. (30) solves Eq. (28) only
    nearly, and for ``k`` about 2.2 the potential dips to -0.005.
    The domain and the errors are those of :func:`solve`.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> potential = perceptron.optimal_potential(0.8, 3)
    >>> potential([-1, 0, 1]).round(4).tolist()
    [25.4131, 2.0825, 0.0776]
    """
    return potential_at(low_phase(np.array(real_number("alpha", alpha)), checked_k(k)))


def potential_at(point: Point) -> OptimalPotential:
    return OptimalPotential(float(point.b), float(point.q0), float(point.Gamma), point.margin)


def _edges(potential: OptimalPotential) -> Floats:
    """Panel edges for t ≥ 0: at each jump, and finer towards the rounded step at zero."""
    rounding = math.sqrt(potential.margin * min(1 - potential.q0 + 1 / potential.b, 1)) / 2
    first = min(potential.jumps[0], 1)
    halvings = math.ceil(math.log2(first / min(rounding, first / 2)))
    graded = first * 0.5 ** np.arange(halvings + 1)
    return np.unique(np.r_[0, graded, np.minimum(potential.jumps[:9], 8), 2, 3, 4.5, 6, 8])


def teacher_phi(point: Point) -> float:
    """-x0 f of Eq. (34): the teacher alone, scored by the potential tuned to ``point``."""
    potential = potential_at(point)
    if potential.margin == 0:
        return 0.0
    t, dt = panel_rule(_edges(potential), 6)
    return float(-2 * point.alpha / SQRT2PI * (dt * np.exp(-(t**2) / 2)) @ potential(t))


def stability_law(point: Point) -> tuple[Floats, Floats]:
    """x0 E(t) at quadrature nodes, and the probability that a student's stability is there."""
    potential = potential_at(point)
    b, Gamma = potential.b, potential.Gamma
    c2 = (1 - potential.margin) / b
    edges = _edges(potential)
    # With few examples and a large k, learning pushes every stability far to the right.
    push = (1 - potential.q0) * b / potential._scale * 2 / SQRT2PI
    beyond = push + np.linspace(-9, 9, 13)
    t, dt = panel_rule(np.r_[-edges[:0:-1], edges, beyond[beyond > edges[-1]]], 8)
    energy, tau = potential(t), t / potential._scale
    # The cavity field w = u / √Γ is integrated out on nodes that spread from its mode.
    mode, _, width = stationary_point(Gamma + potential.margin / c2 + 1, tau / c2, b - 1)
    v = 0.1 * np.arange(-45, 46)
    w = mode[:, None] + 2 * width[:, None] * np.sinh(v)
    exponent = -Gamma * w**2 / 2 - (w - tau[:, None]) ** 2 / (2 * c2) - (b - 1) * log_H(-w)
    density = np.exp(exponent - energy[:, None]) @ np.cosh(v) * 0.2 * width
    return energy, dt * density / (np.pi * math.sqrt(c2 * potential.q0))


def entropy(point: Point) -> float:
    """The entropy per weight of the measure ∏ exp(-x0 E): phi plus the mean energy."""
    if point.half_k == 1:
        return float(point.phi)
    if 2 * point.half_k > MAX_K_FOR_ENTROPY:
        raise ValueError(
            f"k must be at most {MAX_K_FOR_ENTROPY:g} for the entropy, which beyond that is "
            "a small difference of two large terms"
        )
    energy, probability = stability_law(point)
    return float(point.phi + point.alpha * (probability @ energy))
