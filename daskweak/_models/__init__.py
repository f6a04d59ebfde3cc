"""Every estimator by name, and fitted models on disk."""

from daskweak._models.persistence import load, save
from daskweak._models.registry import estimators, families, find_estimator

__all__ = ["estimators", "families", "find_estimator", "load", "save"]
