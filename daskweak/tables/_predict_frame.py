from collections.abc import Hashable, Sequence
from operator import itemgetter
from typing import Any

import dask
import dask.array as da
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.pipeline import Pipeline

from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks
from daskweak._data.columns import Columns, listing
from daskweak._data.frames import frame_of_parts, partition_heights, split_frame
from daskweak._data.tables import Table
from daskweak.tables._encoder import TableEncoder
from daskweak.tables._instances import instance_sheet
from daskweak.tables._results import Results, id_column, results_of
from daskweak.tables._training import last_step, names_matched, prepared


def predict_frame(
    model: Any,
    df: Any,
    keep: Hashable | Sequence[Hashable] = (),
    *,
    features: Sequence[Hashable] | None = None,
    fitted: bool = False,
    y: Any = None,
) -> Any:
    """A model's results beside your own columns, each on the row that it belongs to.

    Parameters
    ----------
    model : a fitted estimator or pipeline
    df : pandas or dask DataFrame, Table or Bags
        The last two bring their ids.
    keep : list of column names
        The columns of a frame to show beside the results.
    features : list of column names, optional
        By default those that the model was fitted on, by name; if it knows no names, all that are
        not kept. A column may hold vectors.
    fitted : bool
        These are the rows of the fit, in its order. Take what it solved for them, such as
        `transduction_`, instead of predicting them as new.
    y : array, optional
        The labels that the fit was given. This implies `fitted`, and adds `given` and `origin`.

    Returns
    -------
    DataFrame
        `label`, and where the method has them `confidence` and `runner_up`, or `distance`. It is a
        lazy dask frame for a dask frame or a Table, and otherwise in memory. A frame's index stays.
    """
    if not hasattr(last_step(model), "predict"):
        raise ValueError(f"{type(last_step(model)).__name__} predicts nothing. Use its transform.")

    def results_for(X: Any) -> Results:
        with names_matched():
            X = prepared(model, X)
            return results_of(last_step(model), X, fitted=fitted or y is not None, y=y)

    keep = list(keep) if isinstance(keep, list | tuple | pd.Index) else [keep]
    if isinstance(df, Table | Bags):
        if keep or features:
            raise ValueError(f"keep and features are for frames, not for a {type(df).__name__}.")
        results = results_for(df if isinstance(df, Bags) else df.X)
        sheet = results.sheet(id_column(df, getattr(df, "columns", None), results.columns))
        return sheet.lazy() if isinstance(df, Table) else sheet.lazy().compute()

    if not hasattr(df, "columns"):
        raise ValueError(f"df must be a DataFrame, a Table or Bags, not a {type(df).__name__}.")
    keep = Columns(features=keep).find(list(df.columns), "df").features if keep else []
    X = _features(model, df, keep, features)
    results = results_for(X)
    if taken := [name for name in keep if name in results.columns]:
        raise ValueError(f"The results have a column {listing(taken)} too. Rename yours.")
    if not dask.is_dask_collection(df):
        return _beside(df, keep, *dask.compute(*results.sheet({}, [len(df)]).parts()))
    sheet = results.sheet({}, X.chunks[0] if isinstance(X, da.Array) else partition_heights(df))
    pairs = zip(df.to_delayed(), sheet.parts(), strict=True)
    parts = [dask.delayed(_beside)(own, keep, found) for own, found in pairs]
    return frame_of_parts(parts, sheet.heights, _beside(df._meta, keep, sheet.empty()))


def instance_frame(model: Any, bags: Bags) -> Any:
    """A lazy dask frame with each instance's `bag`, `tile`, extras and `score`.

    `tile` is the instance's place within its bag, from 0. An extra such as `coords`, with two
    values for each instance, becomes `coords_0` and `coords_1`.
    """
    scores = as_row_blocks(last_step(model).instance_scores(prepared(model, bags)))
    return instance_sheet(bags, scores).lazy()


def _features(model: Any, df: Any, keep: list[Any], features: Sequence[Any] | None) -> Any:
    first = model[0] if isinstance(model, Pipeline) else model
    names = list(getattr(first, "feature_names_in_", []))
    if isinstance(first, TableEncoder):
        return df
    wanted = Columns(features=features or names, drop=() if features or names else keep)
    if names:
        # Such a model may take text, or pick columns by name. Numbers are quicker as blocks.
        pick = itemgetter(wanted.find(list(df.columns), "df").features)
        if not dask.is_dask_collection(df):
            return pick(df)
        if not all(map(is_numeric_dtype, pick(df.dtypes))):
            return df.map_partitions(pick)  # Unlike df[...], it can't change the partitions.
    return split_frame(df, wanted, ()).X


def _beside(part: pd.DataFrame, keep: list[Any], results: pd.DataFrame) -> pd.DataFrame:
    return part[keep].assign(**{name: cells.array for name, cells in results.items()})
