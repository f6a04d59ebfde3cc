"""Bag methods on zarr stores that outgrow their workers. Run `python -m benchmarks.bag_scale`."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import click
import yaml
from distributed import Client, LocalCluster, SchedulerPlugin
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

from benchmarks.planted import planted_bags
from daskweak._models.registry import find_estimator
from daskweak.linear_model import LinearClassifier
from daskweak.mil import Bags


class Size(NamedTuple):
    n_bags: int
    n_test_bags: int
    n_instances: int  # in a bag
    share: float  # of a positive bag's instances that are planted


SIZES = {
    "20k": Size(20_000, 2000, 50, 0.02),
    "200k": Size(200_000, 2000, 50, 0.02),
    "huge": Size(20, 10, 500_000, 0.01),
}
_WARM_UP = planted_bags(60, 20, 0.1, seed=2)


class _Restarts(SchedulerPlugin):
    count = 0

    def remove_worker(self, *args: Any, **kwargs: Any) -> None:
        self.count += 1


def _stored(folder: Path, n_bags: int, size: Size, seed: int) -> Path:
    path = folder / f"{n_bags}x{size.n_instances}-{seed}.zarr"
    if not path.exists():
        planted_bags(n_bags, size.n_instances, size.share, seed).to_zarr(path)
    return path


def _model(method: str) -> Any:
    name, *settings = method.split(",")
    model = find_estimator(name)()
    params = {"random_state": 0} if "random_state" in model.get_params() else {}
    pairs = (setting.split("=") for setting in settings)
    model.set_params(**params | {key: yaml.safe_load(value) for key, value in pairs})
    return model if is_classifier(model) else make_pipeline(model, LinearClassifier())


def _peak_mebibytes() -> int:
    """On Linux this includes the parent's peak, which is why the parent writes no stores."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def _measure(method: str, train: Path, test: Path) -> list[object]:
    local: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1 GiB", **local) as cluster,
        Client(cluster),
    ):
        cluster.scheduler.add_plugin(restarts := _Restarts())
        _model(method).fit(_WARM_UP, _WARM_UP.labels)
        bags, held_out = Bags.from_zarr(train), Bags.from_zarr(test)
        start = time.perf_counter()
        model = _model(method).fit(bags, bags.labels)
        seconds, accuracy = time.perf_counter() - start, model.score(held_out, held_out.labels)
        return [f"{seconds:.1f}", f"{accuracy:.3f}", restarts.count, _peak_mebibytes()]


def _in_own_process(function: Any, *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


@click.command()
@click.argument("methods", nargs=-1, required=True)
@click.option("--size", "sizes", type=click.Choice(list(SIZES)), multiple=True, default=list(SIZES))
@click.option("--stores", type=click.Path(path_type=Path), help="A folder to keep the stores in.")
def main(methods: tuple[str, ...], sizes: tuple[str, ...], stores: Path | None) -> None:
    """Fit METHODS, such as CCE or MISVM,kernel=linear, on two workers of 1 GiB each.

    A transformer is followed by LinearClassifier. The stores take 3.3 GB.
    """
    click.echo("| method | bags | seconds | held-out accuracy | restarts | client's peak, MiB |")
    click.echo("| --- " * 6 + "|")
    with ExitStack() as stack:
        folder = stores or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        for size in map(SIZES.__getitem__, sizes):
            train = _in_own_process(_stored, folder, size.n_bags, size, 0)
            test = _in_own_process(_stored, folder, size.n_test_bags, size, 1)
            for method in methods:
                cells = _in_own_process(_measure, method, train, test)
                shape = f"{size.n_bags:,} of {size.n_instances:,}"
                click.echo("| " + " | ".join(map(str, [method, shape, *cells])) + " |")


if __name__ == "__main__":
    main()
