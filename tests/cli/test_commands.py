import socket
import subprocess
import sys
from collections import Counter

import dask
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics import adjusted_rand_score

import daskweak
from daskweak._cli import sheets
from daskweak._cli.methods import takes_label_matrix
from daskweak._cli.parameters import parse_params
from daskweak._data.bags import Bags
from daskweak._data.formats import spooling
from daskweak._models import estimators
from daskweak.cluster import KMeans
from tests.cli.running import predictions, run, summary

KMEANS = "fit kmeans table.csv -o out --id id --label kind --drop bag -p n_clusters=2"


pytestmark = pytest.mark.usefixtures("table")


def test_a_fit_on_an_array_predicts_a_table_less_its_dropped_columns(table):
    np.save("rows.npy", table[["x", "y"]].to_numpy())
    run("fit kmeans rows.npy -o out -p n_clusters=2")
    assert "--drop" in run("predict out table.csv -o new --id id", code=2)
    run("predict out table.csv -o new --id id --drop bag --drop kind")
    assert adjusted_rand_score(table["kind"], predictions("new")["label"]) == 1


PREDICTORS = [name for name, cls in estimators().items() if hasattr(cls, "predict")]


@pytest.mark.parametrize("method", [name for name in estimators() if name not in PREDICTORS])
def test_a_transformer_writes_its_vectors(table, method):
    run(f"fit {method} table.csv -o out --bag bag --features x --features y")
    run("predict out table.csv -o new")
    bags = Bags.from_frame(table, bag="bag", features=["x", "y"])
    for folder in "out", "new":
        vectors = daskweak.read(f"{folder}/result.zarr/embedding")
        assert_allclose(vectors, daskweak.load("out/model").transform(bags))
        assert predictions(folder)["bag"].tolist() == bags.ids.tolist()


@pytest.mark.parametrize("method", PREDICTORS)
def test_every_method_fits_and_predicts(table, method):
    model = estimators()[method]()
    key = "bag" if getattr(model, "takes_bags", False) else "id"
    options = f"--{key} {key} --label kind --features x --features y"
    settings = {"n_clusters": 2, "n_components": 2, "random_state": 0}
    options += "".join(f" -p {k}={v}" for k, v in settings.items() if k in model.get_params())
    assert method in run(f"fit {method} table.csv -o out {options}")
    table.iloc[::-1, ::-1].drop(columns="kind").to_parquet("new.parquet", index=False)
    run("predict out new.parquet -o new")

    truth = table.groupby(key, sort=False)["kind"].first()
    fitted, new = predictions("out").set_index(key), predictions("new").set_index(key)
    assert fitted.index.tolist() == new.index.tolist()[::-1] == truth.index.tolist()
    assert fitted["label"].tolist() == new["label"].tolist()[::-1]
    assert adjusted_rand_score(truth, fitted["label"]) == 1
    if is_classifier(model):
        assert fitted["label"].tolist() == truth.tolist()
    if is_classifier(model) and method != "TaxonomicClassifier":  # a tree's cut has no scores
        assert (fitted["confidence"].astype(float) > 0).all()
    stored = zarr.open_group("out/result.zarr", mode="r")["labels"][:]
    assert list(map(str, stored)) == fitted["label"].tolist()
    assert summary("out")["sizes"] == fitted["label"].value_counts().to_dict()


@pytest.mark.parametrize("method", estimators())
def test_every_method_is_described(method):
    assert method in run("methods")
    text = run(f"methods {method.lower()}")
    assert "Parameters" in text
    assert "Attributes" not in text


def test_distances_are_to_the_saved_centres(table):
    run(KMEANS)
    found = predictions("out")
    centres = daskweak.load("out/model").cluster_centers_[found["label"].astype(int)]
    expected = np.linalg.norm(table[["x", "y"]] - centres, axis=1)
    assert_allclose(found["distance"].astype(float), expected)
    assert_allclose(daskweak.read("out/result.zarr/distance"), expected)
    columns = {"id": "id", "label": "kind", "features": ["x", "y"], "unused": ["bag"]}
    assert summary("out")["columns"] == columns


@pytest.mark.parametrize("marker", ["", "-1"])
def test_a_few_labels_reach_every_row(table, marker):
    truth = (table["kind"] == "far").astype(int).astype(str)
    table.assign(kind=truth.where(~truth.duplicated(), marker)).to_csv("few.csv", index=False)
    run("fit label-propagation few.csv -o out --label kind --drop id --drop bag")
    assert predictions("out")["label"].tolist() == truth.tolist()
    assert predictions("out")["row"].tolist() == list(map(str, range(120)))
    result = zarr.open_group("out/result.zarr", mode="r")
    assert result["classes"][:].tolist() == [0, 1]
    assert_allclose(result["scores"][:].sum(axis=1), 1, rtol=1e-6)


def test_wrong_labels_are_pointed_out(table):
    wrong = table.index % 10 == 3
    other = table["kind"].map({"far": "NA", "NA": "far"})
    table.assign(kind=table["kind"].mask(wrong, other)).to_csv("noisy.csv", index=False)
    printed = run("fit noisy-label-classifier noisy.csv -o out --id id --label kind --drop bag")
    scores = predictions("out")["noise_score"].astype(float)
    assert_array_equal(scores > 0.5, wrong)
    assert_allclose(daskweak.read("out/result.zarr/noise_scores"), scores)
    assert predictions("out")["label"].tolist() == table["kind"].tolist()
    assert summary("out")["n_probably_mislabelled"] == 12
    assert np.shape(summary("out")["transition_matrix"]) == (2, 2)
    assert "Probably mislabelled: 12 rows" in printed
    run("predict out table.csv -o new")
    assert "noise_score" not in predictions("new")


@pytest.mark.filterwarnings("default::UserWarning")
def test_rows_that_no_label_reaches_are_marked_and_counted(table):
    is_far = table["kind"] == "far"
    sides = (table["x"] > 0).map({True: "right", False: "left"})
    table.assign(kind=sides.mask(is_far)).to_csv("few.csv", index=False)
    options = "--id id --label kind --drop bag -p kernel=knn"
    printed = run(f"fit label-propagation few.csv -o out {options}")
    assert_array_equal(predictions("out")["unreached"] == "True", is_far)
    assert_array_equal(zarr.open_array("out/result.zarr/unreached")[:], is_far)
    assert summary("out")["n_unreached"] == 60
    assert "Reached by no label: 60 rows" in printed


def test_a_store_of_bags_brings_its_ids_and_labels(table):
    Bags.from_frame(table.drop(columns="id"), bag="bag", label="kind").to_zarr("bags.zarr")
    run("fit mi-svm bags.zarr -o out")
    assert predictions("out")[["bag", "label"]].values.tolist() == (
        table[["bag", "kind"]].values[::4].tolist()
    )
    assert daskweak.read("out/result.zarr/instance_scores").shape == (120,)
    assert "holds bags, but KMeans takes rows" in run("fit kmeans bags.zarr -o rows", code=2)


def test_an_array_may_hold_its_labels_in_a_column(table, tmp_path):
    y = (table["kind"] == "far").to_numpy(float)
    np.save("labelled.npy", np.c_[y, table[["x", "y"]]])
    zarr.create_array("bare.zarr", data=table[["x", "y"]].to_numpy())
    run("fit linear-classifier labelled.npy -o out --label 0")
    run("predict out labelled.npy -o same")
    run("predict out bare.zarr -o bare")
    for folder in "out", "same", "bare":
        assert_array_equal(daskweak.read(f"{folder}/result.zarr/labels"), y)
    assert not (tmp_path / "out/predictions.csv").exists()


def test_predict_takes_a_model_saved_from_python(table):
    model = KMeans(2).fit(table[["y", "x"]])
    daskweak.save(model, "model")
    assert "Warning" not in run("predict model table.csv -o out --id id")
    assert_array_equal(predictions("out")["label"].astype(int), model.labels_)


def test_predict_names_a_column_that_is_missing(table):
    run(KMEANS)
    table.rename(columns={"y": "z"}).to_csv("new.csv", index=False)
    assert "lacks the column 'y'" in run("predict out new.csv -o new", code=2)
    assert "inside the output" in run("predict out table.csv -o out --overwrite", code=2)


def test_the_same_job_is_done_and_another_needs_overwrite(table, tmp_path):
    run(KMEANS)
    first = (tmp_path / "out/daskweak.json").read_text()
    assert "already done" in run(KMEANS.replace("kmeans", "K-Means"))
    assert "--overwrite" in run(f"{KMEANS} -p n_clusters=3", code=2)
    run(f"{KMEANS} -p n_clusters=999 --overwrite", code=2)
    table[:100].to_csv("table.csv", index=False)
    assert "--overwrite" in run(KMEANS, code=2)
    assert (tmp_path / "out/daskweak.json").read_text() == first
    run(f"{KMEANS} --overwrite")
    assert len(predictions("out")) == 100
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == [
        *("daskweak.json", "model", "predictions.csv", "profile", "report.html", "result.zarr"),
        *("segments.csv", "summary.json"),
    ]


def test_overwriting_never_deletes_the_input(table):
    run(KMEANS)
    message = run("fit kmeans out/predictions.csv -o out --overwrite", code=2)
    assert "input is inside the output" in message


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit kmaens table.csv", "Did you mean 'KMeans'?"),
        ("fit kmeans table.csv -p n_cluster=2", "Did you mean 'n_clusters'?"),
        ("fit kmeans table.csv -p n_clusters", "NAME=VALUE"),
        ("fit kmeans table.csv -p init=[1,", "not valid YAML"),
        ("fit kmeans table.csv --features x -p n_clusters=many", "'many'"),
        ("fit kmeans table.csv --label Kind", "Did you mean 'kind'?"),
        ("fit kmeans table.csv", "column 'kind' holds"),
        ("fit kmeans nothing.csv", "nothing.csv does not exist"),
        ("fit kmeans table.csv --bag bag", "takes rows, not bags"),
        ("fit kmeans table.csv --group bag", "Add --cv"),
        ("fit label-propagation table.csv --features x", "--label"),
        ("fit misvm table.csv --label kind --drop id", "--bag"),
        ("predict . table.csv", "not a daskweak fit store"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(tmp_path, command, message):
    [line] = run(f"{command} -o out", code=2).splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_parameter_values_are_yaml_with_pythons_numbers():
    found = parse_params(["tol=1e-4", "a=None", "b=[1e3, x]", "c={0: 2}", "max-iter=5", "d=a=b"])
    assert found == {
        "tol": 1e-4,
        "a": None,
        "b": [1e3, "x"],
        "c": {0: 2},
        "max_iter": 5,
        "d": "a=b",
    }


def test_users_text_stays_text_in_csv(table):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-1\n=2"]
    plain = ["-1", "+1.5e3", "-", "007", "NA", 'a,"b"\nc', "a\r=1", "é"]
    ids = formulas + plain
    table[: len(ids)].assign(**{"=id": ids}).to_parquet("odd.parquet")
    run("fit kmeans odd.parquet -o out --id =id --features x -p n_clusters=2")
    assert predictions("out")["'=id"].tolist() == [f"'{text}" for text in formulas] + plain


def test_many_predictions_go_to_parquet(table, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_FILE_ROWS", 119)
    assert "predictions.parquet" in run(KMEANS)
    found = pd.read_parquet("out/predictions.parquet")
    assert found["id"].tolist() == table["id"].tolist()
    assert adjusted_rand_score(found["label"], table["kind"]) == 1


def test_the_results_the_comparison_and_the_report_take_a_pass_each(monkeypatch):
    run(KMEANS)
    reads, read = Counter(), spooling._read_chunk

    def counted(file, shape):
        reads[file] += 1
        return read(file, shape)

    monkeypatch.setattr(spooling, "_read_chunk", counted)
    run("predict out table.csv -o new")
    assert len(reads) > 2
    assert set(reads.values()) == {3}


def test_a_scheduler_does_the_work(cluster, table, monkeypatch):
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", cluster.scheduler.address)
    before = cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    subprocess.run([sys.executable, "-m", "daskweak", *KMEANS.split()], check=True)
    assert cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    assert adjusted_rand_score(predictions("out")["label"], table["kind"]) == 1


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "daskweak", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--overwrite" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"dask", "numpy", "sklearn"}


def test_an_unreachable_scheduler_is_not_bad_input(tmp_path):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert address in run(f"{KMEANS} --scheduler {address}", code=1)
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.parametrize(
    "method", [name for name, cls in estimators().items() if takes_label_matrix(cls())]
)
def test_several_label_columns_make_a_matrix(table, method):
    key = "bag" if getattr(estimators()[method], "takes_bags", False) else "id"
    table = table.assign(sea=table["kind"] == "far", sky=(table["kind"] != "far") * 1, sun=0)
    table.to_csv("table.csv", index=False)
    table[[key, "y", "x"]].to_parquet("new.parquet")
    options = f"--{key} {key} --features x --features y --label sea --label sky --label sun"
    assert "50.0%" in run(f"fit {method} table.csv -o out {options}")
    run("predict out new.parquet -o new")
    truth = table.groupby(key)[["sea", "sky", "sun"]].first().astype(int)
    for folder in "out", "new":
        found = predictions(folder).set_index(key)
        assert found.columns.tolist() == ["sea", "sky", "sun", "confidence"]
        assert_array_equal(found[truth.columns].astype(int), truth)
        assert_array_equal(zarr.open_array(f"{folder}/result.zarr/labels")[:], truth)
        assert summary(folder)["sizes"] == truth.sum().to_dict()


def test_label_columns_of_an_array_are_numbered(table):
    far = table["kind"] == "far"
    np.save("rows.npy", np.column_stack([table[["x", "y"]], far, ~far, np.arange(120)]))
    run("fit binary-relevance rows.npy -o out --label 2 --label 3 --id 4")
    assert_array_equal(predictions("out")["label_2"] == "1", far)
    assert zarr.open_array("out/result.zarr/classes")[:].tolist() == [2, 3]


def test_several_label_columns_need_a_method_and_values_for_them():
    options = "table.csv -o out --features x --label kind --label y"
    assert "takes one --label" in run(f"fit linear {options}", code=2)
    assert "The label column" in run(f"fit ml-knn {options}", code=2)
