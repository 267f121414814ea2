"""Markov equivalence classes of DAGs, and what PC returns."""

from collections.abc import Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np

from zlearn._tables import listing, quoted
from zlearn.graphical.markov import Nodes, check_graph
from zlearn.graphical.pc_algorithm._orientation import Pattern
from zlearn.graphical.pc_algorithm._skeleton import Skeleton

Edge = tuple[Hashable, Hashable]
# A drawing of more nodes cannot be read.
MOST_DRAWN = 100


def cpdag(dag: nx.DiGraph) -> nx.DiGraph:
    """The equivalence class of ``dag``, with each undirected edge as two arcs.

    DAGs imply the same independences exactly when they have the same edges and the same
    unshielded colliders. An edge keeps its arrow if all those DAGs agree on it.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import cpdag
    >>> sorted(cpdag(nx.DiGraph([("A", "B")])).edges)
    [('A', 'B'), ('B', 'A')]
    >>> sorted(cpdag(nx.DiGraph([("A", "C"), ("B", "C")])).edges)
    [('A', 'C'), ('B', 'C')]
    """
    check_graph("dag", dag, directed=True)
    pattern = Pattern({v: [*dag.pred[v], *dag.succ[v]] for v in dag})
    pairs = ((i, k, j) for k in dag for i, j in combinations(dag.pred[k], 2))
    pattern.orient((), [[(i, k, j) for i, k, j in pairs if j not in pattern.adjacent[i]]])
    graph = nx.empty_graph(list(dag), nx.DiGraph)
    graph.add_edges_from([*dag.edges, *((v, u) for u, v in dag.edges if v in pattern.free[u])])
    return graph


@dataclass(frozen=True)
class Conflict:
    """An orientation that the tests called for, but that could not be made.

    ``kind`` is ``"overruled"`` for a collider that contradicts a required arrow or a collider
    with more evidence; ``"opposed"`` for an edge with equal reason to point either way; and
    ``"cycle"`` for an arrow on a directed cycle. The last two are left undirected.

    Examples
    --------
    >>> from zlearn.graphical import Conflict
    >>> print(Conflict("opposed", ("B", "C")))
    B ↔ C (opposed)
    """

    kind: str
    nodes: Nodes

    def __str__(self) -> str:
        form = {"overruled": "{} → {} ← {}", "opposed": "{} ↔ {}", "cycle": "{} → {}"}
        return f"{form[self.kind].format(*self.nodes)} ({self.kind})"


@dataclass(frozen=True)
class Comparison:
    """The pairs of nodes on which an estimate differs from the true equivalence class.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import pc_oracle
    >>> chain = nx.DiGraph([("A", "B"), ("B", "C")])
    >>> pc_oracle(chain).compare(chain)
    Comparison(missing=(), extra=(), misoriented=())
    """

    missing: tuple[Edge, ...]
    extra: tuple[Edge, ...]
    misoriented: tuple[Edge, ...]

    @property
    def distance(self) -> int:
        """The structural Hamming distance, which is the number of such pairs."""
        return len(self.missing) + len(self.extra) + len(self.misoriented)


class SeparatingSets(Mapping[Edge, frozenset[Hashable]]):
    """Looks sets up on demand: 5000 columns have twelve million separated pairs."""

    def __init__(self, nodes: Nodes, searched: Sequence[Hashable], skeleton: Skeleton) -> None:
        self._nodes, self._searched, self._skeleton = nodes, searched, skeleton
        self._index = dict.fromkeys(nodes, -1) | {v: k for k, v in enumerate(searched)}

    def __getitem__(self, pair: Edge) -> frozenset[Hashable]:
        known = isinstance(pair, tuple) and len(pair) == 2 and set(pair) <= self._index.keys()
        if not known or pair[0] == pair[1]:
            raise KeyError(f"{pair!r} is not a pair of nodes")
        i, j = np.array([[self._index[v]] for v in pair])
        if i < 0 or j < 0:
            return frozenset()  # a constant is independent of everything
        if self._skeleton.adjacent[i, j]:
            raise KeyError(f"no set was found that separates {pair[0]!r} from {pair[1]!r}")
        return frozenset(
            self._searched[k] for k in self._skeleton.separating(i, j)[0] if k >= 0
        )

    def __iter__(self) -> Iterator[Edge]:
        return (pair for pair in combinations(self._nodes, 2) if pair in self)

    def __len__(self) -> int:
        p = len(self._nodes)
        return (p * (p - 1) - int(self._skeleton.adjacent.sum())) // 2

    def __repr__(self) -> str:
        return repr(dict(self)) if len(self) <= 100 else f"<{len(self)} separating sets>"


@dataclass(frozen=True, repr=False, eq=False)
class PCResult:
    """An estimated equivalence class. It draws itself in a notebook, up to 100 nodes.

    An undirected edge is part of the answer: DAGs that fit equally well point it both ways.

    Attributes
    ----------
    graph
        A ``networkx.DiGraph`` on all the columns, in their order. An undirected edge is two
        arcs. The arrows form no directed cycle.
    separating_sets
        ``separating_sets[u, v]`` is the set that removed the edge: of the smallest sets that
        separate the pair, the one with the largest p-value.
    conflicts
        Each :class:`Conflict` between orientations.
    ambiguous
        Paths (i, k, j) where the tests could not tell whether k is a collider, and no arrow
        rules it out.
    constant
        The constant columns, which are isolated nodes.
    n
        The number of rows used, or ``None`` if there was no sample.
    complete
        False if ``max_depth`` stopped the search, so that some edges may be spurious.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import pc_oracle
    >>> result = pc_oracle(nx.DiGraph([("A", "B"), ("B", "C")]))
    >>> result
    Equivalence class on 3 nodes, with 2 edges
      undirected (either way fits): A – B, B – C
    >>> result.separating_sets["A", "C"]
    frozenset({'B'})
    """

    graph: nx.DiGraph
    separating_sets: Mapping[Edge, frozenset[Hashable]]
    conflicts: tuple[Conflict, ...]
    ambiguous: tuple[Nodes, ...]
    constant: Nodes
    n: int | None
    complete: bool

    @property
    def arrows(self) -> list[Edge]:
        """The directed edges, as (tail, head)."""
        return [(u, v) for u, v in self.graph.edges if not self.graph.has_edge(v, u)]

    @property
    def undirected(self) -> list[Edge]:
        """The undirected edges, each once."""
        return [pair for pair in _pairs(self.graph) if all(_marks(self.graph, *pair))]

    @property
    def is_cpdag(self) -> bool:
        """Whether the graph is exactly the equivalence class of some DAG."""
        dag = _consistent_extension(self.graph)
        return dag is not None and set(cpdag(dag).edges) == set(self.graph.edges)

    def compare(self, dag: nx.DiGraph) -> Comparison:
        """How the graph differs from the class of the true ``dag``: data can show no more."""
        found, true = self.graph, cpdag(dag)
        if unshared := quoted(v for v in [*found, *true] if v not in found or v not in true):
            raise ValueError(f"dag must have the result's nodes, but differs in {unshared}")
        edges = _pairs(found)
        return Comparison(
            tuple(pair for pair in _pairs(true) if not any(_marks(found, *pair))),
            tuple(pair for pair in edges if not any(_marks(true, *pair))),
            tuple(
                e for e in edges if _marks(true, *e) not in ((False, False), _marks(found, *e))
            ),
        )

    def draw(self, positions: Mapping[Hashable, Any] | None = None, **options: Any) -> Any:
        """Draw the graph with :func:`zlearn.display.draw_graph`, and return its axes."""
        from zlearn.display.graphs import draw_graph

        return draw_graph(self.graph, positions, **options)

    def _repr_png_(self) -> bytes | None:
        try:
            from zlearn.display.graphs import graph_png
        except ImportError:
            return None  # without matplotlib, a notebook shows the text
        return (
            graph_png(self.graph, self._headline()) if len(self.graph) <= MOST_DRAWN else None
        )

    def _headline(self) -> str:
        kind = "Equivalence class" if self.is_cpdag else "Partly directed graph (not a CPDAG)"
        nodes, edges = _counted(self.graph, "node"), _counted(_pairs(self.graph), "edge")
        conflicts = f" and {_counted(self.conflicts, 'conflict')}" if self.conflicts else ""
        rows = f", from {self.n} rows" if self.n else ""
        return f"{kind} on {nodes}, with {edges}{conflicts}{rows}"

    def __repr__(self) -> str:
        parts = {
            "arrows": [f"{u} → {v}" for u, v in self.arrows],
            "undirected (either way fits)" if self.is_cpdag else "undirected": [
                f"{u} – {v}" for u, v in self.undirected
            ],
            "conflicts": self.conflicts,
            "collider or not, unknown": [" – ".join(map(str, path)) for path in self.ambiguous],
            "constant columns": self.constant,
        }
        lines = [f"  {title}: {listing(items, 30)}" for title, items in parts.items() if items]
        if not self.complete:
            lines.append("  max_depth stopped the search, so some edges may be spurious")
        return "\n".join([self._headline(), *lines])


def _counted(items: Sized, noun: str) -> str:
    return f"1 {noun}" if len(items) == 1 else f"{len(items)} {noun}s"


def _marks(graph: nx.DiGraph, u: Hashable, v: Hashable) -> tuple[bool, bool]:
    return graph.has_edge(u, v), graph.has_edge(v, u)


def _pairs(graph: nx.DiGraph) -> list[Edge]:
    """Each adjacent pair once, in the order of the nodes."""
    nodes = list(graph)
    place = {v: k for k, v in enumerate(nodes)}
    ends = {tuple(sorted((place[u], place[v]))) for u, v in graph.edges}
    return [(nodes[i], nodes[j]) for i, j in sorted(ends)]


def _consistent_extension(graph: nx.DiGraph) -> nx.DiGraph | None:
    """A DAG with these arrows, edges and colliders, if any (Dor and Tarsi, 1992)."""
    rest, dag = graph.copy(), nx.create_empty_copy(graph)
    candidates = set(rest)
    while candidates:
        v = candidates.pop()
        near = set(rest.pred[v])
        others = ((u, w) for u in rest.succ[v] for w in near if u != w)
        if near.issuperset(rest.succ[v]) and all(any(_marks(rest, *pair)) for pair in others):
            dag.add_edges_from((u, v) for u in near)
            rest.remove_node(v)
            candidates |= near
    return None if rest else dag
