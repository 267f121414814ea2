"""Columns that are linear functions of others, exactly or up to their last digit.

A temperature stored in both °C and °F, to two decimals, is a duplicated column. Rounding to
steps of h adds h²/12 to a variance (Sheppard's correction), so we take that off the diagonal
and ask whether the correlation matrix is still positive definite. With too few rows for that,
forward selection first picks the columns to ask about.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np
from scipy.linalg import lapack

from zlearn._checks import Floats, Indices
from zlearn._tables.messages import doubt, quoted, refuse
from zlearn._tables.reading import Table

# A column is collinear with others if they leave less than this share of its variance. Above
# it, a partial correlation still has about six correct digits.
COLLINEAR = 1e-10
# An eigenvalue or a squared weight within this of 0 is only the error of the arithmetic.
NEGLIGIBLE = 1e-8
# Columns can agree up to rounding by chance, unless there are two rows for each and this more.
SPARE_ROWS = 12
# For speed, in a wide table only so many columns are each tried as a sum of so many terms.
SUSPECTS, MOST_TERMS = 100, 30
# The chance, over all pairs of columns, below which a step of forward selection is significant.
SELECTION_LEVEL = 1e-8

# Steps that carry more of a column's variance than COARSE may be its values, as on a 1-5
# scale. Beyond TOO_COARSE, or with fewer levels, any good fit would look like rounding.
COARSE, TOO_COARSE, LEAST_LEVELS = 0.01, 0.2, 4
# With this many rows a column, rounding errors have their variance h²/12 within this share.
ROWS_A_COLUMN, VARIANCE_SLACK = 5, 0.4
# No rounding error exceeds half a step. The rest allows for the error of the fit.
LARGEST_MISS = 0.8
# For speed, a column's step is found from about this many rows.
STEP_ROWS = 200
# Gaps that differ by less than this share are equal, but for the error of single precision.
SAME_GAP = 1e-3
# So many steps, if evenly filled as by years and doses, were chosen and not rounded to.
EVEN_STEPS = 9


def check_independent(name: str, names: Sequence[Hashable], matrix: Floats, n: float) -> None:
    """Refuse an exact relation in the correlation ``matrix`` of more rows than columns."""
    if n > len(names):
        refuse(relation_among(name, names, matrix, np.arange(len(names))))


def correlation_of(name: str, covariance: Table, columns: Sequence[int], n: float) -> Floats:
    """The correlations of some ``columns``, which must vary and be independent in n rows."""
    names, block = (
        [covariance.names[j] for j in columns],
        covariance.values[np.ix_(columns, columns)],
    )
    spread = np.sqrt(block.diagonal())
    if constant := quoted(compress(names, spread == 0)):
        raise ValueError(f"{name} has the constant column(s) {constant}: leave them out")
    check_independent(name, names, matrix := block / spread / spread[:, None], n)
    return matrix


def relation_faults(name: str, table: Table) -> list[str]:
    """The first linear relation found among columns that vary, exact or up to rounding."""
    n, p = table.values.shape
    if p < 2 or n < 3:
        return []
    among = partial(relation_among, name, table.names, table.correlation)
    shares = _rounding_shares(table.values)
    noise = np.where(shares < COARSE, 2 * shares, 0)  # twice, as a sample's may exceed the mean
    if n >= 2 * p + SPARE_ROWS:
        return among(np.arange(p), noise) or _coarse_faults(name, table, shares)
    if n > p and (exact := among(np.arange(p))):
        return exact
    if n <= p or noise.max() > COLLINEAR:
        for group in _suspect_groups(table.correlation, n):
            if found := among(group, noise):
                return found
    return []


def relation_among(
    name: str,
    names: Sequence[Hashable],
    matrix: Floats,
    among: Indices,
    noise: Floats | None = None,
) -> list[str]:
    """The columns in the relations that hold ``among`` these, exactly or up to ``noise``."""
    slack = np.zeros(len(among)) if noise is None else noise[among]
    block = matrix.take(among, axis=0).take(among, axis=1)
    np.fill_diagonal(block, 1 - slack)
    root, has_failed = lapack.dpotrf(block.T, lower=True)  # Cholesky
    if not has_failed and root.diagonal().min(initial=1) ** 2 > COLLINEAR:
        return []
    if slack.any() and (exact := relation_among(name, names, matrix, among)):
        return exact
    variances, axes = np.linalg.eigh(block)
    relations = axes[:, variances <= max(variances[0], COLLINEAR)]
    weights = (relations**2).sum(axis=1)
    involved = among[weights > max(NEGLIGIBLE, slack @ weights)]
    culprits = quoted(names[k] for k in sorted(involved))
    if variances[0] < -NEGLIGIBLE - slack.max():
        return [
            f"{name} is not positive definite in columns {culprits}, so it is not a covariance "
            "matrix: compute it from complete rows, and do not round it"
        ]
    fault = (
        f"{name} has duplicated or collinear columns {culprits}: drop {relations.shape[1]} of "
        "them, so that none is a linear function of the others"
    )
    return [doubt(f"{fault}, up to rounding") if slack.any() else fault]


def _suspect_groups(matrix: Floats, n: int) -> Iterator[Indices]:
    """Each column with the few that forward selection finds to fit it, far beyond chance."""
    p = len(matrix)
    terms = min(n // 2, MOST_TERMS, p - 1) if n >= SPARE_ROWS else 0
    # A sum has a large correlation with each term, and fourth powers drown the small ones.
    fourth_powers = np.array([np.square(row) @ np.square(row) for row in matrix])
    for target in np.argsort(-fourth_powers)[:SUSPECTS]:
        group, root = [target], np.empty((terms, p))  # Cholesky's factor, a row for each term
        # Each column's variance, and its covariance with the target, given the terms so far.
        variance, covariance = np.ones(p), matrix[target].copy()
        for k in range(terms):
            gains = covariance**2 / np.where(variance > COLLINEAR, variance, np.inf)
            gains[target] = 0
            best, residual = gains.argmax(), covariance[target]
            if residual < COLLINEAR or not gains[best]:
                break
            group.append(best)
            # Greed alone shrinks the residual gradually. A relation makes it collapse.
            chance = max(1 - gains[best] / residual, 0) ** ((n - len(group)) / 2)
            if chance * p**2 < SELECTION_LEVEL:
                yield np.array(group)
            root[k] = (matrix[best] - root[:k, best] @ root[:k]) / np.sqrt(variance[best])
            covariance -= root[k] * root[k, target]
            variance -= root[k] ** 2


def _coarse_faults(name: str, table: Table, shares: Floats) -> list[str]:
    """The coarse columns that a regression on the others misses just as rounding would."""
    n, p = table.values.shape
    is_coarse = (shares >= COARSE) & (shares < TOO_COARSE)
    if not is_coarse.any() or n < ROWS_A_COLUMN * (p + SPARE_ROWS):
        return []
    precision = np.linalg.inv(table.correlation)
    unexplained = 1 / precision.diagonal()
    is_alike = np.abs(unexplained - shares) < VARIANCE_SLACK * shares
    suspects = np.flatnonzero(is_coarse & is_alike)
    misses = np.sqrt(n) * table.normalised() @ (precision * unexplained)[:, suspects]
    is_close = np.abs(misses).max(axis=0) < LARGEST_MISS * np.sqrt(12 * shares[suspects])
    culprits = quoted(
        table.names[j]
        for j in suspects[is_close]
        if len(np.unique(table.values[:, j])) >= LEAST_LEVELS
    )
    fault = (
        f"column {culprits} of {name} is collinear with the others, up to rounding, as a total "
        "or a mean would be: drop it"
    )
    return [doubt(fault)] if culprits else []


@np.errstate(all="ignore")
def _rounding_shares(values: Floats) -> Floats:
    """The variance of the rounding error in each column, over that of the column."""
    sample = np.sort(values[:: len(values) // STEP_ROWS + 1], axis=0)
    steps = (sample - sample[0]) / _step(sample)
    line = np.outer(np.arange(len(steps)) / (len(steps) - 1), steps[-1])
    is_even = (steps[-1] >= EVEN_STEPS) & (np.abs(steps - line).max(axis=0) <= 1)
    shares = 1 / (12 * steps.var(axis=0))
    return np.where(np.isfinite(shares) & ~is_even, shares, 0)


def _step(sample: Floats) -> Floats:
    """The step of each sorted column, in any units: the common divisor of its gaps.

    Two rounds of Euclid's algorithm find it, or else a step too small to matter.
    """
    gaps = np.sort(np.diff(sample, axis=0), axis=0)
    least = gaps.min(axis=0, where=gaps > NEGLIGIBLE * gaps[-1], initial=np.inf)
    differences = np.diff(gaps, axis=0)
    finer = differences.min(axis=0, where=differences > SAME_GAP * least, initial=np.inf)
    # Half precision has no one step, and its widest can be seen.
    few = sample[[0, 1, -2, -1]]
    widest = np.spacing(np.abs(few).max(axis=0).astype(np.float16))
    is_half = (few == few.astype(np.float16)).all(axis=0)
    return np.fmax(np.minimum(least, finer), widest * is_half)
