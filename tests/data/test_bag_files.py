import dask
import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from daskweak.mil import Bags

RNG = np.random.default_rng(0)
SLIDES = {
    name: RNG.normal(size=(size, 3)).astype("f4")
    for name, size in [("007", 2), ("9", 25), ("NA", 1)]
}
X = np.concatenate(list(SLIDES.values()))


def write_hdf5(stream, **arrays):
    with h5py.File(stream, "w") as file:
        file.update(arrays)


WRITERS = {".npz": np.savez_compressed, ".h5": write_hdf5}


@pytest.fixture(autouse=True)
def slides(tmp_path, monkeypatch):
    """A .npy file for each bag in the working folder, in blocks smaller than a bag."""
    monkeypatch.chdir(tmp_path)
    for name, array in SLIDES.items():
        np.save(name, np.asfortranarray(array.astype(">f4")) if name == "9" else array)
    (tmp_path / "._9.npy").write_text("left by macOS")
    (tmp_path / "notes.txt").write_text("no bag")
    with dask.config.set({"daskweak.read-block-size": 10 * 3 * 4}):
        yield


@pytest.mark.parametrize("paths", [".", "*.npy", [f"{name}.npy" for name in SLIDES]])
def test_a_folder_a_glob_or_a_list_opens_lazily(paths):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        bags = Bags.from_files(paths)
    assert (bags.ids.tolist(), bags.sizes.tolist()) == (list(SLIDES), [2, 25, 1])
    assert_array_equal(bags.instances, X)
    assert bags.instances.numblocks == (3, 1)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("remote", [False, True])
def test_files_of_several_arrays(suffix, remote, tmp_path):
    folder = f"memory://{tmp_path}" if remote else tmp_path
    for name, array in SLIDES.items():
        with fsspec.open(f"{folder}/{name}{suffix}", "wb") as stream:
            WRITERS[suffix](stream, features=array, coords=array[:, :2] > 0, scale=np.float32(2))
    glob = f"{folder}/*{suffix}"
    bags = Bags.from_files(glob, extras=["coords"])
    assert_array_equal(bags.instances, X)
    assert_array_equal(bags.extras["coords"], X[:, :2] > 0)
    assert Bags.from_files(glob, key="coords").instances.shape == (28, 2)
    with pytest.raises(ValueError, match=r"bag '007'.*'coords', 'features'.*key="):
        Bags.from_files(glob)
    with pytest.raises(ValueError, match="Bag '007' has no extra 'xy'"):
        Bags.from_files(glob, key="features", extras=["xy"])


def test_workers_read_the_files(cluster):
    assert_array_equal(Bags.from_files(".")[::-1].instances[1:26], SLIDES["9"])


def test_files_of_one_name_are_called_by_their_folders(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        np.save(f"{folder}/tiles.npy", X)
    assert Bags.from_files("*/tiles.npy").ids.tolist() == ["a", "b"]
    np.save("b/more.npy", X)
    assert Bags.from_files("*/*.npy").ids.tolist() == ["a/tiles", "b/more", "b/tiles"]


TABLE = pd.DataFrame({"kind": ["c", "b", "a"], "slide": ["NA", "9", "007"]})


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.set_index("slide"),
        TABLE.set_index("slide")["kind"],
        pd.concat([TABLE, TABLE]),
        TABLE.assign(slide=["NA.svs", "scans\\9.svs", " 007.npy"]),
        {"NA": "c", 9: "b", 7: "a"},
        "labels.csv",
        "labels.parquet",
    ],
)
def test_labels_are_looked_up_by_id(table):
    TABLE.to_csv("labels.csv", index=False, sep=";")
    TABLE.to_parquet("labels.parquet")
    assert Bags.from_files(".", labels=table).labels.tolist() == ["a", "b", "c"]


def test_a_table_gives_groups_and_matrices():
    table = TABLE.assign(sea=[1, 1, 0], sky=[True, False, False])
    bags = Bags.from_files(".", labels=table, group="kind")
    assert (bags.label_names, bags.labels.tolist()) == (["sea", "sky"], [[0, 0], [1, 0], [1, 1]])
    assert bags.groups.tolist() == ["a", "b", "c"]
    assert_array_equal(
        Bags.from_files(".", labels=table, label="sea").labels, [0, 1, 1], strict=True
    )
    with pytest.raises(ValueError, match=r"'kind' holds 'a' for id '007'.*label="):
        Bags.from_files(".", labels=table)


def test_a_table_that_does_not_match_is_named():
    with pytest.raises(ValueError, match="no row for bag 'NA'"):
        Bags.from_files(".", labels=TABLE[1:])
    with pytest.raises(ValueError, match="Bag '9' has more than one 'kind' in the table: 'b', 'z'"):
        Bags.from_files(".", labels=pd.concat([TABLE, TABLE[1:2].assign(kind="z")]))
    with pytest.warns(UserWarning, match="bag '9' has no file"):
        assert Bags.from_files(["NA.npy", "007.npy"], labels=TABLE).labels.tolist() == ["c", "a"]
    with pytest.raises(ValueError, match="order of the files"):
        Bags.from_files(".", labels=[0, 1, 0])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (X[:0], "Bag 'odd' has no instances"),
        (X[:, :2], "Bag 'odd' has 2 features, but bag '007' has 3"),
        (X[0], r"Bag 'odd' has shape \(3,\)"),
        (X.astype(str), "Bag 'odd' has dtype"),
        (X.astype(object), r"odd\.npy holds an array of dtype object"),
    ],
)
def test_a_bad_bag_is_named(array, message):
    np.save("odd.npy", array)
    with pytest.raises(ValueError, match=message):
        Bags.from_files(".")


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5"])
def test_a_damaged_file_is_named(suffix, tmp_path):
    (tmp_path / f"odd{suffix}").write_text("not an array")
    with pytest.raises(ValueError, match=f"odd{suffix}"):
        Bags.from_files(".")


def test_a_file_that_changes_is_not_misread():
    bags = Bags.from_files(".")
    np.save("9.npy", np.ones((40, 3)))
    with pytest.raises(ValueError, match=r"9\.npy has changed"):
        bags.instances.compute()


def test_row_numbers_never_stand_in_for_a_column_of_ids():
    files = [f"{i}.npy" for i in range(3)]
    for file in files:
        np.save(file, X)
    with pytest.raises(ValueError, match="no row for bag '0'"):
        Bags.from_files(files, labels=TABLE.assign(slide=[1, 2, 3]), label="kind")


def test_accents_match_however_they_are_composed():
    np.save("Mu\u0308ller.npy", X)
    assert Bags.from_files("M*.npy", labels={"M\u00fcller": "ill"}).labels.tolist() == ["ill"]


@pytest.mark.parametrize("ids", [[2, 0, 3, 1], ["c", "a", "d", "b"]])
@pytest.mark.parametrize("group", [None, "slide"])
def test_row_numbers_saved_with_a_table_are_neither_ids_nor_labels(ids, group):
    paths = [f"{name}.npy" for name in sorted(ids)]
    for path in paths:
        np.save(path, X)
    pd.DataFrame({"slide": ids, "kind": [*"tntn"]}).to_csv("labels.csv")
    assert Bags.from_files(paths, labels="labels.csv", group=group).labels.tolist() == [*"nntt"]


def test_two_columns_that_could_be_the_ids_are_refused():
    np.save("7.npy", X)
    table = pd.DataFrame({"patient": [9, 7], "slide": [7, 9], "kind": [*"nt"]})
    with pytest.raises(ValueError, match="both 'patient' and 'slide'"):
        Bags.from_files(["7.npy", "9.npy"], labels=table, label="kind")
    by_slide = Bags.from_files(["7.npy", "9.npy"], labels=table.set_index("slide"), label="kind")
    assert by_slide.labels.tolist() == [*"nt"]
