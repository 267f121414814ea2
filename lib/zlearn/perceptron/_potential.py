"""A user's potential, called and checked, for the theory and the experiments alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from zlearn._checks import Floats, real_number

Potential = Callable[..., Any]


def checked_noise(noise: Any) -> float:
    """``noise`` as the chance of a flipped label."""
    return real_number("noise", noise, 0, 0.5, "it is the chance of a flipped label")


def _one_value(potential: Potential, stability: float) -> Any:
    try:
        return potential(stability)
    except (ArithmeticError, ValueError) as error:
        raise ValueError(
            f"potential failed at λ = {stability:.6g} ({error}): it must return a number for "
            "every real λ, or inf where λ is forbidden"
        ) from error


def evaluate(potential: Potential, stabilities: Floats, wall: float = np.inf) -> Floats:
    """V at each stability, whether or not it understands arrays; infinite from ``wall`` up."""
    if not callable(potential):
        raise TypeError(f"potential must be a function of the stability, not {potential!r}")
    if isinstance(potential, np.vectorize):
        potential = potential.pyfunc  # it would truncate every value if the first were an int
    with np.errstate(all="ignore"):
        try:
            values = np.asarray(potential(stabilities.copy()))
        except Exception:  # a real fault recurs below, for one named value
            values = np.empty(0)
        if values.shape != stabilities.shape:
            values = np.array([_one_value(potential, x) for x in stabilities.tolist()])
    real = (
        all(hasattr(v, "__float__") for v in values.flat)
        if values.dtype == object
        else values.dtype.kind in "biuf"
    )
    if values.size != stabilities.size or not real:
        raise TypeError("potential must return one real number for each stability λ")
    values = values.astype(float).ravel()
    if len(bad := np.flatnonzero(~(values > -np.inf))):
        worst = bad[np.abs(stabilities[bad]).argmin()]
        raise ValueError(
            f"potential is {values[worst]} at λ = {stabilities[worst]:.6g}: it must return a "
            "number for every real λ, or +inf where λ is forbidden"
        )
    return np.where(values < wall, values, np.inf)
