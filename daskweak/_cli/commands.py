"""The commands. Each imports its work late, so that --help answers at once."""

from typing import TYPE_CHECKING, Any

import click

from daskweak import __version__
from daskweak._cli import options
from daskweak._cli.messages import BadInput, plain_messages

if TYPE_CHECKING:
    from daskweak._cli.jobs import Job
    from daskweak._cli.workers import Workers


@click.group(name="weak", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="daskweak")
def main() -> None:
    """Clustering, semi-supervised and multi-instance learning on data of any size."""


@main.command()
@click.argument("method")
@options.source
@options.output
@options.params
@options.columns
@options.steps
@click.option("--cv", type=click.IntRange(2), metavar="N", help="Cross-validate with N folds.")
@options.links
@options.dialect
@options.workers
@options.overwrite
def fit(**given: Any) -> None:
    """Fit a method, and write the model, its results and a report.

    INPUT is a file, folder, glob or URL of CSV, Parquet, zarr, .npy or .npz, or a folder with a
    file for each bag. COL is a column's name, or its number from 0. Repeat --label for a
    multi-label method. `daskweak methods` lists the methods.

    \b
      daskweak fit label-propagation embeddings/ -o out --id id --labels labels.csv
      daskweak fit bag-classifier slides/ -o out --labels slides.csv --group patient --cv 5
      daskweak fit kmeans customers.csv -o out --id id --encode -p n_clusters=auto
    """
    with plain_messages():
        from daskweak._cli.fitting import Fit
        from daskweak._cli.parameters import build, parse_params
        from daskweak._cli.reading import Reading
        from daskweak._cli.steps import Steps

        model = build(given["method"], parse_params(given["params"]))
        steps = Steps(given["encode"], given["scale"], given["pca"])
        links = {kind: given[kind] for kind in ("must_link", "cannot_link")}
        click.echo(Fit.of(model, Reading.of(given), steps, given["cv"], links).run(_job(given)))


@main.command()
@click.argument("fitted", metavar="FIT")
@options.source
@options.output
@options.identities
@options.dialect
@options.workers
@options.overwrite
def predict(**given: Any) -> None:
    """Apply a finished fit to new rows or bags.

    FIT is the output folder of `daskweak fit`, or a model from `daskweak.save`. The columns of
    INPUT are matched by name, in any order, and compared with those of the fit.
    """
    with plain_messages():
        from daskweak._cli import predicting
        from daskweak._cli.reading import Reading

        click.echo(predicting.predict(_job(given), given["fitted"], Reading.of(given)))


@main.command()
@click.argument("job_file", metavar="JOB.yaml")
@options.workers
@options.overwrite
@click.pass_context
def run(context: click.Context, job_file: str, **given: Any) -> None:
    """Run the job that a YAML file describes.

    Its keys are method, input, output, params and the long options of `fit`; with model in place
    of method, those of `predict`. Paths start from the file's folder.

    \b
      method: kmeans
      input: customers.csv
      output: segments
      params: {n_clusters: auto}
      id: customer
      encode: true
    """
    with plain_messages():
        from daskweak._cli.job_files import read_job

        command, values = read_job(job_file, fit, predict)
    for name, value in given.items():
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            values[name] = value
    try:
        job = command.make_context(command.name, [], context, default_map=values)
    except click.BadParameter as error:
        raise BadInput(f"In {job_file}: {error.format_message()}") from error
    job.params["scheduler"] = values.get("scheduler")  # Or the environment would beat the flag.
    with job:
        command.invoke(job)


@main.command()
@click.argument("fitted", metavar="FIT")
@click.option("-n", default=20, type=click.IntRange(1), show_default=True, help="How many.")
@options.workers
def suggest(fitted: str, n: int, **given: Any) -> None:
    """Name the rows or bags to label next, as CSV.

    FIT is the output folder of a classifier's `daskweak fit`. Its input and labels are read again,
    so what you have labelled since is left out.
    """
    with plain_messages():
        from daskweak._cli import suggesting

        click.echo(suggesting.suggest(fitted, n, _workers(given)), nl=False)


@main.command()
@options.source
@click.argument("output", metavar="STORE.zarr")
@options.columns
@click.option("--files-are-bags", is_flag=True, help="Each CSV or Parquet file is a bag.")
@options.dialect
@options.overwrite
def convert(**given: Any) -> None:
    """Write a table or bags as one zarr store, which every later job reads faster.

    The store keeps the ids, labels and column names. With --bag or --files-are-bags, or from a
    folder of arrays, it is a store of bags.
    """
    with plain_messages():
        from daskweak._cli import converting
        from daskweak._cli.reading import Reading
        from daskweak._locations import Location

        source, store = Location.of(given["source"]), Location.of(given["output"])
        flags = given["files_are_bags"], given["overwrite"]
        click.echo(converting.convert(source, store, Reading.of(given), *flags))


@main.command()
@click.argument("method", required=False)
def methods(method: str | None) -> None:
    """List the methods, or describe one and its parameters."""
    with plain_messages():
        from daskweak._cli.methods import describe, overview

        click.echo(overview() if method is None else describe(method))


def _job(given: dict[str, Any]) -> "Job":
    from daskweak._cli.jobs import Job
    from daskweak._locations import Location

    source, output = Location.of(given["source"]), Location.of(given["output"])
    return Job(source, output, _workers(given), given["overwrite"])


def _workers(given: dict[str, Any]) -> "Workers":
    from daskweak._cli.workers import Workers

    if given["workers"] and not given["scheduler"]:
        raise ValueError("--workers counts the workers of a cluster. Name it with --scheduler.")
    return Workers(given["scheduler"], given["workers"] or 1, given["wait"])
