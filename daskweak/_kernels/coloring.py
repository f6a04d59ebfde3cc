"""Cheap colourings of a graph: no two neighbours alike, at costs (nodes, colours).

The graph is symmetric, sorted CSR. An infinite cost forbids a colour; each node has a finite one.
Finding any colouring is NP-hard from three colours on, so these are heuristics, but exact for two.
"""

import heapq

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._types import Bools, Float64s, Ints

# A move must gain this share of the costs that it changes, so that rounding can't make a cycle.
_LEAST_GAIN = 1e-12
# No belief is more certain than this, so that a wrong one can be given up.
_DOUBT = 1e-9


@kernel
def _regret(costs: Float64s, taken: Bools) -> tuple[float, int]:
    """What a node would lose without its best free colour, and that colour (or its best of all)."""
    first, second, best = np.inf, np.inf, np.argmin(costs)
    for color in range(len(costs)):
        if not taken[color]:
            second = min(second, max(first, costs[color]))
            if costs[color] < first:
                first, best = costs[color], np.int64(color)
    return (second - first if first < np.inf else np.inf), int(best)


@kernel
def greedy(indptr: Ints, neighbors: Ints, costs: Float64s) -> Ints:
    """Those with the most to lose choose first. A node left with no colour clashes."""
    taken, colors = np.zeros(costs.shape, np.bool_), np.full(len(costs), -1)
    regrets = np.array([_regret(costs[node], taken[node])[0] for node in range(len(costs))])
    waiting = [(-regrets[node], node) for node in range(len(costs))]
    heapq.heapify(waiting)
    while waiting:
        priority, node = heapq.heappop(waiting)
        if colors[node] >= 0 or -priority != regrets[node]:
            continue
        colors[node] = color = _regret(costs[node], taken[node])[1]
        for other in neighbors[indptr[node] : indptr[node + 1]]:
            if colors[other] < 0 and not taken[other, color]:
                taken[other, color] = True
                regrets[other] = _regret(costs[other], taken[other])[0]
                heapq.heappush(waiting, (-regrets[other], other))
    return colors


@kernel
def beliefs(indptr: Ints, neighbors: Ints, priors: Float64s, n_sweeps: int) -> Float64s:
    """Each node's chances of the colours, by belief propagation.

    Beliefs are fed back ever more strongly, so that they settle on one colouring of the many.
    """
    n, k = priors.shape
    chances, logs, message = priors.copy(), np.empty(k), np.empty(k)
    vacancies = np.ones((len(neighbors), k))  # the chance that a neighbour leaves a colour free
    for sweep in range(n_sweeps):
        for node in range(n):
            edges = range(indptr[node], indptr[node + 1])
            for c in range(k):
                logs[c] = np.log(priors[node, c]) + sweep / n_sweeps * np.log(
                    chances[node, c] + _DOUBT
                )
                for edge in edges:
                    logs[c] += np.log(vacancies[edge, c])
            chances[node] = np.exp(logs - logs.max())
            chances[node] /= chances[node].sum()
            for edge in edges:
                for c in range(k):
                    message[c] = chances[node, c] / vacancies[edge, c]
                back, total = _reverse(indptr, neighbors, node, edge), message.sum()
                for c in range(k):
                    vacancies[back, c] = max(1 - message[c] / total, _DOUBT)
    return chances


@kernel
def _reverse(indptr: Ints, neighbors: Ints, node: int, edge: int) -> int:
    start, stop = indptr[neighbors[edge]], indptr[neighbors[edge] + 1]
    return int(start + np.searchsorted(neighbors[start:stop], node))


@kernel
def repair(indptr: Ints, neighbors: Ints, costs: Float64s, colors: Ints, n_steps: int) -> None:
    """Remove clashes, after Morris's breakout method (1993): one that persists weighs ever more."""
    n, k = costs.shape
    weights, clashes = np.ones(len(neighbors)), np.empty(k)
    queue, is_queued, head, length = np.arange(n), np.ones(n, np.bool_), 0, n
    for _ in range(n + n_steps):
        if length == 0:
            return
        node, head, length = queue[head], (head + 1) % n, length - 1
        is_queued[node], best = False, colors[node]
        clashes[:] = 0
        for edge in range(indptr[node], indptr[node + 1]):
            clashes[colors[neighbors[edge]]] += weights[edge]
        if clashes[best] == 0:
            continue
        for color in range(k):
            is_better = (clashes[color], costs[node, color]) < (clashes[best], costs[node, best])
            if is_better and costs[node, color] < np.inf:
                best = color
        is_stuck, colors[node] = clashes[best] == clashes[colors[node]], best
        for edge in range(indptr[node], indptr[node + 1]):
            other = neighbors[edge]
            if colors[other] == best:
                if is_stuck:
                    weights[edge] += 1
                    weights[_reverse(indptr, neighbors, node, edge)] += 1
                for waiting in (other, node):
                    if not is_queued[waiting]:
                        queue[(head + length) % n], is_queued[waiting] = waiting, True
                        length += 1


@kernel
def _push_aside(
    indptr: Ints, neighbors: Ints, costs: Float64s, colors: Ints, node: int, color: int
) -> bool:
    """Give `node` the colour, and neighbours that have it their best other one, if that pays."""
    former, taken = colors[node], np.empty(costs.shape[1], np.bool_)
    before, after, colors[node] = costs[node, former], costs[node, color], color
    moves = []
    for other in neighbors[indptr[node] : indptr[node + 1]]:
        if colors[other] == color and after < np.inf:
            taken[:] = False
            for third in neighbors[indptr[other] : indptr[other + 1]]:
                taken[colors[third]] = True
            refuge = _regret(costs[other], taken)[1]
            moves.append((other, refuge))
            before += costs[other, color]
            after += np.inf if taken[refuge] else costs[other, refuge]
    if not after < before * (1 - _LEAST_GAIN):
        colors[node] = former
        return False
    for other, refuge in moves:
        colors[other] = refuge
    return True


@kernel
def _swap_chain(
    indptr: Ints, neighbors: Ints, costs: Float64s, colors: Ints, node: int, color: int, tried: Ints
) -> bool:
    """Exchange two colours on all that `node` reaches through them (a Kempe chain), if that pays.

    `tried` marks each member's other colour with the node that the chain started from.
    """
    former, chain, before, after = colors[node], [node], 0.0, 0.0
    tried[node, color] = node
    for member in chain:
        own = colors[member]
        opposite = former + color - own
        before, after = before + costs[member, own], after + costs[member, opposite]
        for other in neighbors[indptr[member] : indptr[member + 1]]:
            if colors[other] == opposite and tried[other, own] != node:
                tried[other, own] = node
                chain.append(other)
    if not after < before * (1 - _LEAST_GAIN):
        return False
    for member in chain:
        colors[member] = former + color - colors[member]
    return True


@kernel
def improve(indptr: Ints, neighbors: Ints, costs: Float64s, colors: Ints) -> None:
    """Lower the cost of a colouring without clashes, until no move of either kind does."""
    tried, moved = np.empty(costs.shape, np.int32), True
    while moved:
        tried[:], moved = -1, False
        for node in range(len(costs)):
            for color in range(costs.shape[1]):
                if costs[node, color] >= costs[node, colors[node]]:
                    continue
                if _push_aside(indptr, neighbors, costs, colors, node, color) or (
                    tried[node, color] < 0
                    and _swap_chain(indptr, neighbors, costs, colors, node, color, tried)
                ):
                    moved = True
                    # The node's other chains are now of other colours: they wait for a new sweep.
                    break
