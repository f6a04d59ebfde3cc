"""What `fit` and `predict` share: where to read, where to run, and an output written whole."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from daskweak import __version__
from daskweak._cli import summaries
from daskweak._cli.workers import Workers
from daskweak._data.reading import find_format
from daskweak._data.stores import check_writable, new_store, read_mark
from daskweak._locations import Location

SCRATCH = "parsed-input"

Summary: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Job:
    source: Location
    output: Location
    workers: Workers
    overwrite: bool

    @classmethod
    def of(cls, source: str, output: str, scheduler: str | None, overwrite: bool) -> Job:
        return cls(Location.of(source), Location.of(output), Workers(scheduler), overwrite)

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
            with self.workers.connected(draft):
                facts = work(draft)
            (draft / SCRATCH).remove()
            seconds = round(time.perf_counter() - started, 3)
            run = {"daskweak": __version__, "input": self.source.url, "seconds": seconds}
            summaries.write(draft, {"command": kind, **run, **facts})
        return summaries.describe(summaries.read(self.output), self.output)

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
