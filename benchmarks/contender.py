"""Time one contender on one case. Each runs in a process of its own, with no other's settings."""

import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.system import CPU_COUNT
from distributed import Client, wait

from benchmarks.cases import CASES

INTERFACES = ("numpy", "threads", "cluster")

_N_CHUNKS = 8
_WARM_UP_ROWS = 5000
_MOST_REPEATS, _ENOUGH_SECONDS = 5, 8


class Result(NamedTuple):
    seconds: float
    quality: float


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
        if dask.is_dask_collection(result := getattr(model, name, None)):
            result.compute()
    return time.perf_counter() - start, model


def run(case_name: str, contender: str, folder: Path) -> Result:
    """The best time of up to five, after a fit that warms caches and compiles."""
    warnings.simplefilter("ignore")
    case, X, y = CASES[case_name], np.load(folder / "X.npy"), np.load(folder / "y.npy")
    peer, labels = case.peers.get(contender), case.labels(y)
    make = peer.make if peer else case.ours
    with ExitStack() as stack:
        if contender == "cluster":
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            stack.enter_context(Client(n_workers=CPU_COUNT, threads_per_worker=1, **local))
        lazy = peer.takes_dask if peer else contender != "numpy"
        inputs = (_chunked(X), _chunked(labels)) if lazy else (X, labels)
        if contender == "cluster":
            wait([part for part in inputs if part is not None])

        # Peers compile nothing that depends on the size, and some take minutes on all rows.
        rows = slice(None) if peer is None or labels is not None else slice(_WARM_UP_ROWS)
        _fit(lambda: make(X), inputs[0][rows], inputs[1])
        times: list[float] = []
        while len(times) < _MOST_REPEATS and sum(times) < _ENOUGH_SECONDS:
            seconds, model = _fit(lambda: make(X), *inputs)
            times.append(seconds)
        return Result(min(times), case.quality(model, X, y))
