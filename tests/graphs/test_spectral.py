import json
from itertools import product
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import eigh, orthogonal_procrustes
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from daskweak.cluster import SpectralClustering
from daskweak.neighbors import build_graph

# Spectra of L = D − W with w = exp(−ρ² / 10), to four decimals.
EXAMPLES = json.loads(Path(__file__).with_name("worked_examples.json").read_text())
X, truth = make_blobs(900, 3, centers=4, cluster_std=3, random_state=0)


def assert_solves(model, W, atol):
    """The fit's eigenpairs are those of a dense solve, up to the vectors' signs."""
    degrees, k = np.diag(W.sum(axis=1)), len(model.eigenvalues_)
    mass = degrees if model.objective == "ncut" else np.eye(len(W))
    values, vectors = eigh(degrees - W, mass, subset_by_index=(0, k - 1))
    assert_allclose(model.eigenvalues_, values, atol=atol * values[-1])
    assert_allclose(np.abs(np.asarray(model.embedding_).T @ mass @ vectors), np.eye(k), atol=atol)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["name"])
def test_worked_examples(example):
    points, k = np.array(example["points"]), example["n_clusters"]
    model = SpectralClustering(k, affinity="rbf", gamma=0.1, objective="ratiocut").fit(points)
    assert adjusted_rand_score(model.labels_, example["labels"]) == 1
    assert_allclose(model.eigenvalues_, example["eigenvalues"][:k], atol=1e-4)
    for columns in example["eigenspaces"]:
        found, printed = model.embedding_[:, columns], np.array(example["eigenvectors"])[:, columns]
        assert_allclose(found @ orthogonal_procrustes(found, printed)[0], printed, atol=1e-4)
    whole_spectrum = model.set_params(n_components=len(points)).fit(points).eigenvalues_
    assert_allclose(whole_spectrum, example["eigenvalues"], atol=1e-4)


@pytest.mark.parametrize("objective", ["ncut", "ratiocut"])
class TestAgainstADenseSolve:
    @pytest.mark.parametrize("block_size", ["auto", "32 KiB"])
    @pytest.mark.parametrize(
        "convert", [sparse.csr_array, lambda W: da.from_array(W, 400)], ids=["scipy", "dask"]
    )
    def test_iterating_on_a_users_graph(self, objective, convert, block_size):
        W = build_graph(X, "knn", n_neighbors=25).to_scipy().toarray()
        model = SpectralClustering(4, affinity="precomputed", objective=objective, eigen_tol=1e-7)
        with dask.config.set({"daskweak.block-size": block_size}):
            assert_solves(model.fit(convert(W)), W, atol=1e-6)

    @pytest.mark.parametrize("seed", range(3))
    def test_rounding_does_not_build_up_under_a_tight_tolerance(self, objective, seed):
        rows, _ = make_blobs(800, 3, centers=4, cluster_std=3, random_state=seed)
        W = build_graph(rows, "knn", n_neighbors=40).to_scipy().toarray()
        model = SpectralClustering(4, affinity="precomputed", objective=objective, eigen_tol=1e-11)
        assert_solves(model.fit(W), W, atol=1e-8)

    @pytest.mark.parametrize("n_landmarks", [100, 800])
    def test_the_landmark_graph(self, objective, n_landmarks):
        graph = build_graph(X, "landmarks", n_landmarks=n_landmarks, n_neighbors=8)
        model = SpectralClustering(4, affinity="precomputed", objective=objective).fit(graph)
        assert_solves(model, graph.to_scipy().toarray(), atol=1e-3)

    @pytest.mark.parametrize(("n_landmarks", "atol"), [(900, 1e-9), (899, 2e-3), (300, 1e-2)])
    def test_nystrom_approaches_the_full_kernel(self, objective, n_landmarks, atol):
        model = SpectralClustering(
            3,
            affinity="rbf",
            gamma=0.05,
            objective=objective,
            n_landmarks=n_landmarks,
            random_state=0,
        )
        # RatioCut's vectors sit on single outliers, which only a landmark of their own could show.
        rows = np.random.default_rng(0).random((900, 2)) * [40, 9]
        assert_solves(model.fit(rows), np.exp(-0.05 * cdist(rows, rows, "sqeuclidean")), atol)


@pytest.mark.parametrize("seed", range(3))
def test_mincut_is_the_lightest_of_all_cuts(seed):
    points = np.random.default_rng(seed).normal(size=(11, 2)) + 3 * (np.arange(11) % 2)[:, None]
    W = np.exp(-0.3 * cdist(points, points, "sqeuclidean"))
    sides = np.array(list(product([0, 1], repeat=11)))[1:-1]
    labels = SpectralClustering(2, affinity="rbf", gamma=0.3, objective="mincut").fit_predict(
        points
    )
    assert labels @ W @ (1 - labels) == pytest.approx(np.sum(sides @ W * (1 - sides), axis=1).min())


def test_mincut_parts_moons_and_states_its_limits():
    moons, y = make_moons(400, noise=0.04, random_state=0)
    model = SpectralClustering(2, objective="mincut").fit(da.from_array(moons, 150))
    assert adjusted_rand_score(y, model.labels_.compute()) == 1
    assert adjusted_rand_score(y, model.predict(moons + 0.01)) == 1
    with pytest.raises(ValueError, match="takes n_clusters=2"):
        SpectralClustering(3, objective="mincut").fit(moons)
    with pytest.raises(ValueError, match="at most 10,000 rows"):
        SpectralClustering(2, objective="mincut").fit(np.tile(moons, (30, 1)))
    with pytest.raises(ValueError, match="needs every edge"):
        SpectralClustering(2, objective="mincut", affinity="landmarks").fit(moons)


@pytest.mark.parametrize("n", [200, 2000, 30_000])
def test_default_solves_two_moons(n):
    moons, y = make_moons(n, noise=0.05, random_state=0)
    assert adjusted_rand_score(y, SpectralClustering(2, random_state=0).fit_predict(moons)) > 0.999


@pytest.mark.parametrize("affinity", ["auto", "nearest_neighbors", "landmarks", "rbf"])
def test_predict_continues_the_rings(affinity):
    rings, y = make_circles(4000, noise=0.04, factor=0.4, random_state=0)
    model = SpectralClustering(2, affinity=affinity, random_state=0).fit(rings[:3000])
    assert_array_equal(model.predict(rings[:3000]), model.labels_)
    assert adjusted_rand_score(y, np.r_[model.labels_, model.predict(rings[3000:])]) == 1


def test_stray_clumps_and_copies_do_not_use_up_clusters():
    rng = np.random.default_rng(0)
    bridged, y = make_blobs(4000, centers=[[0, 0], [6, 0]], random_state=0)
    clumps = [center + 1e-3 * rng.normal(size=(15, 2)) for center in ([-20, 0], [25, 3], [30, -9])]
    rows = np.vstack([bridged, *clumps, np.repeat(bridged[:20], 30, axis=0)])
    expected = np.r_[y, np.repeat([0, 1, 1], 15), np.repeat(y[:20], 30)]
    assert (
        adjusted_rand_score(expected, SpectralClustering(2, random_state=0).fit_predict(rows))
        > 0.97
    )


def test_more_rows_do_not_blur_the_moons(crowded_moons):
    moons, y = crowded_moons
    assert adjusted_rand_score(y, SpectralClustering(2, random_state=0).fit_predict(moons)) > 0.98


def test_a_small_distant_group_is_a_cluster_also_beside_a_huge_constant_column():
    rows, y = make_blobs([10_000, 90], centers=[[0, 0], [1000, 0]], random_state=0)
    rows = np.column_stack([rows, np.full(len(rows), 1.7e18)])
    assert adjusted_rand_score(y, SpectralClustering(2, random_state=0).fit_predict(rows)) == 1


def test_a_chosen_graph_with_many_components_splits_none():
    rows, y = make_blobs(2000, centers=100 * np.arange(60).reshape(30, 2), random_state=0)
    model = SpectralClustering(3, affinity="nearest_neighbors", random_state=0).fit(rows)
    assert len(set(zip(y, model.labels_, strict=True))) == 30
    assert_allclose(model.eigenvalues_, 0, atol=1e-12)


@pytest.mark.parametrize("n", [300, 900], ids=["dense", "iterative"])
@pytest.mark.parametrize("objective", ["ncut", "ratiocut"])
def test_rows_without_edges_are_left_out(n, objective):
    W = build_graph(X[:n], "knn").to_scipy()
    model = SpectralClustering(3, affinity="precomputed", objective=objective)
    expected = model.fit(W).eigenvalues_
    assert_allclose(
        model.fit(sparse.block_diag([W, np.zeros((3, 3))])).eigenvalues_, expected, atol=1e-7
    )
    with pytest.raises(ValueError, match="no edges"):
        model.fit(sparse.csr_array((n, n)))


def test_more_components_than_clusters_join_their_neighbours():
    centers = [[0, 0], [20, 0], [200, 0], [220, 0]]
    rows, y = make_blobs([400, 200, 400, 200], centers=centers, random_state=0)
    assert adjusted_rand_score(y // 2, SpectralClustering(2).fit_predict(rows)) == 1


@pytest.mark.parametrize(
    ("name", "least"),
    [("sipu_spiral", 1), ("fcps_chainlink", 1), ("pendigits", 0.84), ("mnist", 0.75)],
)
def test_defaults_on_public_data(dataset, name, least):
    data = dataset(name)
    labels = SpectralClustering(data["y"].max() + 1, random_state=0).fit_predict(data["X"])
    assert normalized_mutual_info_score(data["y"], labels) >= least - 1e-12
