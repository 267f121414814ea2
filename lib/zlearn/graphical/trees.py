"""Trees of binary variables with hidden inner nodes, and their tree cumulants.

The tree cumulants, and the parameters in which each is one product, are those of Zwiernik and
Smith (2012). We get them from the central moments by recursion on a block of the partition, and
so never list the partitions.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import combinations, product
from typing import Any

import networkx as nx
import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

from zlearn._checks import real_array

# There is a cumulant for each subset of the leaves, and 3^12 pairs of nested subsets.
MOST_LEAVES = 12
Leaves = tuple[Hashable, ...]
Cumulants = dict[Leaves, Any]


class LatentTree:
    r"""A rooted tree of 0/1 variables, of which only the leaves are observed.

    The *transitions* are :math:`\pi_r = P(X_r = 0)` at the root and
    :math:`t_j^{ix} = P(X_j = 0 \mid X_i = x)` on each edge. The *regressions* are the means
    :math:`\mu` of the leaves, :math:`\lambda = 1 - 2\mu` at the hidden nodes, and the slopes
    :math:`\eta_j^i = t_j^{i0} - t_j^{i1}`. In them each tree cumulant is one product.

    Parameters
    ----------
    edges
        Pairs (parent, child), or a ``networkx.DiGraph``; at most 12 leaves. A node with more
        than two children counts as a ladder of copies of itself, in the order given.
        Symbolic cumulants of more than 5 leaves are slow to expand.

    Attributes
    ----------
    graph, root, leaves
        The tree. Axis ``k`` of a table of probabilities belongs to ``leaves[k]``.
    transitions, regressions
        The two tuples of SymPy symbols.

    Examples
    --------
    >>> from zlearn import graphical
    >>> tree = graphical.LatentTree([("h", "a"), ("h", "b")])
    >>> tree.cumulant_equations()["a", "b"]
    eta_a^h*eta_b^h*(1 - lambda_h**2)/4
    >>> tree.cumulants([[30, 10], [10, 30]])["a", "b"]
    0.125
    """

    def __init__(self, edges: Iterable[tuple[Hashable, Hashable]] | nx.DiGraph) -> None:
        if isinstance(edges, nx.Graph) and not edges.is_directed():
            raise TypeError("edges must be directed: root the tree with networkx.bfs_tree")
        self.graph = graph = nx.DiGraph(edges if isinstance(edges, nx.Graph) else list(edges))
        if len(graph) < 2 or not nx.is_arborescence(graph):
            raise ValueError("edges must form one tree, each edge pointing away from the root")
        if len({str(node) for node in graph}) < len(graph):
            raise ValueError("edges has two nodes that print alike: rename one")
        self.leaves = tuple(node for node in graph if not graph.out_degree(node))
        if len(self.leaves) > MOST_LEAVES:
            raise ValueError(f"edges has {len(self.leaves)} leaves; the limit is {MOST_LEAVES}")
        self.root = next(nx.topological_sort(graph))
        self._edges = list(nx.bfs_edges(graph, self.root))
        self._pi = sp.Symbol(f"pi_{self.root}")
        self._t = {j: [sp.Symbol(f"t_{j}^{i}{x}") for x in (0, 1)] for i, j in self._edges}
        self._eta = {j: sp.Symbol(f"eta_{j}^{i}") for i, j in self._edges}
        self._level = {v: sp.Symbol(f"lambda_{v}") for v in graph if v not in self.leaves}
        self._level |= {v: sp.Symbol(f"mu_{v}") for v in self.leaves}
        self.transitions = (self._pi, *(t for pair in self._t.values() for t in pair))
        self.regressions = (*self._level.values(), *self._eta.values())

    def probabilities(self) -> NDArray[np.object_]:
        """The table of the leaves' probabilities, as polynomials in the transitions."""

        def below(node: Hashable, p_zero: sp.Expr, seen: dict[Hashable, int]) -> sp.Expr:
            weights = (p_zero, 1 - p_zero)
            if node in seen:
                return weights[seen[node]]
            return sum(
                weights[x] * math.prod(below(j, self._t[j][x], seen) for j in self.graph[node])
                for x in (0, 1)
            )

        table = np.empty((2,) * len(self.leaves), dtype=object)
        for state in np.ndindex(table.shape):
            table[state] = below(
                self.root, self._pi, dict(zip(self.leaves, state, strict=True))
            )
        return table

    def to_regressions(self) -> dict[sp.Symbol, sp.Expr]:
        """Each regression as a polynomial in the transitions."""
        mean = {self.root: 1 - self._pi}
        for i, j in self._edges:
            mean[j] = 1 - self._t[j][0] * (1 - mean[i]) - self._t[j][1] * mean[i]
        levels = {
            s: mean[v] if v in self.leaves else 1 - 2 * mean[v] for v, s in self._level.items()
        }
        return levels | {self._eta[j]: t0 - t1 for j, (t0, t1) in self._t.items()}

    def to_transitions(self) -> dict[sp.Symbol, sp.Expr]:
        """Each transition as a polynomial in the regressions."""
        mean = {v: s if v in self.leaves else (1 - s) / 2 for v, s in self._level.items()}
        return {self._pi: 1 - mean[self.root]} | {
            self._t[j][x]: 1 - mean[j] - self._eta[j] * (x - mean[i])
            for (i, j), x in product(self._edges, (0, 1))
        }

    def cumulant_equations(self) -> Cumulants:
        """Each tree cumulant in the regressions, keyed by its leaves in their usual order."""
        paths = nx.single_source_shortest_path(self.graph, self.root)
        equations: Cumulants = {(leaf,): self._level[leaf] for leaf in self.leaves}
        for subset in self._subsets(2):
            above = [set(paths[leaf]) for leaf in subset]
            top = max(set.intersection(*above), key=lambda v: len(paths[v]))
            lower = set.union(*above) - set(paths[top])
            span = self.graph.subgraph(lower | {top})
            equations[subset] = sp.Mul(
                sp.Rational(1, 4),
                1 - self._level[top] ** 2,
                *(self._eta[v] for v in lower),
                *(self._level[v] ** (degree - 2) for v, degree in span.degree if degree > 2),
            )
        return equations

    def cumulants(self, table: ArrayLike) -> Cumulants:
        """The tree cumulants of a table of probabilities or counts, of shape (2, ..., 2).

        SymPy entries and fractions stay exact, and results are left unexpanded. The table
        need not come from the model.
        """
        moments = self._normalised(table)
        means = [moments.take([1], axis).sum() for axis in range(moments.ndim)]
        for axis, mean in enumerate(means):
            moments = _along(axis, [[1, 1], [-mean, 1 - mean]], moments)
        found: Cumulants = dict(zip(zip(self.leaves), means, strict=True))
        for subset, splits in self._splits():
            found[subset] = moments[self._index(subset)] - self._broken(splits, found, moments)
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in found.items()}

    def from_cumulants(self, cumulants: Mapping[Leaves, Any]) -> NDArray[Any]:
        """The table of probabilities that has these tree cumulants."""
        if missing := [subset for subset in self._subsets(1) if subset not in cumulants]:
            raise ValueError(f"cumulants lacks an entry for {missing[0]}")
        table = np.zeros((2,) * len(self.leaves), dtype=np.array([*cumulants.values()]).dtype)
        table[self._index(())] = 1
        for subset, splits in self._splits():
            table[self._index(subset)] = cumulants[subset] + self._broken(
                splits, cumulants, table
            )
        for axis, leaf in enumerate(self.leaves):
            mean = cumulants[(leaf,)]
            table = _along(axis, [[1 - mean, -1], [mean, 1]], table)
        return table

    def _normalised(self, table: ArrayLike) -> NDArray[Any]:
        values = np.asarray(table)
        if values.shape != (2,) * len(self.leaves):
            raise ValueError(
                f"table needs one axis of length 2 a leaf, not shape {values.shape}"
            )
        if values.dtype == object and any(isinstance(v, sp.Expr) for v in values.flat):
            return values / sp.expand(values.sum())
        numbers = real_array("table", values)
        if numbers.min() < 0 or not numbers.any():
            raise ValueError(
                "table must hold probabilities or counts: none negative, not all 0"
            )
        return values / values.sum() if values.dtype == object else numbers / numbers.sum()

    def _subsets(self, least: int) -> list[Leaves]:
        sizes = range(least, len(self.leaves) + 1)
        return [subset for size in sizes for subset in combinations(self.leaves, size)]

    def _index(self, subset: Leaves) -> tuple[int, ...]:
        return tuple(int(leaf in subset) for leaf in self.leaves)

    def _broken(
        self, splits: list[list[Leaves]], cumulants: Mapping[Leaves, Any], moments: NDArray[Any]
    ) -> Any:
        """What the partitions into several blocks add to a central moment."""
        return sum(
            math.prod((moments[self._index(piece)] for piece in pieces), start=cumulants[block])
            for block, *pieces in splits
        )

    def _splits(self) -> Iterable[tuple[Leaves, list[list[Leaves]]]]:
        """For each set of leaves, the blocks that can hold its first leaf, and the pieces left.

        Removing the subtree that spans a block breaks the other leaves into pieces. Blocks and
        pieces of one leaf are left out, since a first central moment is zero.
        """
        bit = {leaf: 1 << k for k, leaf in enumerate(self.leaves)}
        named = {sum(bit[leaf] for leaf in subset): subset for subset in self._subsets(1)}
        clades: list[int] = []
        for node in nx.dfs_postorder_nodes(self.graph, self.root):
            for child in self.graph[node]:
                bit[node] = bit.get(node, 0) | bit[child]
                clades += [bit[child], bit[node]]
        sides = sorted({*clades, *(bit[self.root] ^ c for c in clades)}, key=int.bit_count)
        # What hangs off a block's subtree: the largest sides of an edge that miss the block.
        hanging: dict[int, list[int]] = {block: [] for block in named}
        for block, pieces in hanging.items():
            covered = block
            for side in reversed(sides):
                if side and not side & covered:
                    pieces.append(side)
                    covered |= side
        for whole, subset in named.items():
            splits, block = [], whole
            while block := (block - 1) & whole:
                if block & whole & -whole:
                    parts = [block, *(whole & side for side in hanging[block] if whole & side)]
                    if all(part & (part - 1) for part in parts):
                        splits.append([named[part] for part in parts])
            if len(subset) > 1:
                yield subset, splits


def _along(axis: int, matrix: list[list[Any]], table: NDArray[Any]) -> NDArray[Any]:
    """``matrix`` applied to one axis of ``table``."""
    return np.moveaxis(np.tensordot(np.array(matrix), table, (1, axis)), 0, axis)
