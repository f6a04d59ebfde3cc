"""What all the classifiers on a graph promise."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine, make_blobs

from benchmarks.data import citations, few_labels, only
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import (
    EigenmapClassifier,
    LabelPropagation,
    LabelSpreading,
    MinCutClassifier,
    PoissonLearning,
)
from tests.graphs.samples import X, accuracy, y


@pytest.fixture(
    params=[LabelPropagation, LabelSpreading, PoissonLearning, MinCutClassifier, EigenmapClassifier]
)
def method(request):
    return request.param


@pytest.mark.usefixtures("blocks")
class TestPartsWithoutLabels:
    """Four separate clumps on a line, labelled only at its ends."""

    X, clump = make_blobs(
        400, centers=[[0, 0], [30, 0], [70, 0], [100, 0]], shuffle=False, random_state=0
    )
    y = np.r_[0, 0, 0, np.full(396, -1), 1]

    def test_are_tied_to_the_nearest_reached_rows_by_default(self, method):
        model = method().fit(self.X, self.y)
        assert_array_equal(model.transduction_, self.clump >= 2)
        assert not model.unreached_.any()
        assert model.n_unreached_ == 0

    def test_also_on_the_landmark_graph(self, method):
        with dask.config.set({"daskweak.memory-budget": "100 kB"}):
            assert_array_equal(method().fit(self.X, self.y).transduction_, self.clump >= 2)

    @pytest.mark.parametrize("kernel", ["knn", "landmarks"])
    def test_are_flagged_and_counted_on_a_chosen_graph(self, method, kernel):
        model = method(kernel).fit(self.X, self.y)
        assert_array_equal(model.unreached_, np.isin(self.clump, [1, 2]))
        assert model.n_unreached_ == 200
        assert_allclose(model.label_distributions_[100:300], [[0.75, 0.25]] * 200)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("balance", [True, False])
def test_a_component_gets_only_the_classes_of_its_own_labels(method, balance):
    """Three dumbbells, a clique and two lone rows."""
    clique = np.ones((20, 20))
    dumbbell = sparse.block_diag([clique, clique], "lil")
    dumbbell[0, 20] = dumbbell[20, 0] = 0.1
    W = sparse.block_diag([dumbbell, dumbbell, dumbbell, clique, np.zeros((2, 2))])
    classes = np.r_[np.repeat([0, 1, 2, 3, 1, 2, 3], 20), 1, 0]
    labels = only(classes, np.r_[5:140:20, 140])
    model = method("precomputed", balance=balance).fit(W, labels)
    assert_array_equal(model.transduction_[:-1], classes[:-1])
    assert_array_equal(np.flatnonzero(model.unreached_), [141])
    assert_allclose(model.label_distributions_[:40, 2:], 0, atol=1e-3)


@pytest.mark.parametrize("kernel", ["auto", "knn"])
def test_labels_reach_rows_with_more_copies_than_neighbours(method, kernel):
    copies, labels = np.tile(X, (15, 1)), np.r_[y, np.full(14 * len(X), -1)]
    model = method(kernel).fit(copies, labels)
    assert not model.unreached_.any()
    once = method(kernel).fit(X, y).transduction_
    assert len(set(once)) == 3
    assert np.mean(model.transduction_ == np.tile(once, 15)) > 0.85
    assert_array_equal(model.transduction_[500:1000], model.transduction_[-500:])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_copies_take_the_majority_of_their_own_labels(convert, jitter):
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(60, 5)), np.tile(rng.integers(2, size=60), 40)
    copies = np.tile(points, (40, 1)) + jitter * rng.normal(size=(2400, 5))
    labels = np.full(2400, -1)
    labels[300:420], labels[600:660] = classes[:120], 1 - classes[:60]
    with dask.config.set({"daskweak.block-size": "auto" if jitter else "64 KiB"}):
        model = LabelPropagation().fit(convert(copies), labels)
    assert accuracy(model, classes, labels) == 1


def test_more_rows_do_not_blur_the_moons(method, crowded_moons):
    moons, sides = crowded_moons
    labels = few_labels(sides, 2)
    assert accuracy(method().fit(moons, labels), sides, labels) > 0.98


def test_a_graph_over_the_budget_becomes_the_landmark_graph_or_is_refused(method):
    expected = method("landmarks").fit(X, y).label_distributions_
    with dask.config.set({"daskweak.memory-budget": "100 kB"}):
        assert_array_equal(method().fit(X, y).label_distributions_, expected)
        with pytest.raises(ValueError, match="Use the landmark graph"):
            method("knn").fit(X, y)


def test_a_built_graph_serves_many_fits(method):
    graph, model = build_graph(X), method("precomputed")
    for labels in y, np.where(y < 0, y, 2 - y):
        direct = method().fit(X, labels)
        assert_array_equal(model.fit(graph, labels).transduction_, direct.transduction_)
        assert_array_equal(model.predict_proba(X + 0.1), direct.predict_proba(X + 0.1))


@pytest.mark.parametrize("kernel", ["auto", "landmarks", "rbf"])
def test_new_digits(method, kernel):
    digits, labels = load_digits(return_X_y=True)
    model = method(kernel).fit(digits[::2], few_labels(labels[::2], 5))
    assert model.score(digits[1::2], labels[1::2]) > (0.88 if kernel == "auto" else 0.75)


def test_a_rare_class_is_not_over_predicted(method):
    rng = np.random.default_rng(0)
    classes = (rng.random(4000) < 0.1).astype(int)
    rows = rng.normal(size=(4000, 5)) + 1.5 * classes[:, None]
    labels = only(classes, np.arange(200))
    assert accuracy(method().fit(rows, labels), classes, labels) > 0.94


def test_a_rare_class_is_found(method, dataset):
    pens = dataset("pendigits")
    is_three = (pens["y"][::3] == 3).astype(int)
    found = method().fit(pens["X"][::3], only(is_three, np.arange(150))).transduction_
    assert found[is_three == 1].mean() > 0.85 > 0.03 > found[is_three == 0].mean()


def test_confidence_is_modest_where_classes_overlap(method):
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=3000)
    rows, labels = rng.normal(size=(3000, 2)) + classes[:, None], only(classes, np.arange(300))
    model = method().fit(rows, labels)
    confidence = model.label_distributions_.max(axis=1)[labels < 0].mean()
    assert abs(confidence - accuracy(model, classes, labels)) < 0.12


def test_columns_in_mixed_units_are_standardised(method):
    wines, growers = load_wine(return_X_y=True)
    labels = few_labels(growers, 15)
    model = method().fit(wines, labels)
    assert model.metric_ == "seuclidean"
    assert model.score(wines, growers) > 0.9
    assert method(metric="euclidean").fit(wines, labels).score(wines, growers) < 0.85


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_word_counts_are_compared_by_angle(dataset, convert):
    cora = dataset("cora")
    model = LabelPropagation().fit(convert(cora["X"]), labels := few_labels(cora["y"], 20))
    assert model.metric_ == "cosine"
    assert accuracy(model, cora["y"], labels) > 0.5


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_the_standardised_metric_is_that_of_scaled_columns(convert):
    model = LabelPropagation("knn", metric="seuclidean").fit(convert(X * [1, 1e3, 1e-3]), y)
    expected = LabelPropagation("knn").fit(X / X.std(axis=0), y)
    assert_allclose(model.label_distributions_, expected.label_distributions_, atol=1e-3)


def test_labels_that_can_teach_nothing_are_pointed_out():
    with pytest.warns(UserWarning, match="one class only, 0"):
        LabelPropagation().fit(X, np.minimum(y, 0))
    for labels in np.where(y < 0, "?", y.astype(str)), np.where(y < 0, -1, 1):
        with pytest.warns(UserWarning, match="Every row of y has a label"):
            LabelPropagation().fit(X, labels)
    with pytest.raises(ValueError, match="is no label"):
        LabelPropagation(unlabelled={None: None}).fit(X, y)
    assert len(LabelPropagation().fit(X, np.where(y < 0, b"", y.astype(bytes))).classes_) == 3


def test_cora_from_its_citations(method, dataset):
    dataset("cora")
    W, train, test = citations()
    model = method("precomputed").fit(W, train)
    least = 0.7 if method is LabelPropagation else 0.65
    assert np.mean((model.transduction_ == test)[test >= 0]) >= least
    assert model.n_unreached_ == model.unreached_.sum() > 0


def test_faint_edges_still_reach_their_rows(dataset):
    dataset("cora")
    W, train, _ = citations()
    expected = PoissonLearning("precomputed").fit(W, train).unreached_
    W = sparse.triu(W, format="csr")
    W.data = np.exp(6 * np.random.default_rng(0).normal(size=W.nnz))
    assert_array_equal(PoissonLearning("precomputed").fit(W, train).unreached_, expected)


@pytest.fixture(scope="module")
def mnist_graph(mnist):
    return build_graph(mnist[0])


@pytest.mark.parametrize(
    ("model", "each", "least"),
    [(PoissonLearning(), 1, 0.85), (PoissonLearning(), 5, 0.93), (LabelPropagation(), 5, 0.93)],
    ids=str,
)
def test_mnist_is_labelled_well_and_with_honest_confidence(mnist, mnist_graph, model, each, least):
    _, digits, official = mnist
    results = []
    for labels in (only(digits, rows) for rows in official[each][:5]):
        fit = clone(model).fit(mnist_graph, labels)
        right, sure = fit.transduction_ == digits, fit.label_distributions_.max(axis=1)
        results.append([right.mean(), sure.mean(), right[sure >= np.median(sure)].mean()])
    right, confidence, surer_half = np.mean(results, axis=0)
    assert right >= least
    assert abs(confidence - right) <= 0.1
    assert surer_half >= (0.98 if each == 5 else right)
