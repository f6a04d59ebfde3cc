"""What the engine adds to the arithmetic. Run `python -m benchmarks.overheads`."""

import gc
import logging
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest import mock

import click
import dask
import dask.array as da
import numpy as np
from dask.utils import format_bytes
from distributed import Client, LocalCluster

from benchmarks.markdown import echo_header, echo_row
from daskweak._engine import Iterations
from daskweak.cluster import KMeans
from daskweak.semi_supervised import LabelPropagation

_N_ROWS, _N_FEATURES, _N_CLUSTERS = 1_000_000, 16, 64


@contextmanager
def two_workers() -> Iterator[Client]:
    local: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **local
        ) as both,
        Client(both) as client,
    ):
        yield client


def after_each_iteration(look: Callable[[], Any], fit: Callable[[], Any]) -> list[Any]:
    seen, record = [], Iterations.record

    def watched(*args: Any, **kwargs: Any) -> None:
        record(*args, **kwargs)
        seen.append(look())

    with mock.patch.object(Iterations, "record", watched):
        fit()
    return seen


def _noise(n_chunks: int, n_rows: int = _N_ROWS) -> da.Array:
    shape, chunks = (n_rows, _N_FEATURES), (n_rows // n_chunks, -1)
    return da.random.default_rng(0).random(shape, np.float32, chunks=chunks)


def _lloyd(max_iter: int) -> KMeans:
    start = np.random.default_rng(0).random((_N_CLUSTERS, _N_FEATURES))
    return KMeans(_N_CLUSTERS, init=start, tol=0, max_iter=max_iter)


def _pass_milliseconds(X: Any, n_passes: int) -> float:
    ends = after_each_iteration(time.perf_counter, lambda: _lloyd(n_passes + 1).fit(X))
    return 1000 * float(np.median(np.diff(ends)))


@click.group()
def main() -> None:
    warnings.filterwarnings("ignore", ".* did not converge")


@main.command()
def chunks() -> None:
    """A pass of k-means over 1M × 16 held rows, by the number of chunks that they came in."""
    counts = 1, 16, 5000
    echo_header("ms a pass", *(f"{n:,} chunks" for n in counts))
    for name in ("threads", "2 workers"):
        with nullcontext() if name == "threads" else two_workers():
            echo_row([name, *(f"{_pass_milliseconds(_noise(n), 10):.0f}" for n in counts)])


@main.command()
def checkpoints() -> None:
    """The time of 100 k-means iterations in memory, with and without a checkpoint."""
    echo_header("rows", "without, ms", "with, ms")
    for n_rows in (20_000, _N_ROWS):
        X, best = _noise(1, n_rows).compute(), dict[str | None, float]()
        with tempfile.TemporaryDirectory() as folder:
            for choice in [None, folder] * 3:
                with dask.config.set({"daskweak.checkpoint": choice}):
                    started = time.perf_counter()
                    _lloyd(100).fit(X)
                    spent = time.perf_counter() - started
                best[choice] = min(spent, best.get(choice, spent))
        echo_row([f"{n_rows:,}", *(f"{1000 * seconds:.0f}" for seconds in best.values())])


@main.command()
def iterations() -> None:
    """The most tasks and held bytes on the scheduler, early and late in 200 iterations."""
    X = _noise(4, 40_000)
    few = np.where(np.arange(len(X)) < 20, np.arange(len(X)) % 2, -1)
    fits = {
        "KMeans": lambda: _lloyd(200).fit(_noise(4, 400_000)),
        "LabelPropagation": lambda: LabelPropagation(tol=0, max_iter=200).fit(X, few),
    }
    echo_header("method", "iterations", "1 to 10", "the last 10", "once dropped")
    with two_workers() as client:
        scheduler = client.cluster.scheduler

        def look() -> tuple[int, int]:
            return len(scheduler.tasks), sum(each.nbytes for each in scheduler.workers.values())

        for name, fit in fits.items():
            seen = after_each_iteration(look, fit)
            gc.collect()
            time.sleep(1)
            peaks = (np.max(part, axis=0) for part in (seen[:10], seen[-10:], [look()]))
            echo_row([name, len(seen), *(f"{n} tasks, {format_bytes(size)}" for n, size in peaks)])


if __name__ == "__main__":
    main()
