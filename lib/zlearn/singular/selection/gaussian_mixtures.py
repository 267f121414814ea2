"""How many normal components? Gaussian mixtures, by constrained maximum likelihood.

Like Hathaway (1985), we constrain the covariances so that the likelihood has a maximum. He
bounds their ratios; we bound each from below, by a floor that the spacing of the rows sets.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from sklearn.mixture import GaussianMixture

from zlearn._checks import Floats, Seed, one_of
from zlearn._progress import progress
from zlearn._tables import AsIs, Table, accepted, doubt, listing, observations, quoted
from zlearn._tables.rows import SURPRISE
from zlearn.singular.selection._em import (
    EMPTY,
    EMFit,
    MixtureEM,
    check_size,
    distinct_rows,
    fits_in_memory,
)
from zlearn.singular.selection._families import (
    PATIENCE,
    SHORTEST,
    ModelFit,
    NestedModels,
    bic,
    is_long_enough,
    largest_model,
    standardise,
)
from zlearn.singular.selection.result import Selection

FORMS = ("tied", "diag", "full")
# Rounding hides a variance below this share of the squares from which it is computed.
PRECISION = 1e-11
# Values further from the median, in robust units, have no say in the floor or in collinearity.
NEAR = 1e3
# Squared steps this many times shorter or longer than the typical one belong to another scale.
UNEVEN = 100
# A component sits on a value if this share of its rows hold it: what a normal as narrow as
# rounding allows would give, or half of that if the fit has reached its floor.
TIED_SHARE = 2 / 3
# For speed, the floor comes from the steps of so many rows to their neighbours among so many.
STEPS, NEIGHBOURS = 200, 1000
# A normal density this many steps wide sums to 1.002 over the steps: rounding gains it little.
ROUNDED_WIDTH = 0.6
# Fewer lone rows than the first are outliers, not a cluster. So many remote rows are looked at.
LEAST_CLUSTER, REMOTEST = 5, 100


def select_mixture(
    data: Any,
    max_components: int | None = None,
    *,
    covariance: str | None = None,
    concentration: float | None = None,
    restarts: int = 30,
    as_is: AsIs = False,
    rng: Seed = None,
) -> Selection:
    r"""Choose how many components a Gaussian mixture has, and the form of their covariances.

    With :math:`r` parameters in a component and :math:`k` components, of which :math:`j` are
    true, sBIC uses Drton and Plummer's bound
    :math:`\lambda_{kj} \le \frac12 (jr + j - 1 + (k - j) \min(\phi, r))`, plus half the number
    of shared parameters. ``best`` comes from a bootstrap likelihood-ratio test (see
    :class:`Selection`).

    This likelihood has no maximum: it grows without limit as a component shrinks onto a few
    rows. So it is maximised with each covariance held above a floor, set by the distances
    between neighbouring rows and by each column's rounding, and a fit is discarded if a small
    component, in the midst of the others, is largely the copies of one row. Where no floor is
    reached, the fit is an ordinary maximum. If clusters differ greatly in width, the tightest
    sets the floor of components with many rows, and the widest that of components with few.
    A far outlier gets a component of its own, and does not move the floor of the others.
    Units and column order do not affect the choice.

    Tied values, as in questionnaire scores, flags or a ceiling, attract components that are no
    clusters. If the best fit has one, the columns are refused by name.

    Parameters
    ----------
    data
        One row an observation, and linearly independent columns. The number of distinct rows
        times the number of columns may be at most about 5e7.
    max_components
        By default, components are added until there are six, and three more than the best.
    covariance
        ``"full"`` (one for each component), ``"tied"`` (one for all) or ``"diag"`` (a diagonal
        one for each). By default BIC chooses the form, and the table is that form's. Only
        ``"diag"`` is tried past 61 columns, or 2e8 for the rows times the columns squared;
        ``"full"`` is tried if there are three rows for each column.
    concentration
        The parameter φ of the Dirichlet prior on the weights. The default, :math:`r`, gives
        the bound that holds for every φ. Smaller values find fainter components, also those
        that only mend a cluster's shape; Drton and Plummer take 1 for the galaxies.
    restarts
        Starts for each number of components. Some grow the best fit with one fewer, which is
        itself a candidate, so the likelihood never falls. The global maximum is not assured.
    as_is
        As in :func:`select_factors`, but far-off rows are accepted unless one is a total.
        It also accepts components on tied values.

    Returns
    -------
    Selection
        ``fits[k]`` is a scikit-learn ``GaussianMixture``, ready to ``predict`` or ``sample``.
        The table adds ``smallest`` (the rows in the smallest component), ``spread`` (the range
        of log-likelihoods among the three starts that were run to convergence), ``floored``
        (how many components are at the floor) and ``covariance`` (the form).

    Examples
    --------
    >>> import numpy as np
    >>> from zlearn.singular import select_mixture
    >>> rng = np.random.default_rng(0)
    >>> select_mixture(rng.normal(6 * rng.integers(3, size=300)), rng=rng).best
    3
    """
    table = observations("data", data, least_rows=3, as_is=as_is, outliers=True)
    n, d = table.values.shape
    asked = n // 3 if max_components is None else max_components
    largest = largest_model("max_components", asked, n, "each needs a row", least=1)
    one_of("covariance", covariance, (*FORMS, None))
    middle, scale = _robust_units(table.values)
    values = (table.values - middle) / scale
    if remote := quoted(compress(table.names, abs(values).max(axis=0) > 1e40)):
        raise ValueError(
            f"data has a value too remote to compute with in column {remote}: drop that row"
        )
    rows, weights = distinct_rows(values, np.ones(n))
    forms = [covariance] if covariance else _forms(n, d, len(rows))
    check_size(len(rows), 2 * d + 1 if forms == ["diag"] else math.comb(d + 2, 2))
    near = table.values.clip(middle - NEAR * scale, middle + NEAR * scale)
    standardise("data", replace(table, values=near))
    generator = np.random.default_rng(rng)
    floor, raised = _floor(values.clip(-NEAR, NEAR), rows, generator)

    def models(form: str) -> NestedModels:
        variances, axes = np.linalg.eigh(np.diag(np.diag(floor)) if form == "diag" else floor)
        root = (axes * np.sqrt(variances)) @ axes.T
        family = _NormalComponents(form, table.names, middle, root * scale, raised)
        log_volume = np.linalg.slogdet(family.axes * math.sqrt(2 * math.pi))[1]

        def describe(found: EMFit) -> ModelFit:
            k, log_likelihood = len(found.statistics), found.log_likelihood - n * log_volume
            fitted, floored = family.estimator(found, log_likelihood / n)
            notes = {"floored": floored, "covariance": form}
            return ModelFit(k, log_likelihood, family.dimension(k), fitted, notes, floored)

        return family.mixture(rows @ np.linalg.inv(root), weights).models(
            describe,
            lambda statistics, size: family.simulate(statistics, size, generator),
            family.dimension,
            largest,
            family.own if concentration is None else concentration,
            restarts,
            generator,
        )

    # In few columns, fits are cheap and many narrow components may yet win, so wait longer.
    stop_early, grace = max_components is None, SHORTEST * (2 if d <= 10 else 1)
    chosen = _best_form(map(models, forms), stop_early, grace)
    # With under ten rows a column, noise alone can pay BIC's price, so each step is tested. The
    # critical value stands in for the median, which would leave a doubtful step to BIC.
    if n < 10 * d:
        quantiles = chosen.null_quantiles
        chosen = replace(chosen, doubt_bic=True, null_quantiles=lambda j: quantiles(j)[[1, 1]])
    result = chosen.select(table.names, stop_early)
    _check_ties(table, result, accepted(table.names, as_is))
    return result


def _check_ties(table: Table, result: Selection, vouched: list) -> None:
    """Refuse components that sit on tied values, where a density can gain without limit."""
    best = result.fits[result.best]
    frame = pd.DataFrame(table.values, columns=getattr(best, "feature_names_in_", None))
    members = best.predict(frame)
    # Lone outliers are always at the floor, so only other components count.
    is_floored = result.table.floored[result.best] > sum(np.bincount(members) < 10)
    least = TIED_SHARE / 2 if is_floored else TIED_SHARE
    tied = defaultdict(set)
    for k in np.unique(members):
        value, copies = stats.mode(table.values[members == k])
        share, by_chance = copies / np.sum(members == k), (table.values == value).mean(axis=0)
        surprise = (copies - 1) * np.log(share / by_chance)
        for j in np.flatnonzero((surprise > SURPRISE) & (share > least)).tolist():
            tied[table.names[j]].add(f"{value[j]:g}")
    culprits = [f"{c!r} (at {listing(sorted(tied[c]))})" for c in tied if c not in vouched]
    if culprits:
        raise ValueError(
            doubt(
                "data is too coarse for normal components, which settle on tied values of "
                f"column(s) {listing(culprits)}: drop those columns, or those rows if the "
                "value is a code. For categories and scores on a short scale, use "
                "select_classes"
            )
        )


def _best_form(forms: Iterable[NestedModels], stop_early: bool, grace: int) -> NestedModels:
    """The form of covariance that reaches the best BIC, with the fits made so far."""
    tried: dict[float, NestedModels] = {}
    for models in forms:
        seen = []
        for fit in progress(models.fits, "Fitting a form of covariance"):
            seen.append(fit)
            score = bic(seen, models.n)
            # After its grace, a form gives up if as many steps again would not lead.
            hope = score[-1] + fit.model * np.diff(score)[-PATIENCE:].max(initial=0)
            is_beaten = fit.model >= grace and max(hope, *score) < max(tried, default=-np.inf)
            if stop_early and (is_beaten or is_long_enough(seen, score)):
                break
        # A tied form can mimic one wide cluster with two, so here a component costs a nat more.
        merit = round(score.max() - score.argmax(), 5)
        tried[merit] = replace(models, fits=chain(seen, models.fits))
    return tried[max(tried)]


@dataclass(frozen=True)
class _NormalComponents:
    """Components of one form, at points z where the floor is 1: a row is origin + z @ axes.

    For a component with so few rows that they could be close by chance, it is ``raised``.
    """

    form: str
    names: tuple[Any, ...]
    origin: Floats
    axes: Floats
    raised: float

    @property
    def own(self) -> int:
        """The parameters of one component that it does not share."""
        d = len(self.names)
        return {"tied": d, "diag": 2 * d, "full": d * (d + 3) // 2}[self.form]

    def dimension(self, k: int) -> int:
        shared = math.comb(len(self.names) + 1, 2) if self.form == "tied" else 0
        return k * (self.own + 1) - 1 + shared

    @cached_property
    def pairs(self) -> tuple[Any, Any, Floats]:
        """The products among the features. With the √2, rotating the points rotates them."""
        i, j = (np.diag_indices if self.form == "diag" else np.triu_indices)(len(self.names))
        return i, j, np.where(i == j, 1, math.sqrt(2))

    def mixture(self, points: Floats, weights: Floats) -> MixtureEM:
        i, j, double = self.pairs
        columns = [np.ones(len(points)), points, points[:, i] * points[:, j] * double]
        return MixtureEM(np.column_stack(columns), weights, points, self.maximise, True)

    def floor(self, statistics: Floats) -> Floats:
        size = np.maximum(statistics[..., :1], EMPTY)
        # Any d rows lie in a plane, and as many more as set the floor may be close by chance.
        few = len(self.names) + np.maximum(np.sqrt(size.sum(axis=-2, keepdims=True)) / 2, 8)
        floor = np.where(size < few, self.raised, 1)
        return floor.max(axis=-2, keepdims=True) if self.form == "tied" else floor

    def moments(self, statistics: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Weights, means, and the variances, none below the floor, along the principal axes."""
        d, (i, j, double) = len(self.names), self.pairs
        size = np.maximum(statistics[..., :1], EMPTY)
        weight, centre = size[..., 0] / size.sum(axis=-2), statistics[..., 1 : d + 1] / size
        entries = statistics[..., d + 1 :] / (size * double) - centre[..., i] * centre[..., j]
        floor = self.floor(statistics)
        if self.form == "diag":
            return weight, centre, np.maximum(entries, floor + PRECISION * centre**2), np.eye(d)
        hidden = PRECISION * (centre**2).sum(axis=-1, keepdims=True)
        if self.form == "tied":
            # A scatter that rounding hides is left out of the average.
            seen = (hidden < 1) | (entries[..., i == j].sum(axis=-1, keepdims=True) > hidden)
            share = weight[..., None, :] * seen.mT
            entries = share @ entries / (share.sum(axis=-1, keepdims=True) + 1e-100)
            hidden = PRECISION * hidden.max(axis=-2, keepdims=True) / 100  # only means round
        scatter = np.zeros((*entries.shape[:-1], d, d))
        scatter[..., j, i] = entries
        variances, axes = np.linalg.eigh(scatter)
        floor = np.maximum(PRECISION * variances[..., -1:], np.maximum(hidden, floor))
        return weight, centre, np.maximum(variances, floor), axes

    def maximise(self, statistics: Floats) -> Floats:
        weight, centre, variances, axes = self.moments(statistics)
        i, j, double = self.pairs
        if self.form == "diag":
            linear, quadratic = centre / variances, 1 / variances
        else:
            # A remote component is searched for at a width that rounding cannot spoil.
            variances = np.maximum(variances, PRECISION * (centre**2).sum(-1, keepdims=True))
            precision = (axes / variances[..., None, :]) @ axes.mT
            linear, quadratic = (precision @ centre[..., None])[..., 0], precision[..., i, j]
        constant = np.log(weight) - (np.log(variances) + linear * centre).sum(axis=-1) / 2
        return np.concatenate([constant[..., None], linear, quadratic * double / -2], axis=-1)

    def simulate(self, statistics: Floats, size: int, rng: np.random.Generator) -> MixtureEM:
        weight, centre, variances, axes = self.moments(statistics)
        d = len(self.names)
        roots = np.broadcast_to(axes * np.sqrt(variances)[:, None], (len(weight), d, d))
        parts = zip(rng.multinomial(size, weight), centre, roots, strict=True)
        points = [mean + rng.normal(size=(rows, d)) @ root.T for rows, mean, root in parts]
        return self.mixture(np.vstack(points), np.ones(size))

    def estimator(self, found: EMFit, mean_score: float) -> tuple[Any, int]:
        """The fit as scikit-learn's, whose own EM has no floor; and the components floored."""
        weight, centre, variances, axes = self.moments(found.statistics)
        roots = (self.axes.T @ axes) * np.sqrt(variances)[:, None]
        fitted = GaussianMixture(
            len(weight),
            covariance_type=self.form,
            reg_covar=(self.axes**2).sum(axis=0).min() / 1e3,
        )
        fitted.weights_, fitted.means_ = weight, self.origin + centre @ self.axes
        if self.form == "diag":
            fitted.covariances_ = variances * np.diag(self.axes) ** 2
            fitted.precisions_ = 1 / fitted.covariances_
            fitted.precisions_cholesky_ = np.sqrt(fitted.precisions_)
        else:
            roots = roots[0] if self.form == "tied" else roots
            fitted.covariances_ = roots @ roots.mT
            inverse = np.linalg.inv(np.linalg.cholesky(fitted.covariances_))
            fitted.precisions_cholesky_, fitted.precisions_ = inverse.mT, inverse.mT @ inverse
        # MixtureEM.add_class raises unless EM has converged.
        fitted.converged_, fitted.n_iter_ = True, found.steps
        fitted.lower_bound_, fitted.lower_bounds_ = mean_score, [mean_score]
        fitted.n_features_in_ = len(self.names)
        if all(isinstance(name, str) for name in self.names):
            fitted.feature_names_in_ = np.array(self.names, dtype=object)
        floored = (variances < 1.001 * self.floor(found.statistics)).any(axis=1)
        return fitted, int(np.broadcast_to(floored, weight.shape).sum())


def _forms(n: int, d: int, distinct: int) -> list[str]:
    """The forms of covariance that differ, and that there are the rows and the memory for."""
    if not fits_in_memory(distinct, math.comb(d + 2, 2)):
        return ["diag"]
    return ["full"] * (n >= 3 * d) + ["tied"] + ["diag"] * (d > 1)


def _robust_units(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and the median of its other values' distances from that."""
    middle = np.median(values, axis=0)
    gaps = np.ma.masked_less_equal(abs(values - middle), 1e-14 * abs(middle))
    return middle, np.ma.median(gaps, axis=0).filled(1)


def _whiten(rows: Floats, covariance: Floats) -> Floats:
    return np.linalg.solve(np.linalg.cholesky(covariance), rows.T).T


def _floor(values: Floats, rows: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """The least covariance that a component may have, and the factor for one of few rows.

    It is that of the typical step from a row to its (√n / 2)th neighbour, shortened because in
    many columns a neighbour is as far away as any row of the same cluster. Where clusters
    differ greatly in width, the tightest sets the floor and the widest the factor.
    """
    drawn = rng.choice(len(rows), min(len(rows), NEIGHBOURS), replace=False)
    sample, d = rows[drawn].clip(-NEAR, NEAR), rows.shape[1]
    rank, shortening = math.ceil(math.sqrt(len(drawn)) / 2), min(d, 5) ** 2
    covariance, spacings = np.atleast_2d(np.cov(values.T)), np.diff(np.sort(values.T))
    gaps = np.array([np.median(spacing[spacing > 1e-13]) for spacing in spacings])
    rounded = np.minimum(2 * (spacings <= 1e-13).mean(axis=1), 1)  # judged by a column's ties
    least = np.diag((ROUNDED_WIDTH * gaps * rounded) ** 2)

    def typical(points: Floats) -> Floats:
        squares = cdist(points[:STEPS], points, "sqeuclidean").astype(np.float32)  # keeps ties
        neighbour = np.argsort(squares, kind="stable")[:, rank]
        lengths = squares[np.arange(len(squares)), neighbour]
        steps = (sample[:STEPS] - sample[neighbour])[lengths <= np.quantile(lengths, 0.75)]
        # With under two steps a column, some directions may have none.
        ridge = PRECISION if len(steps) >= 2 * d else 1e-6
        return steps.T @ steps / len(steps) / shortening + least + ridge * covariance

    # Outliers distort distances between whitened rows, and strong correlations distort
    # those between scaled ones. Each direction takes the lesser of the two floors.
    quantiles = np.quantile(sample, np.linspace(0, 1, 16), axis=0)
    scaled = typical(sample / np.median(np.diff(quantiles, axis=0), axis=0).clip(gaps))
    ratios, axes = eigh(typical(_whiten(sample, covariance)), scaled)
    axes = scaled @ axes
    floor = (axes * np.minimum(ratios, 1)) @ axes.T
    seen = rows[np.union1d(drawn, np.argsort((rows**2).sum(axis=1))[-REMOTEST:])]

    def steps(floor: Floats, rank: int) -> Floats:
        """The squared steps to a neighbour, in order, as multiples of the typical one."""
        points = _whiten(seen, floor)
        squares = np.sort(cdist(points, points, "sqeuclidean"))[:, min(rank, len(seen) - 1)]
        return np.sort(squares) / (d * shortening)

    if (shortest := steps(floor, max(rank, 8))[0]) < 1 / UNEVEN:
        floor = shortest * floor + least
    longest = steps(floor, 3)[-LEAST_CLUSTER:][0]
    return floor, longest / 10 if longest > UNEVEN else 1.0
