"""A solution as a result, and its two limits: β → ∞ and K → ∞, by Richardson's method."""

import math
from dataclasses import replace

import numpy as np

from zlearn.perceptron.potentials._equations import Ansatz, follow
from zlearn.perceptron.potentials._table import OutOfReach
from zlearn.perceptron.potentials.saddle import Saddle

# Seven tenfold coolings take β from 1e7 to 1e14, where the rounding of βV takes over.
_COOLING, _MOST_COOLINGS = 10, 7
# The overlaps have settled once a cooling moves them less than the first, for what is left is a
# ninth of that, and a 1 - q that still shrinks is below the second. A free energy that moves by
# the third, in units of V, belongs to another solution.
_SETTLED, _POINTLIKE, _JUMP = 1e-5, 1e-7, 1e-3
# The entropy diverges if a cooling lowers it by the first, or by the second and by the third's
# share of the fall before: a finite limit leaves a tenth, and a logarithm all of it.
_PLAIN_FALL, _FAINT_FALL, _STEADY = 1e-2, 1e-5, 0.7
# A replicon tends to 0 if it is below the first, and to infinity if it grows by the second.
_LEAST_REPLICON, _GROWTH = 1e-4, 1.5


def as_saddle(alpha: float, ansatz: Ansatz) -> Saddle:
    """The result at the temperature of ``ansatz``."""
    beta, frozen = ansatz.model.beta, ansatz.model.frozen
    rho, x = ansatz.weights.mean + 0.0, np.r_[ansatz.m * ansatz.beta, [ansatz.beta] * frozen]
    q = np.r_[np.cumsum(ansatz.gaps), [1.0] * frozen]
    replicons = np.r_[ansatz.replicons, [0.0] * frozen]
    complexity = ansatz.complexity if ansatz.model.held else np.zeros(len(x))
    return Saddle(
        alpha,
        beta,
        rho,
        float(q[0]),
        math.acos(rho) / math.pi,
        ansatz.examples.inner,
        0.0 if frozen else ansatz.entropy,
        float(replicons.max()),
        q=tuple(q.tolist()),
        m=tuple((x / beta).tolist()),
        x=tuple(x.tolist()),
        replicons=tuple(replicons.tolist()),
        complexity=tuple(complexity.tolist()),
    )


def cold_limit(alpha: float, ansatz: Ansatz) -> Saddle:
    """The limit β → ∞: cool tenfold until the overlaps settle, and see what still moves."""
    warmer, at_rest = follow(*ansatz.cooled(1 / _COOLING))
    for _ in range(_MOST_COOLINGS):
        warm, cold = as_saddle(alpha, warmer), as_saddle(alpha, ansatz)
        if ansatz.examples.escapes:
            raise OutOfReach
        shrinking = _POINTLIKE < ansatz.spread < warmer.spread / 2
        moved = abs(cold.rho - warm.rho) + abs(cold.q0 - warm.q0)
        jumps = (
            abs(cold.free_energy - warm.free_energy) > _JUMP * (1 + alpha) * ansatz.model.scale
        )
        if at_rest and moved < _SETTLED and not shrinking and not jumps:
            break
        warmer, (ansatz, at_rest) = ansatz, follow(*ansatz.cooled(_COOLING))
    else:
        raise ValueError(
            f"the ground states at alpha = {alpha:g} cannot be resolved, because the "
            "potential is nearly flat at their stabilities: pass a large finite beta, or raise "
            "alpha"
        )
    limit = _extrapolated(warm, cold, 1 / (_COOLING - 1))  # the corrections are of order 1/β
    # The entropy falls like -ln β on the sphere, or if stabilities pile up at one point.
    fall = warm.entropy - cold.entropy
    diverges = fall > _PLAIN_FALL or (
        fall > _FAINT_FALL
        and fall > _STEADY * (follow(*warmer.cooled(1 / _COOLING))[0].entropy - warm.entropy)
    )
    entropy = -math.inf if diverges else round(limit.entropy, 6) + 0.0
    replicons = [
        0.0 if now < _LEAST_REPLICON else math.inf if now > _GROWTH * before else now
        for before, now in zip(warm.replicons, cold.replicons, strict=True)
    ]
    q = (*cold.q[:-1], 1.0) if ansatz.spread < warmer.spread / 2 else cold.q
    shrinks = np.array(cold.m) < np.array(warm.m) / 2
    return replace(
        limit,
        beta=math.inf,
        q0=q[0],
        entropy=entropy,
        replicon=max(replicons),
        q=q,
        m=tuple(np.where(shrinks, 0.0, cold.m).tolist()),
        x=tuple(np.where(shrinks, cold.x, math.inf).tolist()),
        replicons=tuple(replicons),
    )


def _extrapolated(coarse: Saddle, fine: Saddle, share: float) -> Saddle:
    """Richardson's extrapolation: go on past ``fine`` by a ``share`` of the last change."""

    def limit(name: str) -> float:
        before, now = getattr(coarse, name), getattr(fine, name)
        return float(now + share * (now - before) if math.isfinite(now) else now)

    rho, error, energy, entropy = map(limit, ("rho", "error", "energy", "entropy"))
    return replace(fine, rho=rho, error=error, energy=energy, entropy=entropy)


def continuous_limit(coarse: Saddle, fine: Saddle) -> Saddle:
    """The limit K → ∞. A staircase of K steps errs by about (K + 1)⁻⁴."""
    ratio = ((len(fine.m) + 1) / (len(coarse.m) + 1)) ** 4
    limit = _extrapolated(coarse, fine, 1 / (ratio - 1))
    return replace(
        limit,
        free_energy_error=2 * abs(limit.free_energy - fine.free_energy) + 1e-8,
        rho_error=2 * abs(limit.rho - fine.rho) + 1e-6,
    )
