"""Kernels that no process has compiled yet."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
from daskweak._kernels.scans import row_uniforms
print(row_uniforms(0, 0, 3).tolist())
"""


def start(**variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


@pytest.fixture
def expected():
    from daskweak._kernels.scans import row_uniforms

    return f"{row_uniforms(0, 0, 3).tolist()}\n"


def test_several_processes_fill_one_cache_at_once(tmp_path, expected):
    processes = [start(NUMBA_CACHE_DIR=tmp_path) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == [expected] * 3
    assert list(tmp_path.rglob("*.nbc"))
    assert start(NUMBA_CACHE_DIR=tmp_path).communicate()[0] == expected


def test_no_folder_need_be_writable(tmp_path, expected):
    # Permissions don't stop root, so numba's only place for a cache is one below a file.
    (tmp_path / "file").touch()
    process = start(
        NUMBA_CACHE_DIR=tmp_path / "file" / "cache",
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
    )
    assert process.communicate()[0] == expected
