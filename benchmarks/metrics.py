"""The measures of a clustering beside scikit-learn's. Run `python -m benchmarks.metrics`."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from timeit import timeit
from typing import Any

import click
import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as theirs

from benchmarks import data
from benchmarks.markdown import echo_header, echo_row
from daskweak import metrics as ours

_N_LABELS, _N_ROWS, _ENOUGH_SECONDS = 10_000_000, 30_000, 1


def _matched_accuracy(true: np.ndarray, found: np.ndarray) -> float:
    table = theirs.cluster.contingency_matrix(true, found)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(true))


_PEERS: dict[str, Callable[..., Any]] = {
    "adjusted_rand_score": theirs.adjusted_rand_score,
    "normalized_mutual_info_score": theirs.normalized_mutual_info_score,
    "rand_score": theirs.rand_score,
    "contingency_matrix": theirs.cluster.contingency_matrix,
    "matched_accuracy": _matched_accuracy,
    "comembership_disagreement": lambda *labels: theirs.pair_confusion_matrix(*labels)[0, 1],
    "silhouette_score": theirs.silhouette_score,
}


def _labellings(k: int) -> tuple[np.ndarray, np.ndarray]:
    """Two that differ on about a fifth of the rows."""
    rng = np.random.default_rng(0)
    true, other = rng.integers(k, size=(2, _N_LABELS))
    return true, np.where(rng.random(_N_LABELS) < 0.2, other, true)


def _cases() -> Iterator[tuple[str, str, tuple[np.ndarray, ...]]]:
    few, many = _labellings(100), _labellings(1_000_000)
    yield from ((name, "10M labels, 100 values", few) for name in list(_PEERS)[:-1])
    yield from ((name, "10M labels, 1M values", many) for name in list(_PEERS)[:2])
    yield "silhouette_score", f"{_N_ROWS:,} × 16", data.blobs(_N_ROWS, 16, 10, 4, "float64")


def _seconds(call: Callable[[], Any]) -> float:
    times = [timeit(call, number=1)]
    while len(times) < 5 and sum(times) < _ENOUGH_SECONDS:
        times.append(timeit(call, number=1))
    return min(times)


@click.command()
@click.argument("patterns", nargs=-1)
def main(patterns: tuple[str, ...]) -> None:
    """Time the measures that match PATTERNS, on arrays in memory. The target for labels is 2x."""
    echo_header("measure", "data", "daskweak, s", "scikit-learn, s", "our speed-up")
    for name, about, arrays in _cases():
        if any(fnmatch(name, each) for each in patterns or "*"):
            getattr(ours, name)(*(array[:1000] for array in arrays))
            own, peer = (_seconds(partial(f, *arrays)) for f in (getattr(ours, name), _PEERS[name]))
            echo_row([f"`{name}`", about, f"{own:.3g}", f"{peer:.3g}", f"{peer / own:.1f}x"])


if __name__ == "__main__":
    main()
