"""Every estimator gives the same result wherever it runs, and leaves nothing behind."""

import gc
import time

import dask
import dask.array as da
import pytest
from numpy.testing import assert_array_equal

from daskweak._engine import cache

pytestmark = pytest.mark.usefixtures("several_blocks")

# These read the rows once, whatever the memory budget.
ONE_PASS = {"AgglomerativeClustering", "Krab", "TaxonomicClassifier", "BagEmbedding", "MLkNN"}


def assert_identical(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert_array_equal(found[name], values, err_msg=name)


def results_of(subject, X, y):
    return subject.computed(subject.fit(X, y), X)


def tasks_left(client):
    """Releasing a task is a message to the scheduler, so this waits a while for it to arrive."""
    gc.collect()
    deadline = time.monotonic() + 10
    while (tasks := list(client.cluster.scheduler.tasks)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return tasks


def test_identical_on_threads_and_on_one(subject, X, y):
    lazy = da.from_array(X, (150, -1))
    with dask.config.set(scheduler="synchronous"):
        expected = results_of(subject, lazy, y)
    with dask.config.set(scheduler="threads", num_workers=3):
        assert_identical(results_of(subject, lazy, y), expected)
    assert not cache._entries


def test_identical_on_a_cluster_and_gone_with_the_model(subject, X, y, cluster):
    lazy = da.from_array(X, (200, -1))
    with dask.config.set(scheduler="threads"):
        expected = results_of(subject, lazy, y)
    assert_identical(results_of(subject, lazy.persist(), y), expected)
    assert tasks_left(cluster) == []
    assert not any(cluster.run(lambda: len(cache._entries)).values())


def test_a_failed_fit_frees_the_cluster(subject, X, y, cluster):
    bad = X.copy()
    bad[-1] = float("nan")
    with pytest.raises(ValueError, match="NaN") as caught:
        subject.fit(da.from_array(bad, (200, -1)), y)
    assert tasks_left(cluster) == []
    assert caught.traceback  # which has kept every frame of the fit alive until here


def test_reading_again_in_every_pass_gives_the_same_result(subject, X, y):
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    lazy = da.from_array(X, (150, -1)).map_blocks(read, meta=X[:0])
    # Out of memory, "auto" means the landmark graph.
    landmarks = {
        name: "landmarks"
        for name in ("kernel", "affinity")
        if subject.make().get_params().get(name) == "auto"
    }
    inputs, labels = subject.inputs(lazy), subject.per_sample(y)
    held = subject.make(**landmarks).fit(inputs, labels)
    n_held = sum(reads)
    with dask.config.set({"daskweak.memory-budget": 0}):
        streamed = subject.make().fit(inputs, labels)
    assert n_held == len(X)
    assert sum(reads) - n_held >= (1 if subject.cls.__name__ in ONE_PASS else 2) * len(X)
    assert_identical(subject.computed(streamed, X), subject.computed(held, X))
