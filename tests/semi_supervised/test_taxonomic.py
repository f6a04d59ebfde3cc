import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

from benchmarks.data import few_labels
from benchmarks.tree_loops import PlainTaxonomic
from daskweak.semi_supervised import TaxonomicClassifier


@pytest.mark.parametrize("d", [1, 3, 20])
def test_equals_prims_algorithm_from_all_labels(d):
    rng = np.random.default_rng(d)
    X, new, y = (
        rng.normal(size=(700, d)),
        rng.normal(size=(50, d)),
        few_labels(np.arange(700) % 4, 5),
    )
    model, expected = TaxonomicClassifier().fit(X, y), PlainTaxonomic().fit(X, y).transduction_
    assert_array_equal(model.transduction_, expected)
    assert_array_equal(model.predict(new), expected[cdist(new, X).argmin(axis=1)])


@pytest.mark.parametrize("n_landmarks", ["auto", 500])
@pytest.mark.parametrize("metric", ["euclidean", "seuclidean", "manhattan"])
def test_one_label_each_finds_the_moons(n_landmarks, metric):
    X, y = make_moons(4000, noise=0.04, random_state=0)
    model = TaxonomicClassifier(metric=metric, n_landmarks=n_landmarks, random_state=0)
    model.fit(da.from_array(X, (1500, -1)), few_labels(y, 1))
    assert model.transduction_.chunks == ((1500, 1500, 1000),)
    assert_array_equal(model.transduction_, y)


@pytest.mark.parametrize("n_landmarks", ["auto", 20])
def test_labelled_rows_keep_their_labels(n_landmarks):
    X, y = (np.arange(200) // 10)[:, None], np.arange(200) % 3 - 1
    model = TaxonomicClassifier(n_landmarks=n_landmarks, random_state=0).fit(X, y)
    assert_array_equal(model.transduction_[y >= 0], y[y >= 0])


def test_a_sample_too_small_for_the_classes_is_refused():
    with pytest.raises(ValueError, match="Raise n_landmarks"):
        TaxonomicClassifier(n_landmarks=3).fit(np.arange(50)[:, None], np.arange(50) % 5)


def test_mushrooms_by_their_letters(dataset):
    data = dataset("mushroom")
    model = TaxonomicClassifier(metric="hamming").fit(data["X"], few_labels(data["y"], 50))
    assert np.mean(model.transduction_ == data["y"]) > 0.95
