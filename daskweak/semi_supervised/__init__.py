"""Classifiers that learn from a few labelled rows among many unlabelled ones."""

from daskweak.semi_supervised._label_propagation import LabelPropagation

__all__ = ["LabelPropagation"]
