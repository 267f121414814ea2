"""Proven bounds on a germ's pair. Each is the pair of a monomial ideal."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from operator import attrgetter

import numpy as np

from .budget import spend
from .germ import Germ
from .polyhedron import UNKNOWN, Pair, minimal, newton_pair
from .polynomial import Ints, Poly, product
from .proof import Step

_MONOMIALS = "the monomial generators alone give that much"
_ORDER = "a polynomial of order k has tubes no larger than those of a k-th power"


def inner_support(germ: Germ) -> Ints:
    """Exponents that span the Newton polyhedron of ∏ factor^power · ⟨generators⟩."""
    width = len(germ.common)
    if not germ.generators:
        return np.zeros((0, width), dtype=np.int64)
    rows = minimal(np.vstack([germ.orders(g) for g in germ.generators]))
    for factor, power in germ.factors:
        support = power * germ.support(factor)
        spend(rows.size * len(support) / 10)
        rows = minimal((rows[:, None] + support).reshape(-1, width))
    return rows


def _pair_with(germ: Germ, inner: Ints, new: Sequence[Sequence[int]] = ()) -> Pair:
    """The pair of ⟨done⟩ + common · ⟨inner, new⟩; each of ``new`` has variables of its own."""
    width, extra = len(germ.common), sum(map(len, new))
    rows = np.zeros((len(inner) + len(new) + len(germ.done), width + extra), dtype=np.int64)
    rows[: len(inner), :width] = inner
    rows[: len(inner) + len(new), :width] += germ.common
    for k, exponents in enumerate(new, start=len(inner)):
        rows[k, width : width + len(exponents)] = exponents
        width += len(exponents)
    if germ.done:
        rows[-len(germ.done) :, : len(germ.common)] = germ.done
    return newton_pair(rows, [*germ.volumes, *[1] * extra])


def upper_bound(germ: Germ) -> Pair:
    """The pair of the ideal of all terms, which contains the germ's ideal."""
    return _pair_with(germ, inner_support(germ))


def is_monomial(germ: Germ) -> bool:
    return not germ.factors and not germ.monomials_and_others[1]


def _directions(germ: Germ) -> frozenset[int]:
    """The variables that may be integrated first: an amplitude on them must be bounded."""
    return frozenset(i for i in germ.small - germ.outside if germ.volumes[i] >= 1)


def smoothness_bound(germ: Germ, degree: int) -> Pair:
    """A lower bound for an ideal at the origin that uses only its terms below a degree."""
    jets = [
        sum((t for t in g.terms() if germ.order(t) < degree), germ.one.constant(0))
        for g in germ.generators
    ]
    new, _ = _model(germ, list(filter(None, jets)), _directions(germ))
    return _pair_with(germ, np.zeros((0, len(germ.common)), dtype=np.int64), new)


def first_bounds(germ: Germ) -> tuple[Pair, Pair, list[Step]]:
    """Bounds at the origin that cost nothing, for a search that ends before it has any."""
    degree = germ.order if germ.constants else attrgetter("order")
    order = min(map(degree, germ.generators)) + sum(k * degree(f) for f, k in germ.factors)
    volumes = [germ.volumes[i] for i in germ.small]
    lower = Pair(Fraction(min(1, *volumes), order), -1 if min(volumes) >= 1 else -len(volumes))
    upper = Pair(Fraction(sum(volumes), order), -1)
    if germ.constants:  # a coefficient of the lowest terms might be zero in disguise
        lower = UNKNOWN
    text = "From its order of vanishing alone, {} lies between {} and {}."
    return lower, upper, [Step(text, (germ, lower, upper))]


def lower_bound(germ: Germ) -> tuple[Pair, str]:
    """A pair that no point of the base falls below, and the reason."""
    nothing = np.zeros((0, len(germ.common)), dtype=np.int64)
    free = _directions(germ)
    if germ.factors:
        if multiplicity := _root_multiplicity(germ):
            roots = (
                "simple roots"
                if multiplicity == 1
                else f"roots of order {multiplicity} at most"
            )
            return _pair_with(
                germ, nothing, [[multiplicity]]
            ), f"on the divisor the rest has {roots}"
        orders = [power * _order(germ, [factor], free) for factor, power in germ.factors]
        orders.append(_order(germ, germ.generators, free))
        if min(orders) < 0:
            return _pair_with(germ, nothing), _MONOMIALS
        if len(germ.polys) == 1 and germ.generators == (germ.one,):
            [(factor, power)] = germ.factors
            [model], reason = _model(germ, [factor], free)
            return _pair_with(germ, nothing, [[power * k for k in model]]), reason
        return _pair_with(germ, nothing, [[sum(orders)]]), _ORDER
    monomials, others = germ.monomials_and_others
    new, reason = _model(germ, others, free.difference(*(g.variables for g in monomials)))
    return _pair_with(
        germ, np.vstack([nothing, *(g.exponents for g in monomials)]), new
    ), reason


def _root_multiplicity(germ: Germ) -> int:
    """A bound on the order of the factors' product if its base has one variable, else 0."""
    values = [(germ.on_base(factor), power) for factor, power in germ.factors]
    variables = frozenset().union(*(value.variables for value, _ in values))
    if len(variables := variables - germ.frozen) != 1 or germ.roots:
        return 0
    whole = product((value**power for value, power in values), germ.one)
    if germ.generators != (germ.one,) or not whole:
        return 0
    spend(20 + whole.degree**2 / 10)
    pieces, [i] = whole.raw.factor_squarefree()[1], variables
    if whole.variables & germ.frozen:
        # At the constants' true values, roots that differ as formulas must stay apart.
        simple = product((Poly(piece) for piece, _ in pieces), germ.one)
        if not germ.is_unit(simple.resultant(simple.derivative(i), i)):
            return 0
    return max(int(k) for piece, k in pieces if piece.degrees()[i])


def _model(
    germ: Germ, polys: Sequence[Poly], directions: frozenset[int]
) -> tuple[list[list[int]], str]:
    """Monomials with tubes at least as large as those of ``polys`` along ``directions``."""
    if rank := len(pivots(germ, polys, directions)):
        return [[1]] * rank, "polynomials with independent gradients are coordinates"
    order = _order(germ, polys, directions)
    for poly in polys if order == 2 else ():
        gradient = [poly.derivative(i) for i in sorted(poly.variables & directions)]
        if (rank := len(pivots(germ, gradient, directions))) > 1:
            reason = f"a Hessian of rank {rank} or more makes tubes thin (Morse's lemma)"
            return [[1, 1] if rank == 2 else [1]], reason
    return ([[order]], _ORDER) if order >= 0 else ([], _MONOMIALS)


def _order(germ: Germ, polys: Iterable[Poly], directions: frozenset[int]) -> int:
    """The least degree of a term in ``directions`` alone whose coefficient is a unit, or -1."""
    others = sorted(germ.small - directions)
    found = []
    for poly in polys:
        orders = germ.orders(poly)
        rows = minimal(orders[~orders[:, others].any(axis=1)])
        units = (row for row in rows if germ.is_unit(germ.coefficient(poly, row)))
        if (row := next(units, None)) is not None:
            found.append(int(row.sum()))
    return min(found, default=-1)


def pivots(germ: Germ, polys: Sequence[Poly], directions: frozenset[int]) -> dict[int, int]:
    """Positions in ``polys``, and variables, whose Jacobian minor is a unit."""
    rows = {
        k: {i: slope for i, slope in germ.slopes(poly).items() if i in directions}
        for k, poly in enumerate(polys)
    }
    found: dict[int, int] = {}
    zero = germ.one.constant(0)
    while True:
        units = ((k, i) for k, row in rows.items() for i in row if germ.is_unit(row[i]))
        if (place := next(units, None)) is None:
            return found
        chosen, column = place
        found[chosen], pivot = column, rows.pop(chosen)
        for k, row in rows.items():
            if column in row:
                if pivot[column].variables:
                    scale, multiple = pivot[column], row[column]
                else:
                    scale, multiple = germ.one, row[column] / pivot[column]
                entries = (
                    (i, row.get(i, zero) * scale - pivot.get(i, zero) * multiple)
                    for i in sorted(row.keys() | pivot.keys())
                )
                rows[k] = {i: entry for i, entry in entries if entry}
