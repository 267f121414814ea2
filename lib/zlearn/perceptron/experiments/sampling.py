"""Metropolis sampling, parallel tempering and simulated annealing on the hypercube.

The methods are those of Metropolis et al. (1953), Hukushima and Nemoto (1996), and Kirkpatrick,
Gelatt and Vecchi (1983). Mixing is judged by the split R-hat of Gelman et al. (2013), "Bayesian
Data Analysis", pooled over the weights. Annealing sets its temperature by the acceptance of
uphill moves, as Ben-Ameur (2004) sets the first one; here it is set afresh at every stage.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize

from zlearn._checks import Floats, Seed, real_array, real_number, whole_number
from zlearn._progress import progress
from zlearn.perceptron._potential import Potential, checked_noise
from zlearn.perceptron.experiments._chains import Replicas

MOST_KEPT = 1024  # states a chain, which caps the memory of a long run
FIRST_SWEEPS, MOST_SWEEPS = 256, 2**16
# Chains then agree to a third of a deviation, and a mean is good to a tenth of one.
MOST_R_HAT, LEAST_EFFECTIVE_SIZE = 1.05, 100
# β times the height of a wall: e^-100 is nothing even beside 2^100 students.
HARD, SOFT = 100.0, 0.3
RUNG_RATIO = 1.5  # of neighbouring β on the way up a wall; affects only the speed of mixing
# On steps, hinges, squares and exponentials this ends about as low as the best fixed schedule
# for each. Above 40% the chain is nearly free, and below 0.2% nearly frozen.
UPHILL_SHARES, SWEEPS_A_STAGE = np.geomspace(0.4, 0.002, 25), 40


@dataclass(frozen=True)
class Samples:
    """Students drawn from a Boltzmann measure, with the evidence that the chains mixed.

    Attributes
    ----------
    students : ndarray of int8, shape (chains, kept, N)
        At most 1024 evenly spaced states from the second half of each chain.
    energies : ndarray, shape (chains, kept)
        Their energies Σ V(λ).
    mean : ndarray, shape (N,)
        The mean student. Its product with the teacher, over N, estimates ρ.
    q : float
        The mean overlap between students of different chains.
    acceptance : float
        The share of proposed flips that were made.
    swap_rates : ndarray
        In parallel tempering, the share of swaps made between each β and the next.
    r_hat : float
        The square root of the variance over all half-chains divided by that within one, for
        the energy or for the weights together, whichever is worse. It is near 1 if the
        chains agree, and infinite if they froze in different states or behind a wall.
    effective_size : float
        The number of independent draws that the samples are worth, by batch means.
    converged : bool
        Whether ``r_hat`` is below 1.05 and ``effective_size`` at least 100. No such test
        can reveal a valley that every chain missed.
    operations : int
        The multiply-adds spent.
    """

    students: NDArray[np.int8]
    energies: Floats
    mean: Floats
    q: float
    acceptance: float
    swap_rates: Floats
    r_hat: float
    effective_size: float
    converged: bool
    operations: int


@dataclass(frozen=True)
class Annealing:
    """The record of one cooling run. Its best student need not be a global minimum.

    Attributes
    ----------
    student : ndarray, shape (N,)
        The student of lowest energy that the run met.
    energy : float
        Its energy. When errors are counted, 0 means that it is in the version space.
    energies : ndarray
        The energy after each sweep.
    moved : ndarray
        The share of the weights that each sweep changed; it falls to 0 as the chain freezes.
    operations : int
        The multiply-adds spent.
    """

    student: Floats
    energy: float
    energies: Floats
    moved: Floats
    operations: int


def _inverse_temperatures(values: ArrayLike) -> Floats:
    if not (betas := real_array("betas", values, ndim=1, least=0)).size:
        raise ValueError("betas must hold at least one inverse temperature")
    return betas


def _posterior(
    potential: Potential | None, noise: float | None
) -> tuple[Potential | None, float]:
    """The potential that ``noise`` stands for, and the factor that it puts on β."""
    if noise is None:
        return potential, 1.0
    if potential is not None:
        raise ValueError("noise sets the potential: give one of the two, not both")
    if noise := checked_noise(noise):
        return None, np.log((1 - noise) / noise)
    return lambda stability: np.where(stability > 0, 0, np.inf), 1.0


def _mixing(draws: NDArray[Any]) -> tuple[float, float]:
    """Split R-hat and effective size of (chains, kept, components), pooled over components."""
    if np.isinf(draws).any():
        return np.inf, 0.0
    chains, kept, components = draws.shape
    length = kept // 8  # of a batch: sixteen sweeps, the least allowed, keep eight states
    draws = draws[:, -8 * length :].astype(np.float64)
    draws -= draws[0, 0].copy()
    total = draws.var(axis=(0, 1)).sum()
    if total == 0:
        return 1.0, float(chains * kept)
    within = draws.reshape(2 * chains, -1, components).var(axis=1).mean(axis=0).sum()
    batches = draws.reshape(8 * chains, length, components).mean(axis=1)
    between = max(batches.var(axis=0, ddof=1).sum(), total / length)
    r_hat = np.sqrt(total / within) if within > 1e-20 * total else np.inf
    return float(r_hat), float(8 * chains * total / between)


def _continued(walk: Replicas, betas: Floats, sweeps: int) -> Samples:
    """Run on to ``sweeps`` sweeps in all, and summarise the second half."""
    stride = -(-sweeps // (2 * MOST_KEPT))
    states, levels = [], []
    for visited, energies in walk.run(
        np.broadcast_to(betas, (sweeps - walk.sweeps, len(betas)))
    ):
        time = np.arange(walk.sweeps - len(visited), walk.sweeps)
        keep = (2 * time >= sweeps) & (time % stride == 0)
        states.append(visited[keep])
        levels.append(energies[keep])
    students, energies = np.concatenate(states).swapaxes(0, 1), np.concatenate(levels).T
    means = students.mean(axis=1)
    r_hats, sizes = zip(_mixing(students), _mixing(energies[..., None]), strict=True)
    chains, N = means.shape
    pairs = (means.sum(axis=0) ** 2).sum() - (means**2).sum()
    return Samples(
        students=students,
        energies=energies,
        mean=means.mean(axis=0),
        q=float(pairs / (chains * (chains - 1) * N)),
        acceptance=float(walk.flips[-1] / (sweeps * chains * N) * (N + 1) / N),
        swap_rates=walk.swaps / (sweeps * chains),
        r_hat=max(r_hats),
        effective_size=min(sizes),
        converged=max(r_hats) < MOST_R_HAT and min(sizes) >= LEAST_EFFECTIVE_SIZE,
        operations=walk.operations,
    )


def metropolis(
    inputs: ArrayLike,
    labels: ArrayLike,
    potential: Potential | None = None,
    beta: float = 1.0,
    *,
    noise: float | None = None,
    sweeps: int | None = None,
    chains: int = 4,
    rng: Seed = None,
) -> Samples:
    """Sample J in {±1}^N with weight exp(-β Σ V(λ)), by flipping one weight at a time.

    The sum is over the examples, whose stabilities are λ = σ J·S / √N. The chains keep all P
    stabilities, so a proposed flip costs O(P).

    Parameters
    ----------
    inputs : array_like, shape (P, N)
        The inputs S, with at most 2^27 entries.
    labels : array_like, shape (P,)
        The labels σ, each ±1.
    potential : callable, optional
        V, taking and returning an array. It is called once, to fill a table of every
        stability that a student could have (about ±√N). The table is exact for ±1 and small
        integer inputs; otherwise it has over 30,000 cells, with an edge at 0. By default V
        counts errors: 1 for λ ≤ 0, and 0 above. V may be +∞, as ``optimal_potential`` is at
        k = 2. Single flips cannot cross such a wall, so hotter replicas, for which it is
        soft, are added as in :func:`parallel_tempering`; near α = 1 that suits N ≤ 50.
    beta : float
        The inverse temperature.
    noise : float, optional
        In place of a potential, the chance that a label was flipped. Each error then
        multiplies the weight by (noise / (1 - noise))^β, so the default β = 1 samples the
        posterior of the teacher. At 0 that is the version space, behind an infinite wall.
    sweeps : int, optional
        A fixed budget, at least 16, of sweeps of N proposals; check ``converged`` on the
        result. By default the run doubles in length until it has converged.
    chains : int
        Independent chains, at least 2, each from a random student.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Raises
    ------
    RuntimeError
        If no budget is given and 65,536 sweeps do not converge, as in a glassy phase.

    Examples
    --------
    One example on one weight makes the odds of the right sign e^β to 1.

    >>> from zlearn.perceptron import metropolis
    >>> samples = metropolis([[1]], [1], beta=1.1, sweeps=4000, chains=16, rng=0)
    >>> round(float(samples.mean[0]), 1), samples.converged
    (0.5, True)
    """
    betas = [real_number("beta", beta, least=0)]
    return parallel_tempering(
        inputs, labels, potential, betas, noise=noise, sweeps=sweeps, chains=chains, rng=rng
    )


def parallel_tempering(
    inputs: ArrayLike,
    labels: ArrayLike,
    potential: Potential | None = None,
    betas: ArrayLike = (0.2, 0.3, 0.45, 0.6, 0.8, 1.0),
    *,
    noise: float | None = None,
    sweeps: int | None = None,
    chains: int = 4,
    rng: Seed = None,
) -> Samples:
    """Sample at the largest of ``betas``, with hotter replicas to carry it between valleys.

    After each sweep, neighbours on the ladder exchange students with probability
    min(1, exp(Δβ ΔE)). If one of the result's ``swap_rates`` is below about 0.2, add a β
    there. The other arguments, and the failures, are those of :func:`metropolis`.

    Examples
    --------
    >>> from zlearn.perceptron import parallel_tempering, teacher_student
    >>> task = teacher_student(15, 4.0, rng=0)
    >>> cold = parallel_tempering(task.inputs, task.labels, betas=[0.3, 0.6, 1, 2, 8], rng=0)
    >>> bool((cold.mean * task.teacher > 0.9).all())
    True
    """
    potential, factor = _posterior(potential, noise)
    ladder = factor * np.sort(_inverse_temperatures(betas))
    chains = whole_number("chains", chains, least=2)
    walk = Replicas(inputs, labels, potential, HARD / (ladder[-1] or 1))
    if walk.wall:
        if ladder[-1] == 0:
            raise ValueError("beta must be above 0 for a potential with an infinite wall")
        softest = SOFT / walk.wall
        rungs = 1 + int(np.log(ladder[-1] / softest) / np.log(RUNG_RATIO))
        ladder = np.union1d(ladder, np.geomspace(softest, ladder[-1], rungs))
    walk.start(chains, len(ladder), np.random.default_rng(rng))
    if sweeps is not None:
        return _continued(walk, ladder, whole_number("sweeps", sweeps, least=16))
    while walk.sweeps < MOST_SWEEPS:
        samples = _continued(walk, ladder, max(FIRST_SWEEPS, 2 * walk.sweeps))
        if samples.converged:
            return samples
    raise RuntimeError(
        f"the chains have not mixed after {MOST_SWEEPS} sweeps (r_hat {samples.r_hat:.2f}, "
        f"effective size {samples.effective_size:.0f}): lower beta, use parallel_tempering "
        "with more betas, or set sweeps to inspect the run"
    )


def anneal(
    inputs: ArrayLike,
    labels: ArrayLike,
    potential: Potential | None = None,
    betas: ArrayLike | None = None,
    *,
    noise: float | None = None,
    rng: Seed = None,
) -> Annealing:
    """Simulated annealing: one Metropolis sweep at each of ``betas`` in turn.

    By default there are 25 stages of 40 sweeps, and the run finds its own temperatures. Each
    stage takes the β at which a set share of the current student's uphill flips would be
    accepted, and that share falls geometrically from 40% to 0.2%. So the run is the same for
    c V + d as for V, at any c > 0, and it seeks the likeliest teacher at any ``noise``.

    The other arguments are those of :func:`metropolis`: with ``noise``, β = 1 in ``betas`` is
    the posterior. A bare infinite wall is annealed as the error count, and a student behind it
    has infinite energy.

    Examples
    --------
    >>> from zlearn.perceptron import anneal, teacher_student
    >>> task = teacher_student(15, 2.0, rng=0)
    >>> anneal(task.inputs, task.labels, rng=0).energy
    0.0
    """
    potential, factor = _posterior(potential, noise)
    walk = Replicas(inputs, labels, potential)
    walk.start(1, 1, np.random.default_rng(rng))
    stages = _cooling(walk) if betas is None else [factor * _inverse_temperatures(betas)]
    last, energies, moved = walk.students.copy(), [], []
    for visited, levels in (batch for stage in stages for batch in walk.run(stage[:, None])):
        path = np.concatenate([last, visited[:, 0]])
        moved.append((path[1:] != path[:-1]).mean(axis=1))
        energies.append(levels[:, 0])
        last = path[-1:]
    return Annealing(
        walk.best.astype(np.float64),
        float(walk.true(walk.lowest)[0]),
        np.concatenate(energies),
        np.concatenate(moved),
        walk.operations,
    )


def _cooling(walk: Replicas) -> Iterator[Floats]:
    """Each stage of the schedule, fitted to the student that ``walk`` has reached by then."""
    beta = 0.0
    for share in progress(UPHILL_SHARES, "stages"):
        if len(costs := walk.uphill_costs()):
            logs = np.log(costs)
            # The β that suits all the costs lies between those that suit the extreme ones.
            ends = np.log(-np.log(share)) - [logs.max() + 1, logs.min() - 1]
            beta = np.exp(optimize.brentq(_excess_acceptance, *ends, (logs, share)))
        yield np.full(SWEEPS_A_STAGE, beta)


def _excess_acceptance(log_beta: float, log_costs: Floats, share: float) -> float:
    return float(np.exp(-np.exp(np.minimum(log_beta + log_costs, 6))).mean() - share)
