"""Whether strict inequalities, and at most one equation, have a real solution.

This is cylindrical algebraic decomposition with open cells only, as in McCallum's "Solving
polynomial strict inequalities using cylindrical algebraic decomposition". A few random lines
are tried first.
"""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import flint

from .budget import TooHard, spend
from .polynomial import Poly, linked

Point = dict[int, Any]


def has_point(positive: Sequence[Poly], equation: Poly | None = None) -> bool | None:
    """Whether all of ``positive`` are so at a smooth real zero of the irreducible equation.

    None means that it would cost too much to find out.
    """
    polys = [*positive, *([equation] if equation else [])]
    own = linked(polys[-1].variables, polys) if polys else frozenset()
    if own and (rest := [p for p in positive if not p.variables & own]):
        answers = has_point(rest), has_point([p for p in positive if p not in rest], equation)
        return False if False in answers else answers[0] and answers[1]
    order = sorted(
        {i for poly in polys for i in poly.variables},
        key=lambda i: (bool(equation and i in equation.variables), -_degree(polys, i)),
    )
    if not order:
        return all(poly.lead > 0 for poly in positive)
    *first, last = order
    draw = random.Random(0)
    guesses = (
        {i: flint.fmpq(draw.randint(-30, 30), draw.randint(1, 15)) for i in first}
        for _ in range(6 if first else 0)
    )
    try:
        for point in itertools.chain(guesses, _cells_below(polys, order)):
            if _line_has_point(positive, equation, point, last):
                return True
    except TooHard:
        return None
    return False


def may_have_root(poly: Poly) -> bool:
    """False only if this polynomial in one variable has no real root."""
    [index] = poly.variables
    if poly.degree % 2 or poly.degree > 40:  # isolating more roots would be slow
        return True
    return len(_between_roots(_on_line(poly, {}, index))) > 1


def _degree(polys: Iterable[Poly], index: int) -> int:
    return max(poly.degrees[index] for poly in polys)


def _line_has_point(
    positive: Sequence[Poly], equation: Poly | None, point: Point, index: int
) -> bool:
    bounds = [_on_line(poly, point, index) for poly in positive]
    boundary = math.prod(bounds, start=flint.fmpq_poly(1))
    if equation is None:
        return any(all(bound(t) > 0 for bound in bounds) for t in _between_roots(boundary))
    curve = _on_line(equation, point, index)
    return curve.gcd(boundary).degree() == 0 and any(
        curve(s) * curve(t) < 0 and all(bound(s) > 0 for bound in bounds)
        for s, t in itertools.pairwise(_between_roots(boundary * curve))
    )


def _cells_below(polys: Sequence[Poly], order: Sequence[int]) -> Iterator[Point]:
    """A point in each open cell over which the real roots in the last variable never meet."""
    *first, last = order
    if not first:
        yield {}
        return
    if not all(poly.factorisation[1] for poly in polys):
        raise TooHard
    factors = list(dict.fromkeys(factor for poly in polys for factor in poly.factors))
    moving = [factor for factor in factors if last in factor.variables]
    shadow = [factor for factor in factors if last not in factor.variables]
    # The resultant with the derivative is the discriminant times the leading coefficient.
    shadow += [f.resultant(f.derivative(last), last) for f in moving]
    shadow += [f.resultant(g, last) for f, g in itertools.combinations(moving, 2)]
    shadow = list(dict.fromkeys(factor for poly in shadow for factor in poly.factors))
    for point in _cells_below(shadow, first):
        walls = (_on_line(poly, point, first[-1]) for poly in shadow)
        for value in _between_roots(math.prod(walls, start=flint.fmpq_poly(1))):
            yield {**point, first[-1]: value}


def _on_line(poly: Poly, point: Point, index: int) -> Any:
    return flint.fmpq_poly([c.lead for c in poly.at(point).in_powers(index)])


def _between_roots(poly: Any) -> list[Any]:
    """A rational number in each interval that the real roots leave."""
    if poly.degree() < 1:
        return [flint.fmpq(0)]
    spend(60 + poly.degree() ** 2 * (20 + poly.degree() + poly.numer().height_bits() / 10))
    simple = (poly // poly.gcd(poly.derivative())).numer()
    # Arb's enclosures are disjoint, and a real root's has an imaginary part of exactly zero.
    balls = [root.real for root, _ in simple.complex_roots() if root.imag.is_zero()]
    spans = sorted(
        (b.mid().fmpq() - b.rad().fmpq(), b.mid().fmpq() + b.rad().fmpq()) for b in balls
    )
    if not spans:
        return [flint.fmpq(0)]
    inner = [_simple_between(a[1], b[0]) for a, b in itertools.pairwise(spans)]
    return [flint.fmpq(spans[0][0].floor() - 1), *inner, flint.fmpq(spans[-1][1].ceil() + 1)]


def _simple_between(low: Any, high: Any) -> Any:
    if low >= high:
        raise TooHard
    denominator = 1
    while (value := flint.fmpq((low * denominator).floor() + 1, denominator)) >= high:
        denominator *= 2
    return value
