"""The exact partition function, as a sum over the states of the smaller layer.

Split a state of that layer into two parts, which label the rows and the columns of a table.
Unit j of the other layer then feels a field u + v, with u from the row and v from the column,
and contributes the factor

    1 + exp(u + v) = (1 + exp(u)) (sigmoid(-u) + sigmoid(u) exp(v)).

The last bracket is a table of rank 2 with entries between exp(-|v|) and exp(|v|). A group of
four brackets has rank 16, so it costs one matrix product and no exponential for each entry.
Every term is positive, so nothing cancels, and logarithms are taken before a product can
leave the range of floating point.
"""

from collections.abc import Iterator
from functools import reduce
from operator import imul

import numpy as np
from numpy.typing import ArrayLike

from zlearn._checks import Floats
from zlearn._progress import progress
from zlearn.rbm._machine import Machine, checked_machine, cube, log_sum_exp, softplus

MAX_UNITS, MAX_TERMS = 28, 2**38  # the sum then takes up to a few minutes
SAFE_EXPONENT = 600.0  # exp overflows at 709
GROUP = 4  # brackets in a product, whose rank 2^GROUP sets its cost; affects only speed
TILE = 2**15  # entries of the table held at once: they fit in the processor's cache


def can_enumerate(shape: tuple[int, ...]) -> bool:
    """Whether ``log_partition`` accepts weights of this shape."""
    return min(shape) <= MAX_UNITS and 2 ** min(shape) * max(shape) <= MAX_TERMS


def log_partition(weights: ArrayLike, visible_bias: ArrayLike, hidden_bias: ArrayLike) -> float:
    r"""The exact log partition function of a restricted Boltzmann machine with 0/1 units.

    .. math:: Z = \sum_{v, h} \exp(h \cdot W v + c \cdot v + b \cdot h)

    The larger layer is summed in closed form and the smaller one state by state. The result
    is correct to rounding for weights of any size. Time doubles with each unit of the smaller
    layer: 64 by 20 takes about 10 ms, and 64 by 28 a few seconds. Large weights take longer.

    Parameters
    ----------
    weights : array of shape (hidden, visible)
        :math:`W`, laid out like ``components_`` in scikit-learn.
    visible_bias, hidden_bias : arrays of shapes (visible,) and (hidden,)
        :math:`c` and :math:`b`.

    Returns
    -------
    float
        :math:`\log Z`, a natural logarithm.

    Raises
    ------
    ValueError
        If the shapes disagree or an entry is not finite; if the smaller layer has more than 28
        units; or if its states times the units of the larger layer exceed :math:`2^{38}`.
        :func:`annealed_log_partition` has no limit on size.

    Examples
    --------
    One edge of weight log 5 gives Z = 1 + 1 + 1 + 5.

    >>> from math import exp, log
    >>> from zlearn import rbm
    >>> round(exp(rbm.log_partition([[log(5)]], [0], [0])), 9)
    8.0
    """
    machine = checked_machine(weights, visible_bias, hidden_bias)
    if not can_enumerate(shape := machine.weights.shape):
        raise ValueError(
            f"weights has {shape[0]} hidden and {shape[1]} visible units, too many for an "
            f"exact sum (limits: {MAX_UNITS} in the smaller layer, 2**38 terms). Estimate "
            "log Z by annealed importance sampling, with rbm.annealed_log_partition"
        )
    machine = machine.smaller_visible()
    if 2 ** min(shape) * max(shape) <= TILE:
        return log_sum_exp(machine.log_marginals())
    return log_sum_exp(np.array([log_sum_exp(tile) for tile in _log_marginal_tiles(machine)]))


def _log_marginal_tiles(machine: Machine) -> Iterator[Floats]:
    """``machine.log_marginal`` of every visible state, a few rows of the table at a time."""
    hidden, visible = machine.weights.shape
    # Each column stores 4 numbers for each hidden unit; a wide layer gets fewer columns.
    low = min((visible + 1) // 2, 9, max(21 - hidden.bit_length(), 0))
    columns = cube(low)

    # Centring halves |v|, so twice as many brackets can share a logarithm.
    v = machine.weights[:, :low] @ (columns.T - 0.5)
    bias = machine.hidden_bias + machine.weights[:, :low].sum(axis=1) / 2
    rest = Machine(machine.weights[:, low:], machine.visible_bias[low:], bias)
    reach = np.abs(v).max(axis=1)
    order, count = np.argsort(reach), np.count_nonzero(reach * GROUP <= SAFE_EXPONENT) // GROUP
    groups, singles = order[: count * GROUP].reshape(-1, GROUP), order[count * GROUP :]
    subsets = cube(GROUP)
    right = np.exp(subsets @ v[groups])
    # So many groups can share a logarithm, and their product stay in the safe range.
    run = int(SAFE_EXPONENT // reach[groups].sum(axis=1).max(initial=1))
    rows, step = 2 ** (visible - low), max(min(TILE >> low, 2**20 // hidden), 1)
    starts = range(0, rows, step)
    # Setting up the first progress bar takes as long as a sum over 2**20 states.
    for start in progress(starts, "summing states") if len(starts) > 64 else starts:
        states = cube(visible - low, start, start + step)
        u = rest.hidden_fields(states)
        grouped = u[:, groups].transpose(1, 0, 2)
        norms = softplus(grouped).sum(axis=2)
        left = np.exp(grouped @ subsets.T - norms[:, :, None])
        by_row = states @ rest.visible_bias + norms.sum(axis=0)
        tile = by_row[:, None] + columns @ machine.visible_bias[:low]
        for first in range(0, count, run):
            brackets = map(np.matmul, left[first : first + run], right[first : first + run])
            tile += np.log(reduce(imul, brackets))
        for unit in singles:
            tile += softplus(u[:, unit, None] + v[unit])
        yield tile
