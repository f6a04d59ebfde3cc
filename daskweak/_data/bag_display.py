"""Bags in a few words, for a terminal or a notebook. No instance is read."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from dask.utils import format_bytes

if TYPE_CHECKING:
    from daskweak._data.bags import Bags

_MOST_CLASSES, _MOST_BAGS, _LONGEST = 5, 5, 40


def as_text(bags: Bags) -> str:
    return f"<Bags: {', '.join(_facts(bags))}>"


def as_html(bags: Bags) -> str:
    first, *others = map(escape, _facts(bags))
    X = bags.instances
    size = f"{format_bytes(int(X.nbytes))} in {X.numblocks[0]:,} blocks"
    shown = slice(_MOST_BAGS)
    columns = {"id": bags.ids[shown].tolist(), "instances": bags.sizes[shown].tolist()}
    if bags.labels is not None:
        columns["label"] = [_label(bags, label) for label in bags.labels[shown].tolist()]
    if bags.groups is not None:
        columns["group"] = bags.groups[shown].tolist()
    rows = [_row("th", columns), *(_row("td", row) for row in zip(*columns.values(), strict=True))]
    if len(bags) > _MOST_BAGS:
        rows.append(_row("td", ["…"] * len(columns)))
    # Those classes keep Jupyter from reading text between dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{first}</b>: {', '.join(others)}; {size}</p><table>{''.join(rows)}</table></div>"
    )


def _row(tag: str, cells: Any) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(_short(str(cell)))}</{tag}>' for cell in cells)}</tr>"


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _label_names(bags: Bags, n_labels: int) -> list[Any]:
    return bags.label_names or list(range(n_labels))


def _label(bags: Bags, label: Any) -> Any:
    if not isinstance(label, list):
        return label
    names = _label_names(bags, len(label))
    return ", ".join(str(name) for name, flag in zip(names, label, strict=True) if flag == 1)


def _facts(bags: Bags) -> list[str]:
    n_instances, n_features = bags.instances.shape
    facts = [f"{len(bags):,} bags", f"{n_instances:,} instances"]
    if len(bags):
        facts[-1] += f" ({bags.sizes.min():,} to {bags.sizes.max():,} a bag)"
    facts += [f"{n_features:,} {bags.instances.dtype} features", _about_labels(bags)]
    if bags.groups is not None:
        facts.append(f"{len(pd.unique(bags.groups)):,} groups")
    if bags.extras:
        facts.append(f"extras {' and '.join(_short(repr(name)) for name in bags.extras)}")
    return facts


def _about_labels(bags: Bags) -> str:
    if bags.labels is None:
        return "unlabelled"
    if bags.labels.ndim == 2:
        counts = np.count_nonzero(bags.labels == 1, axis=0)
        return _tally(pd.Series(counts, _label_names(bags, len(counts))), "labels")
    counts = pd.Series(bags.labels.tolist(), dtype=object).value_counts(sort=False)
    n_missing = len(bags) - counts.sum()
    return _tally(counts, "classes") + (f", {n_missing:,} bags unlabelled" if n_missing else "")


def _tally(counts: pd.Series, kind: str) -> str:
    """The commonest, by `repr`, which makes control characters harmless."""
    largest = counts.sort_values(ascending=False, kind="stable").iloc[:_MOST_CLASSES]
    items = [f"{_short(repr(name))}: {count:,}" for name, count in largest.to_dict().items()]
    return f"{len(counts):,} {kind} ({', '.join(items + ['…'] * (len(counts) > len(items)))})"
