"""scikit-learn's estimators as bytes, by skops, which builds only the types that it is told to."""

from typing import Any

import sklearn
from sklearn.base import BaseEstimator

# Beside skops' own list: scikit-learn's estimators, and the arrays and containers inside them.
_TRUSTED = [
    f"sklearn.{name}"
    for name in (
        "calibration._CalibratedClassifier",
        "calibration._SigmoidCalibration",
        "calibration._TemperatureScaling",
        "ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "feature_selection._univariate_selection.chi2",
        "feature_selection._univariate_selection.f_classif",
        "metrics._dist_metrics.ChebyshevDistance64",
        "metrics._dist_metrics.EuclideanDistance64",
        "metrics._dist_metrics.ManhattanDistance64",
        "metrics._dist_metrics.MinkowskiDistance64",
        "metrics._scorer._PassthroughScorer",
        "model_selection._split.KFold",
        "model_selection._split.StratifiedKFold",
        "neighbors._ball_tree.BallTree",
        "neighbors._kd_tree.KDTree",
        "neural_network._stochastic_optimizers.AdamOptimizer",
        "neural_network._stochastic_optimizers.SGDOptimizer",
        "tree._tree.Tree",
    )
]


def is_from_scikit_learn(value: Any) -> bool:
    return isinstance(value, BaseEstimator) and type(value).__module__.startswith("sklearn.")


def to_bytes(estimator: BaseEstimator, where: str) -> bytes:
    """Refuses at once what `from_bytes` would refuse."""
    from skops import io

    about = f"Cannot save {where}: its {type(estimator).__name__}"
    try:
        data: bytes = io.dumps(estimator)
    except TypeError as error:
        raise ValueError(f"{about} holds something that skops cannot store: {error}") from error
    if untrusted := [name for name in io.get_untrusted_types(data=data) if name not in _TRUSTED]:
        raise ValueError(
            f"{about} holds {', '.join(untrusted)}, which loading would not trust. "
            "Use a learner made only of scikit-learn's own parts."
        )
    return data


def from_bytes(data: bytes, version: str) -> Any:
    """`version` is that of the scikit-learn that saved it."""
    from skops import io

    try:
        return io.loads(data, trusted=_TRUSTED)
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise ValueError(
            f"its learner, saved with scikit-learn {version}, does not open with "
            f"{sklearn.__version__}: {error}"
        ) from error
