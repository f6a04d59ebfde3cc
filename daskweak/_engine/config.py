"""The `daskweak.*` keys of `dask.config`."""

from typing import Any

import dask
from dask.utils import parse_bytes

DEFAULTS = {
    "block-size": "auto",
    "memory-budget": "auto",
    "progress": "auto",
}
dask.config.update_defaults({"daskweak": DEFAULTS})


def setting(name: str) -> Any:
    """The value that the user chose, or None where it is left to the engine."""
    value = dask.config.get(f"daskweak.{name}", "auto")
    return None if value == "auto" else value


def size_setting(name: str) -> int | None:
    """A setting such as "64 MiB", in bytes."""
    value = setting(name)
    return None if value is None else parse_bytes(value)
