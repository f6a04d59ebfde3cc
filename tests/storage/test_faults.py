"""Damaged stores, full disks and kills, on a local disk."""

import errno
import io
import json
import os
import shutil

import dask
import numpy as np
import pytest
import zarr

import daskweak
from daskweak.cluster import KMeans
from daskweak.mil import Bags


def write(path, value=1.0, **options):
    arrays = [np.full((6, 2), value), np.full((4, 2), value)]
    with dask.config.set({"daskweak.read-block-size": 4 * 2 * 8}):
        Bags.from_arrays(arrays, labels=["ill", "well"]).to_zarr(path, **options)


@pytest.fixture
def store(tmp_path):
    write(tmp_path / "bags.zarr")
    return tmp_path / "bags.zarr"


def edit(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


@pytest.mark.parametrize("key", ["instances/c/0/0", "instances/c/2/0", "labels/c/0", "offsets/c/0"])
def test_a_chunk_cut_short_anywhere_is_an_error(store, key):
    whole = (store / key).read_bytes()
    for size in 0, 1, len(whole) // 2, len(whole) - 8, len(whole) - 1:
        (store / key).write_bytes(whole[:size])
        with pytest.raises(ValueError, match=rf"bags\.zarr is damaged.*{key.split('/')[0]}"):
            Bags.from_zarr(store).instances.compute()


def test_a_chunk_lost_after_opening_stops_a_fit_on_a_cluster(store, cluster):
    X = daskweak.read(store / "instances")
    (store / "instances/c/1/0").unlink()
    with pytest.raises(ValueError, match="is damaged: instances/c/1/0 is missing"):
        KMeans(1).fit(X)


@pytest.mark.parametrize(
    ("path", "shape", "chunks"),
    [
        ("instances", [10**15, 2], None),
        ("instances", [10, 10**12], None),
        ("instances", [10, 10**12], [4, 10**12]),
        ("instances", [10**13, 2], [10**13, 2]),
        ("offsets", [10**13], [10**13]),
        ("labels", [10**13], [10**13]),
    ],
)
def test_a_huge_shape_that_the_chunks_do_not_bear_out_is_refused(store, path, shape, chunks):
    def inflate(array):
        array["shape"] = shape
        if chunks:
            array["chunk_grid"]["configuration"]["chunk_shape"] = chunks

    edit(store / path / "zarr.json", inflate)
    edit(store / "zarr.json", lambda group: contents(group)["lengths"].update({path: shape[0]}))
    with pytest.raises(ValueError, match=f"is damaged: {path}"):
        Bags.from_zarr(store)


def contents(group):
    return group["attributes"]["daskweak"]["contents"]


def test_a_huge_number_of_nested_bags_is_refused(tmp_path):
    write(tmp_path / "b", layout="nested")
    edit(tmp_path / "b/zarr.json", lambda group: contents(group).update(n_bags=10**13, digits=1))
    with pytest.raises(ValueError, match="is damaged"):
        Bags.from_zarr(tmp_path / "b")


@pytest.mark.parametrize("shape", [(10**17, 4), (5, 10**13)])
def test_a_plain_array_too_large_for_any_cluster_is_refused(tmp_path, shape):
    zarr.create_array(tmp_path / "x.zarr", shape=shape, chunks=(4, 4), dtype="f8")
    with pytest.raises(ValueError, match=r"x\.zarr claims the shape"):
        daskweak.read(tmp_path / "x.zarr")


@pytest.mark.parametrize("options", [{"overwrite": True}, {"append": True}])
def test_a_full_disk_is_named_and_leaves_the_old_store(store, options, monkeypatch):
    class Full(io.FileIO):
        def write(self, data):
            if bytes(data).endswith(np.float64(2).tobytes()):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data)

    monkeypatch.setattr("daskweak._locations.open", Full, raising=False)
    with pytest.raises(OSError, match=r"Cannot write .*bags\.zarr.* The disk is full"):
        write(store, 2.0, **options)
    assert Bags.from_zarr(store).instances.compute().tolist() == [[1, 1]] * 10
    assert list(store.parent.iterdir()) == [store]
    assert not list(store.rglob("*.partial"))


@pytest.mark.usefixtures("no_patience")
def test_a_kill_between_renames_leaves_the_old_store_or_the_new(tmp_path, monkeypatch):
    write(tmp_path / "live/b")
    left, rename = [], os.rename

    def copy_then_rename(*paths):
        left.append(shutil.copytree(tmp_path / "live", tmp_path / f"killed{len(left)}"))
        rename(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", copy_then_rename)
        write(tmp_path / "live/b", 2.0, overwrite=True)
    assert [(folder / "b").exists() for folder in left[:3]] == [True, False, True]
    assert [Bags.from_zarr(folder / "b")[0].max() for folder in left[:3]] == [1, 1, 2]
    for folder in left:
        write(folder / "b", 3.0, overwrite=True)
        assert [path.name for path in folder.iterdir()] == ["b"]


def test_a_file_of_the_users_may_have_the_name_of_a_mark(tmp_path):
    (tmp_path / "daskweak.json").write_text('{"method": "kmeans"}')
    np.save(tmp_path / "x.npy", np.ones((3, 2)))
    assert daskweak.read(tmp_path / "x.npy").shape == (3, 2)
