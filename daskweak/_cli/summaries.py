"""summary.json, and the few lines of it that are printed."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from daskweak._data.bags import Bags
from daskweak._data.columns import FoundColumns, listing
from daskweak._locations import Location

if TYPE_CHECKING:
    from daskweak._cli.inputs import Input
    from daskweak._cli.jobs import Summary

_FILE = "summary.json"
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
_TALLIES = {
    "n_probably_mislabelled": "Probably mislabelled: {:,} rows, with a noise score above 0.5",
    "n_unreached": "Reached by no label: {:,} rows, marked as unreached",
}
_MAX_SIZES_SHOWN = 20
_BAR_WIDTH = 30


def of_model(model: BaseEstimator) -> Summary:
    facts = {name[:-1]: getattr(model, name) for name in _DIAGNOSTICS if hasattr(model, name)}
    return {"method": type(model).__name__, "params": model.get_params(deep=False), **facts}


def of_rules(model: BaseEstimator, source: Input) -> Summary:
    """The model was fitted on an array, and doesn't know the names of the table's columns."""
    if not hasattr(model, "rules_"):
        return {}
    columns = source.columns
    return {"rules": model.rules(columns.features if columns and columns.are_named else None)}


def of_input(source: Input) -> Summary:
    data, columns = source.data, source.columns
    n_rows, n_features = (data.instances if isinstance(data, Bags) else data.X).shape
    facts: Summary = {"n_rows": n_rows, "n_features": n_features}
    if isinstance(data, Bags):
        facts["n_bags"] = len(data)
    if columns:
        facts["columns"] = {**columns.roles, "features": columns.features, "unused": columns.unused}
    return facts


def columns_in(summary: Summary) -> FoundColumns | None:
    """The columns that `of_input` recorded."""
    if "columns" not in summary:
        return None
    roles = dict(summary["columns"])
    features, unused = roles.pop("features"), roles.pop("unused")
    return FoundColumns(roles, features, unused)


def write(folder: Location, summary: Summary) -> None:
    (folder / _FILE).write_text(json.dumps(_plain(summary), indent=2, ensure_ascii=False) + "\n")


def read(folder: Location) -> Summary:
    return json.loads((folder / _FILE).read_text())


def _plain(value: Any) -> Any:
    """What strict JSON can hold: no NaN, and text for keys and for anything unusual."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def describe(summary: Summary, output: Location) -> str:
    rows = f"{summary['n_rows']:,} rows"
    if "n_bags" in summary:
        rows = f"{summary['n_bags']:,} bags, {rows}"
    shape = f"{rows} of {summary['n_features']:,} features"
    lines = [f"{summary['method']}: {shape}, in {summary['seconds']:.1f} s"]
    columns = columns_in(summary)
    if columns and columns.are_named:
        lines.append(f"Features: {listing(columns.features)}")
    if columns and columns.unused:
        lines.append(f"Not used: {listing(columns.unused)}")
    for name in ("n_clusters", "n_components"):
        if name in summary and summary["params"].get(name) == "auto":
            lines.append(f"Chosen: {name}={summary[name]}")
    lines += [text.format(summary[name]) for name, text in _TALLIES.items() if summary.get(name)]
    files = ["model"] * (summary["command"] == "fit") + [
        "result.zarr",
        summary["predictions"],
        _FILE,
    ]
    written = f"In {output}: {', '.join(filter(None, files))}"
    if summary["sizes"]:
        lines += ["", *_chart(summary["sizes"], summary.get("n_bags") or summary["n_rows"])]
    return "\n".join([*lines, "", written])


def _chart(sizes: dict[str, int], total: int) -> list[str]:
    """A bar for each label, or for the largest if there are many."""
    largest = set(sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MAX_SIZES_SHOWN])
    shown = {label: size for label, size in sizes.items() if label in largest}
    top = max(1, *sizes.values())
    names = {label: label if label.isprintable() else repr(label) for label in shown}
    width, digits = max(map(len, ["label", *names.values()])), max(len(f"{top:,}"), len("size"))
    lines = [f"  {'label':{width}}  {'size':>{digits}}"]
    for label, size in shown.items():
        bar = "#" * round(_BAR_WIDTH * size / top)
        lines.append(
            f"  {names[label]:{width}}  {size:{digits},}  {size / total:6.1%}  {bar}".rstrip()
        )
    if len(sizes) > len(shown):
        lines.append(f"  and {len(sizes) - len(shown):,} smaller ones")
    return lines
