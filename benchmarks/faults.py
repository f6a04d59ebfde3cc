"""Every estimator on a cluster whose workers are killed. Run `python -m benchmarks.faults`."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

import click
import dask
import dask.array as da
import numpy as np
from distributed import Client
from sklearn.base import is_classifier

from benchmarks import data
from benchmarks.markdown import echo_header, echo_row
from benchmarks.overheads import two_workers
from daskweak._engine.cluster import Cluster
from daskweak._models.registry import estimators
from daskweak.mil import Bags

_N_ROWS, _BAG_SIZE, _LONGEST_DELAY = 1200, 4, 0.02
_SETTINGS = {"daskweak.block-size": "100 KiB", "distributed.deploy.lost-worker-timeout": "10 min"}


def _result(cls: Any) -> Any:
    """What a seeded model says of its own rows."""
    X, y = data.blobs(_N_ROWS, 8, 3, spread=5, dtype="float64")
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    model, rows = cls(), da.from_array(X, (_N_ROWS // 4, -1), name=False)
    usual = {"random_state": 0} | ({} if is_classifier(model) else {"n_clusters": 3})
    model.set_params(**{name: value for name, value in usual.items() if hasattr(model, name)})
    if getattr(cls, "takes_bags", False):
        rows, y = Bags.from_instances(rows, np.arange(_N_ROWS) // _BAG_SIZE), y[::_BAG_SIZE]
    model.fit(rows, data.few_labels(y, 5) if hasattr(model, "unlabelled") else y)
    methods = "predict_proba", "decision_function", "transform", "predict"
    return np.asarray(next(getattr(model, name) for name in methods if hasattr(model, name))(rows))


@contextmanager
def _at_each_pass(act: Callable[[int], None]) -> Iterator[None]:
    numbers, compute = count(), Cluster.compute

    def watched(*args: Any) -> Any:
        act(next(numbers))
        return compute(*args)

    with mock.patch.object(Cluster, "compute", watched):
        yield


def _disturbed(cls: Any, client: Client, n_kills: int, rng: random.Random) -> list[object]:
    passes: list[int] = []
    with _at_each_pass(passes.append):
        expected = _result(cls)
    fatal, timers = rng.sample(passes, min(n_kills, len(passes))), []

    def kill(pids: list[int]) -> None:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def soon(number: int) -> None:
        if number in fatal:
            client.wait_for_workers(1)
            pids = list(client.run(os.getpid, on_error="ignore").values())
            chosen = rng.sample(pids, rng.randint(min(len(pids), 1), len(pids)))
            timers.append(threading.Timer(rng.uniform(0, _LONGEST_DELAY), kill, [chosen]))
            timers[-1].start()

    with _at_each_pass(soon):
        found = _result(cls)
    for timer in timers:
        timer.join()
    return [len(passes), len(timers), f"{np.abs(found - expected).max():.1g}"]


@click.group()
def main() -> None:
    dask.config.set(_SETTINGS)


@main.command()
@click.argument("patterns", nargs=-1)
@click.option("--kills", default=3, show_default=True)
@click.option("--seed", default=0, show_default=True)
def workers(patterns: tuple[str, ...], kills: int, seed: int) -> None:
    """SIGKILL for one or both workers, within random passes of the methods that match PATTERNS."""
    echo_header("method", "passes", "kills", "largest difference")
    with two_workers() as client:
        for name, cls in estimators().items():
            if any(fnmatch(name, pattern) for pattern in patterns or "*"):
                echo_row([name, *_disturbed(cls, client, kills, random.Random(f"{seed}{name}"))])


@main.command()
@click.argument("method", default="KMeans")
def scheduler(method: str) -> None:
    """SIGKILL for the scheduler in METHOD's second pass, and the time until the fit says so."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        file = str(Path(folder) / "scheduler.json")
        common = ["--scheduler-file", file, "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", "dask", *role, *common], stderr=subprocess.DEVNULL
            )
            for role in (["scheduler", "--port=0"], ["worker", "--no-nanny"])
        ]
        for process in processes:
            stack.callback(process.wait)
            stack.callback(process.kill)
        stack.enter_context(Client(scheduler_file=file))
        times = []

        def kill(number: int) -> None:
            if number == 1:
                times.append(time.perf_counter())
                processes[0].kill()

        try:
            with _at_each_pass(kill):
                _result(estimators()[method])
        except OSError as error:
            click.echo(f"After {time.perf_counter() - times[0]:.1f} s: {error!r}")


if __name__ == "__main__":
    main()
