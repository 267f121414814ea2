"""The particle set of a sequential Monte Carlo sampler (Del Moral, Doucet and Jasra, 2006).

The target is prior(w) exp(-beta energy(w)) on the set where the energy is at most ``width``.
The particles live on islands, which are resampled apart (Vergé and others, 2015). Unlike the
usual fixed number of moves, these go on until the particles are measured to have forgotten
where they began. Each half of the islands fits its proposals to the other, which has no kin.
"""

import copy
import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from zlearn._checks import Floats, Indices
from zlearn._ladder import ISLANDS, log_mean, relative_weights, resample
from zlearn.estimate import Estimate
from zlearn.singular.sampled.smc import components, mixture, moves
from zlearn.singular.sampled.smc.charts import FLAT, Chart, choose_chart, leave_chart
from zlearn.singular.sampled.smc.components import Component
from zlearn.singular.sampled.smc.energy import EnergyFunction
from zlearn.singular.sampled.smc.mixture import Mixture

WATCHED = 512  # Particles whose memory is measured: enough to know a correlation to 0.05.
# The most work on a level, as a multiple of what the energy needed to forget. With a gradient
# it is more: one trajectory crosses a singular valley, but hardly moves along it.
PATIENCE, HAMILTONIAN_PATIENCE = 1.5, 3
# The rest affect only speed.
# The rates to which steps are tuned, near the optima of a random walk and of a trajectory.
ACCEPTANCE, HAMILTONIAN_ACCEPTANCE = 0.3, 0.75
LEVEL_COST, FIT_LIFE = 20, 30  # In plain steps: a typical level, and how long a fit serves.
SLIDE = 6  # How much more work charted walks get: a slide lasts, where a jitter does not.
LONGEST_STEP = 2.7  # Steps are varied, then cut at 1: this makes most of them whole.
LEAST_DISCOUNT = 0.02  # So no kind of move gets over fifty times the work of another.
WHOLE_STEPS = 0.06  # The share of steps that are whole, and so can leap between modes.


class Memory(NamedTuple):
    """Correlations across a level: of the energy, and of the slowest coordinate's size."""

    energy: float
    slowest: float


FORGOTTEN = Memory(0.2, 0.5)  # The weights depend on the energy alone, so it must forget more.


class Level(NamedTuple):
    """A target, each island's log mass there, and the energies, an island a row.

    ``variance`` is that of the log mass, had every level been mixed perfectly. ``pull`` is the
    rate, in log beta, at which the particles are drawn into the prior's tails.
    """

    beta: float
    width: float
    log_z: Floats
    energy: Floats
    variance: float
    memory: Memory = Memory(0, 0)
    pull: float = 0.0

    def log_mass(self, width: float = np.inf) -> Estimate:
        """Of the energies up to ``width``. A lucky agreement does not lower the error."""
        with np.errstate(divide="ignore"):
            log = log_mean(self.log_z + np.log((self.energy <= width).mean(axis=1)))
        return Estimate(log.value, max(log.error, math.sqrt(self.variance)))


def robust_scale(rows: Floats) -> Floats:
    """Each row's deviation, were it normal, from a range that heavy tails do not inflate."""
    rows = np.sort(rows[:, :: max(rows.shape[1] // WATCHED, 1)], axis=1)
    tail = rows.shape[1] // 15  # One and a half deviations out.
    return ((rows[:, -tail - 1] - rows[:, tail]) / 3)[:, None] + 1e-300


class ParticleSet:
    """Particles ``w``, one a column, with their parts, energies and log prior densities.

    ``levels`` records the targets so far. ``effort`` multiplies the work that a level may take.
    Jumps also try the ``modes`` and ``necks`` that searches have found, here or in the ``last``
    run.
    """

    def __init__(
        self, model: EnergyFunction, size: int, rng: np.random.Generator, effort: int, last: Any
    ) -> None:
        self.model, self.prior, self.rng, self.effort = model, model.prior, rng, effort
        self.size, self.beta, self.width = size, 0.0, np.inf
        self.w = self.prior.draw(size, rng)
        self.prior.admit(self.w)
        self.log_prior = self.prior.log_density(self.w)
        if not np.isfinite(self.log_prior).all():
            raise ValueError("prior must have a finite density at its own draws: check it")
        self.first_draws, self.plausible = self.w.copy(), self.log_prior.min()
        self.parts = model.evaluate(self.w)
        self.energy = model.checked_energy(self.parts, self.w)
        finite = np.vstack([self.energy, self.parts])[:, np.isfinite(self.energy)]
        self.first_sizes = np.median(np.abs(finite[:, ::16]), axis=1) if finite.size else finite
        self.noise = np.zeros_like(self.parts)
        # Even islands that agree exactly can all miss a region of one particle's mass.
        self.levels = [Level(0.0, np.inf, np.zeros(ISLANDS), self.by_island(), size**-2.0)]
        self.modes: list[Floats] = last.modes if last else []
        self.necks: list[Component] = last.necks if last else []
        self.is_multimodal: bool = last.is_multimodal if last else False
        self.last_sample = last.w if last else self.w[:, :0]
        self.guide: list[Component] = []
        self.fits: list[Any] = [None, None]
        self.recent = [self.w[:, :0]] * 2
        slots = len(self.w) + len(self.parts)
        self.steps: dict[tuple[str, int], Floats] = defaultdict(lambda: np.ones(slots))
        self.stride, self.fit_age = len(self.w) ** -0.25, np.inf
        leaps = ["hamiltonian"] if model.gradient is not None else []
        slides = [f"charted {kind}" for kind in moves.WALKS] if model.has_sheets else []
        self.clock = dict.fromkeys(["jump", *moves.WALKS, "redraw", *leaps, *slides], 0.0)

    @property
    def halves(self) -> tuple[slice, slice]:
        return slice(self.size // 2), slice(self.size // 2, self.size)

    def subset(self, size: int) -> "ParticleSet":
        """Fewer particles, unguided, which can move without disturbing these."""
        new = copy.copy(self)
        new._select(np.arange(size) * self.size // size)
        new.size, new.steps, new.modes, new.necks = size, copy.deepcopy(self.steps), [], []
        return new

    def by_island(self) -> Floats:
        """A copy of the energies, an island a row."""
        return self.energy.reshape(ISLANDS, -1).copy()

    def _select(self, parents: Indices) -> None:
        self.w, self.parts = self.w.take(parents, axis=1), self.parts.take(parents, axis=1)
        self.energy, self.log_prior = self.energy[parents], self.log_prior[parents]

    def advance(self, beta: float, width: float = np.inf) -> Level:
        """Reweight to a narrower target, resample, and move."""
        last, energy = self.levels[-1], self.by_island()
        fall = (beta - self.beta) * energy if beta > self.beta else 0.0
        log_weights = np.where(energy <= width, -fall, -np.inf)
        parents, gain = resample(log_weights, self.rng)
        self._select(parents)
        self.beta, self.width = beta, width
        memory = self.mix()
        variance = last.variance + relative_weights(log_weights.ravel())[0].var() / self.size
        pull = np.cov(self.prior.log_tails(self.w), beta * self.energy)[0, 1]
        level = Level(beta, width, last.log_z + gain, self.by_island(), variance, memory, pull)
        self.levels = [*self.levels, level]  # Not in place: a shallow copy keeps its own.
        return level

    def measure(self, w: Floats) -> tuple[Floats, Floats]:
        """The log prior, and the energy, which is infinite wherever it is undefined."""
        log_prior, energy = self.prior.log_density(w), np.full(w.shape[1], np.inf)
        if (inside := np.flatnonzero(log_prior > -np.inf)).size:
            energy[inside] = self.model.energy(self.model.evaluate(w.take(inside, axis=1)))
        return log_prior, np.where(energy > -np.inf, energy, np.inf)

    def log_target(self, w: Floats) -> Floats:
        log_prior, energy = self.measure(w)
        is_inside = (energy <= self.width) & (energy < np.inf)
        return np.where(is_inside, log_prior - self.beta * energy, -np.inf)

    @property
    def soft_beta(self) -> float:
        """The temperature at which a quadratic well is as wide as the target's."""
        return self.beta + len(self.w) / (2 * self.width + 1e-300)

    def height(self, w: Floats) -> Floats:
        """The log target with a slope in place of a tube's wall, so that it can be climbed."""
        log_prior, energy = self.measure(w)
        return log_prior - self.soft_beta * energy

    def score(self, w: Floats) -> Floats:
        return self.model.score(w, self.beta)

    def mix(self, thoroughness: int = 1) -> Memory:
        """Move until the energy, and for a while longer every coordinate, has lost its past."""
        some = slice(None, None, max(self.size // WATCHED, 1))
        if self.model.has_sheets:
            self.noise = self.model.noise(self.w)
        self.guide = self.necks + [
            components.fit_mode(self.height, top, robust_scale(self.w), self.rng)
            for top in self.modes
        ]

        def traits() -> Floats:
            return np.vstack([self.energy[some], components.log_size(self.w[:, some])])

        def squashed() -> Floats:
            x = (traits() - middle) / scale
            x /= 1 + np.abs(x)
            return x - x.mean(axis=1, keepdims=True)

        middle, scale = np.median(traits(), axis=1, keepdims=True), robust_scale(traits())
        start, spent, self.fit_age = squashed(), 0.0, np.inf
        memory = np.ones(len(start))
        limit = self.effort * (60.0 + 10 * min(len(self.w), 30))  # Ten sweeps, and a minimum.
        # Memory cannot see a mode that is still almost empty, so these moves are always made.
        rounds = self.effort * thoroughness**3 if self.guide else 0
        for kind in ("jump", "jump", "redraw") * rounds:
            self._move(kind)
        while spent < limit:
            kind = min(self.clock, key=self.clock.__getitem__)
            spent += (cost := self._move(kind))
            now, before = squashed(), memory
            variances = (start.var(axis=1) + 1e-9) * (now.var(axis=1) + 1e-9)
            memory = (start * now).mean(axis=1) / np.sqrt(variances)
            # The kinds of move get equal work, less a discount for the memory that they erase.
            kept = np.fmin(memory[0] / before[0], memory.mean() / before.mean())
            discount = np.fmax(np.clip(kept, 0, 1) ** (LEVEL_COST / cost), LEAST_DISCOUNT)
            self.clock[kind] += cost * discount / (SLIDE if "charted" in kind else 1)
            if memory[0] < FORGOTTEN.energy / thoroughness:
                if memory.max() < FORGOTTEN.slowest / thoroughness:
                    break
                patience = PATIENCE if self.model.gradient is None else HAMILTONIAN_PATIENCE
                limit = min(limit, self.effort * patience * max(spent, 4))
        self.prior.admit(self.w)
        self.plausible = min(self.plausible, self.log_prior.min() - 1)
        return Memory(float(memory[0]), float(memory[1:].max()))

    def refit(self, grow: bool = False) -> None:
        """Fit a density for each half of the islands to the other half."""
        d, last, self.fits, self.metrics = len(self.w), self.fits, [], []
        self.fit_age, own = 0.0, [self.w[:, half] for half in self.halves]
        if self.model.gradient is not None:
            # A dense matrix needs more distinct points than a half may hold.
            count = max(self.size // 2, 2 * d * (d <= components.MOST_DENSE))
            both = zip(own[::-1], self.recent, strict=True)
            self.recent = [np.hstack(points)[:, :count] for points in both]
            self.metrics = [components.fit_scores(w, self.score(w)) for w in self.recent]
        for i in (0, 1):
            fits = [Mixture([metric]) for metric in self.metrics[i : i + 1]]
            if d <= components.MOST_BY_MOMENTS:
                guided = last[i] and last[i].joined(self.guide)
                fits += mixture.candidates(own[1 - i], guided, grow, self.rng)
            self.fits.append(mixture.best_of(fits, own[i][:, ::4]))

    def _move(self, kind: str) -> float:
        """One Metropolis-Hastings step of every particle. Returns its cost, in plain steps."""
        if kind in ("jump", "hamiltonian") and self.fit_age > FIT_LIFE:
            self.refit(grow=self.steps["jump", 0][0] < LONGEST_STEP)
        walk = kind.removeprefix("charted ")
        if walk in moves.WALKS:
            cost = self._walk(walk, is_charted=walk != kind)
        else:
            cost = self._fitted_move(kind)
        self.fit_age += cost
        return cost

    def _walk(self, kind: str, is_charted: bool) -> float:
        chart = choose_chart(self.model, self.w, self.parts, self.rng) if is_charted else FLAT
        z, slots = self.w.copy(), np.arange(len(self.w))
        z[chart.columns] = self.parts[chart.rows]
        slots[chart.columns] = len(z) + np.array(chart.rows, dtype=int)
        # A walk along one axis has a step for each coordinate and part; the others have one.
        axis: Any = self.rng.integers(len(z), size=self.size) if kind == "one" else None
        slot = slots[axis] if kind == "one" else np.zeros(self.size, np.intp)
        steps = self.steps[kind, len(chart.rows)]
        axis = axis if kind == "one" else chart.columns or slice(None)
        hastings = moves.walk(kind, z, self._varied(steps[slot]), axis, self.rng)
        _retune(steps, slot, self._accept(z, hastings, chart))
        return 4 if chart.rows else 1

    def _fitted_move(self, kind: str) -> float:
        """The halves take turns: moved at once, each would be guided by echoes of itself."""
        steps, slot = self.steps[kind, 0], np.zeros(self.size, np.intp)
        step, moved = self._varied(np.maximum(steps[slot], 0.02)), slot[:0]
        # A trajectory lasts about a quarter of an orbit, varied so that it cannot resonate.
        leaps = int(min(2 + self.rng.uniform(0.8, 1.6) / self.stride, 40 * self.effort))
        for i, (half, other) in enumerate([self.halves, self.halves[::-1]]):
            w, hastings = self.w.copy(), np.full(self.size, -np.inf)
            if kind == "jump":
                proposal = (
                    self.fits[i].joined(self.guide).propose(w[:, half], step[half], self.rng)
                )
            elif kind == "redraw":
                others = np.hstack([w[:, other], self.last_sample[:, other]])
                proposal = moves.redraw(w[:, half], step[half], others, self.rng)
            else:
                axes = self.metrics[i].axes
                proposal = moves.hamiltonian(
                    w[:, half], self.stride, leaps, axes, self.score, self.rng
                )
            w[:, half], hastings[half] = proposal
            moved = np.append(moved, self._accept(w, hastings))
        _retune(steps, slot, moved)
        if kind == "hamiltonian":
            self.stride *= np.exp(len(moved) / self.size - HAMILTONIAN_ACCEPTANCE)
            return 2 * leaps
        return 2 + 3 * len(self.fits[0].components) if kind == "jump" else 3

    def _varied(self, typical: Floats) -> Floats:
        """Steps of many sizes, to serve particles whose surroundings differ in scale."""
        spread = self.rng.random(self.size)
        step = np.minimum(typical * np.exp(3 * spread - 1.5), 1.0)
        step[spread > 1 - WHOLE_STEPS] = 1.0
        return step * (1 - 1e-4 * spread)  # Exact copies would cancel to an exact zero later.

    def _accept(self, w: Floats, hastings: Any, chart: Chart = FLAT) -> Indices:
        """Leave the chart, adopt the proposals that pass every test, and list them."""
        rows, columns = chart
        odds = hastings + self.rng.standard_exponential(self.size) - self.log_prior
        held = w[columns]
        if rows:
            w[columns] = self.w[columns]
            odds -= leave_chart(self.model, chart, w, held, self.noise[rows])[0]
        log_prior = self.prior.log_density(w)
        odds += log_prior
        tried = np.flatnonzero((odds > (-np.inf if rows or self.beta else 0)) & (odds < np.inf))
        if not tried.size:
            return tried
        w = w.take(tried, axis=1)
        parts = self.model.evaluate(w)
        if self.model.has_sheets:  # Rounding would otherwise pile points on exact zeros.
            parts += self.noise.take(tried, axis=1) * self.rng.uniform(-1, 1, parts.shape)
        parts[rows] = held.take(tried, axis=1)
        energy = self.model.checked_energy(parts, w, log_prior[tried] >= self.plausible)
        odds = odds[tried] + (self.beta * (self.energy[tried] - energy) if self.beta else 0)
        kept = np.flatnonzero((energy <= self.width) & (odds > (-np.inf if rows else 0)))
        if rows:
            log_det = self._way_back(tried[kept], w.take(kept, axis=1), chart)
            kept = kept[odds[kept] + log_det > 0]
        moved = tried[kept]
        self.w[:, moved], self.parts[:, moved] = w.take(kept, axis=1), parts.take(kept, axis=1)
        self.energy[moved], self.log_prior[moved] = energy[kept], log_prior[moved]
        return moved

    def _way_back(self, moved: Indices, w: Floats, chart: Chart) -> Floats:
        """log |det| at the old points, or minus infinity where the reverse move misses them.

        Newton's method may find another root, and detailed balance then forbids the move.
        """
        rows, columns = chart
        back = self.w.take(moved, axis=1)
        old, back[columns] = back[columns], w[columns]
        held, noise = (array[rows].take(moved, axis=1) for array in (self.parts, self.noise))
        log_det, play = leave_chart(self.model, chart, back, held, noise)
        slack = 1e-8 * np.abs(old - w[columns]) + 10 * play  # Newton's tolerance, and rounding.
        returned = np.isfinite(log_det) & (np.abs(back[columns] - old) <= slack).all(axis=0)
        return np.where(returned, log_det, -np.inf)


def _retune(steps: Floats, slot: Indices, moved: Indices) -> None:
    """Scale each step by its rate of acceptance, though by no less than a seventh."""
    tried = np.bincount(slot, minlength=len(steps))
    rate = np.bincount(slot[moved], minlength=len(steps)) / tried
    factor = np.where(tried, (rate + 0.05) / (ACCEPTANCE + 0.05), 1.0)
    np.clip(steps * factor, 1e-17, LONGEST_STEP, out=steps)
