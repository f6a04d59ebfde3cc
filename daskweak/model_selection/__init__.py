"""Choosing and validating models."""

from daskweak.model_selection._curve import KCurve
from daskweak.model_selection._folds import SemiSupervisedKFold

__all__ = ["KCurve", "SemiSupervisedKFold"]
