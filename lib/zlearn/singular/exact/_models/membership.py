"""Ideal membership, by as much of Buchberger's (1965) algorithm as is needed.

Pairs are taken by degree, and only a little past that of the polynomial in question. So the
Gröbner basis is partial: it can prove membership, but never the opposite.
"""

import heapq
from collections.abc import Iterable
from typing import Any

import flint

from .._engine.budget import spend
from .._engine.polynomial import Poly

_EXTRA_DEGREES = 2


class Ideal:
    def __init__(self, one: Poly, generators: Iterable[Poly] = ()) -> None:
        self._ring = flint.fmpz_mpoly_ctx.get(("x", len(one.degrees)), "degrevlex")
        self._basis: list[Any] = []
        self._divisors = flint.fmpz_mpoly_vec([], self._ring)
        self._pairs: list[tuple[int, int, int]] = []
        for generator in sorted(generators, key=lambda g: g.size):
            self.add(generator)

    def add(self, poly: Poly) -> None:
        self._extend(self._whole(poly))

    def contains(self, poly: Poly) -> bool:
        """True is a proof. False says only that no combination of low degree was found."""
        left = self._reduced(self._whole(poly))
        while left and self._pairs and self._pairs[0][0] <= poly.degree + _EXTRA_DEGREES:
            _, i, j = heapq.heappop(self._pairs)
            if self._extend(self._basis[i].spoly(self._basis[j])):
                left = self._reduced(left)
        return not left

    def _whole(self, poly: Poly) -> Any:
        spend(5 + 3 * len(poly))
        terms = poly.primitive().raw.terms() if poly else ()
        return self._ring.from_dict({row: c.p for row, c in terms})

    def _reduced(self, raw: Any) -> Any:
        if not raw or not self._basis:
            return raw
        words = 1 + raw.leading_coefficient().bit_length() / 200
        spend(10 + len(raw) * (len(self._basis) + len(raw)) * words / 10)
        return raw.reduction_primitive_part(self._divisors)

    def _extend(self, raw: Any) -> bool:
        if not (raw := self._reduced(raw)):
            return False
        lead = raw.monomial(0)
        spend(len(self._basis) * len(lead) + sum(map(len, self._basis)) / 20)
        for i, other in enumerate(self._basis):
            degree = int(sum(map(max, lead, other.monomial(0))))
            if degree < raw.total_degree() + other.total_degree():
                heapq.heappush(self._pairs, (degree, i, len(self._basis)))
        self._basis.append(raw)
        self._divisors = flint.fmpz_mpoly_vec(self._basis, self._ring)
        return True
