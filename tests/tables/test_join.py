import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from daskweak.mil import Bags
from daskweak.semi_supervised import MixtureClassifier
from daskweak.tables import join_labels

IDS = ["007", "7", "a", "b", "c", "a", None]
CSV = "id,kind\n007,NA\n a ,cat\na,cat \nb,cat\nb,dog\nc,\nc,\nzz,dog\nyy,\n"
FORMS = {
    "list": list,
    "array": lambda ids: np.array(ids, object),
    "series": lambda ids: pd.Series(ids, index=[0] * len(ids)),
    "categorical": lambda ids: pd.Series(ids, dtype="category"),
    "lazy array": lambda ids: da.from_array(np.array(ids, object), chunks=((1, 0, len(ids) - 1),)),
    "lazy series": lambda ids: dd.from_pandas(pd.Series(ids), npartitions=3),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_row_gets_its_own_label_and_the_rest_is_reported(form, tmp_path):
    (tmp_path / "labels.csv").write_text(CSV)
    joined = join_labels(FORMS[form](IDS), tmp_path / "labels.csv")
    assert isinstance(joined.y, da.Array) == form.startswith("lazy")
    assert np.asarray(joined.y).tolist() == ["NA", None, "cat", None, None, "cat", None]
    assert np.flatnonzero(np.asarray(joined.labelled)).tolist() == [0, 2, 5]
    assert (joined.matched, joined.unmatched, joined.conflicting) == (["007", "a"], ["zz"], ["b"])
    assert joined.unlabelled == (None if form.startswith("lazy") else ["7", "b", "c"])
    assert str(joined).splitlines()[:3] == [
        "3 of 7 rows labelled",
        "1 id with a label and no row: 'zz'",
        "1 id with conflicting labels, left unlabelled: 'b'",
    ]


@pytest.mark.parametrize(
    ("ids", "labels", "expected"),
    [
        (np.array([7, 8]), {"7": "x"}, ["x", None]),
        (np.array([7, 8]), {"007": "x"}, ["x", None]),
        (np.array([7, 8]), {"7.0": "x"}, ["x", None]),
        (np.array([7, 8]), {"007": "x", "7": "y"}, ["y", None]),
        (np.array([7, 8]), {"007": "x", "07": "y", "8": "z"}, [None, "z"]),
        (np.array([7.0, np.nan, 7.5]), {"7": "x", "7.5": "y"}, ["x", None, "y"]),
        (pd.Series([7, None], dtype="Int64"), {7.0: "x"}, ["x", None]),
        (["007", "8"], {7: "x"}, ["x", None]),
        (["007", "8"], {"7": "x", "8": "y"}, [None, "y"]),
        (["007", "07", "8"], {7: "x", 8: "y"}, [None, None, "y"]),
        (np.array([2**60 + 1, 2**60]), {str(2**60 + 1): "x"}, ["x", None]),
        (np.array([b"a", b"b"]), {"b": "x"}, [None, "x"]),
        (["Mu\u0308ller ", "b"], {"M\u00fcller": "x"}, ["x", None]),
        (["s1", "s2"], {"scans\\s1.svs": "x", "s2.svs": "y"}, ["x", "y"]),
        (["ann", "bo", "cy"], {"ann.lee": "x", "bo": "y", "cy": "z"}, [None, "y", "z"]),
    ],
)
def test_ids_match_across_types_where_that_is_unambiguous(ids, labels, expected):
    assert join_labels(ids, labels).y.tolist() == expected


def test_a_rival_id_in_another_chunk_is_seen():
    ids = da.from_array(np.array(["007", "7"], object), chunks=1)
    assert join_labels(ids, {7: "x"}).y.compute().tolist() == [None, "x"]


def test_a_float_that_has_lost_digits_matches_nothing():
    with pytest.raises(ValueError, match="No id"):
        join_labels(np.array([2**60, 2**60 + 1]), {float(2**60 + 1): "x"})


def test_columns_are_found_when_obvious():
    ids = np.arange(100)
    table = pd.DataFrame({"kind": [0, 1, 1, 0], "item": [30, 10, 20, 400]})
    assert join_labels(ids, table).y[[10, 20, 30, 1]].tolist() == [1, 1, 0, None]
    saved = table.reset_index(names="Unnamed: 0")
    assert join_labels(ids, saved.replace(400, 40)).matched == ["30", "10", "20", "40"]
    assert join_labels(ids, saved).matched == ["30", "10", "20"]
    suggested = pd.DataFrame({"rank": [1, 2], "id": [50, 60], "Label": ["x", ""], "score": 0.5})
    assert join_labels(ids, suggested).matched == ["50"]


def test_columns_that_are_not_obvious_must_be_named():
    ids = np.arange(100)
    table = pd.DataFrame({"age": [30, 40], "item": [1, 2], "kind": ["x", "y"]})
    with pytest.raises(ValueError, match="both 'age' and 'item'"):
        join_labels(ids, table)
    with pytest.raises(ValueError, match="Choose among 'age', 'kind' with --label"):
        join_labels(ids, table, id="item")
    with pytest.raises(ValueError, match="Did you mean 'kind'"):
        join_labels(ids, table, id="item", label="knid")
    assert join_labels(pd.Series(ids, name="item"), table, label="kind").matched == ["1", "2"]
    assert join_labels(ids, table.set_index("age"), id="age", label="kind").matched == ["30", "40"]


@pytest.mark.parametrize(("name", "n"), [("item", 20), ("id", 2)])
def test_classes_do_not_stand_in_for_ids_that_are_amiss(name, n):
    table = pd.DataFrame({name: [f"row-{i}" for i in range(n)], "kind": np.arange(n) % 2})
    with pytest.raises(ValueError, match="such as '0', and the table such as 'row-0'"):
        join_labels(np.arange(100), table)


@pytest.mark.parametrize("form", ["list", "lazy array"])
def test_matrices_and_groups(form):
    table = pd.DataFrame(
        {"id": [*"abcc"], "sea": [1, None, 0, 1], "sky": ["no", "", "yes", "yes"], "who": [*"pqrr"]}
    )
    joined = join_labels(FORMS[form]([*"cabd"]), table, label=["sea", "sky"], group="who")
    assert_array_equal(joined.y, [[np.nan] * 2, [1, 0], [np.nan] * 2, [np.nan] * 2])
    assert np.asarray(joined.groups).tolist() == ["r", "p", "q", None]
    assert (joined.conflicting, joined.label_names) == (["c"], ["sea", "sky"])
    with pytest.raises(ValueError, match="'c' has more than one 'who'"):
        join_labels([*"cabd"], table.assign(who=[*"pqrs"]), label="sky", group="who")


def test_bags_without_a_label_are_listed():
    bags = Bags.from_instances(np.zeros((4, 2)), np.array(["s1", "s2", "s3", "s4"]))
    joined = join_labels(bags, {"s1": 1, "s2": 0, "s3.svs": 1, "s9.svs": 0})
    assert (joined.unlabelled, joined.unmatched) == (["s4"], ["s9.svs"])
    assert str(joined).startswith("3 of 4 bags labelled\n1 id with a label and no bag")
    assert join_labels(bags[:3], {"s1": 1, "s2": 0, "s3.svs": 1}).y.dtype.kind == "i"


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"row-1": "x"}, "rows have ids such as 'a', and the table such as 'row-1'"),
        (pd.DataFrame({"id": [], "label": []}), "empty"),
        (pd.DataFrame({"id": ["a"], "": [0]}), "only ids"),
        (["x", "y"], "has no ids"),
    ],
)
def test_a_useless_table_is_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        join_labels(["a", "b"], labels)


def test_the_result_trains_a_model(cluster):
    truth = np.arange(200) % 2
    X = 20 * truth[:, None] + np.random.default_rng(0).normal(size=(200, 2))
    ids = da.arange(1000, 1200, chunks=70).persist()
    table = pd.DataFrame({"id": [1000, 1151, 1002], "label": [5, 9, np.nan]})
    y = join_labels(ids, table).y.compute()
    model = MixtureClassifier(random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), np.array([5, 9])[truth], strict=True)
