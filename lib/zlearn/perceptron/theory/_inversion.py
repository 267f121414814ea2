"""The complex integral of Eq. (30), by numerical steepest descent, so that it does not cancel.

Write Φ(z) = H(-z), τ = t / √(Γ q0) and c² = (1 - q0) / (Γ q0). The weight is then

    W = (2πc²)^(-1/2) ∫ dy exp((z - τ)² / 2c²) Φ(z)^b,   z = τ + iy,

with the phase of Φ continued up the line from the real axis. The line may be bent anywhere
but across a zero of Φ, and the zeros form a wall near arg z = 45°. Our contour starts at the
real saddle point, passes through the same gap in that wall as the line does, and leaves
along a ray at 67.5°, where the integrand decays even if b c² is all but 1.
"""

from itertools import chain, count

import numpy as np
from numpy.typing import NDArray
from scipy import special

from zlearn._checks import Floats
from zlearn.perceptron._gaussian import SQRT2, hazard, legendre_rule

Complexes = NDArray[np.complex128]

_RAY = np.exp(3j * np.pi / 8)
# Beyond this τ the weight is 1 to within b exp(-τ²/2).
FLAT = 11.0


def _log_scaled(z: Complexes | Floats) -> Complexes:
    """The principal logarithm of Φ(z) exp(z²/2)."""
    return np.log(special.erfcx(z / -SQRT2) / 2)


def _wall() -> tuple[Complexes, Complexes]:
    """Where H(z) = -1, in the gaps, and where H(z) = 1, at the zeros of Φ, in turn."""
    phase = 1j * np.pi * np.arange(1, 44)  # enough to pass Re z = FLAT
    z = np.sqrt(2 * phase)
    for _ in range(30):
        z = np.sqrt(2 * (_log_scaled(-z) + phase))
    return z[::2], z[1::2]


_GAPS, ZEROS = _wall()


def _log_scaled_slopes(x: Floats) -> tuple[Floats, Floats]:
    """Two derivatives of ln Φ(x) + x²/2; far to the left, where they cancel, by series."""
    rate, far = hazard(-x), x < -100
    y = 1 / np.minimum(x, -100) ** 2
    first = np.where(far, np.sqrt(y) * (1 - y * (2 - y * (10 - 74 * y))), rate + x)
    return first, np.where(far, y * (1 - y * (6 - 50 * y)), 1 - rate * first)


def stationary_point(
    stiffness: float, drive: Floats, power: float
) -> tuple[Floats, Floats, Floats]:
    """Minimise stiffness x²/2 - drive x + power (ln Φ(x) + x²/2) over real x.

    Returns x, the slope of the last term there, and the width curvature^(-1/2).
    """
    # The slope of ln Φ + x²/2 lies between max(x, 0) and that plus 1, and is below 1/|x| on
    # the left. Either bound gives a start below the root, and we take the nearer one.
    spread = np.sqrt(drive**2 + 4 * stiffness * power) + np.abs(drive) + 1e-300
    left = np.where(drive > 0, -2 * power / spread, -spread / (2 * stiffness))
    x = np.maximum(left, np.where(drive > power, (drive - power) / (stiffness + power), left))
    for _ in range(50):
        slope, curvature = _log_scaled_slopes(x)
        curvature = stiffness + power * curvature
        step = (stiffness * x - drive + power * slope) / curvature
        if (np.abs(step) <= 1e-11 * (1 + np.abs(x))).all():
            return x, power * slope, curvature**-0.5
        x = x - step
    raise RuntimeError("the saddle point of Eq. (30) was not found; it is tested for |t| < 1e6")


def log_weight(tau: Floats, b: float, c2: float, margin: float) -> Floats:
    """ln W at each τ of a vector, where ``margin`` = 1 - b c² > 0."""
    stiffness = margin / c2
    saddle, slope, width = stationary_point(stiffness, tau / c2, b)
    zeros_passed = np.searchsorted(ZEROS.real, tau)
    scaled_at_saddle = _log_scaled(saddle).real

    # On the left the integrand varies on the scale |saddle|, and so does the contour.
    gap = _GAPS[zeros_passed] - np.maximum(saddle, 0) - np.minimum(saddle, 0) * _RAY
    first = gap * np.minimum(1, 13 * width / np.abs(gap))  # by 13 widths, nothing is left
    # Into the gap, a little way up, and out along the ray in segments that double.
    ray = ((np.abs(first) * _RAY * 2.0**doublings, 16) for doublings in count())
    rows, start, total = np.arange(len(tau)), 0 * first, np.zeros(len(tau))
    for span, order in chain([(first, 32), (np.abs(first) * 0.4j, 12)], ray):
        nodes, weights = legendre_rule(order)
        # The integrand is measured from the saddle, and scaled by its value there.
        offset = start[rows, None] + span[rows, None] * nodes
        z = saddle[rows, None] + offset
        scaled = _log_scaled(z)
        # Below the wall arg Φ is small; above it the scaled function winds no more.
        turns = np.rint((z.real * z.imag - scaled.imag) / (2 * np.pi))
        scaled += 2j * np.pi * np.clip(turns, 0, zeros_passed[rows, None])
        exponent = offset * (stiffness * offset / 2 - slope[rows, None])
        integrand = np.exp(exponent + b * (scaled - scaled_at_saddle[rows, None]))
        total[rows] += (span[rows] * (integrand @ weights)).imag
        rows, start = rows[np.abs(integrand[:, -1]) > 1e-13], start + span
        if not rows.size:
            break

    # (saddle - τ)² / 2c² + b ln Φ(saddle), with the squares that would cancel taken out.
    left = saddle * (stiffness * saddle / 2 - tau / c2) + tau**2 / (2 * c2)
    right = (saddle - tau) ** 2 / (2 * c2) + b * special.log_ndtr(saddle)
    height = np.where(saddle < 0, left + b * scaled_at_saddle, right)
    return height + np.log(total * np.sqrt(2 / (np.pi * c2)))
