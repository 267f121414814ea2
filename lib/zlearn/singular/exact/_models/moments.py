"""The method of moments for a sum Σ c_j K(x, z_j) of like terms, as in a mixture or a network.

Its fibre ideal is that of the moments Σ c_j z_j^α, which has the Vandermonde singularity of
Aoyagi (2019). No kernel is known by name: row reduction proves that enough moments show.
"""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import flint
import sympy

from .._engine.budget import TooHard, spend
from .._engine.polynomial import echelon
from .analytic import Point, generate
from .series import enclosure, fraction, is_polynomial, rational

Powers = tuple[int, ...]
# The last value of each input that is a count. The other inputs run over an interval.
Counts = Mapping[sympy.Symbol, float]
_MOST_MOMENTS = 2000


@dataclass
class _Group:
    """The terms with one kernel. ``parity`` is 1 if it is odd in its slots, and 0 if even."""

    kernel: sympy.Expr
    slots: tuple[sympy.Symbol, ...]
    terms: list[tuple[sympy.Expr, tuple[sympy.Expr, ...]]] = field(default_factory=list)
    parity: int | None = None

    def at(self, place: Sequence[sympy.Expr]) -> sympy.Expr:
        return self.kernel.xreplace(dict(zip(self.slots, place, strict=True)))

    def powers(self, truth: Point) -> list[Powers]:
        """Enough monomials to match any function of the kernel's parity at all the places."""
        true = {tuple(z.xreplace(truth) for z in p) for c, p in self.terms if c.xreplace(truth)}
        count = len(true | {place for _, place in self.terms})
        degrees = range(count) if self.parity is None else range(self.parity, 2 * count, 2)
        return [powers for degree in degrees for powers in _of_degree(len(self.slots), degree)]

    def clusters(self, truth: Point) -> dict[tuple[sympy.Expr, ...], list[Any]]:
        """The terms by their true places, and measured from there. Mirror images are merged."""
        found = defaultdict(list)
        for c, place in self.terms:
            centre = tuple(z.xreplace(truth) for z in place)
            sign = -1 if self.parity is not None and centre < (0,) * len(centre) else 1
            offsets = [sign * (z - z0) for z, z0 in zip(place, centre, strict=True)]
            found[tuple(sign * z for z in centre)].append(
                (c * sign ** (self.parity or 0), offsets)
            )
        return found


def _of_degree(size: int, degree: int) -> Iterator[Powers]:
    if math.comb(size + degree, degree) > _MOST_MOMENTS:
        raise TooHard
    for chosen in itertools.combinations_with_replacement(range(size), degree):
        yield tuple(map(chosen.count, range(size)))


def moments(
    function: sympy.Expr, inputs: list[sympy.Symbol], truth: Point, counts: Counts
) -> tuple[list[sympy.Expr], bool]:
    """Moments whose ideal contains the fibre ideal, and whether it is proved no larger."""
    groups = _groups(function, inputs, truth)
    wanted = [(g, p) for g, group in enumerate(groups) for p in group.powers(truth)]
    found = [_moment(groups[g].terms, powers) for g, powers in wanted]
    exponents = (p.exp for p in function.atoms(sympy.Pow))
    by_value = bool(counts) or any(exponent.has(*inputs) for exponent in exponents)
    return found, _are_spanned(groups, wanted, inputs, counts, by_value)


def near_truth(
    function: sympy.Expr, inputs: list[sympy.Symbol], at: Point, counts: Counts, extra: int
) -> tuple[list[sympy.Expr], bool]:
    """Generators of an ideal that holds the fibre ideal at the truth, and if it is no larger.

    Each kernel is expanded about its true places. What is cut is a sum of high moments.
    """
    truth = {w: value for w, value in at.items() if w not in inputs}
    kept, slopes, last, tails = (list[sympy.Expr]() for _ in range(4))
    for group in _groups(function, inputs, truth):
        known = {(0,) * len(group.slots): group.kernel}
        for centre, terms in group.clusters(truth).items():
            order = len(terms) + extra + any(c.xreplace(truth) for c, _ in terms)
            parity = None if any(centre) else group.parity
            for k in range(order + len(terms)):
                for powers in _of_degree(len(centre), k if parity is None else parity + 2 * k):
                    moment = _moment(terms, powers) / math.prod(map(math.factorial, powers))
                    (kept if k < order else tails).append(moment)
                    last += [moment] * (order - len(terms) <= k < order)
                    if k < order:
                        slope = _derivative(known, powers, group.slots)
                        slopes.append(
                            slope.xreplace(dict(zip(group.slots, centre, strict=True)))
                        )
    # Relations between the slopes are found by expanding, and then proved to be all there are.
    shapes = [sympy.expand(slope).as_coefficients_dict() for slope in slopes]
    keys = dict.fromkeys(key for shape in shapes for key in shape)
    relations = [
        {k: fraction(s[key]) for k, s in enumerate(shapes) if key in s} for key in keys
    ]
    rows = echelon(relations, range(len(shapes)))
    found = [sympy.Add(*(rational(c) * kept[k] for k, c in row.items())) for row in rows]
    if _are_independent([slopes[min(row)] for row in rows], inputs, at, counts):
        with suppress(TooHard):
            if generate([*found, *tails], last, truth):
                return found, True
    return [*found, *tails], False


def regular_parts(
    function: sympy.Expr, inputs: list[sympy.Symbol], at: Point, counts: Counts
) -> list[sympy.Expr]:
    """Polynomials that hold all the parameters, if the slopes in them are independent."""
    outer, slots = _with_slots(function, inputs)
    point = {**at, **{slot: part.xreplace(at) for part, slot in slots.items()}}
    slopes = list(map(outer.diff, slots.values()))
    return list(slots) if _are_independent(slopes, inputs, point, counts) else []


def _are_independent(
    functions: Sequence[sympy.Expr], inputs: Sequence[sympy.Symbol], at: Point, counts: Counts
) -> bool:
    """Whether functions are proved linearly independent, as ``inputs`` move on from ``at``."""
    draw, rows, size = random.Random(0), [], len(functions)
    bits = 256 + 32 * size  # nearby inputs make the matrix very ill-conditioned
    spend(size**3 / 10)
    for k in range(3 * size + 10):  # spare draws, since some inputs are poles
        point = dict(at)
        for x in inputs:
            if x not in counts:
                point[x] += sympy.Rational(draw.randrange(1, 1024), 1024)
            else:
                step = k if len(inputs) == 1 else draw.randrange(size + 5)
                point[x] = sympy.Integer(int(step % (counts[x] + 1)))
        known = {w: enclosure(value, {}, bits) for w, value in point.items()}
        row = [enclosure(function, known, bits) for function in functions]
        spend(5 * len(known))
        rows += [row] * all(value.is_finite() for value in row)
        if len(rows) > size + 5:
            break
    with flint.ctx.workprec(bits):
        values = flint.arb_mat(rows)
        return bool(rows and (values.transpose() * values).det() > 0)


def _moment(terms: Sequence[tuple[sympy.Expr, Sequence[sympy.Expr]]], powers: Powers) -> Any:
    return sympy.Add(*(c * math.prod(map(pow, place, powers)) for c, place in terms))


def _derivative(
    known: dict[Powers, sympy.Expr], order: Powers, symbols: Sequence[sympy.Symbol]
) -> sympy.Expr:
    if order not in known:
        k = next(k for k, n in enumerate(order) if n)
        earlier = _derivative(known, (*order[:k], order[k] - 1, *order[k + 1 :]), symbols)
        spend(1000 + 200 * sympy.count_ops(earlier))
        known[order] = sympy.expand_mul(earlier.diff(symbols[k]))
    return known[order]


def terms_of(value: sympy.Expr, inputs: list[sympy.Symbol]) -> list[sympy.Expr]:
    if value.is_Add and value.has(*inputs):
        return [term for part in value.args for term in terms_of(part, inputs)]
    if not value.is_Mul:
        return [value]
    lists = [terms_of(factor, inputs) for factor in value.args]
    spend(300 * math.prod(map(len, lists)))
    return [sympy.Mul(*factors) for factors in itertools.product(*lists)]


def _groups(function: sympy.Expr, inputs: list[sympy.Symbol], truth: Point) -> list[_Group]:
    groups: dict[sympy.Expr, _Group] = {}
    fixed = defaultdict(list)
    for term in terms_of(function, inputs):
        weight, kernel = term.as_independent(*inputs, as_Add=False)
        # A normaliser, such as exp(-b) in Poisson's law, belongs with the kernel.
        factors = set(sympy.Mul.make_args(weight))
        own = {
            f for f in factors if not is_polynomial(f) and f.free_symbols <= kernel.free_symbols
        }
        weight, kernel = sympy.Mul(*factors - own), sympy.Mul(kernel, *own)
        if kernel.free_symbols <= set(inputs):
            fixed[kernel].append(weight)
            continue
        kernel, places = _with_slots(kernel, inputs)
        slots = tuple(places.values())
        orders = itertools.permutations(slots) if len(slots) <= 4 else [slots]
        renamed = ((kernel.xreplace(dict(zip(o, slots, strict=True))), o) for o in orders)
        kernel, order = next((r for r in renamed if r[0] in groups), (kernel, slots))
        place = tuple(list(places)[slots.index(slot)] for slot in order)
        groups.setdefault(kernel, _Group(kernel, slots)).terms.append((weight, place))
    for group in groups.values():
        if (middle := _take_parity(group)) != 0:
            number, kernel = middle.as_coeff_Mul()
            fixed[kernel] += [number * weight for weight, _ in group.terms]
    loose = []
    for kernel, weights in fixed.items():
        if not any(
            _join(group, sympy.Add(*weights), kernel, truth) for group in groups.values()
        ):
            loose.append(_Group(kernel, (), [(sympy.Add(*weights), ())]))
    return [*groups.values(), *loose]


def _with_slots(
    kernel: sympy.Expr, inputs: list[sympy.Symbol]
) -> tuple[sympy.Expr, dict[sympy.Expr, sympy.Symbol]]:
    """A kernel with a slot for each polynomial in the parameters, and what fills each slot.

    Polynomials such as v + 1 and 2 v + 2, which differ by an affine map, share a slot.
    """
    places: dict[sympy.Expr, sympy.Symbol] = {}
    shapes: dict[sympy.Expr, sympy.Expr] = {}

    def slot(value: sympy.Expr) -> sympy.Symbol:
        return places.setdefault(value, sympy.Symbol(f" z{len(places)}"))

    def shared(value: sympy.Expr) -> sympy.Expr:
        shift, rest = value.as_coeff_Add()
        scale, shape = sympy.factor_terms(rest).as_coeff_Mul()
        if shape not in shapes:
            shapes[shape] = (slot(value) - shift) / scale
        return shift + scale * shapes[shape]

    def opened(value: sympy.Expr) -> sympy.Expr:
        if value.free_symbols <= set(inputs):
            return value
        if not value.has(*inputs) and is_polynomial(value):
            number, rest = value.as_coeff_Mul()
            return number * shared(rest)
        if (value.is_Add or value.is_Mul) and value.has(*inputs):
            free = [a for a in value.args if not a.has(*inputs) and is_polynomial(a)]
            others = [opened(a) for a in value.args if a not in free]
            return value.func(opened(value.func(*free)), *others)
        return value.func(*map(opened, value.args))

    parameters = sorted(kernel.free_symbols - set(inputs), key=sympy.default_sort_key)
    template = opened(kernel)
    if len(places) > len(parameters):
        places.clear()
        template = kernel.xreplace({w: slot(w) for w in parameters})
    return template, places


def _reduced(value: sympy.Expr) -> sympy.Expr:
    spend(100 * sympy.count_ops(value) ** 2)
    return sympy.cancel(sympy.expand(value)) if value.free_symbols else value


def _take_parity(group: _Group) -> sympy.Expr:
    """Note whether the kernel is even, or odd but for its value at 0, which is taken out."""
    mirrored = group.at([-slot for slot in group.slots])
    middle = group.at([sympy.S.Zero] * len(group.slots))
    if mirrored == group.kernel or (
        middle.is_Rational and _reduced(mirrored - group.kernel) == 0
    ):
        group.parity = 0
    elif middle.is_Rational and _reduced(mirrored + group.kernel - 2 * middle) == 0:
        group.kernel, group.parity = group.kernel - middle, 1
        return middle
    return sympy.S.Zero


def _join(group: _Group, weight: sympy.Expr, kernel: sympy.Expr, truth: Point) -> bool:
    """Put a term without parameters into a group, if it is that group's kernel somewhere."""
    numbers = {sympy.S.Zero, sympy.S.One, *truth.values(), *kernel.atoms(sympy.Rational)}
    trials = sorted({*numbers, *(-number for number in numbers)}, key=abs)
    for place in itertools.islice(itertools.product(trials, repeat=len(group.slots)), 100):
        spend(2000)
        ratio = sympy.powsimp(sympy.expand(kernel / group.at(place)))
        if ratio.is_Rational and ratio:
            group.terms.append((weight * ratio, place))
            return True
    return False


def _are_spanned(
    groups: list[_Group],
    wanted: list[tuple[int, Powers]],
    inputs: list[sympy.Symbol],
    counts: Counts,
    by_value: bool,
) -> bool:
    """Whether the kernels' values or derivatives combine to give each wanted monomial alone."""
    rows: dict[Powers, dict[tuple[int, Powers], flint.fmpq]] = defaultdict(dict)
    highest = max(sum(powers) for _, powers in wanted) + len(groups) - 1
    highest = max([highest, *(int(n) for n in counts.values() if n < math.inf)])
    spend(40 * highest**2)
    for g, group in enumerate(groups):
        unit, slopes = None, {(0,) * len(inputs): group.kernel}
        for order in (o for d in range(highest + 1) for o in _of_degree(len(inputs), d)):
            if any(k > counts.get(x, k) for x, k in zip(inputs, order, strict=True)):
                continue
            spend(50 * highest)
            if by_value:
                value = group.kernel.xreplace(
                    dict(zip(inputs, map(sympy.S, order), strict=True))
                )
            else:
                value = _derivative(slopes, order, inputs).xreplace(
                    dict.fromkeys(inputs, sympy.S.Zero)
                )
            for term in filter(None, sympy.Add.make_args(sympy.expand(value))):
                unit = unit or _unit_in(term, group)
                number, monomial = (term / unit).as_coeff_Mul()
                if not (number.is_Rational and is_polynomial(monomial)) or monomial.is_Add:
                    return False
                powers = tuple(int(monomial.as_powers_dict()[z]) for z in group.slots)
                rows[order][g, powers] = fraction(number)
    basis = echelon(list(rows.values()), list(dict.fromkeys(itertools.chain(*rows.values()))))
    return all({key: 1} in basis for key in wanted)


def _unit_in(term: sympy.Expr, group: _Group) -> sympy.Expr:
    """The factors of a term that vanish nowhere, and do not spoil the kernel's parity."""

    def is_unit(factor: sympy.Expr) -> bool:
        if factor.is_number:
            return bool(factor.is_positive and not factor.is_Rational)
        plain = isinstance(factor, sympy.exp) and is_polynomial(factor.exp)
        return plain and group.parity is None

    return sympy.Mul(*filter(is_unit, sympy.Mul.make_args(term)))
