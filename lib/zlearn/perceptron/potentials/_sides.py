"""The two sides of the saddle point: one example, and one weight, each in a layered field.

A side is given the variances ``gaps`` that the levels add to its field, and the exponents
``m`` between them. It answers with the variances of the other side's field: the examples turn
overlaps into their conjugates, and the weights turn conjugates into overlaps.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from zlearn._checks import Floats
from zlearn.perceptron._gaussian import SQRT2PI, H, panel_rule
from zlearn.perceptron.potentials._piecewise import Piecewise, panel_nodes
from zlearn.perceptron.potentials._recursion import CORE, descend, innermost
from zlearn.perceptron.potentials._table import Tabulated

# Fields further out than this many standard deviations have weight below 1e-13.
_FIELD_REACH = 7.5
_GRADED = np.outer([-1, 1], np.r_[3.0 ** np.arange(-12, 1), 2, 3, 4.5, 6]).ravel()
_GAUSSIAN_EDGES = np.array([-9, -6.5, -4.5, -3, -1.5, 0, 1.5, 3, 4.5, 6.5, 9])
# Beyond the last of these, ln 2cosh h is |h| to within rounding.
_COSH_EDGES = np.array([1, 2, 3.5, 5.5, 8.5, 13, 20])


class Response(NamedTuple):
    """What a side answers. Write S for the mean of f'², which rises from level to level."""

    mean: float  # R, or its conjugate
    gaps: Floats  # the variance about that mean at level 0, then each rise of S
    curvatures: Floats  # the mean of f''² at each level
    bulges: Floats  # the mean of S across each step, less the mean of its ends, over its rise
    entropy: float  # that of one pure state, less terms that cancel between the sides
    inner: float  # the energy for the examples, and 1 - q_K for the weights
    escapes: bool = False  # whether stabilities reach the ends of the potential's table


def _response(mean: float, variance: float, measure: Floats, rows: Floats, K: int) -> Response:
    """Average the ``rows`` of level 0, whose last 3K were appended by the steps."""
    means = rows @ measure
    curvatures, rises, areas = means[len(means) - 3 * K :].reshape(K, 3)[::-1].T
    rises = np.maximum(rises, 1e-300)
    return Response(
        float(mean),
        np.append(variance, rises),
        np.append(rows[1] ** 2 @ measure, curvatures),
        np.clip(areas, 0, rises) / rises - 0.5,
        float(means[4]),
        float(means[3]),
    )


class Examples:
    """The energetic side, for ``alpha`` examples per weight and a share ``noise`` flipped."""

    def __init__(self, table: Tabulated, alpha: float, noise: float) -> None:
        self.table, self.alpha, self.noise = table, alpha, noise
        # A Jacobian changes one unknown at a time, and most leave these two unchanged.
        self._innermost = lru_cache(4)(partial(innermost, table))
        self._outermost = lru_cache(4)(self._descend)

    def _descend(
        self, beta: float, spread: float, gaps: tuple[float, ...], m: tuple[float, ...]
    ) -> tuple[Floats, Floats, Floats]:
        """Nodes u and weights Du that suit any alignment, and the rows of level 0 there."""
        root_q, far = math.sqrt(gaps[0]), self.table.reach
        reaches = [_FIELD_REACH * root_q] + [far] * len(m)
        level = self._innermost(beta, spread, reaches[-1])
        if m:  # a high moment of the field reveals any that stray
            power = (panel_nodes(level.edges[:-1], level.edges[1:]) / far) ** 14
            level = Piecewise(level.edges, np.concatenate([level.values, [power]]))
        for i in reversed(range(len(m))):
            level = descend(level, m[i], gaps[i + 1], reaches[i], CORE * far, even=False)
        # The teacher's weight H(-u/√Γ) turns into a step at u = 0 as the alignment grows.
        u, du = panel_rule(np.union1d(level.edges / root_q, _GRADED), 12)
        return u, du * np.exp(-(u**2) / 2) / SQRT2PI, level(root_q * u)

    def __call__(
        self, beta: float, alignment: float, spread: float, gaps: Floats, m: Floats
    ) -> Response:
        u, Du, rows = self._outermost(beta, spread, tuple(gaps), tuple(m))
        tilted, trust = math.sinh(alignment) * u, 1 - 2 * self.noise
        measure = 2 * self.alpha * Du * (self.noise + trust * H(-tilted))
        boundary = math.cosh(alignment) / SQRT2PI * np.exp(-(tilted**2) / 2) * Du
        mean = 2 * self.alpha * trust * boundary @ rows[0]
        response = _response(mean, measure @ rows[0] ** 2, measure, rows, len(m))
        if len(m):
            escaping = rows[5] @ measure / 1e4
        else:  # the density of stabilities at the ends of the table, and past them
            stabilities, values = self.table.far_samples[:, :, None]
            distances = (stabilities - math.sqrt(gaps[0]) * u) ** 2 / (2 * spread)
            energies = beta * (values - self.table.zero) + distances
            escaping = (np.exp(np.minimum(-energies - rows[2], 0)) @ measure).max()
        energy = response.inner + self.alpha * self.table.zero
        return response._replace(inner=energy, escapes=bool(escaping > 1e-10 * self.alpha))


@lru_cache(1)
def _log_cosh(reach: float) -> Piecewise:
    """The level f = ln 2cosh h, with rows 1 - tanh² h and the entropy of one weight."""
    edges = np.r_[-reach, -_COSH_EDGES[::-1], 0, _COSH_EDGES, reach]
    h = panel_nodes(edges[:-1], edges[1:])
    size = np.abs(h)
    decay = np.where(size < _COSH_EDGES[-1], np.exp(-2 * size), 0)
    sech2, excess = 4 * decay / (1 + decay) ** 2, np.log1p(decay)
    entropy = excess + 2 * size * decay / (1 + decay)
    return Piecewise(edges, np.stack([np.tanh(h), sech2, size + excess, sech2, entropy]))


def binary(mean: float, gaps: Floats, m: Floats) -> Response:
    """The entropic side on the hypercube."""
    # A step moves the field by its Gaussian, and by a drift of at most m times its variance.
    reaches = abs(mean) + np.cumsum(9 * np.sqrt(gaps) + np.append(1e-9, m * gaps[1:]))
    level = _log_cosh(2.0 ** math.ceil(math.log2(reaches[-1] + 32)))
    for i in reversed(range(len(m))):
        level = descend(level, m[i], gaps[i + 1], reaches[i], np.inf, even=True)
    sd = math.sqrt(gaps[0]) + 1e-150
    z, dz = panel_rule(
        np.union1d(np.clip((level.edges - mean) / sd, -9, 9), _GAUSSIAN_EDGES), 12
    )
    Dz, rows = dz * np.exp(-(z**2) / 2), level(mean + sd * z)
    Dz /= Dz.sum()
    rho = Dz @ rows[0]
    return _response(rho, Dz @ (rows[0] - rho) ** 2, Dz, rows, len(m))


def spherical(mean: float, gaps: Floats, m: Floats) -> Response:
    """The entropic side on the sphere, where each f is a parabola, of curvature χ."""
    stiffening, square = np.r_[0, np.cumsum(m * gaps[1:])], mean**2 + gaps[0]

    def levels(log_chi: float) -> tuple[Floats, Floats]:
        chi = 1 / (math.exp(-log_chi) + stiffening)
        return chi, chi[:-1] * chi[1:] * gaps[1:]

    def excess_length(log_chi: float) -> float:
        chi, rises = levels(log_chi)
        return float(chi[0] ** 2 * square + rises.sum() + chi[-1] - 1)

    chi, rises = levels(optimize.brentq(excess_length, -200, 100, xtol=1e-15))
    u = np.maximum(m * chi[:-1] * gaps[1:], 1e-300)
    # The mean over 0 < t < 1 of (1 + u) t / (1 + u t), which does not cancel at small u.
    bulges = (1 + u) / 2 * special.hyp2f1(1, 2, 3, -u) - 0.5
    variances = np.r_[chi[0] ** 2 * gaps[0], np.maximum(rises, 1e-300)]
    return Response(chi[0] * mean, variances, chi**2, bulges, math.log(chi[-1]) / 2, chi[-1])
