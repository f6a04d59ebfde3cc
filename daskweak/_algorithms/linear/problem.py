"""From labelled rows to the objective of a linear classifier."""

from typing import NamedTuple

import numpy as np

from daskweak._algorithms.linear.objective import Objective
from daskweak._algorithms.linear.rarity import rarity_penalties
from daskweak._algorithms.linear.solver import Survey
from daskweak._algorithms.outliers import Outliers, glimpse
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Block, Rows, Sample
from daskweak._types import Float64s


class Problem(NamedTuple):
    rows: Rows  # with outliers damped
    objective: Objective  # with C = 1
    class_totals: Float64s


def pose(rows: Rows, n_classes: int, loss: str, standardize: bool, fit_intercept: bool) -> Problem:
    """One pass. With `standardize`, more where there are rare columns or outliers."""
    (columns, totals, vote), few = rows.reduce(_look, n_classes, rows.n_rows)
    rarity = rarity_penalties(rows, vote, columns.weight) if standardize else 1.0
    if standardize and (outliers := Outliers.find(Sample.join(few), columns)):
        rows = rows.of(rows.map(outliers.damped))
        # Damped twice, as a variance grows with the square of a distance.
        columns = rows.map(outliers.damped).reduce(ColumnMoments.of)
    objective = Objective.of(
        loss,
        np.ones(n_classes),
        columns.scaling(center=fit_intercept),
        standardize=standardize,
        fit_intercept=fit_intercept,
        rarity=rarity,
    )
    return Problem(rows, objective, totals)


def _look(block: Block, n_classes: int, n_rows: int) -> tuple[Survey, list[Sample]]:
    return Survey.of(block, n_classes), glimpse(block, n_rows)
