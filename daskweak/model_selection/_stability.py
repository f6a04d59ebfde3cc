from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import dask.array as da
import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from daskweak._base import inputs
from daskweak._base.labelled import count_rows
from daskweak._base.parameters import FRACTION, RANDOM_STATE, check_parameters, generator, integer
from daskweak._engine import checkpointed, new_seed, warn
from daskweak._types import Float64s
from daskweak.metrics import adjusted_rand_score
from daskweak.model_selection._sizes import labels_of
from daskweak.model_selection._subsets import Subset

# All pairs of seeds are compared on about so many rows, which settle an index to about 0.002.
_COMPARED_ROWS = 2**18
_ALLOWED = {
    "n_seeds": integer(2),
    "n_subsamples": integer(1),
    "fraction": FRACTION,
    "random_state": RANDOM_STATE,
}


@dataclass(frozen=True, eq=False)
class Stability:
    """What `stability` found, as adjusted Rand indices: 1 is the same clusters, and 0 is chance.

    Attributes
    ----------
    seeds, subsamples : float
        The means of the two below.
    seed_scores : array
        For each pair of fits with different seeds.
    subsample_scores : array (n_subsamples,)
        For each fit to a subsample, against the fit to all rows, on the subsample's rows.
    """

    seeds: float
    subsamples: float
    seed_scores: Float64s = field(repr=False)
    subsample_scores: Float64s = field(repr=False)


@checkpointed("stability")
def stability(
    estimator: Any,
    X: Any,
    *,
    n_seeds: int = 10,
    n_subsamples: int = 20,
    fraction: float = 0.8,
    random_state: Any = None,
) -> Stability:
    """Whether a clusterer finds the same clusters with other seeds, and with some rows left out.

    Parameters
    ----------
    estimator : a clusterer
        It is cloned, and given its seeds here. One without a `random_state` scores 1 over seeds.
    X : whatever the estimator takes, but for a precomputed graph
    n_seeds : int
        Fits to all rows.
    n_subsamples : int
        Fits to subsamples, with the first of those seeds.
    fraction : float
        Each row's chance of being in a subsample. For dask input, subsamples are lazy.
    random_state : int, RandomState or None
        By default, the estimator's.
    """
    check_parameters("stability", locals(), _ALLOWED)
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "stability leaves rows out, which would change a precomputed graph. "
            "Give the rows themselves, and an estimator that builds the graph."
        )
    X = _by_rows(X)
    rng = generator(
        getattr(estimator, "random_state", None) if random_state is None else random_state
    )
    names = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    seeds = [int(seed) for seed in rng.integers(2**31, size=n_seeds if names else 1)]

    def labels(rows: Any, seed: int) -> Any:
        model = clone(estimator).set_params(**dict.fromkeys(names, seed)).fit(rows)
        return inputs.with_known_chunks(labels_of(model, rows))

    whole, compared = labels(X, seeds[0]), Subset(new_seed(rng), _COMPARED_ROWS / count_rows(X))
    runs = [np.asarray(compared.of(whole))]
    runs += [np.asarray(compared.of(labels(X, seed))) for seed in seeds[1:]]
    if np.all(runs[0] == runs[0][0]):
        warn("The fit has a single cluster, which is stable whatever the data.")
    over_seeds = np.array([adjusted_rand_score(*pair) for pair in combinations(runs, 2)] or [1.0])
    subsets = [Subset(new_seed(rng), fraction) for _ in range(n_subsamples)]
    over_subsets = np.array(
        [adjusted_rand_score(rows.of(whole), labels(rows.of(X), seeds[0])) for rows in subsets]
    )
    return Stability(float(over_seeds.mean()), float(over_subsets.mean()), over_seeds, over_subsets)


def _by_rows(X: Any) -> Any:
    """X as `Subset` takes it. Frames and arrays stay as they are, since they may hold text."""
    if hasattr(X, "columns") or isinstance(X, np.ndarray | da.Array):
        return inputs.with_known_chunks(X)
    return inputs.as_whole_matrix(X, "stability", accept_sparse=True)
