"""Parisi's recursion (Parisi, 1980), for the weights and for the examples alike.

Its integrals are taken by adaptive Gauss-Lobatto quadrature, and not on a fixed grid.

One step turns a function f of the field h into (1/m) ln ∫Dz exp(m f(h + z width)). A *level*
holds f on panels, as the rows of a `Piecewise`: f', f'', f, and then any quantities whose
averages are wanted. Each step averages those under its tilted Gaussian, and appends three more.
"""

from collections.abc import Callable

import numpy as np

from zlearn._checks import Floats
from zlearn._jit import kernel
from zlearn.perceptron.potentials._piecewise import (
    NODES,
    ORDER,
    TO_CHEBYSHEV,
    WEIGHTS,
    Fitter,
    Piecewise,
)
from zlearn.perceptron.potentials._table import ASIDE, SLIVER, Tabulated

_NEGLIGIBLE = 40.0  # an energy, in units of the temperature
_TAIL = np.ascontiguousarray(TO_CHEBYSHEV[-2:])
# The errors of a fit oscillate between its nodes, so that averages over it are far better.
_TOLERANCE = 3e-8
# The rule resolves a Boltzmann factor whose exponent varies by at most the first over an
# interval, and whose Chebyshev series ends below the second: its error is about the square.
_STEEPEST, _LAST_COEFFICIENT = 60, 3e-7
_OVERSHOOT = 0.1  # how far a polynomial may dip below its nodes, as a share of their range
CORE = 0.45  # the share of the table's reach inside which fields have any weight


def innermost(table: Tabulated, beta: float, spread: float, reach: float) -> Piecewise:
    """The level f = ln ∫Dz exp(-β V(h + z √spread)), with rows <V> and the entropy."""
    width, values = np.sqrt(spread), table.fit.values
    rows = _tilted(table.fit.edges, values, beta, width, np.empty((0, *values.shape)))
    # The slope is fitted no finer than the rounding of βV, within six deviations, allows.
    near = np.isfinite(values[:, 0]) & (table.fit.edges[:-1] < 6) & (table.fit.edges[1:] > -6)
    rounding = min(1e-15 * beta * np.ptp(values[near], axis=1).max(initial=0), 1e-9 / width)
    floor = (1e-4 + rounding / _TOLERANCE) / width + 1e-2 * min(beta * table.scale, 1)
    fitter = Fitter(rows, _TOLERANCE, floor, core=CORE * table.reach)
    # When cold, a small step on a slope is felt only by the fields that slide down to it.
    steps = table.fit.edges[:-1][np.diff(table.fit.edges) < SLIVER]
    sides = np.r_[steps - 2 * ASIDE, steps + ASIDE]
    with np.errstate(invalid="ignore"):
        slid = sides + beta * spread * (table.fit(sides + ASIDE) - table.fit(sides)) / ASIDE
    return fitter.split(_thinned(np.r_[table.fit.edges, slid], width, reach))


def descend(
    level: Piecewise, m: float, variance: float, reach: float, core: float, even: bool
) -> Piecewise:
    """One step. The rows that it appends are the mean of f''² before it, the amount by which
    it lowers the mean of f'², and the mean over the step of what remains to be lowered."""
    slope, curvature, f, *carried = level.values
    width = np.sqrt(variance)
    tilted = _tilted(level.edges, -f, m, width, np.stack([*carried, curvature**2, slope**2]))

    def rows(fields: Floats) -> Floats:
        distinct, place = np.unique(np.abs(fields) if even else fields, return_inverse=True)
        found = tilted(distinct)[:, place]
        found[0] *= np.sign(fields) if even else 1
        found[:3] /= m
        found[-1] -= found[0] ** 2
        return np.vstack([found[:3], found[5:], -2 * found[4] / (m * m * variance)])

    # Rounding in m f limits the slope, which is found as a shift of the Gaussian.
    typical = np.abs(slope[level.edges[:-1] * level.edges[1:] <= 0]).max()
    floor = 0.1 * typical + 1e-4 / (m * width)
    return Fitter(rows, _TOLERANCE, floor, core=core).split(_thinned(level.edges, width, reach))


def _thinned(edges: Floats, width: float, reach: float) -> Floats:
    """Each sharp feature leaves a bump as wide as the Gaussian, which nodes must hit."""
    edges = edges[np.abs(edges) < 0.99 * reach]
    edges = edges[np.argsort(np.abs(edges))]  # which keeps a symmetric mesh symmetric
    edges = edges[np.unique(np.round(edges / (4 * width)), return_index=True)[1]]
    return np.concatenate([[-reach], edges, [reach]])


def _tilted(
    edges: Floats, energy: Floats, beta: float, width: float, carried: Floats
) -> Callable[[Floats], Floats]:
    """The function that applies `_moments` to the panels on which ``energy`` is finite."""
    allowed = np.isfinite(energy[:, 0])
    left, right, energy = edges[:-1][allowed], edges[1:][allowed], energy[allowed]
    bounds = energy.min(axis=1) - _OVERSHOOT * np.ptp(energy, axis=1)
    series = Piecewise(edges, energy).coefficients
    others = np.ascontiguousarray(
        Piecewise(edges, carried[:, allowed]).coefficients.transpose(1, 2, 0)
    )

    def rows(fields: Floats) -> Floats:
        batch = 1 + 200_000 // len(left)  # so that a long call can be interrupted
        return np.hstack(
            [
                _moments(
                    fields[i : i + batch], width, beta, left, right, series, bounds, others
                )
                for i in range(0, len(fields), batch)
            ]
        )

    return rows


@kernel(fastmath={"contract", "reassoc"})
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for n in range(ORDER):
        total += a[n] * b[n]
    return total


@kernel(fastmath={"contract"})
def _moments(
    fields: Floats,
    width: float,
    beta: float,
    left: Floats,
    right: Floats,
    coefficients: Floats,
    bounds: Floats,
    carried: Floats,
) -> Floats:
    """Z(h) = ∫dz exp(-E) / √(2π), E = β V(h + z width) + z²/2, by branch and bound in z.

    The rows are ∂ ln Z, ∂² ln Z, ln Z, <V>, ln Z + β<V> + <z>²/2, and the means of ``carried``.
    The mass may lie any number of widths from h, and in several peaks. Intervals are halved
    breadth first, and dropped once they lie far above the least E yet seen.
    """
    result = np.zeros((5 + carried.shape[2], len(fields)))
    z, x, v, energy, mass = np.empty((5, ORDER))
    basis = np.ones((ORDER, ORDER))  # each Chebyshev polynomial, at each node
    for i, h in enumerate(fields):
        # Nearest panels first, so that most others are dropped.
        home = np.searchsorted(right[:-1], h)
        panels = [home - j if j <= home else j for j in range(len(left))]
        queue = [(p, (left[p] - h) / width, (right[p] - h) / width) for p in panels]
        # The least E is β base + least: held apart, a large constant cannot drown the rest.
        base, least, head = 0.0, np.inf, 0
        total = mean = scatter = potential = blur = 0.0
        while head < len(queue):
            (panel, low, high), head = queue[head], head + 1
            if (
                beta * (bounds[panel] - base) + max(low, -high, 0.0) ** 2 / 2
                > least + _NEGLIGIBLE
            ):
                continue
            centre, half = (low + high) / 2, (high - low) / 2
            span = (right[panel] - left[panel]) / 2
            for n in range(ORDER):
                z[n] = centre + half * NODES[n]
                x[n] = basis[1, n] = (h - left[panel] + width * z[n]) / span - 1
                v[n] = coefficients[panel, 1] * x[n]
            for k in range(2, ORDER):
                for n in range(ORDER):
                    basis[k, n] = 2 * x[n] * basis[k - 1, n] - basis[k - 2, n]
                    v[n] += coefficients[panel, k] * basis[k, n]
            lowest, highest = np.inf, -np.inf
            for n in range(ORDER):
                energy[n] = beta * v[n] + z[n] * z[n] / 2
                lowest, highest = min(lowest, energy[n]), max(highest, energy[n])
            excess = beta * (coefficients[panel, 0] - base) + (lowest - least)
            if excess < 0:
                total, scatter = total * np.exp(excess), scatter * np.exp(excess)
                base, least, excess = coefficients[panel, 0], lowest, 0.0
            if excess - _OVERSHOOT * (highest - lowest) > _NEGLIGIBLE:
                continue
            # Rounding in λ = h + z width is felt most on the tiny panel that holds a kink.
            rise = beta * (coefficients[panel, 0] - bounds[panel])
            noise = 4e-15 * (rise * (1 + width * abs(z[0]) / span) + z[0] * z[0])
            # A hidden peak or a slowly decaying Chebyshev series calls for halving, unless the
            # interval is down to its last bit, or the queue has outgrown any smooth potential.
            stuck = half <= 1e-15 * abs(centre) or len(queue) - head > 64 * len(left) + 4096
            resolved = False
            if highest - lowest < _STEEPEST + excess + noise or stuck:
                for n in range(ORDER):
                    mass[n] = np.exp(lowest - energy[n])
                last = abs(_dot(_TAIL[0], mass)) + abs(_dot(_TAIL[1], mass))
                resolved = stuck or last < (_LAST_COEFFICIENT + noise) * np.exp(excess / 2)
            if not resolved:
                queue.extend([(panel, low, centre), (panel, centre, high)])
                continue
            height, weight = half * np.exp(-excess), _dot(mass, WEIGHTS)
            if not height * weight > 0:
                continue
            # Chan's update of the variance: z may be 1e5 and its variance 1e-10.
            for n in range(ORDER):
                mass[n] *= WEIGHTS[n] / weight
            offset, weight = _dot(mass, NODES), weight * height
            for n in range(ORDER):
                z[n] = (NODES[n] - offset) ** 2
            share, step = weight / (total + weight), centre + half * offset - mean
            scatter += total * share * step * step + weight * half * half * _dot(mass, z)
            mean += share * step
            potential += share * (coefficients[panel, 0] + _dot(mass, v) - potential)
            total += weight
            blur += share * (noise - blur)
            for row in range(5, len(result)):
                result[row, i] *= 1 - share
            for k in range(ORDER if len(result) > 5 else 0):
                term = share * _dot(mass, basis[k])
                for row in range(5, len(result)):
                    result[row, i] += term * carried[panel, k, row - 5]
        result[0, i] = mean / width
        widening = scatter / total - 1  # a linear V leaves only rounding here
        result[1, i] = widening / width**2 if abs(widening) > 1e-8 + blur else 0.0
        result[2, i] = np.log(total / np.sqrt(2 * np.pi)) - least - beta * base
        result[3, i] = potential
        result[4, i] = result[2, i] + beta * potential + mean * mean / 2
    return result
