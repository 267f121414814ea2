"""Pseudo-transient continuation: where the flow dx/dt = push(x) comes to rest.

Which saddle point is wanted depends on where one comes from, so a root finder will not do: it
may jump to another branch, or settle on a repeller. Implicit Euler steps follow the flow while
it bends, and turn into Newton's steps as it slows. See Kelley and Keyes (1998), "Convergence
analysis of pseudo-transient continuation". Here a trust region sets the time step, and the
Jacobian is kept up by Broyden's update.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from zlearn._checks import Floats

_MOST_STEPS = 300  # tens are usual
_NUDGE = 3e-5  # about the square root of the error of a push
_AT_REST = 5e-11
# A step is kept if the linear model missed by less than this share of it. At half that miss,
# the trust region grows.
_MOST_MISS = 0.6


def settle(
    now: Any, at: Callable[[Floats], Any], lost: Callable[[Any], bool], noise: float
) -> tuple[Any, bool]:
    """The last state reached from ``now``, and whether it is at rest.

    ``at`` makes the state at a point, which has that ``point`` and a method ``push``. The flow
    stops once ``lost``, or when it stalls at the ``noise`` of the push.
    """

    def differenced() -> Floats:
        nudged = [at(now.point + nudge).push() for nudge in _NUDGE * np.eye(len(here))]
        return (np.array(nudged) - here).T / _NUDGE

    if np.abs(here := now.push()).max() < _AT_REST:
        return now, True
    jacobian, fresh, radius = differenced(), True, 0.5
    for _ in range(_MOST_STEPS):
        # The time step is the longest that moves away from repellers and within the radius.
        # Its floor must outlast rounding, or an idle unknown makes the matrix singular.
        rate = max(
            2 * np.linalg.eigvals(jacobian).real.max(), 1e-14 * (100 + abs(jacobian).max())
        )
        while True:
            inverse = np.linalg.inv(rate * np.eye(len(here)) - jacobian)
            if (size := np.abs(step := inverse @ here).max()) <= radius:
                break
            # Shorten the time step, by at least enough to matter beside the slowest mode.
            rate = max(1.5 * rate, 0.3 / np.abs(inverse).sum(axis=1).max())
        there = (tried := at(now.point + step)).push()
        surprise = there - here - jacobian @ step
        miss = np.abs(inverse @ surprise).max() / size
        if miss < _MOST_MISS:
            now, here, fresh = tried, there, False
            jacobian += np.outer(surprise, step) / (step @ step)  # Broyden's update
            radius = max(radius, 2 * size) if miss < _MOST_MISS / 2 else radius
            if np.abs(here).max() < _AT_REST or lost(now):
                break
        elif np.abs(here).max() < noise:
            break
        elif not fresh:
            jacobian, fresh = differenced(), True
        elif (radius := size / 3) < 1e-6:  # well below a nudge, so the Jacobian cannot help
            break
    return now, bool(np.abs(here).max() < min(100 * noise, 1e-3))
