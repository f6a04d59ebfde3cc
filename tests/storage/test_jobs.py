"""Jobs that are stopped, and started again."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import takewhile

import dask
import dask.array as da
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import daskweak
from daskweak._cli import jobs, main
from daskweak._cli.workers import Workers
from daskweak._data.locks import Busy
from daskweak._data.stores import open_store, sole_writer, work_folder
from daskweak._locations import Location
from daskweak.cluster import KMeans

X = np.random.default_rng(0).normal(size=(300, 2))


@pytest.fixture(params=["disk", "objects"])
def job(request, tmp_path, objects):
    folder = Location.of(tmp_path if request.param == "disk" else "objects://bucket")
    (folder / "x.csv").write_text("x\n1\n")
    with dask.config.set({"daskweak.memory-budget": 0}):
        yield jobs.Job(folder / "x.csv", folder / "out", Workers(), overwrite=False)


def attempt(job, settings="k=3", then=None):
    """Returns the centres of a fit, and how many blocks were read for them."""
    reads, found = [], []

    def read(block):
        reads.append(1)
        return block

    def work(draft):
        (draft / jobs.SCRATCH / "0.npy").write_text("parsed")
        # Like a parsed CSV file, it has another name each time.
        rows = da.from_array(X, chunks=100, name=False).map_blocks(read, meta=X[:0])
        found.append(KMeans(3, random_state=0).fit(rows).cluster_centers_)
        if then:
            raise then

    try:
        job.run("fit", settings, work)
    except BaseException as error:
        if error is not then:
            raise
    return found[0], len(reads)


def names(folder):
    return sorted(child.name for child in folder.children())


@pytest.mark.parametrize("cause", [KeyboardInterrupt(), ConnectionError(), PermissionError()])
def test_a_job_stopped_while_writing_does_not_fit_again(job, cause):
    centers, n_reads = attempt(job, then=cause)
    assert names(work_folder(job.output)) == ["checkpoint"]
    with pytest.raises((FileNotFoundError, ValueError), match=r"does not exist|unfinished"):
        open_store(job.output, "fit")
    resumed, n_more = attempt(job)
    assert_array_equal(resumed, centers)
    assert n_more < 3 < n_reads
    assert names(job.output.parent) == ["out", "x.csv"]
    assert names(job.output) == ["daskweak.json"]


@pytest.mark.parametrize("change", ["input", "settings", "version"])
def test_a_changed_job_starts_afresh(job, change, monkeypatch):
    attempt(job, then=KeyboardInterrupt())
    [stale] = (work_folder(job.output) / "checkpoint").children()
    if change == "input":
        job.source.write_text("x\n22\n")
    if change == "version":
        monkeypatch.setattr(jobs, "__version__", "99")
    _, n_reads = attempt(job, "k=4" if change == "settings" else "k=3", KeyboardInterrupt())
    assert n_reads > 3
    assert not stale.exists()


def test_bad_input_found_after_the_fit_leaves_nothing(job):
    attempt(job, then=ValueError("a bad cell"))
    assert names(job.output.parent) == ["x.csv"]


def test_a_finished_job_clears_what_a_kill_at_its_very_end_left(job):
    attempt(job)
    (work_folder(job.output) / "checkpoint/record").write_text("")
    assert not job.run("fit", "k=3", work=None)
    assert names(job.output.parent) == ["out", "x.csv"]


def test_a_second_run_is_refused_while_the_first_lives(job):
    first = sole_writer(job.output)
    with dask.config.set({"daskweak.lock-timeout": "3 s"}), first, pytest.raises(Busy):
        attempt(job)


def test_workers_are_asked_to_see_the_input_and_the_output_before_the_work(job):
    seen = []

    class Checking(Workers):
        def connected(self, *shared):
            seen.extend(shared)
            assert all(path.is_visible() for path in shared)
            return nullcontext()

    replace(job, workers=Checking()).run("fit", "k=3", seen.append)
    source, output, draft = seen
    assert (source, output) == (job.source, draft)


@contextmanager
def started(*arguments):
    with subprocess.Popen(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


STUCK = """
import hashlib, sys
from concurrent.futures import ThreadPoolExecutor
from daskweak._cli.messages import plain_messages
from daskweak._cli.signals import if_cut_short

def say(text):
    print(text, file=sys.stderr, flush=True)

def compiled():
    say("ready")
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

with plain_messages(), if_cut_short(lambda: say("cut short")):
    try:
        {}
    finally:
        say("unwound")
"""


@pytest.mark.parametrize(
    ("number", "code", "work", "ending"),
    [
        (signal.SIGINT, 130, "ThreadPoolExecutor().submit(compiled).result()", "unwound"),
        (signal.SIGTERM, 143, "compiled()", "cut short"),
    ],
)
def test_a_signal_does_not_wait_for_compiled_code(number, code, work, ending):
    with started("-c", STUCK.format(work)) as process:
        assert process.stderr.readline() == "ready\n"
        time.sleep(0.2)
        process.send_signal(number)
        assert process.wait(30) == code
        last = f"Stopped by {number.name}. The same command resumes the job."
        assert process.stderr.read().splitlines() == [ending, last]


# The command, which stands still once it has fitted and written its results.
STALLING = """
import sys, time
from daskweak._cli import main
from daskweak._data import stores

def stall(location, mark, write_mark=stores.write_mark):
    if mark.kind == "fit" and mark.complete:
        print("ready", file=sys.stderr, flush=True)
        time.sleep(600)
    write_mark(location, mark)

stores.write_mark = stall
main()
"""


def test_the_same_command_resumes_after_a_kill_and_after_sigterm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
    np.savetxt("x.csv", X, delimiter=",", header="x,y", comments="")
    command = ["fit", "kmeans", "x.csv", "-o", "out"]
    logs = []
    for number, code in (signal.SIGKILL, -9), (signal.SIGTERM, 143):
        with started("-c", STALLING, *command) as process:
            logs.append("".join(takewhile(lambda line: line != "ready\n", process.stderr)))
            if number == signal.SIGKILL:
                [model] = tmp_path.glob(".out.daskweak/drafts/*/model")
                centers = daskweak.load(model).cluster_centers_
            process.send_signal(number)
            assert process.wait(30) == code, logs[-1]
    assert ["resumed" in log for log in logs] == [False, True]
    assert os.listdir(".out.daskweak") == ["checkpoint"]
    assert CliRunner().invoke(main, command).exit_code == 0
    assert_array_equal(daskweak.load("out/model").cluster_centers_, centers)
    assert sorted(os.listdir()) == ["out", "x.csv"]
