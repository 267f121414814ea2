"""One component of a proposal density: a map from a standard point, and three ways to fit it.

By moments, with heteroscedastic regression where some coordinates set the widths of others;
by scores, minimising the Fisher divergence (Seyboldt, Carlson and Carpenter, 2026); and by
Laplace's approximation at a mode. A poor fit costs only time. The tiny numbers here are ridges,
which keep a matrix regular when particles are copies of each other. Points are columns.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from zlearn._checks import Floats, Indices
from zlearn.singular.sampled.smc.energy import ROUNDING

Height = Callable[[Floats], Floats]
MOST_BY_MOMENTS = 128  # In more dimensions the particles alone cannot show a covariance.
MOST_DENSE = 1000  # Beyond this a matrix costs more to factorise than all the moves of a level.
# A squared correlation between one coordinate and the log size of another marks a funnel if it
# exceeds this, and also what chance gives the largest of 2 d² of them.
LEAST_LINK = 0.04
UNCORRELATED = 0.95  # The mean squared correlation of coordinates with their own scores.


class Component(NamedTuple):
    """The map w = centre + axes (z exp(slopes · features(w))) from a standard point z.

    ``axes`` is a matrix, or a column that stands for a diagonal one. The features are some
    coordinates or their logs, the ``pivots``, which set the widths of others, as at the top
    of a hierarchical model. They depend only on entries of z whose slopes are zero.
    """

    centre: Floats
    axes: Floats
    inverse: Floats
    log_volume: float
    pivots: Any = None
    slopes: Any = None

    def standardise(self, w: Floats) -> tuple[Floats, Any]:
        """The points z, and log |dw/dz|."""
        z = times(self.inverse, w - self.centre)
        if self.pivots is None:
            return z, self.log_volume
        logs = self.slopes @ _features(w, self.pivots)
        return z * np.exp(-logs), self.log_volume + logs.sum(axis=0)

    def place(self, z: Floats) -> Floats:
        w = self.centre + times(self.axes, z)
        if self.pivots is None:
            return w
        widths = np.exp(self.slopes @ _features(w, self.pivots))
        return self.centre + times(self.axes, z * widths)


def _spanning(centre: Floats, scale: Floats, axes: Any = None, *funnel: Any) -> Component:
    """The component whose axes are ``axes`` after each coordinate is divided by ``scale``."""
    if axes is None:
        return Component(centre, scale, 1 / scale, np.log(scale).sum())
    log_volume = np.log(scale).sum() + np.linalg.slogdet(axes)[1]
    return Component(centre, scale * axes, np.linalg.inv(axes) / scale.T, log_volume, *funnel)


def times(matrix: Floats, z: Floats) -> Floats:
    """A product in which a single row or column stands for a diagonal matrix."""
    return matrix.reshape(-1, 1) * z if 1 in matrix.shape else matrix @ z


def _features(w: Floats, pivots: Indices) -> Floats:
    """Row j of w for a pivot j, its log size for j + d, and a last row of ones."""
    rows = [w[j] if j < len(w) else log_size(w[j - len(w)]) for j in pivots]
    return np.array([*rows, np.ones(w.shape[1])])


def log_size(x: Floats) -> Floats:
    return np.log(np.abs(x) + 1e-300)


def z_scores(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Rows of mean 0 and variance 1, with the means and deviations removed."""
    mean = rows.mean(axis=1, keepdims=True)
    rows = rows - mean
    size = np.abs(rows).max(axis=1, keepdims=True) + 1e-300  # Squares might underflow.
    rows /= size
    deviation = np.sqrt(np.vecdot(rows, rows)[:, None] / rows.shape[1]) + 1e-9
    # Copies of one point must not make a width that rounding would turn into an atom.
    return rows / deviation, mean, size * deviation + ROUNDING * np.abs(mean)


def fit_moments(w: Floats) -> Component:
    """Correlations and pivots are kept only if they stand out from the noise."""
    (d, count), (x, centre, scale) = w.shape, z_scores(w)
    if not 1 < d <= min(count / 4, MOST_BY_MOMENTS):  # A covariance needs four points a row.
        return _spanning(centre, scale)
    correlation = x @ x.T / count + 1e-13 * np.eye(d)
    root = np.linalg.cholesky(correlation)
    # The likelihood ratio against independence, at four times its null mean of d² / 2.
    is_correlated = -2 * count * np.log(root.diagonal()).sum() > 2 * d * d
    residuals = np.linalg.inv(correlation) @ x if is_correlated else x
    sizes = z_scores(log_size(np.vstack([residuals, w])))[0]
    links = np.square(sizes[:d] @ np.vstack([x, sizes[d:]]).T / count)
    chance = (19 + 8 * math.log(d)) / count  # Twice χ²'s 1% point, as particles have twins.
    links[(links < max(LEAST_LINK, chance)) | np.tile(np.eye(d, dtype=bool), 2)] = 0
    if not links.any():
        return _spanning(centre, scale, root if is_correlated else None)
    pivots, narrowed = [], np.zeros(d, dtype=bool)
    while links.any():
        pivots.append(pivot := links.sum(axis=0).argmax())
        narrowed |= links[:, pivot] > 0
        # A coordinate takes a second pivot only if that is twice as strongly correlated.
        links[links.max(axis=1) < 4 * links[:, pivot]] = links[pivot % d] = 0
        links[:, pivot] = links[:, np.tile(narrowed, 2)] = links[:, (pivot + d) % (2 * d)] = 0
    return _fit_funnel(w, np.array(pivots), narrowed)


def _fit_funnel(w: Floats, pivots: Indices, narrowed: Any) -> Component:
    """Regress each coordinate on those before it, with a log width linear in the features."""
    x, centre, scale = z_scores(w)
    d, features = len(w), _features(w, pivots)
    projection = _solve(features @ features.T, features).T
    order = np.argsort(narrowed, kind="stable")
    x = np.vstack([np.ones(w.shape[1]), x[order]])
    gram, weights = x @ x.T, np.ones(w.shape[1])
    rows, slopes = np.eye(d + 1), np.zeros((d, len(features)))
    for j, is_narrowed in enumerate(narrowed[order], start=1):
        # Iteratively reweighted least squares, from the last row's weights.
        for _ in range(3 if is_narrowed else 1):
            gram = x[: j + 1] * weights @ x[: j + 1].T if is_narrowed else gram
            rows[j, :j] = -_solve(gram[:j, :j], gram[:j, j])
            residual = np.abs(rows[j, : j + 1] @ x[: j + 1]) + 1e-15
            if is_narrowed:
                slopes[j - 1] = np.log(residual) @ projection
                weights = np.exp(-2 * np.clip(slopes[j - 1] @ features, -20, 20))
        rows[j] /= np.sqrt(np.mean(residual**2 * weights))
    axes = np.linalg.inv(rows[1:, 1:])[np.argsort(order)]
    return _spanning(centre - scale * (axes @ rows[1:, :1]), scale, axes, pivots, slopes)


def _solve(gram: Floats, right: Floats) -> Any:
    return np.linalg.solve(gram + np.diag(1e-12 * gram.diagonal() + 1e-100), right)


def fit_scores(w: Floats, scores: Floats) -> Component:
    """The covariance S that solves S Cov(scores) S = Cov(w), or its diagonal if that will do.

    For a normal law it is exact from any d + 1 points, wherever they came from. Moments alone
    would add an error for each of d² entries.
    """
    (x, centre, spread), (y, pull, stiffness) = z_scores(w), z_scores(np.nan_to_num(scores))
    scale = np.sqrt(np.minimum(spread / stiffness, 2 * spread**2))
    if len(w) > MOST_DENSE or np.mean((x * y).mean(axis=1) ** 2) > UNCORRELATED:
        return _spanning(centre + scale**2 * pull, scale)
    x, y = x * (spread / scale), y * (stiffness * scale)
    ridge = 1e-8 * w.shape[1] * np.eye(len(w))
    root = np.linalg.cholesky(y @ y.T * (1 + 1e-12 * np.eye(len(w))) + ridge)
    values, vectors = np.linalg.eigh(root.T @ (x @ x.T + ridge) @ root)
    axes = np.linalg.solve(root.T, vectors * np.maximum(values, 1e-15 * values[-1]) ** 0.25)
    return _spanning(centre + scale * (axes @ (axes.T @ (scale * pull))), scale, axes)


def around(height: Height, w: Floats, steps: Floats) -> Floats:
    """Heights at w ± ``steps``, which are indexed by coordinate, step and point."""
    shifted = w[:, None, None] + np.stack([steps, -steps], axis=1)
    return height(shifted.reshape(len(w), -1)).reshape(shifted.shape[1:])


def fit_mode(height: Height, top: Floats, scale: Floats, rng: np.random.Generator) -> Component:
    """Laplace's approximation, from differences as wide as the peak, which may have a cusp.

    It is then scaled to fall by d/2 at a typical point, as a normal law does, so that it also
    suits a peak that is quartic or conical.
    """
    d, summit = len(top), height(top)

    def drops(steps: Floats) -> Floats:
        """The mean fall on two sides, or the fall on one if the other is beyond a wall."""
        falls = summit - around(height, top, steps[..., None])[..., 0]
        return np.where(np.isfinite(falls).all(axis=0), falls.mean(axis=0), falls.min(axis=0))

    def widths(axes: Floats, drop: float = 0.5) -> Floats:
        """By bisection of the logarithm, from 1e±55 down to 4%."""
        logs = np.zeros(axes.shape[1])
        for change in 2.0 ** np.arange(6, -5, -1):
            logs += np.where(drops(axes * np.exp(logs)) < drop, change, -change)
        return np.exp(logs)

    scale = scale * widths(np.diagflat(scale))[:, None]
    if not 1 < d <= MOST_BY_MOMENTS:
        return _spanning(top, scale)
    units, (i, j), curvature = np.diagflat(scale), np.triu_indices(d, 1), np.eye(d)
    cross = (drops(units[:, i] + units[:, j]) - drops(units[:, i] - units[:, j])) / 2
    curvature[j, i] = np.nan_to_num(cross, posinf=0, neginf=0)
    axes = np.linalg.eigh(curvature)[1]
    axes *= widths(scale * axes)
    typical = scale * axes @ rng.standard_normal((d, 64))
    return _spanning(top, scale, axes * np.median(widths(typical, d / 2)))
