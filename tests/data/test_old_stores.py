"""Stores that earlier releases wrote still open. tests/fixtures/write_stores.py describes them."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import daskweak
from daskweak._cli import main
from daskweak._data.stores import FORMAT
from daskweak.mil import Bags

FIXTURES = Path(__file__).parent.parent / "fixtures"
FORMATS = range(1, FORMAT + 1)


def archive(number):
    return FIXTURES / f"format-{number}" / "stores.zip"


def each_in(folder):
    return [
        (number, child.name)
        for number in FORMATS
        for child in zipfile.Path(archive(number), f"{folder}/").iterdir()
    ]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Each format's folder, by its number."""
    folders = {number: tmp_path_factory.mktemp("format") for number in FORMATS}
    for number, folder in folders.items():
        shutil.unpack_archive(archive(number), folder)
    return folders


def arrays(path):
    with np.load(path) as stored:
        return dict(stored)


def assert_same(found, expected):
    if expected.dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
    else:
        assert np.asarray(found).tolist() == expected.tolist()


@pytest.mark.parametrize("number", FORMATS)
@pytest.mark.parametrize(("layout", "n_bags"), [("packed", 24), ("nested", 3)])
def test_bags_open_whole(stores, number, layout, n_bags):
    inputs, rows = arrays(stores[number] / "inputs.npz"), slice(4 * n_bags)
    bags = Bags.from_zarr(stores[number] / f"{layout}.zarr")
    assert_array_equal(bags.instances, inputs["X"][rows])
    assert_array_equal(bags.extras["coords"], inputs["coords"][rows])
    assert_same(np.repeat(bags.ids, bags.sizes), inputs["bag"][rows])
    assert_same(np.repeat(bags.labels, bags.sizes), inputs["y"][rows])
    assert_same(bags.groups, inputs["groups"][:n_bags])
    assert bags.feature_names == ["a", "b", "c"]


@pytest.mark.parametrize(("number", "name"), each_in("models"))
def test_a_model_gives_the_answers_that_it_gave(stores, number, name):
    folder = stores[number]
    model, inputs = daskweak.load(folder / "models" / name), arrays(folder / "inputs.npz")
    new = inputs["new_graph" if name.endswith("precomputed") else "new"]
    new = Bags.from_instances(new, inputs["bag"]) if getattr(model, "takes_bags", False) else new
    answers = arrays(folder / "answers" / f"{name}.npz")
    assert answers.keys() & {"predict", "transform"}
    for method, expected in answers.items():
        assert_same(getattr(model, method)(new), expected)


def predict(fit, source, output):
    command = ["predict", str(fit), str(source), "-o", str(output)]
    return CliRunner().invoke(main, command, catch_exceptions=False)


def predictions(folder):
    return pd.read_csv(folder / "predictions.csv", dtype={0: str, 1: str}, keep_default_na=False)


@pytest.mark.parametrize(("number", "method"), each_in("fits"))
def test_a_result_opens_and_agrees_with_its_table(stores, number, method):
    fit = stores[number] / "fits" / method
    labels = np.asarray(daskweak.read(fit / "result.zarr" / "labels"))
    assert list(map(str, labels)) == predictions(fit)["label"].tolist()


@pytest.mark.parametrize(("number", "method"), each_in("fits"))
def test_the_command_line_predicts_from_an_old_fit(stores, number, method, tmp_path):
    folder = stores[number]
    result = predict(folder / "fits" / method, folder / "new.csv", tmp_path)
    assert result.exit_code == 0, result.output
    then = predictions(folder / "predictions" / method)
    pd.testing.assert_frame_equal(predictions(tmp_path)[then.columns], then)


def from_the_future(store, copy):
    shutil.copytree(store, copy)
    file = copy / ("zarr.json" if store.suffix == ".zarr" else "daskweak.json")
    document = json.loads(file.read_text())
    mark = document["attributes"]["daskweak"] if store.suffix == ".zarr" else document
    mark |= {"format": FORMAT + 1, "something new": True}
    file.write_text(json.dumps(document))
    return copy


@pytest.mark.parametrize(
    ("store", "opening"),
    [
        ("packed.zarr", Bags.from_zarr),
        ("nested.zarr", daskweak.read),
        ("models/KMeans", daskweak.load),
        ("fits/kmeans/result.zarr", lambda path: daskweak.read(path / "labels")),
    ],
)
def test_a_newer_format_is_refused_by_name(stores, store, opening, tmp_path):
    newer = from_the_future(stores[FORMAT] / store, tmp_path / "newer.zarr")
    with pytest.raises(ValueError, match=rf"newer\.zarr has format {FORMAT + 1}.*Upgrade"):
        opening(newer)


def test_the_command_line_refuses_a_newer_fit(stores, tmp_path):
    newer = from_the_future(stores[FORMAT] / "fits" / "kmeans", tmp_path / "newer")
    result = predict(newer, stores[FORMAT] / "new.csv", tmp_path / "out")
    assert result.exit_code == 2
    assert f"newer has format {FORMAT + 1}" in result.output
