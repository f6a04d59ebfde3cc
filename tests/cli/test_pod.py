"""The first process of a Pod, with small programs in place of dask's."""

import shlex
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from daskweak._cli import pod

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Pods run Linux")


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pod.signal, "signal", lambda *_: None)
    monkeypatch.setattr(pod, "_LONGEST_PAUSE_SECONDS", 0)


def exiting(*codes):
    """A program that exits with the next of these each time, and counts its runs in a file."""
    script = 'echo >>runs; shift $(($(wc -l <runs) - 1)); [ "$1" = kill ] && kill -9 $$; exit "$1"'
    return ["sh", "-c", script, "sh", *map(str, codes)]


def exit_code(*args):
    return CliRunner().invoke(pod.main, args, catch_exceptions=False).exit_code


@pytest.mark.parametrize(
    ("codes", "runs", "last"),
    [((0, 1), 1, 0), ((2, 0), 1, 2), ((1, "kill", 0), 3, 0), ((1, 1, "kill", 0), 3, 137)],
)
def test_retries_are_bounded_and_not_for_bad_input(tmp_path, codes, runs, last):
    assert exit_code("run", "--retries", "2", "--", *exiting(*codes)) == last
    assert len((tmp_path / "runs").read_text()) == runs


@pytest.mark.parametrize("hangs", ["", 'trap "" TERM;'])
def test_the_first_pod_ends_as_its_runner_does_and_stops_the_scheduler(
    tmp_path, monkeypatch, hangs
):
    monkeypatch.setattr(pod, "_CLOSING_SECONDS", 0.2)
    scheduler = f"sh -c '{hangs} echo $$ >pid; exec sleep 6000'"
    runner = "sh -c 'until [ -s pid ]; do sleep 0.01; done; exit 7'"
    roles = ["--scheduler", scheduler, "--runner", runner, "--worker", "false"]
    assert exit_code("indexed", "--index", "0", *roles) == 7
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_a_worker_outlives_its_scheduler(tmp_path):
    roles = ["--scheduler", "false", "--runner", "false", "--worker", shlex.join(exiting(0, 2))]
    assert exit_code("indexed", "--index", "1", *roles) == 2
    assert len((tmp_path / "runs").read_text()) == 2


def test_a_stopped_pod_lets_its_program_finish_and_is_no_success():
    program = "trap 'echo stopped; exit 0' TERM; echo ready; while :; do sleep 0.05; done"
    command = [sys.executable, "-m", pod.__name__, "run", "--retries=3", "--", "sh", "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.stdout.read() == "stopped\n"
    assert process.returncode == 143


def test_compiled_kernels_are_copied_to_where_numba_can_write(tmp_path, monkeypatch):
    (tmp_path / "baked").mkdir()
    (tmp_path / "baked" / "kernel.nbi").touch()
    monkeypatch.setenv("DASKWEAK_KERNELS", "baked")
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    assert exit_code("run", "--", "test", "-f", "cache/kernel.nbi") == 0
