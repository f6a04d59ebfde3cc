"""Clustering 5M × 16 rows from zarr on small workers. Run `python -m benchmarks.cluster_scale`."""

import time
from pathlib import Path
from typing import Any

import click
import dask.array as da
import numpy as np
import zarr

from benchmarks import data, scale
from daskweak.metrics import adjusted_rand_score

_N_FEATURES, _N_CLUSTERS, _SPREAD = 16, 10, 2
_CHUNK_ROWS, _WARM_UP_ROWS, _LABELS_A_CLASS = 2**17, 5000, 10


def _stored(folder: Path, n_rows: int) -> Path:
    """Gaussian clusters in X, their numbers in y, and a few of those in `given`."""
    path = folder / f"{n_rows}x{_N_FEATURES}.zarr"
    if not path.exists():
        X, y = data.blobs(n_rows, _N_FEATURES, _N_CLUSTERS, _SPREAD)
        group = zarr.create_group(unfinished := path.with_suffix(".part"), overwrite=True)
        for name, array in {"X": X, "y": y, "given": data.few_labels(y, _LABELS_A_CLASS)}.items():
            group.create_array(name, data=array, chunks=(_CHUNK_ROWS, *array.shape[1:]))
        unfinished.rename(path)
    return path


def _fitted(method: str, X: Any, given: Any) -> Any:
    model = scale.make_model(method, n_clusters=_N_CLUSTERS, n_components=_N_CLUSTERS)
    return model.fit(X, given if hasattr(model, "unlabelled") else None)


def _labels(model: Any, X: Any) -> Any:
    names = [name for name in ("labels_", "transduction_") if hasattr(model, name)]
    return getattr(model, names[0]) if names else model.predict(X)


def _measure(method: str, path: Path) -> list[object]:
    X, y, given = (da.from_zarr(path / name) for name in ("X", "y", "given"))
    with scale.small_workers() as restarts:
        few = slice(_WARM_UP_ROWS)
        _fitted(method, X[few], data.few_labels(np.asarray(y[few]), _LABELS_A_CLASS))
        start = time.perf_counter()
        model = _fitted(method, X, given)
        fitted = time.perf_counter()
        agreement = adjusted_rand_score(y, _labels(model, X))
        seconds = [f"{span:.1f}" for span in (fitted - start, time.perf_counter() - fitted)]
        return [*seconds, f"{agreement:.3f}", restarts.count, scale.peak_mebibytes()]


@click.command()
@click.argument("methods", nargs=-1, required=True)
@click.option("--rows", default=5_000_000, show_default=True)
@scale.stores_option
def main(methods: tuple[str, ...], rows: int, stores: Path | None) -> None:
    """Fit METHODS, such as Krab or KMeans,n_clusters=auto, on two workers of 1 GiB each.

    There are ten clusters, and each method is told so unless its settings say otherwise. One that
    takes labels gets ten for each cluster. The store takes 300 MB.
    """
    scale.echo_header("method", "fit, s", "labels, s", "ARI", "restarts", "client's peak, MiB")
    with scale.store_folder(stores) as folder:
        path = scale.in_own_process(_stored, folder, rows)
        for method in methods:
            scale.echo_row([method, *scale.in_own_process(_measure, method, path)])


if __name__ == "__main__":
    main()
