"""The least pair over a fibre in a box. Walls are heeded only once they are seen to matter."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import flint
import numpy as np
import sympy

from zlearn.singular._expressions import expression, subexpressions, symbols_in

from .._engine.budget import Budget, TooHard
from .._engine.germ import Germ
from .._engine.polyhedron import NO_ZERO, UNKNOWN, Pair, can_be_positive
from .._engine.polynomial import Poly
from .._engine.proof import Move, Split, Step, Substitution
from .._engine.search import Bounds, resolve
from .analytic import Point, exponentials
from .reading import Question, Wall
from .series import Reader, fraction, is_arithmetic, is_atom, is_polynomial, rational

Box = dict[sympy.Symbol, tuple[Any, Any]]
Local = Callable[[Question, Budget], Bounds]
_IMPROPER = "amplitude must be integrable: each power must be more than -1"
_GRID = 64  # an irrational end is moved outwards to a fraction with this in it
# A rational point is sought in so many tries, on a grid that is halved after each round of
# them. Coarse grids come first, since a reader can check a simple point.
_TRIES, _ROUND = 400, 70


class _Plane(NamedTuple):
    """The zeros of ``poly``: a face if it cannot be negative, and a power in the amplitude."""

    poly: Poly
    is_face: bool
    power: Any


def checked(box: Any, question: Question) -> Box:
    truth = question.at
    if not isinstance(box, Mapping):
        raise TypeError("box must be a dict from each parameter to its range (low, high)")
    if missing := sorted(symbol.name for symbol in truth if symbol not in box):
        raise ValueError(f"box gives no range for {', '.join(missing)}")
    ranges = {}
    for symbol in sorted(truth, key=sympy.default_sort_key):
        ends = [
            expression(f"box[{symbol}]", end) for end in np.ravel(np.array(box[symbol], "O"))
        ]
        ends = [sympy.Rational(repr(float(end))) if end.is_Float else end for end in ends]
        exact = all(end.is_Rational or end in (sympy.oo, -sympy.oo) for end in ends)
        if len(ends) != 2 or not exact or ends[0] >= ends[1]:
            raise ValueError(f"box[{symbol}] must be two rational numbers, with low < high")
        if not ends[0] <= truth[symbol] <= ends[1]:
            raise ValueError(f"truth[{symbol}] must lie in box[{symbol}]")
        ranges[symbol] = ends[0], ends[1]
    if node := pole_in(subexpressions(question.values), ranges):
        raise ValueError(f"model has {node}, so box must keep {node.base} away from 0")
    for value, power in question.walls:
        is_pole = power <= -1 and is_polynomial(value) and value.as_poly().is_linear
        if is_pole and _may_vanish(value, ranges):
            raise ValueError(_IMPROPER)
    return ranges


def _may_vanish(value: sympy.Expr, box: Box) -> bool:
    if len(value.free_symbols) == 1 and is_polynomial(value) and (poly := value.as_poly()):
        ends = (end if end.is_finite else None for end in box[poly.gen])
        return bool(poly.count_roots(*ends))
    span = value.xreplace({w: sympy.AccumBounds(*ends) for w, ends in box.items()})
    return not (isinstance(span, sympy.AccumBounds) and (span.min > 0 or span.max < 0))


def faces_of(box: Box) -> list[sympy.Expr]:
    sides = [side for w, (low, high) in box.items() for side in (w - low, high - w)]
    return [side for side in sides if not side.has(sympy.oo, -sympy.oo)]


def pole_in(nodes: Iterable[sympy.Basic], box: Box) -> sympy.Pow | None:
    """A reciprocal or a root, in the parameters alone, whose base may vanish in the box."""
    powers = (n for n in nodes if n.is_Pow and n.exp.is_Rational and not is_arithmetic(n))
    own = (node for node in powers if set() < node.free_symbols <= box.keys())
    return next((node for node in own if _may_vanish(node.base, box)), None)


def _with_faces(question: Question, box: Box) -> Question:
    """Add the faces of the box, except those that the others imply."""
    sides, given = faces_of(box), [wall.value for wall in question.walls if not wall.power]
    if not given:
        return question._replace(walls=[*question.walls, *(Wall(side, 0) for side in sides)])
    reader = Reader(box, {})

    def form(face: sympy.Expr) -> list[int]:
        poly = reader.jet(face).top
        if not is_polynomial(face) or poly.degree > 1:
            raise ValueError(f"with box, nonnegative must list flat faces, but it has {face}")
        row = [poly.derivative(i).lead for i in range(len(box))]
        row = [*row, *(-c for c in row), poly.at_zero(reader.small).lead]
        return list(map(int, flint.fmpq_mat([row]).numer_denom()[0].entries()))

    faces = {face: form(face) for face in (*sides, *given)}
    for face, row in list(faces.items()):
        others = [other for key, other in faces.items() if key != face]
        if not can_be_positive(np.array([*others, [-c for c in row]], dtype=object))[-1]:
            del faces[face]
    weights = [wall for wall in question.walls if wall.power]
    return question._replace(walls=[*weights, *(Wall(face, 0) for face in faces)])


def _whole_fibre(question: Question, box: Box) -> tuple[Reader, Germ, list[_Plane]]:
    """The fibre ideal with every variable a parameter, and the walls."""
    # A factor of the amplitude that cannot vanish in the box is no wall.
    walls = [
        Wall(value, power)
        for value, power in question.walls
        if not (power and (isinstance(value, sympy.exp) or not _may_vanish(value, box)))
    ]
    nodes = subexpressions([*question.values, *(wall.value for wall in walls)])
    for node in nodes:
        if is_atom(node) and node.free_symbols:
            raise ValueError(
                f"with box, each parameter must enter rationally, or only through exp and tanh "
                f"of linear forms, but the model has {node}: take that as a parameter instead"
            )
    reader = Reader(
        box, question.at, room=2 * sum(is_atom(n) or n.is_NumberSymbol for n in nodes)
    )
    polys = [reader.change(value).top for value in question.values]
    planes: dict[Poly, _Plane] = {}
    for value, power in sorted(walls, key=lambda wall: wall.power != 0):
        if not is_polynomial(value):
            raise ValueError(f"with box, amplitude must have polynomial factors, not {value}")
        poly = reader.jet(value).top
        for factor, k in poly.factorisation[0] if power else [(poly, 0)]:
            old = planes.get(
                key := factor.scaled(1 / factor.lead), _Plane(factor, not power, 0)
            )
            planes[key] = old._replace(power=old.power + k * power)
    germ = reader.germ(filter(None, polys)).but(small=frozenset(), trail=())
    kept = [plane for plane in planes.values() if plane.is_face or not germ.is_unit(plane.poly)]
    if any(plane.poly.degree > 1 for plane in kept):
        raise ValueError("with box, the factors of amplitude that vanish must be linear")
    return reader, germ, kept


def least(
    question: Question, box: Box, local: Local, budget: Budget
) -> tuple[Bounds, Point | None]:
    """Bounds over the fibre, and a point that reaches the upper one."""
    held = symbols_in(wall.value for wall in question.walls)
    if not (change := exponentials(question.values, question.at, held)):
        return _least(_with_faces(question, box), box, local, budget)
    true = [value.xreplace(question.at) for value in question.values]
    for w in change[1]:  # any point of the fibre will do, and exp(0) is rational
        at = {**question.at, w: sympy.S.Zero}
        if box[w][0] <= 0 <= box[w][1] and [v.xreplace(at) for v in question.values] == true:
            question = question._replace(at=at)
    # In exponential coordinates the ends are irrational, so search a slightly larger box.
    values, rates = exponentials(question.values, question.at, held) or change
    ends, wider = {}, dict(box)
    for w, rate in rates.items():
        if not all(end.is_finite for end in box[w]):
            raise ValueError(f"box[{w}] must be finite, since {w} is in an exponential")
        low, high = ends[w] = [sympy.exp(rate * (end - question.at[w])) for end in box[w]]
        wider[w] = (
            _GRID / sympy.ceiling(_GRID / low) - 1,
            sympy.ceiling(_GRID * high) / _GRID - 1,
        )
    moved = question._replace(
        values=values, at={**question.at, **dict.fromkeys(rates, sympy.S.Zero)}
    )
    bounds, point = _least(moved := _with_faces(moved, wider), wider, local, budget)
    steps = [Step("Take exponentials as coordinates, and widen their box to rational ends.")]
    if not point or any(
        point[w] and not low < 1 + point[w] < high for w, (low, high) in ends.items()
    ):
        at_truth, point = local(moved, budget), moved.at
        steps += [Step("The truth gives the upper bound.", cases=[at_truth.steps])]
        bounds = bounds._replace(upper=at_truth.upper)
    back = {w: question.at[w] + sympy.log(1 + point[w]) / rate for w, rate in rates.items()}
    return bounds._replace(steps=steps + bounds.steps), {**point, **back}


def _least(
    question: Question, box: Box, local: Local, budget: Budget
) -> tuple[Bounds, Point | None]:
    reader, germ, planes = _whole_fibre(question, box)
    for plane in (plane for plane in planes if plane.power <= -1):
        # An improper prior, as a flat one is at infinity, is harmless where the fibre is not.
        on_wall = germ.but(generators=(*germ.generators, plane.poly))
        if resolve(_split("", on_wall, []), budget).lower < NO_ZERO:
            raise ValueError(_IMPROPER)
    planes = [plane._replace(power=0) if plane.power <= -1 else plane for plane in planes]
    point: Point | None = question.at
    with budget.portion(budget.work / 3) as share:
        best = local(question, share)
    # No polynomial vanishes anywhere to an order above its degree.
    volume = min([1, *(1 + plane.power for plane in planes)])
    lower = Pair(Fraction(volume, min(g.degree for g in germ.generators)), -len(box))
    proof = [Step("The degrees of the generators allow nothing below {}.", (lower,))]
    heeded = [plane for plane in planes if plane.power < 0]
    while not budget.exhausted:
        ignored = [plane for plane in planes if plane not in heeded]
        text = "Search the whole fibre. " + "Ignoring a wall cannot raise a pair. " * bool(
            ignored
        )
        start = _split(text.strip(), germ, heeded)
        # A worse point than the best so far ends the round: it may be outside the box.
        worse = Pair(best.upper.lam, best.upper.minus_theta - 1) if ignored else UNKNOWN
        found, before = resolve(start, budget, known=worse, enough=best.upper), best
        if found.lower > lower:
            lower, proof = found.lower, found.steps
        values = None
        if found.witness and found.upper < best.upper:
            with suppress(TooHard):
                values = _inside(found.witness, reader, box, planes)
        if values is not None and all(_height(p, values) >= 0 for p in planes if p.is_face):
            place = {
                w: reader.at[w] + rational(v)
                for w, v in zip(reader.symbols, values, strict=False)
            }
            with budget.portion(budget.work / 2) as share:
                if (there := local(question._replace(at=place), share)).upper < best.upper:
                    best, point = there, place
        if not ignored and found.upper < best.upper:
            best, point = found._replace(steps=[]), None
        if lower >= best.upper or not ignored:
            break
        met = [plane for plane in ignored if values is not None and _height(plane, values) <= 0]
        heeded = heeded + (ignored[:2] if not met and best is before else met)
    shift = tuple((i, reader.jet(w).top) for i, w in enumerate(reader.symbols) if reader.at[w])
    opening = [Step("Centre on the truth by {}.", (Substitution(shift),))] * bool(shift)
    text = "One point gives the upper bound, and a search of the fibre the lower."
    steps = [Step(text, cases=[best.steps, opening + proof])]
    return Bounds(lower, best.upper, steps), point


def _split(text: str, germ: Germ, planes: list[_Plane]) -> Split:
    return Split(text, (), _faces(germ, [plane.poly for plane in planes], planes, ()))


def _faces(
    germ: Germ, polys: list[Poly], planes: list[_Plane], on: tuple[Poly, ...]
) -> Iterator[Move]:
    """A case for each set of walls that a point can lie on. ``polys`` are them, as moved."""
    if not planes:
        text = "On the walls where {} vanish:" if on else "Away from the walls:"
        yield Move(germ, text, (on,) if on else ())
        return
    (poly, *rest), (plane, *others) = polys, planes
    value = germ.on_base(poly)
    if value.variables:
        i = min(value.variables)
        root, slope = poly.in_powers(i)
        image = (poly.variable(i) - root).scaled(1 / slope.lead)
        moved = germ.but(small=germ.small | {i}).substituted(i, image)
        moved = moved.but(
            half=moved.half | {i} if plane.is_face else moved.half,
            volumes=(*germ.volumes[:i], 1 + plane.power, *germ.volumes[i + 1 :]),
        )
        yield from _faces(
            moved, [p.substitute(i, image) for p in rest], others, (*on, plane.poly)
        )
        positive = (*germ.positive, value) if plane.is_face else germ.positive
        yield from _faces(germ.but(positive=positive).where_nonzero([value]), rest, others, on)
    elif not value:
        raise TooHard  # these walls do not cross normally
    elif value.lead > 0 or not plane.is_face:
        yield from _faces(germ, rest, others, on)


def _height(plane: _Plane, values: list[Any]) -> Any:
    height = plane.poly.raw(*values)
    return height if plane.is_face else abs(height)


def _inside(germ: Germ, reader: Reader, box: Box, planes: list[_Plane]) -> list[Any] | None:
    """A rational point of a germ's base, traced back, and as far inside the walls as found."""
    conditions = [
        *germ.nonzero,
        *germ.positive,
        *(p for _, *polys in germ.trail or () for p in polys),
    ]
    if germ.roots or any(p and p.variables & germ.frozen for p in conditions):
        return None
    draw, found = random.Random(0), []
    spans = [(max(box[w][0] - at, -2), min(box[w][1] - at, 2)) for w, at in reader.at.items()]
    for attempt in range(_TRIES):
        values, parts = [flint.fmpq(0)] * len(germ.common), 2 ** (1 + attempt // _ROUND)
        for i in sorted(reader.small - germ.small):
            # Early tries leave half the variables at the truth. Late ones also ignore the box,
            # which a chart's coordinates need not obey.
            if attempt and draw.random() < 0.5 + attempt / (0.75 * _TRIES):
                low, high = spans[i] if 2 * attempt < _TRIES or attempt % 2 else (-3, 3)
                values[i] = fraction(
                    low + (high - low) * draw.randint(0, parts) / sympy.S(parts)
                )
        if all(p.raw(*values) for p in germ.nonzero) and all(
            p.raw(*values) > 0 for p in germ.positive
        ):
            with suppress(ZeroDivisionError):
                for i, top, bottom in reversed(germ.trail or ()):
                    values[i] = top.raw(*values) / (bottom.raw(*values) if bottom else 1)
                heights = [_height(plane, values) for plane in planes]
                found.append((sum(h < 0 for h in heights), heights.count(0), attempt, values))
                if found[-1][:2] == (0, 0) or (attempt >= _ROUND and min(found)[0] == 0):
                    break
    return min(found)[-1] if found else None
