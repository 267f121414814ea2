"""The partition function of a large machine, by annealed importance sampling (AIS).

See Neal (2001), "Annealed importance sampling", and for these machines Salakhutdinov and Murray
(2008), "On the quantitative analysis of deep belief networks". Here a pilot run of sequential
Monte Carlo spaces the temperatures. And because AIS can miss a narrow mode, its chains are
combined with draws around mean-field fixed points, by the balance heuristic of Veach and Guibas
(1995), "Optimally combining sampling techniques for Monte Carlo rendering".
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logsumexp, softmax

from zlearn._checks import Floats, Seed, positive_number, whole_number
from zlearn._ladder import agree, log_mean, next_beta, resample
from zlearn._progress import progress
from zlearn.estimate import Estimate
from zlearn.rbm._machine import Machine, checked_machine, draw, softplus

# The scatter of 256 gives an error good to 5%. A draw costs one step, and a chain thousands.
CHAINS, DRAWS_A_CHAIN = 256, 16
FIRST_STEPS, MOST_GROWTH = 1000, 8  # of a run, and from one to the next; they affect only speed
# Every draw is scored under every mode. 30 nats below the best, 1,024 hold 1e-10 of its mass.
MOST_MODES, NEGLIGIBLE = 1024, 30
NEW_MASS = 0.003  # a search that adds a lesser share, about one chain's, has found nothing
EVEN_SHARE = 0.2  # of the draws go evenly to all modes, since mean-field masses are only bounds
# Starts of mean field: hidden units, principal axes, random states; and later, hybrids a round.
UNIT_STARTS, AXIS_STARTS, RANDOM_STARTS, HYBRIDS = 128, 16, 256, 2048
ITERATIONS = 30  # of mean field; a start that has not settled by then is still a proposal
FRINGE_SWEEPS = 100  # of Gibbs sampling, to spread the draws over their modes


def annealed_log_partition(
    weights: ArrayLike,
    visible_bias: ArrayLike,
    hidden_bias: ArrayLike,
    *,
    tolerance: float = 0.05,
    max_steps: int = 50_000,
    rng: Seed = None,
) -> Estimate:
    r"""Estimate :math:`\log Z` of a machine of any size, with a standard error.

    All parameters are multiplied by :math:`\beta`, which rises from 0, where :math:`Z` is a
    power of 2, to 1. Each of 256 independent chains makes one Gibbs sweep at each
    :math:`\beta` and collects a weight whose mean is exactly the ratio of the two partition
    functions. A pilot run spaces the values of :math:`\beta`, and their number grows until
    the error is below ``tolerance``.

    Chains can all miss a narrow mode, and their scatter cannot show it. So modes are also
    sought by mean-field iteration from many starts, and importance sampling around them
    supplies the mass that lies there. Where this finds mass that the chains missed, the
    search goes on until it finds no more, and bridge sampling adds the modes' fringes.

    Parameters
    ----------
    weights, visible_bias, hidden_bias : arrays
        As for :func:`log_partition`.
    tolerance : float
        The largest standard error to accept, in nats; at most 0.2.
    max_steps : int
        The largest number of values of :math:`\beta` in one run.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Estimate
        :math:`\log Z` and its standard error.

    Raises
    ------
    RuntimeError
        If ``max_steps`` are too few, or the chains miss more modes than can be listed. Both
        happen when weights are so large that Gibbs sampling freezes.

    Examples
    --------
    >>> import numpy as np
    >>> from zlearn import rbm
    >>> machine = np.full((5, 8), 0.3), -np.ones(8), np.zeros(5)
    >>> estimate = rbm.annealed_log_partition(*machine, rng=0)
    >>> abs(estimate.value - rbm.log_partition(*machine)) < 4 * estimate.error < 0.1
    True
    """
    machine = checked_machine(weights, visible_bias, hidden_bias).smaller_visible()
    why = "beyond that a few chains hold all the weight and the error bar cannot be trusted"
    tolerance = positive_number("tolerance", tolerance, 0.2, why)
    max_steps = whole_number("max_steps", max_steps)
    rng = np.random.default_rng(rng)
    ladder, modes = _pilot_ladder(machine, rng), _Modes(machine, rng)

    steps = min(max(FIRST_STEPS, 4 * len(ladder)), max_steps)
    while True:
        rungs = np.linspace(0, len(ladder) - 1, steps + 1)
        chains = _run(machine, np.interp(rungs, np.arange(len(ladder)), ladder), rng)
        annealed, estimate = log_mean(chains[1]), modes.combined(*chains)
        # Chains that are themselves uncertain agree with anything, and so confirm nothing.
        is_whole = (
            agree(annealed, estimate) and not estimate.error <= tolerance < annealed.error
        )
        if not is_whole and modes.exhaust():
            is_whole, estimate = True, modes.combined(*chains, fringe=True)
        if is_whole and estimate.error <= tolerance:
            return estimate
        if steps == max_steps:
            cause = (
                f"the estimate of log Z, {estimate:.2f}, is too uncertain: the chains mix "
                "slowly. Raise max_steps or tolerance"
                if is_whole
                else f"annealing gives log Z = {annealed:.2f}, but modes that it misses raise "
                f"this to {estimate.value:.2f} or more, and they are too many or too broad to "
                "sum: raise max_steps"
            )
            raise RuntimeError(
                f"after {steps} steps {cause}, or use rbm.log_partition if one layer has at "
                "most 28 units"
            )
        # The variance falls like 1 / steps once the chains keep up with the ladder.
        wanted = 1.5 * (estimate.error / tolerance) ** 2 if is_whole else MOST_GROWTH
        steps = min(int(steps * np.clip(wanted, 2, MOST_GROWTH)), max_steps)


def _run(machine: Machine, betas: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each chain's last visible state and its log weight. A sweep at β = 0 is the start."""
    visible, exponents = machine.sweep(np.zeros((CHAINS, len(machine.visible_bias))), rng, 0)
    log_weights = np.full(len(visible), sum(machine.weights.shape) * np.log(2))
    for step in progress(range(1, len(betas)), "annealing"):
        log_weights += (betas[step] - betas[step - 1]) * exponents
        visible, exponents = machine.sweep(visible, rng, betas[step])
    return visible, log_weights


def _pilot_ladder(machine: Machine, rng: np.random.Generator) -> Floats:
    """Values of beta whose neighbouring distributions overlap equally well."""
    visible, exponents = machine.sweep(np.zeros((CHAINS, len(machine.visible_bias))), rng, 0)
    ladder = [0.0]
    while ladder[-1] < 1 and len(ladder) < 2000:  # only the spacing of the real run is at stake
        ladder.append(next_beta(-exponents, ladder[-1], keep=0.9))
        parents = resample((ladder[-1] - ladder[-2]) * exponents[None], rng)[0]
        visible, exponents = machine.sweep(visible[parents], rng, ladder[-1])
    return np.array([*ladder[:-1], 1.0])


class _Modes:
    """Mean-field fixed points: visible ``fields``, and ``bounds`` on their log mass."""

    def __init__(self, machine: Machine, rng: np.random.Generator) -> None:
        self.machine, self.rng, units = machine, rng, len(machine.visible_bias)
        self.fields, self.bounds = np.empty((0, units)), np.empty(0)
        # Starts: single units, what hidden units detect, principal axes, and random states.
        rows = machine.weights[rng.permutation(len(machine.weights))[:UNIT_STARTS]]
        axes = np.linalg.svd(machine.weights, full_matrices=False)[2][:AXIS_STARTS]
        patterns = np.vstack([np.eye(units), rows, axes]) > 0
        scattered = rng.random((RANDOM_STARTS, units)) < rng.random((RANDOM_STARTS, 1))
        self.search(np.vstack([patterns, ~patterns, scattered]).astype(float))

    def search(self, means: Floats) -> float:
        """Add the modes that these starts reach, and return the share of mass that is new."""
        machine, known = self.machine, len(self.bounds)
        for _ in range(ITERATIONS):
            fields = machine.swapped().hidden_fields(expit(machine.hidden_fields(means)))
            means = expit(fields)
        entropy = softplus(-np.abs(fields)) + np.abs(fields) * expit(-np.abs(fields))
        bounds = np.append(self.bounds, machine.log_marginal(means) + entropy.sum(axis=1))
        fields = np.vstack([self.fields, fields])
        distinct = np.unique(fields > 0, axis=0, return_index=True)[1]
        best = distinct[np.argsort(-bounds[distinct])[:MOST_MODES]]
        best = best[bounds[best] > bounds[best[0]] - NEGLIGIBLE - 1e-9 * abs(bounds[best[0]])]
        self.fields, self.bounds = fields[best], bounds[best]
        self.shares = (1 - EVEN_SHARE) * softmax(self.bounds) + EVEN_SHARE / len(best)
        return float(softmax(bounds[distinct])[distinct >= known].sum())

    def exhaust(self) -> bool:
        """Search from hybrids of known modes. True once they lead to nothing new."""
        for _ in range(6):  # so many rounds would fill the list many times over
            one, other = expit(
                self.fields[self.rng.choice(len(self.shares), (2, HYBRIDS), p=self.shares)]
            )
            hybrids = np.where(self.rng.random(one.shape) < 0.5, one, other)
            hybrids[::2] = np.maximum(one, other)[::2]
            flips = self.rng.random(one.shape) < 0.5 / one.shape[1]
            if self.search(np.abs(hybrids - flips)) < NEW_MASS:
                return True
        return False

    def combined(self, visible: Floats, log_weights: Floats, fringe: bool = False) -> Estimate:
        """log Z from the chains together with draws around the modes.

        Each state's mass is shared between the two in proportion to how often they reach it,
        so that each makes up for what the other misses. Both may miss the ``fringe`` of a
        broad mode, which is measured by how much mass Gibbs sweeps carry beyond the draws.
        """
        limit = math.log(4 * self.fields.shape[1] + 4)  # so one draw in four flips a unit
        fields = np.clip(self.fields, -limit, limit)
        offsets = np.log(self.shares) - softplus(fields).sum(axis=1)

        def log_ratio(states: Floats) -> Floats:
            log_q = logsumexp(states @ fields.T + offsets, axis=1)
            return self.machine.log_marginal(states) - log_q

        chosen = self.rng.choice(len(fields), CHAINS * DRAWS_A_CHAIN, p=self.shares)
        draws = draw(fields[chosen], self.rng)
        drawn, own = log_ratio(draws).reshape(-1, CHAINS), log_ratio(visible)
        annealed = log_mean(log_weights)
        estimate = Estimate(max(annealed.value, self.bounds[0]), 0)
        for _ in range(10):  # the shares depend on log Z, but any value leaves Z unbiased
            # At this log ratio a state is reached equally often by draws and by chains.
            even = estimate.value + math.log(DRAWS_A_CHAIN)
            near = drawn - softplus(drawn - even) - math.log(DRAWS_A_CHAIN)
            far = log_weights - softplus(even - own)
            estimate = log_mean(np.logaddexp.reduce([*near, far]))
        # Scatter cannot see a region that holds less mass than one chain stands for.
        error = math.hypot(estimate.error, min(annealed.error, 1 / CHAINS))
        if not fringe:
            return Estimate(estimate.value, error)
        masses = softmax(np.append(near, far))
        states = np.vstack([draws, visible])[self.rng.choice(len(masses), len(draws), p=masses)]
        for _ in range(FRINGE_SWEEPS):
            states, _ = self.machine.sweep(states, self.rng)
        within = log_mean(-softplus(log_ratio(states) - even))
        log_z = float(logsumexp(near)) - math.log(CHAINS) - within.value
        return Estimate(log_z, math.hypot(error, within.error))
