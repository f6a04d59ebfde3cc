import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import daskweak
from daskweak._algorithms.pseudo_labels.co_training import co_train
from daskweak._base.learners import Learner
from daskweak._engine import Iterations, open_rows
from daskweak.semi_supervised import CoTrainingClassifier

rng = np.random.default_rng(0)
TRUTH = np.resize([0, 1, 2, 2], 200)
X = 2 * np.tile(np.eye(3), 2)[TRUTH] + rng.normal(size=(200, 6))
Y = np.where(np.arange(200) < 12, TRUTH, -1)
FRAME = pd.DataFrame(X, columns=list("abcdef"))
VIEWS = [np.arange(3), np.arange(3, 6)]


def blum_and_mitchell(queue, pool_size, rounds):
    y = Y.copy()
    for _ in range(rounds + 1):
        models = [LogisticRegression(tol=1e-9).fit(X[y >= 0][:, v], y[y >= 0]) for v in VIEWS]
        pool, claims = [row for row in queue if y[row] < 0][:pool_size], {}
        for model, view in zip(models, VIEWS, strict=True):
            p = dict(zip(pool, model.predict_proba(X[pool][:, view]), strict=True))
            for code, quota in enumerate([1, 1, 2]):
                own = sorted((-p[row][code], row) for row in pool if p[row].argmax() == code)
                for _, row in own[:quota]:
                    claims.setdefault(row, set()).add(code)
        for row, codes in claims.items():
            y[row] = codes.pop() if len(codes) == 1 else -1
    return models


def test_the_pool_criterion_equals_plain_loops(small_blocks):
    pupils = [Learner(LogisticRegression(tol=1e-9), np.arange(3), 0, view) for view in VIEWS]
    found = co_train(open_rows(X, Y), 3, pupils, 9, Iterations("co-training", 8), seed=5)
    expected = blum_and_mitchell(12 + np.random.default_rng(5).permutation(188), 9, 8)
    for member, model in zip(found, expected, strict=True):
        assert_allclose(member.estimator.coef_, model.coef_, atol=1e-5)


@pytest.mark.parametrize("criterion", ["curriculum", "pool"])
def test_predicts_by_the_product_of_the_views(criterion):
    model = CoTrainingClassifier(views=VIEWS, criterion=criterion, max_iter=None).fit(X, Y)
    first, second = model.estimators_
    product = first.predict_proba(X[:, :3]) * second.predict_proba(X[:, 3:])
    assert_allclose(model.predict_proba(X), product / product.sum(axis=1, keepdims=True))
    assert model.score(X, TRUTH) > 0.9


@pytest.mark.parametrize(
    "views",
    [
        [[0, 1, 2], [-3, -2, -1]],
        (slice(3), range(3, 6)),
        [np.arange(6) < 3, [False] * 3 + [True] * 3],
        [["a", "b", "c"], ["d", "4:"]],
        [":3", "3:6"],
        [FRAME.columns[:3], FRAME.columns[3:]],
    ],
)
def test_views_are_positions_slices_masks_or_names(views, tmp_path):
    model = CoTrainingClassifier(views=views, max_iter=1).fit(FRAME, Y)
    assert [view.tolist() for view in model.views_] == [[0, 1, 2], [3, 4, 5]]
    daskweak.save(model, tmp_path / "model")
    loaded = daskweak.load(tmp_path / "model")
    assert_allclose(loaded.predict_proba(FRAME), model.predict_proba(FRAME))


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([[0], [1], [2]], "two views"),
        ([[0], [6]], "6 columns of X"),
        ([[0], [True, False]], "6 columns of X"),
        ([[0], [0.5]], "6 columns of X"),
        ([[0], []], "selects no column"),
        ([[0], ["ff"]], "'ff', which X lacks. Did you mean 'f'"),
        ([[0], 3], "quoted text"),
    ],
)
def test_bad_views_are_named(views, message):
    with pytest.raises(ValueError, match=message):
        CoTrainingClassifier(views=views).fit(FRAME, Y)
