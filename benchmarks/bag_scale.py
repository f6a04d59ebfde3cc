"""Bag methods on zarr stores that outgrow their workers. Run `python -m benchmarks.bag_scale`."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import click
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

from benchmarks import scale
from benchmarks.planted import planted_bags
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


def _stored(folder: Path, n_bags: int, size: Size, seed: int) -> Path:
    path = folder / f"{n_bags}x{size.n_instances}-{seed}.zarr"
    if not path.exists():
        planted_bags(n_bags, size.n_instances, size.share, seed).to_zarr(path)
    return path


def _model(method: str) -> Any:
    model = scale.make_model(method)
    return model if is_classifier(model) else make_pipeline(model, LinearClassifier())


def _measure(method: str, train: Path, test: Path) -> list[object]:
    with scale.small_workers() as restarts:
        _model(method).fit(_WARM_UP, _WARM_UP.labels)
        bags, held_out = Bags.from_zarr(train), Bags.from_zarr(test)
        start = time.perf_counter()
        model = _model(method).fit(bags, bags.labels)
        seconds, accuracy = time.perf_counter() - start, model.score(held_out, held_out.labels)
        return [f"{seconds:.1f}", f"{accuracy:.3f}", restarts.count, scale.peak_mebibytes()]


@click.command()
@click.argument("methods", nargs=-1, required=True)
@click.option("--size", "sizes", type=click.Choice(list(SIZES)), multiple=True, default=list(SIZES))
@scale.stores_option
def main(methods: tuple[str, ...], sizes: tuple[str, ...], stores: Path | None) -> None:
    """Fit METHODS, such as CCE or MISVM,kernel=linear, on two workers of 1 GiB each.

    A transformer is followed by LinearClassifier. The stores take 3.3 GB.
    """
    scale.echo_header(
        "method", "bags", "seconds", "held-out accuracy", "restarts", "client's peak, MiB"
    )
    with scale.store_folder(stores) as folder:
        for size in map(SIZES.__getitem__, sizes):
            train = scale.in_own_process(_stored, folder, size.n_bags, size, 0)
            test = scale.in_own_process(_stored, folder, size.n_test_bags, size, 1)
            for method in methods:
                cells = scale.in_own_process(_measure, method, train, test)
                shape = f"{size.n_bags:,} of {size.n_instances:,}"
                scale.echo_row([method, shape, *cells])


if __name__ == "__main__":
    main()
