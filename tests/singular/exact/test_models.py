"""Models as they are written: inputs, boxes, and the reach of the search."""

from fractions import Fraction

import pytest
import sympy
from sympy import binomial, exp, factorial, stats, tanh
from sympy.abc import a, b, c, d, k, s, t, u, x, y

from benchmarks import published_cases as published
from zlearn import singular

HALF = Fraction(1, 2)


def normal(mean, sd=1):
    return exp(-((x - mean) ** 2) / (2 * sd**2)) / (sympy.sqrt(2 * sympy.pi) * sd)


def poisson(rate):
    return exp(-rate) * rate**k / factorial(k)


def coins(p, n=4):
    return binomial(n, k) * p**k * (1 - p) ** (n - k)


def sigmoid(z):
    return 1 / (1 + exp(-z))


def pair(model, truth, over, **options):
    """Parameters that ``truth`` leaves out are 0."""
    inputs = over if isinstance(over, list) else [over]
    zeros = dict.fromkeys(model.free_symbols - set(inputs), 0)
    found = singular.learning_coefficient(model, zeros | truth, over=over, **options)
    assert found.exact
    return str(found.lam), found.theta


@pytest.mark.parametrize(
    "model, truth, over, ideal",
    [
        (a * tanh(b * x) + c * tanh(d * x), {}, x, [a * b + c * d, a * b**3 + c * d**3]),
        (a * tanh(b * x) + c * tanh(d * x), {a: 1, b: 1}, x, [a, b, c * d]),
        (a * sigmoid(b * x) + c, {}, x, [c, a * b]),
        (a * tanh(b * x + c), {}, x, [a * b, a * c]),
        (a * tanh(b * x + c * y), {}, [x, y], [a * b, a * c]),
        (a * tanh(b * x) + c * x, {}, x, [c, a * b**3]),
        (a * tanh(b * tanh(c * x)), {}, x, [a * b * c]),
        (a * sympy.cos(b * x) + c, {}, x, [c, a * b**2]),
        (a * sympy.sin(b * x + c), {b: 1}, x, [a]),
        (a * x**b + c * x, {b: 1}, x, [c, a * b]),
        (a * x / (b + x), {a: 1, b: 1}, x, [a, b]),
        ((a * x + b * y) ** 2, {}, [x, y], [a**2, b**2]),
        (sigmoid(a * b * x) ** y * (1 - sigmoid(a * b * x)) ** (1 - y), {}, [x, y], [a * b]),
        (t * normal(a) + (1 - t) * normal(0), {}, x, [t * a]),
        (t * poisson(a) + (1 - t) * poisson(2), {a: 2}, k, [t * a]),
        (a * tanh(b * x + c) + d * tanh(t * x + u), {a: 1, b: 1}, x, [a, b, c, d * t, d * u]),
        (
            a * sigmoid(b * x + c) + d * sigmoid(t * x + u) + s,
            {a: 1, b: 1},
            x,
            [a, b, c, s, d * t],
        ),
        (a * sympy.log(1 + exp(b * x + c)) + d, {}, x, [d, a * b]),
        # These two units are mirror images, so they act as one.
        (
            a * sigmoid(b * x + c) + d * sigmoid(t * x + u) + s,
            {a: 2, b: 1, d: 1, t: -1},
            x,
            [a, b, c, s, t**2, t * u, u**2],
        ),
        (s + a * x**c / (b**c + x**c), {a: 1, b: 2, c: 2}, x, [a, b, c, s]),
        (
            normal(a * tanh(b * y) + c * tanh(d * y), s),
            {s: 1},
            [x, y],
            [s, a * b + c * d, a * b**3 + c * d**3],
        ),
        (
            t * normal(a, s) + (1 - t) * normal(b, u),
            {t: 0.3, a: -1.2, s: 1 / 3, u: 1},
            x,
            [a, b, s, t, u],
        ),
        (0.5 * normal(a) + 0.5 * normal(b), {}, x, [a, b**2]),
        (
            t * coins(a, 500) + (1 - t) * coins(b, 500),
            {t: HALF, a: HALF, b: HALF},
            k,
            [a, b**2],
        ),
        (t * poisson(a) + (1 - t) * sympy.KroneckerDelta(k, 0), {t: 1, a: 1}, k, [a, t]),
        (x ** (a - 1) * exp(-x / b) / (sympy.gamma(a) * b**a), {a: 2, b: 1}, x, [a, b]),
        # Regular in appearance only: no sample of inputs can make the slopes independent.
        (a * sympy.sin(x + b) + c * sympy.cos(x + d), {a: 1, c: 1, d: 1}, x, [a, b]),
        (a**x * b ** (1 - x) + c * d**x, {a: 2, b: 1, c: 1, d: 3}, x, [a, b, c, d]),
        (a * exp(-b * exp(-c * x)), {a: 1}, x, [a, b * c]),
        # One toss shows only the mean, where an unbounded input would show every moment.
        (t * coins(a, 1) + (1 - t) * coins(b, 1), {t: HALF, a: HALF, b: HALF}, k, [a]),
        # With a free variance the second moment says nothing of the gap between the means.
        (t * normal(a, s) + (1 - t) * normal(b, s), {t: HALF, s: 1}, x, [b, s, t * a**3, a**4]),
    ],
)
def test_fibre_ideals_found_by_hand(model, truth, over, ideal):
    by_hand = singular.rlct(ideal)
    assert pair(model, truth, over) == (str(by_hand.lam), by_hand.theta)


@pytest.mark.parametrize("law, over", [(normal, x), (poisson, k), (coins, k)])
def test_the_worst_point_of_a_mixture_is_found(law, over):
    model = t * law(a) + (1 - t) * law(b)
    truth, box = {t: 0, a: Fraction(1, 4), b: HALF}, {t: (0, 1), a: (0.1, 0.9), b: (0.1, 0.9)}
    assert pair(model, truth, over, nonnegative=[t]) == ("1", 1)
    found = singular.learning_coefficient(model, truth, over=over, box=box)
    assert (found.lam, found.theta, found.point[a], found.point[b]) == (0.75, 1, HALF, HALF)
    # A Dirichlet(α) prior makes an unused component cost (1 + α)/2.
    for alpha, expected in [(HALF, ("3/4", 2)), (HALF / 2, ("5/8", 1))]:
        prior = (t * (1 - t)) ** sympy.Rational(alpha - 1)
        assert pair(model, truth, over, box=box, amplitude=prior) == expected


def test_two_true_normals_with_unknown_variances_and_a_spare():
    """The lone one costs 3/2. The close pair shows a mean, a variance and ⟨μ v, v² - μ⁴⟩."""
    model = t * normal(a, u) + s * normal(b, k) + (1 - s - t) * normal(c, d)
    assert pair(model, {t: HALF, s: HALF / 2, a: 3, u: 1, k: 1, d: 1}, x) == ("3", 2)


def test_a_box_around_two_true_normals_with_one_unknown_variance():
    box = {t: (0, 1), a: (-5, 5), b: (-5, 5), s: (HALF, 3)}
    model = t * normal(a, s) + (1 - t) * normal(b, s)
    assert pair(model, {t: HALF, a: 3, s: 1}, x, box=box) == ("2", 1)


def gamma_law(shape, rate):
    return rate**shape * x ** (shape - 1) * exp(-rate * x) / sympy.gamma(shape)


@pytest.mark.parametrize("scale, shift", [(1, 0), (2, 1), (-3, HALF)])
@pytest.mark.parametrize(
    "model, truth, over, box, expected",
    [
        # Regular laws of products, whose ideals are ⟨a b, c d⟩ and ⟨a b, c, d⟩.
        (gamma_law(2 + a * b, 1 + c * d), {}, {x: (0, sympy.oo)}, None, ("1", 3)),
        (normal(a * b * y + c, sympy.sqrt(1 + d)), {}, [x, y], None, ("3/2", 2)),
        # A mean, a variance and ⟨μ v, v² - μ⁴⟩.
        (
            t * normal(a, sympy.sqrt(c)) + (1 - t) * normal(b, sympy.sqrt(d)),
            {t: HALF, c: 1, d: 1},
            x,
            None,
            ("3/2", 2),
        ),
        (
            t * poisson(a) + (1 - t) * poisson(b),
            {t: HALF, a: 1, b: 1},
            k,
            {t: (0, 1), a: (HALF, 2), b: (HALF, 2)},
            ("3/4", 1),
        ),
        (
            normal(a * b, sympy.sqrt(c)),
            {b: 1, c: 1},
            x,
            {a: (-1, 1), b: (-2, 2), c: (HALF, 2)},
            ("1", 2),
        ),
    ],
)
def test_the_units_and_origin_of_the_parameters_do_not_matter(
    model, truth, over, box, expected, scale, shift
):
    def new(value):
        return Fraction(value - shift) / scale

    weights = model.free_symbols - {x, y, k}
    found = singular.learning_coefficient(
        model.xreplace({w: scale * w + shift for w in weights}),
        {w: new(truth.get(w, 0)) for w in weights},
        over=over,
        box=box and {w: sorted(map(new, ends)) for w, ends in box.items()},
    )
    assert (str(found.lam), found.theta) == expected


def test_an_expanded_mixture_is_not_taken_for_negative_in_its_far_tail():
    model = (HALF + t) * gamma_law(1, 1 + a) + (HALF - t) * gamma_law(1, 1 + b)
    found = singular.learning_coefficient(
        sympy.expand(model), {t: 0, a: 0, b: 0}, over={x: (0, sympy.oo)}, density=True
    )
    assert (found.lam, found.theta) == (Fraction(3, 4), 1)


def test_a_box_may_reach_a_parameter_at_which_one_input_is_a_pole():
    box = dict.fromkeys([a, b], (0, 5))
    assert pair(a * x / (b + x), {a: 1, b: 1}, x, box=box) == ("1", 1)
    # At b = 0 this has no Laplace transform.
    model, box = (
        a * exp(-((b * x) ** 2)) + c * exp(-((d * x) ** 2)),
        box | {c: (0, 5), d: (0, 5)},
    )
    assert pair(model, {a: 1, b: 1, d: 2}, x, box=box) == ("5/4", 1)


def test_the_range_of_a_count_is_read_from_its_law():
    def die(p, q):
        return p**k * q**y * (1 - p - q) ** (1 - k - y)

    truth = dict.fromkeys([a, b, c, d, t], HALF / 2)
    assert pair(t * die(a, b) + (1 - t) * die(c, d), truth, [k, y]) == ("1", 1)
    one, other = (stats.density(stats.Binomial("k", 2, p))(k) for p in (a, b))
    assert pair(t * one + (1 - t) * other, {t: HALF, a: HALF, b: HALF / 2}, k) == ("1", 1)
    model, box = t * coins(a, 40) + (1 - t) * coins(b, 40), dict.fromkeys([a, b, t], (0, 1))
    assert pair(model, {a: HALF / 2, b: HALF}, k, box=box, seconds=2) == ("3/4", 1)


def test_a_worse_point_outside_the_box_does_not_count():
    """A negative weight would give θ = 2."""
    model = (1 - s - t) * coins(a, 6) + s * coins(b, 6) + t * coins(c, 6)
    truth, box = dict.fromkeys([a, b, c], HALF), dict.fromkeys([a, b, c, s, t], (0, 1))
    assert pair(model, truth, k, box=box, nonnegative=[1 - s - t]) == ("1", 1)


def test_a_box_sees_its_own_points_and_no_others():
    model, truth = [x * (x - 2) ** 3, y], {x: 0, y: 0}
    for high, lam in [(1, 1), (2, Fraction(2, 3)), (sympy.oo, Fraction(2, 3))]:
        found = singular.learning_coefficient(model, truth, box={x: (-1, high), y: (-1, 1)})
        assert (found.lam, found.point) == (lam, {x: 0 if high == 1 else 2, y: 0})
    irrational = singular.learning_coefficient(x * (x**2 - 2) ** 2, {x: 0}, box={x: (0, 2)})
    assert (irrational.lam, irrational.point) == (Fraction(1, 4), None)


def test_a_box_whose_fibre_needs_two_nonlinear_equations_solved():
    """The Jacobian 6 a b (b - a) vanishes at no point of the fibre, so the model is regular."""
    box = dict.fromkeys([a, b], (-3, 3))
    found = singular.learning_coefficient([a**2 + b**2, a**3 + b**3], {a: 1, b: 2}, box=box)
    assert (found.lam, found.theta) == (1, 1)


def test_a_box_of_parameters_in_exponentials():
    found = singular.learning_coefficient(
        a * tanh(b), {a: 0, b: 1}, box={a: (-1, 1), b: (-2, 2)}
    )
    assert (found.lam, found.theta, found.point) == (HALF, 2, {a: 0, b: 0})
    # The double zero is at log 2 = 0.693, which the second box misses by very little.
    inside, outside = (
        singular.learning_coefficient(
            a * (exp(b) - 2) ** 2, {a: 0, b: 0}, box={a: (-1, 1), b: (0, high)}
        )
        for high in (0.7, 0.69)
    )
    assert (inside.lam, inside.point[b]) == (Fraction(1, 4), sympy.log(2))
    assert outside.upper == HALF


def test_a_model_whose_derivatives_do_not_close_gets_bounds():
    """Its last unit is a shifted tanh, in a form that hides the likeness."""
    model = a * tanh(b * x) + c * tanh(d * x) + t * (2 * sigmoid(2 * u * x) - 1)
    zeros = dict.fromkeys([a, b, c, d, t, u], 0)
    found = singular.learning_coefficient(model, zeros, over=x, seconds=1)
    assert HALF < found.lower <= Fraction(5, 6) <= found.upper <= 1


@pytest.mark.parametrize(
    "case",
    [
        published.deep_linear((2, 2, 2, 2, 2)),
        published.deep_linear((3, 3, 3, 3)),
        published.deep_linear((4, 3, 4, 3), 1),
        published.vandermonde(4, 1),
        published.tanh_network(4),
        published.factor_analysis(5, 2, 1),
        published.poisson_mixture(3, 1),
        published.naive_bayes(2),
        published.naive_bayes(3),
    ],
    ids=lambda case: case.name,
)
def test_published_models(case):
    found = singular.learning_coefficient(case.model, case.truth, **case.options)
    assert found.lam == case.lam and case.theta in (None, found.theta)


def test_more_seconds_buy_more_search():
    _, model, truth, options, lam, _ = published.tanh_network(7)
    short, long = (
        singular.learning_coefficient(model, truth, seconds=seconds, **options)
        for seconds in (0.1, 1)
    )
    assert short.lower < long.lower <= lam <= long.upper < short.upper


@pytest.mark.parametrize(
    "model, options, error, message",
    [
        (a * x, {}, ValueError, "no value for x; list inputs in over"),
        (a * x, {"over": "x"}, TypeError, "over must be"),
        (a * x, {"over": x**2}, TypeError, "over must be a SymPy symbol"),
        (a * x, {"over": [a, x]}, ValueError, "over lists a"),
        (sympy.Max(0, a * x), {"over": x}, ValueError, "contains Max"),
        (2**0.5 * a * x, {"over": x}, TypeError, "float 1.414"),
        (a * (x + sympy.sqrt(x**2)), {"over": x}, ValueError, "kink"),
        (poisson(a), {"over": k}, ValueError, "empty cell"),
        (coins(a), {"over": k}, ValueError, "empty cell"),
        (exp(x / a), {"over": x}, ValueError, "analytic at the truth"),
        (tanh(x), {"over": x}, ValueError, "model is constant"),
        (a, {"box": [(0, 1)]}, TypeError, "box must be a dict"),
        (a, {"box": {}}, ValueError, "no range for a"),
        (a, {"box": {a: (1, 0)}}, ValueError, "low < high"),
        (a, {"box": {a: (1, 2)}}, ValueError, "must lie in box"),
        (a / (1 + a), {"box": {a: (-2, 2)}}, ValueError, "away from 0"),
        (sympy.sin(a), {"box": {a: (0, 1)}}, ValueError, "must enter rationally"),
        (a, {"box": {a: (0, 1)}, "nonnegative": [1 - a**2]}, ValueError, "flat faces"),
        (a, {"box": {a: (0, 1)}, "amplitude": 1 / (1 - a)}, ValueError, "integrable"),
    ],
)
def test_bad_input(model, options, error, message):
    with pytest.raises(error, match=message):
        singular.learning_coefficient(model, {a: 0}, **options)


def test_a_box_around_a_mixture_with_one_known_component():
    """The fibre ideal is ⟨t (a - 1)⟩."""
    model = (t * a**k * exp(-a) + (1 - t) * exp(-1)) / sympy.factorial(k)
    assert pair(model, {a: 1}, k, box={t: (0, 1), a: (HALF, 3)}) == ("1/2", 2)
