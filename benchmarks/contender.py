"""Time one contender on one case. Each runs in a process of its own, with no other's settings."""

import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import zarr
from dask.system import CPU_COUNT
from distributed import Client, wait

import daskweak
from benchmarks import data
from benchmarks.cases import CASES
from daskweak.mil import Bags

INTERFACES = ("numpy", "threads", "cluster", "command")

_N_CHUNKS = 8
_WARM_UP_ROWS, _WARM_UP_BAGS = 5000, 100
_MOST_REPEATS, _ENOUGH_SECONDS = 5, 8


Timed = Callable[[], tuple[float, Any]]
"""Fits, and returns the seconds that took and the model."""


class Result(NamedTuple):
    seconds: float
    quality: float


def store(loaded: data.Data | Bags, folder: Path) -> bool:
    """Write a case's data for `run`, and tell whether they are bags."""
    if isinstance(loaded, Bags):
        parts = {"X": loaded.instances, "y": loaded.labels, "offsets": loaded.offsets}
    else:
        parts = dict(zip("Xy", loaded, strict=True))
    for name, array in parts.items():
        np.save(folder / f"{name}.npy", np.asarray(array))
    return "offsets" in parts


def _chunked(array: np.ndarray | None) -> da.Array | None:
    if array is None:
        return None
    rows = -(-len(array) // _N_CHUNKS)
    return da.from_array(array, (rows, *array.shape[1:])).persist()


def _fit(make: Callable[[], Any], X: Any, y: Any) -> tuple[float, Any]:
    """A fit, and its per-row result where that is lazy, so that everyone does the same work."""
    model = make()
    start = time.perf_counter()
    model.fit(X, y)
    for name in ("labels_", "transduction_"):
        if isinstance(result := getattr(model, name, None), da.Array):
            result.compute()
    return time.perf_counter() - start, model


def _command(model: Any, X: np.ndarray, y: np.ndarray | None, folder: Path) -> Timed:
    """The whole process: imports, reading a .npy file, the fit, and writing model and results."""
    source, output = folder / "input.npy", folder / "output"
    np.save(source, X if y is None else np.column_stack([X, y.astype(X.dtype)]))
    words = ["fit", type(model).__name__, str(source), "-o", str(output), "--overwrite"]
    words += [] if y is None else [f"--label={X.shape[1] + i}" for i in range(y[0].size)]
    for name, value in model.get_params().items():
        words += ["-p", f"{name}={json.dumps(value, default=np.ndarray.tolist)}"]

    def timed() -> tuple[float, Any]:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "daskweak", *words], check=True, capture_output=True)
        seconds, fitted = time.perf_counter() - start, daskweak.load(output / "model")
        fitted.labels_ = fitted.transduction_ = zarr.open_array(output / "result.zarr/labels")[:]
        return seconds, fitted

    return timed


def _best(timed: Timed) -> tuple[float, Any]:
    runs: list[tuple[float, Any]] = []
    while len(runs) < _MOST_REPEATS and sum(seconds for seconds, _ in runs) < _ENOUGH_SECONDS:
        runs.append(timed())
    return min(runs, key=lambda run: run[0])


def run(case_name: str, contender: str, folder: Path) -> Result:
    """The best time of up to five, after a fit that warms caches and compiles."""
    warnings.simplefilter("ignore")
    case, X, y = CASES[case_name], np.load(folder / "X.npy"), np.load(folder / "y.npy")
    peer, labels = case.peers.get(contender), case.labels(y)
    offsets = np.load(path) if (path := folder / "offsets.npy").exists() else None
    samples: Any = X if offsets is None else np.split(X, offsets[1:-1])
    make = partial(peer.make if peer else case.ours, samples)
    with ExitStack() as stack:
        if contender == "cluster":
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            stack.enter_context(Client(n_workers=CPU_COUNT, threads_per_worker=1, **local))
        lazy = peer.takes_dask if peer else contender in ("threads", "cluster")
        inputs: tuple[Any, Any] = (_chunked(X), _chunked(labels)) if lazy else (X, labels)
        if contender == "cluster":
            wait([part for part in inputs if part is not None])
        if offsets is not None:
            inputs = samples if peer else Bags(inputs[0], offsets), labels

        timed: Timed = partial(_fit, make, *inputs)
        if contender == "command":
            timed = _command(make(), X, labels, folder)
        if peer is None:
            timed()
        else:  # Peers compile nothing that depends on the size, and some take minutes on all rows.
            few = slice(_WARM_UP_ROWS if offsets is None else _WARM_UP_BAGS)
            _fit(make, samples[few], None if labels is None else y[few])
        seconds, model = _best(timed)
        return Result(seconds, case.quality(model, samples, y))
