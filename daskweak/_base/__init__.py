"""What every estimator shares: scikit-learn's conventions, over any kind of input."""

from daskweak._base.estimator import Classifier, Estimator, fitting

__all__ = ["Classifier", "Estimator", "fitting"]
