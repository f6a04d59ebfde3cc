"""`daskweak predict`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any

from daskweak._cli import profiles, summaries
from daskweak._cli.fits import SavedFit
from daskweak._cli.inputs import Input
from daskweak._cli.jobs import SCRATCH, Job
from daskweak._cli.outputs import write_results
from daskweak._cli.reading import Reading
from daskweak._cli.reporting import Outcome, run_and_report
from daskweak._cli.steps import encoder_in
from daskweak._data.columns import Columns, FoundColumns, listing
from daskweak._data.frames import frame_from_blocks, partition_heights
from daskweak._locations import Location
from daskweak.tables._results import results_of
from daskweak.tables._training import names_matched


@dataclass(frozen=True)
class _SameColumns(Columns):
    """The columns of new input that match those of a fit."""

    fitted: FoundColumns | None = None

    def find(self, names: Sequence[Any], source: object, index: Sequence[Any] = ()) -> FoundColumns:
        given = {role: name for role, name in self.roles.items() if name is not None}
        fitted = self.fitted
        by_name = fitted and fitted.are_named and isinstance(names[0], str)
        if fitted is None or not (by_name or _numbers(fitted.names) == _numbers(names) != set()):
            # All other columns, by position.
            return Columns(given, drop=self.drop).find(names, source, index)
        known = {r: n for r, n in fitted.roles.items() if r in ("id", "bag")} | fitted.extras
        carried = {role: name for role, name in known.items() if name in names}
        # A name such as "3" must not fall back on being a column's number.
        if missing := [name for name in fitted.features if name not in names]:
            raise ValueError(
                f"{source} lacks the column {listing(missing)}, which the model was fitted on. "
                f"Its columns are {listing(names)}."
            )
        return Columns(carried | given, fitted.features, self.drop).find(names, source)


def _numbers(names: Iterable[Any]) -> set[int]:
    """Those of a matrix's columns. Any arrays beside it have names."""
    return {name for name in names if not isinstance(name, str)}


def _renamed(frame: Any, features: list[Any], source: Location) -> Any:
    """An encoder goes by names, also where the columns were matched by position."""
    if len(frame.columns) != len(features):
        raise ValueError(
            f"{source} has {len(frame.columns)} columns to match by position, but the model was "
            f"fitted on {listing(features)}. Name the columns alike, or --drop the others."
        )
    if list(frame.columns) == features:
        return frame
    rename = methodcaller("set_axis", features, axis=1)
    heights = partition_heights(frame)
    return frame_from_blocks(rename, frame.to_delayed(), heights, rename(frame._meta))


def predict(job: Job, path: str, reading: Reading) -> str:
    fit = SavedFit.open(Location.of(path))
    job.protect(fit.location)
    reading = replace(reading, key=reading.key or fit.reading.key)

    def work(draft: Location) -> Outcome:
        kinds = getattr(encoder_in(fit.steps), "kinds_", {})
        text = [name for name, kind in kinds.items() if kind == "category"]
        wanted = _SameColumns(reading.columns.roles, None, reading.drop, text, fitted=fit.columns)
        as_frame = bool(kinds)
        source = Input.open(job.source, fit.model, reading, draft / SCRATCH, as_frame, wanted)
        if as_frame and fit.columns and source.columns:
            source = replace(source, cells=_renamed(source.cells, fit.columns.features, job.source))
        with names_matched(), source.naming_bad_bags(job.source):
            source = source.prepared(fit.steps)
            written = write_results(draft, results_of(fit.model, source.X), source)
        facts = {
            "method": type(fit.model).__name__,
            "model": fit.location.url,
            **summaries.of_input(source, fit.steps),
            **written,
            **profiles.compare(fit.location, source, fit.steps),
        }
        return Outcome(facts, fit.model, source)

    return run_and_report(job, "prediction", (fit.write_id, reading), work)
