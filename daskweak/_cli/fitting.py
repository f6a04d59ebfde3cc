"""`daskweak fit`."""

from sklearn.base import BaseEstimator

from daskweak._cli import summaries
from daskweak._cli.jobs import Job, Summary
from daskweak._cli.methods import needs_labels, takes_bags
from daskweak._cli.outputs import write_results
from daskweak._cli.results import results_of
from daskweak._data.bags import Bags
from daskweak._data.columns import Columns
from daskweak._data.locations import Location
from daskweak._models import save

MODEL = "model"


def fit(job: Job, model: BaseEstimator, wanted: Columns) -> str:
    name = type(model).__name__
    may_be_bag_store = takes_bags(model) and wanted.roles.get("bag") is None
    if needs_labels(model) and wanted.roles.get("label") is None and not may_be_bag_store:
        raise ValueError(f"{name} needs labels. Name their column with --label.")

    def work(draft: Location) -> Summary:
        source = job.read(model, wanted, draft)
        if isinstance(source.data, Bags):
            model.fit(source.data)
        else:
            model.fit(source.data.X, source.data.y)
        save(model, draft / MODEL)
        outputs = write_results(draft, results_of(model, source.data, is_training=True), source)
        return {**summaries.of_model(model), **summaries.of_input(source), **outputs}

    roles = sorted(wanted.roles.items())
    return job.run("fit", (name, model.get_params(), roles, wanted.features, wanted.drop), work)
