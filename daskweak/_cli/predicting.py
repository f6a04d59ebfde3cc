"""`daskweak predict`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from daskweak._cli import summaries
from daskweak._cli.fitting import MODEL
from daskweak._cli.inputs import read_input
from daskweak._cli.jobs import Job, Summary
from daskweak._cli.outputs import write_results
from daskweak._data.columns import Columns, FoundColumns, listing
from daskweak._data.stores import open_store, read_mark
from daskweak._locations import Location
from daskweak._models import load
from daskweak.tables._results import results_of


@dataclass(frozen=True)
class _SameColumns(Columns):
    """The columns of new input that match those of a fit."""

    fitted: FoundColumns | None = None

    def find(self, names: Sequence[Any], source: object, index: Sequence[Any] = ()) -> FoundColumns:
        given = {role: name for role, name in self.roles.items() if name is not None}
        fitted = self.fitted
        by_name = fitted and fitted.are_named and isinstance(names[0], str)
        if fitted is None or not (by_name or fitted.names == set(names)):
            # All other columns, by position.
            return Columns(given, drop=self.drop).find(names, source, index)
        carried = {r: n for r, n in fitted.roles.items() if r in ("id", "bag") and n in names}
        # A name such as "3" must not fall back on being a column's number.
        if missing := [name for name in fitted.features if name not in names]:
            raise ValueError(
                f"{source} lacks the column {listing(missing)}, which the model was fitted on. "
                f"Its columns are {listing(names)}."
            )
        return Columns(carried | given, fitted.features, self.drop).find(names, source)


def predict(job: Job, path: str, roles: Mapping[str, str | None], drop: Sequence[str]) -> str:
    fit = Location.of(path)
    found = read_mark(fit)
    is_bare_model = found is not None and found.kind == "model"
    mark = open_store(fit, "model" if is_bare_model else "fit")
    model = load(fit if is_bare_model else fit / MODEL)
    if is_bare_model:
        names = list(getattr(model, "feature_names_in_", []))
        fitted = FoundColumns({}, names, []) if names else None
    else:
        fitted = summaries.columns_in(summaries.read(fit))

    def work(draft: Location) -> Summary:
        source = read_input(job.source, model, _SameColumns(roles, drop=drop, fitted=fitted), draft)
        with warnings.catch_warnings():
            # The names were matched as the input was read.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            results = results_of(model, getattr(source.data, "X", source.data))
        outputs = write_results(draft, results, source)
        about = {"method": type(model).__name__, "model": fit.url}
        return {**about, **summaries.of_input(source), **outputs}

    return job.run("prediction", (mark.write_id, sorted(roles.items()), drop), work)
