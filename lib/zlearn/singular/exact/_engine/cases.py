"""Case splits and weighted blow-ups: they cover a germ's base, whose pair is their least.

Blowing up is the step of Hironaka's (1964) resolution. Here its weights are those of a facet of
the Newton polyhedron, and charts that a symmetry exchanges are made once.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from .bounds import inner_support
from .budget import spend
from .germ import Germ
from .polyhedron import facet_weights
from .polynomial import Poly
from .proof import Move, Names, Split, Substitution
from .symmetry import fingerprint


def either(germ: Germ, value: Poly) -> Split:
    """The points at which a polynomial in the parameters vanishes, and the others."""
    return Split(
        "Either {} vanishes or it does not.",
        (value,),
        [
            Move(germ.where_zero([value]), "Where {} = 0:", (value,), shows_result=False),
            Move(germ.where_nonzero([value]), "Where {} ≠ 0:", (value,), shows_result=False),
        ],
    )


def find_zeros(germ: Germ) -> Split | None:
    """Separate the points of the base at which the factors, or all generators, vanish."""
    for factor, _ in germ.factors:
        if value := germ.on_base(factor):
            return either(germ, germ.doubtful_factors(value)[0])
    values = tuple(value for g in germ.generators if (value := germ.on_base(g)))
    if not values or germ.generators == (germ.one,):
        return None
    return Split(
        "The generators all vanish only at common zeros of {}.",
        (values,),
        [
            Move(germ.where_zero(values), "At those zeros:", shows_result=False),
            Move(germ.but(generators=(germ.one,)), "Elsewhere one of them is a unit."),
        ],
    )


def settle_coefficient(germ: Germ) -> Split | None:
    """Split on a coefficient, if the order of vanishing may jump along the base."""
    doubts = [f for p in germ.polys for f in p.factors if not f.variables & germ.small]
    for polys in [*([f] for f, _ in germ.factors), germ.generators]:
        supports = [(p, germ.support(p)) for p in polys if p.variables - germ.small]
        if doubts or not supports:
            continue
        order = min(map(germ.order, polys))
        if any(p.variables <= germ.small and germ.order(p) == order for p in polys):
            continue
        lowest = [
            germ.doubtful_factors(germ.coefficient(p, row))
            for p, rows in supports
            for row in rows[rows.sum(axis=1) == order]
        ]
        if all(lowest):
            doubts = min(lowest, key=lambda factors: sum(f.degree for f in factors))
    return either(germ, min(doubts, key=lambda f: f.size)) if doubts else None


def blow_up(germ: Germ) -> Split:
    """Blow up with the weights of a facet of the Newton polyhedron."""
    rows = inner_support(germ)
    # Variables that occur linearly are better kept out, to be solved for on the charts. So
    # they cost an eighth more, which tilts the ray off a tie between facets.
    linear = np.max([p.degrees for p in germ.polys], axis=0) == 1
    weights = facet_weights(rows, (8 + linear).tolist())
    # Marked variables first: a later chart need only be studied where the earlier ones vanish.
    centre = sorted(weights, key=lambda i: (i not in germ.half, i not in germ.marked, i))
    text = "Blow up the set where {} vanish"
    if max(weights.values()) > 1:
        text += ", with weights " + ", ".join(str(weights[i]) for i in centre)
    orbits = _orbits(germ, centre, weights)
    centre, distinct = list(itertools.chain(*orbits)), [orbit[0] for orbit in orbits]
    if len(distinct) < len(centre):
        text += ". Renaming variables turns every chart into one of those of {}"
    names = Names(tuple(centre)), Names(tuple(distinct))
    return Split(text + ".", names, _charts(germ, centre, distinct, weights))


def _orbits(germ: Germ, centre: list[int], weights: dict[int, int]) -> list[list[int]]:
    """The sets of variables that the germ's symmetries are seen to permute."""
    rows = np.vstack([p.exponents for p in germ.polys])
    looks = {k: (weights[k], np.sort(rows[:, k]).tobytes()) for k in centre}
    orbits, orders = list(range(rows.shape[1])), dict[Hashable, list[int]]()
    for position, k in enumerate(centre):
        alone = list(looks.values()).count(looks[k]) == 1
        if not alone and all(orbits[k] != orbits[i] for i in centre[:position]):
            key, order = fingerprint(germ, {**weights, k: -weights[k]})
            # Equal keys show a whole symmetry, which also joins the orbits of the others.
            for i, j in zip(order, orders.setdefault(key, order), strict=True):
                orbits = [orbits[i] if leader == orbits[j] else leader for leader in orbits]
    leaders = dict.fromkeys(orbits[k] for k in centre)
    return [[k for k in centre if orbits[k] == leader] for leader in leaders]


def _charts(
    germ: Germ, centre: list[int], chosen: list[int], weights: dict[int, int]
) -> Iterator[Move]:
    one_sided = bool(germ.half.intersection(centre))
    for k in reversed(chosen):
        both = k not in germ.half and (one_sided or weights[k] % 2 == 0)
        odd = any((p.exponents[:, k] % 2).any() for p in germ.polys)
        later = centre[centre.index(k) + 1 :]
        marked = [i for i in later if i in germ.marked]
        for sign in (1, -1) if both and odd else (1,):
            chart, images = _chart(germ, weights, k, sign)
            chart = chart.but(half=germ.half | {k}) if one_sided else chart
            for vanish in itertools.product((True, False), repeat=len(marked)):
                spend(50)
                units = [i for i, zero in zip(marked, vanish, strict=True) if not zero]
                free = [i for i in later if i in units or i not in marked]
                near = Names(tuple(i for i in centre if i not in free))
                text = "Chart {}, with {} near 0" + (" and {} not 0" if units else "")
                values = (Substitution(images), near, Names(tuple(units)))[: 2 + bool(units)]
                yield Move(_released(chart, free, units), text + ".", values)


def _chart(
    germ: Germ, weights: dict[int, int], k: int, sign: int
) -> tuple[Germ, tuple[tuple[int, Poly], ...]]:
    """x_k → ±x_k^w_k and x_i → x_k^w_i x_i; the Jacobian goes into ``volumes``."""

    def pulled(row: Sequence[Any]) -> tuple[Any, ...]:
        order = sum(weight * row[i] for i, weight in weights.items())
        spend(5 + float(order) / 1000)
        return (*row[:k], order, *row[k + 1 :])

    images = [germ.one.variable(i) for i in range(len(germ.common))]
    for i in weights:
        images[i] = germ.one.monomial(
            pulled(images[i].exponents[0].tolist()), sign if i == k else 1
        )
    chart = germ.mapped(lambda poly: poly.under_monomials(images)).but(
        common=pulled(germ.common),
        done=tuple(map(pulled, germ.done)),
        volumes=pulled(germ.volumes),
    )
    chart = chart.after((i, germ.one.constant(0), None) for i in weights)
    return chart, tuple(
        (i, images[i]) for i in sorted(weights) if not images[i].is_variable or sign < 0
    )


def _released(germ: Germ, free: list[int], units: list[int]) -> Germ:
    """Make parameters of ``free``. Those in ``units`` are not zero, so lose their marks."""

    def without(row: Sequence[Any], neutral: int = 0) -> tuple[Any, ...]:
        return tuple(neutral if i in units else entry for i, entry in enumerate(row))

    return germ.but(
        small=germ.small.difference(free),
        half=germ.half.difference(units),
        common=without(germ.common),
        done=tuple(map(without, germ.done)),
        volumes=without(germ.volumes, 1),
        positive=(*germ.positive, *(germ.one.variable(i) for i in units if i in germ.half)),
    ).where_nonzero(map(germ.one.variable, units))
