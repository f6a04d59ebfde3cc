"""The estimators that choose their own number of clusters."""

import json

import dask.array as da
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.linalg import eigh
from sklearn import mixture
from sklearn.base import clone
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import daskweak
from daskweak._algorithms.centers.valleys import Group, _shortfall
from daskweak._algorithms.graphs.eigengap import count_clusters
from daskweak._algorithms.mixtures.covariances import COVARIANCE_TYPES
from daskweak._algorithms.mixtures.regularisation import Regulariser
from daskweak._algorithms.mixtures.sizing import _Search
from daskweak._algorithms.mixtures.starts import clusters_of
from daskweak._cli import main
from daskweak._engine import Sample
from daskweak.cluster import KMeans, SpectralClustering
from daskweak.mixture import GaussianMixture

ESTIMATORS = [KMeans, GaussianMixture, SpectralClustering]
every_estimator = pytest.mark.parametrize("cls", ESTIMATORS)
NOISES = {
    "gaussian": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.uniform(-2, 2, size),
    "heavy-tailed": lambda rng, size: rng.standard_t(4, size),
    "long": lambda rng, size: rng.normal(size=size) * np.geomspace(2, 0.2, size[1]),
    "rounded": lambda rng, size: rng.normal(size=size).round(),
    "repeated": lambda rng, size: rng.normal(size=(size[0] // 5, size[1])).repeat(5, axis=0),
}


def blobs(n, d, k, noise="gaussian", seed=0):
    """Clusters on a grid of spacing 16, with the rows sorted by cluster."""
    side = max(int(np.ceil(k ** (1 / d))), 2)
    centers = np.zeros((k, d))
    centers[:, : min(d, 8)] = np.transpose(np.unravel_index(np.arange(k), [side] * min(d, 8)))
    y = np.arange(n) * k // n
    return 16 * centers[y] + NOISES[noise](np.random.default_rng(seed), (n, d)), y


def auto(cls, **params):
    return cls("auto", **{"random_state": 0} | params)


def count(model):
    return model.n_components_ if isinstance(model, GaussianMixture) else model.n_clusters_


@pytest.mark.parametrize("cls", [KMeans, GaussianMixture])
@pytest.mark.parametrize(
    "name", ["sipu_s1", "sipu_a1", "sipu_a3", "sipu_r15", "fcps_hepta", "sipu_unbalance"]
)
def test_finds_the_true_number_in_public_data(dataset, cls, name):
    data = dataset(name)
    spare = 3 if (cls, name) == (GaussianMixture, "sipu_s1") else 0
    assert 0 <= count(auto(cls).fit(data["X"])) - (data["y"].max() + 1) <= spare


@every_estimator
@pytest.mark.parametrize(("n", "d", "k"), [(600, 2, 1), (100, 100, 1), (150, 2, 3), (240, 100, 6)])
def test_finds_planted_clusters(cls, n, d, k):
    X, y = blobs(n, d, k)
    model = auto(cls).fit(X)
    assert count(model) == k
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("k", [1, 6])
@pytest.mark.parametrize("noise", NOISES)
def test_kmeans_keeps_clusters_of_any_shape_whole(noise, k):
    assert auto(KMeans).fit(blobs(1500, 2, k, noise)[0]).n_clusters_ == k


def test_kmeans_cuts_finer_for_many_clusters():
    assert auto(KMeans).fit(blobs(2400, 3, 150)[0]).n_clusters_ == 150


@pytest.mark.parametrize("cls", [KMeans, GaussianMixture])
def test_a_small_distant_cluster_is_found_in_many_rows(cls):
    X, y = blobs(150_000, 2, 2)
    X[:40], y[:40] = X[:40] - 30, 2
    model = auto(cls).fit(da.from_array(X, (40_000, -1)))
    assert isinstance(model.labels_, da.Array)
    assert adjusted_rand_score(y, model.labels_.compute()) == 1


@pytest.mark.parametrize("cls", [KMeans, GaussianMixture])
def test_a_wild_row_gets_a_cluster_and_spoils_no_other(cls):
    X, y = blobs(600, 3, 3)
    X[0], y[0] = 1e6, 3
    assert adjusted_rand_score(y, auto(cls).fit(X).labels_) == 1


@pytest.mark.parametrize("cls", [KMeans, GaussianMixture])
@pytest.mark.parametrize("k", [1, 2, 7])
def test_a_few_repeated_rows_are_each_a_cluster(cls, k):
    points = np.random.default_rng(0).normal(size=(k, 3))
    assert count(auto(cls).fit(points.repeat(20, axis=0))) == k
    assert count(auto(cls).fit(points, sample_weight=np.full(k, 20))) == k


@pytest.mark.parametrize("cls", [KMeans, GaussianMixture])
def test_a_value_that_many_rows_share_is_a_cluster(cls):
    X, y = blobs(600, 2, 2)
    X, y = np.vstack([X, np.full((900, 2), -12.0)]), np.append(y, np.full(900, 2))
    assert adjusted_rand_score(y, auto(cls).fit(X).labels_) == 1


@pytest.mark.parametrize("cls", [KMeans, GaussianMixture])
def test_rows_of_no_weight_make_no_cluster(cls):
    X, y = blobs(400, 2, 4)
    assert count(auto(cls).fit(X, sample_weight=(y > 0) * 0.01)) == 3


def test_kmeans_counts_sparse_rows_by_their_directions():
    rng, y = np.random.default_rng(0), np.arange(500) % 5
    words = rng.random((500, 400)) < np.where(np.arange(400) // 80 == y[:, None], 0.2, 0.01)
    X = sparse.csr_array(words * rng.uniform(1, 50, (500, 1)))
    assert adjusted_rand_score(y, auto(KMeans, metric="cosine").fit(X).labels_) == 1


def test_kmeans_ends_at_a_fixed_point_of_lloyds_algorithm():
    X, _ = blobs(900, 2, 4, "heavy-tailed")
    model = auto(KMeans, tol=0).fit(X)
    assert_allclose(model.cluster_centers_, [X[model.labels_ == j].mean(axis=0) for j in range(4)])


def test_kmeans_warns_of_clusters_that_it_cuts_through():
    X = np.random.default_rng(0).normal(size=(1000, 2)) * [20, 1]
    X[::2, 1] += 9
    with pytest.warns(UserWarning, match="X has 2 clusters, but they are not round"):
        auto(KMeans).fit(X)


@pytest.mark.parametrize(
    "model",
    [
        auto(KMeans, n_init=3),
        auto(KMeans, init="random"),
        auto(GaussianMixture, n_init=2),
        auto(GaussianMixture, init_params="k-means++"),
        *(auto(GaussianMixture, covariance_type=kind) for kind in ("tied", "diag", "spherical")),
        auto(SpectralClustering, objective="ratiocut"),
        auto(SpectralClustering, n_components=2),
        auto(SpectralClustering, affinity="landmarks"),
        auto(SpectralClustering, affinity="rbf", n_landmarks=100),
    ],
    ids=repr,
)
def test_other_settings_find_the_same_number(model):
    X, _ = blobs(450, 2, 3)
    assert count(model.fit(X)) == 3
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    "model", [auto(KMeans, init=np.eye(2)), auto(GaussianMixture, means_init=np.eye(2))], ids=repr
)
def test_a_given_start_is_refused(model):
    with pytest.raises(ValueError, match="can't be 'auto'"):
        model.fit(blobs(50, 2, 2)[0])


def test_a_warm_start_keeps_the_number_that_was_chosen():
    model = auto(GaussianMixture, warm_start=True).fit(blobs(300, 2, 3)[0])
    assert model.fit(blobs(300, 2, 2)[0]).n_components_ == 3


@pytest.mark.parametrize(
    "scales", [[(5, 1), (1, 5)], [(1, 1), (5, 5)], [(8, 0.3), (0.3, 8), (40, 40)]], ids=str
)
def test_components_with_one_centre_are_added_as_bic_would(scales):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(400, 2)) * scale for scale in scales])
    bics = [mixture.GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 6)]
    model = auto(GaussianMixture).fit(X)
    assert model.n_components_ == len(scales)
    assert model.bic(X) < min(bics) + 1


def test_lines_that_cross_get_one_component_each():
    rng = np.random.default_rng(0)
    turns = [[[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in (0, 1, 2)]
    X = np.vstack([rng.normal(size=(400, 2)) * [8, 0.3] @ turn for turn in turns])
    assert auto(GaussianMixture).fit(X).n_components_ == 3


@pytest.mark.parametrize(("least", "expected"), [(1, 3), (4, 4)])
def test_spare_components_are_removed(least, expected):
    X, y = blobs(600, 2, 3)
    data = Sample(np.arange(600), X, None, np.ones(600))
    regulariser = Regulariser.of(COVARIANCE_TYPES["full"], np.ones(2), "auto")
    search = _Search(data, data.rows(), regulariser, np.random.default_rng(0))
    halved = search.fit(clusters_of(data, 2 * y + (X[:, 0] % 16 < 8), 6, diagonal=False))
    assert len(search.shrink(halved, least).mixture.means) == expected


def test_a_mixture_finds_clusters_beside_a_column_in_large_units():
    X, y = blobs(900, 2, 6)
    X = np.column_stack([X, 1e5 * np.random.default_rng(1).normal(size=900), np.ones(900)])
    assert adjusted_rand_score(y, auto(GaussianMixture).fit(X).labels_) == 1


@pytest.mark.parametrize(
    "make", [make_moons, lambda n, **more: make_circles(n, factor=0.4, **more)]
)
def test_the_eigengap_leaves_long_clusters_whole(make):
    X, y = make(600, noise=0.05, random_state=0)
    assert adjusted_rand_score(y, auto(SpectralClustering).fit(X).labels_) == 1


def test_the_spectrum_is_cut_after_the_gap():
    y = np.arange(120) // 30
    noise = np.random.default_rng(0).random((120, 120))
    W = np.where(y[:, None] == y, 1, 0.01) * (noise + noise.T) * (1 - np.eye(120))
    model = auto(SpectralClustering, affinity="precomputed").fit(W)
    D = np.diag(W.sum(axis=1))
    assert_allclose(model.eigenvalues_, eigh(D - W, D)[0][:4], atol=1e-12)
    assert model.embedding_.shape == (120, 4)
    assert_array_equal(model.labels_, y)


@pytest.mark.parametrize("copies", [1, 2, 5])
@pytest.mark.parametrize(
    "shape", [np.arange(20) ** 2, (np.arange(1, 21) // 2) ** 2], ids=["path", "ring"]
)
def test_the_steps_in_a_paths_or_rings_spectrum_are_no_gaps(shape, copies):
    assert count_clusters(np.repeat(shape, copies) * 1e-4) == copies


def test_the_shortfall_is_the_root_of_the_g_statistic():
    statistic = stats.power_divergence([12, 88], [30, 70], lambda_="log-likelihood").statistic
    found = _shortfall(np.array([12.0, 40]), np.array([88.0, 60]), np.array(0.3))
    assert_allclose(found, [np.sqrt(statistic), 0])


def test_a_row_is_projected_by_the_mean_of_the_others():
    X = np.random.default_rng(0).normal(size=(20, 30))
    data = Sample(np.arange(20), X, None, np.ones(20))
    first, second = Group.of(data, np.arange(10)), Group.of(data, np.arange(10, 20))
    lines = [second.center - np.delete(X[:10], i, axis=0).mean(axis=0) for i in range(10)]
    expected = np.einsum("ij,ij->i", X[:10] - first.center, lines)
    assert_allclose(first.towards(second) * np.sum((second.center - first.center) ** 2), expected)


@every_estimator
def test_chunks_workers_and_units_change_nothing(cls, cluster, tmp_path):
    X, _ = blobs(450, 2, 5)
    whole = auto(cls).fit(X)
    moved = da.from_array((X * 1e3 + 1e7).astype(np.float32), (170, 1))
    model = clone(whole).fit(moved)
    assert_array_equal(model.labels_.compute(), whole.labels_)
    daskweak.save(model, tmp_path / "model")
    loaded = daskweak.load(tmp_path / "model")
    assert count(loaded) == 5
    assert_array_equal(loaded.predict(moved).compute(), whole.labels_)


@every_estimator
def test_the_command_line_reports_the_number(cls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", blobs(200, 2, 4)[0])
    name = "n_components" if cls is GaussianMixture else "n_clusters"
    command = f"fit {cls.__name__} rows.npy -o out -p {name}=auto -p random_state=0"
    assert f"Chosen: {name}=4" in CliRunner().invoke(main, command).output
    assert json.loads((tmp_path / "out/summary.json").read_text())[name] == 4
