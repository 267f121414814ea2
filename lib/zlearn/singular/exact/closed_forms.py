"""Published learning coefficients. The threshold engine uses none of them."""

from collections.abc import Hashable, Iterable
from fractions import Fraction

import networkx as nx

from zlearn._checks import whole_number

Edge = tuple[Hashable, Hashable]


def deep_linear_coefficient(widths: Iterable[int], rank: int) -> tuple[Fraction, int]:
    r"""The pair :math:`(\lambda, \theta)` of a deep linear network, by Aoyagi (2024).

    The pair is that of :math:`\|A_L \cdots A_1 - C\|^2` over all the matrices, for a true
    :math:`C` of rank :math:`r`. Subtract :math:`r` from each width, and let
    :math:`M_0 \le \dots \le M_\ell` be the longest list of the smallest results whose sum
    :math:`S` is at least :math:`\ell M_\ell`. With :math:`a = S \bmod \ell`,

    .. math:: \lambda = \frac{r (H_0 + H_L - r)}{2} + \frac{S^2 + a (\ell - a)}{4 \ell}
              - \frac14 \sum_i M_i^2, \qquad \theta = a (\ell - a) + 1.

    Parameters
    ----------
    widths
        The numbers of units :math:`H_0, \dots, H_L`, from the inputs to the outputs.
    rank
        The true rank, which cannot exceed any width.

    Examples
    --------
    >>> from zlearn import singular
    >>> singular.deep_linear_coefficient([4, 4, 4, 4], rank=0)
    (Fraction(11, 2), 3)
    """
    if not isinstance(widths, Iterable):
        raise TypeError("widths must list the size of each layer, such as [3, 2, 3]")
    if len(sizes := [whole_number("widths", h, 0) for h in widths]) < 2:
        raise ValueError("widths must list at least two layers: the inputs and the outputs")
    r = whole_number("rank", rank, 0, min(sizes), "the narrowest layer must carry the truth")
    spare = sorted(h - r for h in sizes)
    l = max(k for k in range(1, len(spare)) if sum(spare[: k + 1]) >= k * spare[k])
    total, squares = sum(spare[: l + 1]), sum(m * m for m in spare[: l + 1])
    ties = total % l * (l - total % l)
    regular = Fraction(r * (sizes[0] + sizes[-1] - r), 2)
    return regular + Fraction(total**2 + ties - l * squares, 4 * l), ties + 1


def reduced_rank_coefficient(
    inputs: int, outputs: int, hidden: int, rank: int
) -> tuple[Fraction, int]:
    r"""The pair :math:`(\lambda, \theta)` of reduced-rank regression, by Aoyagi and Watanabe.

    The model is :math:`y = BAx + \text{noise}`, with :math:`A` of shape (hidden, inputs) and
    :math:`B` of shape (outputs, hidden). The pair is that of :math:`\|BA - C\|^2` over all
    :math:`A` and :math:`B`, for a true matrix :math:`C` of the given rank.

    Parameters
    ----------
    inputs, outputs
        The lengths of :math:`x` and :math:`y`.
    hidden
        The number of hidden units. With none there is no parameter, and the pair is (0, 1).
    rank
        The true rank, which cannot exceed any of the other three.

    Examples
    --------
    >>> from zlearn import singular
    >>> singular.reduced_rank_coefficient(inputs=3, outputs=3, hidden=3, rank=0)
    (Fraction(7, 2), 2)
    """
    m, n = whole_number("inputs", inputs), whole_number("outputs", outputs)
    return deep_linear_coefficient([m, whole_number("hidden", hidden, 0), n], rank)


def tree_coefficient(
    edges: Iterable[Edge] | nx.DiGraph, cut: Iterable[Edge] = ()
) -> tuple[Fraction, int | None]:
    r"""The pair :math:`(\lambda, \theta)` of a tree of 0/1 variables, by Zwiernik.

    The leaves (nodes with one neighbour) are observed and the other nodes hidden. The truth is
    a positive distribution of the model, and the pair is the least over its whole fibre. Keep
    the edges that lie between two correlated leaves, and let :math:`l_k` count the hidden nodes
    left with :math:`k` of them. A node left with none is *degenerate*. With no such node,
    :math:`\lambda = (\text{nodes} + \text{edges} - 2 l_2)/2`, counting in the whole tree.
    Otherwise, for :math:`m` leaves,

    .. math:: \lambda = (3m + l_2 + 5 l_3 - c)/4,

    where :math:`c = 1` if the root is degenerate and none of its neighbours is, and 0 if not.

    Parameters
    ----------
    edges
        Pairs (parent, child), or a ``networkx.DiGraph``. If some node is degenerate, every
        hidden node must have exactly three neighbours.
    cut
        The edges whose two ends are independent under the truth.

    Returns
    -------
    lam, theta
        ``theta`` is ``None`` where the theorem leaves it open: when the root is degenerate and
        some neighbour of it is not. :func:`rlct` finds it at any one point of the fibre.

    Examples
    --------
    >>> from zlearn import singular
    >>> tripod = [("h", "a"), ("h", "b"), ("h", "c")]
    >>> singular.tree_coefficient(tripod, cut=[("h", "c")])
    (Fraction(5, 2), 1)
    """
    try:
        rooted = nx.DiGraph(edges if isinstance(edges, nx.DiGraph) else list(edges))
        removed = [(u, v) for u, v in cut]
    except (TypeError, ValueError, nx.NetworkXError):
        raise TypeError("edges and cut must be lists of pairs (parent, child)") from None
    if len(rooted) < 3 or not nx.is_arborescence(rooted):
        raise ValueError(
            "edges must form a tree with a hidden node, pointing away from one root"
        )
    tree = rooted.to_undirected()
    if unknown := [edge for edge in removed if not tree.has_edge(*edge)]:
        raise ValueError(f"cut lists {unknown[0]}, which is not one of the edges")
    hidden = {node for node, degree in tree.degree if degree > 1}
    forest = nx.restricted_view(tree, [], removed).copy()
    while loose := [node for node in hidden if forest.degree[node] == 1]:
        forest.remove_edges_from(list(forest.edges(loose)))
    degrees = [forest.degree[node] for node in hidden]
    degenerate = {node for node in hidden if forest.degree[node] == 0}
    if not degenerate:
        return Fraction(len(tree) + tree.number_of_edges() - 2 * degrees.count(2), 2), 1
    if any(tree.degree[node] != 3 for node in hidden):
        raise ValueError(
            "with a degenerate node the formula needs edges to give every hidden node three "
            "neighbours: use singular.learning_coefficient at points of the fibre instead"
        )
    root = next(nx.topological_sort(rooted))
    alone = root in degenerate and degenerate.isdisjoint(tree[root])
    lam = 3 * (len(tree) - len(hidden)) + degrees.count(2) + 5 * degrees.count(3) - alone
    settled = root not in degenerate or degenerate.issuperset(tree[root])
    return Fraction(lam, 4), 1 if settled else None
