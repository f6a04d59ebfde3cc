"""Classifiers that learn from their own, or each other's, labels for the unlabelled rows."""
