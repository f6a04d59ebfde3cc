"""Files of several arrays, ARFF, MATLAB, frames, files as bags, and conversion to stores."""

import datetime
import decimal
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import dask
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from daskweak import read
from daskweak._data.columns import Columns
from daskweak._data.converting import convert
from daskweak._data.frames import partition_heights
from daskweak._data.reading import bags_of, open_input
from daskweak._locations import Location
from daskweak.mil import BagEmbedding, Bags

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.arange(60.0).reshape(20, 3) + 0.5
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(id=[f"{i:03}" for i in range(20)])


@pytest.fixture(autouse=True)
def blocks_of_a_few_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dask.config.set({"daskweak.read-block-size": 6 * 3 * 8}):
        yield


@pytest.fixture
def public():
    if "DASKWEAK_DATA" not in os.environ:
        pytest.skip("DASKWEAK_DATA is not set")
    with dask.config.set({"daskweak.read-block-size": None}):
        yield Path(os.environ["DASKWEAK_DATA"])


def converted(source, features=None, drop=(), overwrite=False, **roles):
    wanted = Columns(roles, features, drop)
    convert(Location.of(source), Location.of("store.zarr"), overwrite, wanted)
    return read("store.zarr")


def as_lists(bags):
    return bags.ids.tolist(), [bag.tolist() for bag in bags], bags.labels.tolist()


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("clean1.data", {"bag": 0, "drop": [1], "label": 168}),
        ("musk1.csv", {"bag": 1, "label": 0}),
        ("musk1_flat.arff", {"bag": "molecule_name", "drop": [1], "label": "Class"}),
    ],
)
def test_the_musk_files_convert_to_the_same_bags(public, name, columns):
    bags, known = converted(public / "formats" / name, **columns), np.load(public / "mil_musk1.npz")
    assert len(bags) == 92
    assert_array_equal(bags.instances, known["X"])
    assert_array_equal(bags.sizes, np.bincount(known["bag"]))
    assert_array_equal(bags.labels, known["y"])


@pytest.mark.parametrize(
    ("name", "twin"),
    [("miml_birds.arff", "miml_birds.npz"), ("miml-image-data.mat", "miml_scene.npz")],
)
def test_arff_and_matlab_samples_equal_their_npz(public, name, twin):
    bags, known = converted(public / "formats" / name), np.load(public / twin)
    assert_array_equal(bags.instances.astype(np.float32), known["X"])
    assert_array_equal(bags.sizes, np.bincount(known["bag"]))
    assert_array_equal(bags.labels, known["y"])
    assert bags.label_names == known["label_names"].tolist()


TWO_BAGS = [[[1.5, 2], [3, 4]], [[5, 6]]]
ATTRIBUTES = "@attribute f1 numeric\n@attribute f2 real\n"


def arff(attributes, rows):
    head = "% a comment\n@relation r\n@attribute m {007,b}\n"
    Path("t.arff").write_text(f"{head}{attributes}\n@data\n{rows}")
    return "t.arff"


def test_flat_arff():
    path = arff(ATTRIBUTES + "@attribute y {0,1}", "007,1.5,2,1\n007,3,4,1\nb,5,6,?\n")
    assert as_lists(read(path, bag="m", label="y")) == (["007", "b"], TWO_BAGS, [1, None])
    path = arff(ATTRIBUTES, "007,1.5,?\nb,5,6\n")
    assert read(path, frame=True).compute().fillna(-1).to_numpy().tolist()[0] == ["007", 1.5, -1]
    with pytest.raises(ValueError, match=r"t\.arff: column 'f2' is empty in data row 1"):
        read(path, id="m")
    with pytest.raises(ValueError, match=r"t\.arff cannot be read as dense ARFF"):
        read(arff(ATTRIBUTES, "{1 2}\n"))


def test_an_arff_row_with_a_surplus_cell_is_refused():
    assert (
        read(arff(ATTRIBUTES, "007,1,2,{3}\n% a,b,c,d\nb,\t5,6,\n"), id=0).X.sum().compute() == 14
    )
    nested = f"@attribute bag relational\n{ATTRIBUTES}@end bag\n"
    for attributes, rows in (
        (ATTRIBUTES, "007,1,2\nb,1,5,2"),
        (nested, '007,"1,2"\nb,"3,4\\n1,5,2"'),
    ):
        with pytest.raises(ValueError, match="data row 2 has more cells"):
            read(arff(attributes, rows), bag="m")


def test_relational_arff():
    nested = f"@attribute bag relational\n{ATTRIBUTES}@end bag\n@attribute sea {{0,1}}\n"
    bags = read(arff(nested, '007,"1.5,2\\n3,4",1\nb,"5,6",0\n'))
    assert as_lists(bags) == (["007", "b"], TWO_BAGS, [1, 0])
    assert bags.feature_names == ["f1", "f2"]
    path = arff(nested + "@attribute sky {0,1}", '007,"1.5,2\\n3,4",1,1\nb,"5,6",0,1\n')
    assert read(path).labels.tolist() == [[1, 1], [0, 1]]
    assert read(path, label="sky").labels.tolist() == [1, 1]


def cells(*columns):
    array = np.empty((len(columns[0]), len(columns)), object)
    for (i, j), _ in np.ndenumerate(array):
        array[i, j] = np.array(columns[j][i])
    return array


@pytest.mark.parametrize(
    ("variables", "labels"),
    [
        ({"bags": cells(TWO_BAGS), "labels": [1, -1]}, [1, -1]),
        ({"data": cells(TWO_BAGS, [1, 0])}, [1, 0]),
        ({"bags": cells([np.transpose(bag) for bag in TWO_BAGS]).T, "y": [3, 4]}, [3, 4]),
        ({"bags": cells(TWO_BAGS), "targets": [[1, -1], [1, 1], [-1, -1]]}, [[1, 1, 0], [0, 1, 0]]),
    ],
)
def test_matlab_cell_arrays(variables, labels):
    scipy.io.savemat("t.mat", variables)
    assert as_lists(read("t.mat")) == ([0, 1], TWO_BAGS, labels)


def test_a_damaged_matlab_file_is_named():
    scipy.io.savemat("t.mat", {"X": X})
    Path("t.mat").write_bytes(Path("t.mat").read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"t\.mat cannot be read as a MATLAB file"):
        read("t.mat")


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


WRITERS = {
    "t.npz": np.savez_compressed,
    "t.h5": write_hdf5,
    "t.mat": lambda path, **arrays: scipy.io.savemat(path, arrays),
}


@pytest.mark.parametrize("path", WRITERS)
def test_a_file_of_several_arrays(path):
    WRITERS[path](path, X=X, y=np.arange(20) % 3, fold=np.arange(20) % 2, other=X[:5])
    table = read(path)
    assert_array_equal(table.X, X)
    assert_array_equal(table.y, np.arange(20) % 3)
    assert table.y.chunks[0] == table.X.chunks[0]
    assert sorted(table.columns.unused) == ["fold", "other"]
    assert_array_equal(read(path, label="fold").y, np.arange(20) % 2)
    assert_array_equal(read(path, key="other", drop="y"), X[:5])
    with pytest.raises(ValueError, match="'y' has 20 rows, but 'other' has 5"):
        read(path, key="other")
    WRITERS[path](path, p=X, q=X)
    with pytest.raises(ValueError, match=r"\['p', 'q'\]. Name one with --key"):
        read(path)


def test_labels_of_bags_in_an_npz_file_go_to_their_own_bags():
    rows, expected = [[1.5, 2], [5, 6], [3, 4]], (TWO_BAGS, ["ill", "well"])
    np.savez("t.npz", X=rows, bag=[1, 0, 1], y=["well", "ill"])
    assert as_lists(read("t.npz"))[1:] == expected
    np.savez("t.npz", X=rows, bag=["q", "p", "q"], y=["ill", "well", "ill"])
    assert as_lists(read("t.npz"))[1:] == expected
    np.savez("t.npz", X=rows, bag=["q", "p", "q"], y=["ill", "well"])
    with pytest.raises(ValueError, match="which row is whose"):
        read("t.npz")


def test_pickled_labels_are_neither_loaded_nor_passed_over():
    np.savez("t.npz", X=X, y=np.array(["cat", None] * 10), ids=[b"Zo\xc3\xab"] * 20)
    assert read("t.npz", drop="y").ids.compute().tolist() == ["Zoë"] * 20
    with pytest.raises(ValueError, match="'y' is a pickle"):
        read("t.npz").y.compute()


def test_parquet_columns_keep_their_types_across_files():
    Path("t").mkdir()
    day, price = datetime.date(2024, 1, 2), decimal.Decimal("1.50")
    first = {"n": [1], "ok": [True], "on": [day], "price": [price], "v": [[1.0, 2.0]]}
    pd.DataFrame(first | {"code": pd.Categorical(["007"])}).to_parquet("t/0.parquet")
    pd.DataFrame(dict.fromkeys([*first, "code"], (None,))).to_parquet("t/1.parquet")
    expected = {
        "n": [1.0, None],
        "ok": pd.array([True, None]),
        "on": pd.Series([day, None], dtype="M8[us]"),
        "price": [1.5, None],
        "v": [np.array([1.0, 2.0]), None],
        "code": ["007", None],
    }
    lazy = read("t", frame=True)
    assert_frame_equal(lazy.compute(), pd.DataFrame(expected))
    assert lazy.dtypes.equals(pd.DataFrame(expected).dtypes)
    with pytest.raises(ValueError, match=r"0\.parquet: column 'on' holds date32.* --encode"):
        read("t", features=["on"])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "zarr"])
def test_partitions_are_the_chunks_of_the_ids(suffix):
    for i in range(10):
        FRAME[2 * i : 2 * i + 2].to_csv(f"part{i}.csv", index=False)
        FRAME[2 * i : 2 * i + 2].to_parquet(f"part{i}.parquet")
    converted("*.parquet", id="id")
    table = read("store.zarr" if suffix == "zarr" else f"*.{suffix}", id="id", frame=True)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        assert partition_heights(table.X) == table.ids.chunks[0]
    parts = dask.compute(*table.X[["b"]].to_delayed())
    assert len(parts) > 1
    for part, ids in zip(parts, table.ids.blocks, strict=True):
        assert_array_equal(part["b"], FRAME.set_index("id")["b"][ids.compute()])
    assert sum(partition_heights(table.X[table.X["a"] > 30])) == 10


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_frame_of_vectors_gives_bags(is_lazy):
    frame = pd.DataFrame({"bag": [0] * 20, "v": list(X[:, :2]), "c": X[:, 2]})
    frame.to_parquet("t.parquet", row_group_size=5)
    bags = Bags.from_frame(read("t.parquet", frame=True) if is_lazy else frame, bag="bag")
    assert_array_equal(bags.instances, X)
    with pytest.raises(ValueError, match="'v' has vectors of 2 numbers, but not in every row"):
        Bags.from_frame(frame.assign(v=[X[0, :2], *X[1:]]), bag="bag")


@pytest.mark.parametrize("suffix", ["npz", "h5", "csv.gz", "parquet"])
def test_each_file_of_a_folder_is_a_bag_with_its_coordinates(suffix):
    Path("slides").mkdir()
    for name, rows in ("007", slice(13)), ("s.2", slice(13, 20)):
        path, place = f"slides/{name}.{suffix}", np.arange(40).reshape(20, 2)[rows]
        frame = FRAME[rows].drop(columns="id")
        if suffix == "parquet":
            frame.assign(coords=list(place)).to_parquet(path)
        elif suffix == "csv.gz":
            frame.assign(tile_x=place[:, 0], tile_y=place[:, 1]).to_csv(path, index=False)
        else:
            WRITERS[f"t.{suffix}"](path, features=X[rows], coords=place)
    bags = open_input(Location.of("slides"), Columns(), files_are_bags=True)
    bags = bags if isinstance(bags, Bags) else bags_of(bags)
    assert (bags.ids.tolist(), bags.sizes.tolist(), bags.labels) == (["007", "s.2"], [13, 7], None)
    assert_array_equal(bags.instances, X)
    assert_array_equal(np.column_stack(dask.compute(*bags.extras.values())).ravel(), np.arange(40))


def test_a_folder_of_arrays_is_bags_or_rows():
    np.save("a.npy", X[:4])
    np.save("b.npy", X[4:])
    Path("labels.csv").write_text("slide,kind\na,1\nb,0\n")
    assert read(".").sizes.tolist() == [4, 16]
    assert_array_equal(open_input(Location.of("."), Columns()).X, X)
    assert open_input(Location.of("b.npy"), Columns(), files_are_bags=True).ids.tolist() == ["b"]


def test_a_gap_in_a_file_is_reported_with_its_bag():
    np.save("a.npy", X[:9])
    np.save("b.npy", np.where(X[13, 2] == X, np.nan, X)[9:])
    with pytest.raises(ValueError, match="bag 'b' holds nan in instance 4, feature 2"):
        BagEmbedding().fit_transform(read(".")).compute()


def test_bags_with_other_labels_or_instances():
    bags = Bags(X, [0, 4, 20], ids=["a", "b"], groups=[7, 7], extras={"at": np.arange(20)})
    labelled = bags.with_labels(pd.DataFrame({"sea": [1, 0], "sky": [1, 1]}, index=["b", "a"]))
    narrow = labelled.with_instances(labelled.instances[:, :1])
    assert as_lists(narrow[:1]) == (["a"], [X[:4, :1].tolist()], [[0, 1]])
    assert (narrow.label_names, narrow.groups.tolist()) == (["sea", "sky"], [7, 7])
    assert (list(narrow.extras), bags.labels) == (["at"], None)


@pytest.mark.parametrize("suffix", ["csv", "ssv.csv", "parquet"])
@pytest.mark.parametrize("labels", [[None] * 17 + [0, 1, 2], [None, "NA", "cat", "0"] * 5])
def test_a_converted_table_reads_back_without_options(suffix, labels):
    frame = FRAME.assign(kind=pd.array(labels), note="left out")
    frame.to_csv("t.csv", index=False)
    frame.to_csv("t.ssv.csv", index=False, sep=";", decimal=",")
    frame.to_parquet("t.parquet", row_group_size=7)
    table = converted(f"t.{suffix}", id="id", label="kind", drop=["note"])
    assert_array_equal(table.X, X)
    assert_array_equal(zarr.open_array("store.zarr/X", mode="r"), X)
    assert list(map(repr, table.y.compute())) == list(map(repr, labels))
    assert table.ids.compute().tolist() == frame["id"].tolist()
    assert table.ids.chunks[0] == table.y.chunks[0] == table.X.chunks[0]
    assert (table.features, table.columns.unused) == (["a", "b", "c"], ["note"])
    assert not list(Path().glob(".*.draft"))


def test_columns_of_a_store_are_chosen_by_name():
    frame = pd.DataFrame({"v": list(X[:, :2]), "c": X[:, 2], "sea": 1, "sky": np.arange(20) % 2})
    frame.to_parquet("t.parquet")
    table = converted("t.parquet", **{"label 0": "sea", "label 1": "sky"})
    assert_array_equal(table.y, frame[["sea", "sky"]])
    chosen = read("store.zarr", features=["c", "v"], label="sky")
    assert_allclose(chosen.X, X[:, [2, 0, 1]])
    assert_array_equal(chosen.y, frame["sky"])


def test_a_failed_conversion_leaves_the_old_store():
    FRAME.to_csv("t.csv", index=False)
    converted("t.csv", id="id")
    with pytest.raises(FileExistsError):
        converted("t.csv", id="id")
    FRAME.assign(c=[*X[1:, 2], None]).to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match="column 'c' is empty in data row 20"):
        converted("t.csv", id="id", overwrite=True)
    assert_array_equal(read("store.zarr").X, X)
    assert not list(Path().glob(".*.draft"))
    Path("store.zarr/X/c/1/0").unlink()
    with pytest.raises(ValueError, match="damaged"):
        read("store.zarr").X.compute()


def test_workers_read_parsed_text(cluster):
    FRAME.to_csv("t.csv", index=False)
    assert_frame_equal(read("t.csv", frame=True).compute(), FRAME)
    assert converted("t.csv", id="id").ids.compute().tolist() == FRAME["id"].tolist()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.xz", "t.npz"])
def test_conversion_within_an_object_store(s3, name):
    if name == "t.npz":
        np.savez_compressed(name, X=X, id=FRAME["id"].tolist())
    else:
        getattr(FRAME, f"to_{name.split('.')[1]}")(name, index=False)
    source, store = Location.of(f"{s3}/{name}"), Location.of(f"{s3}/store.zarr")
    source.write_bytes(Path(name).read_bytes())
    convert(source, store, False, Columns({"id": "id"}))
    table = read(store.url)
    assert_array_equal(table.X, X)
    assert table.ids.compute().tolist() == FRAME["id"].tolist()


def test_a_glob_that_matches_inside_the_store_is_refused():
    FRAME.to_csv("t.csv", index=False)
    converted("t.csv", id="id")
    FRAME.to_csv("store.zarr/t.csv", index=False)
    with pytest.raises(ValueError, match="inside the store"):
        converted("*/t.csv", id="id", overwrite=True)
    assert Path("store.zarr/t.csv").exists()


def test_csv_from_a_web_server():
    pytest.importorskip("aiohttp")
    FRAME.to_csv("t.csv", index=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            assert_array_equal(read(f"http://127.0.0.1:{server.server_port}/t.csv", drop="id"), X)
        finally:
            server.shutdown()
