import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest

from daskweak._data.locks import Busy, _pid_space
from daskweak._data.stores import new_store, open_store, sole_writer, work_folder
from daskweak._locations import Location, LockLost


@pytest.fixture(params=["disk", "objects", "s3"])
def store(request, tmp_path):
    folder = tmp_path if request.param == "disk" else request.getfixturevalue(request.param)
    return Location.of("objects://bucket" if request.param == "objects" else folder) / "store"


def leave_lease(store, pid_space, pid, timeout):
    process = {"host": socket.gethostname(), "pid": pid, "pid_space": pid_space}
    holder = json.dumps(process | {"timeout": timeout})
    (work_folder(store) / "locks/killed.lease").write_text(holder)
    (work_folder(store) / "drafts/killed.draft/part").write_text("")


def test_writers_take_turns_and_leave_nothing(store):
    inside, most = [], []

    def write(_):
        with sole_writer(store):
            inside.append(1)
            time.sleep(0.01)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(6)))
    assert most == [1] * 6
    assert store.parent.children() == []


def test_a_living_holder_is_not_robbed(store):
    with dask.config.set({"daskweak.lock-timeout": "3 s"}), sole_writer(store) as held:
        refusal = pytest.raises(Busy, match=r"Another run is writing .*store: process")
        with refusal, sole_writer(store, wait=False):
            pass
        held.check_permit()


def test_a_silent_holder_is_outwaited_for_its_own_timeout(store):
    # A Job's Pod has the host name of the one that it replaces, and sees none of its processes.
    leave_lease(store, "another Pod's", 2**22 + 1, timeout=0.3)
    started = time.monotonic()
    with sole_writer(store, wait=False):
        assert time.monotonic() - started > 0.3
    assert store.parent.children() == []


def test_a_dead_process_of_this_host_is_not_waited_for(tmp_path):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        pass
    store = Location.of(tmp_path / "store")
    leave_lease(store, _pid_space(), process.pid, timeout=10**6)
    with sole_writer(store, wait=False):
        pass
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("no_patience")
def test_a_writer_that_lost_its_lock_does_not_publish(store):
    def stall():
        with new_store(store, "model") as draft:
            (draft / "part").write_text("stalled")
            with new_store(store, "model") as successors:
                (successors / "part").write_text("successor")

    with pytest.raises(LockLost, match="another has taken over"):
        stall()
    assert open_store(store, "model").complete
    assert (store / "part").read_text() == "successor"
    assert store.parent.children() == [store]
