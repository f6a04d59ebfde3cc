"""What `fit` and `predict` share: where to read, where to run, and an output written whole."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import dask

from daskweak import __version__
from daskweak._cli import summaries
from daskweak._cli.messages import USERS_MISTAKES
from daskweak._cli.signals import if_cut_short
from daskweak._cli.workers import Workers
from daskweak._data.locks import release
from daskweak._data.reading import find_format
from daskweak._data.stores import check_writable, new_store, read_mark, sole_writer, work_folder
from daskweak._locations import Location

SCRATCH = "parsed-input"
_CHECKPOINT = "checkpoint"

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

        Two jobs are the same if their `settings` print alike and their input is unchanged. The
        fits of one that was interrupted resume from its checkpoint.
        """
        started = time.perf_counter()
        find_format(self.source)  # Nothing is created for an input that is not there.
        identity = _digest(settings, self.source.stamp())
        # A finished output may be read-only, so it is locked only if there is something to clear.
        if self._is_done(kind, identity) and not work_folder(self.output).exists():
            return self._already_done()
        with (
            sole_writer(self.output, wait=False) as output,
            if_cut_short(partial(release, output)),
        ):
            checkpoints = work_folder(output) / _CHECKPOINT
            if self._is_done(kind, identity):
                checkpoints.remove()
                return self._already_done()
            with (
                new_store(output, kind, self.overwrite, {"job": identity}) as draft,
                self.workers.connected(self.source, draft),
            ):
                with _resuming(checkpoints, identity):
                    facts = work(draft)
                (draft / SCRATCH).remove()
                seconds = round(time.perf_counter() - started, 3)
                run = {"daskweak": __version__, "input": self.source.url, "seconds": seconds}
                summaries.write(draft, {"command": kind, **run, **facts})
            checkpoints.remove()
            return self._describe()

    def _describe(self) -> str:
        return summaries.describe(summaries.read(self.output), self.output)

    def _already_done(self) -> str:
        return f"This job is already done; --overwrite runs it again.\n{self._describe()}"

    def _is_done(self, kind: str, identity: str) -> bool:
        check_writable(self.output, kind, overwrite=True)
        if self.output.contains(self.source):
            raise ValueError(f"The input is inside the output, {self.output}. Choose another -o.")
        mark = read_mark(self.output)
        if mark is None or not mark.complete or self.overwrite:
            return False
        if mark.contents.get("job") == identity:
            return True
        raise FileExistsError(
            f"{self.output} holds a job with another method, settings or input. "
            "Pass --overwrite to replace it, or choose another -o."
        )


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


@contextmanager
def _resuming(checkpoints: Location, identity: str) -> Iterator[None]:
    """Have fits record their passes, and go on from those of this job and this version only."""
    own = checkpoints / _digest(identity, __version__)[:16]
    for other in set(checkpoints.children()) - {own}:
        other.remove()
    # A fit's record outlives it, as the job can still be killed while it writes the results.
    settings = {"checkpoint": own, "checkpoint-input": identity, "checkpoint-keep": True}
    try:
        with dask.config.set({f"daskweak.{name}": value for name, value in settings.items()}):
            yield
    except USERS_MISTAKES as error:
        if not isinstance(error, PermissionError):  # Credentials can be renewed.
            with suppress(OSError):
                checkpoints.remove()
        raise
