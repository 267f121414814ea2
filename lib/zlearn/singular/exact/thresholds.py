"""Exact real log canonical thresholds of functions and ideals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import sympy

from zlearn._checks import positive_number
from zlearn.singular import _expressions

from ._engine.bounds import upper_bound
from ._engine.budget import Budget
from ._engine.proof import Proof, Step
from ._engine.search import Bounds
from ._models.analytic import Point
from ._models.reading import Question, at_point, check_names, read, walls_of, within_limits


@dataclass(frozen=True)
class Threshold:
    r"""What has been proved about a pair :math:`(\lambda, \theta)`.

    Attributes
    ----------
    exact
        Whether both :math:`\lambda` and :math:`\theta` are proved.
    lam, theta
        The pair; both are ``None`` unless ``exact``.
    lower, upper
        Proven bounds on :math:`\lambda`. They can be equal while :math:`\theta` is still open.
    steps
        The derivation, a sequence of lines. A notebook shows it as a proof with typeset
        formulas, and ``print`` as text. In it, *more singular* means a smaller :math:`\lambda`,
        or the same :math:`\lambda` with a larger :math:`\theta`.
    point
        Where the pair is reached, or ``upper`` if it is not exact: a dict of exact values.
        It is ``None`` if a search of a box proves the pair without meeting a rational point.
    assumed
        How :func:`learning_coefficient` read the model: as a law or as a curve, and over which
        inputs. It is printed with the result, and is the first of the ``steps``.

    Examples
    --------
    >>> import sympy
    >>> from zlearn import singular
    >>> x, y = sympy.symbols("x y")
    >>> found = singular.rlct(x * y)
    >>> found.exact, found.lam, found.theta
    (True, Fraction(1, 1), 2)
    """

    exact: bool
    lam: Fraction | None
    theta: int | None
    lower: Fraction
    upper: Fraction
    steps: Sequence[str] = field(repr=False, compare=False)
    point: dict[sympy.Symbol, Any] | None = field(default=None, repr=False, compare=False)
    assumed: str = field(default="", compare=False)

    def __repr__(self) -> str:
        names = ["exact", "lam", "theta", "lower", "upper", *["assumed"] * bool(self.assumed)]
        return f"Threshold({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


def rlct(
    f: sympy.Expr | Iterable[sympy.Expr],
    at: Mapping[sympy.Symbol, Any] | None = None,
    amplitude: sympy.Expr | int = 1,
    *,
    nonnegative: Iterable[sympy.Expr] = (),
    seconds: float = 30,
) -> Threshold:
    r"""The real log canonical threshold of a function or an ideal at a point, with its proof.

    The pair :math:`(\lambda, \theta)` is defined, on a small neighbourhood of the point, by

    .. math:: \int_{|f| \le t} |\varphi(w)|\, dw \sim C\, t^\lambda (-\log t)^{\theta - 1}
              \qquad (t \to 0),

    where :math:`\varphi` is the amplitude. For an ideal, :math:`f` is the sum of the squared
    generators, so :math:`d` independent generators give :math:`\lambda = d/2`. The arithmetic
    is exact and the answer is proved. Where the search cannot finish, ``exact`` is false and
    only bounds are given: try more ``seconds``, or estimate the pair with :func:`tube_volume`.

    Parameters
    ----------
    f
        A SymPy expression, or a list or matrix of them for an ideal. It may use arithmetic,
        powers, exp, log, sin, cos, tan, sinh, cosh, tanh, atan, asinh and erf, wherever they
        are analytic. A series is cut only if its tail is proved not to matter.
        Every symbol is a real variable, whatever its assumptions. Give a sum of squares as an
        ideal, or at least unexpanded: it is far easier so.
    at
        A rational point of the zero set, as a dict. Symbols left out are 0.
    amplitude
        A monomial, or a product of powers of factors that can serve as coordinates, such as
        ``t * (1 - t)**2`` or ``1 / sqrt(t)``. It is a function of the same variables as
        ``f``, so factors that are not zero at the point change nothing.
    nonnegative
        The variables restricted to be at least 0, or faces such as ``1 - s - t``.
    seconds
        The most CPU time to spend, though reading the input is never cut short. A count of work
        normally ends the search first, so the result does not depend on the machine's load.

    Raises
    ------
    TypeError
        For strings, and floats that are not simple fractions such as 0.3 or 1 / 3. A threshold
        can jump when a coefficient is rounded.
    ValueError
        For a function that is not analytic at the point, the zero ideal, a point off the zero
        set, or input past the limits: 250 variables, 2,000 generators, and degree 10,000 and
        50,000 terms for one polynomial expanded about the point.

    Examples
    --------
    >>> import sympy
    >>> from zlearn import singular
    >>> x, y = sympy.symbols("x y")
    >>> cusp = singular.rlct(y**2 - x**3)
    >>> cusp.lam, cusp.theta
    (Fraction(5, 6), 1)
    >>> singular.rlct(sympy.sin(x) - x + y**2).lam
    Fraction(5, 6)
    >>> singular.rlct([x + y], nonnegative=[x, y]).lam
    Fraction(1, 1)
    >>> singular.rlct([x + y**2, y**3]).steps  # doctest: +ELLIPSIS
    1.  Start from ⟨x + y^2, y^3⟩.
    2.  ...
    3.  Hence (λ, θ) = (2/3, 1).
    """
    question = _question(f, at, amplitude, nonnegative)
    budget = Budget.of(positive_number("seconds", seconds))
    return threshold(*at_point(question, budget), question, question.at, Step(""))


def newton_bound(
    f: sympy.Expr | Iterable[sympy.Expr],
    at: Mapping[sympy.Symbol, Any] | None = None,
    amplitude: sympy.Expr | int = 1,
) -> tuple[Fraction, int]:
    r"""The pair of the Newton polyhedron, in the coordinates given and centred on the point.

    The true :math:`\lambda` is no larger, and if it is equal then :math:`\theta` is no smaller.
    The bound is exact for monomial ideals, but cancellation between terms can make it too
    high, and it gives no sign when it is. The arguments are those of :func:`rlct`.

    Examples
    --------
    >>> import sympy
    >>> from zlearn import singular
    >>> x, y = sympy.symbols("x y")
    >>> singular.newton_bound((x - y) ** 2), singular.rlct((x - y) ** 2).lam
    ((Fraction(1, 1), 1), Fraction(1, 2))
    """
    with within_limits("f"):
        problem = read(_question(f, at, amplitude, ()), Budget.of(10))
        pair = upper_bound(problem.germ)
    return pair.lam / (1 + problem.squared), pair.theta


def _question(f: Any, at: Any, amplitude: Any, nonnegative: Any) -> Question:
    is_ideal, values = _expressions.is_collection(f), _expressions.exact("f", f)
    point = _expressions.point("at", {} if at is None else at)
    walls = walls_of(amplitude, nonnegative)
    used = _expressions.symbols_in([*values, *(wall.value for wall in walls)])
    check_names({*used, *point})
    return Question("f", values, {w: point.get(w, sympy.S.Zero) for w in used}, walls, is_ideal)


def threshold(
    bounds: Bounds, squared: bool, question: Question, point: Point | None, assumed: Step
) -> Threshold:
    """The result, whose proof opens with what was ``assumed``."""
    lower, upper, steps, _ = bounds
    symbols = sorted(question.at, key=sympy.default_sort_key)
    assert lower <= upper, "the proven bounds contradict each other"
    exact, scale = lower == upper, Fraction(1, 1 + squared)
    if not exact:
        last = Step("The pair is only known to lie between {} and {}.", (lower, upper))
    elif any(len(step.cases) > 1 for step in steps):
        last = Step("The most singular case decides, so {}.", (upper,))
    else:
        last = Step("Hence {}.", (upper,))
    return Threshold(
        exact=exact,
        lam=upper.lam * scale if exact else None,
        theta=upper.theta if exact else None,
        lower=lower.lam * scale,
        upper=upper.lam * scale,
        steps=Proof([assumed, *steps, last], [w.name for w in symbols], squared),
        point=None if point is None else {w: point[w] for w in symbols},
        assumed="".join(Proof([assumed], [], squared)),
    )
