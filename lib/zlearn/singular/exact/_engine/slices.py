"""Dropping the variables along which a flow carries the ideal to itself."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from .budget import spend
from .germ import Germ
from .polynomial import Poly
from .proof import Move, Names
from .tidy import term_count

# A monomial lists its variables, with repeats. A term also names its generator.
Monomial = tuple[int, ...]
Term = tuple[int, Monomial]
Vector = dict[Term, Any]
_FEWEST_VARIABLES = 6
_HIGHEST_DEGREE = 12


def sliced(germ: Germ) -> Move | None:
    """Set y to 0 if a field ∂/∂y + ..., with coefficients of degree 1, keeps the ideal."""
    if germ.factors or germ.roots or len(germ.variables) < _FEWEST_VARIABLES:
        return None
    if any(g.degree > _HIGHEST_DEGREE or _is_crowded(g) for g in germ.generators):
        return None  # the elimination would fill in
    tangent, dropped = _Tangent(germ), list[int]()
    patience = 3000 + 10 * term_count(germ.generators)  # the effort that failures may waste
    for y in sorted(germ.variables & germ.small - germ.marked):
        before = tangent.effort
        if any(tangent.absorbs(y, {y, *dropped}, mixing) for mixing in (False, True)):
            dropped.append(y)
        elif (patience := patience - (tangent.effort - before)) < 0:
            break
    if not dropped:
        return None
    return Move(
        germ.mapped(lambda poly: poly.at_zero(frozenset(dropped))),
        "Flows that keep the ideal carry every point nearby to where {} vanish.",
        (Names(tuple(dropped)),),
    )


def _is_crowded(poly: Poly) -> bool:
    return poly.degree - poly.order > 2 and len(poly) > 4 * len(poly.variables)


def _terms(poly: Poly) -> list[tuple[Monomial, Any]]:
    spend(5 * len(poly))
    indices = np.arange(len(poly.degrees))
    rows = (tuple(np.repeat(indices, row).tolist()) for row in poly.exponents)
    return list(zip(rows, poly.raw.coeffs(), strict=True))


class _Tangent:
    """The changes to the generators that come from moving a variable, or from the ideal."""

    def __init__(self, germ: Germ) -> None:
        self.small, self.generators = germ.small, list(map(_terms, germ.generators))
        self.effort = 0
        self.fields: dict[int, Vector] = defaultdict(dict)
        self.fields_with: dict[Term, list[int]] = defaultdict(list)
        self.generators_with: dict[Monomial, list[int]] = defaultdict(list)
        for r, terms in enumerate(self.generators):
            for monomial, c in terms:
                spend(2 * len(monomial))
                self.generators_with[monomial].append(r)
                for j in set(monomial) - germ.frozen:
                    # A marked variable may only be rescaled, by x ∂/∂x.
                    term = r, monomial if j in germ.marked else _without(monomial, j)
                    self.fields[j][term] = c * monomial.count(j)
                    self.fields_with[term].append(j)

    def _reaching(self, term: Term, held: set[int], mixing: bool) -> Iterator[tuple[Any, ...]]:
        """The changes that contain a term. None moves a ``held`` variable on the base."""
        r, monomial = term
        for factor in [(), *((i,) for i in dict.fromkeys(monomial))]:
            rest = _without(monomial, *factor) if factor else monomial
            for j in self.fields_with.get((r, rest), ()):
                if j not in held or self.small.intersection(factor):
                    yield factor, j, None
            for s in self.generators_with.get(rest, ()) if mixing else ():
                yield factor, s, r

    def _change(self, factor: Monomial, source: int, r: int | None) -> Vector:
        if r is None:
            terms = [(s, m, c) for (s, m), c in self.fields[source].items()]
        else:
            terms = [(r, m, c) for m, c in self.generators[source]]
        spend(3 + len(terms))
        return {(s, tuple(sorted(m + factor))): c for s, m, c in terms}

    def absorbs(self, y: int, held: set[int], mixing: bool) -> bool:
        """Whether the other changes can undo that of moving y: sparse Gaussian elimination.

        With ``mixing``, multiples of the generators count too.
        """
        left, used = dict(self.fields[y]), set[Hashable]()
        # A variable with a slope is better solved for.
        if not all(term[1] and any(self._reaching(term, held, mixing)) for term in left):
            return False
        basis: dict[Term, Vector] = {}
        visited, waiting = set[Term](), deque[Term]()
        limit = self.effort + 1500 + 20 * len(left)  # giving up only forgoes a shortcut
        while left and self.effort < limit:
            # What is left first, and then the terms that its helpers brought in.
            if (term := next((t for t in left if t not in visited), None)) is None:
                if not waiting:
                    break
                if (term := waiting.popleft()) in visited:
                    continue
            visited.add(term)
            spend(8 + len(left) / 8)
            for key in [k for k in self._reaching(term, held, mixing) if k not in used]:
                used.add(key)
                change = self._change(*key)
                for pivot, row in basis.items():
                    _eliminate(change, pivot, row)
                if change:
                    pivot = term if term in change else next(iter(change))
                    basis[pivot] = change
                    _eliminate(left, pivot, change)
                    waiting += change
                self.effort += 1 + len(change)
                spend(len(basis) / 6)
        return not left


def _without(monomial: Monomial, variable: int) -> Monomial:
    k = monomial.index(variable)
    return monomial[:k] + monomial[k + 1 :]


def _eliminate(vector: Vector, pivot: Term, row: Vector) -> None:
    if pivot in vector:
        spend(2 + len(row))
        ratio = vector[pivot] / row[pivot]
        for term, c in row.items():
            if value := vector.get(term, 0) - ratio * c:
                vector[term] = value
            else:
                del vector[term]
