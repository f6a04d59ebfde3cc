import gzip
import pickle

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from numpy.testing import assert_array_equal

from daskweak import read

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.arange(60.0).reshape(20, 3) + 0.5


@pytest.fixture(autouse=True)
def blocks_of_a_few_rows():
    with dask.config.set({"daskweak.read-block-size": 6 * 3 * 8}):
        yield


@pytest.fixture
def csv(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def parquet(tmp_path):
    def write(name="table.parquet", **columns):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name, row_group_size=2)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "array", [X, np.asfortranarray(X), X.astype(">f4"), X.astype(np.uint8), X[:, 0], X[:0]]
)
def test_npy(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    lazy = read(tmp_path / "x.npy")
    assert_array_equal(lazy, array)
    assert lazy.compute().dtype == lazy.dtype == array.dtype.newbyteorder("=")


def test_no_npy_data_is_in_the_task_graph(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((50_000, 4)))
    with dask.config.set({"daskweak.read-block-size": "400 kB"}):
        lazy = read(tmp_path / "x.npy")
    assert lazy.numblocks == (4, 1)
    assert len(pickle.dumps(lazy)) < 10_000


def test_bad_npy_files_are_refused(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, X)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="cut short"):
        read(path)
    np.save(path, X.astype(object))
    with pytest.raises(ValueError, match="dtype object"):
        read(path)


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {"zarr_format": 3, "shards": (8, 2)}])
def test_zarr_blocks_are_whole_rows_and_chunks(tmp_path, options):
    zarr.create_array(tmp_path / "x", data=X, chunks=(2, 1), **options)
    lazy = read(tmp_path / "x")
    assert lazy.chunks == ((6, 6, 6, 2), (3,))
    assert_array_equal(lazy, X)


def test_a_column_of_an_array_can_be_the_label(tmp_path):
    np.save(tmp_path / "x.npy", X)
    table = read(tmp_path / "x.npy", label=1)
    assert_array_equal(table.X, X[:, [0, 2]])
    assert_array_equal(table.y, X[:, 1])


def test_a_group_of_arrays_says_how_to_pick_one(tmp_path):
    zarr.save_group(tmp_path / "g", X=X, y=X[:, 0])
    with pytest.raises(ValueError, match=r"'X', 'y'.*add its name to the path"):
        read(tmp_path / "g")
    assert_array_equal(read(tmp_path / "g/X"), X)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("pattern", ["", "part*"])
def test_rows_of_many_files_stay_with_their_ids(tmp_path, suffix, pattern):
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(id=[f"{i:03}" for i in range(20)])
    frame["class"] = "of " + frame["id"]
    bounds = [0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 20]
    for i in range(11):
        part = frame.iloc[bounds[i] : bounds[i + 1], :: -1 if i % 2 else 1]
        getattr(part, f"to_{suffix}")(tmp_path / f"part{i}.{suffix}", index=False)
    (tmp_path / "_SUCCESS").touch()
    table = read(tmp_path / pattern, id="id", label="class")
    assert table.features == ["a", "b", "c"]
    assert table.ids.chunks[0] == table.y.chunks[0] == table.X.chunks[0]
    assert_array_equal(table.X, X)
    assert table.ids.compute().tolist() == frame["id"].tolist()
    assert table.y.compute().tolist() == frame["class"].tolist()


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 3)])
def test_a_list_column_is_features(parquet, kind):
    path = parquet(embedding=pa.array(X.tolist(), kind), flag=[True] * 20)
    lazy = read(path)
    assert lazy.compute().dtype == lazy.dtype == np.float32
    assert lazy.numblocks[0] > 1
    assert_array_equal(lazy, np.c_[X, np.ones(20)])


def test_whole_numbers_with_gaps_stay_whole(parquet):
    big = 2**60 + 1
    table = read(parquet(x=[1, 2, 3], id=[big, 1, 2], y=[1, 0, None]), id="id", label="y")
    assert table.ids.compute().tolist() == [big, 1, 2]
    assert list(map(repr, table.y.compute())) == ["1", "0", "None"]


def test_a_pandas_index_is_not_a_feature(tmp_path):
    pd.DataFrame({"x": [1.0, 2.0, 3.0]}, index=[7, 3, 9]).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").compute().tolist() == [[1], [2], [3]]


def test_partition_folders_are_columns(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0], "kind": ["a/b", "cat", None]})
    frame.to_parquet(tmp_path / "t", partition_cols=["kind"])
    table = read(tmp_path / "t", label="kind")
    found = dict(zip(table.X.compute()[:, 0], table.y.compute(), strict=True))
    assert found == {1: "a/b", 2: "cat", 3: None}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 2, None], "is empty in data row 3"),
        ([1.0, 2.0, np.nan], "holds nan in data row 3"),
        (["a", "b", "c"], "holds string"),
        ([[1, 2], [3, 4], [5]], "has 1 values in data row 3, but 2"),
        ([[1, 2], [3, 4], None], "has 0 values in data row 3"),
        ([[1, 2], [3, 4], [5, None]], "is empty in data row 3"),
    ],
)
def test_a_bad_parquet_cell_names_its_file_and_column(parquet, cells, message):
    with pytest.raises(ValueError, match=rf"table\.parquet: column 'b' {message}"):
        read(parquet(a=[1, 2, 3], b=cells)).compute()


@pytest.mark.parametrize(
    "text",
    [
        "id,x,kind\n007,1,NA\n#8,2.5,\n'9,3,null\n",
        "\ufeffid;x;kind\r\n007;1;NA\r\n\r\n#8;2.5;\r\n'9;3;null",
        'id\tx\tkind\n"007"\t"1"\t"NA"\n#8\t2.5\t""\n\'9\t3\tnull\n',
        "id, x, kind\n007, 1, NA\n#8, 2.5, \n'9, 3, null\n",
        "007,1,NA\n#8,2.5,\n'9,3,null\n",
        "id,x,kind,,\n007,1,NA,,\n#8,2.5,,,\n'9,3,null,,\n",
        "007,1,NA,\n#8,2.5,,\n'9,3,null,\n",
    ],
)
def test_csv_text_stays_as_it_is(csv, text):
    table = read(csv(text), id=0, label=2)
    assert table.ids.compute().tolist() == ["007", "#8", "'9"]
    assert table.y.compute().tolist() == ["NA", None, "null"]
    assert table.X.compute().tolist() == [[1], [2.5], [3]]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "-1", "0"], [1, -1, 0]),
        (["1.0", "", "-1.0"], [1, None, -1]),
        (["1.", "0.", "2.00"], [1, 0, 2]),
        ([f"{n:.18e}" for n in (-1, 0, 12)], [-1, 0, 12]),
        (["123456789012345679", "2"], [123456789012345679, 2]),
        (["1", "01", "2"], ["1", "01", "2"]),
        (["1.1", "1.10", "1"], ["1.1", "1.10", "1"]),
        (["1"] * 50 + ["one"], ["1"] * 50 + ["one"]),
    ],
)
def test_csv_labels_are_numbers_only_if_all_are_whole(csv, cells, labels):
    y = read(csv("x,y\n" + "".join(f"5,{cell}\n" for cell in cells)), label="y").y
    assert list(map(repr, y.compute().tolist())) == list(map(repr, labels))


def test_rows_of_only_separators_are_skipped_aloud(csv):
    with pytest.warns(UserWarning, match="skipped 31 empty row"):
        table = read(csv("id,x\np,1\n , \nq,2\n" + ",\n" * 30), id="id")
    assert (table.ids.compute().tolist(), table.X.compute().tolist()) == (["p", "q"], [[1], [2]])


@pytest.mark.parametrize("column", [{"id": 0}, {"label": 0}, {"drop": 0}])
def test_a_last_row_of_totals_is_not_data(csv, column):
    with pytest.raises(ValueError, match="last row starts with 'Grand Total'"):
        read(csv("name,x\np,1\nq,2\n,\nGrand Total,3\n,\n"), **column)
    assert read(csv("name,x\ntotal,1\npart,2\ntotal,3\n"), drop=0).shape == (3, 1)


def test_csv_may_be_compressed_or_oddly_named(tmp_path):
    path = tmp_path / "k=1" / "it's [here].csv.gz"
    path.parent.mkdir()
    path.write_bytes(gzip.compress(b"a,b\n1,2\n"))
    assert read(path).compute().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n" + "1,2\n" * 30 + "3,n/a\n", "column 'b' holds 'n/a' in data row 31"),
        ("a,b\n1,2\n,4\n", "column 'a' is empty in data row 2"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "lines differ in their number of cells"),
        ("a,b\n" + "1,2\n" * 30_000 + "3\n4,5\n", "cannot be read.*Line: 30002"),
        ("a,b\n1,2\n  \n3,4\n", "line of only spaces"),
        ("NA,2,3\n4,5,6\n7,8,9\n", "may be a header or data"),
        ("a,b\n1,2\n,\n3,x\n", "holds 'x' in data row 3"),
        ("a,b,\n" + "1,2,\n" * 200 + "3,4,5\n", "column 'column2' is empty"),
        ("a,b\n1,2\n3,4\nTotal,6\n", "last row starts with 'Total'"),
        ("a,b\n", "has no rows"),
        ("", "has no rows"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_csv_is_refused_by_name(csv, text, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read(csv(text))


def test_columns_go_by_name_before_number(csv):
    path = csv("a,0,b,c\n1,2,3,4\n")
    assert read(path, features=["c", "0", 0]).compute().tolist() == [[4, 2, 1]]
    assert read(path, drop="2").compute().tolist() == [[1, 2, 4]]
    with pytest.raises(ValueError, match="named as a feature, and also"):
        read(path, label="a", features=["a", "b"])


def test_a_bag_column_gives_bags(csv):
    path = csv("slide,x,sick,who\n01,1,1,p\n1,2,0,p\n01,3,1,p\n")
    bags = read(path, bag="slide", label="sick", group="who")
    assert (bags.ids.tolist(), bags.labels.tolist()) == (["01", "1"], [1, 0])
    assert bags[0].tolist() == [[1], [3]]


def test_files_that_are_not_one_table_are_refused(csv, parquet, tmp_path):
    csv("a,b\n1,2\n", "1.csv")
    csv("a,c\n1,2\n", "2.csv")
    with pytest.raises(ValueError, match="differ in the columns 'b', 'c'"):
        read(tmp_path)
    parquet("3.parquet", a=[1])
    with pytest.raises(ValueError, match=r"holds 1\.csv and 3\.parquet"):
        read(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"\*\.npy does not exist"):
        read(tmp_path / "*.npy")


def test_a_named_pandas_index_is_an_id_and_no_feature(tmp_path):
    frame = pd.DataFrame({"customer": [907, 13, 55], "x": [1.0, 2.0, 3.0]})
    frame.set_index("customer").to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").compute().tolist() == [[1], [2], [3]]
    assert read(tmp_path / "t.parquet", id="customer").ids.compute().tolist() == [907, 13, 55]


def test_a_column_number_out_of_range_gets_the_range(csv):
    with pytest.raises(ValueError, match=r"no column '-1'\. Its columns are numbered from 0 to 2"):
        read(csv("5,6,7\n8,9,1\n"), label="-1")
