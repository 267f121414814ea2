"""Underdamped Langevin dynamics, by the BAOAB splitting (Leimkuhler and Matthews, 2013).

There is no accept test, so the gradient may come from a minibatch. We add a diagonal mass
that equilibrates the Hessian's rows, a friction that grows with the frequency of the motion
(a generalised Langevin thermostat: Ceriotti, Bussi and Parrinello, 2009), and the kinetic
energy as a control variate.
"""

import copy
import math
from dataclasses import astuple

import numpy as np

from zlearn._checks import Floats
from zlearn.estimate import Estimate
from zlearn.singular.sampled.local._loss import CentredLoss

TURN = 0.6  # radians a step at a typical frequency; 2 is unstable
HEAT = 0.1  # the share of the energy that minibatch noise may add; it is then subtracted
MASS = 0.4  # of each auxiliary momentum, beside the chain's own mass of 1
PERIODS = (4, 20, 100, 500, 2500)  # the mean steps between collisions with each of them
BIAS = 0.01  # of a finite step and a short warm-up, as measured against exact readings
BATCHES = 16  # whose means give the error of a run's mean
# A blow-up undoes a block of steps. It is tried again so often, with the step cut by this.
BLOCK, RETRIES, BACK_OFF = 200, 20, 0.8
MEMORY = 1000  # steps to see all the arms of a singularity; a larger λ averages them sooner


class Escape(ValueError):
    """A chain has left the neighbourhood of the centre for a lower place."""


def means(chains: list["LangevinChain"]) -> Floats:
    """The mean energies of the chains, and their errors."""
    return np.transpose([astuple(chain.mean()) for chain in chains])


class LangevinChain:
    """Samples exp(-β K(x) - |x|² / 2 radius²), tunes itself, and records the energy β K.

    Attributes
    ----------
    curvature
        Each coordinate's mass: the root mean square change of its force over that of its place.
    step, caution
        The time step, and the share of the usual one that blow-ups and noise have left it.
    span
        The steps that cross the neighbourhood, and for which the momentum persists.
    level
        The mean energy of the last run, kept between 0 and d/2.
    share
        The coefficient of the control variate: how much of any excess heat β K takes.
    """

    def __init__(
        self, loss: CentredLoss, beta: float, radius: float, rng: np.random.Generator
    ) -> None:
        self.loss, self.beta, self.radius, self.rng = loss, beta, radius, rng
        # Start at a mode, since a long slide down a slope would leave the chain hot.
        nearby, spring = radius / 10 * rng.standard_normal(loss.size), radius**-2
        self.x = self.origin = loss.descend(nearby, radius, spring / beta)[1]
        self.momenta = rng.standard_normal((1 + len(PERIODS), loss.size))
        self.curvature, self.step, self.share = np.full(loss.size, spring), 1e-3, 0.0
        self.span, self.level = 10, 0.0
        for _ in range(5):  # Failures of these first guesses at the step are forgotten.
            self.caution, self.energies = 1.0, list[float]()
            self.run(20, memory=0)
        self._warm_up()

    def moved(self, beta: float, radius: float) -> "LangevinChain":
        """A copy that has settled at another temperature and radius."""
        chain = copy.copy(self)
        # Each move forgives a tenth of the caution that earlier blow-ups taught.
        chain.beta, chain.radius, chain.caution = beta, radius, min(1.1 * self.caution, 1)
        chain.curvature = (self.curvature - self.radius**-2) * beta / self.beta + radius**-2
        chain.energies = []
        chain.run(max(self.span, 20))
        chain._warm_up()
        return chain

    def mean(self) -> Estimate:
        """The mean energy, with an error by the method of batch means."""
        means = np.array([part.mean() for part in np.array_split(self.energies, BATCHES)])
        centred = means - means.mean()
        # Neighbours' covariance counts twice, and twice again for all longer lags. Estimating
        # it and the mean costs about three batches.
        scatter = centred @ centred + 4 * max(centred[1:] @ centred[:-1], 0)
        error = math.sqrt(scatter / (BATCHES * (BATCHES - 3)))
        return Estimate(float(means.mean()), error + 1e-12)

    def steps_for(self, error: float) -> int:
        """About how many steps measure the mean energy to this relative error."""
        # The energy has variance λ, and a span held some 20 independent values of it in trials.
        return int((self.span + 25) / (20 * max(self.level, 0.3) * error**2))

    def run(self, steps: int, memory: int = MEMORY) -> None:
        """Record ``steps`` energies, and then tune the chain to what they showed."""
        steps = max(min(steps, self.loss.left), BATCHES)
        self.sums, self.heat = np.zeros((4, self.loss.size)), 0.0
        for done in range(0, steps, BLOCK):
            for failures in range(1, RETRIES + 1):
                if self._attempt(min(steps - done, BLOCK)):
                    break
                self.step, self.caution = (
                    self.step * BACK_OFF**failures,
                    self.caution * BACK_OFF,
                )
            else:
                raise Escape("loss is not finite within radius, or falls without bound there")
        self._tune(steps, memory)

    def _tune(self, steps: int, memory: int) -> None:
        """Fit the mass, the step and the friction to the last run, of ``steps`` steps."""
        size, spring = self.loss.size, self.radius**-2
        # Means of (change of force)², move², their product, and (distance from the mode)².
        change, move, product, spread = self.sums / math.ceil(steps / 2)
        self.level = float(np.clip(np.mean(self.energies[-steps:]), 0, size / 2))

        # The mass is a moving average, in which the past counts for so many steps.
        past = max(memory / (1 + self.level), self.span) if memory else 0
        squared = past * self.curvature**2 + steps * np.nan_to_num(change / move)
        self.curvature = np.maximum(np.sqrt(squared / (past + steps)), spring)

        if self.loss.noisy:
            # Noise heats the directions that the loss holds, not those of the spring. The step
            # moves gently towards that which gives the heat allowed.
            self.share = np.clip(1 - spring * move.sum() / product.sum(), 0, 1)
            allowed = HEAT * (max(self.level, 0.5) + math.sqrt(size)) * steps
            self.caution = min(self.caution * (allowed / max(self.heat, allowed / 2)) ** 0.3, 1)
            self.step = TURN * self.caution
        else:
            # Chance heats all directions alike. The squared frequency is 1 in the units of the
            # mass, unless the stiff directions lie across the coordinates.
            self.share = 2 * self.level / size
            stiffness = np.sum(change / self.curvature) / abs(product).sum()
            self.step = TURN * self.caution / math.sqrt(max(1, stiffness))

        # A short run underrates the distance, so the span shrinks more slowly than it grows.
        distance = math.sqrt(np.mean(np.minimum(spread, self.radius**2) * self.curvature))
        self.span = int(max(np.clip(distance / self.step, self.span / 1.2, 2 * self.span), 10))

    def _warm_up(self) -> None:
        """Discard a few spans, in runs that each retune. Heat from noise is slow to show."""
        self.energies, (extra, shortest) = [], (200, 100) if self.loss.noisy else (0, 25)
        while len(self.energies) < min(2.5 * self.span + extra, self.loss.left / 4):
            # Cooling leaves heat in the auxiliary momenta, which would leak back slowly.
            self.momenta[1:] = self.rng.standard_normal(self.momenta[1:].shape)
            self.run(max(self.span, shortest))
        self.energies = []

    def _attempt(self, steps: int) -> bool:
        """Take ``steps`` steps, or change nothing and return False if they blow up."""
        x, momenta, size = self.x, self.momenta.copy(), self.loss.size
        p, stride = momenta[0], self.step / np.sqrt(self.curvature)
        keep, spring = math.exp(-1 / self.span), self.radius**-2
        sums, (energies, kinetic) = np.zeros((4, size)), np.empty((2, steps))
        value, gradient = self.loss(x)
        force = -self.beta * gradient - spring * x
        # Sliding downhill lowers the total energy. Only too long a step raises it by more than
        # all the heat that the chain can hold, and 12 deviations of a minibatch's loss.
        limit = self.beta * value + (spring * x @ x + p @ p) / 2
        limit += (math.sqrt(size) + 3) ** 2 + 12 * self.beta * self.loss.jitter
        for i in range(steps):
            before, pulled = x, force
            x = self._move(x, momenta, stride, force, keep)
            value, gradient = self.loss(x)
            force = -self.beta * gradient - spring * x
            energies[i], kinetic[i] = self.beta * value, p @ p / 2
            if not -1e15 < energies[i] + kinetic[i] + spring * (x @ x) / 2 < limit:
                return False
            if i % 2 == 0:  # which is often enough for tuning, and quicker
                change, move = pulled - force, x - before
                sums += change**2, move**2, change * move, (x - self.origin) ** 2
        self.x, self.momenta, self.sums = x, momenta, self.sums + sums
        self.heat += np.sum(kinetic - size / 2)
        self.energies.extend(energies - self.share * (kinetic - size / 2))
        return True

    def _move(
        self, x: Floats, momenta: Floats, stride: Floats, force: Floats, keep: float
    ) -> Floats:
        """One step from ``x``. The momenta change in place; row 0 is the chain's own."""
        p, rng = momenta[0], self.rng
        p += stride * force
        halfway = x + stride / 2 * p
        p[:] = keep * p + math.sqrt(1 - keep**2) * rng.standard_normal(len(x))
        for other, period in zip(momenta[1:], PERIODS, strict=True):
            if rng.random() * period < 1:
                # Keep the pair's total momentum, and redraw the rest.
                fresh = rng.normal(0, math.sqrt(1 + MASS), len(x))
                kick = (fresh - math.sqrt(MASS) * p + other) / (1 + MASS)
                p += math.sqrt(MASS) * kick
                other -= kick
        return halfway + stride / 2 * p
