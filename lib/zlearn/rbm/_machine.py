"""The parameters of a machine, and the sums over one layer that every method needs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from zlearn._checks import Floats, real_array

BLOCK = 2**16  # fields held at once, which stay in the cache; affects only speed
LARGEST = 1e290  # of a parameter, so that log Z cannot overflow


class Machine(NamedTuple):
    """P(v, h) is proportional to exp(h·Wv + c·v + b·h), with units that are 0 or 1."""

    weights: Floats
    visible_bias: Floats
    hidden_bias: Floats

    def swapped(self) -> "Machine":
        """The same distribution, with the names of the layers exchanged."""
        return Machine(self.weights.T, self.hidden_bias, self.visible_bias)

    def smaller_visible(self) -> "Machine":
        """This machine or its swap: the one with fewer visible states to list."""
        return self if len(self.visible_bias) <= len(self.hidden_bias) else self.swapped()

    def centred(self, mean: Floats) -> "Machine":
        """The parameters for the units v - mean and h - 1/2: far better conditioned."""
        W, c, b = self
        return Machine(W, c + W.sum(axis=0) / 2, b + W @ mean)

    def uncentred(self, mean: Floats) -> "Machine":
        W, c, b = self
        return Machine(W, c - W.sum(axis=0) / 2, b - W @ mean)

    def visible_states(self) -> Iterator[Floats]:
        """Every visible state in order, a block at a time."""
        units, step = len(self.visible_bias), max(BLOCK // (len(self.hidden_bias) or 1), 1)
        return (cube(units, start, start + step) for start in range(0, 2**units, step))

    def log_marginals(self) -> Floats:
        """`log_marginal` of every visible state."""
        return np.concatenate([self.log_marginal(states) for states in self.visible_states()])

    def hidden_fields(self, visible: Any) -> Floats:
        """The log odds b + Wv of each hidden unit, for each row v."""
        return visible @ self.weights.T + self.hidden_bias

    def log_marginal(self, visible: Any) -> Floats:
        """log Z + log P(v) for each row v: the hidden layer summed out."""
        return visible @ self.visible_bias + softplus(self.hidden_fields(visible)).sum(axis=1)

    def sweep(
        self, visible: Floats, rng: np.random.Generator, beta: float = 1
    ) -> tuple[Floats, Floats]:
        """One step of block Gibbs sampling: a new v, and its exponent h·Wv + c·v + b·h."""
        hidden = draw(beta * self.hidden_fields(visible), rng)
        fields = self.swapped().hidden_fields(hidden)
        visible = draw(beta * fields, rng)
        return visible, np.vecdot(visible, fields) + hidden @ self.hidden_bias


def checked_machine(weights: Any, visible_bias: Any, hidden_bias: Any) -> Machine:
    """A user's parameters as finite arrays whose shapes agree."""
    machine = Machine(
        real_array("weights", weights, 2, -LARGEST, LARGEST),
        real_array("visible_bias", visible_bias, 1, -LARGEST, LARGEST),
        real_array("hidden_bias", hidden_bias, 1, -LARGEST, LARGEST),
    )
    shape = (len(machine.hidden_bias), len(machine.visible_bias))
    if machine.weights.shape != shape:
        hint = "; transpose it" if machine.weights.shape == shape[::-1] else ""
        raise ValueError(
            f"weights must have shape (hidden, visible) = {shape} to match hidden_bias and "
            f"visible_bias, not {machine.weights.shape}{hint}"
        )
    return machine


def cube(units: int, start: int = 0, stop: int | None = None) -> Floats:
    """States number ``start`` to ``stop`` of a layer, one a row; unit j is bit j."""
    numbers = np.arange(start, 2**units if stop is None else min(stop, 2**units))
    return (numbers[:, None] >> np.arange(units) & 1).astype(np.float64)


def softplus(x: Any) -> Any:
    """log(1 + exp(x)) without overflow, several times faster than ``np.logaddexp``."""
    # The cap keeps exp off its slow path for results that underflow.
    return np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 80)))


def draw(fields: Floats, rng: np.random.Generator) -> Floats:
    """Independent 0/1 units with the given log odds."""
    return (rng.uniform(-1, 1, fields.shape) < np.tanh(fields / 2)).astype(np.float64)


def log_sum_exp(x: Floats) -> float:
    """log of the sum of exp(x). SciPy's takes 10 to 25 times as long."""
    shifted = x - (top := x.max())
    return float(top + np.log(np.exp(shifted, out=shifted).sum()))
