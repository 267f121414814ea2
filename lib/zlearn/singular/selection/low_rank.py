"""What rank? Reduced-rank regression (Izenman, 1975), with Roy's largest-root test."""

import math
from typing import Any

import numpy as np
import pandas as pd

from zlearn import singular
from zlearn._checks import Floats, check_row_order, positive_number
from zlearn._tables import AsIs, Table, accepted, as_frame, observations
from zlearn.singular.selection._families import (
    ModelFit,
    NestedModels,
    check_noise,
    labelled,
    largest_model,
    new_rows,
    normal_log_density,
    standardise,
)
from zlearn.singular.selection._null import largest_canonical_root, largest_wishart_root
from zlearn.singular.selection.result import Selection


class LowRankFit(dict):
    """The parameters of one reduced-rank regression."""

    def predict(self, inputs: Any) -> Floats:
        encoder, decoder = np.asarray(self["encoder"]), np.asarray(self["decoder"])
        x = new_rows("inputs", inputs, pd.DataFrame(self["encoder"]).index)
        return x @ encoder @ decoder + np.asarray(self["intercept"])

    def score_samples(self, inputs: Any, outputs: Any) -> Floats:
        y = new_rows("outputs", outputs, pd.Series(self["intercept"]).index)
        if len(y) != len(fitted := self.predict(inputs)):
            raise ValueError("inputs and outputs must have equally many rows")
        return normal_log_density(y - fitted, self["noise_covariance"])


def select_rank(
    inputs: Any,
    outputs: Any,
    max_rank: int | None = None,
    *,
    intercept: bool = True,
    noise: float | None = None,
    as_is: AsIs = False,
) -> Selection:
    r"""Choose the rank of :math:`C = BA` in the regression :math:`y = Cx + c + \varepsilon`.

    The maxima come from one singular value decomposition, and the learning coefficients,
    all exact, from :func:`reduced_rank_coefficient`. ``best`` comes from Roy's largest-root
    test (see :class:`Selection`), with the Tracy-Widom approximation to its null law.

    Parameters
    ----------
    inputs, outputs
        Tables whose rows are matched by position. The inputs must be linearly independent,
        and so, unless ``noise`` is given, must all the columns together.
    max_rank
        By default every rank is scored, from 0.
    intercept
        Whether to fit :math:`c`.
    noise
        The standard deviation of independent errors, if known. By default their covariance
        is estimated, and units and column order do not affect the choice.
    as_is
        As in :func:`select_factors`. It also accepts a ``noise`` that the residuals contradict.

    Returns
    -------
    Selection
        ``fits[k]`` holds ``"encoder"`` (inputs by k), ``"decoder"`` (k by outputs),
        ``"intercept"`` and ``"noise_covariance"``, labelled if the columns have names.
        ``predict(inputs)`` is ``inputs @ encoder @ decoder + intercept``.

    Examples
    --------
    >>> import numpy as np
    >>> from zlearn.singular import select_rank
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(200, 6))
    >>> y = rng.normal(x @ rng.normal(size=(6, 2)) @ rng.normal(size=(2, 5)))
    >>> select_rank(x, y).best
    2
    """
    table, names, p = _side_by_side(inputs, outputs, as_is, noise is not None or not intercept)
    n, q = len(table.values), len(names) - p
    freedom = n - bool(intercept)
    largest = largest_model("max_rank", max_rank, min(p, q), "a side has no more columns")
    if noise is None:
        values, mean, scale = standardise("inputs with outputs", table, intercept)
        x, y = values[:, :p], values[:, p:]
        root = np.linalg.cholesky(y.T @ y / n).T
    else:
        x, mean, scale = standardise(
            "inputs", Table(table.names[:p], table.values[:, :p]), intercept
        )
        mean = np.append(mean, table.values[:, p:].mean(axis=0) * intercept)
        scale = np.append(scale, np.full(q, positive_number("noise", noise)))
        y, root = (table.values[:, p:] - mean[p:]) / scale[p:], np.eye(q)
    whiten = np.linalg.inv(np.linalg.cholesky(x.T @ x / n)).T
    left, strength, right = np.linalg.svd(
        whiten.T @ (x.T @ y / n) @ np.linalg.inv(root), full_matrices=False
    )
    log_scale = np.log(scale[p:] * np.diag(root)).sum()
    if noise is None:  # the strengths are the canonical correlations
        misfit, gains = q, -np.log1p(-(strength**2))
    else:
        misfit, gains = (y**2).sum() / n, strength**2
        residuals = y - x @ (whiten @ left * strength @ right)
        scatter = np.sqrt((residuals**2).sum(axis=0) / (freedom - p))
        check_noise(scatter, freedom - p, table.names[p:], accepted(table.names, as_is))
    constant = q * math.log(2 * math.pi) + 2 * log_scale + misfit
    log_likelihoods = n / 2 * (np.append(0, gains.cumsum()) - constant)
    encoder = whiten @ left * strength / scale[:p, None]
    decoder = right @ root * scale[p:]
    total = root.T @ root * np.outer(scale[p:], scale[p:])
    shared = q * bool(intercept) + (q * (q + 1) // 2 if noise is None else 0)

    def fit(k: int) -> ModelFit:
        A, B = encoder[:, :k], decoder[:k]
        covariance = total - (B.T * strength[:k] ** 2) @ B if noise is None else total
        parameters = LowRankFit(
            encoder=labelled(A, names[:p], None),
            decoder=labelled(B, None, names[p:]),
            intercept=labelled(mean[p:] - mean[:p] @ A @ B, names[p:]),
            noise_covariance=labelled(covariance, names[p:], names[p:]),
        )
        return ModelFit(k, log_likelihoods[k], k * (p + q - k) + shared, parameters)

    def coefficient(k: int, j: int) -> tuple[float, int, bool]:
        lam, theta = singular.reduced_rank_coefficient(p, q, k, j)
        return lam + shared / 2, theta, True

    def null_quantiles(j: int) -> Floats:
        if noise is None:
            return n / 2 * largest_canonical_root(p - j, q - j, freedom - j)
        return largest_wishart_root(p - j, q - j) / 2

    models = NestedModels(
        map(fit, range(largest + 1)), coefficient, null_quantiles, n, doubt_bic=True
    )
    return models.select(names[:p], stop_early=False)


def _side_by_side(
    inputs: Any, outputs: Any, as_is: AsIs, relations: bool
) -> tuple[Table, list, int]:
    """One table, so that an empty row is dropped from both or from neither."""
    x, y = as_frame("inputs", inputs), as_frame("outputs", outputs)
    if len(x) != len(y) or x.columns.empty or y.columns.empty:
        raise ValueError(
            f"inputs and outputs must have equally many rows and some columns, not the "
            f"shapes {x.shape} and {y.shape}"
        )
    check_row_order(inputs=inputs, outputs=outputs)
    names, sides = [*x, *y], [x, y.set_axis(x.index)]
    keys = None if len(set(names)) == len(names) else ["inputs", "outputs"]
    joined = pd.concat(sides, axis=1, keys=keys)
    table = observations("inputs with outputs", joined, 3, as_is=as_is, relations=relations)
    return table, names, x.shape[1]
