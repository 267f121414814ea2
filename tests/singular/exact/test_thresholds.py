"""The threshold engine on known values, on its traps, and on bad input."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy
from sympy.abc import a, b, s, t, w, x, y, z

from benchmarks.threshold_cases import known_cases
from zlearn import singular

CASES = known_cases()
OUT_OF_REACH = {"rbm_spin_M3_N3"}
HALF = sympy.Rational(1, 2)


def pair(*arguments, **options):
    found = singular.rlct(*arguments, **options)
    assert found.exact and found.lower == found.lam == found.upper
    return str(found.lam), found.theta


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_known_pairs(case):
    seconds = 0.3 if case.name in OUT_OF_REACH else 10
    found = singular.rlct(case.f, amplitude=case.amplitude, seconds=seconds)
    assert found.lower <= case.lam <= found.upper
    assert found.exact or case.name in OUT_OF_REACH
    assert (found.lam, found.theta) == ((case.lam, case.theta) if found.exact else (None, None))
    lam, theta = singular.newton_bound(case.f, amplitude=case.amplitude)
    assert (lam, -theta) >= (case.lam, -case.theta)


@pytest.mark.parametrize(
    "f, expected",
    [
        # Real thresholds can fall when higher terms are added to a sum of squares.
        (x**2 + y**2 + z**2 - w**3, ("1", 1)),
        (x**2 + y**2 + z**2 + w**4, ("7/4", 1)),
        (x**2 + y**2 - z**4, ("1", 1)),
        (x**2 - y**2 * z, ("1", 2)),
        # The worst direction is irrational; in u, v = x ± √2 y the first is u²v² + ...
        ((x**2 - 2 * y**2) ** 2 + y**6, ("1/2", 2)),
        ((x**2 - 2 * y**2) ** 3, ("1/3", 2)),
        ((x**3 - 2 * y**3) ** 4, ("1/6", 1)),
        ((x**2 - 2 * y**2) ** 3 * (x**2 + y**2), ("1/4", 1)),
        ((x**2 + y**2 - 3 * z**2) ** 3, ("1/3", 1)),
        # The worst points fill a curve. With q for the quadric, one blow-up gives q² + u² z⁶.
        ((x**2 + y**2 - z**2) ** 2 + z**6, ("2/3", 1)),
        # Complex zeros must not count.
        ((x**2 + x * y + y**2 + z**2) ** 3, ("1/2", 1)),
        ((x**4 - x**3 * y + y**4 + z**4 - x * y * z**2) ** 2, ("3/8", 1)),
        # No polynomial solves x + x² + y + y² = 0 for either variable.
        ((x + x**2 + y + y**2) ** 2 * z**2, ("1/2", 2)),
        ((y - x - x * y) ** 2 + x**40, ("21/40", 1)),
        # Only completing the square in x shows y z^7.
        ((x * (1 + y + z) + y * z + z**2) ** 2 - y * z**7, ("9/14", 1)),
        # Sums and products in separate variables.
        ((y**2 - x**3) * (z**2 - w**3), ("5/6", 2)),
        ((y**2 - x**3) ** 2 + (z * w) ** 2, ("11/12", 2)),
        (y**2 - x**2001, ("2003/4002", 1)),
    ],
)
def test_traps(f, expected):
    assert pair(sympy.expand(f)) == pair(f) == expected


@pytest.mark.parametrize(
    "f, options, expected",
    [
        (x + y, {"nonnegative": [x, y]}, ("2", 1)),
        (x + y, {"nonnegative": [x]}, ("1", 1)),
        (x - y, {"nonnegative": [x, y]}, ("1", 1)),
        (x - y, {"nonnegative": [x, -y]}, ("2", 1)),
        (x + y**2, {"nonnegative": x}, ("3/2", 1)),
        (x - y**2, {"nonnegative": [x]}, ("1", 1)),
        (x**2 - x * y + y**2 + z, {"nonnegative": [z]}, ("2", 1)),
        ((x + y + z) ** 3, {"nonnegative": [x, y, z]}, ("1", 1)),
        ((x**2 - 2 * y**2) ** 3 * x, {"nonnegative": [x, y]}, ("2/7", 1)),
        (x**2 + 4 * x * y + y**2, {"nonnegative": [x, y]}, ("1", 1)),
        (x**2 + 4 * x * y + y**2, {}, ("1", 2)),
        (1 - t + s**2, {"at": {t: 1}, "nonnegative": [t, 1 - t]}, ("3/2", 1)),
        (1 - t + s**2, {"at": {t: 1}, "nonnegative": [t]}, ("1", 1)),
        (1 - t + s**2, {"at": {t: 1}, "nonnegative": [t * (1 - t)]}, ("3/2", 1)),
        (1 - t, {"at": {t: 1}, "nonnegative": [s, t, 1 - s - t]}, ("2", 1)),
        (x + y, {"nonnegative": [-x - x * y, -x * y - y]}, ("2", 1)),
        (x + y, {"nonnegative": [y**2 - x - x * y, -y]}, ("2", 1)),
        (x + y, {"amplitude": x**3}, ("1", 1)),
        ([x + y**2, y**3], {"amplitude": x}, ("1", 1)),
        ([x + y, y**2], {"amplitude": x * y}, ("5/4", 1)),
        (x, {"amplitude": sympy.Abs(x) * y**5}, ("2", 1)),
        (x - 1, {"at": {x: 1}, "amplitude": x**2}, ("1", 1)),
        (x - 1, {"at": {x: 1}, "amplitude": x * (1 - x) ** 2}, ("3", 1)),
        ((x - y) ** 2, {"amplitude": sympy.expand((x - y) ** 2)}, ("3/2", 1)),
        (y**2 - x**3, {"at": {x: Fraction(1, 4), y: sympy.Rational(1, 8)}}, ("1", 1)),
        (x * y * (z - 2), {"at": {z: np.int64(2), w: 5}}, ("1", 3)),
    ],
)
def test_boundaries_amplitudes_and_points(f, options, expected):
    assert pair(f, **options) == expected


@pytest.mark.parametrize(
    "f, options, expected",
    [
        (a * sympy.tanh(b), {}, ("1", 2)),
        ((x**2 - sympy.pi * y**2) ** 2 * y, {}, ("2/5", 1)),
        ([a * b / (1 + a**2)], {}, ("1/2", 2)),
        (sympy.sin(x) - x + y**2, {}, ("5/6", 1)),
        (sympy.log(1 + x**2 + y**2) - x**2, {}, ("3/4", 1)),
        (sympy.sqrt(1 + x * y) - 1 + z**2 * sympy.atan(x), {}, ("1", 2)),
        (sympy.exp(x) - sympy.E * x + y**3, {"at": {x: 1}}, ("5/6", 1)),
        (2**x - 1 - x * sympy.log(2) + sympy.pi * y**4, {}, ("3/4", 1)),
        ([a * sympy.tanh(k * x) + b * sympy.tanh(k * y) for k in (1, 2)], {}, ("2/3", 1)),
        # The divergence of a coin whose chance of heads is (1 + a x + b y)/2.
        (-sympy.log(1 + a * x + b * y) - sympy.log(1 - a * x - b * y), {}, ("1/2", 1)),
        # Cut before x^7, these would have a curve of zeros, or not change sign.
        ([y - sympy.sin(x), y - x + x**3 / 6 - x**5 / 120], {}, ("4/7", 1)),
        (a**2 + b**2 + y**2 + sympy.sin(x) - x + x**3 / 6 - x**5 / 120, {}, ("1", 1)),
        ([x * y], {"amplitude": 1 / sympy.sqrt(x), "nonnegative": [x]}, ("1/4", 1)),
        ([x - y], {"amplitude": abs(x * y) ** -HALF}, ("1/2", 2)),
        (x + y, {"amplitude": abs(x * y) ** sympy.Rational(-2, 3)}, ("2/3", 1)),
        (
            1 - t,
            {"at": {t: 1}, "amplitude": sympy.exp(t) / sympy.sqrt(t * (1 - t))},
            ("1/2", 1),
        ),
    ],
)
def test_analytic_functions_and_fractional_amplitudes(f, options, expected):
    assert pair(f, **options) == expected


def test_a_tail_that_is_never_reached_leaves_bounds():
    """The function is a² + b² + y² - x^41, with λ = 1, but no short series can show that."""
    f = a**2 + b**2 + y**2 + sympy.sin(x) ** 2 + sympy.cos(x) ** 2 - 1 - x**41 * sympy.cos(x)
    found = singular.rlct(f, seconds=0.3)
    assert found.lower <= 1 <= found.upper


def test_every_container_of_generators_gives_the_same():
    generators = [x * y, y * z, x * z, 0]
    forms = [tuple, set, iter, sympy.Matrix, sympy.Array, np.array, lambda g: sympy.Tuple(*g)]
    assert {pair(form(generators)) for form in forms} == {("3/4", 1)}
    assert pair([sympy.Poly(x * y), sympy.Poly(z, x, z)]) == ("1", 2)
    assert pair(sympy.Poly(x * y / 3)) == ("1", 2)


def test_a_model_map_and_its_fibre():
    moments = [t * a**k + (1 - t) * b**k for k in (1, 2, 3)]
    for truth, lam in [((HALF, 0, 1), "3/2"), ((HALF, 2, 2), "3/4"), ((0, 1, 0), "1")]:
        found = singular.learning_coefficient(
            moments, dict(zip((t, a, b), truth, strict=True)), nonnegative=[t, 1 - t]
        )
        assert (str(found.lam), found.theta) == (lam, 1)
    assert singular.learning_coefficient(x**2, {x: 0}).lam == Fraction(1, 4)
    with pytest.raises(ValueError, match="no value for b"):
        singular.learning_coefficient(moments, {t: 0, a: 0})
    with pytest.raises(ValueError, match="model is constant"):
        singular.learning_coefficient([1, 2], {})


@pytest.mark.parametrize("seconds", [1e-9, 0.002, 0.01])
def test_bounds_hold_wherever_the_budget_ends(seconds):
    results = [singular.rlct(c.f, amplitude=c.amplitude, seconds=seconds) for c in CASES]
    assert not all(found.exact for found in results)
    for case, found in zip(CASES, results, strict=True):
        assert 0 < found.lower <= case.lam <= found.upper
        assert found.theta == (case.theta if found.exact else None)


@pytest.mark.parametrize(
    "f, lam",
    [
        (x**100 + y**100 - z**100, Fraction(3, 100)),
        (sympy.expand((x**54 + y**54 - z**54) * (w + x + y)), Fraction(1, 18)),
        (x**1000 - y**1000, Fraction(1, 500)),
    ],
)
def test_polynomials_too_hard_to_factor_still_get_bounds(f, lam):
    found = singular.rlct(f)
    assert found.lower <= lam <= found.upper


@pytest.mark.parametrize(
    "f, options, error, message",
    [
        ("x*y", {}, TypeError, "f must be a SymPy expression"),
        ([x, "y"], {}, TypeError, "each entry of f"),
        (sympy.Eq(x, y), {}, TypeError, "f must be a SymPy expression"),
        ((0.1 + 0.2) * x, {}, TypeError, "float 0.30000000000000004"),
        (1e20 * x, {}, TypeError, "float 1e"),
        (sympy.Max(x, y), {}, ValueError, "contains Max"),
        (sympy.sin(x) / x, {}, ValueError, "analytic at the point, but 1/x"),
        (sympy.sqrt(x), {}, ValueError, "analytic at the point"),
        (x * sympy.log(y - 1), {}, ValueError, "analytic at the point"),
        (sympy.sin(x) ** 2 + sympy.cos(x) ** 2 - 1, {}, ValueError, "identically zero as far"),
        (sympy.cos(x), {}, ValueError, "not zero at the origin"),
        (x + sympy.I * y, {}, ValueError, "must be real"),
        (sympy.Poly(x, modulus=5), {}, ValueError, "rational coefficients"),
        (0, {}, ValueError, "identically zero"),
        ([], {}, ValueError, "identically zero"),
        ([x * (y + 1) - x * y - x], {}, ValueError, "identically zero"),
        (x + 1, {}, ValueError, "not zero at the origin"),
        ([x, y], {"at": {y: 1}}, ValueError, "not zero at the point"),
        (x, {"at": {x: sympy.pi}}, TypeError, "exact rational"),
        (x, {"at": {"x": 0}}, TypeError, "keys of at"),
        (x, {"at": [0]}, TypeError, "at must be a dict"),
        (x, {"at": {sympy.Symbol("x", real=True): 0}}, ValueError, "two different symbols"),
        (x, {"amplitude": 0}, ValueError, "amplitude must not be zero"),
        (x, {"amplitude": "x"}, TypeError, "amplitude"),
        (x, {"amplitude": 1 / x}, ValueError, "amplitude must be integrable"),
        (x, {"amplitude": x**2 + y**2}, ValueError, "amplitude must be a monomial"),
        (x + 1, {"at": {x: -1}, "nonnegative": [x]}, ValueError, "negative at the point"),
        (x, {"nonnegative": [x, -x]}, ValueError, "nonnegative must list"),
        (x, {"seconds": 0}, ValueError, "seconds"),
        (sum(sympy.symbols("v:251")), {}, ValueError, "the limit is 250"),
        (x ** (10**9), {}, ValueError, "too large"),
        ([(x + y + z + w) ** 500], {}, ValueError, "too large"),
    ],
)
def test_bad_input(f, options, error, message):
    with pytest.raises(error, match=message):
        singular.rlct(f, **options)


def test_steps_are_a_short_proof():
    steps = singular.rlct(y**2 - x**3).steps
    assert len(steps) < 8 and steps[0].startswith("Start from y^2 - x^3.")
    assert "with weights 2, 3" in steps[1] and "x → x^2 and y → x^3 y" in str(steps)
    assert steps[-1].endswith("(λ, θ) = (5/6, 1).")
    assert r"$(\lambda, \theta) = (5/6, 1)$" in steps._repr_markdown_()


def test_long_proofs_are_abridged_repeatable_and_survive_pickling():
    f = [a * x**k + b * y**k + s * z**k + t * w**k for k in (1, 2, 3, 4)]
    found = singular.rlct(f)
    assert len(str(found.steps).splitlines()) < 45 < len(found.steps)
    assert "Call this problem 1." in (text := " ".join(found.steps)) and "is problem 1." in text
    for other in (singular.rlct(f), pickle.loads(pickle.dumps(found))):
        assert other == found and list(other.steps) == list(found.steps)
        assert other.steps._repr_markdown_() == found.steps._repr_markdown_()


def test_names_stay_text():
    names = ["<img src=x>", r"$\input{f}$", "{0}", "[a](b)", "eta_a^s", "w1_2"]
    steps = singular.rlct(sympy.prod(map(sympy.Symbol, names))).steps
    assert all(name in steps[0] for name in names)
    page = steps._repr_markdown_()
    assert not any(text in page for text in ["<img", r"\input", "{0}", "](b)"])
    assert r"{\eta_{a}^{s}}" in page and "w_{1,2}" in page


def test_a_long_sum_that_cannot_cancel_is_a_monomial_ideal():
    """The best weights have period 3 and sum to 1 over it, so they fill a triangle."""
    v = sympy.symbols("v:12")
    cycle = sum(v[i] * v[i - 1] * v[i - 2] for i in range(12))
    assert pair(cycle, nonnegative=v, seconds=2) == ("4", 3)


def test_tails_that_lie_in_the_ideal_are_dropped():
    """Up to units, the ideal is ⟨x y, z², x z⟩."""
    sin = sympy.sin
    ideal = [sin(x * y), sympy.tanh(y * z) * x, sympy.exp(z**2) - 1, sin(x) * sin(y + z)]
    assert pair(ideal) == ("3/4", 2)
