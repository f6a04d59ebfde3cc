"""choose_k, coarsen and stability."""

from itertools import combinations
from typing import ClassVar

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster as reference
from sklearn.base import BaseEstimator
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

from daskweak.cluster import (
    AgglomerativeClustering,
    BoxTaxonomy,
    Forel,
    FrisTax,
    KMeans,
    Krab,
    SpectralClustering,
)
from daskweak.mixture import GaussianMixture
from daskweak.model_selection import choose_k, coarsen, stability

TRUTH = np.arange(300) % 5
X = np.array([[0, 0], [12, 0], [40, 0], [40, 14], [0, 50]])[TRUTH]
X = X + np.random.default_rng(0).normal(size=X.shape)
NOISE = np.random.default_rng(1).normal(size=(300, 2))
LAZY = da.from_array(X, ((100, 0, 1, 199), 1))
KMEANS = KMeans(5, random_state=0)


class Scripted(BaseEstimator):
    """Has the functional that it is told to."""

    def __init__(self, name, values, n_clusters=1):
        self.name, self.values, self.n_clusters = name, values, n_clusters

    def fit(self, X):
        setattr(self, self.name, self.values[self.n_clusters - 1])
        return self


@pytest.mark.parametrize("rows", [X, LAZY, X * 1e-9], ids=["numpy", "dask", "tiny"])
@pytest.mark.parametrize("model", [KMEANS, GaussianMixture(random_state=0)], ids=["inertia", "bic"])
def test_choose_k_finds_separated_blobs(model, rows):
    curve = choose_k(model, rows, range(1, 9))
    assert curve.best == 5
    assert str(curve).startswith("The best k is 5.")


@pytest.mark.parametrize("cls", [AgglomerativeClustering, BoxTaxonomy, Forel, FrisTax, Krab])
def test_choose_k_follows_each_methods_own_functional(cls):
    model = cls(random_state=0) if "random_state" in cls().get_params() else cls()
    assert choose_k(model, X, range(2, 8)).best == 5
    with pytest.warns(UserWarning, match="no clear k"):
        choose_k(model, NOISE, range(2, 8))


def test_the_curve_is_that_of_a_plain_loop():
    weights = np.linspace(1, 2, 300)
    curve = choose_k(KMEANS, X, [5, 2, 3, 4, 2], sample_weight=weights)
    fits = [reference.KMeans(k, n_init=10, random_state=0) for k in (2, 3, 4, 5)]
    assert_array_equal(curve.ks, [2, 3, 4, 5])
    assert_allclose(curve.scores, [fit.fit(X, sample_weight=weights).inertia_ for fit in fits])
    assert curve.best == 5


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (KMEANS, NOISE),
        (KMEANS, np.random.default_rng(0).random((400, 3))),
        (GaussianMixture(random_state=0), NOISE),
        (Scripted("cost_", [100, 50, 33, 25, 20, 24, 14, 12.5, 11, 10, 9]), X),
        (Scripted("cost_", [0] * 11), X),
        (Scripted("quality_", np.linspace(0.1, 0.5, 11)), X),
    ],
)
def test_choose_k_says_when_there_is_no_clear_k(model, rows):
    with pytest.warns(UserWarning, match="no clear k"):
        curve = choose_k(model, rows, range(1, 10))
    assert curve.best is None
    assert len(curve.scores) == 9
    assert "no clear k" in str(curve)


def test_a_cost_that_vanishes_is_a_step():
    assert choose_k(Scripted("cost_", [9, 5, 2, 0, 0, 0, 0]), X, range(1, 6)).best == 4


@pytest.mark.parametrize("linkage", ["single", "average", "complete"])
@pytest.mark.parametrize("seed", range(3))
def test_choose_k_tells_gaps_from_chance_in_merge_heights(linkage, seed):
    model = AgglomerativeClustering(linkage=linkage)
    noise = np.random.default_rng(seed).normal(size=(240, 3))
    corners = 12 * np.eye(4, 3)[np.arange(240) % 4]
    assert choose_k(model, noise + corners, range(1, 9)).best == 4
    with pytest.warns(UserWarning, match="no clear k"):
        assert choose_k(model, noise, range(1, 9)).best is None


@pytest.mark.filterwarnings("ignore:.*distinct")
@pytest.mark.parametrize("model", [KMEANS, AgglomerativeClustering(linkage="average")])
def test_choose_k_does_not_count_the_cells_of_rounded_data(model):
    rounded = np.round((NOISE + 12 * np.eye(3, 2)[np.arange(300) % 3]) / 4)
    assert 8 < len(np.unique(rounded, axis=0)) <= 20
    assert choose_k(model, rounded).best == 3


def test_a_quality_is_followed_to_its_last_great_drop():
    values = [np.nan, 6.0, 5.8, 5.7, 5.6, 2.0, 1.9, 1.7, 1.6]
    assert choose_k(Scripted("quality_", values), X, range(1, 8)).best == 5


@pytest.mark.parametrize("ks", [[], 5, [0, 1], [2.5], [301]])
def test_choose_k_refuses_impossible_numbers(ks):
    with pytest.raises(ValueError, match="ks must hold"):
        choose_k(KMEANS, X, ks)


@pytest.mark.parametrize(
    ("model", "message"), [(StandardScaler(), "has neither"), (SpectralClustering(), "'auto'")]
)
def test_choose_k_names_what_an_estimator_lacks(model, message):
    with pytest.raises(ValueError, match=message):
        choose_k(model, X, [2, 3])


def majority_error(y, labels):
    return 1 - pd.crosstab(labels, y).max(axis=1).sum() / len(y)


@pytest.mark.parametrize("tol", [0, 0.2, 0.45, 1])
def test_coarsen_gives_the_coarsest_of_all_partitions_that_will_do(tol):
    y = np.array(list("aabcc"))[TRUTH]
    partitions = (KMeans(k, random_state=0).fit_predict(X) for k in range(1, 9))
    expected = next(labels for labels in partitions if majority_error(y, labels) <= tol + 1e-12)
    assert_array_equal(coarsen(KMEANS, X, y, tol=tol), expected)


def test_coarsen_needs_only_a_few_classes_and_stays_lazy():
    y = da.from_array(np.where(np.arange(300) < 10, TRUTH, -1), 70)
    labels = coarsen(KMEANS, LAZY, y, tol=0)
    assert labels.chunks[0] == LAZY.chunks[0]
    assert adjusted_rand_score(TRUTH, labels.compute()) == 1


@pytest.mark.parametrize("model", [AgglomerativeClustering(), Forel(radius=2, random_state=0)])
@pytest.mark.parametrize("rows", [X, LAZY], ids=["numpy", "dask"])
def test_coarsen_joins_neighbours_of_one_class(model, rows):
    y = np.array([0, 0, 1, 1, 2])[TRUTH]
    assert adjusted_rand_score(y, np.asarray(coarsen(model, rows, y, tol=0))) == 1


class Runs(BaseEstimator):
    """A hierarchy whose clusters are runs of rows."""

    def __init__(self, n_clusters=2):
        self.n_clusters = n_clusters

    def fit(self, X):
        return self

    def cut(self, n_clusters):
        return np.arange(300) * n_clusters // 300


@pytest.mark.parametrize("k", [1, 32, 33, 77, 256])
def test_coarsen_takes_any_goal_to_the_exact_number(k):
    assert coarsen(Runs(), X, goal=lambda labels: k - 1 - labels.max(), tol=0).max() + 1 == k


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give one of the two"),
        ({"y": TRUTH, "goal": np.mean}, "Give one of the two"),
        ({"y": TRUTH[1:]}, "inconsistent numbers"),
        ({"y": TRUTH, "tol": -1}, "'tol' parameter"),
        ({"y": TRUTH, "max_clusters": 3}, "the least was 0.4"),
    ],
)
def test_coarsen_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        coarsen(KMEANS, X, **arguments)


class Recorded(BaseEstimator):
    """Labels at random, and remembers each fit's first column and labels."""

    fits: ClassVar = []

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X):
        numbers = np.asarray(X)[:, 0].astype(int)
        noise = np.random.default_rng(self.random_state).random(len(numbers)) < 0.2
        self.labels_ = (numbers + noise) % 3
        self.fits.append((numbers, self.labels_))
        return self


def test_stability_is_the_mean_of_scikit_learns_indices():
    Recorded.fits.clear()
    found = stability(Recorded(0), np.arange(500)[:, None], n_seeds=3, n_subsamples=4, fraction=0.6)
    whole, parts = [labels for _, labels in Recorded.fits[:3]], Recorded.fits[3:]
    over_seeds = [adjusted_rand_score(*pair) for pair in combinations(whole, 2)]
    over_parts = [adjusted_rand_score(whole[0][rows], labels) for rows, labels in parts]
    assert_allclose(found.seed_scores, over_seeds)
    assert_allclose(found.subsample_scores, over_parts)
    assert_allclose([found.seeds, found.subsamples], [np.mean(over_seeds), np.mean(over_parts)])
    assert_allclose([len(rows) for rows, _ in parts], 300, atol=40)
    assert len({rows.tobytes() for rows, _ in parts}) == 4


def test_real_clusters_are_stable_and_slices_of_noise_are_not():
    real, sliced = (stability(KMEANS, rows, n_seeds=4, n_subsamples=4) for rows in (X, NOISE))
    assert (real.seeds, real.subsamples) == (1, 1)
    assert sliced.subsamples < 0.8


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: da.from_array(X, ((100, 0, 1, 199), 1)),
        lambda X: (lazy := da.from_array(X, (70, 2)))[lazy[:, 0] < 99],
        lambda X: dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), 3),
        lambda X: pd.DataFrame(X, index=np.arange(300)[::-1]),
        sparse.coo_matrix,
        np.ndarray.tolist,
    ],
)
def test_stability_is_the_same_for_any_kind_of_input(convert):
    found, expected = (
        stability(KMEANS, rows, n_seeds=2, n_subsamples=2) for rows in (convert(NOISE), NOISE)
    )
    assert_allclose([found.seeds, found.subsamples], [expected.seeds, expected.subsamples])


def test_stability_runs_on_a_cluster(cluster):
    assert stability(KMEANS, LAZY, n_seeds=2, n_subsamples=1).subsamples == 1


def test_stability_warns_that_one_cluster_proves_nothing():
    with pytest.warns(UserWarning, match="single cluster"):
        stability(KMeans(1), X, n_seeds=2, n_subsamples=1)


def test_stability_refuses():
    with pytest.raises(ValueError, match="precomputed"):
        stability(SpectralClustering(affinity="precomputed"), np.ones((9, 9)))
    with pytest.raises(ValueError, match="'fraction' parameter"):
        stability(KMEANS, X, fraction=1)
