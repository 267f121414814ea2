"""The exact learning coefficient of a model, for a problem that the result repeats."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy

from zlearn._checks import positive_number
from zlearn.singular import _expressions

from ._engine.budget import Budget
from ._engine.proof import Input, Step
from ._models.analytic import Point
from ._models.box import checked, faces_of
from ._models.fibre import fibre_bounds
from ._models.laws import Density
from ._models.moments import terms_of
from ._models.normalisation import SPINS, find_law
from ._models.ranges import ANY_REAL, GAMMAS, Ranges, read_ranges
from ._models.reading import Question, check_names, walls_of
from ._models.series import check_analytic
from .thresholds import Threshold, threshold


def learning_coefficient(
    model: sympy.Expr | Iterable[sympy.Expr],
    truth: Mapping[sympy.Symbol, Any],
    amplitude: sympy.Expr | int = 1,
    *,
    over: Mapping[sympy.Symbol, Any] | sympy.Symbol | Iterable[sympy.Symbol] | None = None,
    density: bool | None = None,
    box: Mapping[sympy.Symbol, tuple[Any, Any]] | None = None,
    nonnegative: Iterable[sympy.Expr] = (),
    seconds: float = 30,
) -> Threshold:
    r"""The learning coefficient of a model: at a true parameter, or over a whole box.

    This is the pair of the Kullback-Leibler divergence from the truth. It is found as
    :func:`rlct` of the fibre ideal :math:`\langle p(w) - p(w^*) \rangle`, where :math:`p` runs
    over the entries of the model and over all inputs. The result says how the model was read.

    Parameters
    ----------
    model
        An expression as for :func:`rlct`, or a list or matrix of them.
    truth
        A rational value for every parameter.
    over
        A dict from each input to its range: a list of values, or a tuple (low, high) for an
        interval. An input that is declared an integer, or is in a factorial, takes the whole
        numbers of its interval. A SymPy set such as ``sympy.S.Naturals0`` also serves.

        A symbol or a list of symbols leaves the ranges unstated. Then ``k`` runs from 0 to
        ``n`` if the model has ``binomial(n, k)``, ``factorial(n - k)`` or
        ``p**k * (1 - p)**(n - k)``. Other inputs run over the usual range on which the model
        sums or integrates to one, or if there is none, over a bounded interval or the counts.
    density
        True if the model is a probability law of its inputs, or of some given the others, or
        a list of probabilities. Four conditions are then checked by quadrature: the model is
        normalised, its support is the same for all parameters, no possible outcome has
        probability 0 at the truth, and :math:`\int p^2/q` is finite near the truth :math:`q`.

        False if it is a curve that is observed with normal noise, or a list of regular
        coordinates such as moments. The divergence is then its squared error, and inputs with
        no bound must have tails light enough for that to be analytic.

        If left out, it is true just when the model is seen to sum or integrate to one.
    box
        A range (low, high) for every parameter. The result is then the most singular pair over
        all parameters in the box that give the true distribution, the boundary included, and
        ``point`` says where. This is the pair that the free energy has. Without ``box`` the
        pair is that of a small neighbourhood of ``truth``. The worst point of an infinite box
        can be at infinity. That is searched if the model is rational in the unbounded
        parameters; otherwise only ``upper`` is proved.
    amplitude, nonnegative, seconds
        As for :func:`rlct`, whose limits and errors also apply. The amplitude is the prior.
        With ``box``, its vanishing factors and the faces must be linear.

    Raises
    ------
    ValueError
        If one of a law's conditions fails, or if two readings of the model have different
        answers. The message says which.

    Examples
    --------
    Two tanh units, when the truth is zero:

    >>> import sympy
    >>> from zlearn import singular
    >>> a, b, c, d, x = sympy.symbols("a b c d x")
    >>> network = a * sympy.tanh(b * x) + c * sympy.tanh(d * x)
    >>> singular.learning_coefficient(network, {a: 0, b: 0, c: 0, d: 0}, over={x: (-1, 1)}).lam
    Fraction(2, 3)

    A mixture of two normal densities, when the truth is one. The worst point is elsewhere:

    >>> import sympy
    >>> from zlearn import singular
    >>> a, b, c, x = sympy.symbols("a b c x")
    >>> normal = sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi)
    >>> mixture = a * normal.subs(x, x - b) + (1 - a) * normal.subs(x, x - c)
    >>> law = dict(over={x: (-sympy.oo, sympy.oo)}, density=True)
    >>> truth, box = {a: 0, b: 1, c: 0}, {a: (0, 1), b: (-2, 2), c: (-2, 2)}
    >>> singular.learning_coefficient(mixture, truth, nonnegative=[a], **law).lam
    Fraction(1, 1)
    >>> found = singular.learning_coefficient(mixture, truth, box=box, **law)
    >>> found.lam, found.point[b], found.point[c]
    (Fraction(3, 4), 0, 0)
    >>> found.assumed  # doctest: +ELLIPSIS
    'The model is a law of x over the interval from -∞ to ∞, with the Kullback-Leibler ...'
    """
    if density not in (None, True, False):
        raise TypeError(f"density must be True or False, not {density!r}")
    positive_number("seconds", seconds)
    values, ranges = read_ranges(
        () if over is None else over, _expressions.exact("model", model)
    )
    question = _question(
        values, _expressions.point("truth", truth), ranges, amplitude, nonnegative
    )
    ends = None if box is None else checked(box, question)
    faces = [*faces_of(ends or {}), *(wall.value for wall in question.walls if not wall.power)]
    law = (
        None
        if density is False
        else find_law(values, ranges, question.at, faces, bool(density))
    )

    def answer(law: Density | None, weights: Iterable[sympy.Expr] = ()) -> Threshold:
        asked = question._replace(walls=[*question.walls, *walls_of(1, weights)])
        bounds, point = fibre_bounds(
            asked, law.ranges if law else ranges, ends, Budget.of(seconds)
        )
        return threshold(bounds, True, asked, point, _assumption(law, ranges))

    if law is None:
        return answer(None)
    law.check_support(question.at, faces)
    found = answer(law)
    # A logistic curve sums to one over two spins, whatever it was meant for.
    is_doubtful = not density and [law.ranges[x] is SPINS for x in law.outcomes] == [True]
    if is_doubtful and found != answer(None):
        raise ValueError(
            "model sums to one over inputs of ±1. Say which is meant: density=True for that "
            "law, or density=False for a curve with normal noise"
        )
    point = _finite(found.point, question.at)
    if law.is_negative_near(point, faces):
        # The model is a law on more than the region of positive weights, and on less than all.
        weights = _vanishing_weights(values, list(ranges), point)
        faces += weights
        if law.is_negative_near(point, faces) or found != answer(law, weights):
            raise ValueError(
                f"model is negative for some parameters near {point}, and that changes the "
                "answer: list its weights in nonnegative, or pass density=False for a curve"
            )
    law.check_tails(point, faces)
    return found


def _question(
    values: list[sympy.Expr], truth: Point, ranges: Ranges, amplitude: Any, nonnegative: Any
) -> Question:
    walls = walls_of(amplitude, nonnegative)
    used = _expressions.symbols_in([*values, *(wall.value for wall in walls)])
    check_names({*used, *truth, *ranges})
    # Anything may be done to an input whose values are listed, and then put in one by one.
    listed = [x for x, span in ranges.items() if span.values]
    nodes = (n for n in _expressions.subexpressions(values) if not (listed and n.has(*listed)))
    check_analytic("model", nodes, also=GAMMAS)
    if clash := [x.name for x in ranges if x in truth or any(w.value.has(x) for w in walls)]:
        raise ValueError(f"over lists {clash[0]}, so truth and the prior must not use it")
    if missing := sorted(s.name for s in used - {*truth, *ranges}):
        raise ValueError(f"truth gives no value for {', '.join(missing)}; list inputs in over")
    at = {w: value for w, value in truth.items() if w in used}
    return Question("model", values, at, walls, is_ideal=True, fibre=True)


def _finite(point: Point | None, truth: Point) -> Point:
    return point if point and all(value.is_finite for value in point.values()) else truth


def _vanishing_weights(
    model: list[sympy.Expr], inputs: list[sympy.Symbol], point: Point
) -> list[sympy.Expr]:
    terms = (term for value in model for term in terms_of(value, inputs))
    factors = {factor for term in terms for factor in sympy.Mul.make_args(term)}
    return sorted(
        (f for f in factors if not f.has(*inputs) and f.xreplace(point) == 0), key=str
    )


def _assumption(law: Density | None, ranges: Ranges) -> Step:
    ranges, outcomes = (law.ranges, law.outcomes) if law else (ranges, ())
    given = [x for x in ranges if x not in outcomes]

    def listing(inputs: Iterable[sympy.Symbol]) -> str:
        spans = (ranges[x] for x in inputs)
        return " and ".join(
            f"{{}} over {'a bounded interval' if s is ANY_REAL else s}" for s in spans
        )

    if law:
        text = f"a law of {listing(outcomes)}" if outcomes else "a list of probabilities"
        text += (
            f", given {listing(given)}" * bool(given) + ", with the Kullback-Leibler divergence"
        )
    else:
        text = f"a curve in {listing(given)}" if given else "a list of regular coordinates"
        text += ", with its squared error for the divergence"
    return Step(f"The model is {text}.", tuple(Input(x.name) for x in (*outcomes, *given)))
