"""Ids and categories as text that is the same however a file happened to type them."""

from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

TEXT = pd.StringDtype("pyarrow")


def as_text(cells: Any) -> pd.Series:
    """7, 7.0 and " 7" are all "7", but "007" stays. An empty cell of any kind is missing."""
    cells = pd.Series(cells, dtype=getattr(cells, "dtype", object)).reset_index(drop=True)
    if cells.dtype.kind in "iu":
        return cells.astype(TEXT)
    if pd.api.types.infer_dtype(cells) != "string":
        positions, distinct = pd.factorize(cells)
        spellings = pd.array([_spelling(cell) for cell in distinct], TEXT)
        cells = pd.Series(spellings.take(positions, allow_fill=True))
    text = cells.astype(TEXT).str.strip()
    # macOS splits accents off their letters.
    if (accented := matches(text, r"[\x00-\x7f]*[^\x00-\x7f][\s\S]*")).any():
        text[accented] = [normalize("NFC", cell) for cell in text[accented]]
    return text.mask(text.eq("").fillna(False))


def matches(text: pd.Series, pattern: str) -> np.ndarray[Any, np.dtype[np.bool_]]:
    """Which cells are wholly of this pattern. No empty one is."""
    return np.asarray(text.str.fullmatch(f"(?:{pattern})").to_numpy(bool, na_value=False))


def _spelling(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    # A float too large to be exact must not pass for the whole number next to it.
    is_exact = isinstance(cell, float | np.floating) and abs(float(cell)) < 2**53
    if (is_exact or isinstance(cell, Decimal)) and cell == int(cell):
        return str(int(cell))
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else str(cell)
