import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import hamming_loss

from daskweak._engine import sampling
from daskweak.multilabel import MLkNN


def by_definition(X, Y, new, k, s, metric):
    distances = cdist(X, X, metric) + np.diag(np.full(len(X), np.inf))
    own = Y[np.argsort(distances, kind="stable")[:, :k]].sum(axis=1)
    counts = Y[np.argsort(cdist(new, X, metric), kind="stable")[:, :k]].sum(axis=1)
    result = np.empty(counts.shape)
    for label, y in enumerate(Y.T):
        prior = (s + y.sum()) / (2 * s + len(y))
        c0, c1 = (np.bincount(own[y == side, label], minlength=k + 1) for side in (0, 1))
        p0, p1 = ((s + c[counts[:, label]]) / (s * (k + 1) + c.sum()) for c in (c0, c1))
        result[:, label] = prior * p1 / (prior * p1 + (1 - prior) * p0)
    return result


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [lambda X: da.from_array(X, (70, -1)), sparse.csr_array])
def test_equals_the_definition(tagged, metric, container):
    X, Y = tagged[0] - 50, tagged[1]
    model = MLkNN(7, smoothing=0.5, metric=metric, standardize=False)
    found = model.fit(container(X[:400]), Y[:400]).predict_proba(X[400:])
    assert_allclose(found, by_definition(X[:400], Y[:400], X[400:], 7, 0.5, metric))


def test_a_row_is_left_out_by_its_number_and_not_by_its_distance(tagged):
    X, Y = np.repeat(tagged[0][:100], 3, axis=0), tagged[1][:300]
    found = MLkNN(4).fit(X, Y).predict_proba(tagged[0][300:])
    scaled = (each / X.std(axis=0) for each in (X, tagged[0][300:]))
    assert_allclose(found, by_definition(next(scaled), Y, next(scaled), 4, 1, "euclidean"))


def test_an_approximate_search_is_about_as_accurate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    Y = np.column_stack([X[:, 0] * X[:, 1] > 0, np.hypot(X[:, 2], X[:, 3]) < 1])
    exact, rough = (MLkNN(recall=r, random_state=0).fit(X[500:], Y[500:]) for r in (1, 0.9))
    assert not np.array_equal(exact.posteriors_, rough.posteriors_)
    best, found = (hamming_loss(Y[:500], model.predict(X[:500])) for model in (exact, rough))
    assert found < best + 0.02 < 0.14


def test_leaving_rows_out_is_asked_for_or_warned_of(tagged, monkeypatch):
    X, Y = tagged
    asked = MLkNN(max_samples=128, random_state=0).fit(X, Y)
    monkeypatch.setattr(sampling, "_SAMPLE_BYTES", 128 * 6 * 8)
    with pytest.warns(UserWarning, match="128 of the 500 rows"):
        model = MLkNN(random_state=0).fit(X, Y)
    assert model.n_samples_fit_ == 128
    assert_array_equal(model.predict(X), asked.predict(X))


def test_yeast(dataset):
    data = dataset("multilabel_yeast")
    X, Y, test = data["X"], data["y"], data["is_test"]
    assert hamming_loss(Y[test], MLkNN().fit(X[~test], Y[~test]).predict(X[test])) <= 0.205
