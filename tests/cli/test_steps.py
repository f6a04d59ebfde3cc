"""--encode, --scale and --pca, and what is said of a table's columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import daskweak
from daskweak.tables import predict_frame
from tests.cli.running import predictions, run, summary

pytestmark = pytest.mark.usefixtures("table")

SEGMENTS = "fit kmeans mixed.csv -o out --id id --encode -p n_clusters=auto"


@pytest.fixture
def mixed(table):
    rng, is_far = np.random.default_rng(1), table["kind"] == "far"
    frame = table[["id", "x", "y"]].assign(
        x=table["x"] + 10,
        y=table["y"].mask(table.index % 17 == 0),
        plan=np.where(is_far, "=pro", "007"),
        name=[f"customer {i}" for i in rng.permutation(120)],
    )
    frame.to_csv("mixed.csv", index=False)
    return frame


def test_a_table_is_segmented_in_its_own_terms(table, mixed):
    assert "--encode" in run(SEGMENTS.replace("--encode", ""), code=2)
    printed = run(SEGMENTS)
    found, facts = predictions("out"), summary("out")
    assert adjusted_rand_score(table["kind"], found["label"]) == 1
    assert facts["columns"] == {"id": "id", "features": ["x", "y", "plan"], "unused": ["name"]}
    assert any("'name'" in warning for warning in facts["warnings"])
    assert facts["k_curve"]["best"] == 2
    assert "< chosen" in printed

    segments = predictions("out", "segments").set_index(["cluster", "column"])
    far = found["label"][table["kind"] == "far"].iloc[0]
    assert segments.loc[(far, "plan"), "category"] == "'=pro"
    median = mixed["x"][table["kind"] == "far"].median()
    assert float(segments.loc[(far, "x"), "in_cluster"]) == pytest.approx(median)

    pipeline = daskweak.load("out/model")
    assert_array_equal(predict_frame(pipeline, mixed)["label"], found["label"].astype(int))


def test_next_months_file_is_matched_by_name_and_compared(mixed):
    run(SEGMENTS)
    mixed.drop(columns="name").iloc[::-1, ::-1].to_csv("same.csv", index=False)
    assert "shifted" not in run("predict out same.csv -o same")
    assert predictions("same")["label"].tolist() == predictions("out")["label"].tolist()[::-1]

    mixed.assign(x=mixed["x"] * 100, plan=mixed["plan"].mask(mixed.index < 3, "new")).to_csv(
        "cents.csv", index=False
    )
    assert "has shifted in 1 column" in run("predict out cents.csv -o cents")
    assert [line.partition(":")[0] for line in summary("cents")["shift"]] == ["x"]
    assert summary("cents")["unseen_categories"] == {"plan": 3}


def test_a_shift_is_noticed_without_an_encoder(table):
    run("fit kmeans table.csv -o out --features x --features y -p n_clusters=2")
    table.assign(y=table["y"] * 100)[["y", "x"]].to_csv("new.csv", index=False)
    run("predict out new.csv -o new")
    assert [line.partition(":")[0] for line in summary("new")["shift"]] == ["y"]


def test_scaling_and_components_are_saved_with_the_model(table):
    noise = np.random.default_rng(0).normal(size=120)
    wide = table[["id", "x", "y"]].assign(z=table["x"] / 50, noise=1e4 * noise)
    wide.to_csv("wide.csv", index=False)
    run("fit kmeans wide.csv -o out --id id -p n_clusters=2 --scale --pca 1")
    assert adjusted_rand_score(table["kind"], predictions("out")["label"]) == 1
    assert summary("out")["n_features"] == 1
    wide[:7].to_csv("few.csv", index=False)
    run("predict out few.csv -o new")
    pd.testing.assert_frame_equal(
        pd.read_csv("new/predictions.csv"), pd.read_csv("out/predictions.csv")[:7]
    )
    assert "at most 4" in run("fit kmeans wide.csv -o more --id id --pca 5", code=2)


def test_instances_of_bags_are_encoded(table):
    table.assign(side=np.where(table["x"] > 10, "east", "west")).to_csv("bags.csv", index=False)
    run("fit mi-svm bags.csv -o out --bag bag --label kind --drop id --encode")
    run("predict out bags.csv -o new")
    assert predictions("new")["label"].tolist() == table["kind"][::4].tolist()


@pytest.mark.parametrize(
    ("method", "criterion"),
    [
        ("gaussian-mixture -p n_components", "BIC"),
        ("spectral-clustering -p n_clusters", "eigenvalue"),
    ],
)
def test_each_way_of_choosing_k_has_its_curve(method, criterion):
    run(f"fit {method}=auto table.csv -o out --features x --features y")
    curve = summary("out")["k_curve"]
    assert (curve["criterion"], curve["best"]) == (criterion, 2)
    one, two, three = curve["scores"][:3]
    assert two < min(one, three) if criterion == "BIC" else two < three / 100


def test_views_and_learners_are_named(table):
    learner = "-p estimator=DecisionTreeClassifier -p estimator__max_depth=2"
    options = f"--id id --label kind --drop bag -p 'views=[[y], [x]]' {learner}"
    run(f"fit co-training table.csv -o out {options}")
    model = daskweak.load("out/model")
    assert (model.views, model.estimator.max_depth) == ([[1], [0]], 2)
    assert predictions("out")["label"].tolist() == table["kind"].tolist()
