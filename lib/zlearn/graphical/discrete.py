"""Discrete graphical models: Bayesian networks and Markov random fields."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from zlearn._checks import Floats, Seed, real_array, whole_number
from zlearn.graphical.markov import Nodes, check_graph, factorisation, node_sets

# A joint table of this many states takes 130 MB.
MOST_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class DiscreteModel:
    r"""A distribution that is a product of tables over a graph. States are 0, 1, ....

    ``factors`` maps a tuple of nodes to a non-negative array with an axis for each of them.
    In a DAG each node has one key, its parents in any order and then itself, and the table is
    :math:`P(x_v \mid x_{\text{parents}})`. In an undirected graph each key is a clique, and the
    product is divided by its sum :attr:`partition`. Anything else raises ``ValueError``.

    :attr:`joint` is enumerated, for at most :math:`2^{24}` joint states. Sampling needs it for
    an undirected graph, but not for a DAG, which may be of any size.

    Examples
    --------
    >>> import networkx as nx
    >>> from zlearn.graphical import DiscreteModel
    >>> field = DiscreteModel(nx.Graph([("A", "B")]), {("A", "B"): [[3, 1], [1, 3]]})
    >>> round(field.partition, 9), field.joint.round(9).tolist()
    (8.0, [[0.375, 0.125], [0.125, 0.375]])
    """

    graph: nx.Graph
    factors: Mapping[Any, Any]

    def __post_init__(self) -> None:
        check_graph("graph", self.graph)
        if not isinstance(self.factors, Mapping):
            raise TypeError("factors must be a dict from tuples of nodes to arrays")
        tables: dict[Nodes, Floats] = {}
        for key, values in self.factors.items():
            (scope,) = node_sets(self.graph, factors=key)
            tables[scope] = real_array(f"factors[{key!r}]", values, ndim=len(scope)).copy()
            _check_factor(self.graph, scope, tables[scope])
        object.__setattr__(self, "graph", self.graph.copy())
        object.__setattr__(self, "factors", tables)
        directed = self.graph.is_directed()
        owners = [scope[-1] for scope in tables] if directed else list(self.states)
        if len(owners) != len(self.graph) or len(set(owners)) != len(self.states):
            wrong = next(v for v in self.graph if owners.count(v) != 1)
            need = "exactly one table of its own" if directed else "a table"
            raise ValueError(f"factors must give node {wrong!r} {need}")

    @classmethod
    def random(cls, graph: nx.Graph, states: int = 2, rng: Seed = None) -> "DiscreteModel":
        """A model with a random positive table for each factor of :func:`factorisation`."""
        states, rng = whole_number("states", states), np.random.default_rng(rng)
        factors = {}
        for scope in factorisation(graph):
            _check_cells(states ** len(scope))
            table = rng.exponential(size=(states,) * len(scope))
            factors[scope] = (
                table / table.sum(-1, keepdims=True) if graph.is_directed() else table
            )
        return cls(graph, factors)

    @cached_property
    def states(self) -> dict[Hashable, int]:
        """The number of states of each node."""
        states: dict[Hashable, int] = {}
        for scope, table in self.factors.items():
            for v, count in zip(scope, table.shape, strict=True):
                if states.setdefault(v, count) != count:
                    raise ValueError(f"factors give {v!r} both {states[v]} and {count} states")
        return {v: states[v] for v in self.graph if v in states}

    @cached_property
    def _normalised(self) -> tuple[Floats, float]:
        _check_cells(math.prod(self.states.values()))
        axis = {v: k for k, v in enumerate(self.graph)}
        logs = np.zeros(tuple(self.states.values()))
        for scope, table in self.factors.items():
            spread = table.reshape(table.shape + (1,) * (logs.ndim - table.ndim))
            with np.errstate(divide="ignore"):
                logs += np.moveaxis(np.log(spread), range(len(scope)), [axis[v] for v in scope])
        if (top := logs.max()) == -np.inf:
            raise ValueError("factors multiply to zero in every state: allow at least one")
        joint = np.exp(logs - top)
        total = joint.sum()
        joint /= total
        joint.flags.writeable = False
        return joint, top + math.log(total)

    @property
    def joint(self) -> Floats:
        """The probability of each joint state, with axes in the order of the graph's nodes."""
        return self._normalised[0]

    @property
    def partition(self) -> float:
        """Z, the sum over all states of the product of the factors. It is 1 for a DAG."""
        return math.exp(self._normalised[1])

    def sample(self, n: int, rng: Seed = None) -> pd.DataFrame:
        """``n`` exact independent draws, with a column for each node."""
        n, rng = whole_number("n", n), np.random.default_rng(rng)
        if self.graph.is_directed():
            # Ancestral sampling.
            scopes = {scope[-1]: scope for scope in self.factors}
            drawn: dict[Hashable, Any] = {}
            for v in nx.topological_sort(self.graph):
                cumulative = self.factors[scopes[v]].cumsum(axis=-1)[..., :-1]
                thresholds = cumulative[tuple(drawn[u] for u in scopes[v][:-1])]
                drawn[v] = (thresholds <= rng.random((n, 1))).sum(axis=1)
            columns = [drawn[v] for v in self.graph]
        else:
            cells = rng.choice(self.joint.size, n, p=self.joint.ravel())
            columns = list(np.unravel_index(cells, self.joint.shape))
        names = pd.Index(list(self.graph), tupleize_cols=False)
        return pd.DataFrame(np.transpose(columns), columns=names)


def conditional_information(joint: Any, left: Any, right: Any, given: Any = ()) -> float:
    """The mutual information, in nats, of two sets of axes of ``joint`` given a third.

    It is zero, to rounding error, exactly when the first two are conditionally independent.
    ``joint`` is an array of probabilities or counts with an axis for each variable, or a
    :class:`DiscreteModel`, in which case the sets hold nodes and not axes.

    Examples
    --------
    >>> from zlearn.graphical import conditional_information
    >>> parity = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    >>> conditional_information(parity, 0, 1)
    0.0
    >>> round(conditional_information(parity, 0, 1, given=2), 4)
    0.6931
    """
    is_model = isinstance(joint, DiscreteModel)
    table = joint.joint if is_model else real_array("joint", joint)
    if (table < 0).any() or not table.any():
        raise ValueError("joint must hold probabilities or counts: none negative, not all zero")
    nodes = list(joint.graph if is_model else range(table.ndim))
    sets = node_sets(nodes, left=left, right=right, given=given)
    a, b, c = (tuple(nodes.index(v) for v in members) for members in sets)
    abc = table.sum(tuple(set(range(table.ndim)) - {*a, *b, *c}), keepdims=True) / table.sum()
    ac, bc = abc.sum(b, keepdims=True), abc.sum(a, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = abc * (np.log(abc / ac) - np.log(bc / bc.sum(b, keepdims=True)))
    return max(0.0, float(terms[abc > 0].sum()))


def _check_cells(cells: int) -> None:
    if cells > MOST_CELLS:
        raise ValueError(
            f"graph needs a table of 2^{math.log2(cells):.1f} entries, and the limit is 2^24: "
            "use fewer nodes or states"
        )


def _check_factor(graph: nx.Graph, scope: Nodes, table: Floats) -> None:
    if not scope or not table.size or (table < 0).any():
        raise ValueError(f"factors[{scope!r}] must be a table of numbers that are not negative")
    *others, v = scope
    if not graph.is_directed():
        if graph.subgraph(scope).number_of_edges() != math.comb(len(scope), 2):
            raise ValueError(f"factors has the key {scope!r}, which is not a clique of graph")
    elif set(others) != set(graph.pred[v]):
        raise ValueError(
            f"factors has the key {scope!r}, not {(*graph.pred[v], v)!r}: "
            "list the parents, then the node"
        )
    elif not np.allclose(table.sum(axis=-1), 1, rtol=1e-6):
        raise ValueError(f"factors[{scope!r}] must sum to 1 over its last axis, that of {v!r}")
