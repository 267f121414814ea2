"""How many hidden classes? Latent class analysis (Goodman, 1974), fitted by EM."""

from dataclasses import replace
from functools import cache, partial, reduce
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from flint import nmod_mat
from scipy.special import logsumexp, softmax

from zlearn._checks import Floats, Seed, check_row_order, real_array
from zlearn._tables import AsIs, answers, as_frame, listing, meaning, quoted
from zlearn.singular.selection._em import EMPTY, EMFit, MixtureEM, check_size, distinct_rows
from zlearn.singular.selection._families import ModelFit, largest_model
from zlearn.singular.selection.result import Selection, in_order

# A column with more values is a measurement or an identifier.
MOST_LEVELS = 50
# A prime so large that a random Jacobian keeps its rank, and whose square fits in an int64.
PRIME = 2**31 - 1


class ClassFit(dict):
    """The parameters of one latent class model. A missing answer counts for no class."""

    def predict(self, rows: Any) -> Any:
        return self._log_joint(rows).argmax(axis=1)

    def predict_proba(self, rows: Any) -> Floats:
        return softmax(self._log_joint(rows), axis=1)

    def score_samples(self, rows: Any) -> Floats:
        return logsumexp(self._log_joint(rows), axis=1)

    def _log_joint(self, rows: Any) -> Floats:
        table = np.log(self["probabilities"])
        frame = in_order("rows", rows, table.index.unique("column"))
        total = np.tile(np.log(self["weights"]), (len(frame), 1))
        for name, column in frame.items():
            known = table.xs(name, level="column")
            place = {meaning(label): i for i, label in enumerate(known.index)} | {None: -1}
            place |= {label: i for i, label in enumerate(known.index)}
            codes, cells = pd.factorize(column.astype(object), use_na_sentinel=False)
            places: list = [place.get(cell, place.get(meaning(cell))) for cell in cells]
            if None in places:
                raise ValueError(
                    f"rows has {cells[places.index(None)]!r} in column {name!r}, where the "
                    f"fit knows only {listing(map(repr, known.index))}: correct it, or leave "
                    "it empty"
                )
            total += np.pad(known, ((0, 1), (0, 0)))[places][codes]  # the added row is for gaps
        return total


def select_classes(
    data: Any,
    max_classes: int | None = None,
    *,
    counts: Any = None,
    concentration: float | None = None,
    restarts: int = 30,
    as_is: AsIs = False,
    rng: Seed = None,
) -> Selection:
    r"""Choose the number of latent classes, within which the columns are independent.

    The model with :math:`k` classes has dimension :math:`d_k`, the rank of its Jacobian, which
    can be less than its number of parameters. If :math:`j` classes are true, sBIC uses Drton
    and Plummer's bound
    :math:`\lambda_{kj} \le \frac12 \min(d_j + (k - j) \min(\phi, d_1), d_k)`. ``best`` comes
    from a bootstrap likelihood-ratio test (see :class:`Selection`).

    Parameters
    ----------
    data
        One row an observation and two or more categorical columns, of any type, with at most
        50 values each. A row with gaps counts by the answers that it has, which is right if
        being missing does not depend on the missing answer. Labels and column order do not
        affect the result. The number of distinct rows times the total number of values may be
        at most 1e8.
    max_classes
        By default, classes are added until there are six, and three more than the best, or
        until the dimension stops growing.
    counts
        How often each row was seen, if not once: numbers, or the name of a column of ``data``.
    concentration
        The parameter φ of the Dirichlet prior on the weights; by default :math:`(d_1 + 1)/2`,
        as in the R package sBIC. Smaller values make sBIC find fainter classes, and more
        false ones.
    restarts
        As in :func:`select_mixture`.
    as_is
        The names of columns to accept as they are, or ``True`` for all of them. Otherwise
        labels that differ only in case, spacing, Unicode form or type are merged, and one error
        names any row numbers, tallies, dummies, copies or sums of other columns, spreadsheet
        errors, and rows of titles or totals.

    Returns
    -------
    Selection
        ``fits[k]`` holds the ``"weights"`` and the ``"probabilities"``, a data frame with a
        row for each column's value and a column for each class. The table adds ``smallest``
        and ``spread``, as in :func:`select_mixture`. ``predict`` gives each row's class.

    Examples
    --------
    >>> import numpy as np
    >>> from zlearn.singular import select_classes
    >>> rng = np.random.default_rng(0)
    >>> rows = rng.random((300, 6)) < rng.choice([0.2, 0.8], size=(300, 1))
    >>> select_classes(rows, rng=rng).best
    2
    """
    codes, weights, labels = _encode(data, counts, as_is)
    levels = tuple(len(values) for values in labels.values())
    starts = np.cumsum([0, *levels[:-1]])
    dimension = partial(_dimension, tuple(sorted(levels)))
    largest = largest_model(
        "max_classes", max_classes, int(weights.sum()), "each needs a row", 1
    )
    check_size(len(codes), sum(levels) + 1)
    generator = np.random.default_rng(rng)

    def mixture(codes: Any, weights: Floats) -> MixtureEM:
        is_given = np.repeat(codes, levels, axis=1) == np.concatenate([*map(range, levels)])
        features = np.column_stack([np.ones(len(codes)), is_given])
        return MixtureEM(features, weights, features, lambda s: np.log(probabilities(s)), False)

    def probabilities(statistics: Floats) -> Floats:
        kept = np.maximum(statistics, EMPTY)
        totals = np.add.reduceat(kept[..., 1:], starts, axis=-1)
        kept[..., 1:] /= np.repeat(totals, levels, axis=-1)
        kept[..., 0] /= kept[..., 0].sum(axis=-1, keepdims=True)
        return kept

    def simulate(statistics: Floats, rows: int) -> MixtureEM:
        fitted = probabilities(statistics)
        members = fitted[generator.choice(len(fitted), rows, p=fitted[:, 0]), 1:]
        drawn = np.column_stack(
            [
                (block.cumsum(axis=1)[:, :-1] < generator.random((rows, 1))).sum(axis=1)
                for block in np.hsplit(members, starts[1:])
            ]
        )
        drawn[generator.choice(codes, rows, p=weights / weights.sum()) < 0] = -1
        return mixture(*distinct_rows(drawn, np.ones(rows)))

    def describe(found: EMFit) -> ModelFit:
        fitted, k = probabilities(found.statistics), len(found.statistics)
        parameters = ClassFit(
            weights=fitted[:, 0], probabilities=pd.DataFrame(fitted[:, 1:].T, index)
        )
        return ModelFit(k, found.log_likelihood, dimension(k), parameters)

    index = pd.MultiIndex.from_tuples(
        [(name, value) for name in labels for value in labels[name]], names=["column", "value"]
    )
    phi = (dimension(1) + 1) / 2 if concentration is None else concentration
    models = mixture(codes, weights).models(
        describe, simulate, dimension, largest, phi, restarts, generator
    )
    if max_classes is not None:
        return models.select(list(labels), stop_early=False)
    growing = takewhile(
        lambda f: f.model == 1 or f.dimension > dimension(f.model - 1), models.fits
    )
    return replace(models, fits=growing).select(list(labels), stop_early=True)


def _encode(data: Any, counts: Any, as_is: AsIs) -> tuple[Any, Floats, dict[Any, Any]]:
    """The distinct rows as codes (-1 for a gap), their counts, and each column's values."""
    frame = as_frame("data", data)
    if isinstance(counts, str):
        if counts not in frame:
            raise ValueError(f"counts names the column {counts!r}, which data does not have")
        frame, counts = frame.drop(columns=counts), frame[counts]
    check_row_order(data=data, counts=counts)
    frame = answers("data", frame, tallied=counts is not None, as_is=as_is)
    weights = np.ones(len(frame)) if counts is None else real_array("counts", counts, ndim=1)
    if len(weights) != len(frame) or (weights < 0).any() or (weights % 1).any():
        raise ValueError("counts must give a whole number, not negative, for each row of data")
    keep = (weights > 0) & frame.notna().any(axis=1).to_numpy()
    frame, weights = frame[keep], weights[keep]
    if weights.sum() < 3 or frame.shape[1] < 2:
        raise ValueError(
            "data must have 3 or more observations and two or more columns, not "
            f"{weights.sum():.0f} of {listing(map(repr, frame))}"
        )
    codes, values = zip(*(pd.factorize(frame[name]) for name in frame), strict=True)
    labels = dict(zip(frame, values, strict=True))
    most = min(MOST_LEVELS, max(weights.sum() - 1, 5))
    if empty := quoted(name for name in labels if not len(labels[name])):
        raise ValueError(f"data has no answers in column(s) {empty}: drop them")
    if varied := quoted(name for name in labels if len(labels[name]) > most):
        raise ValueError(
            f"data has over {most:.0f} values in column(s) {varied}: drop identifiers, and "
            "group measurements into categories or use select_mixture"
        )
    return *distinct_rows(np.column_stack(codes), weights), labels


@cache
def _dimension(levels: tuple[int, ...], k: int) -> int:
    """The dimension of the k-class model, from a Jacobian's rank modulo a large prime.

    Each row differentiates a random product of linear forms, one for each variable, at k
    random points. That stands in for the table's cells, which may be too many to list.
    """
    count = k * (sum(levels) - len(levels) + 1)
    # Kruskal's condition, on the variables dealt into three groups, proves the count right.
    groups = [min(k, np.prod(levels[start::3], dtype=float)) for start in range(3)]
    if k == 1 or sum(groups) >= 2 * k + 2:
        return count - 1
    rng = np.random.default_rng(0)
    rows = int(min(count, np.prod(levels, dtype=float)))
    forms = [rng.integers(PRIME, size=(rows, size)) for size in levels]
    columns = []
    for _ in range(k):
        values = [form @ rng.integers(2**20, size=form.shape[1]) % PRIME for form in forms]
        columns += [
            reduce(lambda b, v: b * v[:, None] % PRIME, values[:i] + values[i + 1 :], form)
            for i, form in enumerate(forms)
        ]
    return nmod_mat(np.hstack(columns).tolist(), PRIME).rank() - 1
