"""summary.json."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from daskweak._cli import steps as preparation
from daskweak._data.bags import Bags
from daskweak._data.columns import FoundColumns
from daskweak._locations import Location

if TYPE_CHECKING:
    from daskweak._cli.inputs import Input
    from daskweak.tables._join import JoinedLabels

Summary: TypeAlias = dict[str, Any]

FILE = "summary.json"
_MOST_IDS = 10_000
_DIAGNOSTICS = (
    "n_clusters_",
    "n_components_",
    "n_iter_",
    "converged_",
    "inertia_",
    "cost_",
    "quality_",
    "radius_",
    "coverage_",
    "prototype_indices_",
    "lower_bound_",
    "history_",
    "transition_matrix_",
)


def of_model(model: BaseEstimator) -> Summary:
    facts = {name[:-1]: getattr(model, name) for name in _DIAGNOSTICS if hasattr(model, name)}
    return {"method": type(model).__name__, "params": model.get_params(deep=False), **facts}


def of_input(source: Input, steps: list[BaseEstimator]) -> Summary:
    data, columns = source.data, source.columns
    n_rows, n_features = (data.instances if isinstance(data, Bags) else data.X).shape
    facts: Summary = {"n_rows": n_rows, "n_features": n_features}
    if isinstance(data, Bags):
        facts["n_bags"] = len(data)
    if columns:
        left_out = getattr(preparation.encoder_in(steps), "left_out_", {})
        used = [name for name in columns.features if str(name) not in left_out]
        unused = [*columns.unused, *(name for name in columns.features if name not in used)]
        facts["columns"] = {**columns.roles, "features": used, "unused": unused}
    if steps:
        facts["steps"] = preparation.describe(steps)
    if source.join:
        facts["label_join"] = _of_join(source.join)
    return facts


def _of_join(join: JoinedLabels) -> Summary:
    return {
        "matched": len(join.matched),
        "n_unmatched": len(join.unmatched),
        "unmatched": join.unmatched[:_MOST_IDS],
        "n_conflicting": len(join.conflicting),
        "conflicting": join.conflicting[:_MOST_IDS],
        "unlabelled_bags": join.unlabelled or [],
    }


def columns_in(summary: Summary) -> FoundColumns | None:
    """The columns that `of_input` recorded."""
    if "columns" not in summary:
        return None
    roles = dict(summary["columns"])
    features, unused = roles.pop("features"), roles.pop("unused")
    return FoundColumns(roles, features, unused)


def write(folder: Location, summary: Summary) -> None:
    (folder / FILE).write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n")


def read(folder: Location) -> Summary:
    return json.loads((folder / FILE).read_text())


def plain(value: Any) -> Any:
    """What strict JSON can hold: no NaN, and text for keys and for anything unusual."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, int | str) else str(value)
