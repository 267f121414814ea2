"""Volumes of tubes, by adaptive multilevel splitting (Cérou and Guyader, 2007).

Unlike the usual method, it ends with a search for wells that it lost on the way down, and
starts again with jumps to any that holds volume.
"""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zlearn._checks import Floats, Seed, positive_number, real_array, real_number
from zlearn._progress import progress
from zlearn.estimate import Estimate
from zlearn.singular.sampled._power_law import PowerLaw, fit_power_law
from zlearn.singular.sampled.smc.formula import on_box
from zlearn.singular.sampled.smc.modes import search
from zlearn.singular.sampled.smc.particles import Level, ParticleSet
from zlearn.singular.sampled.smc.repeats import Run, until_agreed
from zlearn.singular.sampled.smc.rounding import is_resolved
from zlearn.singular.sampled.volumes.amplitude import weighted_box

SMALLEST_VOLUME, SMALLEST_WIDTH = 1e-200, 1e-290  # Both leave room above the least float.
SURVIVAL = 0.3  # The share kept at a level. Variance times work is least near 0.2, and flat.


@dataclass(frozen=True)
class TubeVolume(Estimate):
    """The result of :func:`tube_volume`: the volume at width ``t``, and at every greater width.

    Attributes
    ----------
    value, error : float
        The fraction of the box that lies in the tube, and its standard error.
    t : float
        The width of the last tube.
    points : ndarray
        A sample from that tube, one point a row, with columns in the order of the box.

    Examples
    --------
    >>> from zlearn import singular
    >>> from sympy.abc import x
    >>> tube = singular.tube_volume(x, {x: (-1, 1)}, 1e-6, rng=0)
    >>> f"{tube.at(2e-3).value:.0e}"
    '2e-03'
    """

    t: float
    points: Floats = field(repr=False, compare=False)
    _levels: list[Level] = field(repr=False, compare=False)

    def at(self, t: float) -> Estimate:
        """The volume at any width ``t`` that the run passed through."""
        t = real_number("t", t, least=self.t, why="this run did not go below that")
        level = next(level for level in reversed(self._levels) if level.width >= t)
        return _volume(level.log_mass(t))

    def curve(self, t: ArrayLike | None = None) -> tuple[Floats, Floats, Floats]:
        """Arrays of widths, volumes and errors, by default at the run's own levels.

        Neighbouring volumes share most of their error, so the curve is smoother than its bars.
        """
        given = [level.width for level in self._levels[1:]] if t is None else t
        widths = real_array("t", np.atleast_1d(given), ndim=1)
        volumes = [self.at(width) for width in widths]
        return (
            widths,
            np.array([v.value for v in volumes]),
            np.array([v.error for v in volumes]),
        )

    def fit(self, theta: int | None = None) -> PowerLaw:
        """Fit the asymptotic law to the deeper levels; give ``theta`` if it is known.

        The pair is that of the worst singularity in the whole box, boundary included.
        """
        levels = self._levels[1:]
        depth = -np.log([level.width for level in levels])
        logs = np.array([level.log_z for level in levels])
        return fit_power_law(depth, logs, self.points.shape[1], theta)


def _volume(log: Estimate) -> Estimate:
    return Estimate(math.exp(log.value), math.exp(log.value) * log.error)


def tube_volume(
    f: Any,
    box: Any,
    t: float | None = None,
    *,
    volume: float = 1e-20,
    amplitude: Any = 1,
    particles: int = 4096,
    rng: Seed = None,
) -> TubeVolume:
    r"""The fraction :math:`V(t)` of a box on which :math:`|f| \le t`, by splitting.

    A tiny volume is a product of moderate ratios. At each level the particles of smallest
    :math:`|f|` are kept, copied and moved within the narrower tube, so the cost grows as
    :math:`\log(1/V)` and not as :math:`1/V`. The error is the scatter of 16 independent
    islands. Moves go on until the particles are measured to have mixed; where they will not,
    a second run with more moves must confirm the first.

    Parameters
    ----------
    f : SymPy expression, list of them, or callable
        A list is an ideal, and stands for the sum of its squares. A callable takes an (N, d)
        array and returns N values, or (N, m) generators. Return signed values, not their sizes
        or squares: the moves follow thin sheets by Newton's method.
    box : dict
        From each symbol to (low, high); for a callable, also a list of pairs. At most 100.
    t : float, optional
        The width to reach. By default the run goes on until the volume falls to ``volume``.
    volume : float
        At least 1e-200.
    amplitude : SymPy expression
        Its absolute value weights the measure, which is normalised to total one.
    particles : int
        From 256 to 2^20. The error falls as the square root of this number, which is raised
        if the relative error exceeds 0.4.
    rng : int or Generator, optional

    Raises
    ------
    ValueError
        If ``f`` is NaN, if no point of the tube is found, or if rounding error hides a tube so
        narrow. Smooth sheets of any thinness are resolved, but a singular point far from the
        origin is resolved only to about 16 digits: move it to the origin.
    RuntimeError
        If runs still disagree after three repeats.

    Notes
    -----
    A separate well that is negligible at the wider levels is found, as a mode is by
    :func:`log_evidence`, if a trial point falls on its slopes.

    Examples
    --------
    >>> from zlearn import singular
    >>> from sympy.abc import x, y
    >>> tube = singular.tube_volume(x + y**2, {x: (-1, 1), y: (-1, 1)}, 1e-20, rng=0)
    >>> abs(tube.value - 1e-20) < 3 * tube.error < 1e-20
    True
    """
    volume = real_number("volume", volume, SMALLEST_VOLUME, math.nextafter(1, 0))
    target = SMALLEST_WIDTH if t is None else positive_number("t", t)
    model = on_box(f, box, weighted_box(box, amplitude), is_absolute=True)

    def sample(particles: ParticleSet) -> Run | None:
        _descend(particles, target, volume if t is None else SMALLEST_VOLUME)
        last = _volume(log := particles.levels[-1].log_mass())
        if search(particles, least_mass=log.error)[0]:
            return None
        if particles.width > target and (t is not None or last.value > volume):
            raise ValueError(_obstacle(particles, last.value))
        tube = TubeVolume(
            last.value, last.error, particles.width, particles.w.T, particles.levels
        )
        return Run(tube, log, particles.levels)

    return until_agreed(sample, model, particles, rng)


def _descend(particles: ParticleSet, target: float, volume: float) -> None:
    """Ever narrower levels, to the width ``target`` or to ``volume``, if rounding allows."""
    for _ in progress(itertools.count(), "tube levels"):
        width = max(_next_width(particles), target)
        if width == particles.width or not is_resolved(particles, width):
            return
        level = particles.advance(beta=0.0, width=width)
        if width == target or level.log_mass().value <= math.log(volume):
            return


def _next_width(particles: ParticleSet) -> float:
    """A quantile of the heights, or the next value down when most of them tie on a plateau."""
    for _ in range(10):  # Moves may yet find a way off a plateau that holds them all.
        lower = np.sort(particles.energy[particles.energy < particles.width])
        if lower.size:
            return float(lower[min(int(SURVIVAL * particles.size), lower.size - 1)])
        particles.mix()
    return particles.width


def _obstacle(particles: ParticleSet, volume: float) -> str:
    """Why a descent stopped short."""
    if volume <= SMALLEST_VOLUME:
        return f"the volume is below {SMALLEST_VOLUME:g} at t = {particles.width:.1e}: raise t"
    if particles.energy.min() == particles.width:
        return (
            f"found no point of the box with |f| below {particles.width:.6g}, so narrower "
            "tubes are empty or hidden by a plateau: check that f vanishes in the box, remove "
            "any cap on it, or raise t"
        )
    return (
        f"rounding error in f hides the tube below t = {particles.width:.1e}, where the "
        f"volume is {volume:.1e}: ask for a larger t or volume, compute in float64, move the "
        "singularity to the origin, or give f as signed generators"
    )
