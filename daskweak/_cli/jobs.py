"""What `fit` and `predict` share: where to read, where to run, and an output written whole."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import dask.array as da
from sklearn.base import BaseEstimator

from daskweak import __version__
from daskweak._cli import summaries
from daskweak._cli.methods import takes_bags
from daskweak._data.bags import Bags
from daskweak._data.columns import Columns, FoundColumns
from daskweak._data.locations import Location
from daskweak._data.reading import bags_of, find_format, open_input
from daskweak._data.stores import check_writable, new_store, read_mark
from daskweak._data.tables import Table

_SCRATCH = "parsed-input"

Summary: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Input:
    data: Table | Bags
    columns: FoundColumns | None
    """None for a store of bags."""
    wants_table: bool
    """Whether to write the results as a table too, beside the zarr group."""


@dataclass(frozen=True, slots=True)
class Job:
    source: Location
    output: Location
    scheduler: str | None
    overwrite: bool

    @classmethod
    def of(cls, source: str, output: str, scheduler: str | None, overwrite: bool) -> Job:
        return cls(Location.of(source), Location.of(output), scheduler, overwrite)

    def run(self, kind: str, settings: object, work: Callable[[Location], Summary]) -> str:
        """Have `work` fill the output, unless it already holds this job. Returns what to print.

        Two jobs are the same if their `settings` print alike and their input is unchanged.
        """
        started = time.perf_counter()
        find_format(self.source)  # Nothing is created for an input that is not there.
        identity = hashlib.sha256(repr((settings, self.source.stamp())).encode()).hexdigest()
        if self._is_done(kind, identity):
            summary = summaries.describe(summaries.read(self.output), self.output)
            return f"This job is already done; --overwrite runs it again.\n{summary}"
        with new_store(self.output, kind, self.overwrite, {"job": identity}) as draft:
            with self._workers(draft):
                facts = work(draft)
            (draft / _SCRATCH).remove()
            seconds = round(time.perf_counter() - started, 3)
            run = {"daskweak": __version__, "input": self.source.url, "seconds": seconds}
            summaries.write(draft, {"command": kind, **run, **facts})
        return summaries.describe(summaries.read(self.output), self.output)

    def read(self, model: BaseEstimator, wanted: Columns, draft: Location) -> Input:
        """The input, in the form that `model` takes."""
        name = type(model).__name__
        is_array = find_format(self.source)[0] in ("zarr", "npy")
        has_bag_column = wanted.roles.get("bag") is not None
        if has_bag_column and not takes_bags(model):
            raise ValueError(f"{name} takes rows, not bags. Leave out --bag.")
        # The output is the one place that every worker is known to see.
        data = open_input(self.source, wanted, scratch=draft / _SCRATCH)
        if isinstance(data, da.Array):
            raise ValueError(f"{self.source} has shape {data.shape}, not (n_rows, n_features).")
        if isinstance(data, Bags):
            if not takes_bags(model):
                raise ValueError(
                    f"{self.source} holds bags, but {name} takes rows. For the instances of a "
                    f"packed store, give {self.source / 'instances'}."
                )
            return Input(data, None, wants_table=True)
        if not takes_bags(model):
            return Input(data, data.columns, wants_table=not is_array or data.ids is not None)
        if "bag" not in data.by_role:
            raise ValueError(
                f"{name} takes bags. Name their column with --bag, or give a store of bags."
            )
        return Input(bags_of(data), data.columns, wants_table=True)

    def _is_done(self, kind: str, identity: str) -> bool:
        check_writable(self.output, kind, overwrite=True)
        if self.output.contains(self.source):
            raise ValueError(f"The input is inside the output, {self.output}. Choose another -o.")
        mark = read_mark(self.output)
        if mark is None or self.overwrite:
            return False
        if mark.complete and mark.contents.get("job") == identity:
            return True
        raise FileExistsError(
            f"{self.output} holds a job with another method, settings or input. "
            "Pass --overwrite to replace it, or choose another -o."
        )

    @contextmanager
    def _workers(self, draft: Location) -> Iterator[None]:
        if self.scheduler is None:
            yield
            return
        from distributed import Client

        with Client(self.scheduler) as client:
            if blind := [worker for worker, sees in client.run(draft.exists).items() if not sees]:
                raise ValueError(
                    f"The worker {blind[0]} cannot see {self.output}. Workers write the results, "
                    "so choose an -o that they all share."
                )
            yield
