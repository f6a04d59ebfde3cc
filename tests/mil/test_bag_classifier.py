import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import daskweak
from daskweak._algorithms.bags import survey
from daskweak._algorithms.bags.experts import Labels, linear_ridge
from daskweak._algorithms.bags.validation import deal_folds, group_codes
from daskweak._algorithms.forest import grow_forest
from daskweak._kernels.ridge import without_groups
from daskweak.mil import BagClassifier, Bags
from tests.mil.concepts import accuracy_on_folds, cut, planted

Y = np.arange(60) % 2


def fitted(bags, y=None, **params):
    return BagClassifier(random_state=0, **params).fit(bags, y)


def top_instances(model, arrays):
    scores = np.split(model.instance_scores(arrays), np.cumsum(list(map(len, arrays)))[:-1])
    return np.array([own.argmax() for own in scores])


def test_held_out_ridge_scores_equal_refits():
    rng, folds = np.random.default_rng(0), np.arange(60) % 7
    X, weights = rng.normal(size=(60, 5)), rng.integers(1, 4, 60).astype(float)
    model, held_out = linear_ridge(X, Labels(Y, weights, folds, folds))
    oracle = Ridge(0.1 * X.var(axis=0).sum())
    expected = cross_val_predict(
        oracle, X, Y, cv=PredefinedSplit(folds), params={"sample_weight": weights}
    )
    assert_allclose(held_out[:, 1], expected)
    assert_allclose(model.scores(X)[:, 1], oracle.fit(X, Y, weights).predict(X))


def test_duals_without_a_group_equal_a_refit():
    X, groups = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 5
    inverse = np.linalg.inv(rbf_kernel(X) + 0.3 * np.eye(60))
    for group, duals in enumerate(without_groups(inverse, inverse @ Y, groups, 6)):
        oracle = KernelRidge(0.3, kernel="rbf").fit(X[groups != group], Y[groups != group])
        assert_allclose(rbf_kernel(X) @ duals, oracle.predict(X), atol=1e-10)


def test_the_forest_agrees_with_scikit_learn_s():
    rng, y = np.random.default_rng(0), np.arange(200) % 3
    X, new = rng.normal(size=(2, 200, 9)) + 1.5 * np.eye(3, 9)[y]
    forest, held_out = grow_forest(X, y, np.ones(200), np.arange(200), rng)
    expected = ExtraTreesClassifier(300, random_state=0).fit(X, y).predict_proba(new)
    assert np.abs(forest.probabilities(new) - expected).mean() < 0.03
    assert log_loss(y, held_out) == pytest.approx(log_loss(y, expected), abs=0.08)


def test_folds_keep_groups_together_and_spread_a_rare_class():
    codes = np.isin(np.arange(18), [0, 5, 6, 17]).astype(int)
    groups = group_codes(np.array([*"aabbccddeeffgghh", None, None], object), codes, np.arange(2))
    folds = deal_folds(codes, groups, 4, np.random.default_rng(0))
    assert groups.max() == 9
    assert_array_equal(folds[:16:2], folds[1:16:2])
    assert sorted(folds[codes == 1]) == [0, 1, 2, 3]


def test_it_finds_a_planted_concept_and_opens_without_other_libraries(tmp_path):
    daskweak.save(fitted(planted(Y), Y), tmp_path / "model")
    model, new = daskweak.load(tmp_path / "model"), planted(Y, seed=1)
    assert model.score(new, Y) > 0.97
    assert_array_equal(top_instances(model, new[1::2]), [len(bag) - 1 for bag in new[1::2]])
    assert model.predict_instances(new).sum() == pytest.approx(30, abs=2)
    assert "skops" not in (tmp_path / "model" / "model.json").read_text()


@pytest.mark.parametrize("digit", [0, 4, 8])
def test_it_points_to_one_real_instance_in_a_hundred(dataset, digit):
    data, rng, y = dataset("pendigits"), np.random.default_rng(0), np.arange(100) % 2
    halves = []
    for X, digits in zip(np.split(data["X"], 2), np.split(data["y"], 2), strict=True):
        bags = rng.choice(X[digits != digit], (100, 100))
        bags[1::2, 37] = rng.choice(X[digits == digit], 50)
        halves.append(list(bags))
    model = fitted(halves[0], y)
    assert np.mean(top_instances(model, halves[1][1::2]) == 37) >= 0.8
    assert model.score(halves[1], y) >= 0.8
    assert max(model.weights_, key=model.weights_.get) == "witnesses"


def test_thinning_keeps_one_instance_in_a_thousand(monkeypatch):
    monkeypatch.setattr(survey, "_MOST_ROWS", 3000)
    training, new = (planted(Y, seed, sizes=(1000, 1001), distance=8) for seed in (0, 1))
    assert np.mean(top_instances(fitted(training, Y), new[1::2]) == 999) > 0.9


@pytest.mark.parametrize(
    "names", [["ill", "well"], [0, 1], ["flu", "gout", "well", "zoster"]], ids=str
)
def test_it_finds_the_class_without_telling_instances(names):
    negative, codes = len(names) // 2, np.arange(80) % len(names)
    y, new = np.array(names)[codes], planted(codes, seed=1, background=negative)
    model = fitted(planted(codes, background=negative), y)
    assert model.negative_class_ == names[negative]
    assert model.score(new, y) > 0.95
    assert np.mean(model.predict_instances([bag[-1:] for bag in new]) == y) > 0.95


@pytest.mark.filterwarnings("ignore:No method")
def test_patient_effects_do_not_pass_for_signal():
    """A patient's slides share a label and a stain, which says nothing about a new patient."""
    rng, patients = np.random.default_rng(0), np.arange(320) // 4
    X = rng.normal(size=(320, 6, 12)) + 2 * rng.normal(size=(80, 1, 12))[patients]
    y = patients % 2
    by_patient, by_slide = (
        fitted(Bags.from_arrays(X[:160], labels=y[:160], groups=groups))
        for groups in (patients[:160], None)
    )
    assert max(by_patient.validation_scores_.values()) < 0.7
    assert min(by_slide.validation_scores_.values()) > 0.85
    honest, fooled = (
        log_loss(y[160:], m.predict_proba(list(X[160:]))) for m in (by_patient, by_slide)
    )
    assert honest < 0.75 < fooled


@pytest.mark.parametrize("max_bags", [10_000, 300])
def test_probabilities_are_calibrated_also_from_a_sample_of_bags(max_bags):
    y = (np.arange(3000) % 6 == 0).astype(int)
    bags = Bags.from_arrays(planted(y, sizes=(2, 5), distance=2.5), labels=y)
    chances = fitted(bags[:900], max_bags=max_bags).predict_proba(bags[900:])[:, 1]
    by_quintile = (chances - y[900:])[np.argsort(chances)].reshape(5, -1).mean(axis=1)
    assert np.abs(by_quintile).mean() < 0.04


def test_weights_shift_the_odds_and_a_weight_of_0_leaves_a_bag_out():
    bags, model = planted(Y, distance=1.5), BagClassifier(random_state=0)
    expected = model.fit(bags[:50], Y[:50]).decision_function(bags)
    assert_allclose(model.fit(bags, Y, (np.arange(60) < 50) / 64).decision_function(bags), expected)
    new = planted(Y, seed=1, distance=1.5)
    even, tilted = (model.fit(bags, Y, w).decision_function(new).mean() for w in (None, 1 + 4 * Y))
    assert tilted - even == pytest.approx(np.log(5), abs=0.6)


def test_bags_may_span_blocks():
    bags = Bags.from_arrays(planted(Y, distance=3), labels=Y)
    expected = fitted(bags).predict_proba(bags)
    with dask.config.set({"daskweak.block-size": "20 KiB"}):
        assert_allclose(fitted(cut(bags, 7)).predict_proba(cut(bags, 11)), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:No method", "ignore:Class . has only one bag")
@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1], [0, 1, 2]], ids=str)
def test_a_class_of_one_bag_is_no_error(y):
    assert np.isfinite(fitted(planted(y), y).predict_proba(planted(y, seed=1))).all()


def test_a_single_group_is_split_with_a_warning():
    with pytest.warns(UserWarning, match="one group"):
        fitted(Bags.from_arrays(planted(Y), labels=Y, groups=["a"] * 60))


def test_musk(dataset):
    assert accuracy_on_folds(BagClassifier(random_state=0), dataset("mil_musk1"), 1) >= 0.85
