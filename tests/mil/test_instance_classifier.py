import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

from daskweak.linear_model import LinearClassifier
from daskweak.mil import Bags, InstanceClassifier
from tests.mil.concepts import accuracy_on_folds, cut, planted

Y = np.arange(120) % 2


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "base", [LinearClassifier(), KNeighborsClassifier(1), LinearDiscriminantAnalysis()], ids=str
)
def test_bags_of_one_give_the_base_classifier(base, n_classes):
    y = np.arange(90) % n_classes
    X, new = np.random.default_rng(0).normal(size=(2, 90, 3)) + np.eye(3)[y]
    model = InstanceClassifier(base).fit(list(X[:, None]), y)
    assert_array_equal(model.predict(list(new[:, None])), clone(base).fit(X, y).predict(new))


def test_a_bag_scores_as_its_top_instance_under_passed_down_labels():
    bags, base = planted(Y), LinearDiscriminantAnalysis()
    model = InstanceClassifier(base, threshold=0.25).fit(bags, Y)
    base.fit(np.concatenate(bags), Y.repeat(list(map(len, bags))))
    assert_allclose(
        model.decision_function(bags), [base.decision_function(bag).max() - 0.25 for bag in bags]
    )


@pytest.mark.parametrize("base", [None, ExtraTreesClassifier(20, min_samples_leaf=5)], ids=str)
def test_the_learnt_threshold_finds_a_planted_concept(base):
    new = planted(Y, seed=1)
    model = InstanceClassifier(base, random_state=0).fit(planted(Y), Y)
    assert model.score(new, Y) > 0.9
    assert (
        np.mean([model.instance_scores([bag]).argmax() == len(bag) - 1 for bag in new[1:40:2]])
        > 0.9
    )
    assert model.set_params(threshold=0).fit(planted(Y), Y).score(new, Y) < 0.7


def test_bags_may_span_blocks():
    bags, model = Bags.from_arrays(planted(Y), labels=Y), InstanceClassifier(random_state=0)
    expected = model.fit(bags).decision_function(bags)
    with dask.config.set({"daskweak.block-size": "4 KiB"}):
        assert_allclose(
            model.fit(cut(bags, 50)).decision_function(cut(bags, 7)), expected, atol=1e-5
        )


def test_no_patient_is_on_both_sides_of_an_inner_split():
    seen = []

    class Spy(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            seen.append(np.bincount(X[:, -1].astype(int), minlength=12))
            return super().fit(X, y)

    patients = np.arange(120) // 10
    arrays = [
        np.column_stack([bag, [patient] * 5])
        for bag, patient in zip(planted(Y, sizes=(5, 6)), patients, strict=True)
    ]
    InstanceClassifier(Spy()).fit(Bags.from_arrays(arrays, labels=Y, groups=patients))
    assert np.sort(seen, axis=0).T.tolist() == [[0, 50, 50, 50]] * 12


def test_musk(dataset):
    assert accuracy_on_folds(InstanceClassifier(random_state=0), dataset("mil_musk1"), 1) > 0.7
