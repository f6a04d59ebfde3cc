"""The graph of each row's nearest neighbours.

Copies of a row would use up each other's lists and form a graph of their own. So they are a group,
of which only the first row, its leader, can be a neighbour.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.graphs.anchors import Places
from daskweak._algorithms.graphs.components import census, components
from daskweak._algorithms.graphs.explicit import ExplicitGraph
from daskweak._algorithms.graphs.extensions import reaches, similarities
from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.graphs.sparse import Edges, SparseGraph
from daskweak._algorithms.neighbors import search
from daskweak._algorithms.neighbors.lists import Lists
from daskweak._engine import Block, Blocks, Rows
from daskweak._kernels.matrices import row_hashes
from daskweak._types import Bools, Float64s, Ints

# An edge that the search misses is replaced by a barely longer one.
_RECALL = 0.96
# The same holds where that recall would take more rows than this for each, as it does in many
# dimensions. The limit keeps the time in proportion to the rows.
_MOST_CANDIDATES = 6000
# A component with at most this share of the rows may be one row and its near copies.
_SHARD = 0.02
_REACH_SAMPLE = 10_000
_FAINTEST = 1e-4
_ONE_SIDED = 0.15


def _leaders(marks: Ints) -> Ints:
    """For each row of a block, the first row with the same mark."""
    _, firsts, slots = np.unique(marks, return_index=True, return_inverse=True)
    return firsts[slots]


def _copy_leaders(block: Block) -> Ints:
    return _leaders(row_hashes(block.X))


def _shard_leaders(leaders: Ints, names: Ints, shards: Ints) -> Ints:
    return np.where(np.isin(names, shards), _leaders(names), leaders)


def _leads(leaders: Ints) -> Bools:
    return leaders == np.arange(len(leaders))


def _some_reaches(lists: Lists, leads: Bools, positions: Ints, stride: int) -> list[Float64s]:
    return [reaches(lists)[leads & (positions % stride == 0)]]


def _edges(lists: Lists, positions: Ints, sharpness: float, usual_reach: float) -> Edges:
    weights, real = similarities(lists, sharpness) / 2, lists.ids >= 0
    if usual_reach > 0:
        crowding = usual_reach / np.maximum(reaches(lists), usual_reach)
        # However far a row lies from all others, it is as near to its copies as can be.
        np.multiply(
            weights, np.maximum(crowding, _FAINTEST)[:, None], out=weights, where=lists.squared > 0
        )
    sources = np.broadcast_to(positions[:, None], real.shape)
    return Edges(sources[real], lists.ids[real], weights[real])


def _mostly_mutual(out: Float64s, back: Float64s) -> Float64s:
    """In many dimensions a few hubs are among everyone's neighbours, of whatever class."""
    return 2 * np.sqrt(out * back) + _ONE_SIDED * (out + back)


@dataclass(frozen=True)
class NeighborGraphs:
    """Builds them. `automatic` adds what the definition lacks and users' data needs."""

    source: Rows
    space: Space
    k: int
    sharpness: float
    automatic: bool
    rng: Generator

    def build(self, rows: Rows, n_groups: int) -> ExplicitGraph:
        """Over `rows`, which is `source` in `space`, for about `n_groups` classes or clusters."""
        grouped = search.group(rows, self.k, rows.n_rows <= search.EXACT_UP_TO, self.rng)
        leaders = grouped.rows.map(_copy_leaders).hold()
        graph = self._connect(grouped, leaders)
        if not self.automatic:
            return graph

        # Near copies shatter the graph as copies would. Then each shard becomes a group.
        names = components(graph.graph)
        found = census(names, names.map(np.ones_like))
        is_shard, half = found.totals <= _SHARD * rows.n_rows, rows.n_rows / 2
        if found.totals[is_shard].sum() <= half or np.sort(found.totals)[-n_groups:].sum() >= half:
            return graph
        return self._connect(
            grouped, leaders.map(_shard_leaders, names, found.names[is_shard]).hold()
        )

    def _connect(self, grouped: search.Grouped, leaders: Blocks[Ints]) -> ExplicitGraph:
        n_rows, positions, usable = leaders.n_rows, leaders.row_numbers(), leaders.map(_leads)
        recall = 1 if n_rows <= search.EXACT_UP_TO else _RECALL
        grouped = search.calibrated(grouped, usable, self.k, recall, self.rng)
        if self.automatic and recall < 1:
            grouped = grouped.probing_at_most(_MOST_CANDIDATES)
        lists, usual_reach = search.neighbors(grouped, positions, usable, self.k), 0.0
        if self.automatic:
            # Every row has k edges, so the gap between two dense groups would be as well connected
            # as they are. Dividing by ρₖ² makes places conduct in proportion to their density.
            some = lists.reduce(_some_reaches, usable, positions, -(-n_rows // _REACH_SAMPLE))
            usual_reach = float(np.median(np.concatenate(some)))
        edges = lists.map(_edges, positions, self.sharpness, usual_reach)
        graph = SparseGraph.of(edges, _mostly_mutual if self.automatic else np.add)
        places = Places(grouped, self.space, self.k)
        return ExplicitGraph(
            self.source, graph, grouped.regrouping, places, self.automatic, leaders=leaders
        )
