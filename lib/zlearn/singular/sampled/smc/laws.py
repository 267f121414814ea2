"""Blocks of a prior, each in coordinates that suit a sampler. Here a point is a row.

A law with an end is sampled in the log or logit of its variable, as in Stan.
"""

import math
from typing import Any

import numpy as np
import scipy  # Its subpackages load on first use: they are slow to, and a box needs none.

from zlearn._checks import Floats

LOG_HUGE = 345.0  # A likelihood can still square numbers of this size, and their inverses.


class Law:
    """A SciPy distribution on all of space, in its own coordinates."""

    has_edge = False

    def __init__(self, law: Any, size: int) -> None:
        self.law, self.size = law, size

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.law.rvs(size=count, random_state=rng).reshape(count, -1)

    def log_density(self, y: Floats) -> Floats:
        return np.reshape(self.law.logpdf(y), len(y))

    def score(self, y: Floats) -> Floats:
        """The gradient of :meth:`log_density`. Only speed depends on its accuracy."""
        steps = 1e-6 * np.eye(self.size)
        rises = [self.log_density(y + step) - self.log_density(y - step) for step in steps]
        return np.transpose(rises) / 2e-6

    def parameters(self, y: Floats) -> Floats:
        return y

    def pull_back(self, y: Floats, gradient: Floats) -> Floats:
        """A gradient in the parameters, as one in the coordinates."""
        return gradient


class Normals(Law):
    """Independent normal laws, for which SciPy's checks cost more than the formula."""

    def __init__(self, mean: Floats, deviation: Floats) -> None:
        self.mean, self.deviation, self.size = mean, deviation, len(mean)
        self.precision = deviation**-2.0
        self.constant = -np.log(deviation * math.sqrt(2 * math.pi)).sum()

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.mean + self.deviation * rng.standard_normal((count, self.size))

    def log_density(self, y: Floats) -> Floats:
        offset = y - self.mean
        return self.constant - np.square(offset, out=offset) @ self.precision / 2

    def score(self, y: Floats) -> Floats:
        return (self.mean - y) * self.precision


class CorrelatedNormals(Normals):
    """A multivariate normal law, as a linear image of independent ones."""

    def __init__(self, law: Any) -> None:
        super().__init__(np.zeros(law.dim), np.ones(law.dim))
        variances, axes = np.linalg.eigh(law.cov)
        self.centre, self.root = law.mean, axes * np.sqrt(np.maximum(variances, 0)) @ axes.T

    def parameters(self, y: Floats) -> Floats:
        return self.centre + y @ self.root

    def pull_back(self, y: Floats, gradient: Floats) -> Floats:
        return gradient @ self.root


class Intervals(Law):
    """Uniform laws in their own coordinates, which keep a straight ridge straight."""

    has_edge = True

    def __init__(self, low: Floats, high: Floats) -> None:
        self.low, self.high, self.size = low, high, len(low)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.low + (self.high - self.low) * rng.random((count, self.size))

    def log_density(self, y: Floats) -> Floats:
        inside = ((self.low <= y) & (y <= self.high)).all(axis=1)
        return np.where(inside, -np.log(self.high - self.low).sum(), -np.inf)


class ProbitIntervals(Normals):
    """Uniform laws as images of normal ones, which have no wall to stop a trajectory."""

    has_edge = True

    def __init__(self, low: Floats, high: Floats) -> None:
        super().__init__(np.zeros(len(low)), np.ones(len(low)))
        self.low, self.span = low, high - low

    def parameters(self, y: Floats) -> Floats:
        return self.low + self.span * scipy.special.ndtr(y)

    def pull_back(self, y: Floats, gradient: Floats) -> Floats:
        return gradient * np.exp(-y * y / 2) * (self.span / math.sqrt(2 * math.pi))


class Scalars(Law):
    """Independent one-dimensional laws on the whole line, of SciPy's old style or its new."""

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        law, shape = self.law, (count, self.size)
        if hasattr(law, "sample"):
            is_one_law = np.size(law.support()[0]) == 1
            return law.sample(shape if is_one_law else count, rng=rng).reshape(shape)
        # Not law.rvs: circular laws override it, to wrap their draws out of their support.
        rvs = scipy.stats.rv_continuous.rvs
        return rvs(law.dist, *law.args, **law.kwds, size=shape, random_state=rng)

    def terms(self, y: Floats) -> Floats:
        return self.law.logpdf(y)

    def log_density(self, y: Floats) -> Floats:
        return self.terms(y).sum(axis=1)

    def score(self, y: Floats) -> Floats:
        step = 1e-6 * np.abs(y) + 1e-10
        return (self.terms(y + step) - self.terms(y - step)) / (2 * step)


class BoundedScalars(Scalars):
    """Laws with an end, in the log of the distance to it, or the logit if there are two.

    Half of gamma(0.001) lies below the least float. Where floats give out, the density is
    continued as a power of the distance, which in these coordinates is a straight line.
    """

    has_edge = True

    def __init__(self, law: Any, size: int) -> None:
        super().__init__(law, size)
        self.low, self.high = (np.broadcast_to(end, size) for end in law.support())
        self.has_two_ends = bool(np.isfinite(self.high - self.low).all())
        self.edge = np.where(np.isfinite(self.low), self.low, self.high)
        self.span = np.where(np.isfinite(self.low), 1.0, -1.0)
        # Within 1e-12 of an end that is not 0, a distance has only four digits left.
        most = np.full(size, LOG_HUGE)
        if self.has_two_ends:
            self.span = self.high - self.low
            most = -np.log(1e-12 * np.maximum(np.abs(self.high) / self.span, 1))
        least = np.log(np.maximum(1e-12 * np.abs(self.edge / self.span), math.exp(-LOG_HUGE)))
        self.limits = np.array([least, most])
        with np.errstate(all="ignore"):
            rates = self._exact(self.limits + [[1], [-1]]) - self._exact(self.limits)
        self.rates = np.where(rates > 0, np.minimum(rates, 1e100), 1e100)

    def _exact(self, y: Floats) -> Floats:
        x = self.parameters(y)
        return self.law.logpdf(x) + np.log(np.abs(self._stretch(x)))

    def _stretch(self, x: Floats) -> Floats:
        return (x - self.edge) * ((self.high - x) / self.span if self.has_two_ends else 1)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        share = np.clip((super().draw(count, rng) - self.edge) / self.span, 0, None)
        y = scipy.special.logit(np.minimum(share, 1)) if self.has_two_ends else np.log(share)
        (least, most), beyond = self.limits, rng.standard_exponential(y.shape)
        y = np.where(y < least, least - beyond / self.rates[0], y)
        return np.where(y > most, most + beyond / self.rates[1], y)

    def terms(self, y: Floats) -> Floats:
        near = np.clip(y, *self.limits)
        return self._exact(near) - np.maximum(*(self.rates[:, None] * [near - y, y - near]))

    def parameters(self, y: Floats) -> Floats:
        y = np.clip(y, -LOG_HUGE, LOG_HUGE)
        x = self.edge + self.span * (scipy.special.expit(y) if self.has_two_ends else np.exp(y))
        return np.clip(x, np.nextafter(self.low, np.inf), np.nextafter(self.high, -np.inf))

    def pull_back(self, y: Floats, gradient: Floats) -> Floats:
        return np.where(np.abs(y) < LOG_HUGE, gradient * self._stretch(self.parameters(y)), 0.0)


class Simplex(Law):
    """A Dirichlet law, as the logs of independent gamma variables that are then normalised."""

    has_edge = True

    def __init__(self, alpha: Floats) -> None:
        self.alpha, self.size = alpha, len(alpha)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        shape = (count, self.size)
        shrinkage = rng.standard_exponential(shape) / self.alpha
        return np.log(rng.standard_gamma(self.alpha + 1, shape)) - shrinkage

    def log_density(self, y: Floats) -> Floats:
        return (self.alpha * y - np.exp(y)).sum(axis=1) - scipy.special.gammaln(
            self.alpha
        ).sum()

    def score(self, y: Floats) -> Floats:
        return self.alpha - np.exp(y)

    def parameters(self, y: Floats) -> Floats:
        weights = np.exp(np.maximum(y - y.max(axis=1, keepdims=True), -LOG_HUGE))
        return weights / weights.sum(axis=1, keepdims=True)

    def pull_back(self, y: Floats, gradient: Floats) -> Floats:
        x = self.parameters(y)
        return x * (gradient - (x * gradient).sum(axis=1, keepdims=True))


def uniform(low: Floats, high: Floats, is_smooth: bool) -> Law:
    return ProbitIntervals(low, high) if is_smooth else Intervals(low, high)


def from_scipy(name: str, law: Any, copies: int, is_smooth: bool) -> Law:
    """The block for ``copies`` of one scalar law, or for one multivariate law."""
    kind = getattr(getattr(law, "dist", None), "name", type(law).__name__)
    is_discrete = any("Discrete" in base.__name__ for base in type(law).__mro__)
    if callable(law) or not hasattr(law, "logpdf") or is_discrete:
        raise TypeError(f"{name} must be a frozen continuous law, such as stats.norm(0, 1)")
    if kind == "vonmises":  # Its density repeats along the whole line, and one turn is meant.
        law = scipy.stats.vonmises_line(*law.args, **law.kwds)
    if kind == "dirichlet_frozen":
        return Simplex(np.asarray(law.alpha, dtype=float))
    if isinstance(law, type(scipy.stats.multivariate_normal())):
        return CorrelatedNormals(law)
    if not hasattr(law, "support"):
        one = law.rvs(random_state=0)
        if np.ndim(one) > 1 or isinstance(one, tuple) or "wishart" in kind or "mises" in kind:
            raise TypeError(
                f"{name} is a law of matrices, directions or tuples, not of one free vector: "
                "give priors on free coordinates, such as scales and correlations, and build "
                "it from them in log_likelihood"
            )
        return Law(law, np.size(one))
    low, high = (np.tile(np.ravel(end).astype(float), copies) for end in law.support())
    if not (low < high).all():
        raise ValueError(f"{name} has invalid parameters, such as a scale that is not positive")
    if kind in ("norm", "Normal", "StandardNormal"):
        deviation = law.std() if kind == "norm" else law.standard_deviation()
        return Normals(np.resize(law.mean(), len(low)), np.resize(deviation, len(low)))
    if kind in ("uniform", "Uniform"):
        return uniform(low, high, is_smooth)
    ends = np.isfinite([low, high]).sum(axis=0)
    return (BoundedScalars if ends.min() == ends.max() > 0 else Scalars)(law, len(low))
