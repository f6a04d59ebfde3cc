"""A method of each family, all at once on one cluster of processes, while things go wrong.

`python -m benchmarks.faults` does the like to every estimator, at random moments.
"""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from unittest import mock

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_array_equal
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV

from daskweak._engine import open_rows, schedulers, session
from daskweak._engine.cluster import Cluster
from daskweak.cluster import KMeans, SpectralClustering
from daskweak.linear_model import LinearClassifier
from daskweak.mil import Bags, InstanceClassifier
from daskweak.mixture import GaussianMixture
from daskweak.multilabel import BinaryRelevance
from daskweak.semi_supervised import LabelPropagation

X, y = make_moons(1200, noise=0.13, random_state=0)
FEW = np.where(np.arange(len(X)) < 6, y, -1)
BAGS = np.arange(len(X)) // 4
PATIENCE = 120


def bag_scores(rows):
    bags = Bags.from_instances(rows, BAGS, labels=y[::4])
    return InstanceClassifier(random_state=0).fit(bags).decision_function(bags)


def spectral(rows):
    return SpectralClustering(2, eigen_tol=0.1, random_state=0).fit(rows)


def propagation(rows):
    return LabelPropagation(tol=0.01, random_state=np.random.RandomState(0)).fit(rows, FEW)


FITS = {
    "cluster": lambda rows: KMeans(6, init=X[:6], tol=0).fit(rows).cluster_centers_,
    "spectral": lambda rows: spectral(rows).eigenvalues_,
    "mixture": lambda rows: GaussianMixture(3, random_state=0).fit(rows).means_,
    "semi_supervised": lambda rows: propagation(rows).predict_proba(X),
    "linear_model": lambda rows: LinearClassifier().fit(rows, y).coef_,
    "mil": bag_scores,
    "multilabel": lambda rows: BinaryRelevance().fit(rows, X > 0.5).predict_proba(X),
}


def lazy(read=np.asarray):
    return da.from_array(X, (300, -1), name=False).map_blocks(read, meta=X[:0])


@pytest.fixture(scope="module", autouse=True)
def few_blocks():
    with dask.config.set({"daskweak.block-size": "20 KiB"}):
        yield


@pytest.fixture(scope="module")
def undisturbed(few_blocks):
    with dask.config.set(scheduler="threads"):
        return {family: fit(lazy()) for family, fit in FITS.items()}


@pytest.fixture
def workers(cluster):
    """The shared cluster, with its two workers back afterwards."""
    # Starting a worker leaves its thread limits in the environment, and can be slow.
    patient = {"distributed.deploy.lost-worker-timeout": PATIENCE}
    with mock.patch.dict(os.environ), dask.config.set(patient):
        yield cluster
        cluster.wait_for_workers(2, timeout=PATIENCE)


def kill(client, n_workers=1):
    """SIGKILL for those that hold the most. Their nannies start others."""
    client.wait_for_workers(n_workers, timeout=PATIENCE)
    held, pids = client.has_what(), client.run(os.getpid)
    for address in sorted(pids, key=lambda address: -len(held.get(address, ())))[:n_workers]:
        os.kill(pids[address], signal.SIGKILL)


def fit_all(disturbances, fits=FITS, read=np.asarray):
    """Disturbance n happens when every fit has ended, or is about to start its nth pass."""
    arrived = {n: threading.Semaphore(0) for n in disturbances}
    happened = {n: threading.Event() for n in disturbances}
    own, compute = threading.local(), Cluster.compute

    def paused(cluster, graph, keys):
        own.n_passes += 1
        if own.n_passes in disturbances:
            arrived[own.n_passes].release()
            happened[own.n_passes].wait(PATIENCE)
        return compute(cluster, graph, keys)

    def run(fit):
        own.n_passes = 0
        try:
            return fit(lazy(read))
        finally:
            for n in disturbances:
                if n > own.n_passes:
                    arrived[n].release()

    with mock.patch.object(Cluster, "compute", paused), ThreadPoolExecutor(len(fits)) as pool:
        running = {name: pool.submit(copy_context().run, run, fit) for name, fit in fits.items()}
        for n, disturb in disturbances.items():
            assert all(arrived[n].acquire(timeout=PATIENCE) for _ in fits)
            disturb()
            happened[n].set()
    return running


def assert_same(running, undisturbed):
    for family, result in running.items():
        assert_array_equal(result.result(), undisturbed[family], err_msg=family)


def test_workers_killed_again_and_again_and_all_at_once(workers, undisturbed, caplog):
    losses = {2: lambda: kill(workers), 4: lambda: kill(workers, 2), 25: lambda: kill(workers, 2)}
    assert_same(fit_all(losses), undisturbed)
    assert "starting again" in caplog.text


def test_workers_joining_and_retiring(workers, undisturbed):
    first = next(iter(workers.cluster.workers))

    def join():
        workers.cluster.scale(3)
        workers.wait_for_workers(3, timeout=PATIENCE)

    def retire():
        workers.retire_workers([workers.cluster.workers[first].worker_address], close_workers=False)
        workers.cluster.sync(workers.cluster.scale_down, [first])

    assert_same(fit_all({3: join, 25: retire}), undisturbed)


def test_a_read_that_fails_once(cluster, undisturbed, tmp_path):
    def flaky(family):
        def read(block):
            mark = tmp_path / f"{family}-{block[0, 0]}"
            if not mark.exists():
                mark.touch()
                raise TimeoutError("The store is busy.")
            return block

        return lambda rows: FITS[family](rows.map_blocks(read, meta=X[:0]))

    assert_same(fit_all({}, {family: flaky(family) for family in FITS}), undisturbed)
    assert len(list(tmp_path.iterdir())) == 4 * len(FITS)


def test_a_read_that_always_fails(cluster):
    def read(block):
        raise PermissionError("No access to the store.")

    for result in fit_all({}, read=read).values():
        with pytest.raises(PermissionError, match="No access"):
            result.result()


def test_an_error_keeps_its_cause_until_a_later_pass(cluster):
    def read(block):
        raise PermissionError("No access to the store.")

    def late_pass():
        with session("late"):
            held = open_rows(lazy(read)).hold().map(len).hold()
            wait(held.nodes)
            held.gather()

    with pytest.raises(PermissionError, match="No access"):
        late_pass()


def test_what_cannot_be_computed_again_says_so(workers, monkeypatch):
    model, fit = propagation(lazy()), {"graph": propagation}
    monkeypatch.setattr(schedulers, "_MAX_RESTARTS", 1)
    with pytest.raises(ConnectionError, match="short-lived, choose the 'landmarks' graph"):
        fit_all({25: lambda: kill(workers, 2)}, fit)["graph"].result()
    with pytest.raises(ConnectionError, match="lost with part of a solved result"):
        model.transduction_.compute()
    assert np.mean(model.predict(X) == y) > 0.9


@pytest.mark.parametrize("form", [np.asarray, lambda X: lazy()], ids=["numpy", "dask"])
def test_fits_inside_tasks_do_not_deadlock(cluster, form):
    def spread(model, X, y):
        return float(model.decision_function(X).std())

    search = GridSearchCV(LinearClassifier(), {"C": [0.01, 1]}, cv=2, scoring=spread, n_jobs=-1)
    with joblib.parallel_config(backend="dask", client=cluster):
        found = search.fit(form(X), y).cv_results_["mean_test_score"]
    with dask.config.set(scheduler="threads"):
        expected = search.set_params(n_jobs=None).fit(X, y).cv_results_["mean_test_score"]
    assert found == pytest.approx(expected, rel=1e-3)


def test_a_lost_scheduler_is_a_prompt_error(monkeypatch):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster.scheduler_address, set_as_default=False, timeout=3) as client,
        dask.config.set(scheduler=client),
    ):
        running = fit_all({3: lambda: cluster.sync(cluster.scheduler.close)})
        # Or closing the cluster would look for its scheduler for half a minute.
        monkeypatch.setitem(dask.config.get("distributed.comm.timeouts"), "connect", "0.1s")
    for result in running.values():
        with pytest.raises(ConnectionError, match="connection to dask's scheduler was lost"):
            result.result()
