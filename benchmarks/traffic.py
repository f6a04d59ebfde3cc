"""What an iteration costs a cluster, in counts. Run `python -m benchmarks.traffic`."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest import mock

import click
import dask.array as da
from dask.utils import format_bytes
from distributed import Client, LocalCluster
from distributed.comm.tcp import TCP

from benchmarks import data
from benchmarks.markdown import echo_header, echo_row
from daskweak._algorithms.neighbors import search
from daskweak._engine import Iterations, layout
from daskweak._engine.cluster import Cluster
from daskweak.cluster import KMeans, SpectralClustering
from daskweak.mixture import GaussianMixture
from daskweak.semi_supervised import LabelPropagation

N_FEATURES, N_CLASSES = 16, 10
# A whole period of the graph solvers, which detach their vectors now and then.
_N_ITERATIONS = 10
_LOOPS = {
    "k-means": "k-means",
    "EM": "EM",
    "spectral": "eigenvectors",
    "propagation": "conjugate gradients",
}


class _Enough(BaseException):
    pass


def _model(method: str, X: Any) -> Any:
    """One that iterates on all rows, and goes on for long enough."""
    start = X[:N_CLASSES]
    return {
        "k-means": KMeans(N_CLASSES, init=start, tol=0),
        "EM": GaussianMixture(N_CLASSES, means_init=start, tol=0, random_state=0),
        "spectral": SpectralClustering(N_CLASSES, affinity="nearest_neighbors", eigen_tol=1e-9),
        "propagation": LabelPropagation("knn", balance=False),
    }[method]


@contextmanager
def small_workers(n_workers: int) -> Iterator[Client]:
    """In this process, but talking over TCP as real ones do."""
    local: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    local |= {"processes": False, "protocol": "tcp", "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, memory_limit=0, **local) as workers,
        Client(workers) as client,
    ):
        yield client


class _Meter:
    """Running totals of a cluster that lives in this process."""

    def __init__(self, client: Client, patches: ExitStack) -> None:
        self._client, self._totals = client, Counter[str]()
        write, wait = TCP.write, Cluster._wait

        async def counted_write(comm: TCP, *args: Any, **kwargs: Any) -> int:
            nbytes: int = await write(comm, *args, **kwargs)
            own = [client.scheduler_comm.comm, *client.rpc._created]
            ends = {comm.local_address, comm.peer_address}
            self._totals["client"] += nbytes * any(each.local_address in ends for each in own)
            return nbytes

        def counted_wait(cluster: Cluster, *args: Any, **kwargs: Any) -> None:
            wait(cluster, *args, **kwargs)
            self._totals["rounds"] += 1

        patches.enter_context(mock.patch.object(TCP, "write", counted_write))
        patches.enter_context(mock.patch.object(Cluster, "_wait", counted_wait))

    def read(self) -> Counter[str]:
        for worker in self._client.cluster.workers.values():
            while worker.transfer_incoming_log:
                for key, nbytes in worker.transfer_incoming_log.popleft()["keys"].items():
                    self._totals["boundary" if "export" in key[0] else "other"] += nbytes
        return self._totals + Counter(tasks=self._client.cluster.scheduler.n_tasks)


def measure(client: Client, method: str, n_rows: int, n_blocks: int) -> dict[str, float]:
    """For one iteration: tasks, rounds, and the bytes through the client and between workers."""
    X, y = data.sheets(n_rows, N_FEATURES, N_CLASSES, dimension=4)
    readings, record = list[Counter[str]](), Iterations.record
    with ExitStack() as patches, suppress(_Enough):
        meter = _Meter(client, patches)

        def read_meter(loop: Iterations, *args: Any, **kwargs: Any) -> None:
            record(loop, *args, **kwargs)
            if loop.name == _LOOPS[method]:
                if len(loop) == 1:
                    readings.clear()
                readings.append(meter.read())
                # A loop on a sample makes no rounds.
                if len(readings) > _N_ITERATIONS + 1 and (readings[-1] - readings[1])["rounds"]:
                    raise _Enough

        patches.enter_context(mock.patch.object(Iterations, "record", read_meter))
        for module in (layout, search):
            patches.enter_context(mock.patch.object(module, "count_blocks", return_value=n_blocks))
        rows = da.from_array(X, (-(-n_rows // n_blocks), -1)).persist()
        _model(method, X).fit(rows, data.few_labels(y, 10))
        raise RuntimeError(f"{method} has converged too soon to be measured.")
    spent = readings[-1] - readings[1]
    names = ("tasks", "rounds", "client", "boundary", "other")
    return {name: spent[name] / _N_ITERATIONS for name in names}


@click.command()
@click.argument("methods", nargs=-1, type=click.Choice(list(_LOOPS)))
@click.option("--workers", multiple=True, default=[2, 8, 32], show_default=True)
@click.option("--rows", multiple=True, default=[20_000, 80_000], show_default=True)
def main(methods: tuple[str, ...], workers: tuple[int, ...], rows: tuple[int, ...]) -> None:
    """Count one iteration of METHODS on 16 features and 10 classes, with a block for each worker.

    Between workers go a graph's boundary rows, and others: partial sums, or blocks that dask moves.
    """
    costs = "tasks", "rounds", "through the client", "boundary rows", "others between workers"
    echo_header("method", "workers", "rows", *costs)
    for n_workers in workers:
        with small_workers(n_workers) as client:
            for method, n_rows in itertools.product(methods or _LOOPS, rows):
                tasks, rounds, *sizes = measure(client, method, n_rows, n_workers).values()
                cells = [f"{tasks:.0f}", f"{rounds:.1f}", *(format_bytes(int(n)) for n in sizes)]
                echo_row([method, n_workers, f"{n_rows:,}", *cells])


if __name__ == "__main__":
    main()
