"""What a model says about each row or bag, found by the attributes and methods that it has."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from daskweak._base.inputs import as_column, with_known_chunks
from daskweak._base.labels import UNLABELLED, encode
from daskweak._data.bag_values import as_values
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks, cut, max_block_rows
from daskweak._data.columns import FoundColumns
from daskweak._data.tables import Table
from daskweak._types import Bools, Floats, Ints, Values
from daskweak.tables._sheets import Sheet

ORIGINS = ("given", "inferred", "unreached")

# What a fit can find out about its own rows, beside their labels.
_FINDINGS = ("noise_scores", "unreached")
_PER_ROW = {
    "labels": "label",
    "confidence": "confidence",
    "distance": "distance",
    "noise_scores": "noise_score",
    "unreached": "unreached",
    "runner_up": "runner_up",
}
HEADINGS = {"id", "bag", "row", "group", "fold", "given", "origin", *_PER_ROW.values()}


@dataclass(frozen=True, slots=True)
class Results:
    """Lazy arrays, by their names in result.zarr."""

    per_row: dict[str, da.Array]
    """"labels", and perhaps "scores", "confidence" and "runner_up", or "distance", and findings.

    From a transformer, only "embedding".
    """
    others: dict[str, da.Array] = field(default_factory=dict)
    scores_are: str | None = None
    classes: Values | None = None
    """For a matrix of labels, the names of its columns."""
    history: dict[str, da.Array] = field(default_factory=dict)
    """For the rows of the fit: "given", and from a semi-supervised one their "origin"."""

    @property
    def first(self) -> da.Array:
        """The labels, or else the embedding."""
        return next(iter(self.per_row.values()))

    @property
    def label_names(self) -> list[Any] | None:
        """Those of the columns of "labels", if that is a matrix."""
        return self.classes.tolist() if self.classes is not None and self.first.ndim == 2 else None

    @property
    def columns(self) -> dict[str, da.Array]:
        """All that has one value a row, by its heading in a table."""
        columns = {_PER_ROW[k]: array for k, array in self.per_row.items() if k in _PER_ROW}
        if self.label_names is not None:
            columns = by_label(columns.pop("label"), self.label_names) | columns
        return columns | self.history

    def sheet(self, beside: Mapping[str, da.Array], heights: Sequence[int] = ()) -> Sheet:
        """The columns `beside`, and then `columns`; by default in the results' own blocks."""
        with_gaps = {"given": pd.array(self.classes).dtype} if self.history else {}
        return Sheet({**beside, **self.columns}, tuple(heights) or self.first.chunks[0], with_gaps)


def results_of(model: BaseEstimator, X: Any, *, fitted: bool = False, y: Any = None) -> Results:
    """Of lazy rows or bags. `fitted` says that they are those of the fit, and `y` its labels."""
    if not hasattr(model, "predict"):
        return Results({"embedding": as_row_blocks(model.transform(X))})
    X = with_known_chunks(X)
    # What the fit solved for its own rows is better than predicting them as if they were new.
    solved = vars(model) if fitted else {}
    labels = solved.get("transduction_", solved.get("labels_"))
    labels = as_row_blocks(model.predict(X) if labels is None else labels)
    if fitted and len(labels) != X.shape[0]:
        raise ValueError(
            f"The model was fitted on {len(labels):,} rows, and these are {X.shape[0]:,}. For new "
            "rows, leave out fitted and y."
        )
    per_row, others = {"labels": labels}, {}
    classes = getattr(model, "classes_", None)
    if classes is not None:
        classes = as_values(classes.tolist()) if labels.ndim == 2 else classes
        others["classes"] = as_row_blocks(classes)

    scores_are, scores = _scores(model, X, solved.get("label_distributions_"))
    if scores is not None:
        per_row |= _certainty(labels, scores, scores_are == "margins", classes)
    elif hasattr(model, "transform") and not isinstance(X, Bags):
        per_row["distance"] = _distance_to_nearest(model, X)
    per_row |= {
        name: as_row_blocks(solved[f"{name}_"]) for name in _FINDINGS if f"{name}_" in solved
    }
    if isinstance(X, Bags) and hasattr(model, "instance_scores"):
        others["instance_scores"] = as_row_blocks(model.instance_scores(X))
        others["offsets"] = as_row_blocks(X.offsets)

    history = {}
    if y is not None and classes is not None and labels.ndim == 1:
        history = _history(per_row, y, classes, is_transduced="transduction_" in solved)
    return Results(per_row, others, scores_are, classes, history)


def _scores(model: BaseEstimator, X: Any, solved: Any) -> tuple[str | None, da.Array | None]:
    if solved is not None or hasattr(model, "predict_proba"):
        return "probabilities", as_row_blocks(model.predict_proba(X) if solved is None else solved)
    if hasattr(model, "decision_function"):
        return "margins", as_row_blocks(model.decision_function(X))
    return None, None


def _certainty(
    labels: da.Array, scores: da.Array, are_margins: bool, classes: Values | None
) -> dict[str, da.Array]:
    if labels.ndim == 2:  # A set of labels is as sure as the least sure of them.
        middle = 0 if are_margins else 0.5
        return {"scores": scores, "confidence": _across(np.min, abs(scores - middle)) + middle}
    by_class = scores_by_class(scores).rechunk((labels.chunks[0], -1))
    found = {"scores": scores, "confidence": _across(np.max, by_class)}
    if by_class.shape[1] > 1:
        classes = np.arange(by_class.shape[1], dtype=labels.dtype) if classes is None else classes
        found["runner_up"] = da.blockwise(
            _runner_up, "i", labels, "i", by_class, "ik", classes=classes, meta=classes[:0]
        )
    return found


def _across(reduce: Callable[..., Any], matrix: da.Array) -> da.Array:
    """Each row's least or greatest. dask's own reductions fail on a block without rows."""
    return matrix.map_blocks(reduce, axis=1, drop_axis=1, meta=np.empty(0, matrix.dtype))


def scores_by_class(scores: da.Array) -> da.Array:
    """With a column for each class, also where one margin parts two."""
    return da.stack([-scores, scores], axis=1) if scores.ndim == 1 else scores


def _runner_up(labels: Values, scores: list[Floats], classes: Values) -> Values:
    rivals = np.hstack(scores, dtype=np.result_type(scores[0], np.float32))
    rivals[np.arange(len(labels)), encode(labels, classes)] = -np.inf
    return classes[rivals.argmax(axis=1)]


def _distance_to_nearest(model: BaseEstimator, X: Any) -> da.Array:
    """In blocks short enough that their distances to all centres take no more room than usual."""
    if not isinstance(X, da.Array):
        return as_row_blocks(model.transform(X).min(axis=1))
    height = max_block_rows(model.transform(X).shape[1:], X.dtype)
    heights = tuple(rows.stop - rows.start for n in X.chunks[0] for rows in cut(n, height))
    return _across(np.min, model.transform(X.rechunk({0: heights})))


def _history(
    per_row: dict[str, da.Array], y: Any, classes: Values, is_transduced: bool
) -> dict[str, da.Array]:
    labels, text = per_row["labels"], np.empty(0, object)
    codes = encode(as_row_blocks(as_column(y, "y", len(labels))), classes).rechunk(labels.chunks)
    history = {"given": codes.map_blocks(_given, classes, meta=text)}
    if is_transduced:
        unreached = per_row.get("unreached", da.zeros_like(codes, bool)).rechunk(labels.chunks)
        history["origin"] = da.map_blocks(
            _origin, codes, encode(labels, classes), unreached, meta=text
        )
    return history


def _given(codes: Ints, classes: Values) -> Values:
    return np.where(codes == UNLABELLED, np.array(None), classes.astype(object)[codes])


def _origin(given: Ints, found: Ints, unreached: Bools) -> Values:
    """A given label that the method overruled is inferred."""
    return np.array(ORIGINS, object)[np.where(given == found, 0, 1 + unreached)]


def by_label(matrix: da.Array, names: list[Any]) -> dict[str, da.Array]:
    """Under the labels' own names, unless those are numbers or have another meaning here."""
    prefix = (
        "" if all(isinstance(name, str) and name not in HEADINGS for name in names) else "label_"
    )
    return {f"{prefix}{name}": matrix[:, i].astype(np.int8) for i, name in enumerate(names)}


def id_column(
    data: Table | Bags, columns: FoundColumns | None, taken: Container[str]
) -> dict[str, da.Array]:
    """What names each row or bag, under the user's own heading unless that is `taken`."""
    if isinstance(data, Bags):
        role, ids = "bag", as_row_blocks(data.ids)
    elif data.ids is not None:
        role, ids = "id", data.ids
    else:
        role, ids = "row", da.arange(sum(data.heights), chunks=(data.heights,))
    name = columns.roles.get(role) if columns else None
    return {name if isinstance(name, str) and name not in taken else role: ids}
