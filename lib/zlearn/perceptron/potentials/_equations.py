"""The saddle-point equations of K-step replica symmetry breaking, as a fixed-point map.

The ansatz is that of Parisi (1980), and its frozen form that of Krauth and Mézard (1989). The
unknowns form one vector, in which every value is allowed: the alignment asinh(R / √(q_0 - R²));
logit q_K; the logarithms of (q_i - q_{i-1}) / q_0; and those of m_i.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from zlearn._checks import Floats
from zlearn.perceptron.potentials._flow import settle
from zlearn.perceptron.potentials._sides import Response, binary

MOST_ALIGNED = 12.0  # then q_0 - R² is 2e-10, and further alignment is lost to rounding
TOLERANCE = 1e-7  # an entropy, a relative free energy or a 1 - R below this counts as zero
_LEAST_Q = 1e-10  # keeps the logarithm of a vanishing gap finite
_LEAST_GAP = 2e-5  # levels closer than this change -βf by less than its rounding
# Two points this near are one solution, and two exponents m with this log ratio are one step.
_SAME_POINT, _SAME_M = 0.01, 1e-4
_RATE = 4  # at which m and a frozen ln β follow their gradients; affects only speed


@dataclass(frozen=True)
class Model:
    """Two sides at a temperature. ``scale`` is a typical energy of one example.

    A ``frozen`` model adds a level with q = 1. That leaves the equations of a warmer system
    whose entropy vanishes, and its ln β becomes a last unknown. ``held`` keeps every m fixed.
    """

    examples: Callable[[float, float, float, Floats, Floats], Response]
    weights: Callable[[float, Floats, Floats], Response]
    beta: float
    scale: float
    frozen: bool = False
    held: bool = False

    @property
    def most_logit(self) -> float:
        """Where q_K counts as 1: at 1 - q_K = 1e-10, or when cold 1e-10 / β, down to 1e-15."""
        return 23 + (0 if self.frozen else min(math.log(max(self.beta * self.scale, 1)), 12))


def unknowns(alignment: float, spread: float, gaps: Floats, m: Floats) -> Floats:
    """The vector for 1 - q_K = ``spread``, and ``gaps`` q_0, q_1 - q_0, and so on."""
    logs = np.log(np.concatenate([[gaps.sum() / spread], gaps[1:] / gaps[0], m]))
    return np.append(alignment, logs)


class Ansatz:
    """Order parameters, and what one pass through the equations makes of them."""

    def __init__(self, model: Model, point: Floats) -> None:
        self.model, self.point, self.alignment = model, point, float(point[0])
        self.beta = math.exp(point[-1]) if model.frozen else model.beta
        self.steps = K = len(point) // 2 - 1
        self.all_steps = K + model.frozen
        logit = min(max(point[1], -25), model.most_logit + 1)  # a long step may overshoot
        self.spread = float(special.expit(-logit))
        shares = np.append(1, np.exp(point[2 : K + 2]))
        self.gaps = special.expit(logit) * shares / shares.sum()
        self.m = np.exp(point[K + 2 : 2 * K + 2])
        self.examples = model.examples(
            self.beta, self.alignment, self.spread, self.gaps, self.m
        )
        self.weights = model.weights(self.examples.mean, self.examples.gaps, self.m)
        self.entropy = self.weights.entropy + self.examples.entropy
        self.replicons = self.weights.curvatures * self.examples.curvatures
        self.bulges = self.weights.bulges + self.examples.bulges
        # -m² ∂(-βf)/∂m for each step.
        self.complexity = (
            -(self.m**2) * self.gaps[1:] * self.examples.gaps[1:] * self.bulges / 2
        )
        # 1 - q at each level.
        self.rooms = np.cumsum(np.append(self.gaps[1:], self.spread)[::-1])[::-1]
        # Only a corner can be the teacher, or its opposite.
        self.is_teacher = model.weights is binary and 1 - abs(self.weights.mean) < TOLERANCE
        # Pure states that have shrunk to points are beyond the equations' reach.
        self.has_shrunk = point[1] > model.most_logit - 0.5
        # On the hypercube they are as good as single corners well before that: when they are
        # 3,000 times wider, or when their field has a deviation of 10.
        self.is_freezing = (
            model.weights is binary
            and K > 0
            and (
                point[1] > model.most_logit - 8
                or self.m[-1] ** 2 * self.examples.gaps[-1] > 100
            )
        )

    def push(self) -> Floats:
        """The change in the unknowns that the equations ask for."""
        model, weights = self.model, self.weights
        alignment = math.asinh(weights.mean / math.sqrt(weights.gaps[0] + 1e-18))
        gaps = np.maximum(np.r_[weights.gaps[0] + weights.mean**2, weights.gaps[1:]], _LEAST_Q)
        spread = max(weights.inner, math.exp(-model.most_logit))
        # -βf is stationary in m when the two bulges cancel; m slides that way, but not past 1.
        m = self.m if model.held else np.minimum(self.m * np.exp(-_RATE * self.bulges), 1)
        wanted = unknowns(min(max(alignment, -MOST_ALIGNED), MOST_ALIGNED), spread, gaps, m)
        if model.frozen:  # from nearly infinite temperature up to the model's own β
            limits = -9 - math.log(model.scale), math.log(model.beta)
            wanted = np.r_[wanted, np.clip(self.point[-1] + _RATE * self.entropy, *limits)]
        return wanted - self.point

    @property
    def free_energy(self) -> float:
        return (
            self.examples.inner - (self.entropy + (self.complexity / self.m).sum()) / self.beta
        )

    @property
    def has_merged(self) -> bool:
        """Whether a step has become idle, its two overlaps or two exponents being one."""
        ratios = np.diff(np.log(self.m), append=np.inf)
        # Beside q = 1 all the levels crowd together, and a gap may be smaller in proportion.
        narrow = self.gaps[1:] < _LEAST_GAP * np.clip(30 * self.rooms[:-1], 1e-3, 1)
        return bool(narrow.any() or (ratios < _SAME_M).any())

    def is_near(self, other: "Ansatz | None") -> bool:
        return other is not None and np.abs(self.point - other.point).max() < _SAME_POINT

    def cooled(self, factor: float) -> tuple[Model, Floats]:
        """The model at a lower temperature, and a guess that keeps βm and β(1 - q_K)."""
        point = self.point.copy()
        if self.spread < 1e-3 and not self.model.frozen:  # wider states do not yet scale so
            point[1] += math.log(factor)
            point[self.steps + 2 :] -= math.log(factor)
        return replace(self.model, beta=factor * self.model.beta), point


def follow(model: Model, start: Floats, known: Ansatz | None = None) -> tuple[Ansatz, bool]:
    """Where the equations lead from ``start``, and whether they come to rest there.

    They are not followed into a ``known`` solution, nor once a step has become idle, nor once
    broken states have shrunk or frozen, when their fields are too wide to integrate.
    """

    def lost(now: Ansatz) -> bool:
        ended = now.has_merged or now.has_shrunk or now.is_freezing
        return ended if now.steps else now.is_near(known)

    first = Ansatz(model, start)
    # The push on the logarithm of a gap has the quadrature's error, over that gap.
    noise = 1e-11 / first.gaps[1:].min(initial=1e-3)
    return settle(first, lambda point: Ansatz(model, point), lost, noise)
