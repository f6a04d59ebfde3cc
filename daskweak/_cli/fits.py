"""The output of `daskweak fit`, or a saved model, opened again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from daskweak._cli import summaries
from daskweak._cli.reading import Reading
from daskweak._cli.steps import parted
from daskweak._data.columns import FoundColumns
from daskweak._data.stores import open_store, read_mark
from daskweak._locations import Location
from daskweak._models import load

MODEL = "model"


@dataclass(frozen=True)
class SavedFit:
    location: Location
    write_id: str
    steps: list[BaseEstimator]
    model: BaseEstimator
    columns: FoundColumns | None
    source: Location | None
    """The fit's input; None for a bare model."""
    reading: Reading

    @staticmethod
    def open(location: Location) -> SavedFit:
        if (found := read_mark(location)) is not None and found.kind == "model":
            steps, model = parted(load(location))
            columns = _known_to([*steps, model][0])
            return SavedFit(location, found.write_id, steps, model, columns, None, Reading())
        mark, summary = open_store(location, "fit"), summaries.read(location)
        steps, model = parted(load(location / MODEL))
        columns = summaries.columns_in(summary) or _known_to(model)
        features = {"features": columns.features} if columns else {}
        reading = Reading.of(features | summary.get("options", _options_for(columns)))
        source = Location.of(summary["input"])
        return SavedFit(location, mark.write_id, steps, model, columns, source, reading)


def _options_for(columns: FoundColumns | None) -> dict[str, Any]:
    """The first summaries have no options, only the columns that those named."""
    roles = columns.roles if columns else {}
    labels = [name for role, name in roles.items() if role.startswith("label")]
    return {"id": roles.get("id"), "bag": roles.get("bag"), "label": labels}


def _known_to(estimator: BaseEstimator) -> FoundColumns | None:
    left_out = getattr(estimator, "left_out_", {})
    names = [name for name in getattr(estimator, "feature_names_in_", []) if name not in left_out]
    return FoundColumns({}, names, []) if names else None
