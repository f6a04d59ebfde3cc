"""Inputs and outputs that overlap, change or vanish, and folders that are the user's own."""

import os
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import zarr

import daskweak
from daskweak._cli import jobs
from daskweak._cli.workers import Workers
from daskweak._data.reading import find_format
from daskweak._data.stores import StoreError, work_folder
from daskweak._locations import Location
from daskweak._models.persistence import save_value
from daskweak.mil import Bags
from tests.cli.running import run

X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0], [20]], 20, axis=0)
BAGS = Bags(X, [0, 20, 40])


@pytest.fixture(params=["disk", "objects", "s3"])
def folder(request, tmp_path):
    folder = tmp_path if request.param == "disk" else request.getfixturevalue(request.param)
    folder = Location.of("objects://bucket" if request.param == "objects" else folder)
    (folder / "data/0.parquet").write_text("rows")
    return folder


def run_job(source, output, work=lambda _: None, overwrite=False):
    return jobs.Job(source, output, Workers(), overwrite).run("fit", "k=3", work)


def names(folder):
    return sorted(child.name for child in folder.children())


def test_an_output_in_the_input_folder_is_no_part_of_the_input(folder):
    data, seen = folder / "data", []

    def work(draft):
        (draft / "predictions.parquet").write_text("labels")
        seen.extend(find_format(data)[1])

    assert run_job(data, data / "out", work)
    assert not run_job(data, data / "out", work)
    assert run_job(data, data / "out", work, overwrite=True)
    assert seen == [data / "0.parquet"] * 2


def test_a_store_among_the_files_of_bags_is_no_bag(tmp_path):
    np.save(tmp_path / "slide.npy", X)
    save_value({"centers": X}, Location.of(tmp_path / "model"), "model")
    assert Bags.from_files(tmp_path).ids.tolist() == ["slide"]


def test_an_overwrite_spares_what_begins_with_the_outputs_name(folder):
    (folder / "out2/mine").write_text("")
    (folder / "out.txt").write_text("")
    for overwrite in False, True:
        run_job(folder / "data", folder / "out", overwrite=overwrite)
    assert names(folder) == ["data", "out", "out.txt", "out2"]


def test_a_glob_that_reaches_into_the_output_is_protected(folder):
    run_job(folder / "data", folder / "out")
    (folder / "out/mine.parquet").write_text("rows")
    with pytest.raises(ValueError, match="input is inside the output"):
        run_job(folder / "*/mine.parquet", folder / "out", overwrite=True)


@pytest.mark.parametrize("ending", [None, ConnectionError()], ids=["succeeds", "fails"])
def test_what_was_put_in_an_unfinished_output_outlives_the_next_run(objects, ending):
    source, output = Location.of("objects://bucket/x.csv"), Location.of("objects://bucket/project")
    source.write_text("x\n1\n")

    def interrupted(draft):
        (draft / "predictions.csv").write_text("half")
        raise KeyboardInterrupt

    def again(_):
        if ending:
            raise ending

    with pytest.raises(KeyboardInterrupt):
        run_job(source, output, interrupted)
    (output / "notes/thesis.txt").write_text("mine")
    with suppress(ConnectionError):
        run_job(source, output, again)
    assert names(output) == (["notes"] if ending else ["daskweak.json", "notes"])


def test_a_job_knows_the_names_of_all_that_it_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
    bag = np.arange(40) // 2
    table = pd.DataFrame(X, columns=["x", "y"]).assign(bag=bag, kind=bag // 10)
    table.to_csv("x.csv", index=False)
    run("fit kmeans x.csv -o groups --drop bag --drop kind -p n_clusters=2")
    run("fit misvm x.csv -o bags --bag bag --label kind --cv 2")
    written = {*os.listdir("groups"), *os.listdir("bags")} - {"daskweak.json"}
    assert {"segments.csv", "instances.parquet", "out_of_fold.csv"} <= written <= set(jobs._FILES)


def test_input_that_is_rewritten_during_a_job_leaves_no_result_and_no_checkpoint(folder):
    def work(_):
        (work_folder(folder / "out") / "checkpoint/record").write_text("")
        (folder / "data/0.parquet").write_text("other rows")

    with pytest.raises(ValueError, match=r"0\.parquet changed while the job was reading it"):
        run_job(folder / "data", folder / "out", work)
    assert names(folder) == ["data"]


def test_input_that_only_grows_during_a_job_does_no_harm(folder):
    assert run_job(
        folder / "data", folder / "a", lambda _: (folder / "data/1.parquet").write_text("more")
    )
    BAGS.to_zarr(store := folder / "bags")
    assert run_job(store, folder / "b", lambda _: BAGS.to_zarr(store, append=True))


def test_a_change_behind_a_link_to_a_folder_is_a_change(tmp_path):
    array = zarr.create_array(tmp_path / "slide", data=X, chunks=(10, 2))
    zarr.create_group(tmp_path / "bags")
    (tmp_path / "bags/slide").symlink_to(tmp_path / "slide")
    before = Location.of(tmp_path / "bags").stamp()
    array[:10] = 1
    assert Location.of(tmp_path / "bags").stamp() != before


@pytest.mark.parametrize("version", [2, 3])
def test_a_plain_array_out_of_a_tasks_sight_is_not_read_as_zeros(tmp_path, version):
    array = zarr.create_array(
        tmp_path / "x", shape=(4, 1), chunks=(2, 1), dtype=float, fill_value=0, zarr_format=version
    )
    array[:2] = 1
    lazy = daskweak.read(tmp_path / "x")
    assert lazy.compute().ravel().tolist() == [1, 1, 0, 0]
    (tmp_path / "x").rename(tmp_path / "elsewhere")
    (tmp_path / "x").mkdir()  # As on a worker that has not mounted it.
    with pytest.raises(StoreError, match="this worker cannot see it"):
        lazy.compute()


def test_the_users_folder_keeps_its_mode_and_may_be_the_current_one(tmp_path, monkeypatch):
    (store := tmp_path / "private").mkdir(mode=0o700)
    monkeypatch.chdir(store)
    BAGS.to_zarr(".")
    assert Bags.from_zarr(".").sizes.tolist() == [20, 20]
    BAGS.to_zarr(store, overwrite=True)
    assert store.stat().st_mode & 0o777 == 0o700


def test_an_empty_folder_does_not_oust_the_store_that_a_kill_left_aside(tmp_path):
    store = Location.of(tmp_path / "bags")
    BAGS.to_zarr(store)
    work_folder(store).make_folder()
    store.move_to(work_folder(store) / "previous")
    store.make_folder()
    BAGS.to_zarr(store, append=True)
    assert len(Bags.from_zarr(store)) == 4


def test_a_mount_point_or_a_read_only_parent_is_refused_before_the_work(tmp_path, monkeypatch):
    (tmp_path / "x.csv").write_text("x\n1\n")
    (tmp_path / "out").mkdir()
    source, output = Location.of(tmp_path / "x.csv"), Location.of(tmp_path / "out")
    mounts = [SimpleNamespace(mountpoint=output.url)]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    with pytest.raises(ValueError, match=r"mount point\. Choose a folder inside it"):
        run_job(source, output, pytest.fail)
    monkeypatch.setattr(os, "access", lambda path, _: path != str(tmp_path))
    with pytest.raises(PermissionError, match="is read-only"):
        run_job(source, output, pytest.fail)
    assert run_job(source, output / "inside")


def test_a_store_may_lie_at_the_root_of_a_file_system_without_buckets():
    store = Location.of("memory://at-the-root")
    BAGS.to_zarr(store.url)
    BAGS.to_zarr(store.url, overwrite=True)
    assert len(Bags.from_zarr(store.url)) == 2
    store.remove()
