"""What the runs on two small workers share."""

import multiprocessing
import resource
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import yaml
from distributed import Client, LocalCluster, SchedulerPlugin

from daskweak._models.registry import find_estimator

stores_option = click.option(
    "--stores", type=click.Path(path_type=Path), help="A folder to keep the stores in."
)


class Restarts(SchedulerPlugin):
    count = 0

    def remove_worker(self, *args: Any, **kwargs: Any) -> None:
        self.count += 1


@contextmanager
def small_workers() -> Iterator[Restarts]:
    """An active client with two workers of 1 GiB each."""
    local: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1 GiB", **local) as cluster,
        Client(cluster),
    ):
        cluster.scheduler.add_plugin(restarts := Restarts())
        yield restarts


@contextmanager
def store_folder(kept: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = kept or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def make_model(method: str, **usual: Any) -> Any:
    """The seeded estimator for "NAME,PARAMETER=VALUE,...", with those of `usual` that it takes."""
    name, *settings = method.split(",")
    model, usual = find_estimator(name)(), {"random_state": 0, **usual}
    params = {key: value for key, value in usual.items() if key in model.get_params()}
    pairs = (setting.split("=") for setting in settings)
    return model.set_params(**params | {key: yaml.safe_load(value) for key, value in pairs})


def peak_mebibytes() -> int:
    """On Linux this includes the parent's peak, which is why the parent writes no stores."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def in_own_process(function: Any, *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def echo_row(cells: Iterable[object]) -> None:
    click.echo("| " + " | ".join(map(str, cells)) + " |")


def echo_header(*names: str) -> None:
    echo_row(names)
    echo_row(["---"] * len(names))
