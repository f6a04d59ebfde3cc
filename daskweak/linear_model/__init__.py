"""Linear classifiers."""

from daskweak.linear_model._classifier import LinearClassifier

__all__ = ["LinearClassifier"]
