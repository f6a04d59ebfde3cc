import json
import shutil

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import daskweak
from daskweak._data.bags import Bags
from daskweak._locations import Location


def bags_of(value):
    return Bags.from_arrays([np.full((6, 2), value), np.full((4, 2), value)], labels=[0, 0])


@pytest.fixture
def store(tmp_path):
    path = tmp_path / "bags.zarr"
    with dask.config.set({"daskweak.read-block-size": 4 * 2 * 8}):
        bags_of(0.0).to_zarr(path)
    return path


def edit_mark(store, **fields):
    group = json.loads((store / "zarr.json").read_text())
    group["attributes"]["daskweak"].update(fields)
    (store / "zarr.json").write_text(json.dumps(group))


def test_a_store_is_plain_zarr(store):
    group = zarr.open_group(store, mode="r")
    assert sorted(group.keys()) == ["ids", "instances", "labels", "offsets"]
    assert group["offsets"][:].tolist() == [0, 6, 10]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"complete": False}, "is unfinished"),
        ({"format": 2, "new_field": 1}, "has format 2.*up to format 1"),
        ({"kind": "result"}, "is a daskweak result store, not a bags store"),
        ({"format": None}, "is damaged"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused(store, fields, message):
    edit_mark(store, **fields)
    with pytest.raises(ValueError, match=rf"bags\.zarr {message}"):
        Bags.from_zarr(store)


def test_an_array_inside_an_unfinished_store_is_refused(store):
    edit_mark(store, complete=False)
    with pytest.raises(ValueError, match="is unfinished"):
        daskweak.read(store / "instances")


def test_overwriting_must_be_asked_for(store):
    with pytest.raises(FileExistsError, match="overwrite=True"):
        bags_of(1.0).to_zarr(store)
    bags_of(1.0).to_zarr(store, overwrite=True)
    assert Bags.from_zarr(store)[0].min() == 1
    assert [path.name for path in store.parent.iterdir()] == ["bags.zarr"]


@pytest.mark.parametrize("name", ["thesis", "thesis/chapter.txt", "theirs.zarr"])
def test_nothing_but_our_own_stores_is_overwritten(tmp_path, name):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/chapter.txt").write_text("years of work")
    zarr.open_group(tmp_path / "theirs.zarr")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(FileExistsError, match="never overwritten"):
        bags_of(1.0).to_zarr(tmp_path / name, overwrite=True)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("failing", ["write", "swap"])
def test_a_failed_overwrite_leaves_the_old_store(store, failing, monkeypatch):
    move = Location.move_to

    def fail(*_):
        raise OSError("disk full")

    bags = bags_of(1.0)
    if failing == "write":
        bags.instances = bags.instances.map_blocks(fail, meta=bags.instances)
    else:
        monkeypatch.setattr(
            Location, "move_to", lambda a, b: fail() if a.name.endswith("draft") else move(a, b)
        )
    with pytest.raises(OSError, match="disk full"):
        bags.to_zarr(store, overwrite=True)
    assert_array_equal(Bags.from_zarr(store).instances, np.zeros((10, 2)))
    assert [path.name for path in store.parent.iterdir()] == ["bags.zarr"]


def test_a_store_can_be_overwritten_with_a_part_of_itself(store):
    Bags.from_zarr(store)[1:].to_zarr(store, overwrite=True)
    assert Bags.from_zarr(store)[0].shape == (4, 2)


@pytest.mark.parametrize("lost", ["instances/c/1/0", "labels/c/0", "labels"])
def test_a_lost_part_is_an_error_even_if_it_held_zeros(store, lost):
    shutil.move(store / lost, store.parent / "elsewhere")
    with pytest.raises(ValueError, match=f"is damaged.*{lost}"):
        Bags.from_zarr(store).instances.compute()


def test_a_lost_bag_of_a_nested_store_is_an_error(tmp_path):
    bags_of(0.0).to_zarr(tmp_path / "b", layout="nested")
    shutil.rmtree(tmp_path / "b/bag1")
    with pytest.raises(ValueError, match=r"is damaged.*bag1"):
        Bags.from_zarr(tmp_path / "b")


def test_a_truncated_chunk_is_an_error(store):
    (store / "instances/c/1/0").write_bytes(bytes(8))
    with pytest.raises(ValueError, match="is damaged: cannot decode rows 0 to 10"):
        Bags.from_zarr(store).instances.compute()


def test_bags_opened_before_a_rewrite_do_not_read_the_new_content(store):
    old = Bags.from_zarr(store)
    bags_of(1.0).to_zarr(store, overwrite=True)
    with pytest.raises(ValueError, match="was rewritten"):
        old[0]


def test_misaligned_blocks_lose_no_rows(tmp_path):
    X = np.arange(2000.0).reshape(1000, 2)
    with dask.config.set({"daskweak.read-block-size": "2 KiB"}):
        Bags(da.from_array(X, chunks=(7, 1)), [0, 1000]).to_zarr(tmp_path / "b")
    assert_array_equal(Bags.from_zarr(tmp_path / "b").instances, X)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("ours.zarr", lambda path, X: Bags.from_arrays([X]).to_zarr(path, overwrite=True)),
        ("theirs.zarr", lambda path, X: zarr.create_array(path, data=X, overwrite=True)),
        ("theirs.npy", np.save),
    ],
)
def test_rewritten_data_is_never_served_from_old_blocks(cluster, tmp_path, name, write):
    held = []
    for value in 1.0, 2.0:
        write(tmp_path / name, np.full((5, 2), value))
        data = daskweak.read(tmp_path / name)
        held.append(getattr(data, "instances", data).persist())
        assert held[-1].mean().compute() == value


def test_stores_work_at_an_fsspec_url(tmp_path):
    url = f"memory://{tmp_path.name}/bags.zarr"
    bags_of(1.0).to_zarr(url)
    bags_of(2.0).to_zarr(url, overwrite=True)
    assert_array_equal(daskweak.read(url).instances, np.full((10, 2), 2.0))
