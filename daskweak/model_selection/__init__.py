"""Choosing and validating models."""

from daskweak.model_selection._choose_k import choose_k
from daskweak.model_selection._coarsen import coarsen
from daskweak.model_selection._curve import KCurve
from daskweak.model_selection._folds import SemiSupervisedKFold
from daskweak.model_selection._stability import Stability, stability

__all__ = ["KCurve", "SemiSupervisedKFold", "Stability", "choose_k", "coarsen", "stability"]
