"""The PC algorithm: from data, from a covariance matrix, or from a perfect oracle."""

import warnings
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from zlearn._checks import real_number, whole_number
from zlearn._tables import (
    AsIs,
    Table,
    as_covariance,
    as_frame,
    check_independent,
    correlation_of,
    listing,
    observations,
    quoted,
)
from zlearn.graphical._independence import CorrelationTest, IndependenceTest, SeparationTest
from zlearn.graphical.markov import Nodes, check_graph, node_sets
from zlearn.graphical.pc_algorithm._colliders import weigh_triples
from zlearn.graphical.pc_algorithm._orientation import Pattern
from zlearn.graphical.pc_algorithm._skeleton import find_skeleton
from zlearn.graphical.pc_algorithm.equivalence import Conflict, Edge, PCResult, SeparatingSets

# The correlation matrix of this many columns takes 3 GB.
MOST_COLUMNS = 20_000
# Trying every set doubles the work with each column.
MOST_EXHAUSTIVE = 18
# For speed, only this many pairs of near copies are examined for hidden edges.
MOST_TWINS = 200


def pc(
    data: Any,
    level: float | None = None,
    *,
    max_depth: int | None = None,
    required: Iterable[Edge] = (),
    forbidden: Iterable[Edge] = (),
    as_is: AsIs = False,
) -> PCResult:
    r"""Estimate the equivalence class of a Gaussian DAG from independent rows of data.

    This is PC-stable. The edge i – j is removed once, for some set S of neighbours of i or of
    j, the partial correlation r passes Fisher's test:
    :math:`\sqrt{n - |S| - 3}\,|\operatorname{artanh} r| \le \Phi^{-1}(1 - \text{level}/2)`.
    A path i – k – j is a collider if sets without k separate its ends better than sets with k.
    Colliders are placed in order of that evidence, and Meek's rules do the rest. Shuffling or
    rescaling the columns changes nothing, and the arrows never form a cycle.

    The estimate is consistent if the rows are independent and Gaussian, the distribution is
    faithful to a DAG, and no common cause is hidden. Thin a time series or use its residuals.

    Parameters
    ----------
    data
        A data frame, or an array with a row for each observation: at least 4 rows, and at
        most 20,000 columns (p columns take 15 to 30 p² bytes). There may be more columns than
        rows. Wholly empty rows are ignored. A constant column becomes an isolated node, with
        a warning. Two columns that are almost copies (r² above 0.999) can hide each other's
        edges, and a warning names them if they do.
    level
        The significance level of each test. A lower one gives fewer edges. For p columns the
        default is the lesser of 0.01 and 0.2/p, so false edges stay few beside the columns.
    max_depth
        The largest set that is tried to remove an edge. By default there is no limit, but a
        search of more than about half a minute is refused, as for a node that keeps over 22
        neighbours. With a limit it runs to the end, and shows its progress.
    required
        Pairs (cause, effect) that are known to be arrows.
    forbidden
        Pairs that are known to share no edge. They are still tested, since only a separating
        set can reveal a collider.
    as_is
        The names of columns to accept as they are, or ``True`` for all of them. Otherwise one
        error names each column that numbers the rows or tallies them, columns that are
        collinear up to rounding, and a few far-off rows (totals, summaries, codes for a missing
        value) that change the answer.

    Raises
    ------
    ValueError
        Naming the columns, for text, missing or infinite values, repeated names, too few rows,
        a dense graph, or collinearity: less than 1e-10 of a variance is left unexplained, or
        no more than rounding to the decimals or the precision of the data would leave. With
        few rows, sums of up to 30 columns are sought by forward selection. One whose terms are
        too faint to be found is an ordinary node.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn import graphical
    >>> truth = nx.DiGraph()
    >>> truth.add_edges_from([("rain", "wet"), ("hose", "wet"), ("wet", "slip")], weight=0.8)
    >>> graphical.pc(graphical.sample_gaussian(truth, 1000, rng=0))
    Equivalence class on 4 nodes, with 3 edges, from 1000 rows
      arrows: rain → wet, wet → slip, hose → wet
    """
    nodes, test = _data_test(as_frame("data", data), level, as_is)
    return _search(nodes, test, int(test.n), max_depth, required, forbidden)


def pc_covariance(
    covariance: Any,
    n: int,
    level: float | None = None,
    *,
    max_depth: int | None = None,
    required: Iterable[Edge] = (),
    forbidden: Iterable[Edge] = (),
) -> PCResult:
    """As :func:`pc`, from the covariance or correlation matrix of ``n`` rows.

    A data frame's columns name the nodes. A matrix that is not symmetric and positive
    definite (semidefinite if ``n`` is at most its size) raises ``ValueError``.

    Examples
    --------
    >>> from zlearn.graphical import pc_covariance
    >>> pc_covariance([[1, 0, 0.5], [0, 1, 0.5], [0.5, 0.5, 1]], n=200).arrows
    [(0, 2), (1, 2)]
    """
    n = whole_number("n", n, least=4)
    table = as_covariance("covariance", covariance)
    nodes, test = _covariance_test(table, n=n, level=_level(level, len(table.names)))
    return _search(nodes, test, n, max_depth, required, forbidden)


def pc_tolerance(covariance: Any, t: float) -> PCResult:
    r"""The PC algorithm as Lin's slides give it, with a fixed tolerance ``t``.

    The edge i – j is removed if :math:`|\operatorname{corr}_{i,j|S}| \le t` for any set S of
    other nodes, neighbours or not. The slides stop there; the edges are then oriented as in
    :func:`pc`. There are :math:`2^{p-2}` sets for each edge, so more than 18 columns raise
    ``ValueError``. ``covariance`` is as in :func:`pc_covariance`, and 0 < ``t`` < 1.

    Examples
    --------
    >>> from zlearn.graphical import pc_tolerance
    >>> pc_tolerance([[1, 0.5, 0.26], [0.5, 1, 0.5], [0.26, 0.5, 1]], t=0.05).undirected
    [(0, 1), (1, 2)]
    """
    table = as_covariance("covariance", covariance)
    nodes, test = _covariance_test(table, tolerance=_fraction("t", t))
    if len(nodes) > MOST_EXHAUSTIVE:
        raise ValueError(
            f"covariance has {len(nodes)} columns, and every set is tried for at most "
            f"{MOST_EXHAUSTIVE}: use pc_covariance, which tries only sets of neighbours"
        )
    return _search(nodes, test, None, len(nodes), (), (), exhaustive=True)


def pc_oracle(
    dag: nx.DiGraph,
    *,
    hidden: Any = (),
    required: Iterable[Edge] = (),
    forbidden: Iterable[Edge] = (),
) -> PCResult:
    """As :func:`pc`, with each test answered by d-separation in ``dag``.

    The result is ``cpdag(dag)``, unless some nodes are ``hidden`` from the search. A node with
    d neighbours costs :math:`2^d` walks of the graph, so keep d below about 15.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import pc_oracle
    >>> dag = nx.DiGraph([("A", "B"), ("H", "B"), ("H", "C"), ("D", "C")])
    >>> print(*pc_oracle(dag, hidden="H").conflicts)
    B ↔ C (opposed)
    """
    check_graph("dag", dag, directed=True)
    (hidden,) = node_sets(dag, hidden=hidden)
    nodes = tuple(v for v in dag if v not in hidden)
    if not nodes:
        raise ValueError("hidden holds every node of dag: leave some to observe")
    test = SeparationTest(sorted(nodes, key=repr), dag)
    return _search(nodes, test, None, None, required, forbidden)


def _fraction(name: str, value: Any) -> float:
    number = real_number(name, value)
    if not 1e-300 < number < 1:
        raise ValueError(
            f"{name} must lie strictly between 0 and 1, such as 0.01, not {number:g}"
        )
    return number


def _level(level: Any, p: int) -> float:
    return min(0.01, 0.2 / p) if level is None else _fraction("level", level)


def _by_name(names: Nodes, varies: Any) -> list[int]:
    """The columns that vary, in an order that a shuffle leaves alone and that settles ties."""
    return sorted(np.flatnonzero(varies).tolist(), key=lambda k: repr(names[k]))


def _data_test(frame: pd.DataFrame, level: Any, as_is: AsIs) -> tuple[Nodes, CorrelationTest]:
    p = frame.shape[1]
    if p > MOST_COLUMNS:  # before the gate, which computes the correlation matrix
        raise ValueError(
            f"data has {p} columns, and the limit is {MOST_COLUMNS}: choose fewer, or "
            "transpose it if its columns are the observations"
        )
    table = observations("data", frame, least_rows=4, as_is=as_is)
    values, n = table.values, len(table.values)
    if n == p and (values.diagonal() > 0).all() and np.allclose(values, values.T, atol=0):
        raise ValueError("data is a symmetric matrix: pass a covariance to pc_covariance")
    order = _by_name(table.names, table.varies)
    names = [table.names[k] for k in order]
    correlation = table.correlation.take(order, axis=0).take(order, axis=1)
    if as_is is not False:  # the gate has passed over some columns
        check_independent("data", names, correlation, n)
    return table.names, CorrelationTest("data", names, correlation, n, _level(level, p))


def _covariance_test(table: Table, **settings: Any) -> tuple[Nodes, IndependenceTest]:
    order = _by_name(table.names, table.values.diagonal() > 0)
    correlation = correlation_of("covariance", table, order, settings.get("n", np.inf))
    names = [table.names[k] for k in order]
    return table.names, CorrelationTest("covariance", names, correlation, **settings)


def _pairs(name: str, pairs: Any, nodes: Nodes) -> list[Nodes]:
    known, checked = dict.fromkeys(nodes), []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        ends = list(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else []
        if len(ends) != 2:
            raise TypeError(f"{name} must list pairs, such as [('a', 'b')], but holds {pair!r}")
        checked += node_sets(known, **{name: ends})
    return checked


def _knowledge(
    nodes: Nodes, test: IndependenceTest, required: Any, forbidden: Any
) -> list[list[tuple[int, int]]]:
    """The required arrows and forbidden pairs, as numbers, once they are seen to agree."""
    arrows, gaps = _pairs("required", required, nodes), _pairs("forbidden", forbidden, nodes)
    index = {v: k for k, v in enumerate(test.names)}
    if arrows:
        check_graph("required", nx.DiGraph(arrows), directed=True)
    if both := set(arrows) & {*gaps, *(pair[::-1] for pair in gaps)}:
        raise ValueError(f"{listing(both)} is both required and forbidden: remove it from one")
    if constant := {v for arrow in arrows for v in arrow} - index.keys():
        raise ValueError(
            f"required joins constant column(s) {quoted(constant)}: leave them out"
        )
    return [
        [(index[u], index[v]) for u, v in pairs if u in index and v in index]
        for pairs in (arrows, gaps)
    ]


def _search(
    nodes: Nodes,
    test: IndependenceTest,
    n: int | None,
    max_depth: int | None,
    required: Any,
    forbidden: Any,
    exhaustive: bool = False,
) -> PCResult:
    if max_depth is not None:
        max_depth = whole_number("max_depth", max_depth, least=0)
    arrows, gaps = _knowledge(nodes, test, required, forbidden)
    skeleton = find_skeleton(test, arrows, max_depth, exhaustive)
    edges = skeleton.adjacent.copy()
    for i, j in gaps:
        edges[i, j] = edges[j, i] = False
    triples, evidence = weigh_triples(test, skeleton, edges)
    unsure = [tuple(triple) for triple in triples[evidence == 0].tolist()]
    strongest = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence > 0)]
    ranked = zip(evidence[strongest].tolist(), triples[strongest].tolist(), strict=True)
    pattern = Pattern({i: row.nonzero()[0].tolist() for i, row in enumerate(edges)}, unsure)
    ranks = ([triple for _, triple in equals] for _, equals in groupby(ranked, itemgetter(0)))
    pattern.orient(arrows, ranks)

    def named(numbers: Iterable[int]) -> Nodes:
        return tuple(test.names[k] for k in numbers)

    graph = nx.empty_graph(nodes, nx.DiGraph)
    graph.add_edges_from(map(named, sorted(pattern.arcs())))
    conflicts = sorted(
        (k, tuple(sorted(v)) if k == "opposed" else v) for k, v in pattern.conflicts
    )
    searched = set(test.names)
    if constant := tuple(v for v in nodes if v not in searched):
        message = f"constant column(s) {listing(map(repr, constant))} kept as isolated nodes"
        warnings.warn(message, stacklevel=3)
    if twins := [named(e) for e in test.twins[:MOST_TWINS] if skeleton.hide_each_other(*e)]:
        message = (
            f"the columns {listing(twins)} are almost copies, so each hides the other's edges "
            "and some are missing: drop one of each pair"
        )
        warnings.warn(message, stacklevel=3)
    return PCResult(
        graph,
        SeparatingSets(nodes, test.names, skeleton),
        tuple(Conflict(kind, named(numbers)) for kind, numbers in conflicts),
        tuple(named((i, k, j)) for i, k, j in unsure if pattern.children[k].isdisjoint((i, j))),
        constant,
        n,
        skeleton.complete,
    )
