"""An infinite box, with its ends at infinity brought in by a rational change of coordinates."""

import math

import sympy

from zlearn.singular._expressions import subexpressions

from .analytic import Point
from .box import Box
from .moments import terms_of
from .reading import Question, Wall, walls_of
from .series import is_arithmetic


def compactified(
    question: Question, box: Box, inputs: list[sympy.Symbol]
) -> tuple[Question, Box, Point, bool]:
    """The same model and box, ending at ±1 unless the prior decays exponentially.

    Then the old parameters by the new, which are 0 at the truth; and whether the model has
    poles at infinity. If so, its error is multiplied by factors that cancel them. That makes it
    smaller, so its pair is then only a lower bound.
    """
    images, ends, at = {}, dict(box), dict(question.at)
    nodes = subexpressions(question.values)
    for w in (w for w in box if not (box[w][1] - box[w][0]).is_finite):
        if any(
            n.has(w) and not (is_arithmetic(n) or n.is_Pow and n.exp.is_Integer) for n in nodes
        ):
            raise ValueError(f"the model is not a rational function of {w}")
        if not _is_damped(w, box[w], question.walls):
            low, high = (end - at[w] for end in box[w])
            # The finite end, if there is one, stays where it is.
            side = w if low.is_finite else -w if high.is_finite else w**2
            reach = 1 + sum(abs(end) for end in (low, high) if end.is_finite)
            images[w], at[w] = at[w] + reach * w / (1 - side), sympy.S.Zero
            ends[w] = tuple(end if end.is_finite else sympy.sign(end) for end in (low, high))
    values, poles = [], False
    for value in question.values if images else ():
        terms = [sympy.factor(term.xreplace(images)) for term in terms_of(value, inputs)]
        edges = (w + sign for w in images for sign in (1, -1))
        orders = {e: min(0, *(term.as_powers_dict()[e] for term in terms)) for e in edges}
        clearing = math.prod(edge**-order for edge, order in orders.items())
        values.append(sum(clearing * term for term in [*terms, -value.xreplace(question.at)]))
        poles |= clearing != 1
    prior = [Wall(value.xreplace(images), power) for value, power in question.walls]
    prior += [Wall(image.diff(w), 1) for w, image in images.items()]
    walls = [wall for wall in prior if not wall.power]
    for value, power in (wall for wall in prior if wall.power):
        walls += [Wall(factor, k * power) for factor, k in walls_of(sympy.factor(value), ())]
    return question._replace(values=values, at=at, walls=walls), ends, images, poles


def _is_damped(w: sympy.Symbol, ends: tuple[sympy.Expr, ...], walls: list[Wall]) -> bool:
    """Whether the prior falls faster than any power, which a rational model cannot outdo."""
    logs = (wall.power * wall.value.exp for wall in walls if isinstance(wall.value, sympy.exp))
    exponent = sympy.Add(*logs).expand().as_independent(w, as_Add=True)[1]
    if exponent.free_symbols <= {w} and exponent.is_rational_function(w):
        limits = {sympy.limit(exponent, w, end) for end in ends if not end.is_finite}
        if sympy.oo not in limits:
            return limits == {-sympy.oo}
    raise ValueError(f"the prior is not known to decay in {w}")
