"""What `fit` and `predict` share: where to read, where to run, and an output written whole."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import dask

from daskweak import __version__
from daskweak._cli.messages import USERS_MISTAKES
from daskweak._cli.signals import if_cut_short
from daskweak._cli.workers import Workers
from daskweak._data.locks import release
from daskweak._data.reading import find_format
from daskweak._data.stores import (
    check_writable,
    enclosing_store,
    new_store,
    read_mark,
    sole_writer,
    work_folder,
)
from daskweak._engine import named_input
from daskweak._locations import Location

SCRATCH = "parsed-input"
_CHECKPOINT = "checkpoint"
_READ_AT_ONCE = "csv", "arff", "matlab"

# All that a job writes. Whatever else turns up in an unfinished output is the user's, and stays.
_FILES = [SCRATCH, "model", "profile", "result.zarr", "summary.json", "report.html"]
_FILES += [
    f"{sheet}.{suffix}"
    for sheet in ("predictions", "instances", "out_of_fold", "segments")
    for suffix in ("csv", "parquet")
]


@dataclass(frozen=True, slots=True)
class Job:
    source: Location
    output: Location
    workers: Workers
    overwrite: bool

    def run(self, kind: str, settings: object, work: Callable[[Location], None]) -> bool:
        """Have `work` fill the output, unless it already holds this job. Says whether it ran.

        Two jobs are the same if their `settings` print alike and their input is unchanged. The
        fits of one that was interrupted resume from its checkpoint.
        """
        form, files = find_format(self.source)  # Nothing is created for a missing input.
        for needed in self.source, *files:
            self.protect(needed)
        versions = self.source.versions()
        identity = _digest(settings, versions)
        # A finished output may be read-only, so it is locked only if there is something to clear.
        if self._is_done(kind, identity) and not work_folder(self.output).exists():
            return False
        with (
            sole_writer(self.output, wait=False) as output,
            if_cut_short(partial(release, output)),
        ):
            checkpoints = work_folder(output) / _CHECKPOINT
            if self._is_done(kind, identity):
                checkpoints.remove()
                return False
            contents = {"job": identity, "files": _FILES}
            with (
                new_store(output, kind, self.overwrite, contents) as draft,
                self.workers.connected(self.source, draft),
            ):
                with _resuming(checkpoints, identity):
                    work(draft)
                    if form not in _READ_AT_ONCE:
                        self._require_unchanged(versions)
                (draft / SCRATCH).remove()
            checkpoints.remove()
            return True

    def protect(self, needed: Location) -> None:
        """Refuse to replace what the job reads."""
        if self.output.contains(needed):
            raise ValueError(
                f"The input is inside the output: {needed} would be replaced. Choose another -o."
            )

    def _require_unchanged(self, versions: dict[str, str]) -> None:
        """Each pass may read the input anew, so a rewrite mixes old rows with new ones."""
        now = self.source.versions()
        changed = [url for url, version in versions.items() if now.get(url) != version]
        # A store of ours checks this at every read, and an append to it does no harm.
        if changed and not (read_mark(self.source) or enclosing_store(self.source)):
            raise ValueError(
                f"{changed[0]} changed while the job was reading it. Run the job again when its "
                "input is complete."
            )

    def _is_done(self, kind: str, identity: str) -> bool:
        check_writable(self.output, kind, overwrite=True)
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
    settings = {"checkpoint": own, "checkpoint-keep": True}
    try:
        with (
            dask.config.set({f"daskweak.{name}": value for name, value in settings.items()}),
            named_input(identity),
        ):
            yield
    except USERS_MISTAKES as error:
        if not isinstance(error, PermissionError):  # Credentials can be renewed.
            with suppress(OSError):
                checkpoints.remove()
        raise
