import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import special, stats
from scipy.signal import lfilter

from zlearn.perceptron import (
    amp,
    clip,
    continuous_optimum,
    count_students,
    hebb,
    online_bayes,
    overlap,
    teacher_student,
)
from zlearn.perceptron.experiments import _design

z = np.linspace(-8, 8, 801)
Dz = stats.norm.pdf(z) * (z[1] - z[0])


def information(q, noise=0):
    """The signal that one example per weight adds to each field, at overlap q."""
    chance = noise + (1 - 2 * noise) * stats.norm.cdf(np.sqrt(q) * z)
    signal = (1 - 2 * noise) ** 2 * Dz @ (np.exp(-q * z**2 / 2) / chance)
    return signal / (np.pi * np.sqrt(1 - q))


def binary_overlap(s):
    return Dz @ np.tanh(s + np.sqrt(s) * z)


# An overlap at N = 1000 varies by up to 0.04 between instances, so a mean over 16 by 0.01.
N, TOLERANCE = 1000, 0.04


@pytest.fixture(scope="module")
def tasks():
    kinds = ["gaussian", "binary"] * 8
    return [teacher_student(N + 1, 2, kind, rng=seed) for seed, kind in enumerate(kinds)]


def first(task, alpha):
    return task.inputs[: round(alpha * N)], task.labels[: round(alpha * N)]


def assert_follows_state_evolution(runs, teachers, alpha, noise=0):
    q, overlaps = 0.0, []
    for beliefs, teacher in zip(runs, teachers, strict=True):
        means = beliefs.history[[0, 1, 2, 3, 4, -1]]
        overlaps.append([means @ teacher / N, (means**2).mean(axis=1)])
    path = [q := binary_overlap(alpha * information(q, noise)) for _ in range(100)]
    expected = [*path[:5], path[-1]]
    np.testing.assert_allclose(np.mean(overlaps, axis=0), [expected] * 2, atol=TOLERANCE)
    assert sum(beliefs.converged for beliefs in runs) >= len(runs) - 1


def test_hebb_and_clipped_hebb_follow_their_closed_forms(tasks):
    students = [(hebb(*first(task, 1.6)), task.teacher) for task in tasks]
    found = np.mean([overlap([J, clip(J)], B) for J, B in students], axis=0)
    expected = (3.2 / (np.pi + 3.2)) ** 0.5, special.erf((1.6 / np.pi) ** 0.5)
    assert found == pytest.approx(expected, abs=0.025)


def test_online_bayes_follows_its_differential_equation(tasks):
    s = 0.0
    for _ in range(400):
        s += 1.6 / 400 * information(binary_overlap(s))
    means = [(online_bayes(*first(task, 1.6)), task.teacher) for task in tasks]
    found = np.mean([(m @ B / N, m @ m / N) for m, B in means], axis=0)
    assert found == pytest.approx([binary_overlap(s)] * 2, abs=TOLERANCE)


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_amp_follows_state_evolution_at_every_step(tasks, alpha):
    runs = [amp(*first(task, alpha)) for task in tasks]
    assert_follows_state_evolution(runs, [task.teacher for task in tasks], alpha)


def test_amp_recovers_the_teacher(tasks):
    for task in tasks:  # α = 2 is eight deviations past the spinodal
        beliefs = amp(task.inputs, task.labels)
        assert beliefs.converged
        np.testing.assert_array_equal(beliefs.mean, task.teacher)


def test_continuous_optimum_reaches_the_spherical_bayes_overlap(tasks):
    q = 0.0
    for _ in range(100):
        q = 1 - 1 / (1 + 1.6 * information(q))
    runs = [(continuous_optimum(*first(task, 1.6)), task.teacher) for task in tasks]
    assert all(beliefs.converged for beliefs, _ in runs)
    found = np.mean([overlap(beliefs.mean, B) for beliefs, B in runs])
    assert found == pytest.approx(q**0.5, abs=0.015)


def test_amp_is_near_the_enumerated_posterior_mean():
    tasks = [teacher_student(20, 0.4, rng=seed) for seed in range(9)]
    gaps = [
        amp(t.inputs, t.labels).mean - count_students(t.inputs, t.labels).centre_of_mass
        for t in tasks
    ]
    assert np.median(np.abs(gaps).mean(axis=1)) < 0.06


@pytest.mark.parametrize("learn", [lambda *data: amp(*data).mean, online_bayes])
def test_row_scales_types_and_empty_rows_do_not_matter(learn):
    task = teacher_student(101, 0.8, "binary", rng=0)
    expected = learn(task.inputs, task.labels)
    scales = 10.0 ** np.random.default_rng(0).integers(-300, 300, (81, 1))
    for inputs in [task.inputs * scales, task.inputs.astype(np.int8), task.inputs.tolist()]:
        np.testing.assert_allclose(learn(inputs, task.labels), expected, atol=1e-4)
    padded = np.vstack([task.inputs, np.zeros((30, 101))])
    labels = np.append(task.labels, np.ones(30))
    np.testing.assert_allclose(learn(padded, labels), expected, atol=1e-4)


def test_no_examples_leave_the_prior():
    beliefs = amp(np.empty((0, 4)), [])
    assert beliefs.converged and not beliefs.mean.any()


def test_failure_is_flagged_and_finite():
    rng = np.random.default_rng(0)
    inputs, labels = rng.normal(size=(300, 100)), rng.choice([-1, 1], 300)
    walks = inputs.cumsum(axis=1)
    for beliefs in [
        amp(inputs, labels),
        amp(inputs[:50], labels[:50], max_iterations=2),
        continuous_optimum(walks, np.sign(walks[:, -1])),
    ]:
        assert not beliefs.converged and np.isfinite(beliefs.mean).all()


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_large_inputs_are_not_copied(tasks, dtype, monkeypatch):
    monkeypatch.setattr(_design, "MOST_KEPT", 2**15)
    monkeypatch.setattr(_design, "BLOCK", 2**15)
    task = tasks[1]
    inputs = task.inputs.astype(dtype)
    amp(inputs[:9], task.labels[:9])  # compiling would count too
    tracemalloc.start()
    beliefs = amp(inputs, task.labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 4 * inputs.size
    np.testing.assert_array_equal(beliefs.clipped, task.teacher)


def test_a_late_surprise_does_not_undo_online_learning():
    tasks = [teacher_student(100, 6, rng=seed) for seed in range(30)]
    overlaps = [overlap(clip(online_bayes(t.inputs, t.labels)), t.teacher) for t in tasks]
    assert min(overlaps) > 0.9 and np.mean(overlaps) > 0.995


@pytest.mark.parametrize("kind", ["zero-one", "shifted", "columns shifted"])
def test_inputs_with_a_mean_are_learnt_as_well_as_centred_ones(kind):
    rng = np.random.default_rng(0)
    teacher, noise = rng.permutation(np.resize([1, -1], 301)), rng.normal(size=(903, 301))
    shift = rng.normal(size=301)
    shift -= teacher * (shift @ teacher) / 301
    inputs = {"zero-one": noise > 0, "shifted": noise + 5, "columns shifted": noise + shift}[
        kind
    ]
    inputs = inputs[inputs @ teacher != 0]
    labels = np.sign(inputs @ teacher)
    beliefs, sphere = amp(inputs, labels), continuous_optimum(inputs, labels)
    assert beliefs.converged and len(beliefs.history) < 60
    np.testing.assert_array_equal(beliefs.mean, teacher)
    assert sphere.converged and overlap(sphere.mean, teacher) > 0.8


def test_a_repeated_example_counts_once():
    task = teacher_student(200, 0.8, rng=0)
    inputs = np.vstack([task.inputs, 3 * task.inputs, -task.inputs])
    beliefs = amp(inputs, np.concatenate([task.labels, task.labels, -task.labels]))
    np.testing.assert_allclose(beliefs.mean, amp(task.inputs, task.labels).mean, atol=0.01)


def test_a_misleading_fixed_point_is_not_called_converged():
    rng = np.random.default_rng(0)
    low_rank = rng.normal(size=(120, 30)) @ rng.normal(size=(30, 150))
    assert not amp(low_rank, np.sign(low_rank.sum(axis=1))).converged
    assert not amp([[1, 2, 4]] * 2, [1, -1], max_iterations=50).converged


@pytest.mark.parametrize("noise, alpha", [(0.05, 1.5), (0.2, 2.0)])
def test_amp_with_flipped_labels_follows_state_evolution(tasks, noise, alpha):
    rng, runs = np.random.default_rng(100), []
    for inputs, labels in (first(task, alpha) for task in tasks):
        runs.append(
            amp(inputs, np.where(rng.random(len(labels)) < noise, -labels, labels), noise)
        )
    assert_follows_state_evolution(runs, [task.teacher for task in tasks], alpha, noise)


def test_amp_with_flipped_labels_is_near_the_enumerated_posterior_mean():
    students, gaps = np.array(list(itertools.product([-1, 1], repeat=15))), []
    for seed in range(24):
        task = teacher_student(15, 1.0, rng=seed, noise=0.15)
        weights = np.where(students @ task.inputs.T * task.labels > 0, 0.85, 0.15).prod(axis=1)
        gaps.append(
            amp(task.inputs, task.labels, 0.15).mean - weights @ students / sum(weights)
        )
    # The error is of order 1/N; a third of the noise, or twice it, would give over 0.12.
    assert np.abs(gaps).mean() < 0.07


def test_enough_noisy_examples_give_the_teacher_and_random_labels_nothing():
    task = teacher_student(300, 6.0, rng=0, noise=0.05)
    beliefs, blank = (amp(task.inputs, task.labels, noise) for noise in (0.05, 0.5))
    assert beliefs.converged and (beliefs.mean == task.teacher).all()
    assert blank.converged and not blank.mean.any()


@pytest.mark.parametrize("learn", [amp, continuous_optimum])
@pytest.mark.parametrize("copies, jitter", [(3, 1e-3), (2, 1e-3), (3, 0.5), (10, 0.1)])
@pytest.mark.parametrize("shuffled", [False, True])
def test_nearly_repeated_examples_are_not_called_converged(learn, copies, jitter, shuffled):
    rng = np.random.default_rng(0)
    inputs = np.repeat(rng.normal(size=(100, 300)), copies, axis=0)
    inputs += jitter * rng.normal(size=inputs.shape)
    inputs = rng.permutation(inputs) if shuffled else inputs
    assert not learn(inputs, np.sign(inputs.sum(axis=1)), max_iterations=200).converged


@pytest.mark.parametrize("kind", ["sparse", "heavy tails", "uneven columns", "factor"])
def test_independent_examples_converge_to_a_calibrated_mean(kind):
    rng = np.random.default_rng(0)
    excess, converged = [], 0
    for _ in range(8):
        teacher, inputs = rng.choice([-1, 1], 700), rng.normal(size=(420, 700))
        inputs = {
            "sparse": lambda S: S * (rng.random(S.shape) < 0.05),
            "heavy tails": lambda S: rng.standard_t(3, S.shape),
            "uneven columns": lambda S: S * rng.lognormal(size=700),
            "factor": lambda S: S + np.outer(rng.normal(size=420), rng.normal(size=700)),
        }[kind](inputs)
        beliefs = amp(inputs, np.where(inputs @ teacher > 0, 1, -1))
        excess.append(beliefs.mean @ (beliefs.mean - teacher) / 700)
        converged += beliefs.converged
    assert converged >= 6 and np.mean(excess) == pytest.approx(0, abs=0.03)


def test_amp_recovers_the_teacher_from_correlated_columns():
    rng, overlaps = np.random.default_rng(0), []
    for _ in range(12):
        teacher, noise = rng.choice([-1, 1], 201), rng.normal(size=(603, 201))
        inputs = lfilter([1], [1, -0.5], noise)
        overlaps.append(overlap(amp(inputs, np.sign(inputs @ teacher)).clipped, teacher))
    assert np.mean(overlaps) > 0.85  # Without damping it swings, and gives under 0.65.


def test_repeated_inputs_vote_if_labelled_afresh_and_count_once_if_copied():
    task, rng = teacher_student(1000, 0.7, rng=0), np.random.default_rng(0)
    labels = task.labels * rng.choice([1, -1], (25, 700), p=[0.95, 0.05])
    inputs = np.vstack([task.inputs * scale for scale in range(1, 26)])
    voted, clean = amp(inputs, labels.ravel(), 0.05), amp(task.inputs, task.labels)
    copied, once = amp(inputs, np.tile(labels[0], 25), 0.05), amp(task.inputs, labels[0], 0.05)
    assert voted.converged and copied.converged
    np.testing.assert_allclose(voted.mean, clean.mean, atol=0.025)
    np.testing.assert_allclose(copied.mean, once.mean, atol=0.025)
