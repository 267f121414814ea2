"""The singular penalty of Lin's (2013) slides, for a polynomial model cut into strata.

Each stratum is fitted by the Levenberg-Marquardt method from many starts at once, and the best
point is refined by SciPy's bounded least squares.
"""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp
from scipy.optimize import least_squares
from scipy.special import xlogy

from zlearn import singular
from zlearn._checks import Floats, Seed, real_array, whole_number
from zlearn._progress import progress
from zlearn._tables import AsIs, accepted, listing, observations
from zlearn.singular._expressions import expression, expressions
from zlearn.singular.selection._families import check_noise, standardise
from zlearn.singular.selection.criteria import TIE, penalty

# By default there is a stratum for each subset of the parameters, so at most 64.
MOST_DEFAULT_PARAMETERS = 6
# Steps from every start, and rounds of refinement after which a fit is given up.
SEARCH_STEPS, MOST_ROUNDS = 60, 200
# Marquardt's damping at first, and its factors after a step that helps and one that does not.
FIRST_DAMPING, EASED, STIFFENED = 1e-3, 0.2, 8
WIDEST = 1e6  # the side of the region of starts where the box has no limit


@dataclass(frozen=True, eq=False)
class StratumSelection:
    """The slides' criterion on each stratum. It estimates -log Z, so smaller is better.

    Attributes
    ----------
    table
        One row a stratum: ``loss`` (the least ℓ), ``lam`` and ``theta``, ``penalty``, their sum
        ``score``, and ``bound`` (``lam`` is only an upper bound, and ``theta`` is taken as 1).
    best
        The stratum of least score; of several equal ones, the first.
    fits
        For each stratum, the parameters that minimise ℓ on its closure.

    Examples
    --------
    >>> from sympy.abc import w
    >>> from zlearn.singular import select_stratum
    >>> select_stratum([w], [2.0, 1.0, 3.0, 2.0], rng=0).best
    'generic'
    """

    table: pd.DataFrame
    best: Any
    fits: Mapping[Any, Mapping[sp.Symbol, float]]

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string()}\nThe least score is on {self.best!r}"


@dataclass(frozen=True)
class _Likelihood:
    """ℓ = saturated + n/2 link(|residuals(the model's values)|²), for an increasing link."""

    n: int
    saturated: float
    residuals: Callable[[Floats], Floats]
    discrete: bool = False
    link: Callable[[float], float] = float


def select_stratum(
    model: Any,
    data: Any = None,
    strata: Mapping[Any, Mapping[sp.Symbol, Any]] | None = None,
    *,
    counts: Any = None,
    noise: Any = None,
    box: Mapping[sp.Symbol, tuple[Any, Any]] | None = None,
    restarts: int = 300,
    as_is: AsIs = False,
    rng: Seed = None,
) -> StratumSelection:
    r"""Minimise :math:`\ell(u) + \lambda_u \log n - (\theta_u - 1) \log\log n` over strata.

    Here :math:`\ell` is minus the log-likelihood, and :math:`(\lambda_u, \theta_u)` is the
    local threshold of the model's fibre through :math:`u`. :func:`rlct` finds it at a generic
    rational point of each stratum, near the fit. A threshold that is only bounded is marked,
    with a warning if the choice depends on it. A more singular locus inside a stratum gets its
    lower penalty only if it is listed as a stratum too.

    Parameters
    ----------
    model
        SymPy polynomials with rational coefficients: the mean of each column of ``data``, or
        the probability of each cell of ``counts``.
    data
        One row an observation, normal about the model's mean. At least 3 rows.
    strata
        For each name, a substitution of polynomials in the parameters left free: ``{}`` is the
        generic stratum, ``{a: 0}`` a hyperplane, ``{a: b**2}`` a curve. By default every subset
        of up to six parameters is set to zero.
    counts
        In place of ``data``, how often each cell was seen.
    noise
        The standard deviation of the columns of ``data``, if they are independent and it is
        known: one number, or one for each. By default their covariance is fitted too.
    box
        Limits ``{symbol: (low, high)}``; by default none for ``data``, and (0, 1) for
        ``counts``. On a face of the box, only the inner side counts towards the threshold.
    restarts
        Starts of a local minimiser on each stratum, spread over the box both evenly and at
        every scale, up to 1e6 where it has no limit. The global minimum is not assured.
    as_is
        As in :func:`select_factors`. It also accepts a ``noise`` that the data contradict.

    Examples
    --------
    >>> import numpy as np
    >>> from sympy.abc import w
    >>> from zlearn.singular import select_stratum
    >>> data = np.random.default_rng(0).normal(size=(100, 2))
    >>> result = select_stratum([w**2, w**3], data - data.mean(axis=0), rng=0)
    >>> result.best, [str(lam) for lam in result.table["lam"]]
    ('w = 0', ['1/4', '1/2'])
    """
    model = [_polynomial("model", f) for f in expressions("model", model)]
    symbols = sorted(sp.Tuple(*model).free_symbols, key=str)
    if not symbols:
        raise ValueError("model must be a list of polynomials in one or more parameters")
    if (data is None) == (counts is None):
        raise ValueError(
            "give either data, for a model of the mean, or counts, for one of probabilities"
        )
    likelihood = (
        _normal(model, data, noise, as_is) if counts is None else _multinomial(model, counts)
    )
    limits = _limits(symbols, box or {}, (0, 1) if likelihood.discrete else (-sp.oo, sp.oo))
    restarts, generator = whole_number("restarts", restarts), np.random.default_rng(rng)

    rows, fits, least = {}, {}, {}
    for name, rule in progress(_strata(symbols, strata).items(), "Scoring strata"):
        chart = {w: rule.get(w, w) for w in symbols}
        free = [w for w in symbols if w not in rule]
        if any(f.is_number and not limits[w][0] <= f <= limits[w][1] for w, f in rule.items()):
            raise ValueError(
                f"strata[{name!r}] has no point in box: widen it, or drop the stratum"
            )
        loss, fitted = _fit(name, model, chart, free, limits, likelihood, restarts, generator)
        fits[name] = {w: float(f.xreplace(fitted)) for w, f in chart.items()}
        found = _threshold(
            model, _generic_point(chart, fitted, limits, generator), limits, likelihood
        )
        cost = penalty(found.upper, found.theta or 1, likelihood.n)
        rows[name] = (loss, found.upper, found.theta or 1, cost, loss + cost, not found.exact)
        least[name] = loss + penalty(found.lower, found.theta or len(symbols), likelihood.n)
    table = pd.DataFrame(
        list(rows.values()),
        pd.Index(list(rows), name="stratum", tupleize_cols=False),
        ["loss", "lam", "theta", "penalty", "score", "bound"],
    )
    if (score := table["score"].min()) == math.inf:
        raise ValueError("every stratum gives counts probability 0: add a larger stratum")
    best = table.index[np.argmax(table["score"] <= score + TIE)]
    if rivals := [repr(name) for name in rows if name != best and least[name] < score - TIE]:
        warnings.warn(
            f"the threshold of {listing(rivals)} is only bounded, and its true value could "
            f"beat {best!r}",
            stacklevel=2,
        )
    return StratumSelection(table, best, fits)


def _polynomial(name: str, f: Any) -> sp.Expr:
    f = expression(name, f)
    if not f.is_polynomial(*f.free_symbols):
        raise ValueError(f"{name} must hold polynomials, not {f}")
    return f.xreplace({x: sp.Rational(repr(float(x))) for x in f.atoms(sp.Float)})


def _normal(model: list[sp.Expr], data: Any, noise: Any, as_is: AsIs) -> _Likelihood:
    table = observations("data", data, 3, as_is=as_is, relations=noise is not None)
    (n, d), mean = table.values.shape, table.values.mean(axis=0)
    if d != len(model):
        raise ValueError(f"data has {d} column(s), but model gives {len(model)} mean(s)")
    if noise is None:
        values, _, scale = standardise("data", table)
        # About the model's mean the covariance gains one term, and its determinant one factor.
        root = scale[:, None] * np.linalg.cholesky(values.T @ values / n)
        whiten = np.linalg.inv(root).T
        saturated = n * np.log(math.sqrt(2 * math.pi * math.e) * np.diag(root)).sum()
        return _Likelihood(n, saturated, lambda f: (f - mean) @ whiten, link=math.log1p)
    sd = real_array("noise", noise)
    if sd.shape not in ((), (d,)) or (sd <= 0).any():
        raise ValueError(f"noise must be a positive standard deviation, or {d} of them")
    check_noise(
        table.values.std(axis=0, ddof=1) / sd, n - 1, table.names, accepted(table.names, as_is)
    )
    saturated = n / 2 * (table.values.var(axis=0) / sd**2 + np.log(2 * math.pi * sd**2)).sum()
    return _Likelihood(n, saturated, lambda f: (f - mean) / sd)


def _multinomial(model: list[sp.Expr], counts: Any) -> _Likelihood:
    seen = real_array("counts", counts).ravel()
    if len(seen) != len(model) or (seen < 0).any() or (seen % 1).any() or seen.sum() < 3:
        raise ValueError(
            f"counts must be {len(model)} whole numbers, with a total of 3 or more"
        )
    if sp.expand(sum(model)) != 1:
        raise ValueError("model must sum to 1, as the probabilities of the cells of counts")
    q = seen / seen.sum()

    def residuals(p: Floats) -> Floats:
        """Signed roots of each cell's part of twice the Kullback-Leibler divergence."""
        deviance = 2 * (xlogy(q, q) - xlogy(q, np.maximum(p, 0)) + p - q)
        return np.where(p < -1e-12, np.inf, np.sign(p - q) * np.sqrt(np.abs(deviance)))

    return _Likelihood(int(seen.sum()), -xlogy(seen, q).sum(), residuals, discrete=True)


def _limits(symbols: list[sp.Symbol], box: Mapping, default: tuple) -> dict[sp.Symbol, tuple]:
    for w, pair in box.items():
        if w not in symbols or np.shape(pair) != (2,) or not pair[0] < pair[1]:
            raise ValueError(
                f"box must map parameters of model to (low, high), not {w!r} to {pair}"
            )
    return {
        w: tuple(
            x if abs(x) == math.inf else _polynomial("box", x) for x in box.get(w, default)
        )
        for w in symbols
    }


def _strata(symbols: list[sp.Symbol], strata: Any) -> dict[Any, dict[sp.Symbol, sp.Expr]]:
    if strata is None:
        if len(symbols) > MOST_DEFAULT_PARAMETERS:
            raise ValueError(
                f"model has {len(symbols)} parameters, too many for every subset: give strata"
            )
        subsets = (s for k in range(len(symbols), -1, -1) for s in combinations(symbols, k))
        strata = {
            " = ".join([*map(str, s), "0"]) if s else "generic": dict.fromkeys(s, 0)
            for s in subsets
        }
    if (
        not isinstance(strata, Mapping)
        or not strata
        or not all(isinstance(r, Mapping) for r in strata.values())
    ):
        raise TypeError("strata must map names to rules, as in {'axis': {a: 0}, 'rest': {}}")
    rules = {
        name: {w: _polynomial(f"strata[{name!r}]", f) for w, f in rule.items()}
        for name, rule in strata.items()
    }
    for name, rule in rules.items():
        free = symbols - rule.keys()
        if rule.keys() - symbols or any(f.free_symbols - free for f in rule.values()):
            raise ValueError(
                f"strata[{name!r}] must give some parameters of model in terms of the others"
            )
    return rules


def _fit(
    name: Any,
    model: list[sp.Expr],
    chart: dict[sp.Symbol, sp.Expr],
    free: list[sp.Symbol],
    limits: dict[sp.Symbol, tuple],
    likelihood: _Likelihood,
    restarts: int,
    rng: np.random.Generator,
) -> tuple[float, dict[sp.Symbol, float]]:
    """The least ℓ on a stratum's closure, and the free parameters there."""
    outputs = [*chart.values(), *(f.xreplace(chart) for f in model)]
    evaluate = sp.lambdify([free], outputs, modules=[], dummify=True, docstring_limit=0)
    low, high = np.array(list(limits.values()), dtype=float).T
    bounds = tuple(side[[w in free for w in chart]] for side in (low, high))

    def residuals(x: Floats) -> Floats:
        """At one point, or at each of several."""
        # Constant outputs take the shape of the others.
        columns = np.broadcast_arrays(x.sum(axis=-1), *evaluate(np.moveaxis(x, -1, 0)))[1:]
        point, values = np.split(
            np.stack(columns, axis=-1).astype(float), [len(chart)], axis=-1
        )
        # The minimiser keeps the free parameters in the box; a steep wall keeps the others.
        wall = 1e6 * (point - point.clip(low, high))
        return np.concatenate([likelihood.residuals(values), wall], axis=-1)

    def loss(x: Floats) -> float:
        return likelihood.saturated + likelihood.n / 2 * likelihood.link(_squares(residuals(x)))

    with np.errstate(all="ignore"):
        best = _levenberg_marquardt(residuals, bounds, restarts, rng) if free else np.zeros(0)
        before, tolerances = math.inf, {"ftol": 1e-12, "xtol": 1e-12, "gtol": 1e-13}
        for _ in range(MOST_ROUNDS):
            if not (free and (now := loss(best)) < before - TIE):
                return loss(best), dict(zip(free, best.tolist(), strict=True))
            refined = least_squares(residuals, best, bounds=bounds, max_nfev=80, **tolerances)
            before, best = now, min(best, refined.x, key=loss)
    raise RuntimeError(f"the fit on strata[{name!r}] did not converge: give a finite box")


def _squares(residuals: Floats) -> Any:
    return np.nan_to_num((residuals**2).sum(axis=-1), nan=np.inf, posinf=np.inf)


def _levenberg_marquardt(
    residuals: Callable[[Floats], Floats],
    bounds: tuple[Floats, ...],
    starts: int,
    rng: np.random.Generator,
) -> Floats:
    """The best point that Levenberg and Marquardt's method reaches from many starts at once."""
    (low, high), d = bounds, len(bounds[0])
    nearest, width = np.clip(0, low, high), np.where(high - low < np.inf, high - low, WIDEST)
    # A third fill the box; the rest lie at a random scale, shared or each parameter's own.
    decades = rng.random((starts, d)) * np.maximum(np.log10(width) + 2, 2)
    decades[0::3], decades[1::3] = 0, decades[1::3, :1]
    reach = width / 10**decades
    x = rng.uniform(np.maximum(nearest - reach, low), np.minimum(nearest + reach, high))
    r, damping = residuals(x), np.full((starts, 1, 1), FIRST_DAMPING)
    for _ in range(SEARCH_STEPS):
        # Forward differences, over about the root of the precision, and into the box.
        h = 1e-7 * (abs(x) + np.minimum(width, 1) / 1000) * np.where(2 * x < low + high, 1, -1)
        slopes = (residuals(x[:, None] + h[:, None] * np.eye(d)) - r[:, None]) / h[..., None]
        curvature = slopes @ slopes.mT * (1 + damping * np.eye(d)) + 1e-200 * np.eye(d)
        curvature[~np.isfinite(curvature).all(axis=(1, 2))] = np.eye(d)
        step = np.linalg.solve(curvature, slopes @ r[..., None])[..., 0]
        trial = (x - np.nan_to_num(step)).clip(low, high)
        better = _squares(found := residuals(trial)) < _squares(r)
        x[better], r[better] = trial[better], found[better]
        damping = (damping * np.where(better, EASED, STIFFENED)[:, None, None]).clip(
            1e-10, 1e10
        )
    # Of equally good points, as on a fibre that runs off to infinity, take the least.
    cost = _squares(r)
    return min(x[cost <= cost.min() * (1 + 1e-9) + 1e-14], key=lambda point: abs(point).max())


def _generic_point(
    chart: dict[sp.Symbol, sp.Expr], fitted: dict, limits: dict, rng: np.random.Generator
) -> dict[sp.Symbol, sp.Rational]:
    """A rational point of the stratum near the fit, on no face and no special locus of it."""
    for attempt in range(1000):  # ever nearer the fit, in case the inside of the box is thin
        moved = {}
        for w, x in fitted.items():
            scale = min(max(abs(x), 1), float(limits[w][1] - limits[w][0]))
            step = scale / 10 ** (1 + attempt // 200)
            denominator = sp.nextprime(int(rng.uniform(1e3, 1e4) / step))
            numerator = round((x + step * rng.uniform(-1, 1)) * denominator)
            moved[w] = sp.Rational(numerator, denominator)
        point = {w: sp.Rational(f.xreplace(moved)) for w, f in chart.items()}
        if all(f.is_number or limits[w][0] < point[w] < limits[w][1] for w, f in chart.items()):
            return point
    raise ValueError(f"the stratum {chart} does not pass through the inside of box")


def _threshold(model: list[sp.Expr], point: dict, limits: dict, likelihood: _Likelihood) -> Any:
    faces = [
        s * (w - end)
        for w in limits
        for s, end in zip((1, -1), limits[w], strict=True)
        if point[w] == end
    ]
    truth = [f.xreplace(point) for f in model]
    fibre: Any = [f - value for f, value in zip(model, truth, strict=True)]
    if likelihood.discrete and 0 in truth:
        # The divergence grows linearly, not quadratically, in a probability that is truly 0.
        fibre = sum(g**2 if value else g for g, value in zip(fibre, truth, strict=True))
    return singular.rlct(fibre, at=point, nonnegative=faces)
