"""Which id each cell of a table names, when the two were typed or saved differently.

The same text always wins. Failing that, a number stands for the one text with its digits, since a
spreadsheet or a reader has dropped the zeros of 007; and a file's name stands for its stem. The
apostrophe that our own CSV files put before a would-be formula is no part of the id.
"""

import posixpath
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from daskweak._data.cell_text import TEXT, as_text

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def holds_numbers(cells: Any) -> bool:
    return pd.api.types.infer_dtype(cells) in _NUMBERS


def _digits(text: pd.Series) -> pd.Series:
    """Whole numbers without their padding, as in 007 and 7.0. Other text stays."""
    return text.str.replace(r"^0*([0-9]+)(?:\.0+)?$", r"\1", regex=True)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith(("'-", "'+", "'=", "'@")) else cell


def _stems(path: str) -> list[str]:
    path = path.replace("\\", "/")
    stem, suffix = posixpath.splitext(path)
    stem = stem if suffix[1:2].isalpha() else path
    return [path, stem, posixpath.basename(stem)]


def _lone(keys: Iterable[str], values: Iterable[str]) -> dict[str, str]:
    """The values by key, where no other has the same."""
    pairs = set(zip(keys, values, strict=True))
    counts = Counter(key for key, _ in pairs)
    return {key: value for key, value in pairs if counts[key] == 1}


@dataclass(frozen=True)
class Candidates:
    """A sieve for ids, however many: it passes those that some cell of a table might name."""

    keys: pd.Index

    @staticmethod
    def of(columns: Iterable[pd.Series]) -> "Candidates":
        cells = set[str]()
        for column in columns:  # Its name is a cell too, if the table lacks a header.
            cells.update([str(column.name)], as_text(column).dropna().tolist())
        cells |= set(map(_unguarded, cells))
        names = pd.Series([*cells, *(stem for cell in cells for stem in _stems(cell))], dtype=TEXT)
        return Candidates(pd.Index(_digits(names).unique()))

    def among(self, ids: pd.Series) -> pd.Series:
        return ids[self.keys.get_indexer(_digits(ids)) >= 0]


def owners(cells: pd.Series, ids: list[str], *, are_numbers: bool, are_files: bool) -> list[Any]:
    """For each cell, the one of `ids` that it names, or None.

    Unless the ids `are_files`, cells are read as files' names only if most need it: "ann.lee" is
    not "ann".
    """
    text, known = as_text(cells), set(ids)
    spellings, digits = text.fillna("").tolist(), _digits(text).fillna("").tolist()
    by_digits = _lone(_digits(pd.Series(ids, dtype=TEXT)).tolist(), ids)
    unrivalled = _lone(digits, spellings)

    def by_value(cell: Any, spelling: str, number: str) -> str | None:
        if (same := spelling if spelling in known else _unguarded(spelling)) in known:
            return same
        has_lost_zeros = are_numbers or not isinstance(cell, str)
        return by_digits.get(number) if has_lost_zeros and number in unrivalled else None

    plain = list(map(by_value, cells.tolist(), spellings, digits))
    as_files = [
        owner or next((stem for stem in _stems(spelling) if stem in known), None)
        for owner, spelling in zip(plain, spellings, strict=True)
    ]
    n_plain, n_as_files = (len(cells) - found.count(None) for found in (plain, as_files))
    return as_files if are_files or n_as_files >= 2 * n_plain else plain
