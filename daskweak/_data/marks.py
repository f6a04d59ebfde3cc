"""A store's *mark* gives its kind, its format version and an id for this write, and says whether
the write finished. A zarr group keeps it in its attributes, any other folder in a JSON file.
"""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from daskweak._locations import MARK_FILE, Location

FORMAT = 1

ZARR_KINDS = frozenset({"bags", "result", "table"})
ZARR_FILE = "zarr.json"


class StoreError(ValueError):
    """A store is unfinished, damaged, too new, or not what was asked for."""


@dataclass(frozen=True, slots=True)
class Mark:
    kind: str
    format: int
    write_id: str
    complete: bool
    contents: dict[str, Any]
    """What a reader must know to find everything that was written."""

    @property
    def file_name(self) -> str:
        return ZARR_FILE if self.kind in ZARR_KINDS else MARK_FILE


def read_mark(location: Location) -> Mark | None:
    """The mark of a store of ours, finished or not. None for anything else."""
    try:
        if (text := (location / MARK_FILE).text_if_any()) is not None:
            fields = json.loads(text)
        else:
            text = (location / ZARR_FILE).text_if_any()
            attributes = {} if text is None else json.loads(text).get("attributes", {})
            if (fields := attributes.get("daskweak")) is None:
                return None
        version = int(fields["format"])
        if version <= FORMAT:
            return Mark(**fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"{location} is damaged: its mark is unreadable ({error}).") from error
    raise StoreError(
        f"{location} has format {version}, and this daskweak reads up to format {FORMAT}. "
        "Upgrade daskweak."
    )


def write_mark(location: Location, mark: Mark) -> None:
    document = asdict(mark)
    if mark.kind in ZARR_KINDS:
        document = {"zarr_format": 3, "node_type": "group", "attributes": {"daskweak": document}}
    (location / mark.file_name).publish(json.dumps(document, indent=2).encode())


def amend(location: Location, mark: Mark, contents: dict[str, Any]) -> Mark:
    """In one step, change what the mark of a zarr store says that it holds."""
    if read_mark(location) != mark:
        raise StoreError(f"{location} was changed by another writer meanwhile. Try again.")
    mark = replace(mark, contents=mark.contents | contents)
    group = json.loads((location / ZARR_FILE).read_text())
    group["attributes"]["daskweak"] = asdict(mark)
    group.pop("consolidated_metadata", None)  # It would give the arrays' former shapes.
    (location / ZARR_FILE).publish(json.dumps(group, indent=2).encode())
    return mark
