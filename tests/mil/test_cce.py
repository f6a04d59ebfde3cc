import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from daskweak.mil import CCE, Bags
from tests.mil.concepts import accuracy_on_folds, cut, planted

Y = np.arange(60) % 2


def test_it_is_a_majority_of_classifiers_of_the_bits():
    training, new = (planted(Y, seed, distance=2) for seed in (0, 1))
    model = CCE(SVC(), n_clusters=[5, 17, 40], random_state=0).fit(training, Y)
    scaled = StandardScaler().fit(np.concatenate(training)).transform

    def bits(bags, centers):
        nearest = [cdist(scaled(bag), scaled(centers)).argmin(axis=1) for bag in bags]
        return [[cluster in own for cluster in range(len(centers))] for own in nearest]

    votes = sum(
        SVC().fit(bits(training, own), Y).predict(bits(new, own)) for own in model.cluster_centers_
    )
    assert set(votes) == {0, 1, 2, 3}
    assert_array_equal(model.predict(new), votes >= 2)
    assert_array_equal(model.decision_function(new) > 0, votes >= 2)


def test_it_finds_a_planted_concept():
    assert CCE(random_state=0).fit(planted(Y), Y).score(planted(Y, seed=1), Y) > 0.9


def test_it_finds_a_class_that_needs_exactly_one_of_two_kinds():
    rng, has = np.random.default_rng(0), np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (30, 1))
    bags = rng.normal(size=(120, 6, 2))
    bags[:, [0, 1], [0, 1]] += 10 * has
    y = has.sum(axis=1) == 1
    model = CCE(DecisionTreeClassifier(), n_clusters=[4, 5, 6], random_state=0)
    assert model.fit(list(bags[:80]), y[:80]).score(list(bags[80:]), y[80:]) > 0.9


def test_bags_may_span_blocks():
    bags, model = (
        Bags.from_arrays(planted(Y, distance=2), labels=Y),
        CCE(n_clusters=[9, 30], random_state=0),
    )
    expected = model.fit(bags).decision_function(bags)
    with dask.config.set({"daskweak.block-size": "1 KiB"}):
        assert_allclose(
            model.fit(cut(bags, 7)).decision_function(cut(bags, 11)), expected, atol=1e-6
        )


def test_a_sample_of_many_bags_keeps_a_rare_class():
    y = (np.arange(1500) % 30 == 0).astype(int)
    model = CCE(n_clusters=[30, 40, 50], max_bags=200, random_state=0)
    bags, new = planted(y, distance=30), planted(Y, seed=1, distance=30)
    assert model.fit(bags, y).score(new, Y) > 0.9
    assert model.set_params(estimator=SVC()).fit(bags, y).estimators_[0].shape_fit_[0] == 200


def test_more_clusters_than_instances_are_refused():
    with pytest.raises(ValueError, match="n_clusters=5000"):
        CCE(n_clusters=[3, 5000]).fit(planted(Y), Y)


def test_bags_that_fill_every_cluster_get_a_warning():
    with pytest.warns(UserWarning, match="Use BagClassifier"):
        CCE(n_clusters=[20], random_state=0).fit(planted(Y[:6], sizes=(500, 501)), Y[:6])


def test_musk(dataset):
    assert accuracy_on_folds(CCE(random_state=0), dataset("mil_musk1"), 1) >= 0.85
