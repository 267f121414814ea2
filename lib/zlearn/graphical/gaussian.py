"""Gaussian graphical models on networkx graphs, and their partial correlations."""

import math
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from zlearn._checks import Floats, Seed, positive_number, real_number, whole_number
from zlearn._tables import as_covariance, correlation_of
from zlearn.graphical.markov import check_graph, node_sets


def concentration(graph: nx.Graph) -> pd.DataFrame:
    r"""The concentration matrix :math:`K = \Sigma^{-1}` of the Gaussian model on ``graph``.

    Every edge needs a ``weight``. In a DAG, :math:`X_j = \sum_i a_{ij} X_i + \varepsilon_j`
    with those weights, and the noise has the node's ``variance`` (by default 1), so that
    :math:`K = (I - W) D^{-1} (I - W)^T`, where W holds the weights and the diagonal matrix D
    the variances. In an undirected graph a weight is the entry
    :math:`K_{ij}` itself, and ``variance`` is :math:`1 / K_{ii}`, the variance of a node given
    all others; weights for which K is not positive definite raise ``ValueError``.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import concentration
    >>> concentration(nx.DiGraph([("A", "B", {"weight": 2})]))
         A    B
    A  5.0 -2.0
    B -2.0  1.0
    """
    weights, variances = _parameters(graph)
    if not graph.is_directed():
        _cholesky(matrix := weights + np.diag(1 / variances))
        return _labelled(graph, matrix, square=True)
    root = (np.eye(len(graph)) - weights) / np.sqrt(variances)
    return _labelled(graph, root @ root.T, square=True)


def covariance(graph: nx.Graph) -> pd.DataFrame:
    """The covariance matrix of the model that :func:`concentration` describes.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import covariance
    >>> covariance(nx.DiGraph([("A", "B", {"weight": 2})]))
         A    B
    A  1.0  2.0
    B  2.0  5.0
    """
    check_graph("graph", graph)
    root = _coloured(graph, np.eye(len(graph)))
    return _labelled(graph, root @ root.T, square=True)


def sample_gaussian(graph: nx.Graph, n: int, rng: Seed = None) -> pd.DataFrame:
    """``n`` independent rows from the model that :func:`concentration` describes.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import sample_gaussian
    >>> rows = sample_gaussian(nx.DiGraph([("A", "B", {"weight": 2})]), 10_000, rng=0)
    >>> rows.var().round().tolist()
    [1.0, 5.0]
    """
    check_graph("graph", graph)
    noise = np.random.default_rng(rng).standard_normal((len(graph), whole_number("n", n)))
    return _labelled(graph, _coloured(graph, noise).T, square=False)


def random_dag(
    p: int, degree: float = 2.0, weights: tuple[float, float] = (0.3, 1.0), rng: Seed = None
) -> nx.DiGraph:
    """A random weighted DAG on the nodes 0, ..., p - 1, whose numbers do not reveal its order.

    Each pair is joined independently, so that a node has ``degree`` neighbours on average.
    A weight has a random sign, and a size that is uniform on the interval ``weights``.

    Examples
    --------
    >>> from zlearn.graphical import random_dag
    >>> random_dag(4, degree=3, rng=0).number_of_edges()
    6
    """
    p = whole_number("p", p, least=2)
    degree = real_number("degree", degree, 0, p - 1)
    if np.shape(weights) != (2,):
        raise ValueError(f"weights must be an interval (low, high), not {weights!r}")
    low, high = sorted(real_number("weights", end) for end in weights)
    rng = np.random.default_rng(rng)
    order = rng.permutation(p)
    dag = nx.empty_graph(p, nx.DiGraph)
    for k, child in enumerate(order.tolist()):
        parents = order[rng.choice(k, rng.binomial(k, degree / (p - 1)), replace=False)]
        sizes = rng.uniform(low, high, len(parents)) * rng.choice([-1, 1], len(parents))
        arcs = zip(parents.tolist(), sizes.tolist(), strict=True)
        dag.add_weighted_edges_from((parent, child, weight) for parent, weight in arcs)
    return dag


def partial_correlation(covariance: Any, i: Any, j: Any, given: Any = ()) -> float:
    """The correlation of columns ``i`` and ``j`` once those ``given`` are regressed out.

    It comes from a Cholesky factorisation of just those columns, scaled to unit variance, so
    it neither overflows nor needs the whole matrix to be invertible, as the determinant formula
    of :func:`partial_correlation_minors` does. Constant or collinear columns raise
    ``ValueError``, which names them.

    Examples
    --------
    >>> from zlearn.graphical import partial_correlation
    >>> round(partial_correlation([[1, 0, 1], [0, 1, 1], [1, 1, 3]], 0, 1, given=2), 6)
    -0.5
    """
    table = as_covariance("covariance", covariance)
    i, j, given = node_sets(table.names, i=[i], j=[j], given=given)
    columns = [table.names.index(v) for v in (*given, *i, *j)]
    block = correlation_of("covariance", table, columns, math.inf)
    shared, own = np.linalg.cholesky(block)[-1, -2:]
    return float(shared / math.hypot(shared, own))


def _parameters(graph: nx.Graph) -> tuple[Floats, Floats]:
    check_graph("graph", graph)
    for u, v, weight in graph.edges(data="weight"):
        if weight is None:
            raise ValueError(
                f"graph has no weight on the edge {(u, v)}: set graph.edges[u, v]['weight'], "
                "or call symbolic_covariance or symbolic_concentration"
            )
        real_number(f"the weight of the edge {(u, v)}", weight)
    stated = graph.nodes(data="variance", default=1.0)
    variances = [positive_number(f"the variance of node {v!r}", value) for v, value in stated]
    return nx.to_numpy_array(graph), np.array(variances)


def _cholesky(matrix: Floats) -> Any:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise ValueError(
            "graph's concentration matrix is not positive definite: make the weights or the "
            "nodes' variances smaller"
        ) from None


def _coloured(graph: nx.Graph, noise: Floats) -> Floats:
    """White noise, a row for each node, turned into the model's variables."""
    weights, variances = _parameters(graph)
    if not graph.is_directed():
        root = _cholesky(weights + np.diag(1 / variances))
        return np.asarray(np.linalg.solve(root.T, noise), dtype=np.float64)
    place = {v: k for k, v in enumerate(graph)}
    noise *= np.sqrt(variances)[:, None]
    for v in nx.topological_sort(graph):
        parents = [place[u] for u in graph.pred[v]]
        noise[place[v]] += weights[parents, place[v]] @ noise[parents]
    return noise


def _labelled(graph: nx.Graph, values: Floats, square: bool) -> pd.DataFrame:
    if not np.isfinite(values).all():
        raise ValueError("graph's weights are so large that the result overflows: reduce them")
    names = pd.Index(list(graph), tupleize_cols=False)
    return pd.DataFrame(values, index=names if square else None, columns=names, copy=False)
