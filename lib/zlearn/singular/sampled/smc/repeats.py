"""The rule for when a run is believed, when it is repeated with more work, and when refused."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from zlearn._checks import Seed, whole_number
from zlearn._ladder import ISLANDS, agree
from zlearn.estimate import Estimate
from zlearn.singular.sampled.smc.energy import EnergyFunction
from zlearn.singular.sampled.smc.particles import Level, Memory, ParticleSet

MOST_PARTICLES, MOST_RUNS = 2**20, 4
LARGEST_ERROR = 0.4  # Beyond this one island outweighs the rest, and scatter is no error bar.
LAST_CALL = 4e9  # Points times parameters evaluated, after which no further run begins.
STUCK = Memory(0.5, 0.95)  # Any slower, and particles lag behind the drift of their target.


class Run(NamedTuple):
    """A run's result, its log estimate, the levels behind it, and any failed check."""

    result: Any
    log: Estimate
    levels: list[Level]
    objection: str = ""


def is_mixed(levels: list[Level]) -> bool:
    """False once the levels at which particles stayed put have outnumbered the rest by four."""
    arrears = 0
    for level in levels:
        is_stuck = np.greater(level.memory, STUCK).any()
        arrears = max(arrears + (1 if is_stuck else -1), 0)
        if arrears == 4:
            return False
    return True


def until_agreed(
    sample: Callable[[ParticleSet], Run | None], model: EnergyFunction, size: int, rng: Seed
) -> Any:
    """Repeat ``sample`` until its islands agree, it passes its own checks, and it has mixed.

    It returns None if it has missed a mode. Each run starts with the modes that those before it
    found. One that has not mixed is believed only if it confirms one that moved half as much.
    """
    size = whole_number("particles", size, 16 * ISLANDS, MOST_PARTICLES)
    rng, effort, earlier, particles = np.random.default_rng(rng), 1, None, None
    for _ in range(MOST_RUNS):
        with np.errstate(all="ignore"):
            particles = ParticleSet(model, size - size % ISLANDS, rng, effort, particles)
            run = sample(particles)
        has_mixed = run is not None and is_mixed(run.levels)
        if run is None:
            cause = "each search still finds a separate well that the particles missed"
        elif run.log.error > LARGEST_ERROR:
            cause = f"independent groups of particles disagree (log estimate {run.log:.2f})"
            growth = min(round((run.log.error / 0.25) ** 2), 8)  # To an error of 0.25.
            size = min(size * (growth if has_mixed else 2), MOST_PARTICLES)
            effort *= 1 if has_mixed else 2
        elif cause := run.objection:
            effort += 2  # Not a product, or a hopeless case takes minutes to refuse.
        elif not (has_mixed or (earlier and agree(earlier, run.log))):
            cause = f"the particles stop mixing, and no second run confirms {run.log:.2f}"
            effort *= 2
        else:
            return run.result
        earlier = run.log if run and run.log.error <= LARGEST_ERROR else None
        if model.calls * model.prior.dimension > LAST_CALL:
            break
    raise RuntimeError(
        f"after {model.calls:.1e} evaluations of {model.name}, {cause}: raise "
        "particles, ask for less depth, write a hierarchy in non-centred form, or give a "
        "gradient, or f as a list of signed generators"
    )
