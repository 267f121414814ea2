"""The low phase of the one-parameter family of optimal potentials, Eqs. (15)-(27)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zlearn._checks import Floats, real_array, real_number, whole_number
from zlearn._progress import progress
from zlearn.perceptron.theory import fourier
from zlearn.perceptron.theory._saddle import Point, checked_k, low_phase, spinodal

_COLUMNS = ("s", "rho", "q0", "b", "phi", "replicon", "error")
_BLOCK = 1024
_MAX_POINTS = 10**7
# Here the unstable branch has come back to α < 0.05, with ρ within 1e-6 of 1.
_LAST_S = 28.0


_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class _Solution(Generic[_Value]):
    """The saddle point at one load, or at each of an array of loads."""

    alpha: _Value
    k: float
    s: _Value
    rho: _Value
    q0: _Value
    b: _Value
    phi: _Value
    replicon: _Value
    error: _Value


@dataclass(frozen=True)
class LowPhase(_Solution[float]):
    r"""The phase of incomplete generalization at one ``alpha`` and ``k``, from :func:`solve`.

    Attributes
    ----------
    s
        The signal-to-noise ratio of the local field :math:`(k/2)(\sqrt{s} z + s)`.
    rho, q0
        The overlap of a student with the teacher, and with a student of another valley.
    b
        The exponent of Eq. (29).
    phi
        :math:`-x_0 f`, from Eqs. (14) and (27).
    replicon
        Above 1, the solution is unstable to further breaking of replica symmetry.
    error
        The generalization error :math:`\arccos(\rho) / \pi`.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> state = perceptron.solve(1.45, 3)
    >>> print(f"{state.entropy:.3f} {state.phi > state.phi_teacher}")
    0.008 True
    """

    @cached_property
    def entropy(self) -> float:
        """The entropy per weight of the valleys, which is ``phi`` plus the mean energy.

        A negative value shows that the solution is wrong. It needs the potential, so it is
        computed when first asked for, and only for ``k`` up to 10⁴. Eq. (30) solves Eq. (28)
        to about 10⁻⁴ where ``b`` is near 1, and the entropy is then no better defined.
        """
        return fourier.entropy(Point(self.s, self.k))

    @cached_property
    def phi_teacher(self) -> float:
        """:math:`-x_0 f` of the teacher alone under the same potential, Eq. (34)."""
        return fourier.teacher_phi(Point(self.s, self.k))


@dataclass(frozen=True, eq=False)
class Curve(_Solution[Floats]):
    """The fields of :class:`LowPhase` as arrays, from :func:`learning_curve`.

    Attributes
    ----------
    low
        True on the low phase, spinodal included; false on the unstable branch.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> curve = perceptron.learning_curve(2)
    >>> print(f"{curve.alpha[curve.low][-1]:.4f}")
    1.4926
    """

    low: NDArray[np.bool_]

    @cached_property
    def entropy(self) -> Floats:
        """:attr:`LowPhase.entropy` at each point, at a few milliseconds a point."""
        values = [fourier.entropy(Point(s, self.k)) for s in progress(self.s.flat, "entropy")]
        return np.reshape(values, self.s.shape)


def solve(alpha: float, k: float) -> LowPhase:
    r"""Solve Eqs. (15), (16), (25) and (26) for the phase of incomplete generalization.

    .. math::

        \rho = \int Dz \tanh h, \quad q_0 = \int Dz \tanh^2 h, \quad
        h = \frac{k}{2} (\sqrt{s} z + s), \quad
        s = \frac{\alpha I_0(\gamma)}{\pi \sqrt{1 - \gamma^2}}, \quad
        \gamma = \frac{\rho}{\sqrt{q_0}}.

    The overlaps and ``phi`` are good to about 12 digits. Next to the spinodal, where they
    vary as a square root of ``alpha``, its rounding leaves about 8.

    Parameters
    ----------
    alpha
        Examples per weight, from 10⁻¹² up to the spinodal ``transitions(k).alpha_s``.
    k
        The member of the family, from 2 (Gibbs learning) to 10¹⁰.

    Raises
    ------
    ValueError
        Outside that domain, or for NaN.
    RuntimeError
        If the iteration does not converge, which has not been seen within the domain.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> state = perceptron.solve(0.5, 3)
    >>> print(f"{state.rho:.6f} {state.q0:.6f}")
    0.356527 0.438530
    """
    alpha, k = real_number("alpha", alpha), checked_k(k)
    point = low_phase(np.array(alpha), k)
    return LowPhase(alpha, k, *(float(getattr(point, name)) for name in _COLUMNS))


def learning_curve(k: float, alphas: ArrayLike | None = None, points: int = 200) -> Curve:
    """A whole learning curve of the family, with the accuracy and errors of :func:`solve`.

    Parameters
    ----------
    alphas
        Where to solve for the low phase, in any order and shape. By default the curve runs
        from near ``alpha = 0`` up to the spinodal, which is one of its points, and then back
        along the unstable branch towards ``rho = 1``.
    points
        The length of that default curve, from 4 to 10⁷.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> perceptron.learning_curve(6, [0.5, 1.0]).rho.round(5).tolist()
    [0.42543, 0.65597]
    """
    k = checked_k(k)
    given = _whole_curve(k, points) if alphas is None else real_array("alphas", alphas)
    if alphas is not None and given.size > _BLOCK:
        low_phase(np.array([given.min(), given.max()]), k)  # Refuse before the long loop.
    parts, blocks = [], np.array_split(given.ravel(), 1 + given.size // _BLOCK)
    for block in progress(blocks, "learning curve") if len(blocks) > 8 else blocks:
        point = Point(block, k) if alphas is None else low_phase(block, k)
        alpha = point.alpha if alphas is None else block
        parts.append([alpha, *(getattr(point, name) for name in _COLUMNS)])
    alpha, s, rho, q0, b, phi, replicon, error = (
        c.reshape(given.shape) for c in np.hstack(parts)
    )
    low = s <= spinodal(k).s if alphas is None else np.ones(given.shape, bool)
    return Curve(alpha, k, s, rho, q0, b, phi, replicon, error, low)


def _whole_curve(k: float, points: int) -> Floats:
    """Values of s, even in √s on each branch, since for large k the overlap starts as √s."""
    points = whole_number("points", points, 4, _MAX_POINTS)
    top, rising = float(spinodal(k).s), 2 * points // 3
    falling = np.linspace(top**0.5, _LAST_S**0.5, points - rising + 1)[1:] ** 2
    return np.r_[top * np.linspace(0, 1, rising + 1)[1:] ** 2, falling]
