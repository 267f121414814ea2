"""From SymPy input to a germ at the origin."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import sympy

from zlearn.singular._expressions import exact, expression, squares, subexpressions, symbols_in

from .._engine.bounds import smoothness_bound
from .._engine.budget import Budget, TooHard, limited
from .._engine.germ import Germ, quotient
from .._engine.polyhedron import UNKNOWN, Pair
from .._engine.polynomial import Poly, product
from .._engine.proof import Move, Names, Step, Substitution
from .._engine.search import Bounds, resolve
from .analytic import Point, as_coordinates, is_negligible
from .series import (
    HIGHEST_DEGREE,
    MOST_TERMS,
    Jet,
    Reader,
    check_analytic,
    enclosure,
    is_arithmetic,
    is_atom,
    is_polynomial,
    is_regular,
)

MOST_GENERATORS = 2000
_ORDERS = 3, 7, 15  # the degrees after which a series is cut, in turn
_WORK_TO_READ = 3_000_000  # about three seconds


class Wall(NamedTuple):
    """A factor of the amplitude with its power, or a face, whose power is 0."""

    value: Any
    power: Any


class Question(NamedTuple):
    """The pair of a function or an ideal at a point. With ``fibre``, less its value there.

    ``at`` has a value for every variable, and so fixes their order.
    """

    name: str
    values: list[sympy.Expr]
    at: Point
    walls: list[Wall]
    is_ideal: bool
    fibre: bool = False


class Problem(NamedTuple):
    """``squared`` says that the user's function is the sum of the squared generators.

    With a ``floor``, the germ's ideal only contains the user's, whose pair is at least that.
    """

    germ: Germ
    squared: bool
    steps: list[Step]
    floor: Pair | None = None


def walls_of(amplitude: Any, nonnegative: Any) -> list[Wall]:
    def factors(value: sympy.Expr, power: Fraction) -> Iterator[Wall]:
        if isinstance(value, sympy.Abs) or value.is_Mul:
            for part in value.args:
                yield from factors(part, power)
        elif value.is_Pow and value.exp.is_Rational:
            yield from factors(value.base, power * Fraction(value.exp.p, value.exp.q))
        elif value.is_zero:
            raise ValueError("amplitude must not be zero")
        elif not (value.is_number and value.is_finite):
            yield Wall(value, power if power.denominator > 1 else int(power))

    faces = exact("nonnegative", nonnegative)
    weights = list(
        factors(exact("amplitude", expression("amplitude", amplitude))[0], Fraction(1))
    )
    check_analytic("nonnegative", subexpressions(faces))
    check_analytic("amplitude", subexpressions(wall.value for wall in weights))
    return [*(Wall(face, 0) for face in faces), *weights]


def check_names(symbols: set[sympy.Symbol]) -> None:
    named: dict[str, sympy.Symbol] = {}
    for symbol in symbols:
        if not symbol.is_Dummy and named.setdefault(symbol.name, symbol) != symbol:
            raise ValueError(
                f"two different symbols are named {symbol.name!r}, probably with different "
                "assumptions: use one symbol throughout"
            )


class TooLarge(ValueError):
    """Input past the limits on reading."""


@contextmanager
def within_limits(name: str) -> Iterator[None]:
    try:
        with limited(_WORK_TO_READ):
            yield
    except (TooHard, RecursionError):
        raise TooLarge(
            f"{name} is too large: expanded about the point, a polynomial may have at most "
            f"{MOST_TERMS:,} terms and degree {HIGHEST_DEGREE:,}, and must be "
            "quick to expand. Remove factors that do not vanish, or use singular.tube_volume"
        ) from None


def at_point(question: Question, budget: Budget, known: Pair = UNKNOWN) -> tuple[Bounds, bool]:
    """Bounds at one point, and whether they are to be halved."""
    with within_limits(question.name):
        germ, squared, opening, floor = read(question, budget)
    start = Move(germ, "Start from {}.", (germ,), False)
    lower, upper, steps, _ = resolve(start, budget, known=floor or known)
    return Bounds(floor or lower, upper, [*opening, *steps]), squared


def read(question: Question, budget: Budget) -> Problem:
    name, values, at, walls, *_ = question
    if len(values) > MOST_GENERATORS:
        raise ValueError(f"{name} has {len(values)} entries; the limit is {MOST_GENERATORS}")
    nodes = subexpressions([*values, *(wall.value for wall in walls)])
    symbols, place = set(at), "the point given" if any(at.values()) else "the origin"
    if all(map(is_arithmetic, nodes)):
        return _read(question, Reader(symbols, at), place)[0]
    check_analytic(name, nodes)
    if faults := [node for node in nodes if not is_regular(node, at)]:
        raise ValueError(
            f"{name} must be analytic at the point, but {min(faults, key=sympy.count_ops)} is "
            "not: cancel it, or write it as a new variable"
        )
    walls = [wall for wall in walls if not _is_clear(wall, at)]
    values, at, moved = as_coordinates(values, at, symbols_in(wall.value for wall in walls))
    question = question._replace(values=values, at=at, walls=walls)
    atoms = sum(is_atom(node) or node.is_NumberSymbol for node in subexpressions(values))
    problem = None
    for order in _ORDERS:
        with budget.for_reading(), suppress(TooHard):
            reader = Reader(symbols, at, 4 * atoms + len(values) * bool(atoms), order)
            problem, errors = _read(question, reader, place)
            if errors is None:
                break
            problem, cut = _with_tails(problem, errors, order), problem
            if is_negligible(reader, _as_ideal(cut.germ, reduced=True), errors.reduced):
                text = f"Each series may be cut after degree {order}: its tail changes no pair."
                problem = cut._replace(steps=[Step(text), *cut.steps])
                break
    if problem is None:
        raise TooHard
    if moved:
        text = "An analytic change of coordinates in {} removes the functions that hold them."
        names = Names(tuple(map(reader.symbols.index, moved)))
        problem.steps.insert(0, Step(text, (names,)))
    return problem


def _is_clear(wall: Wall, at: Point) -> bool:
    """Whether a wall that is not a polynomial is far from the point, as it has to be."""
    if is_polynomial(wall.value):
        return False
    value = enclosure(wall.value.xreplace(at))
    if not (value > 0 or (wall.power and value < 0)):
        raise ValueError(
            f"{'amplitude' if wall.power else 'nonnegative'} has the factor {wall.value}, "
            "which must be a polynomial unless it is positive at the point"
        )
    return True


class Tails(NamedTuple):
    """What was cut from the generators, and from a product with its powers left out."""

    whole: tuple[Poly, ...]
    reduced: tuple[Poly, ...]


def _read(question: Question, reader: Reader, place: str) -> tuple[Problem, Tails | None]:
    name, values, at, walls, is_ideal, fibre = question
    roots = [] if is_ideal else [root for _, root in squares(values[0])]
    unit = Jet(reader.one, reader.one)
    powers: list[tuple[Jet, int]]
    if fibre:
        jets, powers = [_trimmed(reader, reader.change(value)) for value in values], []
    elif is_ideal or roots:
        products = (_factors(reader, value) for value in roots or values)
        jets, powers = [_product(reader, factors) for factors in products], []
    else:
        jets, powers = [unit], _factors(reader, values[0])
    whole = reduced = tuple(dict.fromkeys(error for jet in jets for error in jet.errors))
    if any(jet.errors for jet, _ in powers):
        whole = _product(reader, powers).errors
        reduced = _product(reader, [(jet, 1) for jet, _ in powers]).errors
    generators = [jet.top for jet in jets if jet.top or jet.errors]
    walls = [Wall(reader.jet(wall.value).top, wall.power) for wall in walls]
    germ = reader.germ(generators).but(factors=tuple((jet.top, k) for jet, k in powers))
    if all(_is_hidden(germ, jet) for jet in jets) or any(
        _is_hidden(germ, j) for j, _ in powers
    ):
        if whole and reader.order < _ORDERS[-1]:
            raise TooHard
        raise ValueError(
            f"{name} is {'constant' if fibre else 'identically zero'}"
            f"{' as far as its series is read' if whole else ''}, so there is no threshold: "
            "give a function that varies"
        )
    if any(map(germ.on_base, generators)) and all(germ.on_base(f) for f, _ in germ.factors):
        raise ValueError(
            f"{name} is not zero at {place}, or not provably so, and a threshold needs a zero: "
            "set at= to a point of the zero set"
        )
    steps = []
    if roots:
        steps.append(Step("This is a sum of squares: take what is squared as generators."))
    if images := [(i, reader.jet(s).top) for i, s in enumerate(reader.symbols) if reader.at[s]]:
        steps.append(Step("Move the point to the origin by {}.", (Substitution((*images,)),)))
    for i, number in reader.constants.items():
        steps.append(Step(f"The constant {{}} is about {float(number):.6g}.", (Names((i,)),)))
    # The tails go through the same changes of coordinates as the generators.
    germ = germ.but(generators=(*generators, *whole, *reduced))
    germ = _measured(germ, walls, steps)
    rest, tails = germ.generators[: len(generators)], germ.generators[len(generators) :]
    germ = germ.but(generators=rest, factors=tuple(p for p in germ.factors if p[0].variables))
    problem = Problem(germ, bool(is_ideal or roots), steps)
    return problem, Tails(tails[: len(whole)], tails[len(whole) :]) if whole else None


def _is_hidden(germ: Germ, jet: Jet) -> bool:
    """Whether the function may be zero, for all that its first terms show."""
    return not jet.top or any(germ.order(e) <= germ.order(jet.top) for e in jet.errors)


def _factors(reader: Reader, value: sympy.Expr) -> list[tuple[Jet, int]]:
    """The factors as they were written, which saves expanding their product."""
    found = []
    for factor in sympy.Mul.make_args(value):
        base, power = factor.as_base_exp()
        if not (power.is_Integer and 0 < power <= HIGHEST_DEGREE):
            base, power = factor, 1
        found.append((_trimmed(reader, reader.jet(base)), int(power)))
    return found


def _product(reader: Reader, factors: list[tuple[Jet, int]]) -> Jet:
    return reduce(reader.times, (reader.power(jet, power) for jet, power in factors))


def _trimmed(reader: Reader, jet: Jet) -> Jet:
    """The jet up to a unit: without its denominator, or 1 if it is a unit itself."""
    if jet.errors and jet.top and reader.germ().is_unit(jet.top):
        return Jet(reader.one, reader.one)
    return jet._replace(bottom=reader.one)


def _as_ideal(germ: Germ, reduced: bool = False) -> Germ:
    if not germ.factors:
        return germ
    whole = product((f ** (1 if reduced else k) for f, k in germ.factors), germ.one)
    return germ.but(generators=(whole,), factors=())


def _with_tails(problem: Problem, tails: Tails, order: int) -> Problem:
    """The larger ideal in which the tails are generators, and a bound that they cannot move."""
    germ = _as_ideal(problem.germ)
    floor = smoothness_bound(germ, min(map(germ.order, tails.whole)))
    text = (
        f"Cut each series after degree {order}. Its first terms give at least {{}}. For an "
        "upper bound, add generators of which the tails are multiples."
    )
    larger = germ.but(generators=(*germ.generators, *tails.whole))
    steps = [*problem.steps, Step(text, (floor,))]
    return problem._replace(germ=larger, steps=steps, floor=floor)


def _measured(germ: Germ, walls: list[Wall], steps: list[Step]) -> Germ:
    """Take each face, and each vanishing factor of the amplitude, as a coordinate."""
    pending = []
    for wall, power in walls:
        if not power and germ.on_base(wall).lead < 0:
            raise ValueError("nonnegative lists a face that is negative at the point")
        if power and not wall:
            raise ValueError("amplitude must not be zero")
        parts = [(f, k * power) for f, k in wall.factorisation[0]] if power else [(wall, 0)]
        pending += [(part, k) for part, k in parts if part and not germ.is_unit(part)]
    pending.sort(key=lambda pair: (pair[1] != 0, len(pair[0])))
    while pending:
        wall, power = pending.pop(0)
        slopes = {i: slope.lead for i, slope in germ.slopes(wall).items()}
        same = [i for i in slopes if not wall.at({i: 0})]  # a coordinate times a unit
        if same and not power and slopes[same[0]] < 0:
            wall, same = -wall.variable(same[0]), []
        solvable = [i for i in slopes if wall.degrees[i] == 1 and i not in germ.marked]
        if not (options := same or solvable):
            raise ValueError(
                "amplitude must be a monomial, or a product of factors that can serve as "
                "coordinates at the point"
                if power
                else "nonnegative must list variables, or faces such as 1 - s - t whose "
                "gradients at the point are independent"
            )
        i = options[0]
        if not same:
            steps.append(Step("Take {} as the new {}.", (wall, wall.variable(i))))
            germ = germ.straightened(wall, i)
            rest, slope = wall.in_powers(i)
            # A positive denominator, so that clearing it keeps each face's sign.
            sign = 1 if slopes[i] > 0 else -1
            image = quotient((wall.variable(i) - rest).scaled(sign), slope.scaled(sign))
            pending = [(other.substitute(i, *image), k) for other, k in pending]
        germ = germ.but(
            half=germ.half if power else germ.half | {i},
            volumes=(*germ.volumes[:i], germ.volumes[i] + power, *germ.volumes[i + 1 :]),
        )
    if min(germ.volumes) <= 0:
        raise ValueError("amplitude must be integrable: each power must be more than -1")
    return germ
