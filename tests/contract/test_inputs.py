"""Every estimator takes every kind of input, and names what is wrong with bad input."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import get_tags


def unknown_chunks(X):
    lazy = da.from_array(X, (250, -1))
    return lazy[da.isfinite(lazy[:, 0])]


def frame(X):
    return pd.DataFrame(X, columns=list("abcd"))


KINDS = {
    "uneven and empty chunks": lambda X: da.from_array(X, ((0, 1, 400, 0, 199, 0), -1)),
    "column-wise chunks": lambda X: da.from_array(X, (170, 3)),
    "unknown chunks": unknown_chunks,
    "zarr": lambda X: zarr.array(X, chunks=(128, 4)),
    "pandas": frame,
    "dask frame": lambda X: dd.from_pandas(frame(X), npartitions=3),
    "column-major": np.asfortranarray,
}


@pytest.mark.usefixtures("several_blocks")
@pytest.mark.parametrize("kind", KINDS)
def test_any_container_gives_the_same_result(subject, X, y, kind):
    expected = subject.computed(subject.fit(X, y), X)
    given = KINDS[kind](X)
    found = subject.computed(subject.fit(given, y), given)
    for name, values in expected.items():
        if name == "embedding_":  # fixed only up to a rotation
            assert_allclose(found[name] @ found[name].T, values @ values.T, atol=1e-8)
        else:
            assert_allclose(found[name], values, rtol=1e-8, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("dtype", ["float16", "float32", ">f8", "int16", "uint8"])
@pytest.mark.parametrize("lazy", [False, True], ids=["numpy", "dask"])
def test_any_numeric_dtype(subject, X, y, truth, dtype, lazy):
    given = (10 * X + 100).astype(dtype)
    given = da.from_array(given, (200, -1)) if lazy else given
    predicted = subject.predict(subject.fit(given, y), given)
    assert adjusted_rand_score(subject.per_sample(truth), predicted) > 0.95


@pytest.mark.subjects(takes_bags=False)
@pytest.mark.parametrize("lazy", [False, True], ids=["scipy", "dask"])
def test_sparse_rows_work_or_are_refused_by_name(subject, X, y, truth, lazy):
    given = (
        da.from_array(X, (200, -1)).map_blocks(sparse.csr_array) if lazy else sparse.csr_matrix(X)
    )
    if not get_tags(subject.make()).input_tags.sparse:
        with pytest.raises(ValueError, match=f"{subject.cls.__name__} does not support sparse"):
            subject.fit(given, y)
        return
    model = subject.fit(given, y)
    assert adjusted_rand_score(truth, np.asarray(model.predict(given))) > 0.95
    assert_array_equal(model.predict(X), np.asarray(model.predict(given)))
    assert_array_equal(subject.fit(X, y).predict(given), subject.fit(X, y).predict(X))


@pytest.mark.subjects(takes_bags=False)
def test_results_are_lazy_and_aligned_only_for_dask_input(subject, X, y):
    lazy = da.from_array(X, ((100, 0, 500), 2))
    for name, values in subject.results(subject.fit(lazy, y), lazy).items():
        assert isinstance(values, da.Array), name
        assert values.chunks[0] == lazy.chunks[0], name
        assert values.compute().dtype == values.dtype, name
        assert [len(block.compute()) for block in values.to_delayed().ravel()] == [100, 0, 500]
    for name, values in subject.results(subject.fit(X, y), X).items():
        assert isinstance(values, np.ndarray), name


@pytest.mark.subjects(takes_bags=False)
def test_predict_reads_nothing_until_it_is_computed(subject, X, y):
    def fail(block):
        raise OSError("read")

    model = subject.fit(X, y)
    predicted = model.predict(da.from_array(X).map_blocks(fail, meta=X[:0]))
    with pytest.raises(OSError, match="read"):
        predicted.compute()


@pytest.mark.subjects(supervised=True, takes_bags=False)
def test_y_may_be_chunked_unlike_X(subject, X, y):
    lazy = da.from_array(X, (170, -1))
    expected = subject.fit(X, y).predict(X)
    for labels in (da.from_array(y, ((7, 0, 593),)), dd.from_pandas(pd.Series(y), npartitions=4)):
        for rows in (X, lazy):
            model = subject.fit(rows, labels)
            assert_array_equal(model.predict(X), expected)
            assert model.score(rows, labels) == pytest.approx(np.mean((expected == y)[y >= 0]))


@pytest.mark.subjects(supervised=True)
@pytest.mark.parametrize(
    "names", [["b", "NA", "007"], [10, -5, 7], [0.5, 1.5, -2.0]], ids=["text", "integers", "floats"]
)
def test_class_labels_are_any_values(subject, X, y, truth, names):
    labels = pd.Series([names[code] if code >= 0 else None for code in y], dtype=object).to_numpy()
    model = subject.fit(X, labels)
    assert model.classes_.tolist() == sorted(names)
    predicted = subject.predict(model, X)
    assert np.mean(predicted == subject.per_sample(np.array(names)[truth])) > 0.95


@pytest.mark.subjects(semi_supervised=True)
@pytest.mark.parametrize(
    ("values", "unlabelled", "classes"),
    [
        ([0, 1, -1], "auto", [0, 1]),
        ([-1, 1, 1], "auto", [-1, 1]),
        ([-1, 1, np.nan], "auto", [-1, 1]),
        (["a", "b", -1], "auto", ["a", "b"]),
        ([0, 1, -1], None, [-1, 0, 1]),
        ([-1, 1, 0], 0, [-1, 1]),
        (["a", "b", "?"], "?", ["a", "b"]),
    ],
)
def test_what_counts_as_unlabelled(subject, X, truth, values, unlabelled, classes):
    model = subject.make(unlabelled=unlabelled).fit(X, [values[code] for code in truth])
    assert model.classes_.tolist() == classes
    assert set(model.transduction_ if subject.supervised else model.labels_) == set(classes)


@pytest.mark.subjects(semi_supervised=True)
def test_no_labels_is_an_error(subject, X):
    with pytest.raises(ValueError, match="no labelled row"):
        subject.fit(X, np.full(len(X), -1))


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("lazy", [False, True], ids=["numpy", "dask"])
def test_a_bad_value_is_named(subject, X, y, value, word, lazy):
    bad = X.copy()
    bad[456, 2] = value
    bad = da.from_array(bad, (100, -1)) if lazy else bad
    with pytest.raises(ValueError, match=f"{word} at row 456, column 2"):
        subject.fit(bad, y)
    model = subject.fit(X, y)
    with pytest.raises(ValueError, match=word):
        subject.predict(model, bad)


def test_the_wrong_width_is_an_error(subject, X, y):
    with pytest.raises(ValueError, match=r"3 features, but .* 4 features"):
        subject.predict(subject.fit(X, y), da.from_array(X[:, :3]))


@pytest.mark.subjects(takes_bags=False)
def test_other_bad_input_is_named(subject, X, y):
    lazy = da.from_array(X, (100, -1))
    with pytest.raises(ValueError, match="no rows"):
        subject.fit(lazy[lazy[:, 0] > 1e9], y)
    with pytest.raises(ValueError, match="2-D"):
        subject.fit(lazy[:, 0], y)
    if subject.cls.__name__ != "BoxTaxonomy":  # which takes text
        with pytest.raises(ValueError, match="'town'"):
            subject.fit(frame(X).assign(town="Oslo"), y)
    with pytest.raises(ValueError, match="feature names"):
        subject.fit(frame(X), y).predict(dd.from_pandas(frame(X)[list("dcba")], npartitions=2))
    if subject.supervised or subject.semi_supervised:
        with pytest.raises(ValueError, match="one value for each row"):
            subject.fit(lazy, y[1:])
    else:
        with pytest.raises(ValueError, match="n_samples=2"):
            subject.fit(lazy[:2], y)
