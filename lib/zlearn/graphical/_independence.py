"""PC's tests of conditional independence, many at a time: Fisher's z, or d-separation.

A test measures the *strength* of a dependence, between 0 and 1. A strength of at most
``bound(depth)`` counts as independence given a set of that size. Nodes are numbers here.
"""

import math
from collections.abc import Hashable, Sequence
from statistics import NormalDist

import networkx as nx
import numpy as np

from zlearn._checks import Flags, Floats, Indices
from zlearn._tables.collinear import COLLINEAR, SPARE_ROWS, relation_among
from zlearn._tables.messages import refuse
from zlearn.graphical.markov import connected

# Two columns that leave less of each other's variance can hide each other's edges.
CLOSE = 1e-3
# Strengths below this are all zero, but for rounding error.
TIE = 1e-16


class CorrelationTest:
    """Squared partial correlations, against Fisher's z at ``level`` or a fixed ``tolerance``.

    It takes over ``correlation``, and marks the diagonal with NaN. That NaN then spreads to
    just those entries of a batch that are not tests. Two strengths that differ by less than
    ``margin`` give no reason to prefer either set. ``twins``, the pairs that are almost copies
    of each other, are known once ``dependent`` has been called.
    """

    def __init__(
        self,
        name: str,
        names: Sequence[Hashable],
        correlation: Floats,
        n: float = math.inf,
        level: float = 0.01,
        tolerance: float | None = None,
    ) -> None:
        self.name, self.names, self.correlation = name, names, correlation
        self.n, self.level, self.tolerance = n, level, tolerance
        self.margin = max(1 / n, TIE)  # n r² is about twice a log-likelihood ratio
        np.fill_diagonal(correlation, np.nan)

    def bound(self, depth: int) -> float:
        """The greatest strength that counts as independence given ``depth`` nodes."""
        if self.tolerance is not None:
            return self.tolerance**2
        z, freedom = -NormalDist().inv_cdf(self.level / 2), self.n - depth - 3
        return math.tanh(z / math.sqrt(freedom)) ** 2 if freedom >= 1 else math.nan

    def dependent(self) -> Flags:
        """Which pairs of distinct nodes are dependent given nothing."""

        def above(strength: float) -> Flags:
            size = math.sqrt(strength)
            return (self.correlation > size) | (self.correlation < -size)

        close = np.array(np.divmod(np.flatnonzero(above(1 - CLOSE)), len(self.names)))
        self.strengths(close, 0)  # which refuses an exact copy
        self.twins = close.T[(close[0] < close[1]) & (self.n >= SPARE_ROWS)]
        return above(self.bound(0))

    def strengths(self, nodes: Indices, depth: int) -> Floats:
        """For each column (S..., i, others...), the strength between i and each other given S.

        S has ``depth`` places, and -1 pads it. The strength is NaN if a node occurs twice.
        """
        block = self.correlation.take(nodes[: depth + 1, None] * len(self.names) + nodes)
        if (is_padding := nodes < 0).any():
            block[is_padding[: depth + 1, None] | is_padding] = 0
        variance = np.ones(nodes.shape)
        # Gaussian elimination regresses the later nodes on each of S, and at last on i.
        for k in range(depth + 1):
            slopes = block[k, k + 1 :] / variance[k]
            block[k + 1 :, k + 1 :] -= slopes[: depth - k, None] * block[k, k + 1 :]
            variance[k + 1 :] -= (explained := slopes * block[k, k + 1 :])
            if np.fmin.reduce(variance[k + 1 :], axis=None, initial=1) < COLLINEAR:
                j, column = np.argwhere(variance < COLLINEAR)[0]
                among = np.setdiff1d(nodes[[*range(k + 1), j], column], -1)
                refuse(relation_among(self.name, self.names, self.correlation, among))
        return explained / (variance[depth + 1 :] + explained)


class SeparationTest:
    """The perfect test: strength 0 for nodes that are d-separated in ``dag``, otherwise 1."""

    def __init__(self, names: Sequence[Hashable], dag: nx.DiGraph) -> None:
        self.names, self.dag, self.margin, self.twins = names, dag, TIE, np.empty((0, 2), int)

    def bound(self, depth: int) -> float:
        return 0.5

    def dependent(self) -> Flags:
        nodes = range(len(self.names))
        return self.strengths(np.array([[i, *nodes] for i in nodes]).T, 0) == 1

    def strengths(self, nodes: Indices, depth: int) -> Floats:
        found = np.full(nodes[depth + 1 :].shape, np.nan)
        for column, row in enumerate(nodes.T.tolist()):
            *given, i = head = [k for k in row[: depth + 1] if k >= 0]
            if i not in given:
                reached = connected(self.dag, [self.names[i]], {self.names[k] for k in given})
                found[:, column] = [
                    np.nan if j in head else self.names[j] in reached for j in row[depth + 1 :]
                ]
        return found


IndependenceTest = CorrelationTest | SeparationTest
