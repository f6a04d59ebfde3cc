"""What a column holds, and its cells read as that, whatever dtype they come in."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from daskweak._base import times
from daskweak._data.cell_text import as_text, matches
from daskweak._data.id_matching import holds_numbers
from daskweak._types import Float32s, Float64s, Ints

# Among numbers and dates only. Among categories, each is one.
_NOTHING = r"(?i:na|n/a|#n/a|nan|nat|null|none|<na>|\?|-+|\.)"
_DIGITS = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?(?i:inf|nan)"
_CODE = r"0[0-9]+"
_PATTERNS = {
    "number": _DIGITS,
    "date": r"[0-9]{4}-(?:0[1-9]|1[0-2])(?:-[0-9]{2}(?:[ T][0-9]{2}:[-+0-9:. Z]*)?)?",
    "vector": rf"\[\s*(?:{_DIGITS})(?:[\s,]+(?:{_DIGITS}|\.\.\.))+\s*\]",
}
_LOCAL_DATE = r"[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{2,4}(?: .*)?"
_LOCAL_NUMBER = r"[-+$€£ ]*[0-9][0-9., ]*[%$€£]?"
_TRUTHS = {"false": 0, "true": 1, "no": 0, "yes": 1}


def is_measured(dtype: Any) -> bool:
    """Whether the dtype alone shows that a column holds no categories."""
    return dtype.kind in "iufcmM"


def holds_vectors(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.ArrowDtype) or cells.dtype == object:
        return any(
            isinstance(cell, list | tuple | np.ndarray)
            and not any(isinstance(x, str) for x in cell)
            for cell in cells.dropna().head(1)
        )
    return False


def kind_of(cells: pd.Series, dtype: Any) -> str:
    """One of "number", "date", "duration", "vector" and "category". `dtype` is the table's."""
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b":
        return "category"
    if is_measured(dtype):
        return {"M": "date", "m": "duration"}.get(dtype.kind, "number")
    if holds_vectors(cells):
        return "vector"
    if pd.api.types.infer_dtype(cells) == "timedelta":
        return "duration"
    text = _filled_text(cells).dropna()
    if len(text) and not matches(text, _CODE).any():
        for kind, pattern in _PATTERNS.items():
            if matches(text.head(1), pattern).all() and matches(text, pattern).all():
                return kind
    return "category"


def doubt_about(text: pd.Series) -> str | None:
    """Why a column that seems to hold numbers or dates had to be read as categories."""
    text = _filled_text(text).dropna().drop_duplicates()
    if len(text) < 20 or matches(text, _CODE).any():
        return None
    for noun, strict, loose, remedy in (
        ("date", _PATTERNS["date"], _LOCAL_DATE, "Write dates as 2031-12-31, or use to_datetime"),
        ("number", _DIGITS, _LOCAL_NUMBER, "Write plain numbers, or empty such cells"),
    ):
        odd = text[~matches(text, strict)]
        if len(odd) and matches(text, f"{strict}|{loose}").mean() > 0.9:
            return f"{odd.iloc[0]!r} can't be read as a {noun}. {remedy}"
    return None


def read(cells: pd.Series, kind: str) -> Any:
    """Text for categories. Else floats, with NaN for empty cells; times are in microseconds."""
    return _READERS[kind](cells)


def _filled_text(cells: pd.Series) -> pd.Series:
    text = _categories(cells)
    return text.mask(matches(text, _NOTHING))


def _unreadable(cells: pd.Series, cell: Any, expected: str) -> ValueError:
    return ValueError(
        f"Column {cells.name!r} holds {expected}, but has the cell {str(cell)[:60]!r}. "
        "Correct it, or leave it empty."
    )


def _parsed(cells: pd.Series, parse: Callable[[pd.Series], pd.Series], expected: str) -> pd.Series:
    text = _filled_text(cells)
    values = parse(text)
    if (failed := values.isna() & text.notna()).any():
        raise _unreadable(cells, text[failed].iloc[0], expected)
    return values


def _categories(cells: pd.Series) -> pd.Series:
    try:
        return as_text(cells)
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"Column {cells.name!r} has lists of text or records in it. Split it into columns, "
            "or drop it."
        ) from None


def _parse_numbers(text: pd.Series) -> pd.Series:
    numbers = text.where(matches(text, _DIGITS)).astype("Float64")
    return numbers.fillna(text[numbers.isna()].str.lower().map(_TRUTHS).astype("Float64"))


def _numbers(cells: pd.Series) -> Float64s:
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: split column {cells.name!r} in two.")
    if cells.dtype.kind not in "biuf" and not holds_numbers(cells):
        cells = _parsed(cells, _parse_numbers, "numbers")
    values = cells.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _microseconds(cells: pd.Series) -> Float64s:
    numbers = times.as_numbers(cells.to_frame("time"))["time"]
    return np.asarray(numbers.to_numpy(np.float64, na_value=np.nan))


def _parse_dates(text: pd.Series) -> pd.Series:
    text = text.where(matches(text, _PATTERNS["date"]))
    return pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")


def _dates(cells: pd.Series) -> Float64s:
    if cells.dtype.kind != "M" or isinstance(cells.dtype, pd.ArrowDtype):
        cells = _parsed(cells, _parse_dates, "dates, written as in 2031-12-31")
    return _microseconds(cells)


def _parse_durations(text: pd.Series) -> pd.Series:
    """A bare number has no unit."""
    return pd.to_timedelta(text.mask(matches(text, _DIGITS)).astype(object), errors="coerce")


def _durations(cells: pd.Series) -> Float64s:
    if cells.dtype.kind != "m":
        cells = _parsed(cells, _parse_durations, "durations")
    return _microseconds(cells)


def _vectors(cells: pd.Series) -> Float32s:
    """(rows, width); the width is 0 if all cells are empty."""
    if cells.notna().any() and not holds_vectors(cells):
        text = _filled_text(cells).str.strip("[] ").str.replace(",", " ")
        if matches(text, r"[\s\S]*\.\.\.[\s\S]*").any():
            raise ValueError(
                f"Column {cells.name!r} holds vectors that were cut short by being turned into "
                "text. In dask, set 'dataframe.convert-string' to False before making the frame."
            )
        cells = text.str.split().rename(cells.name)
    rows = np.flatnonzero(cells.notna())
    vectors = cells.iloc[rows].to_numpy()
    lengths = np.array([np.size(vector) for vector in vectors], int)
    matrix = np.full((len(cells), lengths.max(initial=0)), np.nan, np.float32)
    for row, vector, length in zip(rows, vectors, lengths, strict=True):
        try:
            if length:
                matrix[row] = np.asarray(vector, np.float32).reshape(matrix.shape[1])
        except (TypeError, ValueError):
            raise _unreadable(cells, vector, f"vectors of {matrix.shape[1]} numbers") from None
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def of_width(vectors: Float32s, width: int, name: str) -> Float32s:
    if vectors.shape[1] == 0:
        return np.full((len(vectors), width), np.nan, np.float32)
    if vectors.shape[1] != width:
        raise ValueError(
            f"Column {name!r} holds vectors of {vectors.shape[1]} numbers, but of {width} at the "
            "fit. Make them as they were made then, or fit again."
        )
    return vectors


def is_empty(values: Any) -> Any:
    """For each cell of a column that has been read."""
    empty = np.asarray(pd.isna(values))
    return empty.all(axis=1) if empty.ndim == 2 else empty


def _meaning(text: pd.Series) -> pd.Series:
    """What 007 and 7.0 have in common, or TRUE and yes. Long ids would lose digits."""
    return _parse_numbers(text.where(text.str.len().fillna(0) < 16))


def positions(text: pd.Series, known: list[str]) -> Ints:
    """Of each cell among the `known` categories, or -1. A file may have retyped 007 or true."""
    codes, distinct = pd.factorize(text)
    index = pd.Index(known, dtype=text.dtype)
    found = index.get_indexer(distinct)
    meanings = _meaning(pd.Series(distinct[found < 0]))
    if meanings.notna().any():
        unambiguous = _meaning(pd.Series(index)).dropna().drop_duplicates(keep=False)
        places = pd.Index(unambiguous).get_indexer(meanings)
        found[found < 0] = np.append(unambiguous.index, -1)[places]
    return np.asarray(np.append(found, -1)[codes])


_READERS: dict[str, Callable[[pd.Series], Any]] = {
    "number": _numbers,
    "date": _dates,
    "duration": _durations,
    "vector": _vectors,
    "category": _categories,
}
