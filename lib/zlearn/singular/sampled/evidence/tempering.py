"""Adaptive tempering from the prior to the posterior (Del Moral, Doucet and Jasra, 2006).

Each step keeps half the effective sample size. Unlike the usual ladder, this one takes a step
back, and halves it, when the moves discover a new phase.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from zlearn._ladder import next_beta
from zlearn._progress import progress
from zlearn.singular.sampled.smc.particles import Level, ParticleSet
from zlearn.singular.sampled.smc.repeats import is_mixed
from zlearn.singular.sampled.smc.rounding import is_resolved

MOST_RUNGS = 2000
NEW_PHASE = 0.01  # The share of particles, beyond chance, below every energy of the last rung.
# The scatter of the islands' log Z at which a slope is no longer trusted: if they mix, and if
# they do not. Stuck ones go on only over this ratio of temperatures, which a slope needs.
MIXED_SCATTER, STUCK_SCATTER, STUCK_RANGE = 3, 0.7, 1e7


def temper(particles: ParticleSet, end: float) -> Iterator[Level]:
    """The rungs from the prior up to ``end``, or as far as rounding error allows."""
    if np.isinf(particles.energy).all():
        raise ValueError(
            f"the likelihood is zero at all {particles.size} points drawn from the prior: "
            "narrow the prior, or raise particles"
        )
    yield particles.levels[0]
    for _ in progress(iter(range(MOST_RUNGS)), "temperatures"):
        beta = next_beta(particles.energy, particles.beta, end)
        if particles.beta == end or not is_resolved(particles, 1 / beta):
            return
        yield _step(particles, beta)
    raise RuntimeError(
        f"{MOST_RUNGS} temperatures reached only {particles.beta:.3g} of {end:.3g}: the target "
        "is unbounded or too concentrated; bound it, or narrow the prior"
    )


def _step(particles: ParticleSet, beta: float) -> Level:
    """The level at ``beta``, or a nearer one if the moves reach energies that none foresaw.

    Such energies belong to a new phase, whose mass the weights have left out.
    """
    before, energy, change = vars(particles).copy(), particles.energy, beta - particles.beta
    for share in 0.5 ** np.arange(6):
        vars(particles).update(before)
        level = particles.advance(beta - change * (1 - share))
        lowest_weight = 1 / np.exp(change * share * (energy.min() - energy)).sum()
        # By chance, the share below the lowest particle is about that particle's own weight.
        if np.mean(level.energy < energy.min()) < NEW_PHASE + 5 * lowest_weight:
            break
    return level


def while_mixing(rungs: Iterable[Level]) -> Iterator[Level]:
    """Stuck particles cannot gather at the worst singularity, so the slope drifts upwards."""
    kept: list[Level] = []
    for rung in rungs:
        has_mixed = is_mixed(kept)
        is_deep = not has_mixed and rung.beta > STUCK_RANGE * kept[1].beta
        if len(kept) > 1 and (
            is_deep or rung.log_z.std() > (MIXED_SCATTER if has_mixed else STUCK_SCATTER)
        ):
            return
        kept.append(rung)
        yield rung
