from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from benchmarks import data
from benchmarks.quality import Row, spread
from daskweak.cluster import AgglomerativeClustering, Krab
from daskweak.semi_supervised import TaxonomicClassifier

_SHAPES = ("sipu_spiral", "fcps_chainlink", "fcps_lsun", "fcps_hepta", "sipu_flame")
_BLOBS = ("sipu_r15", "sipu_s1", "sipu_unbalance", "sipu_birch1", "pendigits")
_CLUSTERERS: dict[str, Callable[..., Any]] = {
    "`Krab`": Krab,
    **{
        f"{linkage} linkage": partial(AgglomerativeClustering, linkage=linkage)
        for linkage in ("single", "ward", "average", "complete")
    },
}


def trees() -> Iterator[Row]:
    methods = list(_CLUSTERERS)[:3]
    for name in _SHAPES + _BLOBS:
        X, y = data.public(name)
        found = (_CLUSTERERS[method](y.max() + 1).fit_predict(X) for method in methods)
        scores = " / ".join(f"{adjusted_rand_score(y, labels):.3f}" for labels in found)
        yield name, f"{' / '.join(methods)}: ARI", scores


def _labels(method: str, y: np.ndarray, X: np.ndarray, **params: Any) -> np.ndarray:
    if method in _CLUSTERERS:
        return _CLUSTERERS[method](y.max() + 1, **params).fit_predict(X)
    return TaxonomicClassifier(**params).fit(X, data.few_labels(y, 5)).transduction_


def tree_summaries() -> Iterator[Row]:
    """What is lost beyond the exact size: here with a landmark for every tenth row."""
    sets = {
        "pendigits": data.public("pendigits"),
        "10 blobs, 10,000 × 16": data.blobs(10_000, 16, 10, 2),
        "two moons, 10,000": make_moons(10_000, noise=0.05, random_state=0),
    }
    for name, (X, y) in sets.items():
        for method in [*_CLUSTERERS, "`TaxonomicClassifier`"]:
            exact = _labels(method, y, X, n_landmarks=len(X))
            fits = [
                _labels(method, y, X, n_landmarks=len(X) // 10, random_state=i) for i in range(3)
            ]
            to_truth, to_exact = ([adjusted_rand_score(z, fit) for fit in fits] for z in (y, exact))
            result = f"{adjusted_rand_score(y, exact):.3f}; {spread(to_truth)}; {spread(to_exact)}"
            yield name, f"{method}: ARI exact; on a tenth; between them", result


MEASURES = [trees, tree_summaries]
