"""What a graph says about a distribution: its factors and its independences."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import networkx as nx

from zlearn._tables import listing, quoted

Nodes = tuple[Hashable, ...]
# The statements about a graph of this many nodes already number up to 400,000.
MOST_LISTED = 14


@dataclass(frozen=True)
class Independence:
    """The statement that the nodes ``left`` and ``right`` are independent given ``given``.

    Examples
    --------
    >>> from zlearn.graphical import Independence
    >>> print(Independence(("A",), ("B", "C"), ("D",)))
    A ⊥ B, C | D
    """

    left: Nodes
    right: Nodes
    given: Nodes = ()

    def __str__(self) -> str:
        left, right, given = (", ".join(map(str, part)) for part in vars(self).values())
        return f"{left} ⊥ {right or '∅'}" + (f" | {given}" if given else "")


def check_graph(name: str, graph: Any, directed: bool = False) -> None:
    """Refuse all but a simple undirected graph or a DAG; with ``directed``, all but a DAG."""
    kinds = "DiGraph" if directed else "Graph or DiGraph"
    if not isinstance(graph, nx.DiGraph if directed else nx.Graph) or graph.is_multigraph():
        raise TypeError(f"{name} must be a networkx {kinds}, not {type(graph).__name__}")
    if not graph:
        raise ValueError(f"{name} has no nodes: add one for each variable")
    if looped := quoted(nx.nodes_with_selfloops(graph)):
        raise ValueError(f"{name} joins {looped} to itself: remove the loop")
    if graph.is_directed() and not nx.is_directed_acyclic_graph(graph):
        cycle = quoted(u for u, _ in nx.find_cycle(graph))
        raise ValueError(f"{name} has a directed cycle through {cycle}: remove one of its arcs")


def node_sets(nodes: Collection[Hashable], **sets: Any) -> list[Nodes]:
    """Each argument, one node or several, as a tuple. They must be known and disjoint."""
    result: list[Nodes] = []
    seen: set[Hashable] = set()
    for name, value in sets.items():
        several = isinstance(value, Iterable) and not isinstance(value, str)
        if several and isinstance(value, tuple):
            several = value not in list(nodes)  # a node of a grid is itself a tuple
        members = tuple(value) if several else (value,)
        for node in members:
            if node not in nodes:
                raise ValueError(
                    f"{name} holds {node!r}, which is not one of {listing(map(repr, nodes))}"
                )
            if node in seen:
                raise ValueError(f"{name} repeats {node!r}: use each node once")
            seen.add(node)
        result.append(members)
    return result


def connected(graph: nx.Graph, sources: Iterable[Hashable], given: set[Any]) -> set[Hashable]:
    """The nodes outside ``given`` that an unblocked path joins to one of ``sources``.

    In a DAG this is the Bayes-ball algorithm (Shachter, 1998).
    """
    directed = graph.is_directed()
    # A state is a node, and whether the walk reached it along an arrow.
    seen = {(source, False) for source in sources}
    stack = list(seen)
    while stack:
        node, along = stack.pop()
        steps = [] if node in given else [(child, directed) for child in graph.adj[node]]
        # An observed node turns a falling walk back up, and so opens the colliders above it.
        if directed and along == (node in given):
            steps += [(parent, False) for parent in graph.pred[node]]
        stack += [step for step in steps if step not in seen]
        seen.update(steps)
    return {node for node, _ in seen} - given


def separated(graph: nx.Graph, left: Any, right: Any, given: Any = ()) -> bool:
    """Whether ``given`` blocks every path between ``left`` and ``right``.

    This is d-separation in a DAG and plain separation in an undirected graph. It implies
    conditional independence in every distribution that factorises over the graph. Each
    argument is a node or a collection of nodes; an unknown or repeated node raises
    ``ValueError``. The time is linear in the size of the graph.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import separated
    >>> collider = nx.DiGraph([("A", "C"), ("B", "C")])
    >>> separated(collider, "A", "B"), separated(collider, "A", "B", given="C")
    (True, False)
    """
    check_graph("graph", graph)
    left, right, given = node_sets(graph, left=left, right=right, given=given)
    return connected(graph, left, set(given)).isdisjoint(right)


def factorisation(graph: nx.Graph) -> list[Nodes]:
    """The nodes on which each factor of the joint distribution depends.

    A DAG has one factor for each node: its parents, then the node itself. An undirected graph
    has one for each maximal clique. The order is that of the graph's nodes.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import factorisation
    >>> factorisation(nx.DiGraph([("A", "C"), ("B", "C")]))
    [('A',), ('A', 'B', 'C'), ('B',)]
    >>> factorisation(nx.path_graph(3))
    [(0, 1), (1, 2)]
    """
    check_graph("graph", graph)
    nodes = list(graph)
    place = {node: k for k, node in enumerate(nodes)}
    if graph.is_directed():
        return [(*sorted(graph.pred[v], key=place.__getitem__), v) for v in nodes]
    cliques = sorted(sorted(place[v] for v in clique) for clique in nx.find_cliques(graph))
    return [tuple(nodes[k] for k in clique) for clique in cliques]


def local_markov(graph: nx.Graph) -> list[Independence]:
    """The local Markov statement of each node.

    In a DAG a node is independent of its other non-descendants given its parents. In an
    undirected graph it is independent of all other nodes given its neighbours.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import local_markov
    >>> print(*local_markov(nx.path_graph("ABC")), sep="; ")
    A ⊥ C | B; B ⊥ ∅ | A, C; C ⊥ A | B
    """
    check_graph("graph", graph)
    statements = []
    for v in graph:
        near = graph.pred[v] if graph.is_directed() else graph.adj[v]
        below = nx.descendants(graph, v) if graph.is_directed() else set()
        far = tuple(u for u in graph if u != v and u not in near and u not in below)
        statements.append(Independence((v,), far, tuple(u for u in graph if u in near)))
    return statements


def global_markov(graph: nx.Graph) -> list[Independence]:
    """Every statement "i is independent of j given S" that separation implies.

    Two sets are separated exactly when all their pairs are, and a distribution that satisfies
    all these statements satisfies those about sets too. The list grows as :math:`2^p`, so a
    graph of more than 14 nodes raises ``ValueError``; ask :func:`separated` instead.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import global_markov
    >>> print(*global_markov(nx.DiGraph([("A", "C"), ("B", "C")])))
    A ⊥ B
    """
    check_graph("graph", graph)
    if len(graph) > MOST_LISTED:
        raise ValueError(
            f"graph has {len(graph)} nodes, and statements are listed for at most "
            f"{MOST_LISTED}: test those that you need with separated()"
        )
    statements = []
    for size in range(len(graph) - 1):
        for given in combinations(graph, size):
            rest = [v for v in graph if v not in given]
            for k, u in enumerate(rest[:-1]):
                reached = connected(graph, [u], set(given))
                apart = (v for v in rest[k + 1 :] if v not in reached)
                statements += [Independence((u,), (v,), given) for v in apart]
    return statements
