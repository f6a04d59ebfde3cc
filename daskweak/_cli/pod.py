"""The first process of a Pod. It runs the commands that the Helm chart gives it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import NoReturn

import click

_BAD_INPUT = 2
_LONGEST_PAUSE_SECONDS = 60
_CLOSING_SECONDS = 20

# Acted on only in `_pause`. An exception in the middle of starting a program would orphan it.
_signals: SimpleQueue[int] = SimpleQueue()


@click.group()
def main() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: _signals.put(number))
    # numba won't even read a cache that it cannot write to.
    if compiled := os.environ.get("DASKWEAK_KERNELS"):
        shutil.copytree(compiled, os.environ["NUMBA_CACHE_DIR"], dirs_exist_ok=True)


@main.command()
@click.option("--retries", type=click.IntRange(min=0), default=0)
@click.argument("command", nargs=-1, required=True)
def run(retries: int, command: tuple[str, ...]) -> NoReturn:
    """Run COMMAND, and again after a failure that is not bad input."""
    for retry in count(1):
        code = _run(command)
        if code in (0, _BAD_INPUT) or retry > retries:
            break
        click.echo(f"Exit code {code}. Retry {retry} of {retries}.", err=True)
        _pause(min(2**retry, _LONGEST_PAUSE_SECONDS))
    sys.exit(code)


@main.command()
@click.option("--index", type=int, envvar="JOB_COMPLETION_INDEX", required=True)
@click.option("--scheduler", required=True)
@click.option("--runner", required=True)
@click.option("--worker", required=True)
def indexed(index: int, scheduler: str, runner: str, worker: str) -> NoReturn:
    """Be one Pod of an indexed Job: the first has the scheduler and the runner, others a worker."""
    if index == 0:
        with _running(shlex.split(scheduler)):
            sys.exit(_run(shlex.split(runner)))
    # A worker ends with its scheduler, and a retried runner brings a new one.
    while _run(shlex.split(worker)) != _BAD_INPUT:
        _pause(1)
    sys.exit(_BAD_INPUT)


def _pause(seconds: float) -> None:
    """A Pod that is told to stop has not succeeded, although dask's programs then exit 0."""
    with suppress(Empty):
        sys.exit(128 + _signals.get(timeout=seconds))


@contextmanager
def _running(command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_CLOSING_SECONDS)
            process.kill()  # One that hangs would keep a finished Job alive.


def _run(command: Sequence[str]) -> int:
    """The exit code, as a shell gives it."""
    with _running(command) as process:
        while (code := process.poll()) is None:
            _pause(0.1)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    main()
