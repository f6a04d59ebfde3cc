import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import metrics as reference
from sklearn.datasets import make_blobs

from daskweak._algorithms import silhouettes
from daskweak.metrics import silhouette_score

X, Y = make_blobs([500, 180, 18, 1, 1], 4, cluster_std=3, random_state=0)
W = np.array([1, 0, 2, 0.5])


def expected(distances, labels):
    np.fill_diagonal(distances, 0)
    return pytest.approx(reference.silhouette_score(distances, labels, metric="precomputed"))


@pytest.mark.parametrize(
    ("params", "distances"),
    [
        ({}, cdist(X, X)),
        ({"metric": "cosine"}, cdist(X, X, "cosine")),
        ({"metric": "seuclidean"}, cdist(X, X, "seuclidean")),
        ({"metric": "manhattan", "w": W}, cdist(X, X, "cityblock", w=W)),
        ({"metric": "potential", "gamma": 0.1}, np.sqrt(2 - 2 * np.exp(-0.1 * cdist(X, X) ** 2))),
    ],
)
def test_equals_scikit_learn(params, distances):
    assert silhouette_score(X, Y, **params) == expected(distances, Y)


def test_text_columns_and_text_labels():
    codes = (X // 5).astype(int)
    found = silhouette_score(pd.DataFrame(codes).astype(str), Y.astype(str), metric="hamming")
    assert found == expected(cdist(codes, codes, "hamming"), Y)


def test_chunks_sorted_rows_and_a_cluster(cluster, small_blocks):
    order = np.argsort(Y)
    lazy = da.from_array(X[order], ((1, 0, 399, 300), 3)), da.from_array(Y[order], 250)
    assert silhouette_score(*lazy) == expected(cdist(X, X), Y)


def test_many_clusters_take_several_passes(monkeypatch):
    monkeypatch.setattr(silhouettes, "_MOST_SUMS", 50_000)
    labels = np.random.default_rng(0).integers(300, size=len(X))
    assert silhouette_score(X, labels) == expected(cdist(X, X), labels)


def test_copies_and_float32_far_from_the_origin():
    far = (X.round() // 6 + 1e6).astype(np.float32)
    assert silhouette_score(far, Y) == expected(cdist(far, far), Y)
    assert silhouette_score(np.ones((6, 2)), [0, 0, 0, 1, 1, 1]) == 0


def test_a_sample_is_measured_against_all_rows():
    each = reference.silhouette_samples(X, Y)
    assert np.isclose(each, silhouette_score(X, Y, sample_size=1), rtol=1e-9).any()
    estimates = [silhouette_score(X, Y, sample_size=100, random_state=seed) for seed in range(30)]
    assert 0 < np.std(estimates) < 1.3 * each.std() / np.sqrt(100)
    assert np.mean(estimates) == pytest.approx(each.mean(), abs=3 * each.std() / np.sqrt(3000))


def test_the_default_estimates_on_many_rows(monkeypatch):
    monkeypatch.setattr("daskweak.metrics._silhouette._AFFORDABLE_PAIRS", 1000)
    many, labels = make_blobs(4000, random_state=0)
    found, exact = silhouette_score(many, labels), silhouette_score(many, labels, sample_size=None)
    assert exact == pytest.approx(reference.silhouette_score(many, labels))
    assert 0 < abs(found - exact) < 0.01
    assert silhouette_score(da.from_array(many, 900), labels) == pytest.approx(found)


@pytest.mark.parametrize(
    ("rows", "labels", "params", "message"),
    [
        (X, Y * 0, {}, "at least two"),
        (X, np.arange(len(X)), {}, "fewer than there are rows"),
        (X, Y[1:], {}, "inconsistent"),
        (X * np.nan, Y, {}, "NaN"),
        (csr_array(X), Y, {}, "sparse"),
        (X, Y, {"sample_size": 0}, "sample_size"),
        (X, Y, {"metric": "nearest"}, "metric"),
        (X, Y, {"gamma": 1}, "gamma"),
    ],
)
def test_bad_input(rows, labels, params, message):
    with pytest.raises(ValueError, match=message):
        silhouette_score(rows, labels, **params)
