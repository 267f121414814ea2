"""Bridge sampling (Bennett, 1976; Meng and Wong, 1996), from the posterior to a fit of it.

It uses only the last temperature, and so fails differently from the ladder.
"""

import math

import numpy as np

from zlearn._ladder import ISLANDS
from zlearn.estimate import Estimate
from zlearn.singular.sampled.smc.components import fit_moments
from zlearn.singular.sampled.smc.particles import ParticleSet

LEAST_OVERLAP = 50  # Points of each sample that could pass for the other's.
UNSEEN = 0.05  # Over the number of particles, this is the least variance that a bridge claims.
NECK_SURVIVAL, NECK_LEVELS = 0.2, 12
NECK_DEPTH = 6  # Nats below the whole mass, at which the rest of a neck is negligible.


def bridge(particles: ParticleSet, log_z: float) -> Estimate | None:
    """Bennett's estimate from the posterior and draws of its fit, if the two overlap enough.

    It solves for the Z at which a point of either sample is as often mistaken for one of the
    other, starting from the guess ``log_z``.
    """
    own = particles.log_prior - particles.beta * particles.energy
    drawn = np.empty(particles.size)
    for fit, half in zip(particles.fits, particles.halves, strict=True):
        density = fit.joined(particles.guide)
        draws = density.draw(particles.size // 2, particles.rng)
        drawn[half] = particles.log_target(draws) - density.log_density(draws)
        own[half] -= density.log_density(particles.w[:, half])
    for _ in range(50):  # Meng and Wong's iteration, which takes few steps given any overlap.
        mistakes = np.nan_to_num(1 / (1 + np.exp([log_z - drawn, own - log_z])))
        rates = mistakes.mean(axis=1, keepdims=True) + 1e-300
        log_z += (change := math.log(rates[0, 0] / rates[1, 0]))
        if abs(change) < 1e-4:
            break
    if not abs(change) < 0.01 or rates.min() * particles.size < LEAST_OVERLAP:
        return None
    # Each half is judged by a fit to the other, so their errors repeat each other.
    islands = (mistakes / rates).reshape(2, ISLANDS, -1).mean(axis=2)
    variance = islands.var(axis=1) @ [1, 2] / (ISLANDS - 3)
    # Scatter cannot see a region that no particle has met, and a guide shows that some hide.
    unseen = (1 if particles.guide else UNSEEN) / particles.size
    return Estimate(log_z, math.sqrt(variance + unseen))


def descend_neck(particles: ParticleSet, log_z: float) -> None:
    """Fit components to ever lower energies, by splitting a quarter of the particles.

    The neck of a funnel gains its mass only in the last few percent of the ladder, and no
    move is scaled for it until particles are there.
    """
    few = particles.subset(max(particles.size // 4 // ISLANDS, 16) * ISLANDS)
    log_mass, particles.necks = log_z, []
    for _ in range(NECK_LEVELS):
        few.advance(few.beta, float(np.quantile(few.energy, NECK_SURVIVAL, method="lower")))
        few.refit()
        particles.necks.append(fit_moments(few.w))
        mass = bridge(few, log_mass)
        log_mass = mass.value if mass else log_mass + math.log(NECK_SURVIVAL)
        if log_mass < (log_z := max(log_z, log_mass)) - NECK_DEPTH:
            break
