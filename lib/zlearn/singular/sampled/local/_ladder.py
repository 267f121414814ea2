"""Readings on a ladder of radii and temperatures, up to the highest that the calls afford.

No reading exceeds λ by much, since another place within reach can only lower it. So the radius
grows from well inside the edge, and steps back if the readings fall. What follows depends on
the centre. If it is *stationary*, the radius stops at the edge and β grows. If a slope or noise
would show at such a β, the centre is *displaced*: β stays, the radius goes on growing, and the
readings are corrected for the height of the centre.
"""

import math

import numpy as np

from zlearn.estimate import Estimate
from zlearn.singular.sampled.local._geometry import Neighbourhood
from zlearn.singular.sampled.local._langevin import BIAS, Escape, LangevinChain, means
from zlearn.singular.sampled.local._loss import CentredLoss
from zlearn.singular.sampled.local._tail import RUNG, STRIDE, YOUNG, possible_limits

GOAL = 0.015  # the relative error at which the work stops
FIRST_LOOK, ROUGH = 0.025, 0.2  # that asked of a new chain, and of one that is only passed
SPANS = 8  # that a warm-up and a first look take; a shorter run underrates its own error
# Rungs of the radius. If even the narrowest reaches a lower loss, centre is no minimum.
NARROWEST, FIRST, WIDEST = -6, -3, 24
# The errors by which readings must differ to show a rise, and a fall. Many pairs are tried for
# a fall, so it needs more.
RISE, FALL = 3, 3.5
NOT_A_MINIMUM = (
    "centre is not a minimum: loss is lower nearby."
    " Train further, or give beta and radius for a reading, which any centre has"
)


def difference(a: Estimate, b: Estimate, factor: float = 1.0) -> Estimate:
    return Estimate(factor * (a.value - b.value), factor * math.hypot(a.error, b.error))


class Ladder:
    """Chains on rungs (wider, colder). A step in either multiplies β K by about ``RUNG``."""

    def __init__(self, loss: CentredLoss, beta: float, rng: np.random.Generator) -> None:
        self.loss, self.rng, self.near = loss, rng, Neighbourhood(loss, beta, rng)
        self.chains: dict[tuple[int, float], LangevinChain] = {}
        self.wider, self.colder = FIRST, 0  # the top rung
        self.widest = 0 if self.near.is_stationary else WIDEST

    def at(self, wider: int, colder: float) -> LangevinChain:
        """The chain on a rung. A new one starts from the nearest, and runs for a first look."""
        if (rung := (wider, colder)) not in self.chains:
            beta = self.near.beta * RUNG**colder
            radius = self.near.radius * RUNG ** (wider / self.near.degree)
            nearest = min(self.chains, key=lambda other: math.dist(other, rung), default=None)
            self.chains[rung] = new = (
                self.chains[nearest].moved(beta, radius)
                if nearest
                else LangevinChain(self.loss, beta, radius, self.rng)
            )
            # Leave calls for a score of further rungs, but cross the neighbourhood twice.
            new.run(max(min(new.steps_for(FIRST_LOOK), self.loss.left // 25), 2 * new.span, 64))
        return self.chains[rung]

    def limit(self) -> Estimate:
        """Climb, and step back from any radius that lets the chain reach a lower place."""
        while True:
            try:
                return self._climb()
            except Escape:
                if self.wider <= NARROWEST or self.loss.left < 100:
                    raise ValueError(NOT_A_MINIMUM) from None
                # Cooling makes up for a narrower radius, and so affords a rung of margin.
                self.wider = self.widest = self.wider - (2 if self.near.is_stationary else 1)
                self.chains = {k: c for k, c in self.chains.items() if k[0] <= self.wider}
                self.colder = 0

    def _climb(self) -> Estimate:
        """Go up while the readings rise, and run longer while noise hides their limit."""
        near = self.near
        while True:
            top = self._checked_top()
            # Until the highest terms are felt, a plateau below the ceiling may be false.
            gain = RUNG ** (self.colder + self.wider * near.top_degree / near.degree)
            is_early = near.beta * gain < near.needed
            if is_early and top.level < (1 - 2 * GOAL) * near.bounds[1] and self._go_up(ROUGH):
                continue
            cools = near.is_stationary and self.wider == self.widest
            window = [
                self.at(self.wider, self.colder - k) if cools else self.at(self.wider - k, 0)
                for k in (2 * STRIDE, STRIDE, 0)
            ]
            rise = difference(self._checked_top().mean(), window[1].mean())
            rises = rise.value > RISE * rise.error
            limit = self._extrapolate(window, rises, is_early)
            # Readings without any noise come from a constant loss.
            if limit.error <= GOAL * limit.value or rise.error < 1e-9:
                return limit
            if rises and self._go_up(GOAL):
                continue
            # Double the run that gains most. The higher a reading, the more it moves the limit.
            gains = (means(window)[1] * [1, 2, 3]) ** 2 / [len(c.energies) for c in window]
            chain = window[np.argmax(gains)]
            # `changes` needs calls too: at a displaced centre, as many as the top chain took.
            spare = int(self.loss.left * (0.9 if near.is_stationary else 0.4))
            # Stop once a longer run would gain little, or the noise is lost in the bias.
            if spare < len(chain.energies) / 8 or rise.error < BIAS / 4 * limit.value:
                return limit
            chain.run(min(len(chain.energies), spare))

    def _go_up(self, precision: float) -> bool:
        """Take the next rung, if there is one and calls are left to measure it so well."""
        top, cools = self.at(self.wider, self.colder), self.wider == self.widest
        # Each rung's span is 3 times the last.
        cost = 3 * (SPANS * top.span + top.steps_for(precision))
        spare = self.loss.left / (1 if self.near.is_stationary else 2)
        may_cool = self.near.is_stationary and top.beta * RUNG < self.near.coldest
        if cost > spare or (cools and not may_cool):
            return False
        self.wider, self.colder = self.wider + (not cools), self.colder + cools
        return True

    def _checked_top(self) -> LangevinChain:
        """The top chain. Raises ``Escape`` if it reads below another, or any below zero."""
        top = self.at(self.wider, self.colder)
        # At a displaced centre the drop to the bottom lowers readings too, by up to so much.
        share, least = (GOAL, -1e-3) if self.near.is_stationary else (0.2, -0.5)
        for chain in self.chains.values():
            mean, fall = chain.mean(), difference(chain.mean(), top.mean())
            has_fallen = fall.value > FALL * fall.error + share * top.level + 1e-3
            is_negative = (
                mean.value + 3 * (mean.error + chain.beta * self.loss.base_error) < least
            )
            if is_negative or (has_fallen and self.wider > NARROWEST):
                raise Escape
        return top

    def _extrapolate(self, window: list[LangevinChain], rises: bool, early: bool) -> Estimate:
        """The median of the limits that three readings allow. Two errors reach either end."""
        near, (values, errors) = self.near, means(window)
        # What the curved directions still lack is known, and would hide a slower tail.
        values += [np.sum(0.5 / (1 + c.beta * c.radius**2 * near.curvatures)) for c in window]
        age = math.log(near.beta * near.rise / self.loss.size, RUNG) + self.wider + self.colder
        limits = possible_limits(
            values, errors, rises, near.top_degree, age, self.rng, near.top_degree > near.degree
        )
        # Readings that noise has put below the floor are no surer for that.
        limits += max(near.bounds[0] - np.median(limits), 0)
        low = values[2] - 2 * errors[2]  # The rise may have ended.
        low, value, high = np.clip([low, *np.quantile(limits, [0.5, 0.98])], *near.bounds)
        # Nor does a short and noisy run on the first rungs show a plateau.
        is_short = len(window[2].energies) < SPANS * window[2].span
        early |= age < YOUNG and is_short and errors[2] > GOAL * value
        error = max(value - low, (near.bounds[1] if early else high) - value) / 2
        return Estimate(float(value), math.hypot(error, BIAS * value))

    def changes(self) -> tuple[Estimate, Estimate]:
        """How far the reading moves when β is multiplied by 4, and at the last widening."""
        rungs = STRIDE if self.near.is_stationary else math.log(4, RUNG)
        top, warm = self.at(self.wider, self.colder), self.at(self.wider, self.colder - rungs)
        warm.run(0 if self.near.is_stationary else len(top.energies))
        wide, narrow = self.at(self.wider, 0).mean(), self.at(self.wider - 1, 0).mean()
        with_n = difference(top.mean(), warm.mean(), math.log(4, RUNG) / rungs)
        return with_n, difference(wide, narrow)

    def displaced(self, limit: Estimate, with_n: Estimate, with_radius: Estimate) -> Estimate:
        """Correct the limit for a centre above the bottom, by Richardson's method in β.

        A reading is about λ - β drop + c / β, where the last term is that of a loss that
        flattens far out. So the ``fall`` from β / 4 to β, times 4/3, is β drop + 4 c / β. As
        much of it as a descent confirms is put down to the drop, and the rest to c.
        """
        top, loss, bounds = self.at(self.wider, 0), self.loss, self.near.bounds
        # Readings that still rise with the radius rise with β too, which offsets the fall.
        expected = Estimate(math.log(4, RUNG) * max(with_radius.value, 0), 0)
        fall = difference(expected, with_n, 4 / 3)
        bottom = -math.inf if loss.noisy else loss.descend(top.x, top.curvature**-0.5)[0]
        most = top.beta * max(-bottom, 0)
        lack, noise = np.clip([fall.value, fall.error], -3 * top.beta * loss.base_error, most)
        if lack - 2 * noise > 0.5 + max(top.mean().value + lack, 0) / 2:  # over half of λ
            raise ValueError(NOT_A_MINIMUM)
        excess = max(fall.value - lack, 0) / 4
        # The model is rough: doubt all of the second correction, and a sixteenth of the first.
        doubt = min(math.hypot(noise, excess, lack / 16), np.ptp(bounds))
        value = float(np.clip(limit.value + lack - excess, *bounds))
        return Estimate(value, math.hypot(limit.error, doubt))
