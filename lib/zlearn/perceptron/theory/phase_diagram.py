"""The lines of Fig. 1, and the two that the paper leaves out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from numpy.typing import ArrayLike

from zlearn._checks import real_number
from zlearn.perceptron.theory import fourier
from zlearn.perceptron.theory._saddle import MAX_K, Point, checked_k, root, spinodal

# The best k grows as α^(-3/2), and would pass MAX_K a little below this.
_MIN_ALPHA_FOR_BEST_K = 1e-5


def _alpha_where(
    excess: Callable[[Point], ArrayLike], k: float, low: float, high: float, tol: float
) -> float:
    """α at the zero of ``excess`` between two values of s."""
    log_s = root(lambda x: excess(Point(math.exp(x), k)), math.log(low), math.log(high), tol)
    return float(Point(math.exp(log_s), k).alpha)


def _alpha_var(k: float) -> float:
    """The α at which ``k`` is best. Along that line k s^(3/2) stays between 10.1 and 11.8."""
    low, high = (10 / k) ** (2 / 3), (12 / k) ** (2 / 3)
    return _alpha_where(lambda point: point.gain, k, low, high, 1e-13)


def _lead(point: Point) -> float:
    """By how much -x0 f of the low phase exceeds that of the teacher."""
    return float(point.phi) - fourier.teacher_phi(point)


@dataclass(frozen=True)
class Transitions:
    """Where the low phase of one ``k`` ends, from :func:`transitions`.

    The last three lines are computed when first asked for.

    Attributes
    ----------
    alpha_c
        The first-order transition, at which the low phase gives way to the teacher.
    alpha_s
        The spinodal, beyond which the low phase does not exist.
    crossing
        Whether the two free energies cross, as they do for ``k`` up to about 18.4. If not,
        the low phase is the better until it ends, and ``alpha_c`` equals ``alpha_s``.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> lines = perceptron.transitions(6)
    >>> print(f"{lines.alpha_replicon:.4f} {lines.alpha_var:.4f}")
    1.2364 1.2791
    """

    k: float
    alpha_c: float
    alpha_s: float
    crossing: bool

    @cached_property
    def alpha_replicon(self) -> float:
        """Where the replicon passes 1. For Gibbs learning that is the spinodal."""
        top = spinodal(self.k)
        if top.replicon <= 1 + 1e-12:
            return self.alpha_s
        low, high = 0.1 / self.k, float(top.s)
        return _alpha_where(lambda point: math.log(point.replicon), self.k, low, high, 1e-12)

    @cached_property
    def alpha_entropy(self) -> float:
        """Where the entropy passes zero, for ``k`` up to 10⁴."""
        high = float(spinodal(self.k).s)
        return _alpha_where(fourier.entropy, self.k, self.k**-0.5, high, 1e-8)

    @cached_property
    def alpha_var(self) -> float:
        """Where this ``k`` generalizes best of all. This inverts :func:`best_k`."""
        return _alpha_var(self.k)


def transitions(k: float) -> Transitions:
    """The first-order transition and the spinodal, for ``k`` from 2 to 10¹⁰.

    At ``alpha_c`` the free energy of the low phase, Eqs. (14) and (27), meets that of the
    teacher, Eq. (34), each under the potential tuned to that same ``alpha``. It is good to
    10⁻⁶, and ``alpha_s`` to 10⁻¹². This is the paper's construction: for ``k > 2`` the true
    high phase lies a little off the teacher (see :func:`solve_potential`).

    Raises
    ------
    ValueError
        If ``k`` is out of range or NaN.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> gibbs = perceptron.transitions(2)
    >>> print(f"{gibbs.alpha_c:.6f} {gibbs.alpha_s:.6f}")
    1.244684 1.492632
    """
    k = checked_k(k)
    top = spinodal(k)
    alpha_s = float(top.alpha)
    if _lead(top) >= 0:
        return Transitions(k, alpha_s, alpha_s, crossing=False)
    alpha_c = _alpha_where(_lead, k, 1.5, float(top.s), 1e-9)
    return Transitions(k, min(alpha_c, alpha_s), alpha_s, crossing=True)


def best_k(alpha: float) -> float:
    r"""The :math:`k_{var}` at which the low phase has the greatest overlap with the teacher.

    It is the root of :math:`\partial \rho / \partial k` at fixed ``alpha``, taken
    analytically, since for small ``alpha`` the maximum is too flat to search for. It is good
    to 6 digits, grows as :math:`\alpha^{-3/2}` at small ``alpha``, and falls to 2 at the
    spinodal of Gibbs learning.

    Raises
    ------
    ValueError
        Unless ``alpha`` is from 10⁻⁵ to that spinodal, 1.4926. Beyond it the overlap has no
        stationary point: it rises as ``k`` falls, until the low phase ceases to exist.

    Examples
    --------
    >>> from zlearn import perceptron
    >>> print(f"{perceptron.best_k(1.0):.2f}")
    11.84
    """
    limit, why = float(spinodal(2.0).alpha), "no k is best past the spinodal of Gibbs learning"
    alpha = real_number("alpha", alpha, _MIN_ALPHA_FOR_BEST_K, limit * (1 + 1e-14), why)
    if alpha >= limit * (1 - 1e-13):
        return 2.0
    # s exceeds 2α/π, and by no more than a factor of 4.
    highest = min(12 * (2 * alpha / math.pi) ** -1.5, MAX_K)
    bracket = math.log(max(2, highest / 10)), math.log(highest)
    log_k = root(lambda x: math.log(_alpha_var(math.exp(x)) / alpha), *bracket, 1e-10)
    return max(2.0, math.exp(log_k))
