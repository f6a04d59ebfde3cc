import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
from dask.utils import parse_bytes

from benchmarks.markdown import echo_header, echo_row
from benchmarks.scale.hosts import HOSTS
from benchmarks.scale.jobs import Job
from benchmarks.scale.runs import Run, measure
from benchmarks.scale.stores import SHAPES, Stores
from daskweak._models.registry import estimators

_COLUMNS = "s", "CPU s", "reads", "client, MB", "worker, MB", "spilled, MB", "restarts", "result"


def _cells(run: Run) -> Iterator[object]:
    yield from (f"{value:.1f}" for value in (run.seconds, run.cpu_seconds, run.reads))
    yield from (round(size / 1e6) for size in (run.client_peak, run.worker_peak, run.spilled))
    yield from (run.restarts, run.outcome)


@click.command()
@click.argument("jobs", nargs=-1)
@click.option("--rows", "sizes", multiple=True, default=[640_000, 6_400_000], show_default=True)
@click.option("--on", "where", type=click.Choice(list(HOSTS)), default="cluster", show_default=True)
@click.option("--memory", default="2 GiB", show_default=True, help="For both workers, or the cap.")
@click.option("--shape", type=click.Choice(list(SHAPES)), default="blobs", show_default=True)
@click.option("--bag-size", default=50, show_default=True)
@click.option("--stores", "kept", type=Path, help="A folder to keep the stores in.")
def main(
    jobs: tuple[str, ...],
    sizes: tuple[int, ...],
    where: str,
    memory: str,
    shape: str,
    bag_size: int,
    kept: Path | None,
) -> None:
    """Run JOBS on zarr stores of 32 float32 features, and write their results for every row.

    A job is a method, such as Krab or KMeans,n_clusters=auto; the default is all of them. One with
    a prefix, such as choose_k:KMeans, uses the method in another way: stability, coarsen,
    cross_val_score or train_test_split. "read:" only reads the store.
    """
    echo_header("job", "rows", *_COLUMNS)
    with tempfile.TemporaryDirectory() as temporary:
        stores = Stores(kept or Path(temporary), shape, bag_size)
        stores.folder.mkdir(parents=True, exist_ok=True)
        for job in jobs or estimators():
            try:
                runs = measure(Job(job), stores, sizes, where, parse_bytes(memory))
            except Exception as error:  # Running out of memory takes many forms.
                echo_row([job, f"Failed: {error!r}"])
                continue
            for n_rows, run in zip(sizes, runs, strict=True):
                echo_row([job, f"{n_rows:,}", *_cells(run)])


if __name__ == "__main__":
    main()
