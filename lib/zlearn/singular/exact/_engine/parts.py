"""The sum and product rules (Lin, 2011): a part in separate variables acts through its pair."""

from .germ import Germ
from .polyhedron import NO_ZERO, Pair
from .polynomial import linked


def independent_part(germ: Germ) -> Germ | None:
    """Some factors, or some generators, whose variables occur nowhere else."""
    seen: frozenset[int] = frozenset()
    for seed in sorted(germ.polys, key=len):
        if seed.variables & seen:
            continue
        variables = linked(seed.variables, germ.polys)
        members = [p for p in germ.polys if p.variables & variables]
        seen |= variables
        generators = tuple(g for g in germ.generators if g.variables & variables)
        factors = tuple(pair for pair in germ.factors if pair[0].variables & variables)
        if (
            len(members) < len(germ.polys)
            and variables <= germ.small - germ.outside
            and any(len(p) > 1 for p in members)
            and (not (generators and factors) or generators == germ.generators)
        ):
            width = len(germ.common)
            return Germ(
                germ.one,
                generators or (germ.one,),
                factors,
                common=(0,) * width,
                volumes=tuple(germ.volumes[i] if i in variables else 1 for i in range(width)),
                small=variables,
                half=germ.half & variables,
            )
    return None


def with_monomial_for(germ: Germ, part: Germ, pair: Pair) -> Germ:
    """Replace ``part`` by (x_1 ... x_θ)^q with amplitude (x_1 ... x_θ)^(p - 1), for λ = p/q."""
    own, width = part.small, len(germ.common)
    chosen = [] if pair == NO_ZERO else sorted(own)[: pair.theta]
    monomial = germ.one.monomial(
        pair.lam.denominator if i in chosen else 0 for i in range(width)
    )
    generators = tuple(g for g in germ.generators if not g.variables & own)
    factors = tuple(pair for pair in germ.factors if not pair[0].variables & own)
    return germ.but(
        generators=(generators or (germ.one,)) if part.factors else (*generators, monomial),
        factors=(*factors, (monomial, 1)) if part.factors else factors,
        volumes=tuple(
            pair.lam.numerator if i in chosen else 1 if i in own else germ.volumes[i]
            for i in range(width)
        ),
        half=germ.half - own,
    )
