"""The problem that the search passes down: an ideal near every point of a base set."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import flint
import numpy as np

from .budget import TooHard, spend
from .polyhedron import minimal
from .polynomial import Ints, Poly
from .real_points import may_have_root

Exponents = tuple[int, ...]
SPARE_VARIABLES = 2
PRECISION = 256


class Root(NamedTuple):
    """A spare variable standing for a simple real root of ``relation``."""

    symbol: int
    relation: Poly
    replaced: int
    before: Germ


@dataclass(frozen=True, eq=False)
class Germ:
    """The ideal ⟨done⟩ + common · ∏ factor^power · ⟨generators⟩, with its measure.

    ``done`` and ``common`` are monomials in the ``small`` variables. The other variables are
    parameters. The base is the set of real points at which the small variables vanish and
    the parameters meet the conditions ``zero``, ``nonzero`` and ``positive``. The germ's pair
    is the least local pair over the base, for the amplitude ∏|x|^(volumes - 1) on the region
    where the variables in ``half`` are non-negative.

    ``constants`` pins some parameters to irrational numbers, known by enclosures. ``trail``, if
    it is kept, lists the substitutions (variable, top, bottom) that lead back to the start.
    """

    one: Poly
    generators: tuple[Poly, ...]
    factors: tuple[tuple[Poly, int], ...]
    common: Exponents
    volumes: tuple[Any, ...]
    small: frozenset[int]
    half: frozenset[int] = frozenset()
    done: tuple[Exponents, ...] = ()
    zero: tuple[Poly, ...] = ()
    nonzero: tuple[Poly, ...] = ()
    positive: tuple[Poly, ...] = ()
    roots: tuple[Root, ...] = ()
    constants: Mapping[int, Any] = field(default_factory=dict)
    trail: tuple[tuple[int, Poly, Poly | None], ...] | None = None

    def but(self, **changes: Any) -> Germ:
        return replace(self, **changes)

    @cached_property
    def polys(self) -> list[Poly]:
        return [p for p in (*(f for f, _ in self.factors), *self.generators) if p.variables]

    @cached_property
    def variables(self) -> frozenset[int]:
        return frozenset().union(*(poly.variables for poly in self.polys))

    @cached_property
    def outside(self) -> frozenset[int]:
        """The variables of the monomials that have been set aside."""
        return frozenset(i for row in (self.common, *self.done) for i, e in enumerate(row) if e)

    @cached_property
    def marked(self) -> frozenset[int]:
        """The small variables whose hyperplanes a change of coordinates must keep."""
        return self.outside | self.half | {i for i, v in enumerate(self.volumes) if v != 1}

    @cached_property
    def frozen(self) -> frozenset[int]:
        """Constants, and the parameters on which a root depends: coefficients only."""
        return frozenset(self.constants).union(*(r.relation.variables for r in self.roots))

    @cached_property
    def _is_small(self) -> Ints:
        return np.array([i in self.small for i in range(len(self.common))], dtype=np.int64)

    @cached_property
    def monomials_and_others(self) -> tuple[list[Poly], list[Poly]]:
        """The generators that are monomials in the small variables, and the rest."""
        groups: tuple[list[Poly], list[Poly]] = [], []
        for g in self.generators:
            groups[len(g) > 1 or not g.variables <= self.small].append(g)
        return groups

    def orders(self, poly: Poly) -> Ints:
        """The exponents of each term, with those of parameters set to zero."""
        return poly.exponents * self._is_small

    def order(self, poly: Poly) -> int:
        """The least degree of a term in the small variables."""
        return int(self.orders(poly).sum(axis=1).min())

    def support(self, poly: Poly) -> Ints:
        return minimal(self.orders(poly))

    def reduced(self, poly: Poly) -> Poly:
        for root in reversed(self.roots):
            poly = poly % root.relation
        return poly

    def on_base(self, poly: Poly) -> Poly:
        return self.reduced(poly.at_zero(self.small))

    def coefficient(self, poly: Poly, orders: Ints) -> Poly:
        """The polynomial in the parameters that multiplies one small monomial."""
        return self.on_base(divmod(poly, poly.monomial(orders))[0])

    def has_one_sign(self, poly: Poly) -> bool:
        """Whether all terms visibly have the same sign, so that none can cancel another."""
        odd = np.flatnonzero(((poly.exponents - poly.exponents[0]) % 2).any(axis=0))
        signed = self.half.union(
            *(p.variables for p in self.positive if p.is_variable and p.lead > 0)
        )
        return signed.issuperset(odd.tolist()) and len({c > 0 for c in poly.raw.coeffs()}) == 1

    def doubtful_factors(self, value: Poly) -> list[Poly]:
        """The factors of a polynomial in the parameters that may vanish on the base."""
        return [factor for factor in value.factors if not self._never_zero(factor)]

    def enclosure(self, poly: Poly) -> Any:
        """An interval that holds the value of a polynomial in the constants."""
        spend(20 * len(poly))
        with flint.ctx.workprec(PRECISION):
            return sum(
                flint.arb(c)
                * math.prod(self.constants[i] ** int(row[i]) for i in poly.variables)
                for row, c in poly.raw.terms()
            ) + flint.arb(0)

    def _never_zero(self, factor: Poly) -> bool:
        if factor.variables <= self.constants.keys():
            if self.enclosure(factor).contains(0):
                raise TooHard
            return True
        if factor in self.nonzero:
            return True
        if len(factor) > 1 and len(factor.variables) == 1 and not may_have_root(factor):
            return True
        return (
            len(factor) > 1
            and self.has_one_sign(factor)
            and any(all(v in self.nonzero for v in term.factors) for term in factor.terms())
        )

    def is_unit(self, poly: Poly) -> bool:
        """Whether ``poly`` is known to vanish nowhere on the base."""
        value = self.on_base(poly)
        return bool(value) and not self.doubtful_factors(value)

    def slopes(self, poly: Poly) -> dict[int, Poly]:
        """The coefficients of the terms that are linear in the small variables."""
        orders = self.orders(poly)
        linear = np.flatnonzero(orders[orders.sum(axis=1) == 1].any(axis=0)).tolist()
        return {i: self.on_base(poly.derivative(i)) for i in linear}

    def mapped(self, change: Callable[[Poly], Poly]) -> Germ:
        """Apply ``change`` to the factors and generators."""
        return self.but(
            generators=tuple(self.reduced(change(g)) for g in self.generators),
            factors=tuple((self.reduced(change(f)), power) for f, power in self.factors),
        )

    def replacing(self, new: dict[Poly, Poly]) -> Germ:
        return self.mapped(lambda poly: new.get(poly, poly))

    def substituted(self, index: int, top: Poly, bottom: Poly | None = None) -> Germ:
        """Change coordinates by putting top/bottom for a variable; bottom must be a unit."""
        germ = self.mapped(lambda poly: poly.substitute(index, top, bottom))
        germ = germ.after([(index, top, bottom)])

        def condition(poly: Poly) -> Poly:
            value = poly.substitute(index, top, bottom)
            if bottom is not None and poly.degrees[index] % 2:
                value = value * bottom  # an even power of the denominator keeps the sign
            return self.on_base(value)

        germ = germ.but(
            zero=tuple(map(condition, self.zero)),
            positive=tuple(map(condition, self.positive)),
            nonzero=(),
        )
        return germ.where_nonzero(map(condition, self.nonzero))

    def after(self, changes: Iterable[tuple[int, Poly, Poly | None]]) -> Germ:
        return self if self.trail is None else self.but(trail=(*self.trail, *changes))

    def straightened(self, poly: Poly, index: int) -> Germ:
        """Make ``poly``, which is linear in the variable with a unit slope, that variable."""
        rest, slope = poly.in_powers(index)
        return self.substituted(index, *quotient(poly.variable(index) - rest, slope))

    def where_zero(self, values: Iterable[Poly]) -> Germ:
        return self.but(zero=(*self.zero, *values))

    def where_nonzero(self, values: Iterable[Poly]) -> Germ:
        values = list(values)
        if not all(values):
            return self.where_zero([self.one])
        factors = (factor for value in values for factor in value.factors)
        return self.but(nonzero=tuple(dict.fromkeys((*self.nonzero, *factors))))


def quotient(top: Poly, bottom: Poly) -> tuple[Poly, Poly | None]:
    """top/bottom, with no denominator if it is a constant."""
    return (top, bottom) if bottom.variables else (top.scaled(1 / bottom.lead), None)
