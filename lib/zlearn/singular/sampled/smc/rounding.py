"""Whether floating point can still tell the particles' energies apart."""

import numpy as np

from zlearn._checks import Floats
from zlearn.singular.sampled.smc.energy import ROUNDING, EnergyFunction
from zlearn.singular.sampled.smc.particles import ParticleSet

# Rounding is measured at so many particles. This share of them may be blurred, which means that
# it moves their energies by this share of the scale.
PROBES, MOST_BLURRED, BLUR = 32, 0.1, 0.2
# A staircase comes from rounding if its steps are shorter than the first share of a coordinate,
# which is a few last bits of float32, or lower than the second share of the part's first size.
SHORT_STEP, LOW_STEP = 1e-6, 1e-5
# Relative changes of a coordinate, from one bit to a half.
NUDGES = 2.0 ** np.append(np.arange(-52, -20, 4), np.arange(-20, 0))


def is_resolved(particles: ParticleSet, scale: float) -> bool:
    """Whether differences of size ``scale`` among the lower energies exceed rounding error.

    A part that crosses zero with a clear slope is excused. A chart holds its value apart from
    the point, so that its density is right at any depth.
    """
    model, least = particles.model, particles.energy.min()
    if ROUNDING * abs(least) > scale:
        return False
    if scale > 1e-4 * particles.first_sizes[0]:  # Even float32 resolves this.
        return True
    low = np.flatnonzero(particles.energy <= least + 1e6 * scale)  # The rest will not survive.
    low = low[:: -(-len(low) // PROBES)]
    w, parts, count = particles.w[:, low], particles.parts[:, low], len(particles.parts)
    noise = model.noise(w) if model.has_sheets else np.zeros_like(parts)
    if not model.is_polynomial:
        noise = np.maximum(noise, _quantum(model, w, particles.first_sizes[1:], particles.rng))
    shaken = [model.combine(parts + noise * row[:, None]) for row in np.eye(count)]
    blurred = np.abs(shaken - model.combine(parts)) > BLUR * scale
    lost = np.flatnonzero(blurred.any(axis=0))
    smooth = 0
    if lost.size and model.has_sheets:
        slopes = model.jacobian(w, range(count), range(len(w))) * w
        slopes = np.nan_to_num(slopes * ROUNDING / noise[:, None], posinf=0.0, neginf=0.0)
        blocks = (slopes[blurred[:, i], :, i] for i in lost)
        smooth = sum(np.linalg.matrix_rank(rows, tol=1e-4) == len(rows) for rows in blocks)
    return bool(lost.size - smooth < MOST_BLURRED * len(low))


def _quantum(
    model: EnergyFunction, w: Floats, sizes: Floats, rng: np.random.Generator
) -> Floats:
    """The least change that a coordinate can make in each part, where rounding explains it.

    float32, or cancellation as in log(cosh w), makes a staircase. Its steps are very short, or
    else tiny multiples of one unit, and that tells them from steps that the user meant.
    """
    here, quantum = model.evaluate(w), np.zeros((len(sizes), w.shape[1]))
    for column in rng.permutation(len(w))[:4]:
        start = np.tile(w, 2 * len(NUDGES))
        near = start.copy()
        near[column] *= 1 + np.repeat(np.append(NUDGES, -NUDGES), w.shape[1])
        values = model.evaluate_near(near, start).reshape(len(here), 2, len(NUDGES), -1)
        changes = np.abs(values - here[:, None, None])
        first = (changes > 0).argmax(axis=2)
        small, large = np.sort(
            np.take_along_axis(changes, first[:, :, None], 2)[:, :, 0].swapaxes(0, 1), axis=0
        )
        is_short = NUDGES[first.max(axis=1)] < SHORT_STEP
        is_unit = np.abs((large / small + 0.5) % 1 - 0.5) < 1e-4
        is_rounding = is_short | (is_unit & (small < LOW_STEP * sizes[:, None]))
        quantum = np.fmax(quantum, np.where(is_rounding & (large < np.inf), small, 0.0))
    return quantum
