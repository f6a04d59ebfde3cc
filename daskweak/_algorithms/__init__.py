"""Algorithms that several estimators share, written as passes over blocks."""
