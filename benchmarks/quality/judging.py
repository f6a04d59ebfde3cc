from collections.abc import Iterator

from benchmarks import data
from benchmarks.constrained_loops import links_from
from benchmarks.quality import Row, spread
from daskweak.cluster import ConstrainedKMeans
from daskweak.metrics import adjusted_rand_score, silhouette_score


def silhouette() -> Iterator[Row]:
    X, y = data.public("pendigits")
    exact = silhouette_score(X, y)
    errors = [
        abs(silhouette_score(X, y, sample_size=2000, random_state=seed) - exact)
        for seed in range(10)
    ]
    yield "pendigits", f"`silhouette_score` of {exact:.3f}: error from 2,000 rows", spread(errors)


def constrained() -> Iterator[Row]:
    X, y = data.public("pendigits")
    guidance = {
        "no guidance": lambda seed: {},
        "5 labels a class": lambda seed: {"y": data.few_labels(y, 5, seed)},
        "20,000 random links": lambda seed: links_from(y, 20_000, seed),
    }
    for name, given in guidance.items():
        fits = (ConstrainedKMeans(10, random_state=seed).fit(X, **given(seed)) for seed in range(5))
        scores = [adjusted_rand_score(y, fit.labels_) for fit in fits]
        yield "pendigits", f"`ConstrainedKMeans`, {name}: ARI, 5 seeds", spread(scores)


MEASURES = [silhouette, constrained]
