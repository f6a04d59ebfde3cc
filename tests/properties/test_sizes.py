"""Sizes that cannot work are refused by name, before a row is read or a table allocated."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

from daskweak._engine import cluster as clusters
from daskweak._engine import sizes
from daskweak._models.registry import estimators
from daskweak.cluster import KMeans, SpectralClustering
from daskweak.linear_model import LinearClassifier
from daskweak.metrics import pairwise_distances
from daskweak.mil import Bags
from daskweak.mixture import GaussianMixture
from daskweak.neighbors import build_graph, kneighbors

TALL, WIDE, LONG = (10**9, 64), (1000, 50_000), (400_000, 64)
CASES = [
    ("GaussianMixture", {}, WIDE, "Covariance matrices of 50,000 features.*'diag'"),
    ("GaussianMixture", {"n_components": "auto"}, WIDE, "'diag'"),
    ("GaussianMixture", {"covariance_type": "tied"}, WIDE, "'diag'"),
    ("GaussianMixture", {"n_components": 10**8, "covariance_type": "diag"}, TALL, "n_components"),
    ("MixtureClassifier", {"covariance_type": "full"}, WIDE, "'diag'"),
    ("KMeans", {"n_clusters": 10**8}, TALL, "100,000,000 centres.*n_clusters"),
    ("ConstrainedKMeans", {"n_clusters": 10**4}, (10**4, 10**6), "n_clusters"),
    ("Forel", {"n_clusters": 30_000}, TALL, "90,008 candidate spheres.*n_clusters"),
    ("BoxTaxonomy", {"max_samples": 10**9}, TALL, "1,000,000,000 rows.*max_samples"),
    ("AgglomerativeClustering", {"n_landmarks": 10**9}, TALL, "n_landmarks"),
    ("Krab", {"n_landmarks": 10**9}, TALL, "n_landmarks"),
    ("TaxonomicClassifier", {"n_landmarks": 10**6}, (10**5, 10**6), "n_landmarks"),
    ("SpectralClustering", {"n_landmarks": 10**8}, TALL, "n_landmarks"),
    ("SpectralClustering", {"n_neighbors": 10**6, "n_landmarks": 10**6}, TALL, "n_neighbors"),
    ("SpectralClustering", {"n_clusters": 10**6}, TALL, "number of clusters"),
    ("SpectralClustering", {"affinity": "rbf", "n_landmarks": 10**5}, TALL, "n_landmarks"),
    ("LabelPropagation", {"kernel": "rbf", "n_landmarks": 25_000}, (25_000, 2), "25,000 rows"),
    ("TransductiveSVM", {"kernel": "rbf", "n_landmarks": 10**5}, LONG, "100,000 landmarks"),
    ("MLkNN", {"n_neighbors": 10**5}, LONG, "n_neighbors"),
    ("MISVM", {"n_landmarks": 10**5}, LONG, "n_landmarks"),
    ("MIMLSVM", {"n_landmarks": 10**5}, LONG, "n_landmarks"),
    ("CCE", {"n_clusters": 10**5}, (10**5, 10**5), "n_clusters"),
    ("BagEmbedding", {"method": "miles", "n_components": 10**5}, LONG, "n_components"),
    ("BagEmbedding", {"method": "vlad", "n_components": 10**5}, (10**5, 10**5), "n_components"),
    ("BagEmbedding", {"method": "concat", "n_components": 10**9}, LONG, "n_components"),
]


@pytest.fixture(autouse=True)
def _a_machine_of_64_GiB(monkeypatch):
    monkeypatch.setattr(sizes, "own_memory_limit", lambda: 64 * 2**30)


def unreadable(shape):
    def fail(block):
        raise AssertionError("X was read")

    zeros = da.zeros(shape, chunks=(shape[0] // 4, -1), dtype=np.float32)
    return zeros.map_blocks(fail, meta=np.empty((0, 0), np.float32))


def peak_of_refusing(call, words):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"would take about .* may use only") as refusal:
            call()
        refusal.match(words)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("name", "params", "shape", "words"), CASES)
def test_a_fit_that_cannot_fit_reads_nothing(name, params, shape, words):
    model, X = estimators()[name](**params), unreadable(shape)
    if getattr(model, "takes_bags", False):
        X = Bags.from_instances(X, np.arange(shape[0]) // 4)
    y = None if shape == TALL else np.arange(X.shape[0]) % 2
    with pytest.raises(ValueError, match=r"would take about .* may use only 64.00 GiB") as refusal:
        model.fit(X, y)
    refusal.match(words)


def test_graphs_of_too_many_neighbours_or_landmarks():
    with pytest.raises(ValueError, match="neighbours of 1,000,000,000 rows need"):
        kneighbors(unreadable(TALL), 10**6)
    with pytest.raises(ValueError, match="Lower n_landmarks"):
        build_graph(unreadable(TALL), kernel="rbf", n_landmarks=10**6)


def test_results_too_large_for_memory_point_to_lazy_ones():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    assert peak_of_refusing(lambda: pairwise_distances(X), "200,000 × 200,000.*dask") < 2**26
    assert pairwise_distances(da.from_array(X)).shape == (200_000, 200_000)
    model = GaussianMixture().fit(X[:100])
    assert peak_of_refusing(lambda: model.sample(10**10), "n_samples") < 2**20


def test_coefficients_for_a_y_of_ids():
    X, ids = sparse.eye_array(4000, 2**18, format="csr"), np.arange(4000)
    words = "262,144 features for 4,000 classes.*not ids"
    assert peak_of_refusing(lambda: LinearClassifier().fit(X, ids), words) < 2**27


def test_an_eigenproblem_that_is_dense_in_effect(monkeypatch):
    monkeypatch.setattr(sizes, "own_memory_limit", lambda: 2**27)
    X = np.random.default_rng(0).normal(size=(3000, 2))
    assert peak_of_refusing(lambda: SpectralClustering(300).fit(X), "3,000 nodes.*KMeans") < 2**25


def test_what_travels_to_the_workers_must_fit_the_smallest(cluster, monkeypatch):
    monkeypatch.setattr(clusters.Cluster, "_limits", [2**36, 2**30])
    with pytest.raises(ValueError, match=r"smallest worker may use only 1\.00 GiB"):
        KMeans(1000).fit(unreadable(WIDE))
