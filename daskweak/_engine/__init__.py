"""Aligned row blocks and the passes over them. dask runs everything; no method is known here."""

from daskweak._engine.blocks import Blocks
from daskweak._engine.checks import working_dtype
from daskweak._engine.config import setting
from daskweak._engine.exchange import exchange, fold_pairs
from daskweak._engine.iterations import Iterations
from daskweak._engine.rows import Block, Rows, is_sparse, map_rows, open_column, open_rows
from daskweak._engine.sampling import Sample, sample, take
from daskweak._engine.schedulers import restart_if_lost
from daskweak._engine.scratch import Scratch, scratch_for
from daskweak._engine.session import session

__all__ = [
    "Block",
    "Blocks",
    "Iterations",
    "Rows",
    "Sample",
    "Scratch",
    "exchange",
    "fold_pairs",
    "is_sparse",
    "map_rows",
    "open_column",
    "open_rows",
    "restart_if_lost",
    "sample",
    "scratch_for",
    "session",
    "setting",
    "take",
    "working_dtype",
]
