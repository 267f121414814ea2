"""Rewriting that keeps the coordinates, and the ideal's size up to constant factors."""

import itertools
from contextlib import suppress

from .budget import TooHard, spend
from .germ import Germ
from .polynomial import Poly, echelon, linked, product

# Generators, and entries of their matrix, beyond which combining them costs more than it gains.
_MOST_TO_COMBINE, _MOST_ENTRIES = 300, 100_000
_UNITS = "dropping factors that do not vanish here"
_SIGNS = "making separate generators of terms that cannot cancel"
_COMBINING = "subtracting multiples of one generator from another"


def tidy(germ: Germ) -> tuple[Germ, list[str]]:
    """The germ in its simplest form, and what was done to reach it."""
    notes: list[str] = []
    while True:
        germ = _factored(germ, notes)
        if (simpler := _uncancelled(germ)) is not None:
            notes.append(_SIGNS)
        elif (simpler := _combined(germ)) is not None:
            notes.append(_COMBINING)
        elif (simpler := _set_aside(germ)) is germ:
            return germ, list(dict.fromkeys(notes))
        germ = simpler


def _factored(germ: Germ, notes: list[str]) -> Germ:
    """Drop units, and take out of the generators the factors that they share."""

    def vanishing(poly: Poly) -> dict[Poly, int]:
        if germ.is_unit(poly):
            kept = {}
        else:
            kept = {f: power for f, power in poly.factorisation[0] if not germ.is_unit(f)}
        if poly.variables and (not kept or len(kept) < len(poly.factors)):
            notes.append(_UNITS)
        return kept

    def rebuilt(poly: Poly, parts: dict[Poly, int]) -> Poly:
        new = product((f**power for f, power in parts.items()), germ.one.constant(1))
        new.factorisation = list(parts.items()), poly.factorisation[1]
        return new

    generators = [g for g in germ.generators if g]
    if not generators or not all(f for f, _ in germ.factors):
        return germ.but(generators=(), factors=(), common=(0,) * len(germ.common))
    if any(map(germ.is_unit, generators)):
        generators = [next(filter(germ.is_unit, generators))]
    parts = [vanishing(g) for g in generators]
    shared = {f: power for f in parts[0] if (power := min(p.get(f, 0) for p in parts))}
    parts = [
        {f: k - shared.get(f, 0) for f, k in p.items() if k > shared.get(f, 0)} for p in parts
    ]
    for factor, power in germ.factors:
        for f, k in vanishing(factor).items():
            shared[f] = shared.get(f, 0) + k * power
    common = list(germ.common)
    for f in [f for f in shared if f.is_variable and f.variables <= germ.small]:
        common[min(f.variables)] += shared.pop(f)
    left = tuple(dict.fromkeys(map(rebuilt, generators, parts))) if all(parts) else (germ.one,)
    return germ.but(generators=left, factors=tuple(shared.items()), common=tuple(common))


def _uncancelled(germ: Germ) -> Germ | None:
    """|m_1 + m_2| = |m_1| + |m_2| for terms of one sign, so they generate the same size."""

    def splits(poly: Poly) -> bool:
        return len(poly) > 1 and germ.has_one_sign(poly)

    def monomials(poly: Poly, power: int = 1) -> list[Poly]:
        return [poly.monomial(row * power) for row in poly.exponents]

    if any(map(splits, germ.generators)):
        lists = (monomials(g) if splits(g) else [g] for g in germ.generators)
        return germ.but(generators=tuple(itertools.chain(*lists)))
    if all(len(g) == 1 for g in germ.generators):
        for factor, power in germ.factors:
            if splits(factor) and len(factor) * len(germ.generators) <= _MOST_TO_COMBINE:
                return germ.but(
                    generators=tuple(
                        m * g for m in monomials(factor, power) for g in germ.generators
                    ),
                    factors=tuple(pair for pair in germ.factors if pair[0] is not factor),
                )
    return None


def _combined(germ: Germ) -> Germ | None:
    """Other generators of the same ideal, with fewer terms in all."""
    generators = list(germ.generators)
    if len(generators) < 2 or len(generators) > _MOST_TO_COMBINE:
        return None
    spend(len(generators) ** 2)
    for i, j in itertools.permutations(range(len(generators)), 2):
        g, divisor = generators[i], generators[j]
        if g and divisor and divisor.variables <= g.variables and divisor.degree <= g.degree:
            with suppress(TooHard):
                remainder = germ.reduced(g % divisor)
                if len(remainder) < len(g) and remainder.variables <= g.variables:
                    generators[i] = remainder
    best = min(generators, _reduced_basis(list(filter(None, generators))), key=term_count)
    if term_count(best) < term_count(germ.generators):
        return germ.but(generators=tuple(filter(None, best)))
    return None


def _reduced_basis(polys: list[Poly]) -> list[Poly]:
    """The echelon form of their span, with pivots on the lowest terms, if it can differ."""
    rows = [
        dict(zip(map(tuple, p.exponents.tolist()), p.raw.coeffs(), strict=True)) for p in polys
    ]
    monomials = sorted(set().union(*rows), key=lambda row: (sum(row), row))
    spend(40 + term_count(polys) * len(monomials[0]) / 10)
    if len(monomials) == term_count(polys) or len(polys) * len(monomials) > _MOST_ENTRIES:
        return polys
    return [Poly(polys[0].raw.context().from_dict(row)) for row in echelon(rows, monomials)]


def term_count(polys: list[Poly] | tuple[Poly, ...]) -> int:
    return sum(map(len, polys))


def _set_aside(germ: Germ) -> Germ:
    """Move to ``done`` the monomial generators that have no variable in the rest."""
    if germ.factors or not germ.variables:
        return germ
    monomials, rest = germ.monomials_and_others
    busy = linked(frozenset().union(*(g.variables for g in rest)), monomials)
    if not rest or not (free := [g for g in monomials if not g.variables & busy]):
        return germ
    rest = [*rest, *(g for g in monomials if g not in free)]
    moved = (tuple((g.exponents[0] + germ.common).tolist()) for g in free)
    return germ.but(generators=tuple(rest), done=(*germ.done, *moved))
