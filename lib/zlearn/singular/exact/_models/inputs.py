"""Finitely many generators for the fibre ideal ⟨f(x, w) - f(x, w*)⟩, over all inputs x.

The ideal is that of Lin (2011). Its generators are values, moments or derivatives of f in x.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sympy

from zlearn.singular._expressions import subexpressions

from .._engine.budget import Budget, TooHard, limited, spend
from .._engine.polynomial import Poly
from .analytic import Point
from .box import Box, pole_in
from .membership import Ideal
from .moments import Counts, moments, near_truth, regular_parts, terms_of
from .ranges import GAMMAS, Range, Ranges
from .reading import MOST_GENERATORS
from .series import (
    Reader,
    check_analytic,
    enclosure,
    is_arithmetic,
    is_known,
    is_regular,
    rational,
)

_SHORT_RANGE = 10  # so few values are quicker to list than to analyse
_MOST_TERMS = 3000  # of a further derivative; a longer one would only slow the search
_MOST_PLACES = 50  # at which a model of counts is evaluated, when all else has failed
_WORK_FOR_MOMENTS = 2_000_000


class Generators(NamedTuple):
    """Each is taken less its true value. Their ideals hold the fibre ideal between them.

    ``more`` may join ``inner``, which makes its ideal larger but the search harder.
    """

    inner: list[sympy.Expr]
    outer: list[sympy.Expr]
    reasons: list[str]
    more: Sequence[sympy.Expr] = ()


def generators(
    model: list[sympy.Expr], ranges: Ranges, truth: Point, box: Box | None, budget: Budget
) -> Generators:
    """Without ``box``, the ideals need only be right near the truth."""
    found = [
        _of_one(f, {x: span for x, span in ranges.items() if f.has(x)}, truth, box, budget)
        for f in model
    ]
    inner, outer, reasons, more = ([v for each in found for v in each[k]] for k in range(4))
    return Generators(inner, outer, list(dict.fromkeys(reasons)), more)


def _of_one(
    function: sympy.Expr, ranges: Ranges, truth: Point, box: Box | None, budget: Budget
) -> Generators:
    spend(100)
    if not ranges:
        return Generators([function], [function], [])
    inputs, listed = list(ranges), {x: span.values for x, span in ranges.items() if span.values}
    nodes = subexpressions([function])
    is_long = all(len(v) > _SHORT_RANGE and set(np.diff(v)) == {1} for v in listed.values())
    if is_long and all(is_known(node, GAMMAS) for node in nodes if listed):
        check_analytic("model", nodes, also=GAMMAS)
        # Each count is made to start from 0.
        firsts = {x: _first(span) for x, span in ranges.items() if span.whole}
        counts = {
            x: ranges[x].high - low if x in listed else math.inf for x, low in firsts.items()
        }
        moved = function.xreplace(
            {x: low + (-x if ranges[x].high == low else x) for x, low in firsts.items()}
        )
        at = _regular_point(subexpressions([moved]), ranges, truth, box)
        _check_smooth(nodes, inputs, bool(at or counts))
        best = Generators([], [w for w in truth if moved.has(w)] * (box is None), [])
        for found in _attempts(moved, inputs, truth, at, counts, box, budget):
            if found.inner == found.outer:
                return found
            best = (found if found.inner else best)._replace(outer=found.outer or best.outer)
        if not listed:
            if not (best.inner and best.outer):
                raise TooHard
            return best
    x, values = min(listed.items(), key=lambda item: len(item[1]))
    cases = [case for value in values if (case := function.xreplace({x: value})) != 0]
    if len(cases) > MOST_GENERATORS:
        raise TooHard
    return generators(cases, ranges, truth, box, budget)


def _first(span: Range) -> sympy.Expr:
    """Where a count starts. On all the integers, an analytic model is fixed by half of them."""
    return next(end for end in (span.low, span.high, sympy.S.Zero) if end.is_finite)


def _attempts(
    function: sympy.Expr,
    inputs: list[sympy.Symbol],
    truth: Point,
    at: Point,
    counts: Counts,
    box: Box | None,
    budget: Budget,
) -> Iterator[Generators]:
    """Each method's generators, the cheapest first. Either list is empty if it found none."""

    def expansions(*extras: int) -> Iterator[Generators]:
        text = "Expand each term about the truth: its tail adds nothing to the fibre ideal."
        with suppress(TooHard):
            for extra in extras:
                with budget.for_reading():
                    found, enough = _expanded(function, inputs, at, counts, extra)
                yield Generators(found * enough, found, [*reasons, text])

    if function.is_polynomial(*inputs):
        found = _DifferentialRing(function, inputs).coefficients()
        yield Generators(found, found, ["Take the coefficients of the inputs."])
    with suppress(TooHard):
        with limited(_WORK_FOR_MOMENTS):
            found, enough = moments(function, inputs, truth, counts)
        text = "The model is a sum of like terms, whose first moments generate its fibre ideal."
        yield Generators(found * enough, found, [text])
    local, reasons, parts = box is None and bool(at), [], []
    with suppress(TooHard), budget.for_reading():
        parts = regular_parts(function, inputs, at, counts) if local else []
    if parts:
        yield Generators(
            parts, parts, ["The model is regular in some polynomials of the parameters."]
        )
    for x in [] if counts else inputs:
        if (transform := _laplace_transform(function, x, truth, box)) is not None:
            function, reasons = (
                transform,
                ["Take the Laplace transform, which keeps the ideal."],
            )
    if local:
        yield from expansions(0, 1)
    if counts:
        grid = itertools.product(map(sympy.Integer, range(len(truth) + 1)), repeat=len(inputs))
        places = itertools.islice(grid, _MOST_PLACES)
        values = [function.xreplace(dict(zip(inputs, p, strict=True))) for p in places]
        yield Generators(values, [], [])
    else:
        change = function - function.xreplace(truth)
        centre = {x: at[x] for x in inputs}
        found, more, closed = _DifferentialRing(change, inputs).derivatives(
            centre, len(truth) + 2, budget
        )
        text = "Take derivatives in the inputs, until the next are combinations of the earlier."
        if found or closed:
            yield Generators(found, found * closed, reasons + [text] * closed, more)
    if local:
        yield from expansions(2, 4)


def _expanded(
    function: sympy.Expr, inputs: list[sympy.Symbol], at: Point, counts: Counts, extra: int
) -> tuple[list[sympy.Expr], bool]:
    # A term that is free of the inputs leaves tails that nothing absorbs, but has no slope.
    offset = function.as_independent(*inputs, as_Add=True)[0]
    by_slopes = bool(offset.free_symbols) and not counts
    parts = [function.diff(x) for x in inputs] if by_slopes else [function]
    first = [function.xreplace({x: at[x] for x in inputs})] * by_slopes
    results = [near_truth(part, inputs, at, counts, extra) for part in parts]
    return first + [g for found, _ in results for g in found], all(same for _, same in results)


def _check_smooth(nodes: set[sympy.Basic], inputs: list[sympy.Symbol], somewhere: bool) -> None:
    if not somewhere:
        raise ValueError(
            "model must be analytic at the truth, for some input such as 0 or 1: check its "
            "denominators, roots and logarithms"
        )
    for root in (n for n in nodes if n.is_Pow and n.exp.is_Rational and not n.exp.is_Integer):
        powers = sympy.factor(root.base).as_powers_dict() if root.has(*inputs) else {}
        if any(base.has(*inputs) and k % 2 == 0 for base, k in powers.items()):
            raise ValueError(
                f"model must be analytic in its inputs, but {root} may have a kink"
            )


def _regular_point(
    nodes: set[sympy.Basic], ranges: Ranges, truth: Point, box: Box | None
) -> Point:
    """The truth, with inputs at which the model is analytic, and if possible in all the box."""

    def inside(span: Range, value: sympy.Expr) -> sympy.Expr:
        if span.whole or span.low <= value <= span.high:
            return sympy.S.One if span.whole else value
        return (
            (max(span.low, span.high - 2) + span.high) / 2
            if span.high.is_finite
            else span.low + 1
        )

    found: Point = {}
    for value in map(sympy.Rational, ["0", "1", "1/2", "3", "-1", "10", "100"]):
        centre = {x: inside(span, value) for x, span in ranges.items()}
        if all(is_regular(node, {**truth, **centre}) for node in nodes):
            if not (box and pole_in((node.xreplace(centre) for node in nodes), box)):
                return {**truth, **centre}
            found = found or {**truth, **centre}
    return found


def _laplace_transform(
    function: sympy.Expr, x: sympy.Symbol, truth: Point, box: Box | None
) -> sympy.Expr | None:
    """∫ f(y) exp(x y) dy for a sum of bell curves: its derivatives at 0 are their moments."""
    lows = truth if box is None else {w: low for w, (low, _) in box.items()}
    positive = {
        w: sympy.Dummy(real=bool(box) or None, positive=bool(low > 0) or None)
        for w, low in lows.items()
    }
    back, total = {dummy: w for w, dummy in positive.items()}, sympy.S.Zero
    for term in terms_of(function.xreplace(positive), [x]):
        weight, kernel = term.as_independent(x, as_Add=False)
        bell = sympy.powsimp(kernel)
        exponent = bell.exp.as_poly(x) if isinstance(bell, sympy.exp) else None
        if exponent is None or exponent.degree() != 2:
            return None
        a, b, c = exponent.all_coeffs()
        # The curve must decay at the truth, and its rate keep that sign throughout any box.
        nodes = subexpressions([rate := a.xreplace(back), 1 / rate])
        may_turn = box and (rate.free_symbols - box.keys() or pole_in(nodes, box))
        if may_turn or not enclosure(rate.xreplace(truth)) < 0:
            return None
        # In lowest terms, the width cancels the normaliser however the two were written.
        exponent = sympy.expand(sympy.cancel(c - (b + x) ** 2 / (4 * a)))
        total += sympy.factor(weight * sympy.sqrt(-sympy.pi / a)) * sympy.exp(exponent)
    return None if total.has(sympy.Abs) else total.xreplace(back)


class _DifferentialRing:
    """A function as a polynomial in named parts, whose derivatives are such polynomials too."""

    def __init__(self, function: sympy.Expr, inputs: Sequence[sympy.Symbol]) -> None:
        self.inputs = inputs
        self._names: dict[sympy.Expr, sympy.Symbol] = {}
        self._slopes: dict[sympy.Symbol, list[sympy.Expr]] = {
            x: [sympy.Integer(x == y) for y in inputs] for x in inputs
        }
        self._pending: list[sympy.Expr] = []
        whole = self._named(function)
        while self._pending:
            part = self._pending.pop()
            self._slopes[self._names[part]] = [self._slope(part, x) for x in inputs]
        self.reader = Reader({*function.free_symbols, *inputs, *self._names.values()}, {})
        self.poly = self.reader.jet(whole).top

    def _named(self, value: sympy.Expr) -> sympy.Expr:
        spend(30)
        if is_arithmetic(value):
            return value.func(*map(self._named, value.args)) if value.args else value
        if value.is_Pow and value.exp.is_Integer and value.exp < -1:
            return self._named(1 / value.base) ** -value.exp
        if value not in self._names:
            self._names[value] = sympy.Symbol(f" {len(self._names)}")
            self._pending += [value] * value.has(*self.inputs)
        return self._names[value]

    def _slope(self, part: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
        if part.is_Pow and not part.exp.is_Integer:  # SymPy would make ever new powers
            return self._names[part] * self._named((part.exp * sympy.log(part.base)).diff(x))
        return self._named(part.diff(x))

    def _written(self, poly: Poly, at: Point) -> sympy.Expr:
        parts = {name: part for part, name in self._names.items()}
        values = [parts.get(symbol, symbol).xreplace(at) for symbol in self.reader.symbols]
        spend(100 * len(poly))
        return sympy.Add(
            *(
                sympy.Mul(rational(c), *map(pow, values, row))
                for row, c in zip(poly.exponents.tolist(), poly.raw.coeffs(), strict=True)
            )
        )

    def coefficients(self) -> list[sympy.Expr]:
        polys = [self.poly]
        for i in map(self.reader.symbols.index, self.inputs):
            polys = [c for poly in polys for c in poly.in_powers(i) if c]
        return [self._written(poly, {}) for poly in polys]

    def derivatives(
        self, centre: Point, wanted: int, budget: Budget
    ) -> tuple[list[sympy.Expr], list[sympy.Expr], bool]:
        """Derivatives at one input, the next up to ``wanted``, and if the first are closed."""
        reader, kept, closed = self.reader, [], False
        slopes = {
            reader.symbols.index(symbol): [reader.jet(slope).top for slope in row]
            for symbol, row in self._slopes.items()
        }
        ideal, pending = Ideal(reader.one), deque([self.poly])

        def keep_next() -> None:
            kept.append(poly := pending.popleft())
            for k in range(len(self.inputs)):
                terms = (poly.derivative(i) * row[k] for i, row in slopes.items())
                pending.append(sum(terms, poly.constant(0)))

        with budget.for_reading(), suppress(TooHard):
            while pending:
                if ideal.contains(pending[0]):
                    pending.popleft()
                else:
                    ideal.add(pending[0])
                    keep_next()
            closed = True
        first, more = [self._written(poly, centre) for poly in kept], []
        with budget.for_reading(), suppress(TooHard):
            while pending and len(kept) < wanted and len(pending[0]) < _MOST_TERMS:
                more.append(self._written(pending[0], centre))
                keep_next()
        return first, more, closed
