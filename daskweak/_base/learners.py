"""Fitting a user's classifier, of any library, to rows that may not fit in memory."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from daskweak._algorithms.strata import Strata, counted
from daskweak._base.parameters import NONE, Allowed
from daskweak._base.predictors import Predictor, as_input, is_from_dask_ml, is_native, of_columns
from daskweak._engine import Block, Blocks, Rows, Sample, sample_size, take
from daskweak._engine.fold import fold
from daskweak._types import Bools, Ints, Values

_MOST_ROWS = 50_000


def _is_learner(value: Any) -> bool:
    gives_scores = hasattr(value, "predict_proba") or hasattr(value, "decision_function")
    is_estimator = hasattr(value, "fit") and hasattr(value, "get_params")
    return gives_scores and is_estimator and not isinstance(value, type) and not is_regressor(value)


ESTIMATOR = NONE | Allowed("a classifier with predict_proba or decision_function", _is_learner)


def chosen_estimator(estimator: Any, default: Any) -> Any:
    """The parameter `estimator`, without dask-ml's wrappers, whose work `Learner` does itself."""
    if is_from_dask_ml(estimator) and hasattr(estimator, "estimator"):
        return estimator.estimator
    return default if estimator is None else estimator


@dataclass(frozen=True)
class Learner:
    """An unfitted classifier, which is never changed, and how to fit it to `Rows`.

    `LinearClassifier` runs on all rows, in the engine's passes. Any other gets them in memory if
    they are at most 50,000 (fewer if they are wide). Beyond that it streams the blocks if it has
    `partial_fit`, and else gets a sample of that size.
    """

    estimator: Any
    classes: Values  # what the codes stand for
    seed: int  # for samples, and for each `random_state` of the estimator that is None
    columns: Ints | None = None  # the columns of X to learn from; None for all

    @property
    def takes_weights(self) -> bool:
        """If not, all positive weights count alike."""
        return _weight_parameter(self.estimator) is not None

    @property
    def streams(self) -> bool:
        """Whether it learns by `partial_fit` from rows that are too many for memory."""
        needs_all_at_once = getattr(self.estimator, "early_stopping", False) or (
            getattr(self.estimator, "class_weight", None) == "balanced"
        )
        return hasattr(self.estimator, "partial_fit") and not needs_all_at_once

    @property
    def is_native(self) -> bool:
        """Whether it is solved exactly on all rows, whatever their weights."""
        return is_native(self.estimator)

    @property
    def reads_all_rows(self) -> bool:
        return self.is_native or self.streams

    def fit(
        self, rows: Rows, *, start: Predictor | None = None, preferred: Blocks[Bools] | None = None
    ) -> Predictor:
        """Learn the codes in `Block.y`, leaving out rows with the code -1 or the weight 0.

        `start`, an earlier result of this learner, may save passes. A sample takes `preferred` rows
        first. Rows of a single class give a predictor of that class.
        """
        if self.columns is not None:
            rows = _with_columns(rows, self.columns)
        strata = Strata.of(rows, len(self.classes), preferred)
        seen = np.flatnonzero(strata.counts.sum(axis=0))
        if len(seen) == 0:
            raise ValueError("No row has both a label and a positive weight. Give some.")
        model = self._seeded_copy() if len(seen) > 1 else DummyClassifier()
        size = sample_size(rows, _MOST_ROWS)
        if is_native(model):
            earlier = start.estimator if start and is_native(start.estimator) else None
            model._fit_rows(self._for_passes(rows, strata, size), self.classes, earlier)
            seen = np.arange(len(self.classes))
        elif len(strata) > size and len(seen) > 1 and self.streams:
            model = self._stream(model, rows, strata.sample(size, self.seed).numbers, seen)
        else:
            self._fit_in_memory(model, strata.sample(size, self.seed))
        return Predictor(model, seen, len(self.classes), self.columns)

    def _for_passes(self, rows: Rows, strata: Strata, size: int) -> Rows:
        """The rows that count: here if they are few, else among the others with no weight."""
        if len(strata) < rows.n_rows and len(strata) <= size:
            return strata.sample(size, self.seed).rows()
        if self.columns is not None and rows.fits(rows.nbytes):
            rows = rows.hold()
        return rows if len(strata) == rows.n_rows else rows.of(rows.map(_weigh_out_uncoded))

    def _seeded_copy(self) -> Any:
        model = clone(self.estimator)
        unset = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        seeds = np.random.default_rng(self.seed).integers(2**31, size=len(unset))
        return model.set_params(**dict(zip(unset, seeds.tolist(), strict=True)))

    @property
    def _names(self) -> Values:
        """The classes, as `class_weight` names them; or codes, where they would be refused."""
        are_fractions = self.classes.dtype.kind == "f" and (self.classes % 1).any()
        # Our own semi-supervised estimators would read a class -1 as no label.
        misread = is_from_dask_ml(self.estimator) or hasattr(self.estimator, "unlabelled")
        return np.arange(len(self.classes)) if are_fractions or misread else self.classes

    def _fit_in_memory(self, model: Any, data: Sample) -> None:
        y = self._names[np.asarray(data.y)]
        y = as_input(model, y) if is_from_dask_ml(model) else y
        model.fit(as_input(model, data.X), y, **_weights_for(model, data))

    def _stream(self, model: Any, rows: Rows, last: Ints, seen: Ints) -> Any:
        """Show it each row once, and the rows of a sample last.

        Blocks are often sorted by class, and a learner would lean to whichever came at the end.
        """
        by_block = np.split(last, np.searchsorted(last, rows.bounds[1:-1]))
        order = np.random.default_rng(self.seed).permutation(len(rows)).tolist()
        learn = partial(_learn_more, self._names, seen, self.seed)
        model = fold(rows.map(_counted_except, rows.each(by_block)), learn, model, order)
        return learn(model, take(rows, last))


def _with_columns(rows: Rows, columns: Ints) -> Rows:
    nbytes = rows.nbytes * len(columns) // rows.n_features
    return replace(rows.transform(of_columns, columns), n_features=len(columns), nbytes=nbytes)


def _weigh_out_uncoded(block: Block) -> Block:
    codes = np.asarray(block.y)
    weights = block.weighted((codes >= 0).astype(np.float64))
    return replace(block, y=np.maximum(codes, 0), weights=weights)


def _weight_parameter(model: Any) -> str | None:
    if isinstance(model, Pipeline):
        name, final = model.steps[-1]
        inner = _weight_parameter(final)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


def _weights_for(model: Any, data: Sample) -> dict[str, Any]:
    name = _weight_parameter(model)
    return {} if name is None or (data.weights == 1).all() else {name: data.weights}


def _counted_except(block: Block, numbers: Ints) -> Sample:
    kept = counted(block)
    kept[numbers - block.start] = False
    return Sample.of(block, np.flatnonzero(kept))


def _learn_more(names: Values, seen: Ints, seed: int, model: Any, data: Sample) -> Any:
    if len(data) == 0:
        return model
    # A task may run twice, so it must leave its arguments unchanged.
    model, data = deepcopy(model), data[np.random.default_rng(seed).permutation(len(data))]
    X, y = as_input(model, data.X), names[np.asarray(data.y)]
    model.partial_fit(X, y, classes=names[seen], **_weights_for(model, data))
    return model
