import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der
from scipy.special import logsumexp

from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.objective import Objective, Passes
from daskweak._algorithms.linear.problem import pose
from daskweak._algorithms.linear.quasi_newton import Point, minimize
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Iterations, open_rows
from daskweak._kernels import losses

every_loss = pytest.mark.parametrize(
    ("loss", "n_classes"), [("log", 2), ("log", 3), ("squared_hinge", 2), ("squared_hinge", 3)]
)


def setting(loss, n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(3, 2, (300, 4)), rng.integers(n_classes, size=300)
    rows = open_rows(X, y, rng.uniform(0, 2, 300))
    scaling = rows.reduce(ColumnMoments.of).scaling()
    costs = np.linspace(0.5, 2, n_classes)
    return rows, Objective.of(loss, costs, scaling, standardize=False, fit_intercept=True)


@every_loss
@pytest.mark.usefixtures("small_blocks")
def test_gradient_and_hessian_match_finite_differences(loss, n_classes):
    rows, objective = setting(loss, n_classes)
    shape = objective.n_problems, -1, objective.shape[1]
    theta, step = np.random.default_rng(1).normal(size=(2, *objective.shape))
    if objective.is_softmax:
        step -= step.mean(axis=0)
    passes, step = Passes(rows, objective, influence=1.0), step.reshape(shape) * 1e-6
    low, middle, high = (passes(theta.reshape(shape) + sign * step) for sign in (-1, 0, 1))
    for before, at, after, part in zip(low, middle, high, step, strict=True):
        assert (after.value - before.value) / 2 == pytest.approx(np.vdot(at.gradient, part))
        assert_allclose(at.solve((after.gradient - before.gradient) / 2), part, rtol=1e-5)


@pytest.mark.parametrize("n_scores", [1, 5])
@pytest.mark.parametrize("spread", [1e-3, 1, 30, 1e4])
def test_the_log_loss_is_exact_at_any_score(n_scores, spread):
    rng = np.random.default_rng(0)
    scores, y = rng.normal(0, spread, (n_scores, 101)), rng.integers(2, size=101, dtype=np.int32)
    slopes, curvatures, totals = np.empty_like(scores), np.empty_like(scores), np.zeros(n_scores)
    no_table = np.empty((0, 0))
    losses.differentiate(losses.LOG, no_table, scores, y, np.ones(101), slopes, curvatures, totals)
    full = np.vstack([np.zeros(101), scores]) if n_scores == 1 else scores
    logs = full - logsumexp(full, axis=0)
    assert totals.sum() == pytest.approx(-logs[y, np.arange(101)].sum(), rel=1e-14)
    assert_allclose(slopes, (np.exp(logs) - np.eye(len(full))[:, y])[-n_scores:], atol=1e-13)


def test_a_warm_start_at_the_optimum_stays_there():
    rows, objective = setting("log", 3)
    start = solver.cold_start(rows, objective, pose(rows, 3, "log", True, True).class_totals)
    cold, warm = Iterations("cold", 50), Iterations("warm", 50)
    solution = solver.solve(rows, objective, start, cold, 1e-20)
    again = solver.solve(rows, objective, solution, warm, 1e-20)
    assert len(cold) > len(warm) == 1
    assert_allclose(again.theta, solution.theta, atol=1e-9)


def test_functions_that_share_evaluations_each_reach_their_minimum():
    def evaluate(xs):
        return [
            Point(x, 1 + scale * rosen(x), scale * rosen_der(x), np.copy, is_exact=False)
            for x, scale in zip(xs, [1e-2, 1e4], strict=True)
        ]

    loop = Iterations("valleys", 200)
    assert_allclose(minimize(evaluate, np.array([[-1.2, 1], [3, -2]]), loop, 1e-18), 1, atol=1e-6)
    assert loop.converged


@pytest.mark.usefixtures("small_blocks")
def test_column_moments_survive_a_far_origin_and_weightless_blocks():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(1e8, 1, (900, 3)), rng.integers(4, size=900)
    weights[:200] = weights[500:700] = 0
    moments = open_rows(X, None, weights).reduce(ColumnMoments.of)
    copies = X.repeat(weights, axis=0)
    assert_allclose(moments.means, copies.mean(axis=0), rtol=1e-14)
    assert_allclose(moments.scaling().factors, 1 / copies.std(axis=0), rtol=1e-7)
