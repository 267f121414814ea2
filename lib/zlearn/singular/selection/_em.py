"""Expectation-maximisation (EM) for mixtures of an exponential family, many starts at once.

It is accelerated by SQUAREM (Varadhan and Roland, 2008), which we apply to the sufficient
statistics and not to the parameters, so that no step leaves the model. Many short runs choose
the starts of a few long ones (Biernacki, Celeux and Govaert, 2003).

A class's log density is linear in the features of a row, so both steps are matrix products.
Arrays of statistics are (starts, classes, features), and feature 0 is the constant 1.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from zlearn._checks import Floats, positive_number, whole_number
from zlearn.singular.selection._families import ModelFit, NestedModels
from zlearn.singular.selection._null import bootstrap_quantiles

# Limits that keep the features within a gigabyte, and an M step quick.
MOST_FEATURES, MOST_ENTRIES = 2000, 100_000_000
# The short runs and the bootstrap use at most about this many rows, for speed.
SCREENING_ROWS = 1500
# On more rows, exponentials are taken in single precision. They are most of the work, and
# their rounding is below the tolerance of EM.
SINGLE_ROWS = 5000
# The starts that run to convergence, and the cycles after which one is given up.
FINALISTS, MOST_CYCLES = 3, 100_000
# Enough for the mean and spread that ``bootstrap_quantiles`` needs.
BOOTSTRAP_SAMPLES = 20
# An empty class keeps this many rows, so that its parameters stay finite.
EMPTY = 1e-10


class EMFit(NamedTuple):
    """Where EM ended, after how many steps, and the range of the finalists' likelihoods."""

    statistics: Floats
    log_likelihood: float
    steps: int = 1
    spread: float = 0.0


@dataclass(frozen=True)
class MixtureEM:
    """Rows with ``features`` and multiplicities ``weights``, placed at ``points`` for seeding.

    ``maximise`` takes statistics to the coefficients of log(class weight × density). It must
    return a proper mixture even from statistics that no data could have produced.
    ``continuous`` says that the rows have a density, so that a class can collapse onto one.
    """

    features: Floats
    weights: Floats
    points: Floats
    maximise: Callable[[Floats], Floats]
    continuous: bool

    def expect(self, statistics: Floats) -> tuple[Floats, Floats]:
        """Each class's share of each row (its responsibility), and the log-likelihood."""
        coefficients = self.maximise(statistics).reshape(-1, self.features.shape[1])
        shares = (coefficients @ self.features.T).reshape(*statistics.shape[:2], -1)
        top = shares.max(axis=1, keepdims=True)  # SciPy's logsumexp doubles a selection's time
        shares -= top
        np.maximum(shares, -200, out=shares)  # subnormal numbers are slow
        odds = np.exp(shares, dtype=np.float32 if len(self.weights) > SINGLE_ROWS else float)
        total = odds.sum(axis=1, keepdims=True)
        return odds * (self.weights / total), (np.log(total) + top)[:, 0] @ self.weights

    def statistics(self, shares: Floats) -> Floats:
        totals = shares.reshape(-1, len(self.features)) @ self.features
        return totals.reshape(*shares.shape[:2], -1)

    def step(self, statistics: Floats) -> tuple[Floats, Floats]:
        """One EM step, and the log-likelihood before it."""
        shares, log_likelihood = self.expect(statistics)
        return self.statistics(shares), log_likelihood

    def squarem(self, start: Floats, cycles: int) -> tuple[Floats, Floats, Any]:
        """EM with squared extrapolation: the statistics, log-likelihoods and cycles used.

        A cycle has three steps, and a start stops when one gains less than a fixed amount. The
        cap on the step length grows fourfold after a success, and shrinks so after a failure.
        """
        state, log_likelihood = start.copy(), np.full(len(start), -np.inf)
        cap, active = np.full(len(start), 4.0), np.arange(len(start))
        # In nats: small beside any difference that decides a selection.
        tolerance, used = 1e-5 + 1e-7 * self.weights.sum(), np.zeros(len(start), dtype=int)
        while active.size and used.max() < cycles:
            once, _ = self.step(state[active])
            twice, plain = self.step(once)
            r, v = once - state[active], twice - 2 * once + state[active]
            ratio = (r**2).sum(axis=(1, 2)) / ((v**2).sum(axis=(1, 2)) + 1e-100)
            a = np.clip(np.sqrt(ratio), 1, cap[active])[:, None, None]
            leap, extrapolated = self.step(state[active] + 2 * a * r + a**2 * v)
            better, reached = extrapolated >= plain, np.maximum(extrapolated, plain)
            state[active] = np.where(better[:, None, None], leap, twice)
            cap[active] = np.clip(a.ravel() * np.where(better, 4, 0.25), 2, 1e4)
            gain, log_likelihood[active] = reached - log_likelihood[active], reached
            used[active] += 1
            active = active[gain > tolerance]
        return state, log_likelihood, used

    def refit(self, statistics: Floats) -> EMFit:
        """The maximum that EM reaches on these rows from one start."""
        state = self.squarem(self.step(statistics[None])[0], MOST_CYCLES)[0]
        return EMFit(state[0], self.expect(state)[1][0])

    def add_class(self, smaller: EMFit, restarts: int, rng: np.random.Generator) -> EMFit:
        """The best fit with one class more than ``smaller``.

        All the starts take three cycles, on a sample if there are many rows; the best third
        take six more, and the finalists converge on all the rows.
        """
        old = smaller.statistics
        sample = self._sample(old, rng) if len(self.weights) > SCREENING_ROWS else self
        state = sample.statistics(sample._starts(old, restarts, rng))
        for cycles, keep in ((3, max(restarts // 3, FINALISTS)), (6, FINALISTS)):
            state, reached, _ = sample.squarem(state, cycles)
            state = state[np.lexsort([-reached.round(6), sample._is_spurious(state)])[:keep]]
        state, reached, used = self.squarem(state, MOST_CYCLES)
        if used.max() == MOST_CYCLES:
            raise RuntimeError(f"EM did not converge for {len(old) + 1} classes: ask for fewer")
        # Halving a class changes nothing, so the smaller model's fit is always a candidate.
        halved = np.vstack([old[:1] / 2, old[:1] / 2, old[1:]])
        kept = ~self._is_spurious(state)
        state = np.concatenate([state[kept], halved[None]])
        log_likelihoods = self.expect(state)[1]
        best = log_likelihoods.argmax()
        return EMFit(
            state[best, np.argsort(-state[best, :, 0])],
            max(log_likelihoods[best], smaller.log_likelihood),  # only rounding can lower it
            int(np.append(3 * used[kept], smaller.steps)[best]),
            np.ptp(reached),
        )

    def _is_spurious(self, statistics: Floats) -> Any:
        """Whether a class of under a tenth of the rows is largely (two fifths) the copies of
        one row, which the other classes can explain."""
        if not self.continuous:
            return np.zeros(len(statistics), dtype=bool)
        shares = self.expect(statistics)[0]
        size, heaviest = shares.sum(axis=2), shares.max(axis=2)
        explained = heaviest < (1 - 1e-5) * self.weights[shares.argmax(axis=2)]
        small = size < self.weights.sum() / 10
        return (small & explained & (heaviest > np.maximum(0.4 * size, 1))).any(axis=1)

    def _sample(self, smaller: Floats, rng: np.random.Generator) -> "MixtureEM":
        """An importance sample that favours ill-fitted rows, where a rare class would be."""
        log_density = (self.maximise(smaller[None])[0] @ self.features.T).max(axis=0)
        chance = self.weights * (1 + np.maximum(np.median(log_density) - log_density, 0))
        chance = np.minimum(SCREENING_ROWS * (chance / chance.sum() + 1 / len(chance)) / 2, 1)
        rows = rng.random(len(chance)) < chance
        weights = self.weights[rows] / chance[rows]
        return replace(
            self, features=self.features[rows], weights=weights, points=self.points[rows]
        )

    def _starts(self, smaller: Floats, restarts: int, rng: np.random.Generator) -> Floats:
        """First shares: half from k-means++, and half by splitting a class of ``smaller``."""
        k, fresh, norms = len(smaller) + 1, restarts // 2, (self.points**2).sum(axis=1)

        def distances(chance: Floats) -> Floats:
            """Squared distances from one point, drawn for each row of weights ``chance``."""
            cumulative = (chance + 1e-100).cumsum(axis=1)
            rows = (cumulative < rng.random((len(chance), 1)) * cumulative[:, -1:]).sum(axis=1)
            squares = norms + norms[rows, None] - 2 * self.points[rows] @ self.points.T
            return np.maximum(squares, 0).round(6)  # equal distances stay equal

        nearest = distances(np.tile(self.weights, (fresh, 1)))
        shares, owner = np.zeros((restarts, k, len(norms))), np.zeros_like(nearest)
        for label in range(1, k):
            new = distances(nearest * self.weights)
            owner[new < nearest], nearest = label, np.minimum(new, nearest)
        shares[:fresh] = (owner[:, None] == np.arange(k)[:, None]) * self.weights

        shares[fresh:, :-1] = old = self.expect(smaller[None])[0][0]
        parents = np.arange(restarts - fresh) % (k - 1)
        first = distances(old[parents])
        shares[fresh:, -1] = old[parents] * (distances(old[parents] * first) < first)
        shares[np.arange(fresh, restarts), parents] -= shares[fresh:, -1]
        return shares

    def models(
        self,
        describe: Callable[[EMFit], ModelFit],
        simulate: Callable[[Floats, int], "MixtureEM"],
        dimension: Callable[[int], int],
        largest: int,
        concentration: float,
        restarts: int,
        rng: np.random.Generator,
    ) -> NestedModels:
        """The models of 1, 2, ... classes, with Drton and Plummer's bound.

        ``simulate(statistics, rows)`` draws data from a fit, for the parametric bootstrap.
        """
        restarts = whole_number("restarts", restarts, least=FINALISTS)
        surplus = min(positive_number("concentration", concentration), dimension(1))
        n, pooled = round(self.weights.sum()), self.statistics(self.weights[None, None])
        found = {1: EMFit(pooled[0], self.expect(pooled)[1][0])}

        def fits() -> Iterator[ModelFit]:
            for k in range(1, largest + 1):
                if k > 1:
                    found[k] = self.add_class(found[k - 1], restarts, rng)
                fit = describe(found[k])
                notes = {"smallest": found[k].statistics[-1, 0], "spread": found[k].spread}
                yield replace(fit, notes=notes | fit.notes)

        def coefficient(k: int, j: int) -> tuple[float, int, bool]:
            return min(dimension(j) + (k - j) * surplus, dimension(k)) / 2, 1, k == j

        def log_ratio(truth: Floats) -> float:
            # It is O(1), so more rows than these would hardly change it.
            sample = simulate(truth, min(n, SCREENING_ROWS))
            null = sample.refit(truth)
            return sample.add_class(null, restarts, rng).log_likelihood - null.log_likelihood

        def null_quantiles(j: int) -> Floats:
            ratios = [log_ratio(found[j].statistics) for _ in range(BOOTSTRAP_SAMPLES)]
            return bootstrap_quantiles(np.array(ratios))

        return NestedModels(fits(), coefficient, null_quantiles, n, doubt_bic=False)


def distinct_rows(rows: Any, weights: Floats) -> tuple[Any, Any]:
    """The distinct rows and their total weights, in an order that ignores the columns'."""
    labels = pd.DataFrame(rows).groupby(list(range(rows.shape[1])), sort=False).ngroup()
    return rows[np.unique(labels, return_index=True)[1]], np.bincount(labels, weights)


def fits_in_memory(rows: int, features: int) -> bool:
    return rows * features <= MOST_ENTRIES and features <= MOST_FEATURES


def check_size(rows: int, features: int) -> None:
    if not fits_in_memory(rows, features):
        raise ValueError(
            f"data is too large: {rows:,} distinct rows and {features:,} statistics a class, "
            f"where the limits are {MOST_FEATURES:,} statistics and {MOST_ENTRIES:.0e} for "
            "their product. Use fewer rows or columns"
        )
