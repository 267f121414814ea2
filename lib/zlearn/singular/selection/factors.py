"""How many factors? Factor analysis by maximum likelihood.

As in Jöreskog (1967), the loadings are profiled out and the noise variances found by a
quasi-Newton method. Ours is L-BFGS-B, from several starts.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, minimize

from zlearn._checks import Floats, Seed, whole_number
from zlearn._tables import (
    AsIs,
    as_covariance,
    as_frame,
    as_table,
    correlation_of,
    observations,
)
from zlearn.singular.selection._families import (
    ModelFit,
    NestedModels,
    labelled,
    largest_model,
    new_rows,
    normal_log_density,
    standardise,
)
from zlearn.singular.selection._null import largest_wishart_root
from zlearn.singular.selection.result import Selection

# The least noise of a column, as a share of what the other columns leave unexplained.
FLOOR = 1e-7
# Less noise than this share is reported as a Heywood case.
HEYWOOD = 0.01


class FactorFit(dict):
    """The parameters of one factor model."""

    def predict(self, rows: Any) -> Floats:
        """The mean of the factors, given each row."""
        loadings = np.asarray(self["loadings"])
        return self._centred(rows) @ np.linalg.solve(self._covariance(), loadings)

    def score_samples(self, rows: Any) -> Floats:
        return normal_log_density(self._centred(rows), self._covariance())

    def _centred(self, rows: Any) -> Floats:
        return new_rows("rows", rows, pd.Series(self["mean"]).index) - np.asarray(self["mean"])

    def _covariance(self) -> Floats:
        loadings = np.asarray(self["loadings"])
        return loadings @ loadings.T + np.diag(self["noise_variance"])


def select_factors(
    data: Any = None,
    max_factors: int | None = None,
    *,
    covariance: Any = None,
    n: int | None = None,
    restarts: int = 6,
    as_is: AsIs = False,
    rng: Seed = None,
) -> Selection:
    r"""Choose the number of factors in :math:`\Sigma = \Lambda \Lambda^T + \Psi`, Ψ diagonal.

    With :math:`p` columns and :math:`k` factors, of which :math:`j` are true, sBIC uses
    :math:`\lambda_{kj} \le \frac14 (p(k + 2) + j(p - k + 1))` (Drton and others, 2025), and
    :math:`p/2` more for the means. It is exact for :math:`j = 0` and :math:`j = k`, and is
    marked as a bound between them. ``best`` comes from a largest-root test (see
    :class:`Selection`): the null law of the likelihood ratio is taken from the largest
    eigenvalue of a sample covariance, by the Tracy-Widom approximation.
    Units and column order do not affect the choice.

    Parameters
    ----------
    data
        One row an observation, and three or more linearly independent columns.
    max_factors
        At most Ledermann's bound, :math:`(p - k)^2 \ge p + k`. By default, factors are added
        until there are six, and three more than the best.
    covariance, n
        In place of ``data``, a sample covariance or correlation matrix and its number of rows.
        One triangle may be left empty. The means are taken to be 0.
    restarts
        Starts for each number of factors. One is the best fit with a factor fewer, so the
        likelihood never falls. No search can promise the global maximum.
    as_is
        The names of columns to accept as they are, or ``True`` for all of them. Otherwise one
        error names each column that numbers the rows or tallies them, columns that are
        collinear up to rounding, and a few far-off rows (totals, summaries, codes for a missing
        value) that change the answer.

    Returns
    -------
    Selection
        ``fits[k]`` holds ``"mean"``, ``"loadings"`` (columns by k) and ``"noise_variance"``,
        labelled if the columns have names. ``predict`` gives each row's expected factors.
        The table adds ``spread``, the range of the starts' log-likelihoods, and ``floored``,
        the number of columns left with almost no noise (Heywood cases).

    Examples
    --------
    >>> import numpy as np
    >>> from zlearn.singular import select_factors
    >>> rng = np.random.default_rng(0)
    >>> data = rng.normal(rng.normal(size=(300, 2)) @ rng.normal(size=(2, 8)))
    >>> select_factors(data, rng=rng).best
    2
    >>> select_factors(covariance=np.corrcoef(data.T), n=300, rng=rng).best
    2
    """
    if (data is None) == (covariance is None) or (covariance is None) != (n is None):
        raise ValueError("give either data, or both covariance and its number of rows n")
    names, n, mean, scale, correlation = (
        _from_rows(data, as_is) if covariance is None else _from_matrix(covariance, n)
    )
    p = len(names)
    if p < 3:
        raise ValueError(f"one factor needs at least 3 columns, not {p}")
    ledermann = max(k for k in range(p) if (p - k) ** 2 >= p + k)
    largest = largest_model(
        "max_factors", max_factors, ledermann, f"{p} columns identify no more"
    )
    restarts = whole_number("restarts", restarts, least=2)
    # A column's noise is at most about what the other columns leave unexplained.
    unexplained = 1 / np.diag(np.linalg.inv(correlation))
    place = np.argsort(np.argsort(unexplained))  # random starts follow a column when it moves
    log_volume = 2 * np.log(scale).sum() + np.linalg.slogdet(correlation)[1]
    saturated = -n / 2 * (p * math.log(2 * math.pi * math.e) + log_volume)
    # In these units each column's noise is between 0 and about 1.
    matrix = correlation / np.sqrt(np.outer(unexplained, unexplained))
    unit, generator = scale * np.sqrt(unexplained), np.random.default_rng(rng)

    def fits() -> Iterator[ModelFit]:
        noise = np.diag(matrix)
        for k in range(largest + 1):
            drawn = generator.uniform(0.02, 1, size=(restarts - 2, p))[:, place]
            starts = [noise, np.full(p, 1 - k / (2 * p)), *drawn] if k else [noise]
            gaps, places = zip(*(_fit_noise(s, matrix, k, n) for s in starts), strict=True)
            noise = places[np.argmin(gaps)]
            variances, axes = _whitened_axes(noise, matrix)
            loadings = axes[:, :k] * np.sqrt(np.maximum(variances[:k] - 1, 0))
            parameters = FactorFit(
                mean=labelled(mean, names),
                loadings=labelled(loadings * (np.sqrt(noise) * unit)[:, None], names, None),
                noise_variance=labelled(noise * unit**2, names),
            )
            notes = {"spread": np.ptp(gaps), "floored": int((noise < HEYWOOD).sum())}
            yield ModelFit(
                k, saturated - min(gaps), p * (k + 2) - math.comb(k, 2), parameters, notes
            )

    def coefficient(k: int, j: int) -> tuple[float, int, bool]:
        return (p * (k + 2) + j * (p - k + 1)) / 4 + p / 2, 1, j in (0, k)

    def null_quantiles(j: int) -> Floats:
        # In simulations, fitting the noise variances too is worth one or two more columns.
        variance = largest_wishart_root(p - j + 2, n - 1 - j) / (n - 1 - j)
        return n / 2 * (variance - 1 - np.log(variance))

    models = NestedModels(fits(), coefficient, null_quantiles, n, doubt_bic=True)
    return models.select(names, stop_early=max_factors is None)


def _from_rows(data: Any, as_is: AsIs) -> tuple[Any, int, Floats, Floats, Floats]:
    """The names, number of rows, means, scales and correlations."""
    cells = as_frame("data", data).select_dtypes("number").to_numpy(dtype=float)
    if 1 < len(cells) == cells.shape[1] and not (abs(cells - cells.T) > 1e-9).any():
        raise ValueError("data is a symmetric matrix: pass it as covariance=, with its n=")
    table = observations("data", data, least_rows=3, as_is=as_is)
    values, mean, scale = standardise("data", table)
    return table.names, len(values), mean, scale, values.T @ values / len(values)


def _from_matrix(covariance: Any, n: Any) -> tuple[Any, int, Floats, Floats, Floats]:
    """The same, from a matrix whose divisor was n - 1."""
    frame = as_frame("covariance", covariance)
    cells = as_table("covariance", frame.fillna(0)).values
    is_triangle = not np.triu(cells, 1).any() or not np.tril(cells, -1).any()
    if is_triangle and len(cells) == cells.shape[1]:
        frame = pd.DataFrame(cells + np.triu(cells, 1).T + np.tril(cells, -1).T, *frame.axes)
    table = as_covariance("covariance", frame)
    n, scale = whole_number("n", n, len(frame) + 2), np.sqrt(np.diag(table.values))
    correlation = correlation_of("covariance", table, range(len(scale)), n)
    return table.names, n, np.zeros(len(scale)), scale * math.sqrt(1 - 1 / n), correlation


def _whitened_axes(noise: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of Ψ^-½ S Ψ^-½, largest first, and their axes."""
    variances, axes = np.linalg.eigh(matrix / np.sqrt(np.outer(noise, noise)))
    return np.maximum(variances[::-1], 1e-100), axes[:, ::-1]


def _fit_noise(start: Floats, matrix: Floats, k: int, n: int) -> tuple[float, Floats]:
    """The least log-likelihood lost against a free covariance, and the noise there."""

    def lost(noise: Floats) -> tuple[float, Floats]:
        """Given Ψ, the best loadings absorb the k largest whitened variances that exceed 1."""
        left, axes = _whitened_axes(noise, matrix)
        left[:k] = np.minimum(left[:k], 1)
        return n / 2 * (left - np.log(left) - 1).sum(), n / 2 * axes**2 @ (1 - left) / noise

    options = {"ftol": 1e-10, "gtol": 1e-9, "maxcor": 20}
    found = minimize(lost, start, jac=True, bounds=Bounds(FLOOR), options=options)
    if found.status == 1:
        raise RuntimeError(f"the fit of {k} factors did not converge: lower max_factors")
    return found.fun, found.x
