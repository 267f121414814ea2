"""Branch and bound (Land and Doig, 1960) over the hypercube: the kernel behind `enumeration`.

The task is to find every J with ``rows @ J + offset >= 0``. A node has some weights fixed. For
any multipliers w ≥ 0 a solution obeys ``w @ (rows @ J + offset) >= 0``, a surrogate constraint
whose largest value over the free weights can be read off. If it is negative the node is empty;
if it would turn negative on flipping one weight, that weight is forced. No linear programme is
solved: the multipliers are the shortfalls of the examples at a point x inside the cube, which a
few steps of projected gradient descent improve.

Only the inequality is trusted, so poor multipliers cost time but never a solution. Entries
are multiples of GRAIN in rows of length about 1, so their sums are exact in float32.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zlearn._checks import Floats
from zlearn._jit import kernel

GRAIN = 2.0**-18
MOST_WEIGHTS = 127
# 12 exceeds √127, and so Σ|entries| of any row; 2^-22 is four float32 roundings.
ROUNDING = 12 * 2.0**-22
LANES = 64  # arrays are padded to a multiple of this, which vectorised loops take at once
# Tuned on random instances near α = 1; they affect only the speed.
STEPS, RATE, MOMENTUM, MARGIN = 4, 0.9, np.float32(0.6), 0.3
# The subcubes and the multiply-adds after which the kernel returns, and can be interrupted.
BATCH, BUDGET = 2**14, 2**30
DOUBTFUL = -1
ZERO, ONE = np.float32(0), np.float32(1)

compiled = kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})


def _padded(array: Floats) -> NDArray[np.float32]:
    """With zeros added to the last axis, so that vectorised loops have no remainder."""
    zeros = np.zeros((*array.shape[:-1], -array.shape[-1] % LANES))
    return np.ascontiguousarray(np.concatenate([array, zeros], axis=-1), np.float32)


@compiled
def _combine(out: Any, matrix: Any, weights: Any, chosen: Any, count: int) -> None:
    """``out = weights[chosen[:count]] @ matrix[chosen[:count]]``, for padded arrays."""
    out[:] = 0
    # An inner loop of fixed length becomes a few vector instructions, with no set-up.
    for start in range(0, len(out), LANES):
        for i in range(count):
            row, weight = chosen[i], weights[chosen[i]]
            for lane in range(LANES):
                out[np.uintp(start + lane)] += weight * matrix[row, np.uintp(start + lane)]


@compiled
def _fix(columns: Any, point: Any, fields: Any, j: int, sign: Any) -> None:
    """Set a weight. ``fields`` holds each example's fixed part, best case and worst case."""
    point[0, j] = sign
    for mu in range(fields.shape[1]):
        term = sign * columns[j, mu]
        fields[0, mu] += term
        fields[1, mu] += term - abs(term)
        fields[2, mu] += term + abs(term)


@compiled
def _relax(
    problem: Any, scratch: Any, point: Any, h: Any, free: Any, n: int
) -> tuple[Any, int, int]:
    """Move x towards fitting the examples; return the bound, len(short) and the work."""
    rows, columns, _, _, rate = problem
    w, short, c, y = scratch  # w is positive at `short`, and c is w @ rows on the free weights
    P, N, work = len(rows), len(columns), 0
    # Aiming above zero keeps the multipliers informative when x already fits.
    aim = np.float32(MARGIN * np.sqrt(n / N))
    for step in range(STEPS):
        _combine(w, columns, y if step else point[1], free, n)
        bound, mass, m = ZERO, ZERO, 0
        for mu in range(len(w)):
            w[mu] = max(aim - h[mu] - w[mu], ZERO)
            bound, mass = bound + w[mu] * h[mu], mass + w[mu]
        for mu in range(P):
            short[m] = mu
            m += w[mu] > 0
        _combine(c, rows, w, short, m)
        work += n * P + m * N
        for j in range(len(c)):
            c[j] *= ONE - abs(point[0, j])
            bound += abs(c[j])
        bound += np.float32((m + N + 8) * ROUNDING) * mass
        if bound < 0 or m == 0:
            break
        stride = np.float32(rate * N / (n + m + 4))
        for j in range(len(y)):
            moved = min(max((y[j] if step else point[1, j]) + stride * c[j], -ONE), ONE)
            y[j], point[1, j] = moved + MOMENTUM * (moved - point[1, j]), moved
    return bound, m, work


@compiled
def _branching_weight(
    problem: Any, scratch: Any, point: Any, fields: Any, free: Any, n: int, m: int
) -> Any:
    """The free weight that matters most to the examples at risk, and is least decided."""
    (rows, _, squares, doubt, _), (w, short, _, influence) = problem, scratch
    if m == 0:
        # With none at risk, heading away from all the walls reaches large subcubes first.
        for mu in range(len(rows)):
            short[m], w[mu] = mu, ONE
            m += fields[2, mu] < doubt
        _combine(influence, rows, w, short, m)
        copy_into(np.sign(influence), point[1])
    _combine(influence, squares, w, short, m)
    pick, top_score = np.intp(0), -1.0
    for j in free[:n]:
        score = (influence[j] + 1e-9) * (3 - abs(point[1, j]))
        if point[0, j] == 0 and score > top_score:
            pick, top_score = np.intp(j), score
    return pick


@compiled
def copy_into(source: Any, target: Any) -> None:
    """Much quicker, to compile and to run, than numba's assignment of a slice."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@compiled
def _explore(
    problem: Any, points: Any, stack: Any, top: int, cubes: Any, dimensions: Any
) -> tuple[int, int, int]:
    """Work on the stack until it is empty, ``cubes`` is full or the budget is spent.

    A node is its entry of ``points``, with rows J (0 where free) and x, and that of ``stack``.
    """
    rows, columns, _, doubt, _ = problem
    P, N, found, work = len(rows), len(columns), 0, 0
    c, free = np.zeros_like(points[0, 0]), np.zeros(N, np.uint32)
    scratch = np.zeros_like(columns[0]), np.zeros(P, np.uint32), c, c.copy()
    while top >= 0 and found < len(cubes) and work < BUDGET:
        point, fields = points[top], stack[top]
        # A literal 0 would make numba compile every helper twice.
        n: Any = np.intp(0)
        top, work = top - 1, work + 3 * P
        for j in range(N):
            free[n] = j
            n += point[0, j] == 0
        lost = undecided = False
        for mu in range(fields.shape[1]):
            lost |= fields[1, mu] < 0
            undecided |= fields[2, mu] < doubt
        if lost:
            continue
        if n == 0 or not undecided:
            copy_into(point[0, :N], cubes[found])
            dimensions[found], found = DOUBTFUL if undecided else n, found + 1
        else:
            bound, m, cost = _relax(problem, scratch, point, fields[0], free, n)
            work += cost
            if bound < 0:
                continue
            top, forced = top + 1, 0
            for j in free[:n]:
                if 2 * abs(c[j]) > bound:
                    _fix(columns, point, fields, np.intp(j), np.sign(c[j]))
                    forced += 1
            if forced < min(3, n):  # after three, a fresh bound is worth more than a branch
                j = _branching_weight(problem, scratch, point, fields, free, n, m)
                top, sign = top + 1, ONE if point[1, j] > 0 else -ONE
                copy_into(point, points[top])
                copy_into(fields, stack[top])
                _fix(columns, point, fields, j, -sign)
                _fix(columns, points[top], stack[top], j, sign)
    return top, found, work


def subcubes(
    rows: Floats, offset: Floats, doubt: float
) -> Iterator[tuple[NDArray[np.int8], NDArray[np.int8], int]]:
    """Yield the solutions in batches of (subcubes, their dimensions, the work done).

    A subcube has 0 for a free weight. A single student with a field below ``doubt`` has the
    dimension DOUBTFUL.
    """
    P, N = rows.shape
    # Correlated inputs make the descent stiffer than random ones, and need shorter steps.
    stiffness = np.linalg.eigvalsh(rows.T @ rows)[-1] / (1 + np.sqrt(P / N)) ** 2
    problem = (
        *map(_padded, (rows, rows.T, rows**2)),
        np.float32(doubt),
        RATE / max(stiffness, 1.0),
    )
    points, top = _padded(np.zeros((N + 1, 2, N))), 0
    # The padding stands for examples that every student fits with room to spare.
    stack = np.ones((N + 1, 3, P + -P % LANES), np.float32)
    stack[0, :, :P] = offset + np.outer([0, 1, -1], np.abs(rows).sum(axis=1))
    while top >= 0:
        cubes, dimensions = np.empty((BATCH, N), np.int8), np.empty(BATCH, np.int8)
        top, found, work = _explore(problem, points, stack, top, cubes, dimensions)
        yield cubes[:found], dimensions[:found], work
