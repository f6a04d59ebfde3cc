"""The features in which methods see instances: scaled columns, or those of the RBF kernel."""

import numpy as np

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.outliers import bulk_scaling
from daskweak._algorithms.rbf_features import RbfFeatures, hold_source
from daskweak._algorithms.standardizing import Scaling
from daskweak._engine import sample
from daskweak._types import Float64s


def hold_instances(bags: BagRows, n_derived: int) -> BagRows:
    return BagRows(hold_source(bags.rows, n_derived), bags.offsets)


def instance_scaling(bags: BagRows, weights: Float64s, standardize: bool) -> Scaling:
    """One pass: to a mean square of 1, in each column or else in all of them together."""
    scaling = bulk_scaling(bags.weighted(weights))
    varies = scaling.factors > 0
    if standardize or not varies.any():
        return scaling
    return Scaling(scaling.origin, varies / np.sqrt(np.mean(scaling.factors[varies] ** -2)))


def rbf_features(
    bags: BagRows,
    weights: Float64s,
    n_landmarks: int,
    gamma: float | None,
    standardize: bool,
    seed: int,
) -> RbfFeatures:
    """Two passes. By default γ is 1 over the median squared distance."""
    scaling = bulk_scaling(bags.weighted(weights))
    # Every bag has the same chance of a landmark, or the largest bags would get them all.
    drawn = sample(bags.weighted(weights / bags.sizes), n_landmarks, seed)
    return RbfFeatures.on(drawn, scaling, standardize, gamma, reach=0.5)
