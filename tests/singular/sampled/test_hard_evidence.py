"""Integrals of the kinds on which samplers fail, and the checks that a run makes."""

import math
import pickle

import numpy as np
import pytest
import sympy
from scipy import special, stats
from sklearn.datasets import load_iris
from sympy.abc import x, y

from benchmarks import evidence_cases as cases
from benchmarks.evidence_families import FAMILIES, score
from zlearn import singular
from zlearn.estimate import Estimate
from zlearn.singular.sampled.evidence import estimators
from zlearn.singular.sampled.smc.energy import EnergyFunction
from zlearn.singular.sampled.smc.particles import Memory, ParticleSet
from zlearn.singular.sampled.smc.priors import Prior
from zlearn.singular.sampled.smc.repeats import Run, until_agreed


def assert_right(case, **options):
    run = singular.log_evidence(
        log_likelihood=case.log_likelihood, prior=case.prior, rng=0, **options
    )
    assert abs(run.value - case.exact) < 5 * run.error < 2
    return run


@pytest.mark.parametrize("family", FAMILIES)
def test_a_random_member_of_each_family(family):
    rng = np.random.default_rng(0)
    assert abs(score(FAMILIES[family](rng), rng)) < 5


def test_a_funnel_is_filled_to_its_neck():
    v = assert_right(cases.funnel(4)).points[:, 0]
    assert (v.mean(), v.std()) == pytest.approx((0, 3), abs=0.35)


@pytest.mark.parametrize(
    "make",
    [
        cases.eight_schools,
        cases.unknown_variance,
        lambda: cases.cauchy_conflict(100, 30),
        lambda: cases.gaussian(1, 0.1, 9),
        lambda: cases.modes(10, 5, (1, 0, 1), (9, 0, 0.1)),
        lambda: cases.modes(2, 0.5, (1, -0.2, 0.05), (1, [0.3, 0.1], 0.002)),
        lambda: cases.poisson_rates(0.001, 0.001, [31]),
        lambda: cases.peak_on_a_floor(8, 0.3, 0.04, -30),
    ],
)
def test_hard_problems(make):
    assert_right(make())


def test_spikes_that_are_found_get_their_mass():
    run = assert_right(cases.spike_and_slab(8, 0, 0.001), particles=2048)
    assert np.mean(abs(run.points) < 0.004) == pytest.approx(0.5, abs=0.03)


def test_a_singular_set_is_no_separate_mode(monkeypatch):
    """A search that trusts the particles' noise finds one in most runs, and repeats them."""
    found, search = [], estimators.search
    monkeypatch.setattr(estimators, "search", lambda *a: found.append(search(*a)) or found[-1])
    a, b = sympy.symbols("a b")
    for rng in np.random.default_rng(0).spawn(5):
        singular.log_evidence(
            (x * y - a * b) ** 2, {v: (-1, 1) for v in (a, b, x, y)}, 1e5, rng
        )
    assert sum(is_new for is_new, _ in found) <= 2


def test_a_needle_at_the_origin_is_found():
    assert_right(cases.modes(8, 10, (0.7, 1, 1), (0.3, 0, 0.002)), particles=1024)


def test_a_constant_has_an_error_or_is_refused_where_a_peak_could_hide(monkeypatch):
    monkeypatch.setattr("zlearn.singular.sampled.smc.modes.TRIALS_ON_A_FLOOR", 2**18)
    run = singular.log_evidence(lambda w: np.full(len(w), 3), [(0, 1)], 10, rng=0)
    assert run.value == pytest.approx(-30) and 0 < run.error < 0.01
    with pytest.raises(ValueError, match="remove its floor"):
        assert_right(cases.peak_on_a_floor(20, 0.7, 0.01, -300))


def test_real_steps_are_not_taken_for_rounding():
    assert_right(cases.change_point(), particles=1024)


@pytest.mark.parametrize("case", [cases.gaussian(150, 0.7), cases.chain(20)])
def test_gradients(case):
    assert_right(case, gradient=case.gradient, particles=1024)
    with pytest.raises(ValueError, match="gradient disagrees"):
        assert_right(case, gradient=lambda w: -case.gradient(w))


def test_correlations_are_learnt_from_the_gradient_in_many_dimensions():
    case = cases.chain(140, 3)
    # Only a bridge from a fit that holds the correlations is this precise.
    assert assert_right(case, gradient=case.gradient, particles=512).error < 0.06


def test_gradients_pass_through_every_kind_of_prior():
    """The mean of exp(w · slopes) is a product of moment generating functions."""
    covariance = np.array([[1, 0.8], [0.8, 2]])
    blocks = {
        "interval": ((1, 3), [2], math.log((math.exp(6) - math.exp(2)) / 4)),
        "new": (stats.Normal(mu=1, sigma=2), [1], 3),
        "rate": (stats.gamma(0.01), [-5], -0.01 * math.log(6)),
        "coin": (stats.beta(0.2, 0.3), [3], math.log(special.hyp1f1(0.2, 0.5, 3))),
        "pair": (stats.multivariate_normal([0, 1], covariance), [1, -1], -1 + 0.7),
        "die": (stats.dirichlet([1, 2]), [4, 0], math.log(special.hyp1f1(1, 3, 4))),
        "line": (stats.logistic(), [0.3], math.log(0.3 * math.pi / math.sin(0.3 * math.pi))),
    }
    slopes = np.concatenate([block[1] for block in blocks.values()])
    run = singular.log_evidence(
        log_likelihood=lambda w: w @ slopes,
        gradient=lambda w: np.tile(slopes, (len(w), 1)),
        prior={name: block[0] for name, block in blocks.items()},
        particles=2048,
        rng=0,
    )
    assert abs(run.value - sum(block[2] for block in blocks.values())) < 5 * run.error < 0.7
    assert run.samples["die"].sum(axis=2) == pytest.approx(1)
    assert pickle.loads(pickle.dumps(run)) == run


@pytest.mark.parametrize(
    ("error", "memory", "objection", "cause"),
    [(1.0, 0.0, "", "groups"), (0.1, 0.0, "a bridge", "bridge"), (0.1, 1.0, "", "stop mixing")],
)
def test_doubt_buys_more_work_and_then_a_refusal(error, memory, objection, cause):
    work = []

    def sample(particles):
        work.append(particles.size * particles.effort)
        level = particles.levels[0]._replace(memory=Memory(memory, memory))
        return Run(None, Estimate(len(work), error), [level] * 9, objection)

    with pytest.raises(RuntimeError, match=cause):
        until_agreed(sample, EnergyFunction(lambda w: w[:, 0], Prior("box", [(0, 1)])), 256, 0)
    assert len(work) == 4 and np.all(np.diff(work) > 0)


def test_a_search_that_finds_nothing_new_does_not_excuse_slow_travel_between_modes(monkeypatch):
    """As on a rotated spike and slab, whose 2^d modes take a minute to be refused."""
    finds, mix = iter([True]), ParticleSet.mix
    monkeypatch.setattr(
        "zlearn.singular.sampled.evidence.estimators.search",
        lambda particles, _: (next(finds, False), particles.w[:, :1].copy()),
    )
    monkeypatch.setattr(ParticleSet, "mix", lambda *a, **k: mix(*a, **k)._replace(energy=0.4))
    monkeypatch.setattr("zlearn.singular.sampled.evidence.estimators.bridge", lambda *_: None)
    with pytest.raises(RuntimeError, match="too seldom between the modes"):
        assert_right(cases.gaussian(1, 2), particles=1024)


def test_no_coefficient_while_the_prior_dominates():
    data = stats.zscore(load_iris().data[50:])
    signs = np.repeat([-1, 1], 50)

    def log_likelihood(w):
        output = w[:, 5:6] * np.tanh(w[:, :4] @ data.T + w[:, 4:5]) + w[:, 6:]
        return -np.log1p(np.exp(-signs * output)).sum(axis=1)

    run = singular.log_evidence(
        log_likelihood=log_likelihood, prior=[stats.norm()] * 7, n=100, particles=1024, rng=0
    )
    with pytest.raises(ValueError, match="prior still dominates"):
        run.learning_coefficient()


def test_no_coefficient_above_half_the_dimension():
    run = singular.log_evidence([x - 2, y], {x: (-1, 1), y: (-1, 1)}, 1e8, rng=0)
    with pytest.raises(ValueError, match="above d/2"):
        run.learning_coefficient()
    for seed in range(3):
        run = singular.log_evidence(x**2, {x: (-1, 1)}, 1e12, particles=512, rng=seed)
        assert 0.45 < run.learning_coefficient().lam.value <= 0.5


@pytest.mark.parametrize("f", [x**2 + y**2 + 1, (x - 2) ** 2 + y**2])
def test_a_function_with_no_zero_has_no_coefficient(f):
    with pytest.raises(ValueError, match="no zero"):
        singular.estimate_coefficient(f, {x: (-1, 1), y: (-1, 1)}, particles=512, rng=0)
