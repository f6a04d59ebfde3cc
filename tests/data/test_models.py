import json
import re
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import sklearn
import skops.io
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import daskweak
from daskweak import load, save
from daskweak._data.records import stored
from daskweak.cluster import KMeans
from daskweak.linear_model import LinearClassifier
from daskweak.semi_supervised import SelfTrainingClassifier

X = np.random.default_rng(0).normal(size=(30, 2))


@stored("test-point")
@dataclass
class Point:
    position: tuple
    norm: float = field(init=False)

    def __post_init__(self):
        self.norm = sum(self.position)


@pytest.fixture
def model():
    return KMeans(2, random_state=0).fit(X)


@pytest.fixture
def round_trip(model, tmp_path):
    def carry(value):
        model._state = value
        save(model, tmp_path / "model")
        return load(tmp_path / "model")._state

    return carry


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, 0.1, float("nan"), -float("inf"), "ü\x00"],
        (np.float32(0.1), np.float64("nan"), np.int8(3), np.True_, np.str_("a"), np.dtype("f4")),
        {1: 2.0, "type": "array", None: (), (1, 2): [], np.int64(7): {}},
        np.arange(6, dtype=np.float16).reshape(2, 3).T,
        np.array(3),
        np.array(["007", "NA"]),
        np.array(["2020-01-01"], "M8[D]"),
        np.array([["a", 1, None], [True, 2.5, np.int64(1)]], object),
        np.array(["a", "bc"], np.dtypes.StringDType()),
        [slice(2, None), range(1, 9, 2)],
        Point((1, 2.5)),
        KMeans(3, init=np.eye(3)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_with_their_types(round_trip, value):
    assert repr(round_trip(value)) == repr(value)


def test_a_sparse_array_comes_back(round_trip):
    matrix = sparse.csr_array(np.triu(X[:2]).astype(np.float32))
    found = round_trip(matrix)
    assert (type(found), found.dtype) == (sparse.csr_array, np.float32)
    assert_array_equal(found.toarray(), matrix.toarray())


def test_a_random_state_goes_on_where_it_was(round_trip):
    state = np.random.RandomState(3)
    state.normal()
    assert round_trip(state).normal(size=3).tolist() == state.normal(size=3).tolist()


def test_private_lazy_state_is_kept_and_lazy_results_are_not(tmp_path):
    lazy = da.from_array(X, chunks=(7, 1))
    model = KMeans(2).fit(lazy)
    model._state = {"rows": lazy}
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert not hasattr(loaded, "labels_")
    assert_array_equal(loaded._state["rows"], X)
    assert_array_equal(loaded.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (FunctionTransformer(json.dumps), "json.dumps"),
        (type("Tuned", (Ridge,), {"__module__": __name__})(), "Tuned"),
        (BaggingClassifier(LinearClassifier()), "LinearClassifier"),
        (len, "builtin_function"),
        (np.array([{1}], object), "builtins.set"),
        (np.ma.array([1]), "MaskedArray"),
        (type("Mine", (KMeans,), {})(), "Mine"),
    ],
)
def test_anything_else_is_refused_by_name(round_trip, tmp_path, value, name):
    with pytest.raises(ValueError, match=rf"Cannot save model\._state\['x'\].*{name}"):
        round_trip({"x": value})
    assert not list(tmp_path.iterdir())


def self_trained(learner):
    return SelfTrainingClassifier(learner, max_iter=0).fit(X, np.where(X[:, 0] > 0, "a", "b"))


@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(),
        SGDClassifier(),
        SVC(),
        DecisionTreeClassifier(),
        RandomForestClassifier(2),
        ExtraTreesClassifier(2),
        HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2),
        KNeighborsClassifier(),
        GaussianNB(),
        CalibratedClassifierCV(LinearSVC(), cv=2),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(MinMaxScaler(), LinearClassifier(C=3)),
        LinearClassifier("squared_hinge"),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_learners_come_back_fitted_and_unfitted(learner, tmp_path):
    model = self_trained(learner)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    assert_array_equal(getattr(loaded, method)(X + 0.1), getattr(model, method)(X + 0.1))
    assert_array_equal(loaded.estimator_.predict(X), model.predict(X))
    text = (tmp_path / "model/model.json").read_text()
    is_foreign = not isinstance(learner, LinearClassifier)
    assert (f'"scikit-learn": "{sklearn.__version__}"' in text) == is_foreign


def test_a_learner_of_untrusted_parts_is_not_loaded(tmp_path):
    save(self_trained(GaussianNB()), tmp_path / "model")
    node = json.loads((tmp_path / "model/model.json").read_text())["model"]["params"]["estimator"]
    other = np.frombuffer(skops.io.dumps(FunctionTransformer(json.dumps)), np.uint8)
    path = tmp_path / "model/arrays.npz"
    np.savez(path, **dict(np.load(path)) | {node["bytes"]["name"]: other})
    with pytest.raises(ValueError, match=r"Cannot load the model.*json\.dumps"):
        load(tmp_path / "model")


def test_only_fitted_estimators_of_ours_are_saved(tmp_path):
    with pytest.raises(NotFittedError):
        save(KMeans(), tmp_path / "model")
    with pytest.raises(ValueError, match="Ridge"):
        save(Ridge().fit(X, X[:, 0]), tmp_path / "model")


@pytest.mark.parametrize("kind", ["estimator", "record", "import"])
def test_a_file_cannot_name_a_module(model, tmp_path, kind):
    save(model, tmp_path / "model")
    node = {"type": kind, "name": "this.s", "params": {}, "fitted": {}, "fields": {}}
    (tmp_path / "model/model.json").write_text(json.dumps({"model": node}))
    with pytest.raises(ValueError, match=r"Cannot load the model.*this\.s"):
        load(tmp_path / "model")
    assert "this" not in sys.modules


@pytest.mark.parametrize("damage", ["pickle", "truncate", "inflate", "remove"])
def test_damaged_arrays_are_refused(model, tmp_path, damage):
    save(model, tmp_path / "model")
    path = tmp_path / "model/arrays.npz"
    if damage == "pickle":
        np.savez(path, **{name: np.array([None]) for name in np.load(path)})
    elif damage == "inflate":
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
        with zipfile.ZipFile(path, "w") as archive, archive.open("array0.npy", "w") as member:
            np.lib.format.write_array_header_1_0(member, header)
    elif damage == "truncate":
        path.write_bytes(path.read_bytes()[:-40])
    else:
        path.unlink()
    with pytest.raises(ValueError, match="Cannot load the model"):
        load(tmp_path / "model")


def test_a_folder_that_is_not_a_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="is not a daskweak model store"):
        load(tmp_path)
    with pytest.raises(FileNotFoundError, match="nothing does not exist"):
        load(tmp_path / "nothing")


def test_no_two_records_share_a_name():
    """The later one would take the name, and the earlier could no longer be saved."""
    sources = Path(daskweak.__file__).parent.rglob("*.py")
    names = [n for file in sources for n in re.findall(r'@stored\("(.+)"', file.read_text("utf-8"))]
    assert "scaling" in names
    assert sorted(names) == sorted(set(names))
