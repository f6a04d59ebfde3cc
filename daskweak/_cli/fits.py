"""The output of `daskweak fit`, or a saved model, opened again."""

from __future__ import annotations

from dataclasses import dataclass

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
            first = [*steps, model][0]
            names = list(getattr(first, "feature_names_in_", []))
            names = [name for name in names if name not in getattr(first, "left_out_", {})]
            columns = FoundColumns({}, names, []) if names else None
            return SavedFit(location, found.write_id, steps, model, columns, None, Reading())
        mark, summary = open_store(location, "fit"), summaries.read(location)
        columns = summaries.columns_in(summary)
        roles = {} if columns is None else columns.roles
        options = {role: roles.get(role) for role in ("id", "bag")} | {
            "label": [name for role, name in roles.items() if role.startswith("label")],
            "features": () if columns is None else columns.features,
        }
        reading = Reading.of(options | summary.get("options", {}))
        source = Location.of(summary["input"])
        return SavedFit(
            location, mark.write_id, *parted(load(location / MODEL)), columns, source, reading
        )
