from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.cluster import BoxTaxonomy, Forel, FrisTax
from daskweak.semi_supervised import FrisTDR

SEEDS = range(5)


def given_k() -> Iterator[Row]:
    for name in ("fcps_hepta", "sipu_r15", "sipu_s1", "sipu_unbalance", "fcps_lsun"):
        X, y = data.public(name)
        for method in Forel, FrisTax, BoxTaxonomy:
            fits = (method(y.max() + 1, random_state=seed).fit(X) for seed in SEEDS)
            scores = [adjusted_rand_score(y, fit.labels_) for fit in fits]
            yield name, f"`{method.__name__}`: ARI, 5 seeds", spread(scores)


def found_k() -> Iterator[Row]:
    for name in ("fcps_hepta", "sipu_r15", "sipu_s1", "sipu_a3", "sipu_unbalance"):
        X, y = data.public(name)
        for method in Forel, FrisTax:
            right = sum(method(random_state=s).fit(X).n_clusters_ == y.max() + 1 for s in SEEDS)
            yield name, f"`{method.__name__}`: seeds that find the true number", f"{right} of 5"


def loss_by_sampling() -> Iterator[Row]:
    """Default fits, beside those whose sample is all of the rows."""
    X, y = data.public("sipu_birch1")
    for size in 2**16, len(X):
        fits = [Forel(radius=6e4, max_samples=size, random_state=s).fit(X) for s in SEEDS]
        counts = [fit.n_clusters_ for fit in fits]
        yield "sipu_birch1", f"`Forel(radius=6e4, max_samples={size})`: spheres", spread(counts)
    X, y = data.public("sipu_a3")
    for size in 3072, len(X):
        fits = [FrisTax(50, max_samples=size, random_state=s).fit(X) for s in range(3)]
        qualities = [fit.quality_ for fit in fits]
        yield "sipu_a3", f"`FrisTax(50, max_samples={size})`: Q", spread(qualities)
    X, y = data.public("pendigits")
    given = data.few_labels(y, 10)
    for size, seeds in (3072, SEEDS), (len(X), range(1)):
        fits = [FrisTDR(max_samples=size, random_state=s).fit(X, given) for s in seeds]
        right = [np.mean(fit.transduction_ == y) for fit in fits]
        yield "pendigits", f"`FrisTDR(max_samples={size})`, 100 labels: accuracy", spread(right)
    X, y = data.blobs(200_000, 8, 10, 1)
    for size in 16_384, len(X):
        fits = [BoxTaxonomy(10, max_samples=size, random_state=s).fit(X) for s in range(3)]
        scores = [adjusted_rand_score(y, fit.labels_) for fit in fits]
        yield "200,000 × 8 blobs", f"`BoxTaxonomy(max_samples={size})`: ARI", spread(scores)


def wrong_labels() -> Iterator[Row]:
    X, y = data.public("pendigits")
    for share in 0, 0.15:
        ours, nearest = [], []
        for seed in range(3):
            given, rng = data.few_labels(y, 20, seed), np.random.default_rng(seed)
            known = np.flatnonzero(given >= 0)
            wrong = known[rng.random(len(known)) < share]
            given[wrong] = (given[wrong] + rng.integers(1, 10, len(wrong))) % 10
            ours.append(np.mean(FrisTDR().fit(X, given).predict(X) == y))
            nearest.append(np.mean(given[known][cdist(X, X[known]).argmin(axis=1)] == y))
        name = f"pendigits, 200 labels, {share:.0%} wrong"
        yield name, "`FrisTDR`: accuracy", spread(ours)
        yield name, "The nearest labelled row: accuracy", spread(nearest)


MEASURES = [given_k, found_k, loss_by_sampling, wrong_labels]
