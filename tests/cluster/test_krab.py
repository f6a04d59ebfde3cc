import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import daskweak
from benchmarks.tree_loops import PlainKrab
from daskweak.cluster import Krab


@pytest.mark.parametrize("k", [2, 3, 4, 6])
@pytest.mark.parametrize("seed", range(2))
def test_equals_the_best_of_all_cuts(k, seed):
    X = np.random.default_rng(seed).normal(size=(12, 2))
    model, expected = Krab(k).fit(X), PlainKrab(k, 11).fit(X)
    assert model.quality_ == pytest.approx(expected.quality_)
    assert adjusted_rand_score(model.labels_, expected.labels_) == 1


def test_the_search_on_many_rows_reaches_the_plain_one():
    X, _ = make_blobs(1500, 2, centers=10 * np.eye(4, 2) - 9 * np.eye(4, 2, -2), random_state=0)
    assert adjusted_rand_score(Krab(4).fit_predict(X), PlainKrab(4, 8).fit(X).labels_) == 1


def test_a_strays_edge_counts_as_its_cap():
    X = np.r_[0:30, 40:70, 1000.0][:, None]
    p = np.log([1] * 58 + [11, 4]).std() / 0.6
    h, within = 4 * 30 * 31 / 61**2, (1 + (29 + 4**p) / 30) / 2
    assert Krab(2).fit(X).quality_ == pytest.approx(np.log(11 * 11 * h**p / within))


@pytest.mark.parametrize("n_landmarks", ["auto", 600])
def test_stray_rows_get_no_cluster(n_landmarks):
    X, y = make_moons(2000, noise=0.04, random_state=0)
    strays = [[4, 4], [-4, 3], [0, -4], [5, -2]]
    labels = Krab(n_landmarks=n_landmarks, random_state=0).fit_predict(np.vstack([X, strays]))
    assert adjusted_rand_score(y, labels[:2000]) > 0.99


@pytest.mark.parametrize("far", [100, 1e6])
@pytest.mark.parametrize("d", [3, 40])
def test_no_distance_buys_strays_a_cluster(d, far):
    rng, y = np.random.default_rng(0), np.arange(450) % 3
    X = rng.normal(size=(450, d)) + 12 * np.eye(d)[y]
    labels = Krab(3).fit_predict(np.vstack([X, far * rng.normal(size=(3, d))]))
    assert adjusted_rand_score(y, labels[:450]) == 1


def test_a_stray_between_clusters_gets_none():
    y = np.arange(450) % 3
    X = np.random.default_rng(0).normal(size=(450, 2)) + np.array([[0, 0], [12, 0], [0, 900]])[y]
    assert adjusted_rand_score(y, Krab(3).fit_predict(np.vstack([X, [0, 400]]))[:450]) == 1


def test_a_small_far_group_comes_before_halving_a_cluster():
    y = np.repeat([0, 1, 2], [150, 150, 5])
    X = np.random.default_rng(0).normal(size=(305, 3)) + 30 * np.eye(3)[y]
    assert adjusted_rand_score(y, Krab(3).fit_predict(X)) == 1


@pytest.mark.parametrize("d", [3, 8, 40])
def test_a_clear_gap_outweighs_evenness(d):
    y = np.repeat([0, 1, 2], [2000, 300, 30])
    X = np.random.default_rng(1).normal(size=(len(y), d)) + 12 * np.eye(d)[y]
    assert adjusted_rand_score(y, Krab(3).fit_predict(X)) == 1


def test_copies_count_as_one_point():
    X, _ = make_moons(200, noise=0.1, random_state=0)
    once, thrice = Krab(3).fit(X), Krab(3).fit(np.tile(X, (3, 1)))
    assert_array_equal(thrice.labels_, np.tile(once.labels_, 3))
    assert thrice.quality_ == pytest.approx(once.quality_)
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        assert Krab(3).fit_predict(X[[0, 1, 0, 1]]).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("n_landmarks", ["auto", 100])
def test_text_columns_through_save_and_load(n_landmarks, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    codes = np.where(rng.random((300, 12)) < 0.1, rng.integers(5, size=(300, 12)), y[:, None])
    table = pd.DataFrame(np.array(list("vwxyz"))[codes], columns=list("abcdefghijkl"))
    model = Krab(3, metric="hamming", n_landmarks=n_landmarks, random_state=0)
    assert adjusted_rand_score(y, model.fit(dd.from_pandas(table, 3)).labels_.compute()) == 1
    daskweak.save(model, tmp_path / "model")
    predicted = daskweak.load(tmp_path / "model").predict(table.assign(a="unseen"))
    assert_array_equal(predicted, model.labels_)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        *((name, 0.99) for name in ("sipu_spiral", "fcps_chainlink", "fcps_lsun", "fcps_hepta")),
        ("sipu_unbalance", 0.99),
        ("sipu_s1", 0.95),
    ],
)
def test_public_data(dataset, name, least):
    data = dataset(name)
    assert adjusted_rand_score(data["y"], Krab(data["y"].max() + 1).fit_predict(data["X"])) >= least
