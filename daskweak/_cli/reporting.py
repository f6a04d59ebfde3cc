"""What every job ends with: its summary, and the report."""

import time
from collections.abc import Callable
from typing import NamedTuple

from sklearn.base import BaseEstimator

from daskweak import __version__
from daskweak._cli import summaries
from daskweak._cli.inputs import Input
from daskweak._cli.jobs import Job
from daskweak._cli.messages import noting_warnings
from daskweak._cli.report import write_report
from daskweak._cli.summaries import Summary
from daskweak._cli.terminal import describe
from daskweak._locations import Location


class Outcome(NamedTuple):
    facts: Summary
    model: BaseEstimator
    source: Input


def run_and_report(
    job: Job, kind: str, settings: object, work: Callable[[Location], Outcome]
) -> str:
    """Returns what to print."""
    started = time.perf_counter()

    def work_and_report(draft: Location) -> None:
        with noting_warnings() as warnings:
            facts, model, source = work(draft)
        seconds = round(time.perf_counter() - started, 3)
        run = {"command": kind, "daskweak": __version__, "input": job.source.url}
        summary = summaries.plain({**run, "seconds": seconds, **facts, "warnings": warnings})
        write_report(draft, summary, model, source)
        summaries.write(draft, summary)

    has_run = job.run(kind, settings, work_and_report)
    text = describe(summaries.read(job.output), job.output)
    return text if has_run else f"This job is already done; --overwrite runs it again.\n{text}"
