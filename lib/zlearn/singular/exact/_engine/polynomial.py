"""Immutable rational polynomials on FLINT, whose every operation is charged to the budget.

The numbers in a charge are rough running times, in microseconds. They decide when a search
gives up, but never what it proves.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import flint
import numpy as np
from numpy.typing import NDArray

from .budget import TooHard, affordable, spend

Ints = NDArray[np.int64]
_LARGEST_DEGREE = 10**6
# Above this degree in every variable, FLINT can take exponential time: try x^100 + y^100 - 1.
_SAFE_TO_FACTOR = 16


class Poly:
    """A polynomial whose variables are known by their positions."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw
        self._derived: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.raw)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.raw == other.raw

    def __hash__(self) -> int:
        return hash((len(self), self.degrees, int(self.lead.p % 1000003)))

    def variable(self, index: int) -> Poly:
        return _variable(self.raw.context(), index)

    def constant(self, value: Any) -> Poly:
        return Poly(self.raw.context().constant(value))

    def monomial(self, exponents: Iterable[Any], coefficient: Any = 1) -> Poly:
        spend(5)
        return Poly(self.raw.context().from_dict({tuple(map(int, exponents)): coefficient}))

    @cached_property
    def degrees(self) -> tuple[int, ...]:
        width = self.raw.context().nvars()
        if self.degree <= 0:
            return (self.degree,) * width
        spend(4 + width / 4)
        degrees = tuple(map(int, self.raw.degrees()))
        if max(degrees) > _LARGEST_DEGREE:
            raise TooHard
        return degrees

    @cached_property
    def variables(self) -> frozenset[int]:
        return frozenset(itertools.compress(itertools.count(), self.degrees if self else ()))

    @cached_property
    def exponents(self) -> Ints:
        """One row for each term."""
        width = len(self.degrees)
        spend(8 + len(self) * width / 8)
        return np.array(self.raw.monoms(), dtype=np.int64).reshape(-1, width)

    @property
    def degree(self) -> int:
        return int(self.raw.total_degree())

    @property
    def order(self) -> int:
        """The least degree of a term."""
        return int(sum(self.raw.monomial(len(self) - 1)))

    @property
    def lead(self) -> Any:
        return self.raw.leading_coefficient()

    @property
    def is_variable(self) -> bool:
        return len(self) == 1 and self.degree == 1

    def words(self) -> float:
        """Roughly, the machine words in one coefficient."""
        ends = (self.raw.coefficient(i) for i in (0, len(self) // 2, -1 % len(self)))
        return 1 + max(c.height_bits() for c in ends) / 64

    def __add__(self, other: Poly) -> Poly:
        spend(3 + (len(self) + len(other)) / 16)
        return Poly(self.raw + other.raw)

    def __sub__(self, other: Poly) -> Poly:
        spend(3 + (len(self) + len(other)) / 16)
        return Poly(self.raw - other.raw)

    def __neg__(self) -> Poly:
        return Poly(-self.raw)

    def __mul__(self, other: Poly) -> Poly:
        pairs = len(self) * len(other)
        if pairs > 200 or self.lead.height_bits() > 1000:
            pairs *= math.ceil(self.words() * other.words() / 2) if pairs else 0
        spend(4 + pairs / 10)
        return Poly(self.raw * other.raw)

    def __pow__(self, power: int) -> Poly:
        if power < 2:
            return self if power else self.constant(1)
        half = self ** (power // 2)
        return half * half * self if power % 2 else half * half

    def scaled(self, number: Any) -> Poly:
        spend(3)
        return Poly(self.raw * number)

    def primitive(self) -> Poly:
        """The multiple with coprime whole coefficients and a positive lead, as FLINT has it."""
        spend(len(self))
        numbers = self.raw.coeffs()
        top, bottom = (
            math.lcm(*(int(c.q) for c in numbers)),
            math.gcd(*(int(c.p) for c in numbers)),
        )
        scale = flint.fmpq(top if self.lead > 0 else -top, bottom)
        return self if scale == 1 else self.scaled(scale)

    def __truediv__(self, divisor: Poly) -> Poly:
        """The quotient by a known divisor."""
        spend(4 + len(self) * len(divisor) / 16)
        return Poly(self.raw / divisor.raw)

    def __divmod__(self, divisor: Poly) -> tuple[Poly, Poly]:
        """Division in the graded reverse lexicographic order."""
        spend(3 + len(self.degrees) / 8)
        top = divisor.raw.monomial(0)
        rounds = min(
            (d // int(e) for d, e in zip(self.degrees, top, strict=True) if e), default=1
        )
        if rounds <= 0 or not self:
            return self.constant(0), self
        width = len(self.variables | divisor.variables)
        sparse = len(self) * math.comb(min(rounds, 10**4) + len(divisor) - 1, len(divisor) - 1)
        terms = min(sparse, math.comb(self.degree + width, width), 10**9)
        spend(10 + len(self) / 16, at_worst=terms * min(len(divisor), 64) / 64)
        quotient, remainder = divmod(self.raw, divisor.raw)
        spend(len(quotient) * len(divisor) / 16)
        return Poly(quotient), Poly(remainder)

    def __mod__(self, divisor: Poly) -> Poly:
        return divmod(self, divisor)[1]

    def derivative(self, index: int) -> Poly:
        if index not in self._derived:
            spend(3 + len(self) / 16)
            self._derived[index] = Poly(self.raw.derivative(index))
        return self._derived[index]

    def at(self, values: dict[int, Any]) -> Poly:
        spend(5 + len(values) + len(self) * len(values) / 64)
        return Poly(self.raw.subs(values))

    def at_zero(self, indices: frozenset[int]) -> Poly:
        if not (present := indices & self.variables):
            return self
        if present not in self._derived:
            self._derived[present] = self.at(dict.fromkeys(present, 0))
        return self._derived[present]

    def terms(self) -> list[Poly]:
        return [self.monomial(e, c) for e, c in self.raw.terms()]

    @cached_property
    def forms(self) -> list[Poly]:
        """The homogeneous parts, from the highest degree to the lowest."""
        if self.degree == self.order:
            return [self]
        spend(10 + len(self))
        parts: dict[int, dict[Any, Any]] = {}
        for degree, (row, c) in zip(
            self.exponents.sum(axis=1).tolist(), self.raw.terms(), strict=True
        ):
            parts.setdefault(degree, {})[row] = c
        return [Poly(self.raw.context().from_dict(part)) for part in parts.values()]

    def in_powers(self, index: int) -> list[Poly]:
        """The coefficients of 1, x, x², ..., where x is variable ``index``."""
        if (key := (index,)) not in self._derived:
            spend((self.degrees[index] + 1) * (5 + len(self) / 12))
            rest, variable, coefficients = self.raw, self.raw.context().gen(index), []
            while rest:
                rest, coefficient = divmod(rest, variable)
                coefficients.append(Poly(coefficient))
            self._derived[key] = coefficients
        return self._derived[key]

    def substitute(self, index: int, top: Poly, bottom: Poly | None = None) -> Poly:
        """Put top/bottom for a variable x, and multiply by bottom to the degree in x."""
        if index not in self.variables:
            return self
        *lower, result = self.in_powers(index)
        scale = self.constant(1)
        for coefficient in reversed(lower):
            scale = scale if bottom is None else scale * bottom
            result = result * top + (coefficient if bottom is None else coefficient * scale)
        return result

    def under_monomials(self, images: Sequence[Poly]) -> Poly:
        """Put a monomial for every variable."""
        spend(10 + len(images) + len(self) * len(images) / 8)
        return Poly(self.raw.compose(*(image.raw for image in images)))

    def under_linear(self, images: Sequence[Poly]) -> Poly:
        """Put a linear form for every variable."""
        if not self.variables:
            return self
        width = len(frozenset().union(*(images[i].variables for i in self.variables)))
        dense = sum(math.comb(form.degree + width, width) for form in self.forms)
        words = self.words() + self.degree * max(images[i].words() - 1 for i in self.variables)
        spend(10 + min(dense, 10**9) * width * max(1, words / 3))
        return Poly(self.raw.compose(*(image.raw for image in images)))

    def gcd(self, other: Poly) -> Poly:
        spend(self._factoring_cost(1) + other._factoring_cost(1))
        return Poly(self.raw.gcd(other.raw))

    def resultant(self, other: Poly, index: int) -> Poly:
        m, n = self.degrees[index], other.degrees[index]
        width = len(self.variables | other.variables) - 1
        dense = math.comb(self.degree * other.degree + width, width)
        size = min(dense, len(self) ** min(n, 30) * len(other) ** min(m, 30), 10**9)
        spend(20 + size * (m + n) ** 2 * self.words() * max(1, size / 500))
        return Poly(self.raw.resultant(other.raw, index))

    @cached_property
    def factorisation(self) -> tuple[list[tuple[Poly, int]], bool]:
        """The non-constant factors with multiplicities, and whether all are irreducible."""
        if not self.variables:
            return [], True
        content = Poly(self.raw.term_content())
        factors = [(self.variable(i), content.degrees[i]) for i in sorted(content.variables)]
        if len(self) == 1:
            return factors, True
        rest, complete = self / content if factors else self, True
        if len(rest) < 200 and (rest.exponents.sum(axis=0) == 1).any():
            # It is m x + r for a monomial m, so a factor without x would be in the content.
            # In a hundred variables FLINT takes a millisecond to find that out.
            factor = rest.primitive()
            factor.factorisation = [(factor, 1)], True
            return [*factors, (factor, 1)], True
        pieces = [(rest, 1)]
        if max(rest.degrees) > _SAFE_TO_FACTOR:
            # This also splits off the factors that lack a variable.
            if not affordable(rest._factoring_cost(1)):
                return [*factors, (rest.scaled(1 / rest.lead), 1)], False
            pieces = [(Poly(f), int(power)) for f, power in rest.raw.factor_squarefree()[1]]
        found = []
        for piece, power in pieces:
            least = (
                min(piece.degrees[i] for i in piece.variables)
                if len(piece.variables) > 1
                else 1
            )
            if least <= _SAFE_TO_FACTOR and affordable(piece._factoring_cost(least)):
                for raw, k in piece.raw.factor()[1]:
                    factor = Poly(raw)
                    factor.factorisation = [(factor, 1)], True
                    found.append((factor, power * int(k)))
            else:
                found.append((piece.scaled(1 / piece.lead), power))
                complete = False
        return factors + sorted(found, key=lambda pair: pair[0].size), complete

    def _factoring_cost(self, least_degree: int) -> float:
        # Hensel lifting works on dense images in two variables.
        dense = max(self.degrees) ** 2 * (1 + least_degree**2 / 10) / 3
        return 30 + (len(self) * (2 + self.degree / 2) + dense) * self.words()

    @property
    def factors(self) -> list[Poly]:
        return [factor for factor, _ in self.factorisation[0]]

    @property
    def size(self) -> tuple[int, int]:
        """A sort key that puts simple polynomials first."""
        return self.degree, len(self)


@cache
def _variable(ring: Any, index: int) -> Poly:
    """Shared, so that what is known about a variable is worked out once."""
    variable = Poly(ring.gen(index))
    variable.factorisation = [(variable, 1)], True
    return variable


def echelon(rows: Sequence[Mapping[Any, Any]], columns: Sequence[Any]) -> list[dict[Any, Any]]:
    """The reduced basis of the span of sparse rational rows, with pivots in the order given."""
    entries = [row.get(key, 0) for row in rows for key in columns]
    # Minors are as long as the rows' coefficients together.
    words = sum(max((c.height_bits() for c in row.values()), default=0) for row in rows) / 64
    spend(40 + len(entries) * (1 + len(rows) / 10) / 2 * max(1, words / 4))
    reduced, rank = flint.fmpq_mat(len(rows), len(columns), entries).rref()
    basis = (zip(columns, row, strict=True) for row in reduced.tolist()[:rank])
    return [{key: c for key, c in row if c} for row in basis]


def linked(variables: frozenset[int], polys: Sequence[Poly]) -> frozenset[int]:
    """These variables, and those that a chain of the polynomials joins to them."""
    wider = variables.union(*(p.variables for p in polys if p.variables & variables))
    return variables if wider == variables else linked(wider, polys)


def product(polys: Iterable[Poly], one: Poly) -> Poly:
    return math.prod(polys, start=one)  # type: ignore[type-var,return-value]
