"""Linear classifiers."""

from daskweak.linear_model._classifier import LinearClassifier
from daskweak.linear_model._noisy import NoisyLabelClassifier

__all__ = ["LinearClassifier", "NoisyLabelClassifier"]
