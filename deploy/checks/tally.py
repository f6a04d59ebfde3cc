"""Preloaded into a scheduler, it adds a mark to a file for each pass that it is asked to run."""

import os

from distributed import SchedulerPlugin


class Tally(SchedulerPlugin):
    def update_graph(self, scheduler, *, tasks, **_):
        if any("daskweak" in str(key) for key in tasks):
            with open(os.environ["TALLY"], "a") as file:
                file.write("|")


def dask_setup(scheduler):
    scheduler.add_plugin(Tally())
