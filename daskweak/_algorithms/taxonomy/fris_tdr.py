"""FRiS-TDR: stolps with classes, added one by one for the greatest mean FRiS of all rows."""

import numpy as np

from daskweak._algorithms.distances import Metric
from daskweak._algorithms.partly_labelled import label_counts, sample_with_labels
from daskweak._algorithms.taxonomy.stolps import Gains, Pool, Rivalry, first_best
from daskweak._engine import Iterations, Rows, sample_size
from daskweak._kernels.fris import TIE
from daskweak._types import Float64s, Ints


def draw_pool(metric: Metric, rows: Rows, n_classes: int, size: int, seed: int) -> Pool:
    """Two passes. Labelled rows are favoured, and those of small classes most."""
    size = sample_size(rows, size)
    data = sample_with_labels(rows, rows.reduce(label_counts, n_classes), size, seed)
    if len(set(np.asarray(data.y).tolist()) - {-1}) < n_classes:
        raise ValueError(
            f"A sample of {size} rows misses some of the {n_classes} classes. Raise max_samples."
        )
    return Pool.of(metric, data, size)


def _with_equal_say(pool: Pool) -> Float64s:
    """The rows' shares, with at least half for the labelled ones, which would else be outvoted."""
    free = np.asarray(pool.data.y) < 0
    if (unlabelled := pool.shares[free].sum()) <= 0.5:
        return pool.shares
    return pool.shares / (2 * np.where(free, unlabelled, pool.shares[~free].sum()))


def _first_stolps(pool: Pool, n_classes: int, r_star: float) -> Ints:
    """For each class, the row that best holds its labelled rows against all other labelled rows."""
    codes = np.asarray(pool.data.y)
    labelled = np.flatnonzero(codes >= 0)
    rival = Rivalry.of(pool.D, labelled, codes[labelled], codes).reduced(r_star).rival
    members = (np.flatnonzero(codes == code) for code in range(n_classes))
    return np.array([pool.best_member(each, rival) for each in members])


def choose_stolps(
    pool: Pool, n_classes: int, r_star: float, most: int, tol: float
) -> tuple[Ints, Ints, Iterations]:
    """Their positions in the pool, their classes, and the loop with the mean FRiS at each step."""
    codes, weights = np.asarray(pool.data.y), _with_equal_say(pool)
    stolps, classes = _first_stolps(pool, n_classes, r_star), np.arange(n_classes)
    gains, free = Gains(pool, weights, n_classes, codes < 0), codes < 0
    allowed = free | (codes == classes[:, None])
    # What a row gains by being a stolp itself doesn't count, or each wrong label would make one.
    own_rows = weights * np.minimum(1 / (pool.n_drawn * pool.shares), 1)
    loop = Iterations("FRiS-TDR", max(most - n_classes, 0) + 1)
    for _ in loop:
        near = Rivalry.of(pool.D, stolps, classes, codes).reduced(r_star)
        gained = np.where(allowed, gains.given(near), -np.inf)
        gained -= own_rows * (1 - near.fris)
        loop.record(np.sum(weights * near.fris), converged=gained.max() <= tol + TIE)
        if not loop.done:
            row = first_best(gained.max(axis=0))
            # Where several classes gain as much, the row keeps the one that it has.
            code = first_best(gained[:, row] + 2 * TIE * (np.arange(n_classes) == near.codes[row]))
            stolps, classes = np.append(stolps, row), np.append(classes, code)
    return stolps, classes, loop
