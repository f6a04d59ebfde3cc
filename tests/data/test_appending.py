import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import daskweak
from daskweak.mil import Bags

LAYOUTS = pytest.mark.parametrize("layout", ["packed", "nested"])


@pytest.fixture(autouse=True)
def chunks_of_eight_rows():
    with dask.config.set({"daskweak.read-block-size": 8 * 2 * 8, "scheduler": "synchronous"}):
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bags.zarr"


@pytest.fixture
def bags():
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(size, 2)) for size in [10, 3, 9, 1, 2, 1, 1, 1, 1, 2, 1]]
    extras = {"at": [array[:, 0] > 0 for array in arrays]}
    return Bags.from_arrays(
        arrays, rng.integers(2, size=(11, 2)), None, list("abcdefghijk"), extras
    )


def contents(bags):
    arrays = bags.instances, bags.extras["at"], bags.offsets, bags.ids, bags.labels
    return [array.tolist() for array in dask.compute(*arrays)]


def files(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


@LAYOUTS
def test_appended_bags_follow_the_others(bags, path, layout):
    bags[:2].to_zarr(path, layout, append=True)
    opened, before = Bags.from_zarr(path), files(path)
    for more in bags[2:3], bags[:0], bags[3:]:
        more.to_zarr(path, append=True)
    assert contents(Bags.from_zarr(path)) == contents(bags)
    assert contents(opened) == contents(bags[:2])
    assert Bags.from_zarr(path).instances.name != opened.instances.name
    first_chunk = path / ("instances" if layout == "packed" else "bag0/instances") / "c/0/0"
    assert files(path)[first_chunk] == before[first_chunk]
    if layout == "packed":
        assert_array_equal(zarr.open_array(path / "instances")[:], bags.instances)


@LAYOUTS
def test_an_append_may_be_cut_off_at_any_step(bags, path, layout, tmp_path, monkeypatch):
    """Files take their places by renaming, so a copy before each is what a kill would leave."""
    bags[:2].to_zarr(path, layout)
    left, rename = [], os.replace

    def copy_then_rename(*args, **kwargs):
        left.append(shutil.copytree(path, tmp_path / f"killed{len(left)}"))
        rename(*args, **kwargs)

    with monkeypatch.context() as patch, zarr.config.set({"async.concurrency": 1}):
        patch.setattr(os, "replace", copy_then_rename)
        bags[2:3].to_zarr(path, append=True)
    assert len(left) > 6
    old, retried = contents(bags[:2]), contents(bags[[0, 1, 3]])
    for store in left:
        assert contents(Bags.from_zarr(store)) == old
        assert layout == "nested" or len(daskweak.read(store / "instances")) == 13
        bags[3:4].to_zarr(store, append=True)
        assert contents(Bags.from_zarr(store)) == retried


def test_a_failed_append_leaves_the_old_bags(bags, path):
    def fail(block, block_id):
        if block_id[0] == 2:
            raise OSError("unplugged")
        return block

    bags[:1].to_zarr(path)
    more = bags[1:]
    more.instances = more.instances.map_blocks(fail, meta=np.empty((0, 2)))
    with pytest.raises(OSError, match="unplugged"):
        more.to_zarr(path, append=True)
    assert contents(Bags.from_zarr(path)) == contents(bags[:1])


def test_writers_take_turns(bags, path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda i: bags[i : i + 1].to_zarr(path, append=True), range(4)))
    stored = Bags.from_zarr(path)
    assert contents(stored[np.argsort(stored.ids)]) == contents(bags[:4])


def test_workers_append(bags, path, cluster):
    bags[:2].to_zarr(path)
    bags[2:].to_zarr(path, append=True)
    assert contents(Bags.from_zarr(path)) == contents(bags)


def test_bags_without_ids_are_numbered_on(bags, path):
    for _ in range(2):
        Bags.from_arrays([bags[0], bags[1]]).to_zarr(path, append=True)
    assert Bags.from_zarr(path).ids.tolist() == [0, 1, 2, 3]


@LAYOUTS
def test_a_store_of_the_first_release_opens_and_grows(bags, path, layout):
    bags.extras.clear()
    bags[:2].to_zarr(path, layout)
    group = json.loads((path / "zarr.json").read_text())
    group["attributes"]["owner"] = "Ada"
    group["attributes"]["daskweak"]["contents"] = {
        "layout": layout,
        "n_bags": 2,
        "per_bag": ["ids", "labels"],
    }
    (path / "zarr.json").write_text(json.dumps(group))
    bags[2:4].to_zarr(path, append=True)
    assert_array_equal(Bags.from_zarr(path).instances, bags[:4].instances)
    assert zarr.open_group(path).attrs["owner"] == "Ada"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": [7]}, "already has bag 7"),
        ({"arrays": [np.ones((1, 3), "f4")]}, r"row of instances is \(2,\), .* is \(3,\)"),
        ({"arrays": [np.ones((1, 2))]}, "instances is float32, .* is float64"),
        ({"labels": None}, "list of arrays"),
        ({"labels": [0.5]}, "labels is int64, .* is float64"),
        ({"labels": ["ill"]}, "labels is int64"),
        ({"groups": [None]}, "groups is text, with no gaps"),
    ],
)
def test_bags_that_the_store_would_change_are_refused(path, change, message):
    usual = {"arrays": [np.ones((1, 2), "f4")], "labels": [1], "groups": ["a"], "ids": [7]}
    Bags.from_arrays(**usual).to_zarr(path)
    before = files(path)
    with pytest.raises(ValueError, match=message):
        Bags.from_arrays(**usual | {"ids": [8]} | change).to_zarr(path, append=True)
    assert files(path) == before


def test_appending_neither_hides_damage_nor_touches_a_foreign_group(bags, path, tmp_path):
    bags[:2].to_zarr(path)
    (path / "instances/c/1/0").unlink()
    with pytest.raises(ValueError, match="is missing"):
        bags[2:].to_zarr(path, append=True)
    zarr.open_group(tmp_path / "mine.zarr")
    with pytest.raises(ValueError, match="not a daskweak bags store"):
        bags.to_zarr(tmp_path / "mine.zarr", append=True)
