"""Charts: coordinates in which a thin curved sheet is a flat slab.

A chart trades some coordinates for the parts of the function that pin them down. Entering it is
an evaluation, and leaving it is Newton's method, run on all the particles at once. As in Monte
Carlo on manifolds (Zappa, Holmes-Cerfon and Goodman, 2018), a move counts only if Newton's
method also finds the way back. Here the sheet has a thickness, so its parts move too.
"""

from typing import NamedTuple

import numpy as np

from zlearn._checks import Floats
from zlearn.singular.sampled.smc.energy import ROUNDING, EnergyFunction

NEWTON_STEPS = 7  # Enough to double one right digit to sixteen.
STIFF = 6  # A coordinate is pinned if a part leaves it less than this share of its range.
VARIETY = 0.3  # The share of charts that suit one particle alone, and of those cut short.


class Chart(NamedTuple):
    """The parts that serve as coordinates, and the coordinates that they replace."""

    rows: list[int]
    columns: list[int]


FLAT = Chart([], [])


def choose_chart(
    model: EnergyFunction, w: Floats, parts: Floats, rng: np.random.Generator
) -> Chart:
    """Complete pivoting at one particle, on the scale of its distance from a second."""
    one, other = rng.integers(w.shape[1], size=2)
    slopes = model.jacobian(w[:, [one]], range(len(parts)), range(len(w)))[..., 0]
    reach = np.abs(w[:, one] - w[:, other]) + ROUNDING * np.abs(w[:, one])
    # A particle on a sheet that few others share must be judged by its own parts.
    judges = [one] if rng.random() < VARIETY else [one, other]
    room = np.abs(parts[:, judges]).mean(axis=1, keepdims=True)
    stiffness = np.nan_to_num(slopes * reach / room, posinf=0.0, neginf=0.0)
    rows, columns = [], []
    while np.abs(stiffness).max() > STIFF:
        row, column = np.unravel_index(np.abs(stiffness).argmax(), stiffness.shape)
        rows.append(int(row))
        columns.append(int(column))
        stiffness -= np.outer(stiffness[:, column], stiffness[row] / stiffness[row, column])
        stiffness[row] = stiffness[:, column] = 0
    depth = rng.integers(len(rows)) + 1 if rows and rng.random() < VARIETY else None
    return Chart(rows[:depth], columns[:depth])


def leave_chart(
    model: EnergyFunction, chart: Chart, w: Floats, held: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """Adjust ``w`` in place until its parts are ``held``, as nearly as ``noise`` allows.

    Returns log |det| of the chart (infinity on failure), and the play that noise leaves in
    each coordinate solved for.
    """
    rows, columns = chart
    log_det, play = np.full(w.shape[1], np.inf), np.zeros_like(held)
    active, start = np.arange(w.shape[1]), w[columns]
    for _ in range(NEWTON_STEPS):
        if not (active := active[model.prior.contains(w.take(active, axis=1))]).size:
            break
        point, first, goal, blur = (a.take(active, axis=1) for a in (w, start, held, noise))
        miss = model.evaluate(point)[rows] - goal
        step, pivots = _eliminate(model.jacobian(point, rows, columns), miss)
        w[np.ix_(columns, active)] = solved = point[columns] - step
        # Convergence is quadratic, so a step this small leaves an error at rounding level.
        tolerance = np.minimum(1e-8 * np.abs(solved), 1e-6 * np.abs(solved - first))
        done = (np.abs(step) <= tolerance).all(axis=0) | (np.abs(miss) <= blur).all(axis=0)
        found, active = active[done], active[~done]
        log_det[found] = np.log(pivots.compress(done, axis=1)).sum(axis=0)
        play[:, found] = (blur / pivots).compress(done, axis=1)
    return log_det, play


def _eliminate(matrix: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Solutions and |pivots| of small systems stacked on the last axis, in the order given."""
    right = right.copy()
    for i in range(len(right) - 1):
        factor = matrix[i + 1 :, i] / matrix[i, i]
        for row in np.flatnonzero(factor.any(axis=1)):
            matrix[i + 1 + row, i + 1 :] -= factor[row] * matrix[i, i + 1 :]
        right[i + 1 :] -= factor * right[i]
    for i in reversed(range(len(right))):
        right[i] /= matrix[i, i]
        right[:i] -= matrix[:i, i] * right[i]
    return right, np.abs(np.diagonal(matrix).T)
