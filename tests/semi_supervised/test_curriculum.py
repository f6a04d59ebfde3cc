"""The default criterion of self-, co- and tri-training."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import daskweak
from daskweak._algorithms.pseudo_labels import labelling
from daskweak._base import learners
from daskweak._cli import main
from daskweak.linear_model import LinearClassifier
from daskweak.semi_supervised import (
    CoTrainingClassifier,
    SelfTrainingClassifier,
    TriTrainingClassifier,
)

METHODS = [SelfTrainingClassifier, CoTrainingClassifier, TriTrainingClassifier]
EXACT = LinearClassifier(tol=1e-14)


def few_labels(truth, each, seed=0):
    rng, y = np.random.default_rng(seed), np.full(len(truth), -1)
    for code in np.unique(truth):
        y[rng.choice(np.flatnonzero(truth == code), each, replace=False)] = code
    return y


def gain(model, X, truth, y):
    """In accuracy on the unlabelled rows, over the default learner on the labels alone."""
    alone = LinearClassifier().fit(X[y >= 0], y[y >= 0])
    right = 1.0 * (model.fit(X, y).transduction_ == truth) - (alone.predict(X) == truth)
    return right[y < 0].mean()


TRUTH = np.arange(3000) % 3
X = 2 * np.tile(np.eye(3), 2)[TRUTH] + np.random.default_rng(0).normal(size=(3000, 6))
Y = np.where(np.arange(3000) < 9, TRUTH, -1)


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(labelling, "_LARGEST_POOL", 600)
    monkeypatch.setattr(learners, "_MOST_ROWS", 600)


def plain_curriculum(X, views, final_views, rounds):
    """The product of the final models' probabilities. The first nine rows have labels."""

    def taught(view, rows=(), codes=(), weights=()):
        model = LinearClassifier(tol=1e-14)
        model.fit(X[[*range(9), *rows]][:, view], [*Y[:9], *codes], [1] * 9 + list(weights))
        return np.log(model.predict_proba(X[:, view]))

    def lesson(opinions, share):
        joint, rows, codes, weights = sum(opinions), [], [], []
        for code in range(3):
            own = [i for i in range(9, len(X)) if joint[i].argmax() == code]
            sure = [i for i in own if all(opinion[i].argmax() == code for opinion in opinions)]
            sure.sort(key=lambda i: np.sort(joint[i])[-2] - joint[i].max())
            sure = sure[: int(np.ceil(share * len(own)))]
            rows, codes = rows + sure, codes + [code] * len(sure)
            weights += [min(1, 9 * sizes[code] / sizes.sum() / len(sure))] * len(sure)
        return rows, codes, weights

    sizes = 1 + softmax(sum(map(taught, final_views))[9:], axis=1).sum(axis=0)
    opinions = [taught(view) for view in views]
    for step in range(1, rounds):
        teachers = [
            [o for j, o in enumerate(opinions) if j != i or len(views) < 3] for i in range(3)
        ]
        opinions = [taught(v, *lesson(teachers[i], step / rounds)) for i, v in enumerate(views)]
    return softmax(sum(taught(view, *lesson(opinions, 1)) for view in final_views), axis=1)


@pytest.mark.parametrize(
    "model",
    [method(EXACT, max_iter=4) for method in METHODS]
    + [CoTrainingClassifier(EXACT, views=[":3", "3:"], max_iter=4)],
)
def test_equals_plain_loops(model, small_blocks):
    model.fit(X[:200], Y[:200])
    views = getattr(model, "views_", [slice(None)])
    final_views = views if getattr(model, "views", None) else [slice(None)]
    expected = plain_curriculum(X[:200], views, final_views, 4)
    assert_allclose(model.predict_proba(X[:200]), expected, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_given_labels_never_change(method):
    y = np.where(np.arange(300) < 60, TRUTH[:300], -1)
    y[:3] = [1, 2, 0]
    model = method(max_iter=2).fit(X[:300], y)
    assert (model.predict(X[:3]) != y[:3]).all()
    assert_array_equal(model.transduction_[:60], y[:60])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("ignore:y has labels of one class")
def test_one_class_is_an_error(method):
    with pytest.raises(ValueError, match="only one class"):
        method().fit(X, np.minimum(Y, 0))


@pytest.mark.parametrize("each", [3, 400])
def test_rounds_on_a_pool_come_close_to_rounds_on_all_rows(each, request):
    y, model = few_labels(TRUTH, each), SelfTrainingClassifier()
    expected = model.fit(X, y).predict_proba(X)
    request.getfixturevalue("little_room")
    found = model.fit(X, y).predict_proba(X)
    assert 0 < np.abs(found - expected).mean() < 0.01
    for chunks in (170, 1100):
        lazy = da.from_array(X, (chunks, -1))
        assert_allclose(model.fit(lazy, y).predict_proba(X), found, atol=1e-8)


@pytest.mark.usefixtures("little_room")
@pytest.mark.parametrize("criterion", ["curriculum", "threshold"])
def test_a_learner_with_partial_fit_streams_and_another_gets_a_sample(criterion):
    model = SelfTrainingClassifier(GaussianNB(), criterion=criterion, max_iter=3).fit(X, Y)
    assert model.estimator_.class_count_.sum() > 2700
    model.set_params(estimator=KNeighborsClassifier(3)).fit(X, Y)
    assert model.estimator_.n_samples_fit_ < 620
    assert not model.estimator_.kneighbors(X[:9], 1)[0].any()
    assert model.score(X, TRUTH) > 0.9


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("little_room")
def test_takes_the_classifiers_of_dask_ml():
    wrappers = pytest.importorskip("dask_ml.wrappers")
    from dask_ml import linear_model, naive_bayes

    lazy, y = da.from_array(X, (1000, -1)), np.minimum(few_labels(TRUTH, 10), 1)
    for learner in (
        wrappers.Incremental(SGDClassifier(alpha=0.01)),
        wrappers.ParallelPostFit(LogisticRegression()),
        linear_model.LogisticRegression(solver="gradient_descent", max_iter=10),
        naive_bayes.GaussianNB(),
    ):
        model = SelfTrainingClassifier(learner, max_iter=2).fit(lazy, y)
        assert np.mean(model.transduction_.compute() == np.minimum(TRUTH, 1)) > 0.93


@pytest.mark.parametrize("method", METHODS)
def test_gains_on_handwritten_digits(method, dataset):
    mfeat = dataset("mfeat")
    X, truth = mfeat["X"][:, np.isin(mfeat["view"], [0, 2])], mfeat["y"]
    model = method(views=[":76", "76:"]) if method is CoTrainingClassifier else method()
    assert gain(model, X, truth, few_labels(truth, 3)) > 0.03


@pytest.mark.parametrize("method", METHODS)
def test_even_labels_on_uneven_classes_do_no_harm(method):
    X, truth = make_blobs([1900, 100], 5, cluster_std=5, random_state=1)
    assert np.mean([gain(method(), X, truth, few_labels(truth, 5, s)) for s in range(3)]) > 0


def test_no_class_takes_over_sparse_text(dataset):
    cora = dataset("cora")
    X, truth = sparse.csr_array(cora["X"], dtype=np.float32), cora["y"]
    assert gain(SelfTrainingClassifier(), X, truth, few_labels(truth, 20)) > -0.01


@pytest.mark.parametrize(
    "words",
    [
        ["self-training", "-p", "threshold=0.9"],
        ["co-training", "-p", 'views=[[0, 1, 2], "3:6"]'],
        ["tri-training"],
    ],
    ids=lambda words: words[0],
)
def test_from_the_command_line(words, tmp_path):
    names, source, output = np.array(["a", "b", "c", ""]), tmp_path / "in.csv", tmp_path / "out"
    pd.DataFrame(X[:300], columns=list("uvwxyz")).assign(kind=names[Y[:300]]).to_csv(
        source, index=False
    )
    arguments = ["fit", *words, str(source), "-o", str(output), "--label", "kind"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    assert np.mean(pd.read_csv(output / "predictions.csv")["label"] == names[TRUTH[:300]]) > 0.9
    assert np.mean(daskweak.load(output / "model").predict(X) == names[TRUTH]) > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_the_largest_class_does_not_take_over_where_the_first_model_is_unsure(method, dataset):
    cora = dataset("cora")
    words, topics = TfidfTransformer().fit_transform(cora["X"]), cora["y"]
    y = np.where(np.arange(len(topics)) % 18 == 0, topics, -1)
    alone = method(max_iter=0).fit(words, y).score(words, topics)
    assert method().fit(words, y).score(words, topics) > alone - 0.02
