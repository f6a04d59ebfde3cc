"""`daskweak fit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import BaseEstimator, is_classifier

from daskweak._cli import findings, profiles, summaries
from daskweak._cli import steps as preparation
from daskweak._cli.fits import MODEL
from daskweak._cli.inputs import Input
from daskweak._cli.jobs import SCRATCH, Job
from daskweak._cli.label_files import LabelFile
from daskweak._cli.links import link_files, read_links
from daskweak._cli.methods import needs_labels, takes_bags, takes_label_matrix
from daskweak._cli.outputs import write_results
from daskweak._cli.reading import Reading
from daskweak._cli.reporting import Outcome, run_and_report
from daskweak._cli.steps import Steps
from daskweak._cli.summaries import Summary
from daskweak._data.columns import listing
from daskweak._engine import logger
from daskweak._locations import Location
from daskweak._models import save
from daskweak.semi_supervised._views import view_columns
from daskweak.tables._results import results_of


@dataclass(frozen=True)
class Fit:
    model: BaseEstimator
    reading: Reading
    steps: Steps
    n_folds: int | None
    links: dict[str, Location]

    @staticmethod
    def of(
        model: BaseEstimator,
        reading: Reading,
        steps: Steps,
        n_folds: int | None,
        links: Mapping[str, str | None],
    ) -> Fit:
        """Refuses whatever can be seen to be wrong without reading the input."""
        name = type(model).__name__
        _refuse_label_sets(model, reading.label)
        if n_folds and not is_classifier(model):
            raise ValueError(f"--cv tests a classifier on labels, and {name} is none.")
        if reading.group is not None and not (takes_bags(model) or n_folds):
            raise ValueError("--group keeps rows together in folds. Add --cv, or use --drop.")
        return Fit(model, reading, steps, n_folds, link_files(model, links))

    def run(self, job: Job) -> str:
        labels, reading = LabelFile.split_from(self.reading, takes_bags(self.model))
        files = [*self.links.values(), *map(Location.of, filter(None, [self.reading.labels]))]
        for file in files:
            job.protect(file)

        def work(draft: Location) -> Outcome:
            source = Input.open(job.source, self.model, reading, draft / SCRATCH, self.steps.encode)
            self._require_labels(source, labels)
            with source.naming_bad_bags(job.source):
                steps = self.steps.fit(source.cells)
                source = source.prepared(steps, labels)
                return Outcome(self._fit(draft, source, steps), self.model, source)

        method = type(self.model).__name__, self.model.get_params()
        settings = method, replace(self, model=None), [file.stamp() for file in files]
        return run_and_report(job, "fit", settings, work)

    def _require_labels(self, source: Input, labels: LabelFile | None) -> None:
        if needs_labels(self.model) and labels is None and source.training.y is None:
            raise ValueError(
                f"{type(self.model).__name__} needs labels. Name their column with --label, or "
                "their file with --labels."
            )

    def _fit(self, draft: Location, source: Input, steps: list[BaseEstimator]) -> Summary:
        model, training = self.model, source.training
        if needs_labels(model):
            _refuse_label_sets(model, training.names or ())
        _number_views(model, source, steps)
        facts = {}
        if self.n_folds:
            group = self.reading.group
            facts["cv"] = findings.cross_validate(draft, model, source, self.n_folds, group)
        pairs = {kind: read_links(file, source.data.ids) for kind, file in self.links.items()}
        training.fit(model, **pairs)
        save(preparation.joined(steps, model), draft / MODEL)
        profiles.write(draft, source, steps)
        logger.info("Writing the results")
        results = results_of(model, source.X, fitted=True, y=training.y)
        facts |= write_results(draft, results, source)
        return {
            **summaries.of_model(model),
            "options": self.reading.options,
            **summaries.of_input(source, steps),
            **facts,
            **findings.of_clusters(draft, model, source, len(facts["sizes"]), bool(steps)),
        }


def _refuse_label_sets(model: BaseEstimator, names: Sequence[Any]) -> None:
    if len(names) > 1 and not takes_label_matrix(model):
        raise ValueError(
            f"{type(model).__name__} takes one --label: choose among {listing(names)}. For "
            "several, choose a method of daskweak.multilabel, such as binary-relevance."
        )


def _number_views(model: BaseEstimator, source: Input, steps: list[BaseEstimator]) -> None:
    """The model gets an array, and so can't look up the columns' names itself."""
    if getattr(model, "views", None) is not None and source.names and not steps:
        views = [view_columns(view, len(source.names), source.names) for view in model.views]
        model.set_params(views=[view.tolist() for view in views])
