"""A tree of cuts, grown on a sample, and the boxes that all rows fill in its leaves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.taxonomy.box_cuts import Cut, best_cut
from daskweak._data.records import stored
from daskweak._engine import Block, Sample
from daskweak._kernels import boxes as kernels
from daskweak._kernels.matrices import dense, frozen
from daskweak._types import Bools, Float64s, Ints, Matrix

# A column with so many categories, and with fewer than two rows for each, holds ids.
_FEWEST_IDS = 32

Limits = dict[int, tuple[float, float]]


@stored("cut-tree")
@dataclass(frozen=True)
class Tree:
    """Cuts as `descend` takes them; the first is the root."""

    columns: Ints
    thresholds: Float64s
    starts: Ints
    goes_right: Bools
    children: Ints

    @staticmethod
    def of(cuts: list[Cut], children: Ints) -> Tree:
        tables = [np.empty(0, bool) if cut.goes_right is None else cut.goes_right for cut in cuts]
        sizes = np.array([len(table) for table in tables], np.int64)
        return Tree(
            np.array([cut.column for cut in cuts], np.int64),
            np.array([cut.threshold for cut in cuts], np.float64),
            np.where(sizes > 0, np.cumsum(sizes) - sizes, -1),
            np.concatenate([np.empty(0, bool), *tables]),
            children,
        )

    def __len__(self) -> int:
        return len(self.columns) + 1

    def leaves(self, X: Matrix) -> Ints:
        parts = X, self.columns, self.thresholds, self.starts, self.goes_right, self.children
        return kernels.descend(*map(frozen, parts))

    def limits(self) -> dict[int, Limits]:
        """For each leaf the columns that are tested on the way to it, and their cuts' range."""
        found: dict[int, Limits] = {0 if len(self) > 1 else ~0: {}}
        for node, (column, threshold) in enumerate(
            zip(self.columns.tolist(), self.thresholds.tolist(), strict=True)
        ):
            above = found.pop(node)
            low, high = above.get(column, (-np.inf, np.inf))
            left, right = self.children[node].tolist()
            found[left] = above | {column: (low, threshold)}
            found[right] = above | {column: (threshold, high)}
        return {~child: limits for child, limits in found.items()}


class _Leaf(NamedTuple):
    rows: Ints
    cut: Cut | None

    @property
    def priority(self) -> tuple[int, float]:
        return (-1, 0.0) if self.cut is None else (self.cut.grounds, self.cut.gain)


def grow(data: Sample, n_categories: Mapping[int, int], k: int, least: int) -> Tree:
    """Make the cut that gains most, until there are k leaves or no cut is left."""
    X = dense(data.X).astype(np.float64)
    for column in n_categories:
        if len(np.unique(X[:, column])) > max(len(X) / 2, _FEWEST_IDS):
            X[:, column] = 0

    def leaf(rows: Ints, is_final: bool) -> _Leaf:
        cut = None if is_final else best_cut(X[rows], data.weights[rows], n_categories, least)
        return _Leaf(rows, cut)

    leaves, children = [leaf(np.arange(len(X)), k == 1)], np.empty((0, 2), np.int64)
    cuts: list[Cut] = []
    while len(leaves) < k:
        at = max(range(len(leaves)), key=lambda each: leaves[each].priority)
        rows, cut = leaves[at]
        if cut is None:
            break
        children = np.vstack([np.where(children == ~at, len(cuts), children), [~at, ~len(leaves)]])
        right, is_final = cut.sides(X[rows]), len(leaves) + 1 == k
        leaves[at] = leaf(rows[~right], is_final)
        leaves.append(leaf(rows[right], is_final))
        cuts.append(cut)
    return Tree.of(cuts, children)


@dataclass(frozen=True)
class Boxes:
    """The tightest box around each leaf's rows. `rows.reduce(Boxes.of, ...)` is one pass."""

    sizes: Ints
    lower: Float64s  # (k, d)
    upper: Float64s
    present: dict[int, Bools]  # for each categorical column, (k, n_categories)

    @staticmethod
    def of(block: Block, tree: Tree, n_categories: Mapping[int, int]) -> Boxes:
        X, leaves, k = frozen(block.X), tree.leaves(block.X), len(tree)
        present = {column: np.zeros((k, size), bool) for column, size in n_categories.items()}
        for column, seen in present.items():
            seen[leaves, X[:, column].astype(int)] = True
        return Boxes(np.bincount(leaves, minlength=k), *kernels.extents(X, leaves, k), present)

    def __add__(self, other: Boxes) -> Boxes:
        return Boxes(
            self.sizes + other.sizes,
            np.minimum(self.lower, other.lower),
            np.maximum(self.upper, other.upper),
            {column: seen | other.present[column] for column, seen in self.present.items()},
        )

    @property
    def sides(self) -> Float64s:
        """(k, d): each side as a share of the column's range, or of its categories.

        A range is widened by a 32nd of the column's, so that no box is flat.
        """
        ranges = self.upper.max(axis=0) - self.lower.min(axis=0)
        shares = np.divide(
            self.upper - self.lower, ranges, out=np.ones_like(self.lower), where=ranges > 0
        )
        sides = (32 * shares + 1) / 33
        for column, seen in self.present.items():
            sides[:, column] = seen.mean(axis=1)
        return sides
