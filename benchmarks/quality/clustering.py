from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.metrics import normalized_mutual_info_score

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.cluster import KMeans, SpectralClustering


def kmeans() -> Iterator[Row]:
    for name in ("s1", "s3", "a1", "a3", "unbalance", "birch1"):
        X, y = data.public(f"sipu_{name}")
        true, found = [X[y == label].mean(axis=0) for label in np.unique(y)], 0
        for seed in range(30):
            between = cdist(KMeans(len(true), random_state=seed).fit(X).cluster_centers_, true)
            found += all(len(set(between.argmin(axis))) == len(true) for axis in (0, 1))
        yield f"SIPU {name}", "`KMeans`: seeds that find every cluster", f"{found} of 30"


def spectral() -> Iterator[Row]:
    names = ("mnist", "pendigits", "sipu_spiral", "fcps_chainlink")
    sets = {name: data.public(name) for name in names}
    sets["two moons"] = make_moons(2000, noise=0.05, random_state=0)
    for name, (X, y) in sets.items():
        fits = (SpectralClustering(y.max() + 1, random_state=seed).fit(X) for seed in range(5))
        scores = [normalized_mutual_info_score(y, fit.labels_) for fit in fits]
        yield name, "`SpectralClustering`: NMI, 5 seeds", spread(scores)


MEASURES = [kmeans, spectral]
