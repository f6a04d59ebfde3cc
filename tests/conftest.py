import os
import shutil
import uuid
from pathlib import Path

import dask
import fsspec
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import settings

from tests.minio import BUCKET, running_minio

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def _client():
    environment = dict(os.environ)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as workers:
        # Starting workers leaves their thread limits in this process's environment.
        os.environ.clear()
        os.environ.update(environment)
        with Client(workers, set_as_default=False) as client:
            yield client


@pytest.fixture
def cluster(_client):
    """An active client with two worker processes."""
    with dask.config.set(scheduler=_client), _client.as_current():
        yield _client


@pytest.fixture
def small_blocks():
    """Cuts even a few hundred rows into several blocks."""
    with dask.config.set({"daskweak.block-size": "2 KiB"}):
        yield


@pytest.fixture(scope="session")
def dataset():
    """Loads a public data set by name, or skips the test."""

    def load(name):
        folder = os.environ.get("DASKWEAK_DATA")
        if not folder:
            pytest.skip("DASKWEAK_DATA is not set")
        with np.load(Path(folder) / f"{name}.npz") as arrays:
            return dict(arrays)

    return load


@pytest.fixture(scope="session")
def _minio(tmp_path_factory):
    pytest.importorskip("s3fs")
    if not shutil.which("minio"):
        pytest.skip("minio is not on PATH")
    with running_minio(tmp_path_factory.mktemp("minio")) as environment:
        yield environment


@pytest.fixture
def s3(_minio, monkeypatch):
    """The URL of an empty folder in a real object store, which the environment leads to."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
        monkeypatch.delenv(name)
    for name, value in _minio.items():
        monkeypatch.setenv(name, value)
    # fsspec shares a connection among equal options, whatever the environment was.
    options = {"config_kwargs": {"user_agent_extra": _minio["AWS_ENDPOINT_URL"]}}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"
