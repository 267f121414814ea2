"""A user's potential, checked and copied into a table."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from zlearn._checks import Floats
from zlearn.perceptron._gaussian import SQRT2PI, panel_rule
from zlearn.perceptron._potential import Potential, evaluate
from zlearn.perceptron.potentials._piecewise import Fitter, Piecewise

_WALL = 1e150  # a greater V counts as infinite, so that no product of two can overflow
# V is checked at this many points, 0.002 apart near λ = 0, and looked at so far past the table.
_PROBES, _BEYOND = 4001, (1.25, 1.5, 2, 3, 4)
_ASKED, _ACCEPTED = 1e-11, 1e-6  # relative errors of the fit; the second is that of float32
# A panel narrower than the first holds a step, whose sides are read the second away from it.
SLIVER, ASIDE = 1e-10, 1e-7


class OutOfReach(Exception):
    """The table of the potential is too short for the solution."""


@dataclass(frozen=True)
class Tabulated:
    """A potential on about ±``reach``, with ``far_samples``: λ and V at and past its ends.

    ``fit`` holds V - ``zero``. If V is least on a plateau, that is its origin, for there βV
    must be exactly 0, however large β is. ``scale`` is a typical height of V.
    """

    fit: Piecewise
    far_samples: Floats
    scale: float
    least: float
    zero: float
    has_plateau: bool

    @property
    def reach(self) -> float:
        return float(-self.fit.edges[0])

    @property
    def has_wall(self) -> bool:
        return bool(np.isinf(self.fit.values).any())

    def teacher_energy(self, sign: float) -> float:
        """The mean of V(λ), where ``sign`` times λ is the size of a normal variable."""
        # The gap at 0 steps over the sliver in which a wall at 0 was located.
        edges = np.union1d(np.clip(sign * self.fit.edges, 1e-11, 9), np.arange(1, 9))
        sizes, weights = panel_rule(edges, 16)
        density, values = weights * np.exp(-(sizes**2) / 2), self.fit(sign * sizes)
        if np.isinf(values).any():
            return math.inf
        excess = float(2 / SQRT2PI * density @ (values + (self.zero - self.least)))
        # The fit ripples beside a kink, which β = ∞ would magnify without limit.
        return self.least + (excess if abs(excess) > 1e-12 * self.scale else 0.0)

    @property
    def plunges(self) -> bool:
        """Whether V falls faster than -λ² past either end, which no Gaussian can hold back."""
        stabilities, values = self.far_samples
        with np.errstate(invalid="ignore"):
            falls = (self.least - values) / stabilities**2
        sides = falls[stabilities < 0], falls[stabilities > 0]
        # The last two samples are at 3 and 4 times the reach. Between them a cube's ratio to
        # λ² grows by a third, and a square's not at all.
        return any(len(side) > 1 and side[-1] > 1.15 * side[-2] > 0 for side in sides)


def tabulate(potential: Potential, reach: float) -> Tabulated:
    """Copy ``potential`` on about ``[-reach, reach]``."""
    # Uneven ends keep the nodes off round numbers, where formulas such as sin(λ)/λ fail.
    ends = reach * np.array([-1.00137, 1.00291])
    points = np.sinh(np.linspace(np.arcsinh(ends[0]), np.arcsinh(ends[1]), _PROBES))
    values = evaluate(potential, points, _WALL)
    samples = [(points[0], values[0]), (points[-1], values[-1])]
    for stability in np.outer(_BEYOND, ends).ravel():
        with suppress(ValueError):  # so far out, many a sound formula overflows
            samples.append((stability, evaluate(potential, np.array([stability]), _WALL)[0]))
    far, least = np.array(samples).T, float(values.min())
    plateau = bool(
        (np.diff(np.flatnonzero(values == least)) == 1).any() and least <= far[1].min()
    )
    zero = least if plateau and least < math.inf else 0.0
    near = values[(np.abs(points) < 3) & np.isfinite(values)]
    heights = near[near > near.min()] - near.min() if len(near) else near
    scale = float(np.median(heights)) if len(heights) else 1.0
    # Near its zeros V is fitted to a hundredth of its height, but no finer than its last bit.
    floor = min(scale, 1) / 100 + 1e-4 * abs(zero)
    fitter = Fitter(
        lambda x: evaluate(potential, x, _WALL) - zero,
        _ASKED,
        floor,
        (points, values - zero),
        loosest=_ACCEPTED,
    )
    fit = fitter.merge(fitter.split(ends))
    # A sliver well below both of its sides is a pole, as that of ln |λ|.
    slivers = np.diff(fit.edges) < SLIVER
    places, depths = fit.edges[:-1][slivers], fit.values[slivers, 0]
    pits = places[depths + scale / 10 < np.minimum(fit(places - ASIDE), fit(places + ASIDE))]
    if len(pits):
        raise ValueError(f"potential falls without bound near λ = {pits[0]:.6g}: cap it there")
    return Tabulated(fit, far, scale, least, zero, plateau)


def ground_states(potential: Potential, table: Tabulated, reach: float) -> Tabulated:
    """The potential that forbids every stability at which ``potential`` is not least."""
    return tabulate(
        lambda x: np.where(evaluate(potential, np.atleast_1d(x)) <= table.least, 0, np.inf),
        reach,
    )
