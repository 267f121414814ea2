import numpy as np
import pytest
from scipy.linalg import block_diag
from sklearn.datasets import load_digits

from zlearn import rbm
from zlearn.rbm import _machine, annealing


def random_machine(rng, hidden, visible, scale):
    return tuple(rng.normal(0, scale, size) for size in ((hidden, visible), visible, hidden))


def test_error_bars_are_the_size_of_the_errors():
    rng = np.random.default_rng(0)
    scores = []
    for scale in np.geomspace(0.3, 10, 20):
        machine = random_machine(rng, 6, 12, scale)
        estimate = rbm.annealed_log_partition(*machine, rng=rng)
        assert 0 < estimate.error <= 0.05
        scores.append((estimate.value - rbm.log_partition(*machine)) / estimate.error)
    # Four standard errors for 20 standard normal scores; the error's floor lowers the spread.
    assert abs(np.mean(scores)) < 0.9
    assert 0.2 < np.std(scores) < 1.63


def test_the_chains_alone_have_weights_whose_mean_is_z():
    # The draws around the modes would make up for a fault here, and hide it.
    rng = np.random.default_rng(0)
    machine = random_machine(rng, 12, 10, 1)
    betas = np.linspace(0, 1, 200)
    _, log_weights = annealing._run(_machine.checked_machine(*machine), betas, rng)
    ratios = np.exp(log_weights - rbm.log_partition(*machine))
    assert abs(ratios.mean() - 1) < 5 * ratios.std() / np.sqrt(len(ratios)) < 0.3


def test_a_machine_trained_on_digits():
    model = rbm.RBM(16, n_iter=30, random_state=0).fit(load_digits().data > 7)
    machine = model.components_, model.intercept_visible_, model.intercept_hidden_
    estimate = rbm.annealed_log_partition(*machine, rng=0)
    assert abs(estimate.value - rbm.log_partition(*machine)) < 4 * estimate.error


def test_beyond_the_exact_limit_against_independent_blocks():
    rng = np.random.default_rng(1)
    blocks = [random_machine(rng, 10, 12, 1) for _ in range(4)]
    w, c, b = zip(*blocks, strict=True)
    machine = block_diag(*w), np.concatenate(c), np.concatenate(b)
    estimate = rbm.annealed_log_partition(*machine, rng=0)
    assert abs(estimate.value - sum(rbm.log_partition(*x) for x in blocks)) < 4 * estimate.error


def test_zero_parameters_have_no_error():
    estimate = rbm.annealed_log_partition(np.zeros((3, 4)), np.zeros(4), np.zeros(3), rng=0)
    assert (estimate.value, estimate.error) == pytest.approx((7 * np.log(2), 0), abs=1e-12)


def needles(rng, hidden, visible):
    """Each hidden unit alone holds as much mass as all of them off, behind a high barrier."""
    weights = 6 * rng.choice([-1.0, 1], (hidden, visible))
    return weights, np.zeros(visible), -(np.logaddexp(0, weights) - np.log(2)).sum(axis=1)


@pytest.mark.parametrize(
    "machine",
    [needles(np.random.default_rng(0), 8, 100), (np.full((1, 64), 10), [0] * 64, [-580])],
)
def test_modes_that_no_chain_finds_are_counted(machine):
    estimate = rbm.annealed_log_partition(*machine, rng=0)
    assert abs(estimate.value - rbm.log_partition(*machine)) < 4 * estimate.error < 0.1


def test_too_many_such_modes_are_refused():
    w, c, b = zip(*[needles(np.random.default_rng(0), 6, 40)] * 5, strict=True)
    machine = block_diag(*w), np.concatenate(c), np.concatenate(b)
    with pytest.raises(RuntimeError, match="too many"):
        rbm.annealed_log_partition(*machine, max_steps=100, rng=0)


def test_too_few_steps_and_bad_settings_are_refused():
    machine = random_machine(np.random.default_rng(0), 10, 30, 2)
    with pytest.raises(RuntimeError, match="max_steps"):
        rbm.annealed_log_partition(*machine, max_steps=3, tolerance=1e-3, rng=0)
    with pytest.raises(ValueError, match="tolerance"):
        rbm.annealed_log_partition(*machine, tolerance=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_fringe_of_a_broad_mode_that_no_chain_finds_is_counted(seed):
    rng = np.random.default_rng(2)
    weights = [rng.choice([-size, size], (n, 30)) for n, size in [(12, 1), (3, 10)]]
    biases = [3 - (np.logaddexp(0, w) - np.log(2)).sum(axis=1) for w in weights]
    exact = sum(map(rbm.log_partition, weights, np.zeros((2, 30)), biases))
    machine = block_diag(*weights), np.zeros(60), np.concatenate(biases)
    estimate = rbm.annealed_log_partition(*machine, max_steps=300, rng=seed)
    assert abs(estimate.value - exact) < 4 * estimate.error
