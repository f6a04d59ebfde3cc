"""The default search, restarts, the passes that they take, and what is refused."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture as reference
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from daskweak.mixture import GaussianMixture


def count_passes(model, X):
    reads = []

    def read(chunk):
        reads.append(len(chunk))
        return chunk

    with dask.config.set({"daskweak.memory-budget": 0, "daskweak.block-size": "1 GiB"}):
        model.fit(da.from_array(X, -1).map_blocks(read, meta=X[:0]))
    return sum(reads) / len(X)


@pytest.mark.parametrize("name", ["sipu_s1", "sipu_a3", "sipu_unbalance", "fcps_lsun"])
def test_default_fit_is_as_likely_as_one_from_the_true_clusters(dataset, name):
    data = dataset(name)
    X, y = data["X"].astype(np.float64), data["y"]
    means = [X[y == label].mean(axis=0) for label in np.unique(y)]
    informed = reference.GaussianMixture(len(means), means_init=means, random_state=0).fit(X)
    assert GaussianMixture(len(means), random_state=0).fit(X).score(X) > informed.score(X) - 0.01


def test_large_data_is_solved_on_a_sample(overlapping):
    X, model = overlapping(60_000), GaussianMixture(3, random_state=0)
    assert count_passes(model, X) == 2 + model.n_iter_ <= 5
    theirs = reference.GaussianMixture(3, random_state=0).fit(X)
    assert theirs.n_iter_ > 5
    assert model.score(X) > theirs.score(X) - 0.005


def test_a_small_distant_cluster_survives_sampling():
    X, truth = make_blobs([30_000, 30_000, 6], centers=[[0, 0], [12, 0], [0, 900]], random_state=0)
    assert adjusted_rand_score(truth, GaussianMixture(3, random_state=0).fit_predict(X)) == 1


def test_restarts_share_their_passes(overlapping):
    model = GaussianMixture(3, n_init=5, init_params="k-means++", tol=0, max_iter=6, random_state=0)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert count_passes(model, overlapping()) == 1 + 6


@pytest.mark.parametrize("init_params", ["k-means++", "random_from_data", "random"])
def test_the_best_restart_wins(init_params):
    X, _ = make_blobs(600, centers=9, cluster_std=0.5, random_state=1)
    model = GaussianMixture(9, init_params=init_params, random_state=0)
    one = model.fit(X).lower_bound_
    assert model.set_params(n_init=20).fit(X).lower_bound_ > one


def test_likelihood_never_falls(overlapping, covariance_type):
    model = GaussianMixture(4, covariance_type=covariance_type, tol=1e-4, random_state=0)
    model.set_params(reg_covar=0, max_iter=500).fit(overlapping())
    assert len(model.history_) == model.n_iter_ > 3
    assert np.all(np.diff(model.history_) > 0)


def test_default_fit_does_not_depend_on_chunks(overlapping):
    X = overlapping(40_000)
    whole, cut = (
        GaussianMixture(3, random_state=0).fit(rows) for rows in (X, da.from_array(X, (7001, 2)))
    )
    assert_allclose(cut.means_, whole.means_, atol=1e-8)


def test_given_means_keep_their_order_and_need_no_random_state():
    centers = np.array([[9.0, 0], [0, 0], [0, 9]])
    X, truth = make_blobs(30_000, centers=centers, cluster_std=[0.1, 0.3, 0.8], random_state=0)
    first, second = (GaussianMixture(3, means_init=centers).fit(X) for _ in range(2))
    assert_array_equal(first.labels_, truth)
    assert_array_equal(first.covariances_, second.covariances_)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 901}, "n_samples=900 should be >= n_components=901"),
        ({"covariance_type": "round"}, "'covariance_type'.*'spherical'. Got 'round'"),
        ({"reg_covar": -1}, "'reg_covar'.*Got -1"),
        ({"weights_init": [0.5, 0.6]}, "'weights_init'.*the sum 1.1"),
        ({"weights_init": [1.5, -0.5]}, "'weights_init'.*the least value -0.5"),
        ({"means_init": np.zeros((2, 4))}, r"'means_init' must have shape \(2, 5\)"),
        ({"precisions_init": [np.eye(5), -np.eye(5)]}, "positive definite for component 1"),
        ({"precisions_init": [np.tri(5), np.eye(5)]}, "symmetric.*for component 0"),
        ({"precisions_init": [1, 0], "covariance_type": "spherical"}, "positive for component 1"),
    ],
)
def test_bad_parameters_are_named(overlapping, parameters, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(2).set_params(**parameters).fit(overlapping())


def test_warm_start_refuses_another_shape(overlapping):
    model = GaussianMixture(2, warm_start=True, random_state=0).fit(overlapping())
    with pytest.raises(ValueError, match="2 'full' components into 2 'diag'"):
        model.set_params(covariance_type="diag").fit(overlapping())


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_values_without_a_square_are_refused(overlapping, scale):
    X = overlapping() * scale
    with pytest.raises(ValueError, match="Scale X"):
        GaussianMixture(means_init=X[:1]).fit(X)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("sizes", "centers", "spreads", "basis"),
    [
        ([540, 30, 30], [[0, 0], [8, 2], [8, -2]], [1.8, 0.4, 0.4], np.eye(2)),
        ([200] * 3, [[0, 0], [0, 3], [0, 6]], [[4, 0.4]] * 3, [[0.8, 0.6], [-0.6, 0.8]]),
        ([200] * 3, [[0, 0], [0, 8], [8, 4]], 1, np.diag([1000, 1])),
    ],
    ids=["uneven", "stripes", "mixed units"],
)
def test_gaussians_that_k_means_cuts_through_are_found(sizes, centers, spreads, basis, seed):
    X, truth = make_blobs(sizes, centers=centers, cluster_std=spreads, random_state=seed)
    found = GaussianMixture(3, random_state=seed).fit_predict(X @ basis)
    assert adjusted_rand_score(truth, found) > 0.95
