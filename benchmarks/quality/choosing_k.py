from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from benchmarks import data
from benchmarks.quality import Row
from daskweak.cluster import KMeans, SpectralClustering
from daskweak.mixture import GaussianMixture

_SEEDS = range(10)


def _tally(counts: Iterable[int]) -> str:
    return ", ".join(f"{k} ({times}×)" for k, times in Counter(counts).most_common())


def _counts(name: str, X: np.ndarray, k: int) -> Iterator[Row]:
    label = f"{name}, k = {k}"
    clusters = (KMeans("auto", random_state=seed).fit(X).n_clusters_ for seed in _SEEDS)
    yield label, '`KMeans("auto")`: clusters, 10 seeds', _tally(clusters)
    mixtures = (GaussianMixture("auto", random_state=seed).fit(X) for seed in _SEEDS)
    components = (mixture.n_components_ for mixture in mixtures)
    yield label, '`GaussianMixture("auto")`: components, 10 seeds', _tally(components)


def auto() -> Iterator[Row]:
    for name in ("sipu_s1", "sipu_a1", "sipu_a3", "sipu_r15", "fcps_hepta", "sipu_unbalance"):
        X, y = data.public(name)
        yield from _counts(name, X, y.max() + 1)
    yield from _counts("one Gaussian, 5,000 × 8", data.noise(5000, 8)[0], 1)


def eigengap() -> Iterator[Row]:
    for name in ("sipu_spiral", "fcps_chainlink", "fcps_lsun", "sipu_r15", "sipu_a3", "pendigits"):
        X, y = data.public(name)
        found = SpectralClustering("auto", random_state=0).fit(X).n_clusters_
        yield f"{name}, k = {y.max() + 1}", '`SpectralClustering("auto")`: clusters', str(found)


MEASURES = [auto, eigengap]
