from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.pseudo_labels.labelling import with_codes
from daskweak._algorithms.suggestions import worth_labelling
from daskweak._base import inputs
from daskweak._base.parameters import RANDOM_STATE, check_parameters, generator, integer
from daskweak._engine import Block, Rows, new_seed, open_rows, sample, sample_size, session
from daskweak._kernels.matrices import frozen
from daskweak._types import Float64s, Ints, Matrix
from daskweak.semi_supervised._base import SemiSupervisedClassifier

_POOL_ROWS, _POOL_ROWS_PER_SUGGESTION = 30_000, 20


def suggest_labels(
    model: Any, X: Any, n: int = 10, *, labelled: Any = None, random_state: Any = 0
) -> Ints:
    """The rows most worth labelling next: uncertain, typical, and unlike each other.

    One pass draws about 30,000 unlabelled rows. Each predicted class gets its share of the n. All
    but its surest quarter is clustered into that many groups, and each gives its most central row.

    Parameters
    ----------
    model : a fitted classifier or pipeline, with `predict_proba` or `decision_function`
    X : array, frame, or the result of `build_graph`
        Usually the rows that the model was fitted on.
    n : int
    labelled : array (n_samples,) of bool, or None
        Rows never to suggest. None takes the model's `labelled_`, if it has one as long as X.
    random_state : int, RandomState or None

    Returns
    -------
    array (n,) of int
        Row numbers in X, from 0. Those that stand for the most doubt come first.
    """
    check_parameters("suggest_labels", locals(), {"n": integer(1), "random_state": RANDOM_STATE})
    check_is_fitted(model)
    if isinstance(model, Pipeline):  # Rows are alike if they look so to the classifier.
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    with session("suggest_labels"):
        rows, rng = _rows(model, X, labelled), generator(random_state)
        size = sample_size(rows, max(_POOL_ROWS, _POOL_ROWS_PER_SUGGESTION * n), n)
        pool = sample(rows, size, new_seed(rng), _is_unlabelled)
        if len(pool) < n:
            raise ValueError(f"n={n} is more than the {len(pool)} rows of X without a label.")
        scores = _class_scores(model, _as_given(pool.X, X))
        if get_tags(model).input_tags.pairwise and rows.n_features == rows.n_rows:
            pool = replace(pool, X=frozen(scores))  # a row of similarities is no place
        elif metric := getattr(model, "metric_", None):
            pool = replace(pool, X=Space.for_metric(metric, pool.rows())(pool.X))
        return worth_labelling(pool, scores, n, rng)


def _rows(model: Any, X: Any, labelled: Any) -> Rows:
    """With y for whether a row has a label."""
    if isinstance(X, Graph):
        rows = X.source
    else:
        rows = open_rows(inputs.as_whole_matrix(X, "suggest_labels", accept_sparse=True))
    if labelled is None and isinstance(model, SemiSupervisedClassifier):
        if not hasattr(model, "labelled_"):
            raise ValueError(
                "This model was saved without its record of which rows have labels, as it is when "
                "y is a dask array. Pass labelled=, such as y != -1."
            )
        labelled = model.labelled_ if len(model.labelled_) == rows.n_rows else None
    if labelled is None:
        return rows
    labelled = inputs.as_column(labelled, "labelled", rows.n_rows)
    if labelled.dtype != bool:
        raise ValueError(f"labelled must be True or False for each row, not {labelled.dtype}.")
    return rows.of(rows.map(with_codes, rows.aligned(labelled)))


def _is_unlabelled(block: Block) -> Float64s:
    return np.ones(len(block)) if block.y is None else 1.0 - block.y


def _as_given(rows: Matrix, X: Any) -> Any:
    header = inputs.header(X)
    return rows if header is None else pd.DataFrame(rows, columns=header.columns)


def _class_scores(model: Any, X: Any) -> Float64s:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), np.float64)
    if not hasattr(model, "decision_function"):
        raise ValueError(
            f"{type(model).__name__} can't say how sure it is. Give a classifier with "
            "predict_proba or decision_function."
        )
    scores = np.asarray(model.decision_function(X), np.float64)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
