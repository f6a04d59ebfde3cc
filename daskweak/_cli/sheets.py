"""Frames as CSV and Parquet files, in which users' text stays text."""

import csv
import re

import dask
import pandas as pd
from dask.delayed import Delayed

from daskweak._locations import Location
from daskweak.tables._sheets import Sheet

# What a spreadsheet can open, less the header. One task writes that much as one file.
MAX_FILE_ROWS = 1_048_575

# Text that a spreadsheet would run. A number or a lone sign is harmless, and may well be a label.
_FORMULA = re.compile(r"(?![-+](?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\Z)(?=[-+=@\t\r])")


def file_name(stem: str, n_rows: int) -> str:
    return f"{stem}.csv" if n_rows <= MAX_FILE_ROWS else f"{stem}.parquet"


def write_lazily(target: Location, sheet: Sheet) -> list[Delayed]:
    """The tasks that write one file, or for many rows a folder with a Parquet file a frame."""
    frames = sheet.parts()
    if sum(sheet.heights) <= MAX_FILE_ROWS:
        return [dask.delayed(write)(target, dask.delayed(pd.concat)(frames))]
    target.make_folder()
    return [
        dask.delayed(write)(target / f"part-{number:06}.parquet", frame)
        for number, frame in enumerate(frames)
    ]


def write(target: Location, frame: pd.DataFrame) -> None:
    if target.name.endswith(".csv"):
        target.write_text(as_csv(frame))
        return
    with target.open("wb") as stream:
        frame.to_parquet(stream, index=False)


def as_csv(frame: pd.DataFrame) -> str:
    texts = {
        name: _as_text(cells.astype("string"))
        for name, cells in frame.select_dtypes(["string", object]).items()
    }
    header = _as_text(pd.Series(frame.columns, dtype="string"))
    # Minimal quoting can leave a carriage return bare, where it would start a new row.
    has_return = any(c.str.contains("\r", regex=False).any() for c in [header, *texts.values()])
    return pd.DataFrame({**frame, **texts}).to_csv(
        index=False,
        header=header.tolist(),
        lineterminator="\n",
        quoting=csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL,
    )


def _as_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe makes a spreadsheet show a formula instead of running it."""
    suspects = cells[cells.str.startswith(tuple("-+=@\t\r"), na=False)].unique()
    formulas = cells.isin([cell for cell in suspects if _FORMULA.match(cell)])
    return cells.mask(formulas, "'" + cells) if formulas.any() else cells
