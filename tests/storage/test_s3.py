"""Against MinIO."""

import os
import socket
import sys

import cloudpickle
import dask
import dask.array as da
import fsspec
import numpy as np
import pandas as pd
import pytest
import zarr
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import daskweak
from daskweak._cli import main
from daskweak._data.stores import new_store
from daskweak._data.zarr_arrays import write_lazily
from daskweak._locations import Location
from daskweak.mil import Bags
from tests.minio import free_port

X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0], [20]], 20, axis=0)


@pytest.fixture
def other(s3):
    """A connection of someone else's, whose changes ours knows nothing of."""
    return fsspec.filesystem("s3", use_listings_cache=False)


def run(command, code=0):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def put(other, url, values):
    if url.endswith(".zarr"):
        zarr.create_array(url, data=values, chunks=(8, 2), overwrite=True)
        return
    frame = pd.DataFrame(values, columns=["x", "y"])
    with other.open(url, "wb") as file:
        if url.endswith(".npy"):
            np.save(file, values)
        elif url.endswith(".csv"):
            frame.to_csv(file, index=False)
        else:
            frame.to_parquet(file)


@pytest.mark.parametrize("name", ["x.zarr", "x.npy", "x.csv", "x.parquet"])
def test_rewritten_input_is_read_anew(s3, other, name):
    names = set()
    for values in X, -X:
        put(other, f"{s3}/{name}", values)
        Location.of(s3).children()
        found = daskweak.read(f"{s3}/{name}")
        assert_array_equal(found, values)
        names.add(found.name)
    assert len(names) == 2


def test_a_sharded_array_is_read_by_ranges(s3, tmp_path):
    for url in f"{s3}/x.zarr", str(tmp_path / "x.zarr"):
        zarr.create_array(url, data=X, chunks=(4, 2), shards=(20, 2))
        with dask.config.set({"daskweak.read-block-size": 12 * 2 * 8}):
            assert_array_equal(daskweak.read(url), X)


def test_bags_are_written_replaced_and_appended_to(s3, other):
    url, bags = f"{s3}/bags.zarr", Bags.from_arrays([X[:3], X[3:9]], labels=["ill", "well"])
    bags[:1].to_zarr(url, "nested")
    bags[:1].to_zarr(url, overwrite=True)
    bags[1:].to_zarr(url, append=True)
    assert_array_equal(Bags.from_zarr(url).instances, X[:9])
    assert_array_equal(zarr.open_array(f"{url}/instances")[:], X[:9])
    assert [path.split("/")[-1] for path in other.ls(s3)] == ["bags.zarr"]
    assert not other.exists(f"{url}/bag0")


def test_a_job_runs_from_bucket_to_bucket_and_keeps_the_secret(s3, other):
    put(other, f"{s3}/x.csv", X)
    fit = f"fit kmeans {s3}/x.csv -o {s3}/out -p n_clusters=2"
    said = run(fit) + run(fit) + run(f"predict {s3}/out {s3}/x.csv -o {s3}/again")
    said += run(f"fit kmeans {s3}/x.csv -o {s3}/bad -p n_clusters=99", code=2)
    assert "already done" in said
    assert sorted(path.split("/")[-1] for path in other.ls(s3)) == ["again", "out", "x.csv"]
    labels = daskweak.read(f"{s3}/again/result.zarr/labels").compute()
    assert_array_equal(labels, daskweak.load(f"{s3}/out/model").predict(X))
    assert np.bincount(labels).tolist() == [20, 20]
    everything = said.encode() + b"".join(other.cat(other.find(s3)).values())
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        assert os.environ[name].encode() not in everything


def test_no_task_graph_holds_credentials(s3, other, monkeypatch):
    """Given this way, they are arguments of every file system, and pickled with it."""
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    options = {"key": os.environ["AWS_ACCESS_KEY_ID"], "secret": secret}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    assert secret.encode() in cloudpickle.dumps(Location.of(s3).filesystem)
    lazy = []
    for name in "x.zarr", "x.npy", "x.parquet":
        put(other, f"{s3}/{name}", X)
        lazy.append(daskweak.read(f"{s3}/{name}"))
    Bags.from_arrays([X]).to_zarr(f"{s3}/bags")
    lazy += [Bags.from_zarr(f"{s3}/bags").instances, Bags.from_files(f"{s3}/*.npy").instances]
    with new_store(Location.of(f"{s3}/result"), "result") as draft:
        lazy += write_lazily(draft, "labels", da.ones(4))
    for each in lazy:
        assert secret.encode() not in cloudpickle.dumps(dict(each.dask))


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, 2, "No access to s3://bucket"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:{port}"}, 1, "Cannot reach s3://bucket"),
        ({"AWS_ENDPOINT_URL": "http://me:hunter2@127.0.0.1:{port}"}, 1, "Cannot reach"),
    ],
)
def test_a_store_out_of_reach_is_one_clear_line(s3, monkeypatch, setting, code, message):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    once = {"config_kwargs": {"retries": {"total_max_attempts": 1}, "user_agent_extra": s3}}
    monkeypatch.setitem(fsspec.config.conf, "s3", once)
    for name, value in setting.items():
        monkeypatch.setenv(name, value.format(port=free_port()))
    [line] = run(f"fit kmeans {s3}/x.npy -o {s3}/out", code).splitlines()
    assert message in line
    assert "hunter2" not in line


def test_a_silent_server_is_given_up_on(s3, monkeypatch):
    monkeypatch.setattr("daskweak._filesystems._DEADLINE_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = {"endpoint_url": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        monkeypatch.setitem(fsspec.config.conf, "s3", options)
        for open_it in daskweak.read, daskweak.load:
            with pytest.raises(ConnectionError, match="Cannot reach s3://bucket: no answer"):
                open_it(f"{s3}/x")


def test_a_missing_bucket_is_named_and_not_created(s3, other):
    with pytest.raises(FileNotFoundError, match="The bucket s3://typo does not exist"):
        Bags.from_arrays([X]).to_zarr("s3://typo/bags")
    assert not other.exists("typo")


def test_without_s3fs_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(sys.modules["fsspec.registry"], "registry", {})
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(ValueError, match=r"pip install 'daskweak\[s3\]'"):
        Location.of("s3://bucket/x.npy")
