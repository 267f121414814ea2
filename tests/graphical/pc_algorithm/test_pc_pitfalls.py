"""What goes wrong for users of PC programs, one pitfall to a test."""

import io
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.chance import best_of_three
from tests.graphical.samples import exact_sample
from zlearn import graphical
from zlearn.graphical.pc_algorithm._orientation import Pattern


def weighted(arcs, weight=0.8):
    dag = nx.DiGraph()
    dag.add_edges_from(arcs, weight=weight)
    return dag


CHAIN = weighted([("rain", "wet"), ("wet", "slip")])
DATA = exact_sample(CHAIN, 1000)
EDGES = [("rain", "wet"), ("wet", "slip")]


def noise(n, p, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, p))).add_prefix("x")


def test_multiples_and_sums_of_columns_are_named():
    with pytest.raises(ValueError, match="collinear columns 'rain', 'inches': drop 1"):
        graphical.pc(DATA.assign(inches=3 - DATA.rain / 25.4))
    data = noise(200, 12)
    with pytest.raises(
        ValueError, match="columns 'x0', 'x1', 'x2', 'x3', 'x4', 'total': drop 1"
    ):
        graphical.pc(data.assign(total=data.iloc[:, :5].sum(axis=1)).astype("float32"))


def test_collinear_columns_are_named_even_with_more_columns_than_rows():
    data = noise(60, 100)
    assert list(graphical.pc(data).graph) == list(data)
    with pytest.raises(ValueError, match="columns 'x7', 'copy':"):
        graphical.pc(data.assign(copy=data.x7))
    with pytest.raises(ValueError, match="columns 'x1', 'x2', 'sum':"):
        graphical.pc(data.assign(sum=data.x1 + data.x2))


@pytest.mark.parametrize(
    "stored",
    [
        lambda data: data.round(4),
        lambda data: data.round(1),
        lambda data: (100 * data).round().astype(int),
        lambda data: data.astype("float16"),
        lambda data: (data + 1e4).astype("float32"),
        lambda data: data + 1e12,
    ],
)
def test_a_copy_in_other_units_is_named_however_it_was_rounded(stored):
    for data in (noise(1000, 6), noise(40, 60)):
        graphical.pc(stored(data))
        with pytest.raises(ValueError, match="columns 'x3', 'fahrenheit': drop 1"):
            graphical.pc(stored(data.assign(fahrenheit=32 + 1.8 * data.x3)))


@best_of_three
def test_a_rounded_total_is_named_but_a_measured_one_is_kept():
    data = noise(500, 8)
    total = data.x0 + data.x1 + data.x2
    with pytest.raises(ValueError, match="columns 'x0', 'x1', 'x2', 'total': .*up to rounding"):
        graphical.pc(data.assign(total=total).round(2))
    measured = data.assign(total=total + 0.02 * noise(500, 1, seed=1).x0).round(2)
    assert {("x0", "total"), ("x1", "total")} <= set(graphical.pc(measured, 1e-4).arrows)


def test_two_flags_that_seldom_differ_are_not_taken_for_copies():
    flags = np.arange(10_000)[:, None] < [5000, 5001]
    assert graphical.pc(flags).undirected == [(0, 1)]


def test_a_nearly_singular_matrix_names_its_columns():
    jitter = noise(1000, 1, seed=1).x0
    with pytest.warns(UserWarning, match=r"\('gauge', 'slip'\) are almost copies"):
        close = graphical.pc(DATA.assign(gauge=DATA.slip + 1e-4 * jitter), 1e-5)
    assert close.graph.has_edge("gauge", "slip") and close.graph.has_edge("rain", "wet")
    with pytest.raises(ValueError, match="columns 'slip', 'gauge':"):
        graphical.pc(DATA.assign(gauge=DATA.slip + 1e-7 * jitter))


@pytest.mark.parametrize("stuck", [0.0, 0.1, -1e300, np.resize([0.3, 0.1 + 0.2], 1000)])
def test_a_constant_column_is_isolated_and_reported(stuck):
    with pytest.warns(UserWarning, match="constant column.* 'stuck'"):
        result = graphical.pc(DATA.assign(stuck=stuck), forbidden=[("stuck", "wet")])
    assert result.constant == ("stuck",) and result.graph.degree["stuck"] == 0
    assert result.undirected == EDGES
    assert result.separating_sets["stuck", "wet"] == set()
    assert len(result.separating_sets) == len(list(result.separating_sets)) == 4


def test_all_columns_may_be_constant():
    with pytest.warns(UserWarning, match="constant"):
        assert list(graphical.pc(np.ones((9, 2))).graph.degree) == [(0, 0), (1, 0)]


def test_missing_values_are_counted_and_empty_rows_ignored():
    with pytest.raises(ValueError, match=r"missing values in column\(s\) 'wet' \(3 of 1000\)"):
        graphical.pc(DATA.assign(wet=DATA.wet.where(DATA.index > 2)))
    result = graphical.pc(pd.read_csv(io.StringIO(DATA.to_csv(index=False) + ",,\n,,\n")))
    assert (result.n, result.undirected) == (1000, EDGES)


def test_swapping_columns_moves_no_arrow_where_colliders_conflict():
    dag = weighted([("a", "b"), ("h", "b"), ("h", "c"), ("d", "c")])
    dag.edges["a", "b"]["weight"] = 0.5  # so that one collider has more evidence
    data = exact_sample(dag, 2000).drop(columns="h").to_numpy()
    result, swapped = graphical.pc(data), graphical.pc(data[:, ::-1])
    assert [conflict.kind for conflict in result.conflicts] == ["overruled"]
    assert {(3 - u, 3 - v) for u, v in swapped.graph.edges} == set(result.graph.edges)


def test_neighbours_are_frozen_within_a_depth():
    # In a small sample many edges are borderline, so any leak of order shows.
    data = graphical.sample_gaussian(graphical.random_dag(30, 4, rng=1), 50, rng=1).to_numpy()
    expected = nx.to_numpy_array(graphical.pc(data, 0.1).graph)
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(30)
        shuffled = nx.to_numpy_array(graphical.pc(data[:, order], 0.1).graph)
        np.testing.assert_array_equal(shuffled, expected[np.ix_(order, order)])


def test_equally_supported_colliders_are_listed_and_left_undirected():
    dag = weighted([("a", "b"), ("h", "b"), ("h", "c"), ("d", "c")])
    result = graphical.pc_oracle(dag, hidden="h")
    assert result.conflicts == (graphical.Conflict("opposed", ("b", "c")),)
    assert result.undirected == [("b", "c")]
    assert not result.is_cpdag and "not a CPDAG" in repr(result)


def test_colliders_that_close_a_cycle_are_listed_and_left_undirected():
    pattern = Pattern(nx.Graph(["ab", "bc", "ca", "xb", "yc", "za"]).adj)
    pattern.orient([], [["abx"], ["bcy"], ["caz"]])
    assert {"".join(arc) for arc in pattern.arcs()} == {
        "ab",
        "ba",
        "bc",
        "cb",
        "ca",
        "ac",
        "xb",
        "yc",
        "za",
    }
    assert sorted(pattern.conflicts) == [("cycle", tuple(arc)) for arc in ("ab", "bc", "ca")]


def test_a_required_arrow_survives_whatever_the_data_say():
    assert ("slip", "rain") in graphical.pc(DATA, required=[("slip", "rain")]).arrows
    result = graphical.pc_oracle(weighted(["ac", "bc"]), required=[("c", "a")])
    assert ("c", "a") in result.arrows
    assert result.conflicts == (graphical.Conflict("overruled", ("a", "c", "b")),)


def test_forbidding_an_edge_invents_no_collider():
    assert graphical.pc_oracle(CHAIN, forbidden=[("rain", "slip")]).undirected == EDGES
    result = graphical.pc_oracle(weighted(["ab", "bc", "ac"]), forbidden=[("a", "c")])
    assert (result.arrows, result.ambiguous) == ([], (("a", "b", "c"),))
    assert ("a", "c") not in result.separating_sets


def test_names_survive():
    result = graphical.pc(DATA)
    assert dict(result.separating_sets) == {("rain", "slip"): {"wet"}}
    assert result.separating_sets["slip", "rain"] == {"wet"}
    with pytest.raises(KeyError, match="separates 'rain' from 'wet'"):
        result.separating_sets["rain", "wet"]


def test_every_column_is_a_node_in_its_place():
    data = noise(500, 50).iloc[:, ::-1]
    graph = graphical.pc(data, 1e-9).graph
    assert list(graph) == list(data) and not graph.edges


def test_an_undirected_answer_is_explained_and_scored_as_right():
    result = graphical.pc(DATA)
    assert "either way fits" in repr(result)
    assert result.compare(CHAIN).distance == 0


@best_of_three
def test_a_dense_graph_is_refused_with_a_way_forward():
    rng = np.random.default_rng(0)
    star = rng.normal(size=(3000, 1)) + (np.arange(61) > 0) * rng.normal(size=(3000, 61))
    with pytest.raises(ValueError, match=r"too dense.* are 0 \(60\).*max_depth"):
        graphical.pc(star)
    assert graphical.pc(star, max_depth=2).graph.to_undirected().degree[0] == 60


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: graphical.pc(DATA[:3]), "too few rows"),
        (lambda: graphical.pc(noise(4, 60)), "too few rows.*'x"),
        (lambda: graphical.pc({None: DATA.rain, 1: DATA.wet, "a": DATA.slip}), "name is None"),
        (lambda: graphical.pc(DATA, level=5), "level must lie"),
        (lambda: graphical.pc(DATA, max_depth=-1), "max_depth"),
        (lambda: graphical.pc(noise(50, 6).cov()), "pc_covariance"),
        (lambda: graphical.pc(np.eye(5, 20_001)), "limit is 20000"),
        (lambda: graphical.pc(DATA, required=[("rain", "snow")]), "required holds 'snow'"),
        (lambda: graphical.pc(DATA, required=("rain", "wet")), "required must list pairs"),
        (lambda: graphical.pc(DATA, required=[*EDGES, ("slip", "rain")]), "cycle"),
        (lambda: graphical.pc(DATA, required=EDGES, forbidden=[("wet", "rain")]), "both"),
        (lambda: graphical.pc(DATA.assign(c=1), required=[("c", "wet")]), "constant"),
        (lambda: graphical.pc_covariance(DATA, 1000), "square"),
        (lambda: graphical.pc_covariance([[1, 0.5], [0.2, 1]], 9), "not symmetric"),
        (lambda: graphical.pc_covariance([[1, 2], [2, 1]], 9), "above 1"),
        (lambda: graphical.pc_covariance(1.9 * np.eye(3) - 0.9, 9), "not positive definite"),
        (lambda: graphical.pc_tolerance(np.eye(19), 0.1), "at most 18"),
        (lambda: graphical.pc_tolerance(np.eye(3), 0), "t must lie"),
        (lambda: graphical.pc_oracle(nx.Graph(EDGES)), "DiGraph"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.filterwarnings("error")
def test_any_name_is_shown_legibly():
    def named(name):
        return graphical.pc(DATA.rename(columns={"wet": name}))

    for name in ("How wet was the pavement? " * 12, r"$\frac{$ <b>"):
        assert named(name)._repr_png_().startswith(b"\x89PNG")
    unprintable = named("\u0378")  # no font has it, so a notebook must show the text
    assert unprintable._repr_png_() is None and "\u0378" in repr(unprintable)


def test_a_result_draws_itself_and_prints_without_matplotlib():
    assert graphical.pc(DATA)._repr_png_().startswith(b"\x89PNG")
    script = (
        "import sys; sys.modules['matplotlib'] = None; from zlearn import graphical;"
        "result = graphical.pc_covariance([[1, 0.5], [0.5, 1]], 100);"
        "assert result._repr_png_() is None and '0 \\u2013 1' in repr(result)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize("copies, culprits", [(1, "'x0', 'sum'|'sum', 'x0'"), (2, "'x1'")])
def test_a_relation_that_only_the_search_meets_is_named(copies, culprits):
    """With more columns than rows, no factorisation of the whole matrix can find it."""
    data = noise(200, 250)
    data["sum"] = data.iloc[:, :copies].sum(axis=1)
    with pytest.raises(ValueError, match=f"collinear columns .*({culprits}).*drop 1"):
        graphical.pc_covariance(data.cov(), 200)
