"""Bags with a known concept: a few instances of a positive bag come from a cluster of their own."""

from typing import Any

import dask.array as da
import numpy as np

from daskweak.mil import Bags

N_FEATURES = 32
_N_CLUSTERS, _SPREAD = 10, 1.5
_CHUNK_ROWS = 2**17


def _instances(starts: np.ndarray, n_planted: np.ndarray, seed: int, block_info: Any) -> np.ndarray:
    start, stop = block_info[None]["array-location"][0]
    rows, rng = np.arange(start, stop), np.random.default_rng([seed, start])
    bags = np.searchsorted(starts, rows, side="right") - 1
    is_planted = rows - starts[bags] < n_planted[bags]
    clusters = np.where(is_planted, _N_CLUSTERS, rng.integers(_N_CLUSTERS, size=len(rows)))
    centers = _SPREAD * np.random.default_rng(0).standard_normal((_N_CLUSTERS + 1, N_FEATURES))
    noise = rng.standard_normal((len(rows), N_FEATURES), np.float32)
    return centers.astype(np.float32)[clusters] + noise


def planted_bags(n_bags: int, size: int, share: float, seed: int) -> Bags:
    """Lazy bags of about that size. Half are positive, and start with that share of the concept."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(size - min(size // 2, 25), size + min(size // 2, 25) + 1, n_bags)
    labels, offsets = rng.permutation(n_bags) % 2, np.append(0, sizes.cumsum())
    n_planted = labels * np.maximum(np.round(share * sizes), 1)
    chunks = da.core.normalize_chunks((_CHUNK_ROWS, -1), (int(offsets[-1]), N_FEATURES))
    meta = np.empty((0, N_FEATURES), np.float32)
    instances = da.map_blocks(_instances, offsets, n_planted, seed, chunks=chunks, meta=meta)
    return Bags(instances, offsets, labels=labels)
