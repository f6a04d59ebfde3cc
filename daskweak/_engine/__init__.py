"""Aligned row blocks and the passes over them. dask runs everything; no method is known here."""

from daskweak._engine.blocks import Blocks, sized
from daskweak._engine.checkpoints import checkpointed, lineage_of, named_input, recorded_seed
from daskweak._engine.checks import checked_weights, working_dtype
from daskweak._engine.config import logger, size_setting
from daskweak._engine.exchange import at_one_worker, exchange, fold_pairs
from daskweak._engine.iterations import Iterations
from daskweak._engine.layout import count_blocks, stack
from daskweak._engine.regroup import Regrouping, regroup
from daskweak._engine.rows import Block, Rows, is_sparse, map_rows, open_column, open_rows
from daskweak._engine.sampling import (
    Sample,
    new_seed,
    require_sample_room,
    sample,
    sample_size,
    take,
)
from daskweak._engine.schedulers import concurrently, restart_if_lost
from daskweak._engine.scratch import Scratch, scratch_for
from daskweak._engine.session import once, retrying, session, warn
from daskweak._engine.sizes import require_memory

__all__ = [
    "Block",
    "Blocks",
    "Iterations",
    "Regrouping",
    "Rows",
    "Sample",
    "Scratch",
    "at_one_worker",
    "checked_weights",
    "checkpointed",
    "concurrently",
    "count_blocks",
    "exchange",
    "fold_pairs",
    "is_sparse",
    "lineage_of",
    "logger",
    "map_rows",
    "named_input",
    "new_seed",
    "once",
    "open_column",
    "open_rows",
    "recorded_seed",
    "regroup",
    "require_memory",
    "require_sample_room",
    "restart_if_lost",
    "retrying",
    "sample",
    "sample_size",
    "scratch_for",
    "session",
    "size_setting",
    "sized",
    "stack",
    "take",
    "warn",
    "working_dtype",
]
