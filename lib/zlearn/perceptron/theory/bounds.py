"""Yardsticks for any learning rule: Gibbs, Bayes, best binary, and the annealed bound."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from zlearn._checks import Floats, real_array
from zlearn.perceptron.theory._saddle import low_phase, root


@dataclass(frozen=True)
class ReferenceOverlaps:
    """Overlaps with the teacher, each shaped like ``alpha``.

    Attributes
    ----------
    gibbs
        A student drawn at random from the version space.
    bayes
        The centre of mass of the version space, normalised.
    best_binary
        The signs of that centre.
    """

    gibbs: Floats
    bayes: Floats
    best_binary: Floats


def reference_overlaps(alpha: ArrayLike) -> ReferenceOverlaps:
    r"""The overlaps :math:`q`, :math:`\sqrt q` and :math:`\operatorname{erf}\sqrt{\hat q/2}`.

    Here :math:`q` and :math:`\hat q` belong to the low phase of Gibbs learning. Past
    :math:`\alpha_c = 1.245` that phase is metastable, and in equilibrium all three are 1.

    Raises
    ------
    ValueError
        Unless every ``alpha`` lies between 1e-12 and the spinodal, 1.49263.

    Examples
    --------
    >>> from zlearn.perceptron import reference_overlaps
    >>> found = reference_overlaps(1.0)
    >>> print(f"{found.gibbs:.4f} {found.best_binary:.4f} {found.bayes:.4f}")
    0.5607 0.6906 0.7488
    """
    gibbs = low_phase(real_array("alpha", alpha), 2.0)
    return ReferenceOverlaps(
        gibbs.rho[()], np.sqrt(gibbs.rho), special.erf(np.sqrt(gibbs.s / 2))
    )


def annealed_entropy(alpha: ArrayLike, rho: ArrayLike | None = None) -> Floats:
    r"""The logarithm of the mean number of consistent students, per weight, as N → ∞.

    Among students at overlap ``rho`` with the teacher it is
    :math:`h\big(\frac{1-R}{2}\big) + \alpha \ln(1 - \arccos(R)/\pi)`, with :math:`h` the binary
    entropy. Without ``rho`` it is the greatest such value, which bounds the typical entropy
    from above, and is 0 (the teacher) past :func:`annealed_bound`. The arguments broadcast.

    Raises
    ------
    ValueError
        If ``alpha`` is negative, or ``rho`` is outside [-1, 1].

    Examples
    --------
    >>> from zlearn.perceptron import annealed_entropy
    >>> annealed_entropy([0, 1, 2]).round(4)
    array([0.6931, 0.1569, 0.    ])
    """
    loads = real_array("alpha", alpha, least=0)
    if rho is None:
        # Imported here, so that the other bounds do not wait for scipy.optimize to load.
        from scipy.optimize.elementwise import find_root

        # Below the bound, which is under 1.5, the greatest value is at the first maximum.
        peak = find_root(
            lambda rho, load: _stationary_load(rho) - load,
            (0, 0.85),
            args=(loads.clip(0, 1.5),),
        )
        return np.maximum(annealed_entropy(loads, peak.x), 0)
    overlaps = real_array("rho", rho, least=-1, most=1)
    students = special.entr((1 - overlaps) / 2) + special.entr((1 + overlaps) / 2)
    return students + special.xlog1py(loads, -np.arccos(overlaps) / np.pi)


def _stationary_load(rho: Floats | float) -> Floats:
    """The α at which the annealed entropy is stationary at this overlap."""
    return np.arctanh(rho) * np.sqrt(1 - rho**2) * (math.pi - np.arccos(rho))


def annealed_bound() -> float:
    """The α past which no student at any overlap below 1 is expected to survive.

    By Markov's inequality it is a rigorous upper bound on the transition to perfect learning.

    Examples
    --------
    >>> from zlearn.perceptron import annealed_bound
    >>> round(annealed_bound(), 6)
    1.447966
    """
    rho = root(lambda rho: annealed_entropy(_stationary_load(rho), rho), 0.1, 0.85, 1e-14)
    return float(_stationary_load(rho))
