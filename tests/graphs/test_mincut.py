from itertools import product

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_moons

from benchmarks.data import few_labels
from daskweak._algorithms.graphs import flows
from daskweak.neighbors import build_graph
from daskweak.semi_supervised import MinCutClassifier
from tests.graphs.samples import X, accuracy, truth, y


def random_graph(seed, n=13):
    rng = np.random.default_rng(seed)
    W = np.triu(rng.random((n, n)) ** 3 * (rng.random((n, n)) < 0.5), 1) + 0.01 * np.eye(n, k=1)
    return W + W.T


def lightest_side(W, inside, outside):
    """Of all the cuts between these rows."""
    free = np.flatnonzero(~inside & ~outside)
    sides = np.tile(inside, (2 ** len(free), 1))
    sides[:, free] = list(product([False, True], repeat=len(free)))
    return sides[np.einsum("ci,ij,cj->c", sides, W, ~sides).argmin()]


@pytest.mark.parametrize("seed", range(10))
def test_two_classes_get_the_lightest_of_all_cuts(seed):
    W, labels = random_graph(seed), np.r_[0, 0, 1, 1, np.full(9, -1)]
    model = MinCutClassifier("precomputed", balance=False).fit(W, labels)
    assert_array_equal(model.transduction_, lightest_side(W, labels == 1, labels == 0))


@pytest.mark.parametrize("seed", range(10))
def test_each_of_more_classes_gets_its_side_of_the_lightest_cut_from_the_rest(seed):
    W, labels = random_graph(seed), np.r_[0, 0, 1, 1, 2, 2, np.full(7, -1)]
    found = MinCutClassifier("precomputed", balance=False).fit(W, labels).transduction_
    for label in range(3):
        side = lightest_side(W, labels == label, (labels >= 0) & (labels != label))
        assert (found[side] == label).all()


def test_the_default_cut_does_not_just_take_out_the_labels():
    rows, classes = np.random.default_rng(0).normal(size=(2000, 10)), np.arange(2000) % 2
    rows, labels = rows + 1.3 * classes[:, None], few_labels(classes, 2)
    assert accuracy(MinCutClassifier(balance=False).fit(rows, labels), classes, labels) < 0.6
    assert accuracy(MinCutClassifier().fit(rows, labels), classes, labels) > 0.9


@pytest.mark.parametrize("balance", [True, False])
def test_landmarks_are_cut_along_the_gap(balance):
    moons, sides = make_moons(4000, noise=0.08, random_state=0)
    labels = few_labels(sides, 20)
    model = MinCutClassifier("landmarks", balance=balance).fit(moons, labels)
    assert accuracy(model, sides, labels) > 0.99


def test_a_graph_that_fits_the_cluster_but_not_one_worker(cluster, monkeypatch):
    monkeypatch.setattr(flows, "_ALWAYS_FITS", 0)
    lazy = da.from_array(X, (200, -1))
    with dask.config.set({"daskweak.memory-budget": "800 kB"}):
        graph = build_graph(lazy)
        assert type(graph).__name__ == "ExplicitGraph"
        found = MinCutClassifier().fit(lazy, y).label_distributions_
        assert_array_equal(found, MinCutClassifier("landmarks").fit(lazy, y).label_distributions_)
    with (
        dask.config.set({"daskweak.memory-budget": "500 kB"}),
        pytest.raises(ValueError, match="whole graph on one worker"),
    ):
        MinCutClassifier("precomputed").fit(graph, y)


def test_a_large_kernel_is_cut_on_landmarks_and_nystroms_graph_is_refused():
    assert accuracy(MinCutClassifier("rbf", n_landmarks=100).fit(X, y), truth, y) > 0.6
    with pytest.raises(ValueError, match="Nyström"):
        MinCutClassifier("precomputed").fit(build_graph(X, "rbf", n_landmarks=100), y)
