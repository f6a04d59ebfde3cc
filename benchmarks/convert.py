"""`daskweak convert` on a large CSV, beside DuckDB alone. Run `python -m benchmarks.convert`."""

import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.markdown import echo_header, echo_row

_SAMPLE_ROWS, _FEATURES = 16384, 64
# The reader's part of the work: every cell parsed and handed to Python, and nothing kept.
_READ = """
import sys, duckdb
print(sum(len(batch) for batch in duckdb.read_csv(sys.argv[1]).to_arrow_reader(65536)))
"""


def _write(table: Path, n_bytes: float) -> None:
    """An id, a label that most rows lack, and features of six decimals, which repeat in turn."""
    draw = random.Random(0).uniform
    sample = [",".join(f"{draw(-4, 4):.6f}" for _ in range(_FEATURES)) for _ in range(_SAMPLE_ROWS)]
    with table.open("w") as file:
        file.write(",".join(["id", "label", *(f"f{i}" for i in range(_FEATURES))]) + "\n")
        for row in itertools.count():
            label = "" if row % 100 else row % 7
            n_bytes -= file.write(f"row{row},{label},{sample[row % _SAMPLE_ROWS]}\n")
            if n_bytes <= 0:
                return


class Run(NamedTuple):
    seconds: float
    peak_mebibytes: int


def _python(*arguments: object) -> Run:
    """A whole process, imports included."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(command)} failed.")
    return Run(time.perf_counter() - start, usage.ru_maxrss // 1024)


def _side_by_side(table: Path, store: Path, repeats: int) -> tuple[Run, Run]:
    """The best run of DuckDB alone, and of the conversion, which take turns."""
    reads, conversions = [], []
    for _ in range(repeats):
        reads.append(_python("-c", _READ, table))
        roles = "--id", "id", "--label", "label"
        conversions.append(_python("-m", "daskweak", "convert", table, store, *roles))
        shutil.rmtree(store)
    return min(reads), min(conversions)


@click.command()
@click.option("--gigabytes", "sizes", type=float, multiple=True, default=[0.5, 2])
@click.option("--repeats", default=3, show_default=True)
@click.option(
    "--tables", type=click.Path(path_type=Path), help="A folder to keep the CSV files in."
)
def main(sizes: tuple[float, ...], repeats: int, tables: Path | None) -> None:
    """Time both as whole processes. It takes twice the largest size on disk."""
    echo_header("CSV, GB", "DuckDB, s", "convert, s", "ratio", "DuckDB, MiB", "convert, MiB")
    with tempfile.TemporaryDirectory() as temporary:
        (folder := tables or Path(temporary)).mkdir(parents=True, exist_ok=True)
        for size in sizes:
            if not (table := folder / f"{size}.csv").exists():
                _write(table, size * 1e9)
            alone, ours = _side_by_side(table, Path(temporary) / "table.zarr", repeats)
            figures = table.stat().st_size / 1e9, alone.seconds, ours.seconds
            cells = [f"{figure:.2f}" for figure in (*figures, ours.seconds / alone.seconds)]
            echo_row([*cells, alone.peak_mebibytes, ours.peak_mebibytes])


if __name__ == "__main__":
    main()
