import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import daskweak
from daskweak.cluster import BoxTaxonomy, KMeans
from daskweak.linear_model import LinearClassifier
from daskweak.mil import MISVM, Bags
from daskweak.semi_supervised import LabelSpreading
from daskweak.tables import Projection, TableEncoder, instance_frame, predict_frame

NAMES = np.array(["a", "b", "c"])


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    frame = pd.DataFrame(rng.normal(size=(600, 2)) + 12 * np.eye(3)[truth, :2], columns=["x", "y"])
    notes = [rng.bytes(200).hex() for _ in truth]
    return frame.assign(id=[f"{i:04}" for i in range(600)], truth=NAMES[truth], notes=notes)


def test_results_stay_with_their_rows_when_dask_fuses_partitions(frame, tmp_path):
    for i in range(12):
        frame[50 * i : 50 * (i + 1)].to_parquet(tmp_path / f"{i}.parquet", index=False)
    lazy = dd.read_parquet(tmp_path)
    assert lazy[["x"]].add(1).optimize().npartitions < lazy.npartitions
    model = LinearClassifier().fit(frame[["y", "x"]], frame["truth"])
    for rows in lazy[["id", "x", "y"]], lazy[lazy["id"] > "0120"], lazy.shuffle("id"):
        result = predict_frame(model, rows, keep=["id"])
        found = result.compute()
        assert found.dtypes.equals(result.dtypes)
        assert len(found) == len(rows)
        own = frame.set_index("id").loc[found["id"]]
        assert found["label"].tolist() == own["truth"].tolist()
        chances = model.predict_proba(own[["y", "x"]])
        assert_allclose(found["confidence"], chances.max(axis=1))
        assert_array_equal(found["runner_up"], NAMES[np.argsort(chances)[:, -2]])


def test_a_frame_in_memory_keeps_its_index(frame):
    frame.index = np.arange(600)[::-1] // 2
    model = KMeans(3, random_state=0).fit(frame[["x", "y"]])
    found = predict_frame(model, frame, keep="id")
    assert found.columns.tolist() == ["id", "label", "distance"]
    assert found.index.equals(frame.index)
    assert_array_equal(found["label"], model.labels_)


def test_vectors_are_features_and_text_goes_to_a_model_that_takes_it(frame):
    X = frame[["x", "y"]].to_numpy()
    vectors = pd.DataFrame({"id": frame["id"], "embedding": list(X)})
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(vectors, 3)
    model = KMeans(3, random_state=0).fit(X)
    assert_array_equal(predict_frame(model, lazy, keep="id").compute()["label"], model.labels_)

    mixed = frame[["x", "truth"]]
    for model in BoxTaxonomy(3), make_pipeline(TableEncoder(), Projection(), KMeans(3)):
        expected = model.fit_predict(mixed)
        for rows in frame, dd.from_pandas(frame, 4):
            assert_array_equal(predict_frame(model, rows)["label"], expected)


def test_the_rows_of_a_fit_say_where_their_labels_came_from(frame, tmp_path):
    codes = np.searchsorted(NAMES, frame["truth"])
    y = np.where(frame.index < 300, codes, -1)
    y[0] = (y[0] + 1) % 3
    frame[["id", "x", "y"]].to_parquet(tmp_path / "rows.parquet")
    table = daskweak.read(tmp_path / "rows.parquet", id="id")
    model = LabelSpreading(alpha=0.99).fit(table.X, y)
    found = predict_frame(model, table, y=y).compute()
    assert found["id"].tolist() == frame["id"].tolist()
    assert_array_equal(found["label"], codes)
    assert_array_equal(found["given"].fillna(-1), y)
    assert_array_equal(found["origin"], np.where(y == codes, "given", "inferred"))
    with pytest.raises(ValueError, match="fitted on 600 rows, and these are 9"):
        predict_frame(model, frame[:9], features=["x", "y"], fitted=True)


def test_columns_that_are_missing_or_taken_are_named(frame):
    model = KMeans(3).fit(frame[["x", "y"]])
    with pytest.raises(ValueError, match="Did you mean 'id'"):
        predict_frame(model, frame, keep=["ID"])
    with pytest.raises(ValueError, match="no column 'y'"):
        predict_frame(model, frame.drop(columns="y"))
    with pytest.raises(ValueError, match="a column 'label' too"):
        predict_frame(model, frame.assign(label=0), keep=["label"])


def test_instances_are_listed_with_their_bags_across_blocks():
    rng = np.random.default_rng(0)
    sizes = [1, 30, 2, 9, 8, 11]
    arrays = [rng.normal(size=(n, 2)) + 9 * (i % 2) for i, n in enumerate(sizes)]
    with dask.config.set({"daskweak.read-block-size": 8 * 2 * 8}):
        extras = {"score": [each[:, 0] for each in arrays]}
        bags = Bags.from_arrays(arrays, [0, 1] * 3, ids=list("uvwxyz"), extras=extras)
    model = MISVM(kernel="linear").fit(bags)
    found = instance_frame(model, bags).compute()
    assert found["bag"].tolist() == bags.ids.repeat(sizes).tolist()
    assert_array_equal(found["tile"], found.groupby("bag").cumcount())
    assert_array_equal(found["extra_score"], np.vstack(arrays)[:, 0])
    assert_allclose(found["score"], model.instance_scores(bags))
    assert predict_frame(model, bags)["label"].tolist() == [0, 1] * 3
