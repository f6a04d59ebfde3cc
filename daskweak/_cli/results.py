"""What a model says about each row or bag, found by the attributes and methods that it has."""

from dataclasses import dataclass, field
from typing import Any

import dask.array as da
from sklearn.base import BaseEstimator

from daskweak._data.bag_values import as_values
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks, cut, max_block_rows
from daskweak._data.tables import Table

# What a fit can find out about its own rows, beside their labels.
_FINDINGS = ("noise_scores", "unreached")


@dataclass(frozen=True, slots=True)
class Results:
    """Lazy arrays, by their names in result.zarr."""

    per_row: dict[str, da.Array]
    """"labels", and perhaps "scores" with "confidence", or "distance", and any findings.

    From a transformer, only "embedding".
    """
    others: dict[str, da.Array] = field(default_factory=dict)
    scores_are: str | None = None
    label_names: list[Any] | None = None
    """Those of the columns of "labels", if that is a matrix."""

    @property
    def first(self) -> da.Array:
        """The labels, or else the embedding."""
        return next(iter(self.per_row.values()))

    @property
    def flags(self) -> dict[str, da.Array]:
        """Masks of the rows that need a second look, by their counts' names in summary.json."""
        flags = {}
        if "noise_scores" in self.per_row:
            flags["n_probably_mislabelled"] = self.per_row["noise_scores"] > 0.5
        if "unreached" in self.per_row:
            flags["n_unreached"] = self.per_row["unreached"]
        return flags


def results_of(model: BaseEstimator, data: Table | Bags, *, is_training: bool) -> Results:
    X = data if isinstance(data, Bags) else data.X
    if not hasattr(model, "predict"):
        return Results({"embedding": as_row_blocks(model.transform(X))})
    # What the fit solved for its own rows is better than predicting them as if they were new.
    solved = vars(model) if is_training else {}
    labels = solved.get("transduction_", solved.get("labels_"))
    per_row = {"labels": as_row_blocks(model.predict(X) if labels is None else labels)}
    others = {}
    scores_are = None
    is_matrix = per_row["labels"].ndim == 2

    if (scores := solved.get("label_distributions_")) is not None or hasattr(
        model, "predict_proba"
    ):
        scores_are = "probabilities"
        scores = as_row_blocks(model.predict_proba(X) if scores is None else scores)
        # A set of labels is as sure as the least sure of them.
        confidence = abs(scores - 0.5).min(axis=1) + 0.5 if is_matrix else scores.max(axis=1)
        per_row |= {"scores": scores, "confidence": confidence}
    elif hasattr(model, "decision_function"):
        scores_are = "margins"
        scores = as_row_blocks(model.decision_function(X))
        confidence = abs(scores) if scores.ndim == 1 else scores.max(axis=1)
        confidence = abs(scores).min(axis=1) if is_matrix else confidence
        per_row |= {"scores": scores, "confidence": confidence}
    elif hasattr(model, "transform") and isinstance(X, da.Array):
        per_row["distance"] = _distance_to_nearest(model, X)
    per_row |= {
        name: as_row_blocks(solved[f"{name}_"]) for name in _FINDINGS if f"{name}_" in solved
    }

    if hasattr(model, "classes_"):
        others["classes"] = as_row_blocks(
            as_values(model.classes_.tolist()) if is_matrix else model.classes_
        )
    if isinstance(X, Bags) and hasattr(model, "instance_scores"):
        others["instance_scores"] = as_row_blocks(model.instance_scores(X))
        others["offsets"] = as_row_blocks(X.offsets)
    return Results(per_row, others, scores_are, model.classes_.tolist() if is_matrix else None)


def _distance_to_nearest(model: BaseEstimator, X: da.Array) -> da.Array:
    """In blocks short enough that their distances to all centres take no more room than usual."""
    height = max_block_rows(model.transform(X).shape[1:], X.dtype)
    heights = tuple(rows.stop - rows.start for n in X.chunks[0] for rows in cut(n, height))
    return model.transform(X.rechunk({0: heights})).min(axis=1)
