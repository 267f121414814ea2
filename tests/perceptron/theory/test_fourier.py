"""The potential of Eq. (30), against its definition in mpmath and against closed forms."""

import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special

from zlearn import perceptron
from zlearn.perceptron.theory import fourier
from zlearn.perceptron.theory._saddle import Point


def on_a_straight_line(potential, t):
    """Eq. (30) by the trapezoidal rule, up a vertical line, following the phase."""
    b, scale = potential.b, mp.sqrt(potential.Gamma * potential.q0)
    tau, c2 = t / scale, (1 - potential.q0) / scale**2
    start = tau
    if tau < 1:
        start = mp.findroot(
            lambda z: (z - tau) / c2 + b * mp.npdf(z) / mp.ncdf(z), (-1e3, 1), solver="anderson"
        )
    step, total, phase, terms = min(0.05, mp.sqrt(c2) / 2), 0, 0, []
    while not terms or abs(terms[-1]) > 1e-12 * abs(terms[0]):
        z = mp.mpc(start, step * (len(terms) + 0.5))
        log = mp.log(mp.erfc(-z / mp.sqrt(2)) / 2 * mp.exp(z * z / 2))
        phase = log.imag + 2 * mp.pi * mp.nint((phase - log.imag) / (2 * mp.pi))
        terms.append(
            mp.exp((z - tau) ** 2 / (2 * c2) + b * (mp.mpc(log.real, phase) - z * z / 2))
        )
        total += terms[-1].real
    return float(-mp.log(2 * step * total / mp.sqrt(2 * mp.pi * c2)))


@pytest.mark.parametrize(
    ("alpha", "k", "expected"),
    [
        (0.8, 3, [86.57496, 25.41306, 9.34405, 2.08253, 0.40703, 0.07757]),
        (1.0, 6, [60.21056, 21.68335, 10.65841, 4.38382, 1.53345, 0.46374]),
    ],
)
def test_reference_values(alpha, k, expected):
    values = perceptron.optimal_potential(alpha, k)([-2, -1, -0.5, 0, 0.5, 1])
    np.testing.assert_allclose(values, expected, rtol=0, atol=6e-6)


@pytest.mark.parametrize(
    ("alpha", "k", "stabilities"),
    [
        (1.4, 2.4, [-1, 0, 0.4, 1.3, 2, 6]),
        (1.0, 6, [-6, -0.1, 2, 3]),
        (1e-3, 200, [-6, 0, 6]),
        (1.69, 200, [-6, 0, 1, 6]),
    ],
)
def test_the_definition(alpha, k, stabilities):
    potential = perceptron.optimal_potential(alpha, k)
    with mp.workdps(20):
        exact = [on_a_straight_line(potential, t) for t in stabilities]
    np.testing.assert_allclose(potential(stabilities), exact, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("margin", [1e-30, 1e-12, 1e-4, 0.3, 0.99])
def test_closed_forms_for_whole_b_however_slowly_the_integral_converges(margin):
    q0 = 0.6
    t = np.r_[np.linspace(-6, 6, 49), math.sqrt(margin) * np.array([-3, -0.5, 0.5, 3])]
    one = perceptron.OptimalPotential(1, q0, (1 - q0) / (q0 * (1 - margin)), margin)
    exact = -special.log_ndtr(t / math.sqrt(one.Gamma * q0 * margin))
    np.testing.assert_allclose(one(t), exact, rtol=1e-9, atol=1e-10)

    # For b = 2 the weight is an orthant probability, whose value at t = 0 is Sheppard's.
    two = perceptron.OptimalPotential(2, q0, 2 * one.Gamma, margin)
    assert two(0) == pytest.approx(-math.log(math.atan(math.sqrt(margin)) / math.pi), rel=1e-10)


@pytest.mark.parametrize(("alpha", "k"), [(1e-3, 2.001), (1.2, 2 + 1e-12), (1e-3, 3)])
def test_a_margin_that_doubles_cannot_resolve(alpha, k):
    s = perceptron.solve(alpha, k).s
    with mp.workdps(35):
        g, cuts = mp.mpf(k) / 2, np.linspace(-14, 14, 9)
        rho, q0 = (
            mp.quad(lambda z, n=n: mp.tanh(g * (mp.sqrt(s) * z + s)) ** n * mp.npdf(z), cuts)
            for n in (1, 2)
        )
        exact = float(1 - g * rho * (1 - q0) / (q0 - rho**2))
    assert perceptron.optimal_potential(alpha, k).margin == pytest.approx(
        exact, rel=1e-9, abs=0
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(-14, 2.3), st.floats(1e-3, 1.49))
def test_finite_and_falling_over_the_whole_domain(log_excess, alpha):
    potential = perceptron.optimal_potential(alpha, 2 + 10**log_excess)
    energy = potential(np.linspace(-6, 6, 61))
    assert np.isfinite(energy).all()
    # Near b = 1 the weight overshoots 1 by a little.
    assert energy.min() > -6e-3
    assert np.diff(energy).max() < 6e-3


def test_convolving_back_gives_eq_28():
    potential = perceptron.optimal_potential(1.0, 6)
    t0 = np.linspace(-9, 9, 181)
    for u in (-1.0, 0.0, 1.5):
        t = math.sqrt(potential.q0) * u + math.sqrt(1 - potential.q0) * t0
        left = np.trapezoid(np.exp(-potential(t) - t0**2 / 2), t0) / math.sqrt(2 * math.pi)
        right = special.ndtr(u / math.sqrt(potential.Gamma)) ** potential.b
        assert left == pytest.approx(right, abs=1e-10)


@pytest.mark.parametrize(("alpha", "k"), [(1.25, 2.0001), (1.35, 2.2), (1.69, 200)])
def test_eq_34_by_adaptive_quadrature(alpha, k):
    potential = perceptron.optimal_potential(alpha, k)
    mean, _ = integrate.quad(
        lambda t: potential(t) * math.exp(-(t**2) / 2) / math.sqrt(2 * math.pi),
        0,
        8,
        points=[0.01, 0.1, *potential.jumps[:8]],
        epsabs=1e-9,
    )
    assert perceptron.solve(alpha, k).phi_teacher == pytest.approx(-2 * alpha * mean, abs=1e-7)


@pytest.mark.parametrize(("s", "k"), [(1e-3, 20), (1e-3, 200), (1e-8, 1e4), (2, 6), (28, 50)])
def test_the_law_of_the_stabilities_is_normalised(s, k):
    assert fourier.stability_law(Point(s, k))[1].sum() == pytest.approx(1, abs=1e-7)


def test_entropy():
    assert perceptron.solve(1.45, 3).entropy == pytest.approx(0.008, abs=5e-4)
    assert perceptron.solve(1.5, 6).entropy == pytest.approx(-0.008, abs=5e-4)
    assert perceptron.solve(1e-9, 30).entropy == pytest.approx(math.log(2), abs=1e-6)
    gibbs = perceptron.solve(1, 2)
    assert perceptron.solve(1, 2 + 1e-12).entropy == pytest.approx(gibbs.phi, abs=1e-6)
    assert gibbs.entropy == gibbs.phi


def test_gibbs_is_a_hard_constraint():
    assert perceptron.optimal_potential(1, 2)([-1, 0, 1e-9]).tolist() == [math.inf] * 2 + [0]


def test_shapes_and_bad_input():
    potential = perceptron.optimal_potential(1, 3)
    grid = np.linspace(-3, 30, 6000).reshape(3, -1)
    assert potential(grid)[0, -1] == pytest.approx(potential(grid[0, -1]), abs=1e-13)
    assert isinstance(potential(1), float)
    assert potential([]).shape == (0,)
    with pytest.raises(ValueError, match="t has NaN"):
        potential([0, math.nan])
    with pytest.raises(ValueError, match="t must be from"):
        potential(-1e200)
    with pytest.raises(ValueError, match="spinodal"):
        perceptron.optimal_potential(1.6, 3)
