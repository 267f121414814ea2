"""Gaussian graphical models with a symbol for each weight.

The covariance of a DAG is a sum over treks (Sullivant, Talaska and Draisma, 2010).
"""

from itertools import product
from typing import Any

import networkx as nx
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from zlearn.graphical.markov import check_graph, node_sets

# The number of terms grows exponentially with the number of independent cycles.
MOST_NODES = 30
MOST_CYCLES = 15
MOST_UNDIRECTED = 15
MOST_PRODUCTS = 10**6


def symbolic_concentration(graph: nx.Graph) -> sp.Matrix:
    """The concentration matrix in symbols, with rows in the order of the graph's nodes.

    A DAG has a symbol ``a_ij`` for each arrow and noise of unit variance, as in Lin's slides.
    An undirected graph has a symbol ``k_ij`` for each edge and each diagonal entry. Numeric
    weights are ignored. If some node's name is longer than a character, ``a_i,j`` has a comma.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import symbolic_concentration
    >>> symbolic_concentration(nx.DiGraph([(1, 2)])).tolist()
    [[a_12**2 + 1, -a_12], [-a_12, 1]]
    """
    weights = _weights(graph)
    if not graph.is_directed():
        return weights
    root = sp.eye(len(graph)) - weights
    return (root * root.T).expand()


def symbolic_covariance(graph: nx.Graph) -> sp.Matrix:
    """The inverse of :func:`symbolic_concentration`.

    For a DAG each entry is a polynomial, with a term for each trek between the two nodes. For
    an undirected graph it is a ratio of polynomials. Their size is exponential, so a graph
    raises ``ValueError`` beyond 30 nodes or 15 independent cycles (the complete DAG on 7
    nodes), and an undirected one beyond 15 nodes and edges together.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import symbolic_covariance
    >>> symbolic_covariance(nx.DiGraph([(1, 2)])).tolist()
    [[1, a_12], [a_12, a_12**2 + 1]]
    """
    _check_size(graph)
    weights = DomainMatrix.from_Matrix(_weights(graph))
    if not graph.is_directed():
        numerators, determinant = weights.inv_den()
        return numerators.to_Matrix() / weights.domain.to_sympy(determinant)
    paths = (DomainMatrix.eye(len(graph), weights.domain) - weights).adjugate()  # its inverse
    return (paths.transpose() * paths).to_Matrix()


def partial_correlation_minors(
    graph: nx.Graph, i: Any, j: Any, given: Any = ()
) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    r"""The three determinants in the slides' formula for a partial correlation, as polynomials.

    With R the nodes other than ``i``, ``j`` and those ``given``, they are
    :math:`f = \det K_{iR,jR}`, :math:`g = \det K_{iR,iR}` and :math:`h = \det K_{jR,jR}`.
    The partial correlation is :math:`-f / \sqrt{g h}`; the slides omit the sign. As g and h are
    positive, f alone decides its learning coefficient. Symbols are those of
    :func:`symbolic_concentration`, and size limits those of :func:`symbolic_covariance`.
    An expansion that passes a million products of terms is refused too.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import partial_correlation_minors
    >>> partial_correlation_minors(nx.DiGraph([(1, 3), (2, 3)]), 1, 2, given=3)
    (a_13*a_23, a_13**2 + 1, a_23**2 + 1)
    """
    _check_size(graph)
    (i,), (j,), given = node_sets(graph, i=[i], j=[j], given=given)
    nodes = list(graph)
    rest = [k for k, v in enumerate(nodes) if v not in (i, j, *given)]
    matrix = symbolic_concentration(graph)
    ring = sp.ring(sorted(matrix.free_symbols, key=str) or "a", sp.ZZ)[0]

    def minor(row: Any, column: Any) -> sp.Expr:
        block = matrix.extract([*rest, nodes.index(row)], [*rest, nodes.index(column)])
        return _determinant([[ring(entry) for entry in line] for line in block.tolist()], ring)

    return minor(i, j), minor(i, i), minor(j, j)


def _determinant(rows: list[list[Any]], ring: Any) -> sp.Expr:
    """Laplace's expansion with shared minors, 10 to 50 times faster than SymPy's here."""
    minors, products = {0: ring.one}, 0  # keyed by the bit mask of the columns used
    for place, row in enumerate(rows):
        later = (k for line in rows[place + 1 :] for k, entry in enumerate(line) if entry)
        coverable = sum(1 << k for k in set(later))
        larger: dict[int, Any] = {}
        for (used, minor), (k, entry) in product(minors.items(), enumerate(row)):
            key = used | 1 << k
            if entry and key != used and (key | coverable).bit_count() == len(rows):
                products += len(minor) * len(entry)
                if products > MOST_PRODUCTS:
                    raise ValueError(
                        "graph's minors have too many terms to expand: give it weights and use "
                        "covariance and partial_correlation"
                    )
                sign = (-1) ** (used >> k).bit_count()
                larger[key] = larger.get(key, ring.zero) + sign * entry * minor
        minors = larger
    return sum(minors.values(), ring.zero).as_expr()


def _check_size(graph: nx.Graph) -> None:
    check_graph("graph", graph)
    p, edges = len(graph), graph.number_of_edges()
    cycles = edges - p + nx.number_connected_components(graph.to_undirected(as_view=True))
    dense = cycles > MOST_CYCLES if graph.is_directed() else p + edges > MOST_UNDIRECTED
    if p > MOST_NODES or dense:
        raise ValueError(
            f"graph, with {p} nodes and {edges} edges, is too large to expand in symbols: "
            "give it weights and use covariance and partial_correlation"
        )


def _weights(graph: nx.Graph) -> sp.Matrix:
    """The weight matrix W of a DAG, or K of an undirected graph."""
    check_graph("graph", graph)
    names = [str(v) for v in graph]
    if len(set(names)) < len(names):
        raise ValueError("graph has two nodes that print alike, as 1 and '1' do: rename one")
    comma = "," if any(len(name) > 1 for name in names) else ""
    nodes, letter = list(graph), "a" if graph.is_directed() else "k"

    def entry(i: int, j: int) -> Any:
        # K is symmetric, with a symbol on its diagonal.
        i, j = (i, j) if graph.is_directed() else sorted((i, j))
        is_free = graph.has_edge(nodes[i], nodes[j]) or (i == j and not graph.is_directed())
        return sp.Symbol(f"{letter}_{names[i]}{comma}{names[j]}") if is_free else 0

    return sp.Matrix(len(graph), len(graph), lambda i, j: entry(int(i), int(j)))
