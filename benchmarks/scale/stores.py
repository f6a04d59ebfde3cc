"""Stores with planted classes, written a chunk at a time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zarr

from benchmarks import data
from benchmarks.planted import N_FEATURES, planted_bags
from daskweak._data.blocks import max_block_rows

N_CLASSES = 10
_LABELS_A_CLASS = 10
_BLOB_SPREAD = 5
_SHEET_DIMENSION = 8
_WITNESS_SHARE = 0.02


def _blobs(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gaussians with centres uniform in a cube of side 20."""
    centers = np.random.default_rng(0).uniform(-10, 10, (N_CLASSES, N_FEATURES)).astype(np.float32)
    return centers[y] + _BLOB_SPREAD * rng.standard_normal((len(y), N_FEATURES), np.float32)


def _sheets(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Like embeddings: each class a bent sheet of few dimensions, near the others, with noise."""
    X, fixed = 0.2 * rng.standard_normal((len(y), N_FEATURES), np.float32), np.random.default_rng(0)
    for label in range(N_CLASSES):
        latent = rng.standard_normal((np.count_nonzero(y == label), _SHEET_DIMENSION))
        bends = fixed.normal(size=(_SHEET_DIMENSION, N_FEATURES)) / np.sqrt(_SHEET_DIMENSION)
        X[y == label] += np.tanh(latent @ bends) + 0.1 * fixed.normal(size=N_FEATURES)
    return X


SHAPES = {"blobs": _blobs, "sheets": _sheets}


@dataclass(frozen=True)
class Stores:
    """A folder of stores, each written when it is first asked for."""

    folder: Path
    shape: str = "blobs"
    bag_size: int = 50

    def table(self, n_rows: int) -> Path:
        """A group with the rows in X, their classes in y, and a few of those in `given`."""
        path = self.folder / f"{self.shape}-{n_rows}.zarr"
        if not path.exists():
            self._write_table(unfinished := path.with_suffix(".part"), n_rows)
            unfinished.rename(path)
        return path

    def bags(self, n_rows: int, seed: int = 0) -> Path:
        """Labelled bags with about that many instances in all."""
        n_bags = max(n_rows // self.bag_size, 10)
        path = self.folder / f"bags-{n_bags}x{self.bag_size}-{seed}.zarr"
        if not path.exists():
            planted_bags(n_bags, self.bag_size, _WITNESS_SHARE, seed).to_zarr(path)
        return path

    def _write_table(self, path: Path, n_rows: int) -> None:
        rng, group = np.random.default_rng(n_rows), zarr.create_group(path, overwrite=True)
        height = min(max_block_rows((N_FEATURES,), np.float32), n_rows)
        y = rng.integers(N_CLASSES, size=n_rows, dtype=np.int8)
        for name, labels in {"y": y, "given": data.few_labels(y, _LABELS_A_CLASS)}.items():
            group.create_array(name, data=labels, chunks=(height,))
        # Uncompressed, as `daskweak convert` writes floats: the fastest read to compare with.
        X = group.create_array(
            "X",
            shape=(n_rows, N_FEATURES),
            dtype=np.float32,
            chunks=(height, N_FEATURES),
            compressors=None,
        )
        for start in range(0, n_rows, height):
            rows = slice(start, start + height)
            X[rows] = SHAPES[self.shape](y[rows], rng)
