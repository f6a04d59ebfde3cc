"""Choosing and validating models."""

from daskweak.model_selection._folds import SemiSupervisedKFold

__all__ = ["SemiSupervisedKFold"]
