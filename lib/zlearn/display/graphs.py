"""Pictures of graphs: directed, undirected and partly directed."""

import io
import math
import textwrap
import warnings
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from zlearn._tables import listing
from zlearn.display.style import colours

INK = "#333333"
OBSERVED = "#DCECF7"
FONT_SIZE = 11
# For a name as long as a survey's question: lines short enough to leave room for edges.
FOLDED = textwrap.TextWrapper(32, max_lines=4, placeholder="…", replace_whitespace=False)


def draw_graph(
    graph: nx.Graph,
    positions: Mapping[Hashable, Any] | None = None,
    *,
    ax: Axes | None = None,
    labels: Mapping[Hashable, str] | None = None,
    tex: bool = False,
    hidden: Collection[Hashable] = (),
    marked: Collection[Hashable] = (),
    edge_labels: Mapping[tuple[Hashable, Hashable], str] | None = None,
    edge_colours: Mapping[tuple[Hashable, Hashable], str] | None = None,
    node_size: float | None = None,
) -> Axes:
    """Draw a networkx graph, and return the axes. Two opposite arcs are one undirected line.

    Parameters
    ----------
    positions
        A point (x, y) for each node. By default a reproducible layout is chosen.
    ax
        Where to draw. By default a new figure.
    labels, edge_labels
        Text for some nodes, in place of their names, and for some edges (u, v).
    tex
        Whether ``$...$`` in a label is mathematics. By default all text is drawn as it is.
    hidden, marked
        Hidden nodes are white with a dashed rim. Marked nodes are orange with a thick rim.
    edge_colours
        Colours for some edges (u, v), which are also drawn thicker.
    node_size
        The diameter of a node, in points. A label too long for it gets a rounded box.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import networkx as nx
    >>> from zlearn import display
    >>> ax = display.draw_graph(nx.DiGraph([("h", "x"), ("h", "y")]), hidden=["h"])
    >>> [text.get_text() for text in ax.texts]
    ['h', 'x', 'y']
    >>> plt.close(ax.figure)
    """
    if not isinstance(graph, nx.Graph) or not len(graph):
        raise TypeError(f"graph must be a networkx graph with nodes, not {graph!r}")
    ring = positions is None and len(graph) <= 24 and not nx.is_tree(nx.Graph(graph))
    positions = _layout(graph, ring) if positions is None else positions
    if unplaced := [v for v in graph if v not in positions]:
        raise ValueError(f"positions has no point for {listing(map(repr, unplaced))}: add them")
    for name, nodes in (("hidden", hidden), ("marked", marked)):
        if unknown := [v for v in nodes if v not in graph]:
            raise ValueError(f"{name} holds {listing(map(repr, unknown))}, which graph lacks")
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=_figure_size(graph), layout="constrained")[1]
    size = node_size or (28 if len(graph) <= 30 else 20)
    font = min(FONT_SIZE, 0.48 * size)
    text: dict[str, Any] = {
        "ha": "center",
        "va": "center",
        "parse_math": tex,
        "usetex": False,
        "color": "black",
    }
    outlines = {}
    for v in graph:
        label = str((labels or {}).get(v, FOLDED.fill(str(v))))
        face = colours.orange if v in marked else "white" if v in hidden else OBSERVED
        x, y = positions[v]
        rim: dict[str, Any] = {
            "lw": 2 if v in marked else 1,
            "ls": "--" if v in hidden else "-",
        }
        if (tex and "$" in label) or 0.55 * font * len(label) <= size - 3:
            ax.scatter(x, y, size**2, fc=face, ec=INK, zorder=2, clip_on=False, **rim)
            ax.text(x, y, label, size=font, **text)
        else:
            box = {"boxstyle": "round,pad=0.4", "fc": face, "ec": INK, **rim}
            outlines[v] = ax.text(x, y, label, size=font, bbox=box, **text).get_bbox_patch()
    for u, v in {frozenset(edge): edge for edge in graph.edges()}.values():  # each pair once
        colour = _of_edge(edge_colours, u, v)
        bend = _bend(positions[u], positions[v], len(graph)) if ring else 0
        arrow = FancyArrowPatch(
            tuple(positions[u]),
            tuple(positions[v]),
            arrowstyle="-|>" if graph.is_directed() and not graph.has_edge(v, u) else "-",
            connectionstyle=f"arc3,rad={bend}",
            patchA=outlines.get(u),
            patchB=outlines.get(v),
            shrinkA=0 if u in outlines else size / 2,
            shrinkB=0 if v in outlines else size / 2,
            mutation_scale=min(14, 0.7 * size),
            color=colour or INK,
            lw=2.2 if colour else 1.1,
            # A box learns its size when its text is drawn, so its arrows must come later.
            zorder=4 if u in outlines or v in outlines else 1,
        )
        ax.add_artist(arrow).set_in_layout(False)
        if (note := _of_edge(edge_labels, u, v)) is not None:
            x, y = np.mean([positions[u], positions[v]], axis=0)
            backing = {"fc": "white", "ec": "none", "pad": 1}
            ax.text(x, y, note, size=0.9 * font, bbox=backing, zorder=5, **text)
    points = np.array([positions[v] for v in graph], dtype=float)
    ax.update_datalim(points)
    ax.margins(0.15)
    ax.set_axis_off()
    return ax


def graph_png(graph: nx.Graph, title: str) -> bytes | None:
    """A picture of ``graph`` that leaves no open figure, or None if the font lacks a letter."""
    figure = Figure(figsize=_figure_size(graph), layout="constrained")
    ax = draw_graph(graph, ax=figure.subplots())
    ax.set_title(title, size=9, wrap=True, parse_math=False)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph .* missing", UserWarning)
        try:
            figure.savefig(buffer, format="png", dpi=100)
        except UserWarning:
            return None
    return buffer.getvalue()


def _figure_size(graph: nx.Graph) -> tuple[float, float]:
    width = min(12, 2 + 1.3 * math.sqrt(len(graph)))
    longest = max(len(str(v)) for v in graph)
    return width + min(3, 0.15 * longest), 0.85 * width


def _bend(start: Any, end: Any, nodes: int) -> float:
    """How far to bow a short chord of the ring inwards, clear of the nodes that it skips."""
    turn = float(np.angle(complex(*end) / complex(*start)))
    return -math.copysign(0.3, turn) if 3 * math.pi / nodes < abs(turn) < 1.2 else 0.0


def _layout(graph: nx.Graph, ring: bool) -> dict[Hashable, Any]:
    """A ring for a small graph, so that no edge hides behind a node; otherwise by distance."""
    plain = nx.Graph(graph)
    if ring or not 2 < len(graph) <= 300:
        return nx.circular_layout(list(nx.dfs_preorder_nodes(plain)))
    steps = dict(nx.all_pairs_shortest_path_length(plain))
    far = 1 + max(max(row.values()) for row in steps.values()) ** 0.7
    distances = {
        u: {v: steps[u][v] ** 0.7 if v in steps[u] else far for v in graph} for u in graph
    }
    return nx.kamada_kawai_layout(graph, dist=distances)


def _of_edge(values: Mapping[Any, str] | None, u: Hashable, v: Hashable) -> str | None:
    return None if values is None else values.get((u, v), values.get((v, u)))
