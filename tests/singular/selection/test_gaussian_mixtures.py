import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_digits, load_iris
from sklearn.mixture import GaussianMixture

from tests.chance import best_of_three
from zlearn.singular import select_mixture

IRIS = load_iris(as_frame=True).data


def clusters(centres, n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(np.array(centres)[rng.integers(len(centres), size=n)])


@pytest.mark.parametrize("form", ["full", "tied", "diag"])
@best_of_three
def test_fits_are_the_maxima_that_scikit_learn_finds(form):
    data = clusters([[0, 0, 0], [5, 0, 0], [0, 5, 5]], 200) * [1, 1.5, 0.7]
    result = select_mixture(data, 3, covariance=form, rng=0)
    for k, row in result.table.iterrows():
        peer = GaussianMixture(k, covariance_type=form, reg_covar=0, tol=1e-9, max_iter=999)
        peer.set_params(n_init=3, random_state=0).fit(data)
        assert row["bic"] == pytest.approx(-result.fits[k].bic(data) / 2, abs=1e-7)
        assert row["bic"] >= -peer.bic(data) / 2 - 1e-3
    assert row["bic"] == pytest.approx(-peer.bic(data) / 2, abs=1e-3)
    assert result.table["bound"].tolist() == [False, True, True]


def test_a_fit_is_a_whole_estimator():
    result = pickle.loads(pickle.dumps(select_mixture(IRIS, 2, rng=0)))
    fitted = result.fits[2]
    assert fitted.converged_ and fitted.n_iter_ > 0 and fitted.covariance_type == "full"
    assert fitted.lower_bound_ == pytest.approx(fitted.score(IRIS))
    setosa = np.arange(150) < 50
    assert (result.predict(IRIS.iloc[:, ::-1]) == setosa).all()
    assert (result.predict_proba(IRIS.to_numpy())[:, 1].round() == setosa).all()
    means = fitted.means_.copy()
    assert fitted.set_params(warm_start=True).fit(IRIS).n_iter_ <= 2
    np.testing.assert_allclose(fitted.means_, means, atol=1e-3)


def test_units_and_column_order_change_nothing():
    scale = np.array([1e-9, 2.54, -1e7, 1.0])
    plain = select_mixture(IRIS, 5, rng=1).table
    changed = select_mixture((IRIS * scale + 100 * scale).iloc[:, [2, 0, 3, 1]], 5, rng=1).table
    shift = len(IRIS) * np.log(np.abs(scale)).sum()
    np.testing.assert_allclose(changed["sbic"] + shift, plain["sbic"], atol=1e-3)


@pytest.mark.parametrize(
    ("centres", "n"),
    [
        ([0], 200),
        ([0, 7, 1e4], 300),
        ([[0, 0], [6, 0], [0, 6]], 300),
        ([[8 * i, 8 * j] for i in range(3) for j in range(3)], 300),
        ([[0, 0], [8, 0], [1e4, 0]], 400),
        ([0, 6, 1e9], 300),
        ([[0] * 20, [10] * 20], 100),
        ([[0] * 6, [3] * 6], 400),
        ([[0, 0]] * 199 + [[9, 9]], 5000),
    ],
)
@best_of_three
def test_the_true_number_is_found(centres, n):
    result = select_mixture(clusters(centres, n), restarts=12, rng=0)
    assert result.best == len(np.unique(centres, axis=0))
    assert not result.table["lifted"].any()


@pytest.mark.parametrize(
    ("sizes", "width", "d"),
    [((100, 100, 100), 1e-2, 1), ((30, 30, 300), 1e-2, 2), ((200, 200, 60), 1e-4, 1)]
    + [((200, 200, 40), 1e-2, 2), ((100, 100, 100), 1e-5, 5)],
)
@best_of_three
def test_tight_clusters_beside_a_wide_one_are_neither_merged_nor_shatter_it(sizes, width, d):
    centres, widths = np.repeat([[0, 20 * width, 20], [width, width, 5]], sizes, axis=1)
    data = np.random.default_rng(0).normal(centres, widths, (d, sum(sizes))).T
    result = select_mixture(data, restarts=12, rng=0)
    assert sorted(np.bincount(result.predict(data))) == sorted(sizes)


@best_of_three
def test_parallel_needles_are_told_apart():
    assert (
        select_mixture(clusters([[0, 0], [0, 8]], 300) @ [[1e3, 1e3], [1, -1]], rng=0).best == 2
    )


@best_of_three
def test_rounding_and_repeated_rows_make_no_components():
    assert select_mixture(np.round(1.5 * clusters([0, 7], 1000)), rng=0).best == 2
    repeated = clusters([[0, 0]], 200)
    repeated[:8] = [1.0, -0.5]
    assert select_mixture(repeated, rng=0).best == 1


@pytest.mark.parametrize("d", [1, 3])
@best_of_three
def test_components_on_the_tied_values_of_scale_scores_are_refused(d):
    rng = np.random.default_rng(0)
    traits = rng.multivariate_normal(np.zeros(d), 0.4 + 0.6 * np.eye(d), 1500)
    items = np.digitize(
        traits[..., None] + 0.3 * rng.normal(size=(1500, d, 4)), [-1.3, -0.3, 1]
    )
    with pytest.raises(ValueError, match="too coarse.* tied values of column.s. . .at "):
        select_mixture(items.mean(axis=2), 6, restarts=6, rng=0)


def test_a_censored_column_is_refused_unless_it_is_meant():
    data = pd.DataFrame({"x": clusters([0], 200)})
    data["level"] = np.maximum(clusters([0], 200, seed=1), 0)
    with pytest.raises(ValueError, match="'level' .at 0.*as_is"):
        select_mixture(data, 3, restarts=6, rng=0)
    assert select_mixture(data, 3, restarts=6, as_is=["level"], rng=0).best > 1


@pytest.mark.parametrize("wild", [[99999], [99999999], [-1e15], [1e8, 1e8], [3.4e38, 0]])
@best_of_three
def test_a_wild_value_does_not_hide_the_clusters(wild):
    d = len(wild)
    result = select_mixture([*clusters([[0] * d, [6] * d], 400), wild], 4, rng=0)
    assert result.best == 3 and result.table.loc[3, "smallest"] == pytest.approx(1)
    found, true = result.fits[3].means_[:, 0], [0, 6, wild[0]]
    np.testing.assert_allclose(np.sort(found), np.sort(true), atol=0.3)


@best_of_three
def test_few_rows_for_many_correlated_columns_make_no_components():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(30, 20)) @ rng.normal(size=(20, 20))
    assert select_mixture(data, 2, rng=0).best == 1


def test_the_floor_is_positive_with_fewer_steps_than_columns():
    rng = np.random.default_rng(0)
    for _ in range(5):
        data = rng.normal(size=(24, 20)) @ rng.normal(size=(20, 20))
        maximum = -12 * np.linalg.slogdet(2 * np.pi * np.e * np.cov(data.T, ddof=0))[1]
        found = select_mixture(data, 1, covariance="tied", rng=0).table["log_likelihood"][1]
        assert -np.inf < found <= maximum + 1e-3


def test_too_many_components_stay_proper():
    data = clusters([0], 12)
    result = select_mixture(data, 8, rng=0)
    assert np.diff(result.table["log_likelihood"]).min() > -1e-7
    fit = result.fits[8]
    density = stats.norm(fit.means_.T, np.sqrt(fit.covariances_.ravel())).pdf(data[:, None])
    assert np.log(density @ fit.weights_).sum() == pytest.approx(result.table.iloc[-1, 0])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (IRIS.assign(level=0.1), "constant column.*'level'"),
        (IRIS.assign(mm=10 * IRIS.iloc[:, 0]), "collinear columns 'sepal length.*', 'mm':"),
        (IRIS[:4], "4 rows for 4 columns"),
        (pd.DataFrame({"x": [1, 2, np.nan, 4], "y": [1, 3, 2, 5]}), "missing.*'x'"),
        (load_digits().data, "constant column.* 0, 32, 39"),
        (IRIS.reset_index(), "'index'.*numbers the rows"),
        ([1, 2, 3, 4, 1e99], "too remote"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        select_mixture(data)


def test_single_precision_on_many_rows_keeps_the_likelihood_and_a_remote_row_apart():
    rng = np.random.default_rng(0)
    data = np.append(rng.normal(5 * rng.integers(2, size=6000)), 1e30)[:, None]
    result = select_mixture(data, 3, as_is=True, rng=rng)
    assert np.sort(result.fits[3].means_[:, 0])[:2] == pytest.approx([0, 5], abs=0.1)
    near = select_mixture(data[:-1], 2, rng=rng)
    total = near.fits[2].score_samples(data[:-1]).sum()
    assert near.table.log_likelihood[2] == pytest.approx(total, abs=2e-3)
