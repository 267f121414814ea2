"""Marginal likelihoods of mixtures of independence models, as exact fractions."""

import math
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from operator import mul
from typing import Any

import numpy as np
from flint import fmpz, fmpz_mpoly_ctx

from zlearn._checks import real_array, whole_number
from zlearn._progress import progress

MOST_EXPONENTS = 10_000_000
MOST_BITS = 1_000_000_000
MOST_DRAWS = {1: 50_000, 2: 4_000}


def mixture_evidence(
    counts: Any, repeats: Any = None, *, classes: int = 2, multinomial: bool = False
) -> Fraction:
    r"""The exact marginal likelihood of a two-class mixture of independence models.

    A cell :math:`v` seen :math:`U_v` times has the probability :math:`\theta^{a_v}` in one
    class and :math:`\rho^{a_v}` in the other. Under uniform priors on all the simplices,

    .. math:: Z = \int \prod_v (\sigma \theta^{a_v} + (1 - \sigma) \rho^{a_v})^{U_v}
              \, d\sigma \, d\theta \, d\rho

    is rational (Lin, Sturmfels and Xu, 2009): expand the product and integrate each monomial.

    Parameters
    ----------
    counts
        A contingency table with one axis for each variable, or a list of how often
        0, 1, ..., s heads were seen in s tosses of a coin.
    repeats
        How many times each axis's variable is drawn in one observation; by default, as above.
        An axis drawn s times lists the multisets of its values in the order of
        ``itertools.combinations_with_replacement``: for a coin, by the number of heads.
    classes
        2, or 1 for the independence model itself.
    multinomial
        Include the number of orderings, which makes Z the probability of the counts, and not
        of one sequence of draws. The factor cancels from Bayes factors.

    Raises
    ------
    ValueError
        If the expansion could pass 1e7 exponents or 1e9 bits, or a variable is drawn over
        4,000 times (50,000 for one class). That allows about 750 games of four tosses, or a
        3 × 3 table of 300 counts, in some ten seconds.
        Z itself can be too small for a float: take ``math.log`` of its numerator and of its
        denominator.

    Examples
    --------
    >>> from zlearn.singular import mixture_evidence
    >>> mixture_evidence([2, 2, 2, 2, 2])
    Fraction(66364720654753, 59057383987217015339940000)
    """
    table = real_array("counts", counts)
    if not table.ndim or not table.size or (table < 0).any() or (table % 1).any():
        raise ValueError("counts must be a list or table of whole numbers, none negative")
    classes = whole_number("classes", classes, 1, 2, "log_evidence samples larger mixtures")
    if repeats is None:
        repeats = max(len(table) - 1, 1) if table.ndim == 1 else 1
    draws = [repeats] * table.ndim if np.ndim(repeats) == 0 else repeats
    if len(draws) != table.ndim:
        raise ValueError(f"repeats must have one entry for each of the {table.ndim} axes")
    draws = [whole_number("repeats", s) for s in draws]
    if table.sum() * max(draws) > (most := MOST_DRAWS[classes]):
        raise ValueError(f"counts holds over {most:,} draws of a variable: use log_evidence")

    cells = np.nonzero(table)
    U = table[cells].astype(np.int64)
    # A[i][v, j]: how many times cell v shows value j of variable i.
    A = [_exponents(*axis)[v] for *axis, v in zip(table.shape, draws, cells, strict=True)]
    if classes == 1 or not U.size:
        Z = Fraction(math.prod(_simplex_mean(U @ a) for a in A))
    else:
        Z = _two_classes(U, A, draws)
    if multinomial:
        Z *= _orderings(U)
        for a in A:
            Z *= math.prod(_orderings(row) ** u for row, u in zip(a, U.tolist(), strict=True))
    return Z


def _exponents(length: int, draws: int) -> Any:
    values = 1
    while math.comb(draws + values - 1, draws) < length:
        values += 1
    if math.comb(draws + values - 1, draws) != length:
        raise ValueError(
            f"counts has an axis of length {length}, which cannot list the outcomes of "
            f"repeats={draws} draws: a coin has {draws + 1}"
        )
    multisets = combinations_with_replacement(range(values), draws)
    return np.array([np.bincount(multiset, minlength=values) for multiset in multisets])


def _orderings(counts: Any) -> int:
    return math.factorial(counts.sum()) // math.prod(map(math.factorial, counts))


def _simplex_mean(powers: Any) -> Fraction:
    """The mean of a monomial over the simplex."""
    t = len(powers) - 1
    return Fraction(1, _orderings(powers) * math.comb(powers.sum() + t, t))


def _two_classes(U: Any, A: list[Any], draws: list[int]) -> Fraction:
    """Sum over the ways to put m observations, with b of each value, in the first class.

    A term integrates to a function of m times the product of b! (B - b)! over the values,
    where B is the value's total. So the values of one variable that is drawn once need no
    indeterminates: each slice of the table along it takes its factor before the slices are
    multiplied.
    """
    n = int(U.sum())
    totals = [U @ a for a in A]
    single = sorted(
        (i for i, s in enumerate(draws) if s == 1), key=lambda i: np.log1p(totals[i]).sum()
    )
    sliced = single.pop() if single else None
    kept = [i for i in range(len(A)) if i != sliced]
    powers, to_size, to_values = _coordinates(U, A, draws, kept, single[0] if single else None)
    _check_size(U, powers, bits=n * (1 if sliced is None else 2.5))

    ring = fmpz_mpoly_ctx.get(("x", powers.shape[1]), "lex")
    factors = [
        (1 + ring.term(exp_vec=tuple(row))) ** u
        for row, u in zip(powers.tolist(), U.tolist(), strict=True)
    ]
    if sliced is not None:
        slices = []
        for inside, total in zip(A[sliced].T, totals[sliced], strict=True):
            part = reduce(mul, (factors[v] for v in np.flatnonzero(inside)), ring.constant(1))
            monomials = part.monoms()
            weight = _split_weights(total)[np.array(monomials, dtype=np.int64) @ to_size]
            slices.append(
                ring.from_dict(dict(zip(monomials, weight * part.coeffs(), strict=True)))
            )
        factors = slices
    product = reduce(mul, progress(sorted(factors, key=len), "Expanding"))

    exponents = np.array(product.monoms(), dtype=np.int64)
    # Swapping the classes pairs m with n - m, so half of the terms are enough.
    half = 2 * (exponents @ to_size) <= n
    exponents, terms = exponents[half], np.array(product.coeffs(), dtype=object)[half]
    for total, form in to_values:
        terms *= _split_weights(total)[exponents @ form]
    by_size = np.full(n // 2 + 1, fmpz(0))
    np.add.at(by_size, exponents @ to_size, terms)

    # What is left of the integrals: B!/lcm for each value, and the factors that depend on m.
    Z = Fraction(0)
    for m, term in enumerate(by_size):
        ways = (n + 1) * math.comb(n, m)
        for s, total in zip(draws, totals, strict=True):
            t = len(total) - 1
            ways *= math.comb(s * m + t, t) * math.comb(s * (n - m) + t, t)
        shared = math.prod(math.comb(s * n, s * m) for s in draws)
        Z += Fraction(int(term) * shared * (1 if 2 * m == n else 2), ways)
    for total in totals:
        Z /= _orderings(total) * math.prod(int(_split_weights(B)[0]) for B in total)
    return Z


def _coordinates(
    U: Any, A: list[Any], draws: list[int], kept: list[int], lead: int | None
) -> tuple[Any, Any, list[tuple[int, Any]]]:
    """Few exponents, of small range, that determine m and each kept value's count b.

    Returns each cell's exponents, the linear form that gives m, and each value's (B, form).
    A variable's commonest value is implied by m; ``lead`` keeps all its values and implies m.
    """
    columns = [np.ones_like(U)] if lead is None else []
    places: dict[int, dict[int, int]] = {}
    for i in kept:
        values = np.argsort(U @ A[i])[: None if i == lead else -1]
        places[i] = {j: len(columns) + place for place, j in enumerate(values)}
        columns += [A[i][:, j] for j in values]
    unit = np.eye(len(columns), dtype=np.int64)
    to_size = unit[0] if lead is None else unit[list(places[lead].values())].sum(axis=0)
    to_values = []
    for i in kept:
        implied = draws[i] * to_size - unit[list(places[i].values())].sum(axis=0)
        for j, total in enumerate(U @ A[i]):
            to_values.append((total, unit[places[i][j]] if j in places[i] else implied))
    return np.column_stack(columns), to_size, to_values


def _check_size(U: Any, powers: Any, bits: float) -> None:
    terms = min(math.prod((U + 1).tolist()), math.prod((U @ powers + 1).tolist()))
    if terms > min(MOST_EXPONENTS / powers.shape[1], MOST_BITS / bits):
        raise ValueError(
            f"counts is too large for an exact integral (up to 10^{math.log10(terms):.1f} "
            f"terms of {bits:.0f} bits): merge cells, or estimate it with log_evidence"
        )


@lru_cache(maxsize=32)
def _split_weights(total: int) -> Any:
    """The least whole numbers in proportion to b! (total - b)!, for b from 0 to total."""
    total = int(total)
    weights = [fmpz(math.lcm(*range(1, total + 2)) // (total + 1))]
    for b in range(total):
        weights.append(weights[-1] * (b + 1) // (total - b))
    return np.array(weights, dtype=object)
