"""The limit of three rising readings, by Aitken's Δ² process.

Each reading is ``STRIDE`` rungs above the last, and the *tail* is what they have still to rise.
Aitken's tail is exact if they near their limit like a power of β, and about a third of the
truth if like 1 / log β. Nothing is fitted. The readings are redrawn within their noise, as in a
parametric bootstrap, and each draw gets a tail from the range between those two kinds.
"""

import math

import numpy as np

from zlearn._checks import Floats

RUNG, STRIDE = 8.0, 2  # the growth of β K from one rung to the next; the rungs between readings
YOUNG = 2 * STRIDE  # the age below which the lowest of three readings has β K under 1
DRAWS, FREEDOM = 4000, 8  # Student's law allows for errors that come from a few batches
LESS, MORE = 0.7, 1.5  # margins on Aitken's tail, which cover the exact readings of monomials
LOGARITHMS = 4  # the greatest θ - 1 that the error allows for


def possible_limits(
    values: Floats,
    errors: Floats,
    rises: bool,
    degree: float,
    age: float,
    rng: np.random.Generator,
    has_lower_terms: bool = False,
) -> Floats:
    """Draws of the limit. ``rises`` says that the last step stands clear of its noise.

    ``degree`` is that of the highest terms of K, and ``age`` counts the rungs since β K was 1.
    """
    draws = values + errors * rng.standard_t(FREEDOM, (DRAWS, 3))
    first, last = np.maximum(np.diff(draws), 1e-100).T
    # The tail of (θ - 1) / log β is the square root of θ - 1 times its slope in log β.
    logarithm = np.sqrt(LOGARITHMS * last / (STRIDE * math.log(RUNG)))
    # Without a clear rise Aitken's ratio is noise, and only a logarithm is so flat and so long.
    aitken = np.fmin(last**2 / np.maximum(first - last, 0), np.inf if rises else logarithm)
    # A fast tail that dies away hides a slower one, so allow at least for β^(-2 / degree).
    aitken = np.maximum(aitken, last / (RUNG ** (2 * STRIDE / degree) - 1))
    # No tail is slower than 1 / age, whose clock starts about 1.5 / λ rungs early.
    slowest = last / STRIDE * (max(age, STRIDE) + 1.5 / max(values[2], 0.03))
    least = LESS * np.minimum(aitken, slowest / 3)
    most = np.minimum(np.maximum(MORE * aitken, logarithm), slowest)
    # On the first rungs the onset of lower terms hides the tail, and the highest take half
    # their degree in rungs to come into play.
    if has_lower_terms and age < YOUNG:
        most = np.maximum(slowest, last / STRIDE * degree / 2)
    return draws[:, 2] + rng.uniform(least, most)
