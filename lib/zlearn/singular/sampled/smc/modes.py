"""A search for modes that the particles have passed by: multistart L-BFGS (Nocedal, 1980).

Particles follow mass, so they miss a mode that has little until the last levels. An optimiser
follows height, and so fails differently. All starts advance at once. Points are columns.
"""

from typing import Any

import numpy as np

from zlearn._checks import Floats
from zlearn._progress import progress
from zlearn.singular.sampled.smc.components import MOST_BY_MOMENTS, Component, around, fit_mode
from zlearn.singular.sampled.smc.mixture import Mixture
from zlearn.singular.sampled.smc.particles import ParticleSet, robust_scale

# Trial points are draws from the prior and particles, scaled about their middles by one of
# these. In many dimensions plain draws lie in a shell, far from centre and tails alike.
TRIAL_SCALES = (0.3, 0.45, 0.6, 0.8, 1, 1, 1, 3, 8)
TRIALS_ON_A_FLOOR = 2**27  # Coordinates drawn while the energy is constant: a few seconds.
STARTS = 16  # From the likeliest trial points; as many again come from other sources.
MOST_MODES = 8  # That one search weighs.
UNEXPLAINED = 2  # Nats by which a summit must stand above the fitted density to be weighed.
ITERATIONS, HISTORY = 60, 8  # Of L-BFGS: a quartic well is then descended to rounding error.


def search(particles: ParticleSet, least_mass: float) -> tuple[bool, Floats]:
    """Add to the particles' modes any that holds ``least_mass`` more than they put there.

    That is a share of their total. Returns whether there was one, and the highest summit.
    """
    tops, heights = _ascend(particles, _starts(particles))
    particles.refit(grow=True)
    log_z, known = particles.levels[-1].log_mass().value, len(particles.modes)
    # A tube has a flat top, which the fit overstates, so there every summit is weighed.
    excess = heights - particles.fits[0].log_density(tops) - log_z
    excess[:] = excess if particles.width == np.inf else np.inf
    for _ in range(MOST_MODES if len(tops) <= MOST_BY_MOMENTS else 1):
        # Among equal heights, as of the zeros of f, the first start is the most promising.
        best = np.argmax(np.where(excess > UNEXPLAINED, np.round(heights), -np.inf))
        if not excess[best] > UNEXPLAINED:
            break
        peak = fit_mode(
            particles.height, tops[:, [best]], robust_scale(particles.w), particles.rng
        )
        excess[_is_near(peak, tops)] = excess[best] = 0
        draws = Mixture([peak]).draw(256, particles.rng)  # For its mass, to about a tenth.
        logs = particles.log_target(draws) - Mixture([peak]).log_density(draws) - log_z
        mass = np.mean(np.where(_is_near(peak, draws), np.exp(logs), 0.0))
        # Half as much again allows for the noise of both that mass and the particles' share.
        if mass > least_mass + 1.5 * _is_near(peak, particles.w).mean():
            particles.modes.append(peak.centre)
    return len(particles.modes) > known, tops[:, [heights.argmax()]]


def _is_near(peak: Component, w: Floats) -> Any:
    """Within twice the mean squared radius of a normal law, and a little more."""
    return np.square(peak.standardise(w)[0]).sum(axis=0) < 2 * len(w) + 2


def _scaled(w: Floats, rng: np.random.Generator) -> Floats:
    middle = np.median(w[:, :: w.shape[1] // 128], axis=1, keepdims=True)
    jitter = rng.uniform(0.98, 1.02, w.shape[1])  # No point is then tried twice.
    return middle + (w - middle) * (rng.choice(TRIAL_SCALES, w.shape[1]) * jitter)


def _trial_points(particles: ParticleSet) -> tuple[Floats, Floats, Floats]:
    """Points all over the prior, with their log prior densities and energies.

    More are drawn while all lie on one floor, which hides any peak. And while the best of them
    improves on all before, the trust region is widened towards it, and more are tried there.
    """
    rng, d, best = particles.rng, len(particles.w), particles.energy.min()
    size = int(particles.size * min(d, 8, 2000 / d))  # Up to eight a particle, memory allowing.
    ray = 1e-6 * particles.w[:, :1]  # Beside the origin, where modellers put their spikes.
    rounds = min(TRIALS_ON_A_FLOOR // (size * d) + 1, 32**d)  # No need to look 32 times finer.
    for _ in progress(range(rounds), "trial points"):
        draws = particles.first_draws[
            np.arange(d)[:, None], rng.integers(particles.size, size=(d, size))
        ]
        far = np.hstack([ray, _scaled(draws, rng), _scaled(np.tile(particles.w, 2), rng)])
        log_prior, energy = particles.measure(far)
        if particles.beta * (best - energy.min()) > 1:
            best, point = energy.min(), far[:, [energy.argmin()]]
            particles.prior.admit(point, margin=2)
            ray = point + (point - particles.prior.middle[:-1]) * np.linspace(0, 1, STARTS)
        elif np.ptp(np.append(particles.energy, energy[log_prior > -np.inf])) != 0:
            break
    is_kept = energy < np.inf
    # The origin counts only if it stood out: a singular point there is no separate mode.
    is_kept[0] &= best < particles.energy.min()
    return far[:, is_kept], log_prior[is_kept], energy[is_kept]


def _starts(particles: ParticleSet) -> Floats:
    """Trial points that seem to lie on another mode's slopes, and some others.

    On the slopes of a known mode, a step towards the nearest particle gains height in
    proportion to the depth below it. The points that gain least are the likeliest.
    """
    far, log_prior, energy = _trial_points(particles)
    heights, own = log_prior - particles.soft_beta * energy, particles.height(particles.w)
    homes = particles.w[:, :: particles.size // STARTS]
    x, y = ((w - homes[:, :1]) / robust_scale(particles.w) for w in (far, homes))
    nearest = homes[:, (x.T @ y - (y * y).sum(axis=0) / 2).argmax(axis=1)]
    gain = particles.height(far + 1e-3 * (nearest - far)) - heights
    depth = np.maximum(own.max() - heights, 0) + len(far)
    low = np.flatnonzero(heights < np.quantile(own, 0.001))  # Where the particles are not.
    likeliest = low[np.argsort(np.nan_to_num(gain / depth, neginf=np.inf)[low])[:STARTS]]
    few = STARTS // 4
    others = [np.argsort(-heights)[:few], np.argsort(energy)[:few], low[:few]]
    best = particles.w[:, np.argsort(-own)[:2]]
    return np.hstack([far[:, np.concatenate([likeliest, *others])], best, homes[:, ::few]])


def _ascend(particles: ParticleSet, w: Floats) -> tuple[Floats, Floats]:
    """The summits above the points ``w``, and their heights."""
    height, scale = particles.height, robust_scale(particles.w)

    def dot(a: Floats, b: Floats) -> Floats:
        return np.einsum("ij,ij->j", a, b)

    def slope() -> Floats:
        """Differences follow the ``reach`` of the last move, since modes differ in size."""
        if particles.model.gradient is not None:
            return np.nan_to_num(particles.score(w) * scale, posinf=0, neginf=0)
        ahead, back = around(height, w, np.diagflat(scale)[..., None] * 1e-4 * reach)
        return np.nan_to_num((ahead - back) / (2e-4 * reach), posinf=0, neginf=0)

    # The line search tries all these multiples of the quasi-Newton step at once.
    lengths, each = np.append(0, 2.0 ** np.arange(-9, 5))[:, None], np.arange(w.shape[1])
    reach = 1 + np.abs((w - particles.w[:, :1]) / scale).max(axis=0) / 16
    heights, gradient = height(w), slope()
    pace = reach / np.sqrt(dot(gradient, gradient) + 1e-300)
    history: list[tuple[Floats, Floats, Floats]] = []
    for _ in range(ITERATIONS):
        direction, shares = gradient.copy(), []
        for move, turn, weight in reversed(history[-HISTORY:]):
            shares.append(weight * dot(move, direction))
            direction -= shares[-1] * turn
        direction *= pace
        for move, turn, weight in history[-HISTORY:]:
            direction += (shares.pop() - weight * dot(turn, direction)) * move
        trials = w[:, None] + lengths * (scale * direction)[:, None]
        reached = height(trials.reshape(len(w), -1)).reshape(len(lengths), -1)
        choice = reached.argmax(axis=0)
        gain, heights = reached[choice, each] - heights, reached[choice, each]
        w = np.where(choice > 0, trials[:, choice, each], w)
        if len(history) > 1 and not (gain > 0.02).any():  # Nats, which no mass depends on.
            break
        move = lengths[choice, 0] * direction
        # If even the shortest step failed, start again at its scale: 2⁻⁹ is about 1e-3.
        reach = np.where(choice > 0, np.abs(move).max(axis=0), 1e-3 * reach)
        turn = gradient - (gradient := slope())
        is_curved = (curve := dot(move, turn)) > 0
        history.append((move, turn, np.where(is_curved, 1 / curve, 0)))
        pace = np.where(is_curved, curve / dot(turn, turn), pace * np.where(choice, 4, 1e-3))
    return w, heights
