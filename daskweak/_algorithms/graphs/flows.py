"""Minimum cuts between labels, by SciPy's maximum flow. One task holds the whole graph."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from daskweak._algorithms.graphs.balance import one_hot
from daskweak._engine import Blocks
from daskweak._kernels.matrices import margins
from daskweak._types import Bools, Float64s

# Capacities are 32-bit integers, and an edge's residual can be twice its own.
_LARGEST_CAPACITY = 2**29
_BYTES_PER_EDGE, _BYTES_PER_SCORE = 64, 40
_ALWAYS_FITS = 2**25  # as much as a block
# Tying fewer rows lets a cut wander off to where it is merely short; tying more leaves it no room.
_TIED_SHARE = 0.7


def fits(blocks: Blocks[Any], n_edges: int, n_classes: int) -> bool:
    needed = _BYTES_PER_EDGE * n_edges + _BYTES_PER_SCORE * blocks.n_rows * n_classes
    if n_edges + 2 * blocks.n_rows >= 2**31:  # SciPy numbers a network's edges in int32
        return False
    return needed <= max(blocks.scheduler.budget / blocks.scheduler.n_processes, _ALWAYS_FITS)


def too_large(n_rows: int) -> ValueError:
    return ValueError(
        f"A maximum flow needs the whole graph on one worker, and that of {n_rows:,} rows is over "
        "a worker's share of daskweak.memory-budget. Use the landmark graph, or PoissonLearning."
    )


def source_side(weights: sparse.csr_array, pulls: Float64s) -> Bools:
    """The smallest source side of a minimum cut.

    A positive pull is a node's capacity from the source, and a negative one that to the sink.
    """
    n = len(pulls)
    if not (pulls > 0).any():
        return np.zeros(n, bool)
    from_source, to_sink = np.maximum(pulls, 0)[None], np.maximum(-pulls, 0)[:, None]
    nothing = sparse.csr_array((1, 1))
    network = sparse.block_array(
        [[weights, None, to_sink], [from_source, nothing, None], [None, None, nothing]],
        format="csr",
    )
    network.data = np.ceil(network.data / network.data.max() * _LARGEST_CAPACITY).astype(np.int32)
    residual = network - maximum_flow(network, n, n + 1).flow
    return np.isin(np.arange(n), breadth_first_order(residual > 0, n, return_predecessors=False))


def surest(probabilities: Float64s, masses: Float64s) -> Bools:
    """Of each class's nodes, those with the widest margins. One without a class has no mass."""
    leads, winners = margins(probabilities), probabilities.argmax(axis=1)
    chosen = np.zeros(len(leads), bool)
    for winner in np.unique(winners[masses > 0]):
        own = (winners == winner) & (masses > 0)
        least = np.quantile(leads[own], 1 - _TIED_SHARE, weights=masses[own], method="inverted_cdf")
        chosen |= own & (leads >= least)
    return chosen


def cut_scores(
    weights: sparse.csr_array, guesses: Float64s, tied: Bools, votes: Float64s
) -> Float64s:
    """The mean of `guesses` and of the side that minimum cuts put each node on.

    `tied` nodes stay with their likeliest class, and `votes` pull the others. Each class is cut
    from the rest. Those sides never overlap, and a node on none of them keeps its guess. Two
    classes need one cut, whose source is the second.
    """
    n_classes, free = guesses.shape[1], np.flatnonzero(~tied)
    sides, rows = one_hot(np.where(tied, guesses.argmax(axis=1), -1), n_classes), weights[free]
    # Tied nodes merge with the terminals, which leaves the flow a much smaller network.
    among_free, towards = rows[:, free], votes[free] + rows @ sides
    pulls = 2 * towards - towards.sum(axis=1, keepdims=True)
    for source in [1] if n_classes == 2 else range(n_classes):
        sides[free, source] = source_side(among_free, pulls[:, source])
    if n_classes == 2:
        sides[:, 0] = 1 - sides[:, 1]
    # A little over half, so that the cut decides even against a guess that is certain.
    return np.where(sides.any(axis=1, keepdims=True), 0.501 * sides + 0.499 * guesses, guesses)
