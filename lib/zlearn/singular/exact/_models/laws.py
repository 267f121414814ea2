"""Whether a model is a probability law, and whether its divergence is like a squared distance.

The Kullback-Leibler divergence of p from the truth q is never below a multiple of the squared
size of the fibre ideal. It is not above one either, if the χ² distance ∫ (p - q)² / q is finite
and analytic near the point. These conditions are checked by quadrature, not proved.
"""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy

from zlearn._checks import Floats
from zlearn.singular._expressions import subexpressions, symbols_in

from .analytic import Point
from .quadrature import Evaluator, rule
from .ranges import ANY_REAL, Range, Ranges, zeros
from .series import is_arithmetic

# Nodes on each axis, by their number. A first glance, which most curves fail, takes fewer.
_NODES, _GLANCE = (0, 12_000, 600, 100), (0, 1500, 40, 24)
# How far a total may be from 1, by the number of axes: ten times the rule's usual error.
_TOLERANCE = 1e-10, 1e-6, 1e-3, 1e-3
# A step this long shows whether the total varies. One this short acts as a derivative.
LONG_STEP, _SHORT_STEP = 0.05, 1e-6
_DIRECTIONS = 4
# The given inputs take as many settings as fit in this many cells, within these limits.
_CELLS, _SETTINGS = 300_000, (3, 1000)
_ROUGHEST = 0.05  # the relative error past which a total says nothing
# The last node holds 2% of an integral that diverges as a logarithm, and more of any other.
_LARGEST_EDGE = 0.004
_LAST_COUNTS = 0.05  # counts lie closer than nodes, so the last stands for this share of them
_DEEPEST = -1e12  # of a log mass: below it, rounding hides the ratio of two masses
_FAR = 1e9  # stands for an infinite end
_REMEDY = (
    "If the model is a curve with normal noise, or a list of coordinates, pass density=False. "
    "Otherwise move the truth, or give the divergence itself to rlct"
)


class Masses(NamedTuple):
    """The log size and the sign of each cell's mass.

    The axes run over the model's entries, each outcome, and the settings of the given inputs.
    """

    size: Floats
    sign: Floats

    @property
    def is_negative(self) -> bool:
        return bool((~(self.sign >= 0) & (self.size > -np.inf)).any())


class Total(NamedTuple):
    """The mass for each value of the inputs that are given, and its relative error."""

    mass: Floats
    error: float

    def is_near(self, mass: Floats, error: float = 0) -> bool:
        return np.allclose(self.mass, mass, rtol=min(self.error + error, _ROUGHEST), atol=0)

    @property
    def is_positive(self) -> bool:
        return self.error < _ROUGHEST and bool((self.mass > 0).all())


@dataclass(frozen=True)
class Density:
    """A model as a law of the inputs in ``outcomes``, given the others.

    ``landmarks`` are the places where it may have a narrow peak or a zero. A ``sketch`` tries
    one setting of the given inputs, which is enough to show that most curves are no laws.
    """

    model: list[sympy.Expr]
    ranges: Ranges
    outcomes: tuple[sympy.Symbol, ...]
    landmarks: list[sympy.Expr]
    sketch: bool = False

    @property
    def spans(self) -> list[Range]:
        return [self.ranges[x] for x in self.outcomes]

    @property
    def endless(self) -> list[int]:
        """The axes on which the rule has open ends."""
        return [i for i, span in enumerate(self.spans, 1) if not span.values]

    def masses(self, at: Point, centre: Point | None = None, glance: bool = False) -> Masses:
        """The masses at the parameter ``at``, on a grid that is made for ``centre``."""
        evaluate = Evaluator(centre or at)
        cuts = [float(evaluate.value(place)) for place in self.landmarks]
        size = (_GLANCE if glance else _NODES)[len(self.endless)]
        rules = [
            rule(s._replace(low=evaluate.value(s.low), high=evaluate.value(s.high)), cuts, size)
            for s in self.spans
        ]
        room = _CELLS // math.prod(len(span.values) or size for span in self.spans)
        given = settings(
            {x: samples(span) for x, span in self.ranges.items() if x not in self.outcomes},
            1 if self.sketch else int(np.clip(room, *_SETTINGS)),
        )
        last = np.ones(max(map(len, given.values()), default=1))
        *grid, _ = np.ix_(*(nodes for nodes, _ in rules), last)
        volume = sum(map(np.log, np.ix_(*(weights for _, weights in rules), last)))
        inputs = given | dict(zip(self.outcomes, grid, strict=True))
        logs = map(Evaluator({**at, **inputs}).log, self.model)
        sizes, signs = np.swapaxes([np.broadcast_arrays(s + volume, z) for s, z in logs], 0, 1)
        return Masses(np.where(sizes < np.inf, sizes, -np.inf), signs)

    def edge_share(self, size: Floats, valid: Any) -> float:
        """The share of a sum in the last cells before an open end: large if it diverges."""
        terms = np.exp(size - size.max(where=valid, initial=-np.inf), where=valid, out=0 * size)
        terms, share = np.nan_to_num(terms), 0.0
        for axis in self.endless:
            # Among the first counts a zero is no end: the law may simply leave them out.
            span = self.spans[axis - 1]
            far = slice(
                terms.shape[axis] // 2 if span.whole and span.low.is_finite else 0, None
            )
            cells, inside = terms.swapaxes(0, axis)[far], valid.swapaxes(0, axis)[far]
            last = (cells[1:] + cells[:-1])[inside[1:] != inside[:-1]].sum()
            share += last * (len(cells) * _LAST_COUNTS if span.whole else 1)
        return share / terms.sum()

    def may_converge(self, at: Point) -> bool:
        """A quick test, which most curves fail: no mass is negative, and little is far out."""
        first = self.masses(at, glance=True)
        return not first.is_negative and self.edge_share(first.size, first.size > -np.inf) < 0.5

    def total(self, at: Point) -> Total:
        size, sign = self.masses(at)
        terms = np.where(valid := size > -np.inf, sign * np.exp(size), 0)
        mass = terms.reshape(-1, terms.shape[-1]).sum(axis=0)
        # A slow tail may hold many times the mass of its last node.
        return Total(mass, _TOLERANCE[len(self.endless)] + 20 * self.edge_share(size, valid))

    @np.errstate(all="ignore")
    def is_negative_near(self, point: Point, faces: list[sympy.Expr]) -> bool:
        return any(
            self.masses(at, point).is_negative for at in neighbours(point, faces, _SHORT_STEP)
        )

    @np.errstate(all="ignore")
    def check_support(self, truth: Point, faces: list[sympy.Expr]) -> None:
        if moving := symbols_in(end for span in self.spans for end in span[:2]):
            raise ValueError(
                f"model is a law whose support moves with {moving.pop()}. Without a common "
                f"support the divergence is not like a squared distance. {_REMEDY}"
            )
        near = next(neighbours(truth, faces, LONG_STEP))
        true, other = (self.masses(at, truth).size > -np.inf for at in (truth, near))
        # On a continuous axis a zero is a matter for the tails.
        axes = tuple(i for i, span in enumerate(self.spans, 1) if not span.whole)
        if (other.any(axis=axes) > true.any(axis=axes)).any():
            raise ValueError(
                "model has an empty cell: the truth gives probability 0 to an outcome that is "
                f"possible nearby, so the divergence is not like a squared distance. {_REMEDY}"
            )

    @np.errstate(all="ignore")
    def check_tails(self, point: Point, faces: list[sympy.Expr]) -> None:
        true = self.masses(point).size
        for at in neighbours(point, faces, _SHORT_STEP):
            other = self.masses(at, point).size
            gap = np.maximum(true, other) + np.log(-np.expm1(-abs(other - true)))
            if self.edge_share(2 * gap - true, true > _DEEPEST) > _LARGEST_EDGE:
                raise ValueError(
                    f"model has tails that are too heavy near {point}: ∫ p²/q diverges for "
                    f"the true q, so the divergence is not like a squared distance. {_REMEDY}"
                )


@np.errstate(all="ignore")
def check_range(model: list[sympy.Expr], ranges: Ranges, point: Point) -> None:
    """Refuse a pole or a branch point that a parameter moves into an input's range."""
    spans = {x: span for x, span in ranges.items() if not (span.whole or span is ANY_REAL)}

    @cache
    def trials(x: sympy.Symbol) -> Floats:
        places = map(Evaluator(point).value, [*spans[x][:2], *zeros(model, x, point)])
        far = np.nan_to_num([*samples(spans[x]), *places], posinf=_FAR, neginf=-_FAR)
        return np.unique(np.clip(far, float(spans[x].low), float(spans[x].high)))

    near = next(neighbours(point, [], _SHORT_STEP))
    for node in subexpressions(model if spans else ()):
        is_risky = isinstance(node, sympy.log) or (node.is_Pow and not is_arithmetic(node))
        inputs = [x for x in spans if is_risky and node.args[0].has(x)]
        if inputs and (base := node.args[0]).free_symbols <= {*point, *spans}:
            grid = settings({x: trials(x) for x in inputs}, _CELLS // 10)
            here, there = (
                np.sign(Evaluator({**at, **grid}).value(base)) for at in (point, near)
            )
            if np.ptp(here) > 1 or (here != there).any():
                raise ValueError(
                    f"model is not analytic at {point} over the whole range of its inputs, "
                    f"since {base} can vanish: narrow the range in over"
                )


def settings(values: dict[sympy.Symbol, Floats], most: int) -> dict[sympy.Symbol, Floats]:
    """Every combination of the inputs' values, or if there are too many, ``most`` at random."""
    if math.prod(map(len, values.values())) > most:
        draw = random.Random(0)
        return {x: np.array(draw.choices(list(own), k=most)) for x, own in values.items()}
    return dict(zip(values, np.transpose([*itertools.product(*values.values())]), strict=True))


def samples(span: Range) -> Floats:
    """A few values of an input that the model only depends on, with any finite ends."""
    if span.values:
        return np.array(span.values, float)
    low, high = (1 / 3, 2 / 3) if span is ANY_REAL else map(float, span[:2])
    low = low if math.isfinite(low) else min(high, 1) - 2
    return np.linspace(low, high if math.isfinite(high) else low + 2, 3)


def neighbours(point: Point, faces: list[sympy.Expr], step: float) -> Iterator[Point]:
    """Points about ``step`` away, in pairs of opposite directions but within the faces."""
    draw, centre = random.Random(0), {w: float(point[w]) for w in sorted(point, key=str)}
    # A probability or a scale must not cross 0 or 1.
    room = {w: min(abs(v) or 1, abs(abs(v) - 1) or 1, 1) for w, v in centre.items()}

    def broken(at: Point) -> float:
        return sum(min(Evaluator(at).value(face), 0) ** 2 for face in faces)

    for _ in range(_DIRECTIONS // 2):
        move = {w: draw.choice([-step, step]) * draw.uniform(0.3, 1) * room[w] for w in centre}
        for sign in (1, -1):
            at = {w: v + sign * move[w] for w, v in centre.items()}
            for w in centre if broken(at) else ():
                at = min(at, {**at, w: 2 * centre[w] - at[w]}, key=broken)
            yield at
