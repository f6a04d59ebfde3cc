"""A job and the cluster it runs on. Workers that differ are real processes."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import time

import dask
import pytest
from distributed import Client, LocalCluster, get_client

from daskweak import __version__
from daskweak._cli import workers
from daskweak._cli.workers import Workers
from daskweak._locations import Location

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
OLDER = "__version__ = '0.0.1'"
MISSING = "raise ModuleNotFoundError('daskweak')"


def small_cluster(n_workers=1, **options):
    options = {"protocol": "tcp", "processes": False, **LOOPBACK, **options}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, **options)


@pytest.fixture
def address():
    with small_cluster() as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def start_worker(address, tmp_path):
    """Starts a worker in a folder of its own, where `package` stands in for daskweak."""
    started = []

    def start(package=None):
        home = tmp_path / "worker"
        home.mkdir()
        if package:
            (home / "daskweak.py").write_text(package)
        options = "--no-nanny --nthreads 1 --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options.split()]
        started.append(subprocess.Popen(command, cwd=home, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


# Each process has its own, as each machine has its own disk.
OWN_DISK = Location("/proc/self/cwd/data")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
FAULTS = [
    (OLDER, f"has daskweak 0.0.1. Install daskweak {__version__}"),
    (MISSING, "has no daskweak"),
    pytest.param(None, f"cannot see {OWN_DISK}", marks=needs_proc),
]


@pytest.fixture
def shared(tmp_path, monkeypatch):
    (tmp_path / "data").touch()
    monkeypatch.chdir(tmp_path)
    return [OWN_DISK] if sys.platform == "linux" else []


@pytest.mark.parametrize(("package", "message"), FAULTS)
def test_an_unfit_worker_is_an_error_before_any_work(
    address, start_worker, shared, package, message
):
    start_worker(package)
    job = Workers(address, count=2, wait=60).connected(*shared)
    with pytest.raises(ValueError, match=f"The worker tcp://.* {message}"), job:
        pytest.fail("The job began.")


@pytest.mark.parametrize(("package", "message"), FAULTS)
def test_an_unfit_worker_cannot_join_later(address, start_worker, shared, package, message):
    with Workers(address).connected(*shared):
        late = start_worker(package)
        assert f"A running job refuses this worker: it {message}" in late.communicate(None, 60)[1]
        assert late.returncode != 0
        assert get_client().submit(os.getpid).result() == os.getpid()


def test_a_fit_worker_joins_later_and_sees_a_glob(address, start_worker, tmp_path):
    (tmp_path / "part-0.csv").touch()
    with Workers(address).connected(Location.of(tmp_path / "part-*.csv")):
        late = start_worker()
        get_client().wait_for_workers(2, timeout=60)
        assert late.pid in get_client().run(os.getpid).values()


def test_a_job_leaves_no_rule_behind_on_the_scheduler():
    with small_cluster() as cluster:
        scheduler = cluster.scheduler
        before = {*scheduler.plugins, *scheduler.worker_plugins}
        with Workers(cluster.scheduler_address).connected():
            assert scheduler.worker_plugins.keys() - before
        cluster.sync(asyncio.sleep, 0.2)
        assert {*scheduler.plugins, *scheduler.worker_plugins} == before


def test_too_few_workers_in_time(address):
    message = f"Only 1 of 3 workers joined {address} in 0.3 s"
    with pytest.raises(TimeoutError, match=message), Workers(address, 3, wait=0.3).connected():
        pytest.fail("The job began.")


def test_a_late_scheduler_is_waited_for(capsys):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
    clusters = []
    late = threading.Timer(1.2, lambda: clusters.append(small_cluster(scheduler_port=port)))
    late.start()
    try:
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            Workers(f"tcp://127.0.0.1:{port}", wait=60).connected(),
        ):
            assert get_client().submit(abs, -1).result() == 1
    finally:
        late.join()
        clusters[0].close()
    assert "Waiting for the scheduler" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "message"), [(None, "needs a certificate"), ("no-such.crt", "cannot be read")]
)
def test_tls_without_a_certificate_is_not_waited_for(address, file, message):
    files = {f"distributed.comm.tls.{key}": file for key in ("ca-file", "client.cert")}
    job = Workers(address.replace("tcp", "tls"), wait=5).connected()
    with dask.config.set(files), pytest.raises(ValueError, match=message), job:
        pytest.fail("The job began.")


def test_a_cluster_is_not_idle_while_its_job_is_busy_on_the_client(monkeypatch):
    monkeypatch.setattr(workers, "_PULSE_SECONDS", 0.05)
    with small_cluster() as cluster:

        def idle_seconds():
            time.sleep(1)
            return time.time() - (cluster.scheduler.idle_since or time.time())

        with Workers(cluster.scheduler_address).connected():
            assert idle_seconds() < 0.3
        assert max(idle_seconds(), idle_seconds()) > 0.3


def test_an_adaptive_cluster_without_workers_gets_one():
    with small_cluster(n_workers=0) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        with Workers(cluster.scheduler_address, wait=30).connected():
            assert len(get_client().nthreads()) == 1


def test_without_a_scheduler_there_is_no_cluster(monkeypatch):
    monkeypatch.setattr(Client, "__init__", lambda *_, **__: pytest.fail("A client was made."))
    with Workers().connected(Location("/no/such/path")):
        assert dask.delayed(os.getpid)().compute() == os.getpid()
