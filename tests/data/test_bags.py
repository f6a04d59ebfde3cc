import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GroupKFold, cross_val_score

from daskweak._data import shuffling
from daskweak._data.bags import Bags

SIZES = [3, 1, 25, 2, 7, 4]
IDS = ["007", "b", "c/d", "NA", "e", "f"]
LABELS = ["yes", "no", "yes", "no", "no", "yes"]
GROUPS = [1, 1, 2, 2, 3, 3]


@pytest.fixture(autouse=True)
def blocks_smaller_than_a_bag():
    with dask.config.set({"daskweak.read-block-size": 10 * 2 * 8}):
        yield


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    return [rng.normal(size=(size, 2)) for size in SIZES]


@pytest.fixture
def bags(arrays):
    return Bags.from_arrays(arrays, labels=LABELS, groups=GROUPS, ids=IDS)


@pytest.fixture
def frame(arrays):
    columns = {"slide": IDS, "tumour": LABELS, "patient": GROUPS}
    frame = pd.DataFrame({name: np.repeat(values, SIZES) for name, values in columns.items()})
    frame[["x", "y"]] = np.concatenate(arrays)
    return frame


def assert_holds(bags, arrays):
    assert bags.sizes.tolist() == [len(array) for array in arrays]
    assert_array_equal(bags.instances, np.concatenate(arrays))
    blocks = dask.compute(*bags.instances.to_delayed().ravel())
    assert tuple(map(len, blocks)) == bags.instances.chunks[0]


def test_bags_describe_themselves(bags, arrays):
    assert_holds(bags, arrays)
    assert bags.shape == (len(bags),) == (6,)
    assert bags.offsets.dtype == np.int64
    assert bags.instances.numblocks == (5, 1)
    assert repr(bags) == (
        "<Bags: 6 bags, 42 instances (1 to 25 a bag), 2 float64 features, "
        "2 classes ('yes': 3, 'no': 3), 3 groups>"
    )


def test_an_integer_gives_one_bag(bags, arrays):
    assert_array_equal(bags[2], arrays[2])
    assert_array_equal(bags[np.int64(-1)], arrays[-1])
    with pytest.raises(IndexError, match="position 6"):
        bags[6]


@pytest.mark.parametrize(
    "key",
    [
        slice(1, 4),
        slice(None, None, -1),
        [4, 2, 0, 2],
        [1, 0],
        np.array(GROUPS) != 2,
        ([5, 2], ...),
    ],
)
def test_a_selection_is_lazy_bags(bags, arrays, key):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        chosen = bags[key]
    positions = np.arange(6)[key]
    assert_holds(chosen, [arrays[i] for i in positions])
    assert chosen.ids.tolist() == [IDS[i] for i in positions]
    assert chosen.labels.tolist() == [LABELS[i] for i in positions]
    assert chosen.groups.tolist() == [GROUPS[i] for i in positions]


def test_an_empty_selection_keeps_the_width(bags):
    assert len(bags[[]]) == 0
    assert bags[:0].instances.compute().shape == (0, 2)


def test_selection_copes_with_empty_and_column_chunks(arrays):
    X = da.from_array(np.concatenate(arrays), chunks=((0, 5, 0, 37, 0), 1))
    bags = Bags.from_instances(X, np.repeat(IDS, SIZES))
    assert_holds(bags[[5, 2, 0]], [arrays[5], arrays[2], arrays[0]])


def test_cross_validation_takes_bags(bags):
    class ReadsTheLabels(ClassifierMixin, BaseEstimator):
        def fit(self, bags, y):
            self.classes_ = np.unique(y)
            return self

        def predict(self, bags):
            return bags.labels

    scores = cross_val_score(
        ReadsTheLabels(), bags, bags.labels, groups=bags.groups, cv=GroupKFold(3)
    )
    assert scores.tolist() == [1, 1, 1]


def test_bags_of_dask_arrays_stay_lazy(arrays):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        bags = Bags.from_arrays([da.from_array(array, chunks=(4, 1)) for array in arrays])
    assert_holds(bags, arrays)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_are_grouped_in_order_of_first_appearance(frame, lazy, shuffled):
    frame = frame.sample(frac=1, random_state=0, ignore_index=True) if shuffled else frame
    expected = dict(list(frame.groupby("slide", sort=False)))
    X, ids = frame[["x", "y"]].to_numpy(), frame["slide"].to_numpy()
    if lazy:
        X, ids = da.from_array(X, chunks=8), da.from_array(ids, chunks=13)
        frame = dd.from_pandas(frame, npartitions=11)
    from_frame = Bags.from_frame(frame, bag="slide", label="tumour", group="patient")
    for bags in from_frame, Bags.from_instances(X, ids):
        assert bags.ids.tolist() == list(expected)
        assert_holds(bags, [rows[["x", "y"]].to_numpy() for rows in expected.values()])
    assert from_frame.labels.tolist() == [rows["tumour"].iloc[0] for rows in expected.values()]
    assert from_frame.groups.tolist() == [rows["patient"].iloc[0] for rows in expected.values()]


def test_errors_name_the_bag(arrays, frame):
    with pytest.raises(ValueError, match="Bag 'b' has no instances"):
        Bags.from_arrays([arrays[0], np.empty((0, 2))], ids=["a", "b"])
    with pytest.raises(ValueError, match="Bag 1 has 3 features, but bag 0 has 2"):
        Bags.from_arrays([arrays[0], np.ones((2, 3))])
    with pytest.raises(ValueError, match=r"Bag 1 has shape \(2,\)"):
        Bags.from_arrays([arrays[0], np.ones(2)])
    with pytest.raises(ValueError, match=r"labels has shape \(2,\), but there are 6 bags"):
        Bags.from_arrays(arrays, labels=[0, 1])
    with pytest.raises(ValueError, match=r"no column 'slid'\. Did you mean 'slide'"):
        Bags.from_frame(frame, bag="slid")
    with pytest.raises(ValueError, match="Column 'tumour' has dtype"):
        Bags.from_frame(frame, bag="slide")
    frame.loc[1, "tumour"] = "no"
    with pytest.raises(ValueError, match="Bag '007' has more than one label: 'yes' and 'no'"):
        Bags.from_frame(frame, bag="slide", label="tumour")
    frame.loc[5, "slide"] = None
    with pytest.raises(ValueError, match=r"Row 5 .* has no bag id"):
        Bags.from_frame(frame, bag="slide", label="tumour")


@pytest.mark.parametrize("layout", ["packed", "nested"])
@pytest.mark.parametrize(
    "labels",
    [LABELS, [0, 0, 0, 0, 0, 0], [1, None, 0, 1, None, 0], np.eye(6, 3, dtype=bool).tolist()],
)
def test_zarr_round_trip(arrays, tmp_path, layout, labels):
    Bags.from_arrays(arrays, labels, GROUPS, IDS).to_zarr(tmp_path / "b.zarr", layout=layout)
    bags = Bags.from_zarr(tmp_path / "b.zarr")
    assert_holds(bags, arrays)
    assert (bags.ids.tolist(), bags.labels.tolist(), bags.groups.tolist()) == (IDS, labels, GROUPS)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_hand_built_group_per_bag_opens(arrays, tmp_path, zarr_format):
    root = zarr.open_group(tmp_path / "b.zarr", zarr_format=zarr_format)
    root.create_array("slide10", data=arrays[2]).attrs["label"] = 1
    root.create_group("slide2", attributes={"label": 0}).create_array("tiles", data=arrays[0])
    bags = Bags.from_zarr(tmp_path / "b.zarr")
    assert_holds(bags, [arrays[0], arrays[2]])
    assert (bags.ids.tolist(), bags.labels.tolist()) == (["slide2", "slide10"], [0, 1])

    root["slide2"].create_array("coords", data=np.zeros((3, 2)))
    with pytest.raises(ValueError, match=r"bag 'slide2'.*'coords', 'tiles'.*key="):
        Bags.from_zarr(tmp_path / "b.zarr")
    assert_holds(Bags.from_zarr(tmp_path / "b.zarr", key="tiles"), [arrays[0], arrays[2]])


def test_a_hand_built_packed_group_opens(arrays, tmp_path):
    root = zarr.open_group(tmp_path / "b.zarr")
    root.create_array("instances", data=np.concatenate(arrays), chunks=(4, 1))
    root.create_array("offsets", data=np.cumsum([0, *SIZES], dtype=np.uint32))
    bags = Bags.from_zarr(tmp_path / "b.zarr")
    assert_holds(bags, arrays)
    assert bags.labels is None


@pytest.mark.parametrize("ids", [["b", "a", "b"], [1, 0, 1]])
def test_labels_indexed_by_bag_go_to_their_own_bags(ids):
    X, frame = np.ones((3, 2)), pd.DataFrame({"bag": ids, "y": ["ill", "well", "ill"]})
    by_id = frame.groupby("bag")["y"].first()
    bags = Bags.from_instances(X, ids, labels=by_id, groups=by_id)
    assert bags.labels.tolist() == bags.groups.tolist() == ["ill", "well"]
    assert Bags.from_instances(X, ids, pd.Series(["p", "q"])).labels.tolist() == ["p", "q"]


def test_labels_indexed_by_bag_must_have_every_bag(arrays):
    by_id = pd.Series(LABELS, IDS)
    assert Bags.from_arrays(arrays, by_id[::-1], ids=IDS).labels.tolist() == LABELS
    with pytest.raises(ValueError, match="lacks bag 'e'"):
        Bags.from_arrays(arrays, by_id.rename({"e": "E"}), ids=IDS)


def test_a_gap_among_text_labels_stays_a_gap(arrays):
    assert pd.isna(Bags.from_arrays(arrays[:2], ["ill", np.nan]).labels).tolist() == [False, True]


def test_iterating_reads_each_block_once(arrays):
    reads = []
    X = da.from_array(np.concatenate(arrays), chunks=((0, 4, 10, 0, 10, 18), 2))
    X = X.map_blocks(lambda block: reads.append(len(block)) or block, meta=arrays[0])
    for found, expected in zip(Bags(X, np.cumsum([0, *SIZES])), arrays, strict=True):
        assert_array_equal(found, expected)
    assert sum(reads) == sum(SIZES)


def test_users_text_stays_text_in_the_displays(arrays):
    text = "<b>\x1b[2J&"
    extras = {text: [array[:, 0] for array in arrays]}
    for labels in [text] * 6, pd.DataFrame({text: [1] * 6, "sky": [0, 1] * 3}):
        bags = Bags.from_arrays(arrays, labels, [text] * 6, [text] * 6, extras)
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
            assert repr(bags).isprintable()
            page = bags._repr_html_()
        assert page.count("<b>") == 1
        assert page.count("<td>&lt;b&gt;\x1b[2J&amp;") == 15
    assert r"2 labels ('<b>\x1b[2J&': 6, 'sky': 3)" in repr(bags)
    assert "0 bags" in bags[:0]._repr_html_()
    assert "1 bags unlabelled" in repr(Bags.from_arrays(arrays[:3], [1, None, 0]))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("layout", ["packed", "nested"])
def test_extras_and_label_matrices_stay_with_their_rows(frame, tmp_path, lazy, layout):
    frame["tile"] = [None, *(f"tile {i}" for i in range(1, 42))]
    frame["ill"], frame["old"] = frame["tumour"] == "yes", frame["patient"] // 3
    frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    expected = [rows for _, rows in frame.groupby("slide", sort=False)][::-2]
    given = dd.from_pandas(frame, npartitions=5) if lazy else frame
    given = given.drop(columns=["tumour", "patient"])
    bags = Bags.from_frame(given, bag="slide", label=["ill", "old"], extras=["tile", "y"])
    bags.extras["pair"] = da.stack([bags.instances] * 2, axis=1)
    bags[::-1].to_zarr(tmp_path / "b.zarr", layout=layout)
    bags, rows = Bags.from_zarr(tmp_path / "b.zarr")[::2], pd.concat(expected)
    assert_holds(bags, [each[["x"]].to_numpy() for each in expected])
    assert_array_equal(bags.extras["y"], rows["y"])
    assert_array_equal(bags.extras["pair"], rows[["x", "x"]].to_numpy()[..., None])
    assert bags.extras["tile"].compute().tolist() == [
        None if pd.isna(tile) else tile for tile in rows["tile"]
    ]
    assert bags.label_names == ["ill", "old"]
    assert bags.labels.tolist() == [each[["ill", "old"]].iloc[0].tolist() for each in expected]


@pytest.mark.filterwarnings("ignore:Dask currently has limited support")
def test_extras_and_label_matrices_from_arrays(arrays):
    Y, X, ids = np.eye(6, 3), np.concatenate(arrays), np.repeat(IDS, SIZES)
    order = np.r_[0, 3, 4, 29, 31, 38, 1, 2, 5:29, 30, 32:38, 39:42]
    for bags in (
        Bags.from_arrays(arrays, sparse.csr_array(Y), extras={"at": [-each for each in arrays]}),
        Bags.from_instances(X[order], ids[order], Y, extras={"at": -X[order]}),
        Bags.from_instances(
            zarr.array(X[order], chunks=(5, 1)),
            dd.from_pandas(pd.Series(ids[order]), npartitions=3),
            pd.DataFrame(Y, IDS)[::-1],
            extras={"at": -da.from_array(X[order], 9)},
        ),
    ):
        assert_holds(bags, arrays)
        assert_array_equal(bags.extras["at"], -X)
        assert_array_equal(bags.labels, Y)


def test_bad_extras_and_label_matrices_are_named(arrays, frame, tmp_path):
    with pytest.raises(ValueError, match=r"extra 'at' of bag 'b' has shape \(3,\), not \(1,\)"):
        Bags.from_arrays(arrays, ids=IDS, extras={"at": [np.ones(3)] * 6})
    with pytest.raises(ValueError, match=r"extra 'at' has shape \(2,\), but there are 42"):
        Bags.from_instances(frame[["x"]], frame["slide"], extras={"at": [1, 2]})
    with pytest.raises(ValueError, match=r"extra '\.\./up' cannot be a folder"):
        Bags.from_arrays(arrays, extras={"../up": arrays}).to_zarr(tmp_path / "b.zarr")
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        Bags.from_arrays(arrays[:2], [["sea"], ["sea", "sky"]])
    with pytest.raises(ValueError, match="'patient' holds 2 for id 'c/d'"):
        Bags.from_frame(frame, bag="slide", label=["tumour", "patient"])
    frame.loc[1, "tumour"] = "no"
    with pytest.raises(ValueError, match="Bag '007' has more than one label 'tumour'"):
        Bags.from_frame(frame, bag="slide", label=["tumour", "patient"])


def test_the_arrays_beside_a_hand_built_bag_are_its_extras(arrays, tmp_path):
    root = zarr.open_group(tmp_path / "b.zarr")
    for i, array in enumerate(arrays[:2]):
        for name, values in {"instances": array, "at": -array[:, 0], "size": np.ones(9)}.items():
            root.create_array(f"slide{i}/{name}", data=values)
    bags = Bags.from_zarr(tmp_path / "b.zarr")
    assert list(bags.extras) == ["at"]
    assert_array_equal(bags.extras["at"], -bags.instances[:, 0])


@pytest.mark.parametrize("few_parcels", [4096, 0], ids=["one stage", "two stages"])
def test_rows_scattered_over_many_blocks_find_their_places(monkeypatch, few_parcels):
    monkeypatch.setattr(shuffling, "_FEW_PARCELS", few_parcels)
    rng = np.random.default_rng(0)
    ids, X = rng.integers(40, size=300) ** 2 // 30, rng.normal(size=(300, 2))
    expected = [X[ids == name] for name in pd.unique(ids)]
    with dask.config.set(scheduler="synchronous"):
        bags = Bags.from_instances(da.from_array(X, 11), ids)
        assert max(bags.instances.chunks[0]) == 10 < bags.sizes.max()
        assert_holds(bags, expected)
        index = rng.integers(len(bags), size=50)
        assert_holds(Bags.from_arrays(expected)[index], [expected[i] for i in index])


def test_the_graph_of_a_selection_grows_far_slower_than_the_pairs_of_blocks():
    n_bags, n_blocks = 20_000, 400
    X = da.zeros((50 * n_bags, 2), chunks=(50 * n_bags // n_blocks, 2))
    bags, order = Bags(X, 50 * np.arange(n_bags + 1)), np.random.default_rng(0).permutation(n_bags)
    with dask.config.set({"daskweak.read-block-size": X.nbytes // n_blocks}):
        assert len(bags[order].instances.dask) < n_blocks**2 / 8
        assert len(bags[::-1].instances.dask) < 8 * n_blocks
        assert len(bags[np.sort(order[::2])].instances.dask) == 2 * n_blocks
