import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import hamming_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import daskweak
from daskweak.mil import Bags
from daskweak.multilabel import MIMLBoost, _mimlboost


def planted(n_bags, seed, shares=(0.5, 0.3, 0.2), shift=1.5):
    """Each label shifts one feature of most of a bag's instances."""
    rng = np.random.default_rng(seed)
    Y, sizes = rng.random((n_bags, len(shares))) < shares, rng.integers(3, 9, n_bags)
    arrays = [
        rng.normal(size=(n, len(y))) + shift * y * (rng.random((n, 1)) < 0.8)
        for n, y in zip(sizes, Y, strict=True)
    ]
    return Bags.from_arrays(arrays, Y)


def by_definition(bags, n_rounds, vote):
    owner, signs = np.repeat(np.arange(len(bags)), bags.sizes), 2 * bags.labels - 1
    X, W, total = bags.instances.compute(), np.ones(signs.shape), 0
    for _ in range(n_rounds):
        votes = vote(X, signs[owner], (W / bags.sizes[:, None])[owner])
        errors = np.array([(votes[owner == i] != y).mean(axis=0) for i, y in enumerate(signs)])
        c = minimize_scalar(lambda c, W, e: (W * np.exp((2 * e - 1) * c)).sum(), args=(W, errors)).x
        W, total = W * np.exp((2 * errors - 1) * c), total + c * votes
    return total


def a_tree_for_each_label(X, Y, W):
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    return np.transpose([tree.fit(X, y, w).predict(X) for y, w in zip(Y.T, W.T, strict=True)])


def one_tree_of_pairs(X, Y, W):
    pairs = np.vstack([np.hstack([X, np.tile(code, (len(X), 1))]) for code in np.eye(3)])
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    return tree.fit(pairs, Y.T.ravel(), W.T.ravel()).predict(pairs).reshape(3, -1).T


@pytest.mark.parametrize(
    ("params", "vote"),
    [
        ({"max_depth": 2}, a_tree_for_each_label),
        ({"estimator": DecisionTreeClassifier(max_depth=3, random_state=0)}, one_tree_of_pairs),
    ],
)
def test_equals_the_definition(params, vote, tmp_path):
    bags = planted(40, 0, shift=0.7)  # So few instances have a bin each.
    daskweak.save(MIMLBoost(n_estimators=5, **params).fit(bags), tmp_path / "model")
    model, expected = daskweak.load(tmp_path / "model"), by_definition(bags, 5, vote)
    assert_allclose(model.instance_scores(bags), expected, atol=1e-5)
    assert_array_equal(model.predict_instances(bags), expected > 0)
    means = np.add.reduceat(expected, bags.offsets[:-1]) / bags.sizes[:, None]
    assert_allclose(model.decision_function(bags), means, atol=1e-5)
    assert model.history_[-1] == pytest.approx(np.exp(-(2 * bags.labels - 1) * means).mean())


def test_one_label_and_one_instance_a_bag_is_adaboost(tagged):
    X, y = tagged[0][:200], tagged[1][:200, 0]
    oracle = AdaBoostClassifier(n_estimators=10, random_state=0).fit(X, y)
    model = MIMLBoost(n_estimators=10, max_depth=1).fit(X[:, None], y[:, None])
    assert_allclose(2 * model.estimator_weights_, oracle.estimator_weights_)
    assert_array_equal(model.predict(X[:, None])[:, 0], oracle.predict(X))


def test_bags_may_span_blocks_and_weights_are_copies():
    bags, copies = planted(25, 1, shift=0.5), np.arange(25) % 3
    model = MIMLBoost(max_depth=2, n_estimators=5)
    expected = model.fit(bags[np.repeat(np.arange(25), copies)]).estimator_weights_
    cut = Bags(da.from_array(bags.instances.compute(), (5, -1)), bags.offsets, labels=bags.labels)
    with dask.config.set({"daskweak.block-size": 5 * 3 * 8}):
        assert_allclose(model.fit(cut, sample_weight=copies).estimator_weights_, expected)


def test_samples_of_the_instances_find_planted_labels_and_a_rare_one(monkeypatch):
    monkeypatch.setattr(_mimlboost, "_MOST_INSTANCES", 2000)
    train, test = (planted(3000, seed, (0.5, 0.01), shift=4) for seed in (0, 1))
    predicted = MIMLBoost(random_state=0).fit(train).predict(test)
    assert hamming_loss(test.labels, predicted) < 0.02
    assert predicted[test.labels[:, 1], 1].mean() > 0.7


def test_it_stops_when_all_is_right_or_nothing_helps():
    Y = np.array([[0, 1], [1, 0]] * 2)
    easy = MIMLBoost().fit(list(Y[:, None]), Y)
    assert len(easy.estimator_weights_) == 1
    assert_array_equal(easy.predict(list(Y[:, None])), Y)
    alike = [np.ones((2, 3))] * 4
    assert_array_equal(MIMLBoost().fit(alike, Y).decision_function(alike), 0)


def test_the_bags_name_the_labels():
    bags = planted(20, 0)
    bags.label_names = ["sea", "sky", "sun"]
    assert MIMLBoost().fit(bags[5:], bags.labels[5:]).classes_.tolist() == bags.label_names


def test_a_learner_without_weights_is_refused():
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        MIMLBoost(KNeighborsClassifier()).fit(planted(20, 0))


def test_a_damaged_tree_is_refused():
    bags = planted(20, 0)
    model = MIMLBoost().fit(bags)
    model._committee.voters[0].columns[0, 0] = 3
    with pytest.raises(ValueError, match="damaged"):
        model.predict(bags)


def test_scene(dataset):
    data = dataset("miml_scene")
    bags, test = Bags.from_instances(data["X"], data["bag"], data["y"]), np.arange(2000) % 4 == 0
    predicted = MIMLBoost(random_state=0).fit(bags[~test]).predict(bags[test])
    assert hamming_loss(bags.labels[test], predicted) < 0.18
