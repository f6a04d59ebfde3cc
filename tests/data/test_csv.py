"""CSV as people save it, as a matrix and as a frame."""

import bz2
import gzip
import lzma
import zipfile

import dask
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from daskweak import read
from daskweak._data.columns import Columns
from daskweak._data.reading import open_input
from daskweak._locations import Location

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLEAN = "id,a,b\nZoë,1234.5,2\nq,-0.25,4\n"


@pytest.fixture(autouse=True)
def blocks_of_a_few_rows():
    with dask.config.set({"daskweak.read-block-size": 256, "scheduler": "sync"}):
        yield


@pytest.fixture
def csv(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def assert_clean(path, **dialect):
    table = read(path, id=0, **dialect)
    assert table.ids.compute().tolist() == ["Zoë", "q"]
    assert table.X.compute().tolist() == [[1234.5, 2], [-0.25, 4]]


@pytest.mark.parametrize(
    "text",
    [
        "id;a;b\nZoë;1234,5;2\nq;-0,25;4\n",
        "id;a;b\nZoë;1.234,5;2\nq;-0,25;4\n",
        "Zoë;1234,5;2\nq;-0,25;4\n",
        "id;a;b\nZoë;1234.5;2\nq;-0.25;4\n",
        "id\ta\tb\nZoë\t1\u00a0234,5\t2\nq\t\u22120,25\t4\n",
        'id,a,b\nZoë,"1,234.5",2\nq,-0.25,4\n',
    ],
)
def test_other_spellings_give_the_same_table(csv, text):
    assert_clean(csv(text))


def test_a_title_is_skipped_aloud(csv):
    with pytest.warns(UserWarning, match="above the header 'id', 'a', 'b'; --skip-lines"):
        assert_clean(csv("Report\n\n" + CLEAN))


@pytest.mark.parametrize("frame", [False, True])
@pytest.mark.parametrize(
    ("text", "flag", "dialect"),
    [
        ("Report,,\n,,\n" + CLEAN, "--skip-lines", {"skip": 2}),
        (",,\n" + CLEAN, "--skip-lines", {"skip": 1}),
        ("Report,,\nMay,,\n\n\n" + CLEAN, "--skip-lines", {"skip": 2}),
        ("Zoë;1234,5;2,0\nq;-0,25;4,0\n", "--delimiter ';'", {"delimiter": ";", "decimal": ","}),
        ("Zoë;1234,5;2,0\nq;-0,25;4\n", "--(no-)?header", {"header": False}),
        ("Zoë 1234.5 2\nq -0.25 4\n", "--delimiter", {"delimiter": " "}),
        ("0,1,2\nZoë,1234.5,2\nq,-0.25,4\n", "--header", {"header": True}),
    ],
)
def test_a_doubtful_reading_is_refused_with_the_flag_that_settles_it(
    csv, frame, text, flag, dialect
):
    with pytest.raises(ValueError, match=rf"table\.csv.*{flag}"):
        read(csv(text), frame=frame)
    assert_clean(csv(text), **dialect)


@pytest.mark.parametrize("corner", ["", '""', "Unnamed: 0"])
def test_row_numbers_under_an_empty_name_are_no_feature(csv, corner):
    path = csv(f"{corner},column1,y\n0,5,p\n1,6,q\n")
    table = read(path, label="y")
    assert (table.features, len(table.columns.unused)) == (["column1"], 1)
    assert read(path, id=0, drop="y").ids.compute().tolist() == ["0", "1"]
    assert read(csv("column0,column1\n1,2\n")).shape == (1, 2)


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files(csv, suffix, pack):
    path = csv(pack(CLEAN.replace(",", "\t").encode()), f"t.tsv.{suffix}")
    assert_clean(path)
    assert_clean(csv(pack(CLEAN.encode("cp1252")), f"t.csv.{suffix}"), encoding="cp1252")
    long = "a,b\n" + "".join(f"{i},{i * i}\n" for i in range(2000))
    with pytest.raises(ValueError, match=rf"cut\.csv\.{suffix} cannot be unpacked"):
        read(csv(pack(long.encode())[:-900], f"cut.csv.{suffix}"))


def test_a_zip_file_holds_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.csv.zip", "w") as archive:
        archive.writestr("__MACOSX/._t.csv", "left by macOS")
        archive.writestr("t.csv", CLEAN)
    assert_clean(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", CLEAN)
    with pytest.raises(ValueError, match=r"'t\.csv', 'more\.csv'\], not one table"):
        read(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(csv, encoding):
    path = csv(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match=r"not UTF-8 text.* --encoding"):
        read(path, id=0)
    assert_clean(path, encoding=encoding)


@pytest.mark.parametrize("dialect", [{}, {"encoding": "utf-8"}])
def test_a_url(tmp_path, dialect):
    fsspec.filesystem("memory").pipe(f"{tmp_path}/t.csv.gz", gzip.compress(CLEAN.encode()))
    assert_clean(f"memory://{tmp_path}/t.csv.gz", **dialect)


@pytest.mark.parametrize("frame", [False, True])
@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("a;b\n1.234;1\n1,234;2\n", [1.234, 1234], [1234, 1.234]),
        ("a;b\n1.234;1\n5;2\n", [1.234, 5], [1234, 5]),
        ('a,b\n"1,234",1\n5,2\n', [1234, 5], [1.234, 5]),
    ],
)
def test_a_mark_that_may_be_for_thousands_is_not_guessed(csv, frame, text, with_point, with_comma):
    with pytest.raises(ValueError, match=r"column 'a' holds numbers such as '1.234'.*--decimal"):
        read(csv(text), frame=frame)
    for mark, expected in (".", with_point), (",", with_comma):
        assert np.asarray(read(csv(text), frame=frame, decimal=mark))[:, 0].tolist() == expected


def test_any_cell_of_any_column_can_settle_a_convention(csv):
    text = "n;share;from;to\n" + "1.234;1;01/02/2024;03/04/2024\n" * 3000
    frame = read(csv(text + "7;0,5;01/02/2024;13/04/2024\n"), frame=True).partitions[0].compute()
    assert frame.iloc[0].tolist() == [1234, 1, *map(pd.Timestamp, ["2024-02-01", "2024-04-03"])]


def test_the_order_of_day_and_month_is_not_guessed(csv):
    path = csv("on,n\n01/02/2024,1\n03/03/2024,2\n")
    with pytest.raises(ValueError, match=r"column 'on' holds dates such as '01/02/2024'.*--day-f"):
        read(path, frame=True)
    months = [read(path, frame=True, dayfirst=first).compute()["on"][0].month for first in (1, 0)]
    assert months == [2, 1]


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        ("1|-2|9007199254740993", "int64", [1, -2, 9007199254740993]),
        ("1||NA|N/A|null|?|-|2", "float64", [1, *[None] * 6, 2]),
        ("NA|EU||null", "str", ["NA", "EU", None, "null"]),
        ("NA|NA", "str", ["NA", "NA"]),
        ("|", "float64", [None, None]),
        ("12|" * 2500 + "007", "str", ["12"] * 2500 + ["007"]),
        ("NA|" * 2500 + "0.5", "float64", [None] * 2500 + [0.5]),
        ("1|" * 2500 + "0.5", "float64", [1] * 2500 + [0.5]),
        ("12345678901234567890|1", "str", ["12345678901234567890", "1"]),
        ("$1.50|-$2|NA", "float64", [1.5, -2, None]),
        ("12 %|3.5%", "float64", [12, 3.5]),
        ("$1|€2|€3", "str", ["$1", "€2", "€3"]),
        ("TRUE|false", "bool", [True, False]),
        ("true||false", "boolean", [True, None, False]),
        ("2024-01-02||2024-01-02T05:00+02:00", "M8[us]", ["2024-01-02", None, "2024-01-02 03:00"]),
        ("1/13/24 3:04 PM|2/1/24 9:00 AM", "M8[us]", ["2024-01-13 15:04", "2024-02-01 09:00"]),
        ("01.02.2024|NA", "M8[us]", ["2024-02-01", None]),
        ("2 Jan 2024|3 Feb 2024", "M8[us]", ["2024-01-02", "2024-02-03"]),
    ],
    ids=lambda value: value[-16:] if isinstance(value, str) else "",
)
def test_a_column_gets_the_type_of_all_its_cells(csv, cells, dtype, values):
    text = "n,c\n" + "".join(f"1,{cell}\n" for cell in cells.split("|"))
    with dask.config.set({"daskweak.read-block-size": "16 kB"}):
        lazy = read(csv(text), frame=True)
    expected = pd.DataFrame({"n": 1, "c": pd.Series(values, dtype=dtype)})
    assert_frame_equal(lazy.compute(), expected)
    assert lazy.dtypes.equals(expected.dtypes)


def test_a_slip_among_numbers_is_named(csv):
    path = csv("n,c\n" + "1,2.5\n" * 9 + "1,#DIV/0!\n")
    with pytest.warns(UserWarning, match="'c' is read as text.* '#DIV/0!' in data row 10"):
        assert read(path, frame=True).dtypes["c"] == "str"
    with pytest.raises(ValueError, match=r"table\.csv: column 'c' holds '#DIV/0!'.* --encode"):
        read(path)


def test_a_row_of_units_is_not_taken_for_data(csv):
    with pytest.raises(ValueError, match="first data row holds 'kg', 'cm'"):
        read(csv("kind,weight,height\n,kg,cm\n" + "cat,4.1,25\n" * 9), frame=True)


def test_a_column_can_be_kept_as_text(csv):
    table = open_input(Location.of(csv("a,b\n12,1\n")), Columns(text=["a"]), as_frame=True)
    assert table.X.compute().iloc[0].tolist() == ["12", 1]


def test_an_accent_typed_in_two_ways_is_one_class(csv):
    y = read(csv("x,y\n1,ros\u00e9\n2,rose\u0301\n"), label="y").y
    assert_array_equal(y, ["ros\u00e9"] * 2)


def test_a_late_cell_that_is_not_plain_costs_no_row(csv):
    rows = "".join(f"r{i},{i}.5\n" for i in range(150_000))
    with dask.config.set({"daskweak.read-block-size": "4 MB"}):
        table = read(csv(f'id,a\n{rows}last,"1,000.5"\n'), id="id")
    assert_array_equal(table.X[:, 0], [*np.arange(150_000) + 0.5, 1000.5])
    assert table.ids[-2:].compute().tolist() == ["r149999", "last"]


def test_a_code_with_an_underscore_is_no_number(csv):
    with pytest.raises(ValueError, match="column 'a' holds '188_1'"):
        read(csv("a,b\n188_1,1\n"))
