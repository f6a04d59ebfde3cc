"""A text file, however it is packed and encoded, as plain UTF-8 on the local disk."""

import io
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
from fsspec.compression import compr
from fsspec.utils import infer_compression

from daskweak._data.blocks import unique_name
from daskweak._data.columns import listing
from daskweak._data.dialect import DialectError
from daskweak._locations import Location


def plain_copy(location: Location, encoding: str | None, folder: str) -> str:
    """The path of a copy in `folder`, with one kind of line ending and of blank line."""
    path = f"{folder}/{unique_name('plain')}.csv"
    with location.open() as packed, open(path, "w", encoding="utf-8") as copy:
        try:
            with _unpacked(location, packed) as stream:
                lines = io.TextIOWrapper(stream, encoding or "utf-8")
                copy.writelines("\n" if line.isspace() else line for line in lines)
        except UnicodeError as error:
            raise not_in(encoding or "UTF-8", location) from error
        except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile) as error:
            if isinstance(error, ConnectionError) or getattr(error, "errno", None):
                raise  # The network's or the disk's fault, not the file's.
            raise ValueError(f"{location} cannot be unpacked: {error}") from error
    return path


@contextmanager
def _unpacked(location: Location, packed: IO[bytes]) -> Iterator[IO[bytes]]:
    name = location.name.lower()
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed) as archive:
            names = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX/" not in n]
            if len(names) != 1:
                raise ValueError(f"{location} holds [{listing(names)}], not one table. Unpack it.")
            yield archive.open(names[0])
    elif name.endswith(".zst"):
        yield pa.input_stream(packed, "zstd")
    else:
        yield compr[infer_compression(name)](packed, mode="rb")


def not_in(encoding: str, location: Location) -> DialectError:
    return DialectError(
        f"{location} is not {encoding} text.",
        "Name its encoding with --encoding (encoding= in Python): Excel writes cp1252 in western "
        "Europe and the Americas, or else utf-16.",
    )
