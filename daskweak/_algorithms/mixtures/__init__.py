"""Gaussian mixtures: starts, the EM loop, and what a fitted mixture does."""
