"""How many random labels a perceptron can store: Gardner (1988); Krauth and Mézard (1989)."""

import math

import numpy as np
from scipy import optimize

from zlearn._checks import one_of, real_number
from zlearn.perceptron._gaussian import SQRT2PI, H, hazard, log_H, panel_rule, tanh_moments

_LEAST_MARGIN, _MOST_MARGIN = -5.0, 20.0
_GRADED = np.outer([-1, 1], 2.0 ** np.arange(-1, 20)).ravel()


def _load_and_entropy(q_hat: float, margin: float) -> tuple[float, float]:
    """The replica-symmetric solution for a hard wall, traced by the conjugate of q."""
    weight = tanh_moments(0, math.sqrt(q_hat))
    root_q, width = math.sqrt(weight.q), math.sqrt(weight.one_minus_q)
    wall = np.clip((margin + width * _GRADED) / root_q, -11, 11)
    z, dz = panel_rule(np.union1d(wall, np.arange(-11, 12)), 12)
    Dz, x = dz * np.exp(-(z**2) / 2) / SQRT2PI, (margin - root_q * z) / width
    alpha = q_hat * width**2 / (Dz @ hazard(x) ** 2)
    return float(alpha), float(weight.entropy + alpha * Dz @ (log_H(x) + hazard(x) ** 2 / 2))


def capacity(margin: float = 0.0, weights: str = "binary") -> float:
    r"""The most random labels per weight that can all have a stability above ``margin``.

    On the sphere this is where the solutions shrink to a point, which gives Gardner's
    :math:`1/\alpha = \int_{-\kappa}^\infty Dt\, (t + \kappa)^2` for the margin :math:`\kappa`.
    On the hypercube they run out before that, where their replica-symmetric entropy vanishes,
    as Krauth and Mézard found. Both are good to nine digits.

    Parameters
    ----------
    margin
        From -5 to 20. On the sphere it must not be negative, for the solutions then form no
        convex set, symmetry breaks, and Gardner's formula is only an upper bound.
    weights
        ``"binary"`` or ``"spherical"``.

    Examples
    --------
    >>> from zlearn.perceptron import capacity
    >>> print(f"{capacity():.7f} {capacity(weights='spherical'):.7f}")
    0.8330786 2.0000000
    """
    margin = real_number("margin", margin, _LEAST_MARGIN, _MOST_MARGIN)
    if one_of("weights", weights, ("binary", "spherical")) == "spherical":
        real_number("margin", margin, least=0, why="below 0, Gardner's formula is only a bound")
        density = math.exp(-(margin**2) / 2) / SQRT2PI
        return float(1 / ((1 + margin**2) * H(-margin) + margin * density))
    log_q_hat = optimize.brentq(
        lambda y: _load_and_entropy(math.exp(y), margin)[1], -16, 16, xtol=1e-13
    )
    return _load_and_entropy(math.exp(log_q_hat), margin)[0]
