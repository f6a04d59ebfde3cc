"""`daskweak fit`."""

from typing import Any

from sklearn.base import BaseEstimator

from daskweak._cli import summaries
from daskweak._cli.inputs import read_input
from daskweak._cli.jobs import Job, Summary
from daskweak._cli.links import link_files, read_links
from daskweak._cli.methods import needs_labels, takes_bags, takes_label_matrix
from daskweak._cli.outputs import write_results
from daskweak._data.bags import Bags
from daskweak._data.columns import Columns
from daskweak._data.tables import Table
from daskweak._locations import Location
from daskweak._models import save
from daskweak.tables._results import results_of

MODEL = "model"


def fit(job: Job, model: BaseEstimator, wanted: Columns, links: dict[str, str | None]) -> str:
    name = type(model).__name__
    may_be_bag_store = takes_bags(model) and wanted.roles.get("bag") is None
    n_labels = sum(k.startswith("label") and v is not None for k, v in wanted.roles.items())
    if needs_labels(model) and not n_labels and not may_be_bag_store:
        raise ValueError(f"{name} needs labels. Name their column with --label.")
    if n_labels > 1 and not takes_label_matrix(model):
        raise ValueError(
            f"{name} takes one --label. For several, choose a method of daskweak.multilabel, "
            "such as binary-relevance."
        )

    files = link_files(model, links)

    def work(draft: Location) -> Summary:
        source = read_input(job.source, model, wanted, draft)
        if isinstance(source.data, Bags):
            model.fit(source.data)
        else:
            pairs = {kind: read_links(file, source.data.ids) for kind, file in files.items()}
            model.fit(source.data.X, _labels_of(source.data), **pairs)
        save(model, draft / MODEL)
        outputs = write_results(
            draft, results_of(model, getattr(source.data, "X", source.data), fitted=True), source
        )
        return {
            **summaries.of_model(model),
            **summaries.of_rules(model, source),
            **summaries.of_input(source),
            **outputs,
        }

    roles = sorted(wanted.roles.items()) + [(kind, file.stamp()) for kind, file in files.items()]
    return job.run("fit", (name, model.get_params(), roles, wanted.features, wanted.drop), work)


def _labels_of(table: Table) -> Any:
    """A matrix goes as a frame, whose columns' names the model keeps."""
    if not (names := list(table.columns.label_matrix.values())):
        return table.y
    import dask.dataframe as dd  # Slow to import, and needed for nothing else.

    return dd.from_dask_array(table.y, columns=names)
