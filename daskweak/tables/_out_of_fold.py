from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import roc_auc_score

from daskweak._base import inputs
from daskweak._base.labelled import Labelled, count_rows
from daskweak._data.bag_values import in_order_of
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks
from daskweak._data.tables import Table
from daskweak._engine import logger
from daskweak._types import Bools, Float64s, Ints
from daskweak.model_selection import SemiSupervisedKFold
from daskweak.tables._results import HEADINGS, by_label, id_column, results_of, scores_by_class
from daskweak.tables._training import Training, is_supervised, last_step, prepared


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """What `out_of_fold` found. Print it for a line of figures.

    Attributes
    ----------
    predictions : DataFrame
        A row for each labelled row or bag: its `row` or `bag`, any `group`, its `fold`, the label
        that was `given`, and from a model that never saw that one, `label`, `confidence` and a
        `score_<class>` for each class.
    auc : float or None
        The mean over the classes, each against the rest. None for a model without scores.
    balanced_accuracy : float
        The mean of the classes' recalls. Guessing gets 1 over the number of classes.
    accuracy, majority_baseline : float
        The share of right answers, and what always giving the commonest label would get.
    per_fold : DataFrame
        The same figures for each fold alone. Those above are of all folds together.
    """

    predictions: pd.DataFrame
    auc: float | None
    balanced_accuracy: float
    accuracy: float
    majority_baseline: float
    per_fold: pd.DataFrame

    def __str__(self) -> str:
        return in_words(vars(self))


def in_words(figures: Mapping[str, Any]) -> str:
    auc = "" if figures["auc"] is None else "AUC {auc:.3f}, "
    accuracies = "balanced accuracy {balanced_accuracy:.1%}, accuracy {accuracy:.1%}"
    return f"{auc}{accuracies} (majority baseline {{majority_baseline:.1%}})".format_map(figures)


def out_of_fold(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    n_splits: int = 5,
    random_state: Any = 0,
) -> OutOfFold:
    """Predict each labelled row or bag with a fit that never saw its label, nor its group's.

    Folds are stratified. A semi-supervised model is fitted on all rows, with one fold's labels
    hidden; any other on the labelled rows of the other folds. X stays lazy, but the table of
    predictions is in memory.

    Parameters
    ----------
    model : a classifier or pipeline
        It is cloned for each fold.
    X : array, pandas frame, Table or Bags
        The last two bring their own y and groups.
    y : array (n,) or (n, n_labels), optional
        A missing value is no label.
    groups : array (n,), optional
        Such as the patient of each slide.
    n_splits : int
    random_state : int, RandomState or None
    """
    if not is_classifier(last_step(model)):
        raise ValueError(
            f"{type(last_step(model)).__name__} is no classifier, so it has no labels to hold out. "
            "For a clustering, see daskweak.model_selection.stability."
        )
    training, groups = _opened(X, y, groups)
    ids = {"row": da.arange(count_rows(training.y))}
    if isinstance(X, Table | Bags):
        ids = id_column(X, getattr(X, "columns", None), HEADINGS)
    return validate(model, training, groups, ids, n_splits, random_state)


def validate(
    model: Any,
    training: Training,
    groups: Any,
    ids: Mapping[str, da.Array],
    n_splits: int,
    random_state: Any,
) -> OutOfFold:
    assert training.y is not None
    if is_matrix := training.y.ndim == 2:  # Sets of labels are not stratified.
        strata = da.where(training.labelled, 0, np.nan)
    else:
        strata = training.y
    unlabelled = getattr(last_step(model), "unlabelled", None)
    labelled = Labelled.of(strata, groups, unlabelled, len(strata))
    splitter = SemiSupervisedKFold(
        n_splits, shuffle=True, unlabelled=None, random_state=random_state
    )
    given, parts = labelled.classes[labelled.codes], []
    for fold, (kept, held_out) in enumerate(splitter.split(given, given, labelled.groups)):
        logger.info("Fold %d of %d", fold + 1, n_splits)
        kept, held_out = labelled.numbers[kept], labelled.numbers[held_out]
        parts.append(_predicted(clone(model), training, labelled, kept, held_out).assign(fold=fold))

    found = pd.concat(parts).sort_index()
    rows = ids if groups is None else {**ids, "group": groups}
    about = {name: np.asarray(values[labelled.numbers]) for name, values in rows.items()}
    about["fold"] = found.pop("fold").to_numpy()
    if is_matrix:
        truth = np.asarray(training.y[labelled.numbers], bool)
        names = training.names or range(truth.shape[1])
        about |= {f"given_{name}": truth[:, i].astype(np.int8) for i, name in enumerate(names)}
        guesses = found.iloc[:, : truth.shape[1]].to_numpy(bool)
    else:
        about["given"] = given
        truth = labelled.codes[:, None] == np.arange(len(labelled.classes))
        guesses = found["label"].to_numpy(object)[:, None] == labelled.classes.astype(object)
    scores = found.iloc[:, -truth.shape[1] :].to_numpy() if "confidence" in found else None
    answers = _Answers(truth, guesses, scores, is_matrix)
    per_fold = [answers[about["fold"] == fold].figures() for fold in range(n_splits)]
    return OutOfFold(
        pd.concat([pd.DataFrame(about), found.reset_index(drop=True)], axis=1),
        **answers.figures(),
        per_fold=pd.DataFrame(per_fold).rename_axis("fold"),
    )


def _opened(X: Any, y: Any, groups: Any) -> tuple[Training, Any]:
    """The rows with their labels, and their groups."""
    names = None
    if isinstance(X, Table):
        groups = X.groups if groups is None else groups
        names = list(X.columns.label_matrix.values()) or None if y is None else None
        X, y = X.X, X.y if y is None else y
    elif isinstance(X, Bags):
        names = X.label_names if y is None else None
        y = X.labels if y is None else in_order_of(X.ids, y, "y")
        groups = X.groups if groups is None else in_order_of(X.ids, groups, "groups")
        X = X.with_labels(None, groups)
    if y is None:
        raise ValueError("Cross-validation needs labels, and there are none. Give them as y.")
    if hasattr(X, "columns") and dask.is_dask_collection(X):
        raise ValueError(
            "out_of_fold cannot pick rows from a dask frame. Pass an array, such as "
            "TableEncoder().fit_transform(frame)."
        )
    if not isinstance(X, Bags | pd.DataFrame):
        X = as_row_blocks(inputs.as_matrix(X, "out_of_fold", accept_sparse=False))
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        names = list(y.columns) if hasattr(y, "columns") else names
        y = y if isinstance(y, da.Array) else np.asarray(y)
    else:
        y = inputs.as_column(y, "y", count_rows(X))
    groups = None if groups is None else inputs.as_column(groups, "groups", count_rows(X))
    return Training(X, as_row_blocks(y), names), groups


def _predicted(
    model: Any, training: Training, labelled: Labelled, kept: Ints, held_out: Ints
) -> pd.DataFrame:
    """The results for the rows `held_out`, by their numbers, with the scores last."""

    def only(numbers: Ints) -> Training:
        return training.where(replace(training, y=labelled.showing(numbers)).labelled)

    if is_supervised(model):
        only(kept).fit(model)
        results = results_of(last_step(model), prepared(model, only(held_out).X))
        rows: Any = slice(None)
    else:
        replace(training, y=labelled.showing(kept)).fit(model)
        results = results_of(last_step(model), prepared(model, training.X), fitted=True)
        rows = held_out
    labels, names = results.first, results.label_names
    columns = {"label": labels} if names is None else by_label(labels, names)
    if results.scores_are is not None and results.classes is not None:
        scores = scores_by_class(results.per_row["scores"])
        columns["confidence"] = results.per_row["confidence"]
        columns |= {f"score_{c}": scores[:, i] for i, c in enumerate(results.classes.tolist())}
    [values] = dask.compute({name: column[rows] for name, column in columns.items()})
    return pd.DataFrame(values, index=held_out)


@dataclass(frozen=True)
class _Answers:
    """With a column for each class, or for each label of a set."""

    truth: Bools
    guesses: Bools
    scores: Float64s | None
    are_sets: bool

    def __getitem__(self, rows: Bools) -> _Answers:
        scores = None if self.scores is None else self.scores[rows]
        return _Answers(self.truth[rows], self.guesses[rows], scores, self.are_sets)

    def figures(self) -> dict[str, Any]:
        """Sets are judged label by label, each as two classes."""
        truth, right = self.truth, self.truth == self.guesses
        shares, auc = truth.mean(axis=0), None
        if self.scores is not None and (varies := (shares > 0) & (shares < 1)).any():
            pairs = zip(truth.T[varies], self.scores.T[varies], strict=True)
            auc = float(np.mean([roc_auc_score(*pair) for pair in pairs]))
        sides = [truth, ~truth] if self.are_sets else [truth]
        recalls = [
            hits[own].mean()
            for side in sides
            for hits, own in zip(right.T, side.T, strict=True)
            if own.any()
        ]
        baseline = np.maximum(shares, 1 - shares).mean() if self.are_sets else shares.max()
        return {
            "auc": auc,
            "balanced_accuracy": float(np.mean(recalls)),
            "accuracy": float((right if self.are_sets else right.all(axis=1)).mean()),
            "majority_baseline": float(baseline),
        }
