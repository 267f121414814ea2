"""Changes of coordinates that keep the amplitude and the boundary, and so the pair."""

import itertools
import math
from collections.abc import Iterator

import flint
import numpy as np

from .bounds import pivots
from .budget import spend
from .germ import Germ
from .polyhedron import can_be_positive
from .polynomial import Poly, product
from .proof import Move, Names, Substitution

_FEW_TERMS = 6  # of a shear, so that each may be tried alone


def normal_crossing(germ: Germ) -> Move | None:
    """If the irreducible factors have independent gradients, take them all as coordinates."""
    pieces = list(dict.fromkeys(f for poly in germ.polys for f in poly.factors))
    bare = frozenset().union(*(f.variables for f in pieces if f.is_variable))
    curved = [f for f in pieces if not f.is_variable]
    directions = germ.small - germ.marked - bare
    if not 0 < len(curved) <= len(directions) or any(map(germ.on_base, pieces)):
        return None
    chosen = pivots(germ, curved, directions)
    if len(chosen) < len(curved):
        return None
    new = {f: f.variable(chosen[k]) for k, f in enumerate(curved)}
    return Move(
        germ.mapped(
            lambda p: product((new.get(f, f) ** k for f, k in p.factorisation[0]), germ.one)
        ),
        "The gradients of the factors are independent, so by the inverse function theorem "
        "{} may serve as the new {}."
        if len(curved) > 1
        else "The gradient of {} is not zero, so by the inverse function theorem it may "
        "serve as the new {}.",
        (tuple(curved), Names(tuple(chosen[k] for k in range(len(curved))))),
    )


def straighten(germ: Germ) -> Move | None:
    """Take a smooth factor or generator as a coordinate, solving for the old one exactly."""
    options = []
    for poly in (p for p in germ.polys if len(p) > 1 and not germ.on_base(p)):
        for i, slope in germ.slopes(poly).items():
            if i not in germ.marked and poly.degrees[i] == 1 and germ.is_unit(slope):
                uses = sum(len(p) * p.degrees[i] for p in germ.polys if p is not poly)
                cost = uses * len(poly) * len(poly.derivative(i)) ** 2
                options.append((cost, len(poly), i, poly))
    if not options:
        return None
    _, _, i, poly = min(options, key=lambda option: option[:3])
    text = "Take {} as the new {}: its derivative in that variable does not vanish."
    return Move(germ.straightened(poly, i), text, (poly, poly.variable(i)))


def complete_square(germ: Germ) -> Move | None:
    """Turn a x² + b x + c, with a a unit and x nowhere else, into a x² + c - b²/4a."""
    for poly, i in itertools.product(germ.polys, sorted(germ.small - germ.marked)):
        if poly.degrees[i] != 2 or any(i in p.variables for p in germ.polys if p is not poly):
            continue
        c, b, a = poly.in_powers(i)
        if germ.is_unit(a) and not germ.on_base(b) and (b or a.variables & germ.small):
            x, a_0 = poly.variable(i), germ.on_base(a)
            # Units of the same sign differ by a square, which rescaling x absorbs.
            rest = (a * c - (b * b).scaled(flint.fmpq(1, 4))) if b else a_0 * c
            text = "Complete the square in {}, and rescale it."
            return Move(germ.replacing({poly: x * x + rest}), text, (x,))
    return None


def unfold(germ: Germ) -> Move | None:
    """If x occurs only through (x + s)², with s a unit, take x² + 2 s x as the new x."""
    for i in sorted(germ.variables & germ.small - germ.marked):
        polys = [p for p in germ.polys if i in p.variables]
        if any(p.degrees[i] % 2 for p in polys) or not germ.is_unit(s := _centre(polys[0], i)):
            continue
        x, new = s.variable(i), {}
        for poly in polys:
            powers = germ.reduced(poly.substitute(i, x - s)).in_powers(i)
            if any(powers[1::2]):
                break
            new[poly] = s.constant(0)
            for coefficient in powers[::-2]:
                new[poly] = new[poly] * (x + s * s) + coefficient
        else:
            return Move(
                germ.replacing(new),
                "The variable {} occurs only through {}, which can take its place.",
                (x, x * (x + s + s)),
            )
    return None


def _centre(poly: Poly, index: int) -> Poly:
    """The s for which x → x - s cancels the most of the second highest power of x."""
    *_, second, first = poly.in_powers(index)
    return divmod(second, first)[0].scaled(flint.fmpq(1, poly.degrees[index]))


def deepest_point(germ: Germ) -> Move | None:
    """Parameters that a symmetry of the ideal shrinks may be set near zero."""
    held = germ.frozen.union(*(p.variables for p in (*germ.nonzero, *germ.positive)))
    small, free = (
        sorted(germ.variables & germ.small),
        sorted(germ.variables - germ.small - held),
    )
    if not free:
        return None
    steps = np.vstack([p.exponents - p.exponents[0] for p in germ.polys])[:, small + free]
    spend(50 + steps.size / 4)
    echelon, _, rank = flint.fmpz_mat((steps.T @ steps.astype(object)).tolist()).rref()
    rows = [list(map(int, row)) for row in echelon.tolist()[:rank]]
    rules = [row[len(small) :] for row in rows if not any(row[: len(small)])]
    equal = np.array(rules, dtype=object).reshape(-1, len(free))
    shrinks = can_be_positive(np.vstack([np.eye(len(free), dtype=np.int64), equal, -equal]))
    scaled = tuple(i for i, yes in zip(free, shrinks, strict=False) if yes)
    if not scaled:
        return None
    return Move(
        germ.but(small=germ.small.union(scaled)),
        "A rescaling that keeps the ideal shrinks {} to zero, so the worst point is there.",
        (Names(scaled),),
        shows_result=False,
    )


def shear(germ: Germ) -> Move | None:
    """Substitutions x → x + φ, with φ free of x, that leave fewer terms."""
    images = []
    for i in sorted(germ.variables - germ.marked - germ.frozen):
        if (image := _best_image(germ, i)) is not None:
            germ = germ.substituted(i, image)
            images.append((i, image))
    text = "Substitute {}" + (" in turn" if len(images) > 1 else "") + ", which keeps volumes."
    return Move(germ, text, (Substitution(tuple(images)),)) if images else None


def _best_image(germ: Germ, index: int) -> Poly | None:
    polys = sorted((p for p in germ.polys if index in p.variables), key=len)
    best, total = None, sum(map(len, polys))
    fewest = total
    for shift in dict.fromkeys(_shifts(germ, polys, index)):
        # Any dense polynomial has a shear that saves a few terms but lengthens the rest.
        image, terms = (
            shift.variable(index) + shift,
            shift.lead.height_bits() // 4 * total // 20,
        )
        for poly in polys:
            # What the highest power alone would become shows a hopeless shift cheaply.
            growth = math.comb(poly.degrees[index] + len(shift), len(shift))
            hopeless = growth * len(poly.in_powers(index)[-1]) > 20 * fewest
            terms += fewest if hopeless else len(germ.reduced(poly.substitute(index, image)))
            if terms >= fewest:
                break
        else:
            best, fewest = image, terms
    return best


def _shifts(germ: Germ, polys: list[Poly], index: int) -> Iterator[Poly]:
    """Shifts that cancel terms of a factor's second highest power of the variable."""
    for factor in dict.fromkeys(f for p in polys for f in p.factors if index in f.variables):
        shift = -_centre(factor, index)
        if index in germ.small:
            shift = shift - shift.at_zero(germ.small)
        terms = shift.terms() if len(shift) <= _FEW_TERMS else []
        yield from (part for part in (shift, *terms) if part.variables)
