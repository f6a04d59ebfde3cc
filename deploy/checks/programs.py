"""Running the programs that the checks need."""

import os
import signal
import subprocess
import time
from contextlib import suppress


def output_of(*command, stdin=None):
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited {done.returncode}: {done.stdout}{done.stderr}")
    return done.stdout


def eventually(condition, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s."
        time.sleep(0.1)
    return value


class Program(subprocess.Popen):
    """A process and its descendants, with their output in a file."""

    def __init__(self, command, log, **options):
        self._log = log
        with log.open("wb") as stream:
            super().__init__(
                command, stdout=stream, stderr=stream, start_new_session=True, **options
            )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def vanish(self):
        """As when its machine does."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class Programs(list):
    """Programs that end with a `with` block. pytest shows their logs if a check fails."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *command, **options):
        log = self.folder / f"{len(self)}.log"
        self.append(Program(list(map(str, command)), log, **{"cwd": self.folder, **options}))
        return self[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for program in self:
            program.vanish()
            print(f"--- {' '.join(program.args)}\n{program.log[-4000:]}")
