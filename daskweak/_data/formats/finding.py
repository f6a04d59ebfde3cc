"""Which files make up an input, and in which format, by their names."""

import re
from collections import Counter
from typing import Literal, TypeAlias

from daskweak._locations import Location

Format: TypeAlias = Literal["zarr", "npy", "archive", "parquet", "csv", "arff", "matlab"]

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "npy": (".npy",),
    "archive": (".npz", ".h5", ".hdf5"),
    "parquet": (".parquet", ".parq", ".pq"),
    "csv": (".csv", ".tsv", ".tab", ".txt", ".data", ".dat"),
    "arff": (".arff",),
    "matlab": (".mat",),
}
ARRAY_FILES = ("npy", "archive")
_COMPRESSED = re.compile(r"\.(gz|zst|bz2|xz|zip)$")
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def find_format(location: Location) -> tuple[Format, list[Location]]:
    """The format of an input, and its files unless it is zarr."""
    if any((location / marker).exists() for marker in _ZARR_MARKERS):
        return "zarr", []
    files = location.input_files()
    if files != [location]:
        # Writers leave notes such as _SUCCESS and .crc files beside their data.
        files = [file for file in files if not re.search(r"/[._]", location.below(file))]
    if not files:
        problem = "holds no data files" if location.exists() else "does not exist"
        raise FileNotFoundError(f"{location} {problem}.")
    # A table of labels, notes and pictures often lie beside the files of bags.
    counts = Counter(map(_format_of, files))
    arrays = [file for file in files if _format_of(file) in ARRAY_FILES]
    if len(arrays) > max(counts["csv"], counts["parquet"]):
        return _format_of(arrays[0]) or "npy", arrays
    if None in counts:
        known = ", ".join(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
        raise ValueError(
            f"Cannot tell the format of {next(f for f in files if not _format_of(f))}. Give a zarr "
            f"store, or files that end in {known}; a glob such as 'folder/*.parquet' picks some "
            "of a folder's files."
        )
    kind = _format_of(files[0])
    assert kind is not None
    for file in files[1:]:
        if kind not in ("csv", "parquet") or _format_of(file) != kind:
            raise ValueError(
                f"{location} holds {files[0].name} and {file.name}, which are not parts of one "
                "Parquet or CSV table. Name one file, or a glob such as 'folder/*.parquet'."
            )
    return kind, files


def _format_of(file: Location) -> Format | None:
    name = file.name.lower()
    if _COMPRESSED.sub("", name).endswith(_SUFFIXES["csv"]):
        return "csv"
    return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), None)
