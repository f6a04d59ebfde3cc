"""Nearest neighbours and similarity graphs."""

from daskweak.neighbors._build_graph import build_graph
from daskweak.neighbors._kneighbors import kneighbors

__all__ = ["build_graph", "kneighbors"]
