import dask.array as da
import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import make_blobs

from daskweak.metrics import cut_value
from daskweak.neighbors import build_graph

X, Y = make_blobs([150, 100, 49, 1], cluster_std=2, random_state=0)


def assert_as_defined(graph, W, labels, given=None):
    W = (W + W.T) / 2 * (1 - np.eye(len(W)))
    sides = [labels == label for label in np.unique(labels)]
    cuts = np.array([W[side][:, ~side].sum() for side in sides])
    expected = {
        "mincut": np.triu(W * (labels[:, None] != labels)).sum(),
        "ratiocut": sum(cuts / [side.sum() for side in sides]),
        "ncut": sum(cuts / [W[side].sum() for side in sides]),
    }
    for objective, value in expected.items():
        found = cut_value(graph, labels if given is None else given, objective)
        assert found == pytest.approx(value)


@pytest.mark.parametrize("kind", [np.asarray, csr_array, lambda W: da.from_array(W, (70, 110))])
def test_a_users_matrix_that_is_not_symmetric(kind, small_blocks):
    rng = np.random.default_rng(0)
    W = rng.random((300, 300)) * (rng.random((300, 300)) < 0.01) + np.eye(300)
    assert_as_defined(kind(W), W, np.array(list("dcba"))[Y])


@pytest.mark.parametrize(
    ("kernel", "n_landmarks"), [("knn", "auto"), ("landmarks", 40), ("rbf", 300), ("rbf", 100)]
)
def test_each_built_graph(kernel, n_landmarks, small_blocks):
    graph = build_graph(da.from_array(X, (130, -1)), kernel, n_landmarks=n_landmarks, gamma=0.1)
    assert_as_defined(graph, graph.to_scipy().toarray(), Y, da.from_array(Y, 77))


def test_a_graph_on_a_cluster(cluster):
    graph = build_graph(da.from_array(X, (130, -1)), "knn")
    assert_as_defined(graph, graph.to_scipy().toarray(), Y)


def test_a_path_and_a_lone_row():
    W = np.diag([4.0, 1, 2, 0], k=1)
    W += W.T
    assert cut_value(W, [0, 0, 1, 1, 2]) == pytest.approx(1 / 9 + 1 / 5)
    assert cut_value(W, [0, 0, 0, 0, 0]) == 0


@pytest.mark.parametrize(
    ("W", "labels", "objective", "message"),
    [
        (np.ones((3, 2)), [0, 1, 1], "ncut", "square"),
        (-np.ones((2, 2)), [0, 1], "ncut", "Negative"),
        (np.ones((2, 2)), [0, 1, 1], "ncut", "inconsistent"),
        (np.ones((2, 2)), [0, None], "ncut", "missing"),
        (np.ones((2, 2)), [0, 1], "least", "objective"),
    ],
)
def test_bad_input(W, labels, objective, message):
    with pytest.raises(ValueError, match=message):
        cut_value(W, labels, objective)
