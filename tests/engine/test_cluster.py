"""What only a real cluster shows: task counts, and the loss of a worker."""

import logging

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_moons

from daskweak.cluster import KMeans
from daskweak.semi_supervised import LabelPropagation

X, truth = make_moons(1500, noise=0.12, random_state=0)
y = np.where(np.arange(len(X)) < 6, truth, -1)


@pytest.fixture(autouse=True)
def several_blocks():
    with dask.config.set({"daskweak.block-size": "64 KiB"}):
        yield


@pytest.fixture
def on_iteration(caplog):
    """Registers a function to call with the method's name and number after each iteration."""
    handler, logger = logging.Handler(), logging.getLogger("daskweak")
    caplog.set_level(logging.DEBUG, logger.name)

    def register(function):
        handler.emit = lambda record: record.levelno == logging.DEBUG and function(*record.args[:2])
        logger.addHandler(handler)

    yield register
    logger.removeHandler(handler)


def restart_a_worker(client):
    holders = client.has_what()
    client.restart_workers([max(holders, key=lambda worker: len(holders[worker]))])


def test_the_task_graph_does_not_grow_with_the_iterations(cluster, on_iteration):
    counts = []
    on_iteration(lambda name, number: counts.append(len(cluster.cluster.scheduler.tasks)))
    model = LabelPropagation(balance=False).fit(da.from_array(X, (500, -1)), y)
    assert model.n_iter_ > 30
    assert max(counts[-15:]) <= max(counts[:15]), counts


def test_kmeans_loses_only_a_cache_with_a_worker(cluster, on_iteration):
    lazy, model = da.from_array(np.tile(X, (4, 1)), (1000, -1)), KMeans(12, init=X[:12], tol=0)
    expected = model.fit(lazy).cluster_centers_
    assert model.n_iter_ > 5
    on_iteration(lambda name, number: number == 3 and restart_a_worker(cluster))
    assert_array_equal(model.fit(lazy).cluster_centers_, expected)


@pytest.mark.parametrize("progress", [False, True])
def test_a_solver_starts_again_when_its_state_is_lost(cluster, on_iteration, caplog, progress):
    lazy, lost = da.from_array(X, (500, -1)), []
    expected = LabelPropagation().fit(lazy, y).label_distributions_.compute()

    def interfere(name, number):
        if name == "conjugate gradients" and number == 7 and not lost:
            # Both, as the solver's state may lie with either.
            lost.append(cluster.restart_workers(list(cluster.nthreads())))

    on_iteration(interfere)
    with dask.config.set({"daskweak.progress": progress}):
        model = LabelPropagation().fit(lazy, y)
    assert_array_equal(model.label_distributions_.compute(), expected)
    assert "starting again" in caplog.text


def test_a_recipe_outlives_the_cluster_that_fitted_it(cluster):
    model = KMeans(2, random_state=0).fit(da.from_array(X, (500, -1)))
    assert_array_equal(model.labels_.compute(scheduler="synchronous"), model.predict(X))


def test_the_dashboard_gets_a_span_and_workers_the_plugin(cluster):
    KMeans(2, random_state=0).fit(da.from_array(X, (500, -1)))
    spans = cluster.cluster.scheduler.extensions["spans"].spans_search_by_name
    assert ("daskweak.KMeans",) in spans
    assert all(cluster.run(lambda dask_worker: "daskweak" in dask_worker.plugins).values())
