"""SciPy's laws as priors, and the region in which a likelihood is called."""

import math

import numpy as np
import pytest
from scipy import special, stats
from scipy.stats._distr_params import distcont

from benchmarks.evidence_cases import random_intercepts
from zlearn import singular
from zlearn.singular.sampled.smc.energy import EnergyFunction
from zlearn.singular.sampled.smc.priors import Prior

SLOW = {"ksone", "kstwo", "levy_stable", "studentized_range"}  # Milliseconds for each point.
LAWS = {
    name: lambda name=name, shapes=shapes: getattr(stats, name)(*shapes, loc=3.1, scale=2.5)
    for name, shapes in distcont
    if name not in SLOW
} | {
    "truncate": lambda: stats.truncate(stats.Normal(), 0, 2),
    "exp": lambda: 3 - 2 * stats.exp(stats.Normal()),
    "abs": lambda: stats.abs(stats.Normal(mu=1, sigma=2)),
    "Normal": lambda: stats.Normal(mu=1, sigma=2),
    "Uniform": lambda: stats.Uniform(a=1, b=3),
    "Mixture": lambda: stats.Mixture([stats.Normal(), stats.Normal(mu=4, sigma=0.3)]),
    "make_distribution": lambda: 2 * stats.make_distribution(stats.gamma)(a=0.5) + 1,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LAWS)
def test_every_law_has_the_draws_and_density_of_its_distribution_function(name):
    law = LAWS[name]()
    prior = Prior("prior", [law])

    def below(w):
        return law.cdf(prior.parameters(w)[:, 0])

    w = np.sort(prior.draw(100, np.random.default_rng(0)))
    prior.admit(w)
    assert prior.contains(w).all()
    assert stats.kstest(below(w), "uniform").pvalue > 1e-6
    some = w[:, 20::30]
    slopes = abs(below(some + 1e-5) - below(some - 1e-5)) / 2e-5
    assert np.exp(prior.log_density(some)) == pytest.approx(slopes, rel=0.01)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (stats.invwishart(4, np.eye(2)), "matrices"),
        (stats.normal_inverse_gamma(), "tuples"),
        (stats.norm(0, -1), "invalid parameters"),
    ],
)
def test_priors_that_are_refused(law, message):
    with pytest.raises((TypeError, ValueError), match=message):
        singular.log_evidence(log_likelihood=lambda w: w[:, 0], prior=[law])


@pytest.mark.parametrize("mean", [0, 3.1, -8])
def test_an_angle_takes_one_turn_about_its_mean(mean):
    run = singular.log_evidence(
        log_likelihood=lambda w: 20 * np.cos(w[:, 0] - 3),
        prior=[stats.vonmises(2, loc=mean)],
        rng=0,
    )
    resultant = abs(2 * np.exp(1j * mean) + 20 * np.exp(3j))
    assert abs(run.value - math.log(special.i0(resultant) / special.i0(2))) < 5 * run.error


@pytest.mark.parametrize("law", [stats.halfnorm(), stats.expon(), stats.invgamma(3)])
def test_scales_are_not_tried_where_nothing_has_mass(law):
    rng, seen = np.random.default_rng(0), []
    case = random_intercepts(rng.normal(size=(12, 1)) + rng.normal(size=(12, 4)), law, law)

    def log_likelihood(w):
        seen.extend([w.min(), w.max()])
        return case.log_likelihood(w)

    run = singular.log_evidence(log_likelihood=log_likelihood, prior=case.prior, rng=rng)
    assert abs(run.value - case.exact) < 5 * run.error
    assert 1e-12 < min(seen) < max(seen) < 1e5


def test_an_exception_is_traced_to_its_point():
    def log_likelihood(w):
        if w.max() > 2:
            raise ZeroDivisionError("mine")
        return -((w[:, 0] - 3) ** 2) / 2

    with pytest.raises(
        ValueError, match=r"raised ZeroDivisionError\('mine'\) at \[[2-5]\.\d+\]"
    ):
        singular.log_evidence(log_likelihood=log_likelihood, prior=[stats.norm()], rng=0)


def test_an_exception_beyond_all_mass_is_harmless():
    def log_likelihood(w):
        if (w[:, 0] < 1e-8 * w[:, 1]).any():
            raise np.linalg.LinAlgError
        return -w.sum(axis=1)

    prior = Prior("prior", [stats.expon()] * 2)
    model = EnergyFunction(log_likelihood, prior, sign=-1)
    w = np.array([[0.0, -30, 1], [0, 0, 0]])
    energy = model.checked_energy(model.evaluate(w), w, has_mass=w[0] > -20)
    assert energy == pytest.approx([2, np.inf, 1 + math.e])


def test_a_function_of_one_point_is_not_run_point_by_point():
    with pytest.raises(ValueError, match="vectorised"):
        singular.log_evidence(log_likelihood=lambda w: w.item(), prior=[(0, 1)])


@pytest.mark.parametrize("gradient", [None, lambda w: -w])
def test_any_multivariate_law_is_a_prior(gradient):
    """In the plane, |w|²/2 has Fisher's law F(2, 5) under Student's with 5 degrees."""
    run = singular.log_evidence(
        log_likelihood=lambda w: -(w**2).sum(axis=1) / 2,
        prior=stats.multivariate_t([0, 0], df=5),
        gradient=gradient,
        rng=0,
    )
    exact = math.log(stats.f(2, 5).expect(lambda half: math.exp(-half)))
    assert abs(run.value - exact) < 5 * run.error < 0.2
