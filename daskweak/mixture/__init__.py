"""Mixture models."""

from daskweak.mixture._gaussian import GaussianMixture

__all__ = ["GaussianMixture"]
