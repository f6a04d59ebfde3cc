"""Small versions of `benchmarks.scale`: bounds on memory, and none on time."""

import shutil
import sys
import tracemalloc

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest

from daskweak._engine import map_rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peaks are read from /proc")

if sys.platform == "linux":
    from benchmarks.scale.jobs import Job
    from benchmarks.scale.runs import measure
    from benchmarks.scale.stores import Stores

MB, GIB = 10**6, 2**30
FEW_ROWS, MANY_ROWS = 2**17, 2**19


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    yield Stores(folder := tmp_path_factory.mktemp("stores"))
    shutil.rmtree(folder)


def traced_peak(job, store, output):
    tracemalloc.start()
    try:
        job.run(store, output)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "job",
    [
        "KMeans",
        "GaussianMixture",
        "SpectralClustering,n_landmarks=100",
        "LabelPropagation,n_landmarks=100",
        "TransductiveSVM",
        "Krab,n_landmarks=200",
        "MISVM,kernel=linear",
        "CCE,max_bags=500,n_clusters=20",
    ],
)
def test_memory_does_not_grow_by_a_number_a_row(job, stores, tmp_path):
    sizes = {"memory-budget": 0, "block-size": "4 MiB", "read-block-size": "4 MiB"}
    with dask.config.set({f"daskweak.{key}": sizes[key] for key in sizes}, scheduler="sync"):
        job, small, large = Job(job), *(Job(job).store(stores, n) for n in (FEW_ROWS, MANY_ROWS))
        job.run(small, tmp_path / "compiled")
        peaks = [traced_peak(job, store, tmp_path / store.name) for store in (small, large)]
    assert peaks[1] - peaks[0] < 8 * (MANY_ROWS - FEW_ROWS)


@pytest.mark.parametrize(("where", "limit"), [("cluster", 3 * GIB // 2), ("process", 5 * GIB // 4)])
def test_a_store_that_does_not_fit_is_neither_held_nor_spilled(where, limit, stores):
    [run] = measure(Job("KMeans"), stores, [6_400_000], where, limit)
    assert run.outcome == "ARI 1.000"
    assert run.restarts == run.spilled == 0
    assert run.reads < 6.5
    assert run.client_peak < 700 * MB


def test_a_model_is_in_a_result_once_and_not_in_each_task():
    table = np.arange(10**5)
    result = map_rows(lambda X: table[X[:, 0].astype(int)], da.ones((50, 2), chunks=5), int)
    [optimized] = dask.optimize(result)
    tasks = dict(optimized.dask).values()
    assert sum(len(cloudpickle.dumps(task)) for task in tasks) < 2 * table.nbytes
    assert result.sum().compute() == 50
