import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from benchmarks.taxonomy_loops import fris
from daskweak.metrics import fris_score, fris_similarity

X, y = make_blobs([300, 100, 5], 3, cluster_std=3, random_state=0)
METRICS = [("euclidean", "euclidean"), ("manhattan", "cityblock"), ("cosine", "cosine")]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("ours", "scipys"), METRICS)
def test_the_score_is_the_mean_fris_to_the_medoids(ours, scipys):
    D, members = cdist(X, X, scipys), [np.flatnonzero(y == c) for c in range(3)]
    to_medoids = D[:, [m[D[np.ix_(m, m)].sum(axis=1).argmin()] for m in members]]
    rivals = np.where(y[:, None] == range(3), np.inf, to_medoids).min(axis=1)
    expected = fris(to_medoids[range(len(X)), y], rivals).mean()
    assert fris_score(X, np.array(list("cab"))[y], metric=ours) == pytest.approx(expected)
    lazy = da.from_array(X, ((1, 0, 404), 2)), da.from_array(y, 77)
    assert fris_score(*lazy, metric=ours) == pytest.approx(expected)
    assert fris_score(X, y, metric=ours, max_samples=150) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("ours", "scipys"), METRICS)
def test_the_similarity_is_its_formula(ours, scipys):
    expected = fris(*(cdist(X, side, scipys).min(axis=1) for side in (X[:2], X[2:5])))
    found = fris_similarity(da.from_array(X, (100, -1)), X[:2], X[2:5], metric=ours)
    assert_allclose(found.compute(), expected, atol=1e-9)


def test_text_and_coinciding_rivals():
    frame = pd.DataFrame({"a": list("xxyy"), "b": list("pqqq")})
    assert fris_similarity(frame, frame[:1], frame[3:], metric="hamming").tolist() == [1, 0, -1, -1]
    assert fris_score(frame.iloc[[0, 0, 1, 2, 3]], [0, 0, 0, 1, 1], metric="hamming") == 0.8
    assert fris_score(np.ones((4, 2)), [0, 0, 1, 1]) == 0


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="at least two"):
        fris_score(X, np.zeros(len(X)))
    with pytest.raises(ValueError, match="different columns"):
        fris_similarity(X, X[:1, :2], X[1:2])
