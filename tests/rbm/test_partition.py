import itertools
import math
import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, logsumexp

from zlearn import rbm


def random_machine(hidden, visible, scale, seed=0):
    rng = np.random.default_rng(seed)
    return tuple(rng.normal(0, scale, size) for size in ((hidden, visible), visible, hidden))


def by_hidden_states(weights, visible_bias, hidden_bias):
    h = np.array(list(itertools.product((0, 1), repeat=len(hidden_bias))), dtype=float)
    return logsumexp(h @ hidden_bias + np.logaddexp(0, h @ weights + visible_bias).sum(axis=1))


@pytest.mark.parametrize("scale", [1, 50, 1e4])
def test_agrees_with_the_definition_in_high_precision(scale):
    w, c, b = random_machine(3, 5, scale)
    with mpmath.workdps(40):
        total = mpmath.fsum(
            mpmath.exp(h @ w @ v + c @ v + b @ h)
            for v in itertools.product((0, 1), repeat=5)
            for h in itertools.product((0, 1), repeat=3)
        )
        assert rbm.log_partition(w, c, b) == pytest.approx(float(mpmath.log(total)), rel=1e-14)


@settings(max_examples=60)
@given(
    st.integers(8, 13),
    st.integers(13, 150),
    st.sampled_from([0.01, 1, 10, 50, 120, 1e3, 1e8]),
    st.booleans(),
    st.integers(0, 1000),
)
def test_exact_at_every_scale_for_either_layer(hidden, visible, scale, mixed, seed):
    w, c, b = random_machine(hidden, visible, scale, seed)
    if mixed:
        w *= np.random.default_rng(seed).choice([0, 0.01, 1, 30], visible)
    expected = pytest.approx(by_hidden_states(w, c, b), rel=1e-13)
    assert rbm.log_partition(w, c, b) == expected
    assert rbm.log_partition(w.T, b, c) == expected


@pytest.mark.parametrize("weight", [-50, 0.01, 50, 300])
@pytest.mark.parametrize("hidden, visible", [(18, 40), (12, 4000), (2, 50_001)])
def test_equal_weights_whose_two_modes_must_both_survive(hidden, visible, weight):
    # These biases make the machine symmetric under flipping every unit.
    c, b = -weight * hidden / 2, -weight * visible / 2
    on = np.arange(hidden + 1)
    ways = gammaln(hidden + 1) - gammaln(on + 1) - gammaln(hidden - on + 1)
    expected = logsumexp(ways + b * on + visible * np.logaddexp(0, c + weight * on))
    value = rbm.log_partition(np.full((hidden, visible), weight), [c] * visible, [b] * hidden)
    # Rounding is relative to the largest exponent, even where the exponents cancel.
    assert value == pytest.approx(expected, rel=1e-12, abs=1e-12 * abs(b) * hidden)


def test_independent_edges_at_24_units():
    w, c, b = np.random.default_rng(1).normal(0, 3, (3, 24))
    expected = np.log(1 + np.exp(c) + np.exp(b) + np.exp(w + c + b)).sum()
    assert rbm.log_partition(np.diag(w), c, b) == pytest.approx(expected, rel=1e-13)


def test_an_empty_layer_leaves_independent_units():
    assert rbm.log_partition(np.zeros((0, 3)), [0, 0, 0], []) == pytest.approx(math.log(8))
    assert rbm.log_partition(np.zeros((40_000, 0)), [], [0] * 40_000) == pytest.approx(
        40_000 * math.log(2)
    )


def test_other_containers_give_the_same_value():
    w, c, b = (np.round(a) for a in random_machine(11, 40, 3))
    value = rbm.log_partition(pd.DataFrame(w.astype(np.int8)), list(c), b.astype(np.float32))
    assert value == pytest.approx(by_hidden_states(w, c, b), rel=1e-13)


@pytest.mark.parametrize(
    "machine, message",
    [
        (random_machine(29, 64, 1), "annealed_log_partition"),
        (random_machine(28, 5000, 1), "annealed_log_partition"),
        ((np.zeros((3, 2)), np.zeros(3), np.zeros(2)), "transpose"),
        (([[np.nan]], [0], [0]), "weights has NaN"),
        (([[1]], [0], [[0]]), "hidden_bias"),
        (([[1e308, 1e308]], [0, 0], [0]), "weights must be from"),
    ],
)
def test_refusals(machine, message):
    with pytest.raises(ValueError, match=message):
        rbm.log_partition(*machine)


def test_needs_no_heavy_package():
    script = (
        "import sys; from zlearn import rbm; rbm.log_partition([[1]], [0], [0]);"
        "assert not {'sklearn', 'sympy', 'scipy', 'numba', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
