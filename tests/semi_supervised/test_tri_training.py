from math import ceil, floor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mode, poisson
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from daskweak._algorithms.pseudo_labels.tri_training import tri_train
from daskweak._base.learners import Learner
from daskweak._engine import Iterations, open_rows
from daskweak._kernels.scans import row_uniforms
from daskweak.semi_supervised import TriTrainingClassifier

rng = np.random.default_rng(0)
TRUTH = np.arange(400) % 3
X = 1.5 * np.eye(3, 6)[TRUTH] + rng.normal(size=(400, 6))
GIVEN = np.arange(400) < 60
Y = np.where(GIVEN, TRUTH, -1)


def zhou_and_li(seed):
    """The fitted three, and the sizes of the lessons that they accepted."""
    copies = [poisson.ppf(row_uniforms(seed + i, 0, 400), 1) * GIVEN for i in range(3)]
    models = [GaussianNB().fit(X[w > 0], Y[w > 0], w[w > 0]) for w in copies]
    errors, sizes, accepted = [0.5] * 3, [0] * 3, []
    for step in range(1, 100):
        votes, before = [model.predict(X) for model in models], len(accepted)
        for i in range(3):
            vote, agree = votes[i - 1], votes[i - 1] == votes[i - 2]
            error, offered = np.mean((vote != Y)[agree & GIVEN]), agree & ~GIVEN
            if error >= errors[i]:
                continue
            sizes[i] = sizes[i] or floor(error / (errors[i] - error) + 1)
            size = offered.sum()
            if sizes[i] >= size:
                continue
            if error * size >= errors[i] * sizes[i]:
                if sizes[i] <= error / (errors[i] - error):
                    continue
                size = ceil(errors[i] * sizes[i] / error - 1)
                offered &= row_uniforms(seed + 3 * step + i, 0, 400) <= size / offered.sum()
            used = GIVEN | offered
            models[i] = GaussianNB().fit(X[used], np.where(GIVEN, Y, vote)[used])
            errors[i], sizes[i] = error, size
            accepted.append(size)
        if len(accepted) == before:
            break
    return models, accepted


@pytest.mark.parametrize("seed", [0, 10, 20])
def test_the_error_criterion_equals_plain_loops(seed, small_blocks):
    pupils = [Learner(GaussianNB(), np.arange(3), 0)] * 3
    found = tri_train(open_rows(X, Y), 3, pupils, Iterations("tri-training", 100), seed)
    expected, accepted = zhou_and_li(seed)
    assert len(accepted) >= 3
    for member, model in zip(found, expected, strict=True):
        assert_allclose(member.estimator.theta_, model.theta_)


def test_the_error_criterion_predicts_by_vote():
    model = TriTrainingClassifier(DecisionTreeClassifier(), criterion="error").fit(X, Y)
    votes = mode([tree.predict(X + 0.3) for tree in model.estimators_])
    assert (votes.count == 2).any()
    assert_array_equal(model.predict(X + 0.3)[votes.count > 1], votes.mode[votes.count > 1])


def test_a_bootstrap_misses_no_class():
    y = np.where(np.arange(400) < 3, TRUTH, -1)
    model = TriTrainingClassifier(DecisionTreeClassifier(), criterion="error", max_iter=0)
    for seed in range(3):
        trees = model.set_params(random_state=seed).fit(X, y).estimators_
        assert [tree.classes_.tolist() for tree in trees] == [[0, 1, 2]] * 3
