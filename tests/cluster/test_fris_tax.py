import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import daskweak
from benchmarks.taxonomy_loops import fris, fris_cluster
from daskweak._algorithms.distances import Metric
from daskweak._algorithms.taxonomy.fris_cluster import grow, prune
from daskweak._algorithms.taxonomy.stolps import Pool
from daskweak._engine import Sample
from daskweak.cluster import FrisTax


@pytest.mark.parametrize(("ours", "scipys"), [("euclidean",) * 2, ("manhattan", "cityblock")])
def test_the_first_stage_equals_a_loop_over_the_full_matrix(ours, scipys):
    X, _ = make_blobs(300, 3, centers=5, cluster_std=2, random_state=0)
    pool = Pool.of(Metric(ours), Sample(np.arange(300), X, None, np.ones(300)), 300)
    grown, expected = grow(pool, 12, 4.0), fris_cluster(cdist(X, X, scipys), 12, 4.0)
    for found, (stolps, quality) in zip(grown[1:], expected, strict=True):
        assert pool.data.numbers[found.stolps].tolist() == stolps
        assert found.quality == pytest.approx(quality)
    gains = [new.quality - old.quality for new, old in zip(prune(pool, grown), grown, strict=True)]
    assert min(gains) == 0 < max(gains)


@pytest.mark.usefixtures("small_blocks")
def test_prototypes_are_rows_and_the_quality_is_that_of_all_rows():
    X, y = make_blobs(2000, 3, centers=4, random_state=2)
    model = FrisTax(max_samples=300, random_state=0).fit(da.from_array(X, (700, -1)))
    assert_array_equal(model.prototypes_, X[model.prototype_indices_])
    assert adjusted_rand_score(y, model.labels_.compute()) > 0.95
    expected = fris(*np.sort(cdist(X, model.prototypes_))[:, :2].T)
    assert_allclose(model.similarity(X), expected, atol=1e-12)
    assert model.quality_ == pytest.approx(expected.mean())


@pytest.mark.parametrize("name", ["fcps_hepta", "sipu_r15", "sipu_unbalance"])
@pytest.mark.parametrize("given", [True, False], ids=["given", "found"])
def test_public_sets(dataset, name, given):
    X, y = dataset(name)["X"], dataset(name)["y"]
    model = FrisTax(y.max() + 1 if given else "auto", random_state=0).fit(X)
    assert model.n_clusters_ == y.max() + 1
    assert adjusted_rand_score(y, model.labels_) >= 0.95


@pytest.mark.parametrize("name", ["fcps_lsun", "fcps_chainlink", "sipu_aggregation"])
def test_public_shapes(dataset, name):
    X, y = dataset(name)["X"], dataset(name)["y"]
    assert adjusted_rand_score(y, FrisTax(y.max() + 1).fit_predict(X)) >= 0.95


def test_joining_follows_bent_shapes():
    X, y = make_moons(1500, noise=0.05, random_state=1)
    model, apart = FrisTax(2).fit(X), FrisTax(2, join=False).fit(X)
    assert (
        adjusted_rand_score(y, apart.labels_) < 0.5 < 0.95 < adjusted_rand_score(y, model.labels_)
    )
    assert len(model.prototypes_) > len(apart.prototypes_) == 2
    assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)


@pytest.mark.parametrize("shape", [(1000, 2), (200, 3), (500, 20)])
def test_one_gaussian_is_one_cluster(shape):
    model = FrisTax().fit(np.random.default_rng(5).normal(size=shape))
    assert (model.n_clusters_, model.quality_) == (1, 0)


def test_one_wild_row_changes_nothing():
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) // 100
    X[100:] += 9
    X[0] = 1e30
    assert adjusted_rand_score(y[1:], FrisTax(2).fit_predict(X)[1:]) == 1


def test_small_clusters_beside_a_large_one():
    X, y = make_blobs([30_000, 1000, 60], 5, shuffle=False, random_state=1)
    labels = FrisTax(3, max_samples=1500, random_state=0).fit_predict(X)
    assert len(set(zip(y, labels, strict=True))) == len(set(labels)) == 3


def test_text_columns_and_their_prototypes_survive_saving(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    codes = np.where(rng.random((300, 8)) < 0.1, rng.integers(3, size=(300, 8)), y[:, None])
    frame = pd.DataFrame(np.array(["a", "b", "c"])[codes]).add_prefix("q")
    daskweak.save(FrisTax(metric="hamming").fit(frame), tmp_path / "model")
    model = daskweak.load(tmp_path / "model")
    assert sorted(model.prototypes_.tolist()) == [[letter] * 8 for letter in "abc"]
    assert adjusted_rand_score(y, model.predict(frame)) > 0.97


def test_rows_that_the_metric_cannot_tell_apart_are_one():
    X = np.tile([[1.0, 0], [0, 1]], (20, 1)) * np.arange(1, 41)[:, None]
    with pytest.warns(ConvergenceWarning, match="Only 2 of the 3"):
        assert FrisTax(3, metric="cosine").fit(X).n_clusters_ == 2


def test_says_when_there_may_be_more_clusters():
    X, _ = make_blobs(300, 10, centers=10, random_state=0)
    with pytest.warns(UserWarning, match="Raise max_prototypes"):
        FrisTax(max_prototypes=6).fit(X)


@pytest.mark.parametrize("unit", [1, 3])
def test_rounding_makes_no_clusters(unit):
    X, y = make_blobs(900, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    assert adjusted_rand_score(y, FrisTax().fit_predict(np.round(X / unit))) == 1


@pytest.mark.parametrize("copies", [2, 10])
def test_repeating_every_row_changes_nothing(copies):
    X, _ = make_blobs(90, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    model = FrisTax().fit(np.repeat(X, copies, axis=0))
    assert model.n_clusters_ == 3
    assert_allclose(model.qualities_, FrisTax().fit(X).qualities_)


@pytest.mark.parametrize("k", [2, 5, 30])
def test_a_few_repeated_patterns_are_a_cluster_each(k):
    patterns = np.random.default_rng(0).integers(8, size=(k, 8))
    assert FrisTax(metric="hamming").fit(np.repeat(patterns, 20, axis=0)).n_clusters_ == k
