"""What the ready-made families share: checked columns, and a growing sequence of models.

The choice among nested models is a sequential likelihood-ratio test that starts from BIC's
choice. Unlike the classical test, it keeps its critical value between the prices that sBIC and
BIC put on the step.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

from zlearn._checks import Floats, real_array, whole_number
from zlearn._progress import progress
from zlearn._tables import Table, check_independent, doubt, listing, quoted
from zlearn.singular.selection.criteria import first_best, penalty, sbic
from zlearn.singular.selection.result import Selection, in_order, is_named

# By default models are fitted this far past the best, and at least up to SHORTEST, since a
# criterion can dip before its peak.
PATIENCE, SHORTEST = 3, 6


@dataclass(frozen=True)
class ModelFit:
    """One fitted model; ``notes`` become further columns of the table.

    ``floored`` counts the parts whose likelihood only a floor keeps finite.
    """

    model: int
    log_likelihood: float
    dimension: int
    parameters: Any
    notes: dict[str, Any] = field(default_factory=dict)
    floored: int = 0


@dataclass(frozen=True)
class NestedModels:
    """Models fitted on demand to ``n`` rows, each nested in the next.

    ``coefficient(k, j)`` is (λ, θ, exact) for model k and truth j. ``null_quantiles(j)`` is the
    median and the critical value of the log-likelihood ratio of model j + 1 to a true model j.
    ``doubt_bic`` asks that BIC's own steps be tested too.
    """

    fits: Iterable[ModelFit]
    coefficient: Callable[[int, int], tuple[Any, int, bool]]
    null_quantiles: Callable[[int], Floats]
    n: int
    doubt_bic: bool

    def select(self, columns: Sequence[Hashable], stop_early: bool) -> Selection:
        cached = replace(self, null_quantiles=cache(self.null_quantiles))
        seen = []
        for fit in progress(self.fits, "Fitting models"):
            seen.append(fit)
            if stop_early and is_long_enough(seen, cached.scores(seen)):
                break
        log_likelihoods = {fit.model: fit.log_likelihood for fit in seen}
        result = sbic(
            log_likelihoods, [fit.dimension for fit in seen], self.coefficient, self.n
        )
        score = cached.scores(seen)
        notes = {name: [fit.notes[name] for fit in seen] for name in seen[0].notes}
        return replace(
            result,
            table=result.table.assign(score=score, posterior=softmax(score), **notes),
            best=seen[first_best(score)].model,
            fits={fit.model: fit.parameters for fit in seen},
            columns=tuple(columns),
        )

    def scores(self, fits: list[ModelFit]) -> Floats:
        """BIC, but a step that could change its choice costs the test's critical value."""
        score = bic(fits, self.n)
        for i, j in enumerate(fit.model for fit in fits[:-1]):
            gain = fits[i + 1].log_likelihood - fits[i].log_likelihood
            regular = gain - (score[i + 1] - score[i])
            spare, true = (penalty(*self.coefficient(k, j)[:2], self.n) for k in (j + 1, j))
            least = regular if fits[i + 1].floored > fits[i].floored else spare - true
            best = first_best(score)
            if (i == best and gain > least) or (i < best and self.doubt_bic):
                median, critical = self.null_quantiles(j)
                price = critical if median > regular else min(max(critical, least), regular)
                score[i + 1 :] += regular - price
        return score


def bic(fits: list[ModelFit], n: int) -> Floats:
    return np.array([fit.log_likelihood - fit.dimension / 2 * math.log(n) for fit in fits])


def is_long_enough(fits: list[ModelFit], scores: Floats) -> bool:
    return fits[-1].model >= max(SHORTEST, fits[first_best(scores)].model + PATIENCE)


def labelled(values: Floats, *axes: Any) -> Any:
    """``values`` as a series or data frame, if some axis (None for none) has names."""
    if not any(names is not None and is_named(names) for names in axes):
        return values
    kind = pd.Series if values.ndim == 1 else pd.DataFrame
    return kind(values, *(names if names is None else list(names) for names in axes))


def new_rows(name: str, rows: Any, columns: Any) -> Floats:
    return real_array(name, in_order(name, rows, columns))


def normal_log_density(deviations: Floats, covariance: Any) -> Floats:
    # Unlike the default, a Cholesky factor does not mind columns in very different units.
    root = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
    return np.atleast_1d(stats.multivariate_normal(cov=root).logpdf(deviations))


def check_noise(ratios: Floats, freedom: int, names: Sequence[Hashable], vouched: list) -> None:
    """Refuse a stated noise if ``ratios``, the scatter in its units, plainly contradict it.

    That takes a miss of a tenth, which a χ² test would put at once in a million.
    """
    law = stats.chi2(freedom, scale=1 / freedom)
    chance = np.minimum(law.cdf(ratios**2), law.sf(ratios**2)) * len(ratios)
    is_wrong = (chance < 1e-6) & (abs(ratios - 1) > 0.1)
    wrong = compress(zip(names, ratios, strict=True), is_wrong)
    if culprits := listing(f"{c!r} ({r:.3g} times)" for c, r in wrong if c not in vouched):
        fault = f"noise is contradicted by the scatter of column(s) {culprits}"
        raise ValueError(doubt(f"{fault}: correct it, or omit it"))


def standardise(name: str, table: Table, centre: bool = True) -> tuple[Floats, Floats, Floats]:
    """The columns at unit scale, with their means and scales. They must be independent."""
    n, d = table.values.shape
    if n < d + 2:
        raise ValueError(f"{name} has {n} rows for {d} columns: at least {d + 2} are needed")
    mean = table.values.mean(axis=0) if centre else np.zeros(d)
    values = table.values - mean
    largest = np.abs(values).max(axis=0)
    if constant := quoted(compress(table.names, largest <= 1e-14 * np.abs(mean))):
        raise ValueError(f"{name} has the constant column(s) {constant}: drop them")
    values /= largest  # so that squares neither overflow nor underflow
    scale = np.sqrt(np.einsum("ij,ij->j", values, values) / n)
    values /= scale
    check_independent(name, table.names, values.T @ values / n, n)
    return values, mean, scale * largest


def largest_model(name: str, asked: int | None, most: int, why: str, least: int = 0) -> int:
    return most if asked is None else whole_number(name, asked, least, most, why)
