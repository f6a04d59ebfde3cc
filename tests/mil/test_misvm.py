from itertools import product

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score
from sklearn.svm import LinearSVC

from daskweak._algorithms.bags import working_sets
from daskweak.mil import MISVM, Bags
from tests.mil.concepts import cut, planted

both_formulations = pytest.mark.parametrize("formulation", ["bag", "instance"])
both_kernels = pytest.mark.parametrize("kernel", ["rbf", "linear"])


def svm(X, y, C):
    # liblinear penalises the intercept by the inverse square of this scale.
    return LinearSVC(C=C, dual=False, tol=1e-12, intercept_scaling=300, max_iter=10**5).fit(X, y)


def svm_objective(X, y, C):
    model = svm(X, y, C)
    slacks = np.maximum(1 - (2 * np.asarray(y) - 1) * model.decision_function(X), 0)
    return np.sum(model.coef_**2) / 2 + C * slacks @ slacks


@pytest.fixture(scope="module")
def y():
    return np.arange(60) % 2


@pytest.fixture(scope="module")
def bags(y):
    return Bags.from_arrays(planted(y), labels=y)


@both_formulations
@both_kernels
def test_bags_of_one_instance_give_the_plain_svm(formulation, kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    y = (X[:, 0] + rng.normal(size=50) > 0.4).astype(int)
    features = X if kernel == "linear" else sqrtm(rbf_kernel(X, gamma=0.7))
    model = MISVM(
        formulation, kernel=kernel, C=2, gamma=0.7, standardize=False, class_weight=None, tol=1e-10
    )
    found = model.fit(list(X[:, None]), y).decision_function(list(X[:, None]))
    assert_allclose(found, svm(features, y, 2).decision_function(features), atol=1e-4)


@both_formulations
def test_it_reaches_the_best_of_all_choices_of_instances(formulation):
    y = np.array([0, 0, 0, 1, 1, 1])
    arrays = planted(y, sizes=(2, 3))
    negatives, positives = np.concatenate(arrays[:3]), np.concatenate(arrays[3:])
    if formulation == "bag":
        choices = [
            (np.vstack([negatives, *witnesses]), [0] * 6 + [1] * 3)
            for witnesses in product(*arrays[3:])
        ]
    else:
        choices = [
            (np.vstack([negatives, positives]), [0] * 6 + [*np.ravel(labels)])
            for labels in product([(0, 1), (1, 0), (1, 1)], repeat=3)
        ]
    best = min(svm_objective(X, labels, 1) for X, labels in choices)
    model = MISVM(formulation, kernel="linear", standardize=False, tol=1e-9).fit(arrays, y)
    assert model.history_[-1] == pytest.approx(best, rel=1e-3)


@both_formulations
@both_kernels
def test_it_finds_the_planted_instances(formulation, kernel, bags, y):
    model = MISVM(formulation, kernel=kernel, random_state=0).fit(bags)
    new = Bags.from_arrays(planted(y, seed=1), labels=y)
    truth = np.zeros(new.offsets[-1], int)
    truth[new.offsets[1:] - 1] = y
    assert model.score(new) >= 0.98
    assert np.mean(model.predict_instances(new) == truth).compute() > 0.995
    assert np.all(np.diff(model.history_) <= 1e-9)


def test_the_rbf_kernel_finds_a_concept_amid_the_other_instances():
    def rings(seed):
        rng = np.random.default_rng(seed)
        angles = rng.uniform(0, 2 * np.pi, (80, 10, 1))
        arrays = 4 * np.concatenate([np.cos(angles), np.sin(angles)], axis=2)
        arrays[1::2, 0] = 0
        return Bags.from_arrays(arrays + rng.normal(0, 0.4, arrays.shape), np.arange(80) % 2)

    assert MISVM(random_state=0).fit(rings(0)).score(rings(1)) >= 0.98
    assert MISVM(kernel="linear").fit(rings(0)).score(rings(1)) < 0.7


@both_formulations
def test_one_instance_in_a_thousand_in_one_bag_of_eight_is_found(formulation):
    y = (np.arange(48) % 8 == 0).astype(int)
    train, test = (planted(y, seed, sizes=(800, 1200)) for seed in (0, 1))
    model = MISVM(formulation, n_landmarks=50, random_state=0).fit(train, y)
    assert balanced_accuracy_score(y, model.predict(test)) >= 0.9


@both_formulations
@both_kernels
@pytest.mark.parametrize("budget", ["auto", 0])
def test_bags_may_span_blocks(formulation, kernel, budget):
    y = np.arange(10) % 2
    bags = Bags.from_arrays(planted(y, sizes=(1, 60)), labels=y)
    model = MISVM(formulation, kernel=kernel, n_landmarks=12, random_state=0)
    whole = clone(model).fit(bags)
    expected = whole.decision_function(bags)
    pieces = cut(bags, 17)
    size = 600 if kernel == "linear" else 1800
    with dask.config.set({"daskweak.block-size": size, "daskweak.memory-budget": budget}):
        assert_allclose(model.fit(pieces).decision_function(pieces), expected, atol=1e-8)
    assert_allclose(model.history_, whole.history_, rtol=1e-8)


@pytest.fixture
def small_working_sets(monkeypatch):
    """Of 1024 rows, for bags with more than twice as many."""
    monkeypatch.setattr(working_sets, "_LEAST_ROWS", 1024)
    monkeypatch.setattr(working_sets, "_ROWS_PER_UNKNOWN", 1)


@both_formulations
@both_kernels
@pytest.mark.parametrize(("shrink", "rel"), [(1, 0.01), (0.45, 0.05)], ids=["apart", "overlapping"])
def test_working_sets_reach_the_objective_of_all_rows(formulation, kernel, shrink, rel, request):
    y = np.arange(400) % 2
    arrays = planted(y, sizes=(10, 20), distance=7 * shrink)
    model = MISVM(formulation, kernel=kernel, n_landmarks=30, random_state=0)
    exact = clone(model).fit(arrays, y)
    request.getfixturevalue("small_working_sets")
    model.fit(arrays, y)
    assert working_sets.working_size(sum(map(len, arrays)), 4, 30) == 1024
    assert model.history_[-1] == pytest.approx(exact.history_[-1], rel=rel)
    assert np.mean(model.predict(arrays) == exact.predict(arrays)) > 0.95


@pytest.mark.usefixtures("small_working_sets")
@both_formulations
@pytest.mark.parametrize("budget", ["auto", 0])
def test_working_sets_find_rare_instances_in_bags_that_span_blocks(formulation, budget):
    y = np.arange(12) % 2
    bags = Bags.from_arrays(planted(y, sizes=(300, 600)), labels=y)
    model = MISVM(formulation, n_landmarks=30, random_state=0)
    expected = model.fit(bags).decision_function(bags)
    assert model.score(planted(y, 1, sizes=(300, 600)), y) > 0.9
    with dask.config.set({"daskweak.block-size": "30 KiB", "daskweak.memory-budget": budget}):
        assert_allclose(model.fit(cut(bags, 700)).decision_function(bags), expected, atol=1e-7)


@pytest.mark.usefixtures("small_working_sets")
def test_a_round_on_working_sets_reads_the_instances_twice():
    reads, y = [], np.arange(400) % 2
    bags = Bags.from_arrays(planted(y), labels=y)
    read = bags.instances.map_blocks(lambda X: reads.append(len(X)) or X, meta=np.empty((0, 4)))
    # Room for the scores, but not for the instances.
    with dask.config.set({"daskweak.memory-budget": read.nbytes // 2}):
        model = MISVM(n_landmarks=30, random_state=0).fit(Bags(read, bags.offsets), y)
    assert sum(reads) == (5 + 2 * model.n_iter_) * len(read)


def test_a_bags_score_is_its_top_instances(bags):
    model = MISVM(random_state=0).fit(bags)
    scores = model.instance_scores(bags)
    assert isinstance(scores, da.Array)
    assert scores.chunks == bags.instances.chunks[:1]
    tops = np.maximum.reduceat(scores.compute(), bags.offsets[:-1])
    assert_allclose(model.decision_function(bags), tops)
    of_list = model.instance_scores([bags[0], bags[1]])
    assert isinstance(of_list, np.ndarray)
    assert_allclose(of_list, scores[: bags.offsets[2]])


@both_formulations
@both_kernels
def test_a_weight_is_so_many_copies(formulation, kernel):
    y = np.arange(12) % 2
    arrays, copies = planted(y), np.array([1, 2, 0, 3, 1, 0, 2, 1, 1, 1, 4, 2])
    repeated = np.repeat(np.arange(12), copies)
    model = MISVM(formulation, kernel=kernel, tol=1e-9, random_state=0)
    expected = clone(model).fit([arrays[i] for i in repeated], y[repeated])
    model.fit(arrays, y, sample_weight=copies)
    assert_allclose(model.decision_function(arrays), expected.decision_function(arrays), atol=1e-4)


@both_kernels
def test_units_origins_and_constant_columns_do_not_matter(kernel, y):
    arrays = [np.round(array * 64) / 64 for array in planted(y)]
    moved = [
        np.column_stack([array * [1, 2**-4, 2**10, 1] + 2**12, np.full(len(array), 0.1)])
        for array in arrays
    ]
    moved = [array.astype(np.float32) for array in moved]
    model = MISVM(kernel=kernel, random_state=0)
    expected = model.fit(arrays, y).decision_function(arrays)
    assert_allclose(model.fit(moved, y).decision_function(moved), expected, atol=1e-4)


@both_kernels
def test_identical_instances_give_a_finite_model(kernel):
    arrays = [np.ones((3, 2))] * 4
    scores = MISVM(kernel=kernel).fit(arrays, [0, 1, 0, 1]).decision_function(arrays)
    assert_allclose(scores, 0, atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [("normal", "tumour"), ("inactive", "active"), (2, 1)])
def test_the_positive_class_is_found_whatever_its_name(names, bags, y):
    labels = np.array(names)[y]
    model = MISVM(random_state=0).fit(bags, labels)
    expected = MISVM(random_state=0).fit(bags, y)
    assert model.negative_class_ == names[0]
    assert_allclose(model.instance_scores(bags), expected.instance_scores(bags))
    assert_array_equal(model.predict(bags), labels)
    assert_array_equal(
        model.predict_instances(bags) == names[1], expected.predict_instances(bags) == 1
    )
    assert roc_auc_score(labels, model.decision_function(bags)) == 1


def test_an_unclear_positive_class_warns_until_it_is_named(y, recwarn):
    arrays, labels = planted(y, background=None), np.array(["cat", "dog"])[y]
    assert MISVM(negative_class="dog").fit(arrays, labels).negative_class_ == "dog"
    assert MISVM().fit(arrays, y).negative_class_ == 0
    assert not recwarn
    with pytest.warns(UserWarning, match="takes 'dog'. Pass negative_class='cat'"):
        assert MISVM().fit(arrays, labels).negative_class_ == "cat"


@both_formulations
@pytest.mark.parametrize("background", [1, None])
def test_three_classes_with_or_without_a_negative_one(formulation, background):
    y = np.arange(90) % 3
    train, test = (planted(y, seed, background=background) for seed in (0, 1))
    model = MISVM(formulation, n_landmarks=100, random_state=0).fit(train, y)
    assert model.negative_class_ == background
    assert model.score(test, y) >= 0.95
    assert_array_equal(model.decision_function(test).argmax(axis=1), model.predict(test))
    assert_array_equal(model.instance_scores(test).argmax(axis=1), model.predict_instances(test))


def test_model_selection_takes_bags(bags):
    search = GridSearchCV(MISVM(n_landmarks=50, random_state=0), {"gamma": [1e4, "auto"]}, cv=3)
    assert search.fit(bags, bags.labels).best_params_ == {"gamma": "auto"}
    assert cross_val_score(MISVM(kernel="linear"), bags, cv=3).min() >= 0.9


def test_too_few_rounds_warn(bags):
    with pytest.warns(ConvergenceWarning, match="MISVM did not converge"):
        assert not MISVM(max_iter=1).fit(bags).converged_


def test_bad_input_is_named(bags, y):
    arrays = planted(y)
    with pytest.raises(NotFittedError):
        MISVM().instance_scores(bags)
    with pytest.raises(ValueError, match="bags have no labels"):
        MISVM().fit(arrays)
    with pytest.raises(ValueError, match=r"y has shape \(59,\), but there are 60 bags"):
        MISVM().fit(arrays, y[1:])
    with pytest.raises(ValueError, match=r"one table of shape .* Bags\.from_instances"):
        MISVM().fit(np.ones((60, 4)), y)
    with pytest.raises(ValueError, match="only one class"):
        MISVM().fit(arrays, np.ones(60))
    with pytest.raises(ValueError, match="0 for every bag of class 2"):
        MISVM().fit(arrays, np.arange(60) % 3, sample_weight=np.arange(60) % 3 < 2)
    with pytest.raises(ValueError, match="negative_class='normal' is not one of"):
        MISVM(negative_class="normal").fit(bags)
    with pytest.raises(ValueError, match="expecting 4 features"):
        MISVM(kernel="linear").fit(bags).predict([np.ones((2, 3))])


@pytest.mark.parametrize(
    ("name", "formulation"), [("musk1", "bag"), ("musk1", "instance"), ("elephant", "bag")]
)
def test_defaults_reach_80_percent_from_a_store(name, formulation, dataset, tmp_path):
    data = dataset(f"mil_{name}")
    Bags.from_instances(data["X"], data["bag"], labels=data["y"]).to_zarr(tmp_path / "bags.zarr")
    bags = Bags.from_zarr(tmp_path / "bags.zarr")
    model = MISVM(formulation, random_state=0)
    repeats = [
        cross_val_score(model, bags, bags.labels, cv=PredefinedSplit(folds))
        for folds in data["folds"][:3]
    ]
    assert np.mean(repeats) >= 0.8
