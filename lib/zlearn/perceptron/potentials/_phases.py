"""The low and the high phase of a tabulated potential."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from zlearn._checks import Floats
from zlearn._progress import progress
from zlearn.perceptron.potentials._equations import (
    MOST_ALIGNED,
    TOLERANCE,
    Ansatz,
    Model,
    follow,
)
from zlearn.perceptron.potentials._limits import as_saddle, cold_limit, continuous_limit
from zlearn.perceptron.potentials._search import PhaseEnded, freeze, glass, hold, refine
from zlearn.perceptron.potentials._sides import Examples, Response, binary
from zlearn.perceptron.potentials._table import OutOfReach, Tabulated
from zlearn.perceptron.potentials.saddle import Saddle

# β times a typical energy, from which the limit β → ∞ is approached. The first usually serves.
_COLD = np.array([1e7, 1e10, 1e13])
_STEPS_FOR_LIMIT = 6  # the error of the staircase is then below 1e-7
_UNTRAINED = 0.0, -3.0  # an alignment and a logit q: R = 0 and q = 0.05
_TRAINED = 4.5, 9.0  # and R = 0.9997, q = 0.9999
# A first-order transition takes R above the first. Above the second, a phase is the high one.
_NEAR_TRANSITION, _HIGH = 0.7, 0.97


@dataclass(frozen=True)
class Request:
    """The checked arguments of `solve_potential`, for one alpha."""

    alpha: float
    beta: float
    steps: float
    weights: Callable[[float, Floats, Floats], Response]
    noise: float
    m: float | None

    def teacher_energy(self, table: Tabulated, sign: float) -> float:
        shares = (1 - self.noise, sign), (self.noise, -sign)
        return self.alpha * sum(p * table.teacher_energy(side) for p, side in shares if p)


def phases_of(request: Request, table: Tabulated, ground: Tabulated | None) -> list[Saddle]:
    """One phase, or the low and the high one.

    At zero temperature, ``ground`` forbids every stability at which the potential is not least.
    """
    if table.plunges or table.far_samples[1].min() < table.least == math.inf:
        raise OutOfReach
    least = request.alpha * table.least
    phases = _phases(replace(request, steps=0), ground, 1.0) if ground else []
    if ground and phases and request.steps:
        # A negative entropy shows that no corner minimises every term. And where only the
        # teacher does, a glass of higher energy may remain.
        exist = request.weights is not binary or (
            phases[0].q0 < 1 and min(p.entropy for p in phases) > -TOLERANCE
        )
        phases = _phases(request, ground, 1.0) if exist else []
    if phases:
        return [
            replace(p, beta=math.inf, energy=least, x=(math.inf,) * len(p.m)) for p in phases
        ]
    for beta in [request.beta] if request.beta < math.inf else _COLD / table.scale:
        if least == math.inf or not (phases := _phases(request, table, beta)):
            break
        # Just above a capacity, even a very cold student may rest on the plateau, with next to
        # no entropy. Such a state has been ruled out, so the search must start colder.
        if not ground or not any(
            p.q[-1] < 1 and p.entropy < 1e-4 and p.energy < least + 1 / beta for p in phases
        ):
            return phases
    if table.has_wall:
        raise ValueError(
            f"no student has finite energy at alpha = {request.alpha:g}: the potential "
            "forbids too much, so lower alpha or make its walls finite"
        )
    remedy = (
        "move alpha off the capacity" if ground else "for a very low temperature pass beta=inf"
    )
    raise ValueError(
        f"no saddle point has a 1 - q that can be resolved at alpha = {request.alpha:g}, "
        f"beta = {request.beta:g}: {remedy}"
    )


def _phases(request: Request, table: Tabulated, beta: float) -> list[Saddle]:
    """The distinct phases that the untrained student and the teacher lead to, in that order."""
    examples = Examples(table, request.alpha, request.noise)
    model = Model(examples, request.weights, beta, table.scale)
    low, high = _symmetric(model, np.array(_UNTRAINED)), None
    if request.noise < 0.5 and not (low and low.is_teacher):
        # A potential may prefer the teacher's opposite.
        sign = min((1, -1), key=lambda side: request.teacher_energy(table, side))
        # What holds a student at the teacher when warm still holds it when cold.
        warm = replace(model, beta=min(beta, 1 / table.scale))
        high = Ansatz(warm, np.array([sign * MOST_ALIGNED, warm.most_logit]))
        if not (high.is_teacher and request.teacher_energy(table, sign) < math.inf):
            # Otherwise start 1e-7 from the teacher, a little short of the flow's limits.
            start = np.array([sign * (MOST_ALIGNED - 3), model.most_logit - 7])
            high = _symmetric(model, start, low)
    saddles = list(filter(None, (_solution(request, table, a) for a in (low, high) if a)))
    if len(saddles) == 1 and request.steps and request.weights is binary and not request.m:
        # Near a first-order transition, the rival phase may exist only with broken symmetry.
        rho = saddles[0].rho
        side = (
            _UNTRAINED if abs(rho) > _HIGH else (math.copysign(_TRAINED[0], rho), _TRAINED[1])
        )
        rival = glass(model, side, rho) if abs(rho) > _NEAR_TRANSITION else None
        if rival and (saddle := _solution(request, table, rival)):
            return sorted([*saddles, saddle], key=lambda found: abs(found.rho))
    return saddles


def _symmetric(model: Model, start: Floats, known: Ansatz | None = None) -> Ansatz | None:
    """The symmetric solution that ``start`` leads to, unless that is none, or is ``known``."""
    found, at_rest = follow(model, start, known)
    if found.is_teacher:
        return found
    if found.has_shrunk or found.is_near(known):
        return None
    if found.examples.escapes:
        raise OutOfReach
    if model.beta * model.scale > 100 * _COLD[0] and (found.spread < 1e-10 or not at_rest):
        return None  # rounding errors of order β drown the entropy
    if not at_rest:
        raise RuntimeError(
            "the replica-symmetric equations did not converge: change alpha or beta a little"
        )
    return found


def _solution(request: Request, table: Tabulated, first: Ansatz) -> Saddle | None:
    """Break the symmetry step by step, and take whichever limits were asked for."""
    steps = _STEPS_FOR_LIMIT if request.steps == math.inf else int(request.steps)
    if first.is_teacher:
        sign = math.copysign(1, first.weights.mean)
        energy, error = request.teacher_energy(table, sign), (1 - sign) / 2
        teacher = Saddle(
            request.alpha,
            request.beta,
            sign,
            1.0,
            error,
            energy,
            0.0,
            0.0,
            q=(1.0,),
            replicons=(0.0,),
        )
        return _padded(teacher, request) if energy < math.inf else None
    overdrawn = request.weights is binary and not first.all_steps and first.entropy < -TOLERANCE
    if steps and overdrawn and table.has_wall and not freeze(first):
        return None  # the walls leave no corner, however warm
    before = last = first
    with progress(None, "steps", steps) as bar:
        while last.all_steps < steps:
            try:
                broken = hold(last, request.m) if request.m else refine(last, steps)
            except PhaseEnded:
                return None
            if broken is None:
                break
            if broken.examples.escapes:
                raise OutOfReach
            bar.update(broken.all_steps - last.all_steps)
            before, last = last, broken
    cooled = request.beta == math.inf and first.model.beta * table.scale > _COLD[0] / 2
    convert = cold_limit if cooled else as_saddle
    if request.steps == math.inf and last.all_steps == steps:
        return continuous_limit(convert(request.alpha, before), convert(request.alpha, last))
    return _padded(convert(request.alpha, last), request)


def _padded(saddle: Saddle, request: Request) -> Saddle:
    """Add idle steps, up to the number that was asked for."""
    idle = int(request.steps) - len(saddle.m) if request.steps < math.inf else 0
    m = request.m or 1.0
    return replace(
        saddle,
        q=saddle.q + saddle.q[-1:] * idle,
        m=saddle.m + (m,) * idle,
        x=saddle.x + (m * request.beta,) * idle,
        replicons=saddle.replicons + saddle.replicons[-1:] * idle,
        complexity=saddle.complexity + (0.0,) * idle,
    )
