"""Five views of bags, a model of each, and the blend of them that suits held-out bags best."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.concepts import ClassConcepts
from daskweak._algorithms.bags.embeddings import Embedding, Joint, MeanMap, Miles, Summary
from daskweak._algorithms.bags.experts import Labels, kernel_ridge, linear_ridge
from daskweak._algorithms.bags.survey import Survey
from daskweak._algorithms.bags.validation import Blend, best_cut, independent_share
from daskweak._algorithms.bags.witnesses import Regression, Search, joint_model
from daskweak._algorithms.forest import Forest, grow_forest
from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.nystrom import NystromMap
from daskweak._algorithms.similarities import KernelModel, Similarities
from daskweak._data.records import stored
from daskweak._engine import concurrently
from daskweak._engine.blocks import unique_name
from daskweak._kernels import segments
from daskweak._types import Float64s, Floats, Ints, Matrix

MEMBERS = ("summary_forest", "summary_kernel", "mean_map", "miles", "witnesses")
N_FOLDS = 12
_WITNESS_FOLDS = 4  # each a union of the folds above, as the search costs far more
_OF_LOG_ODDS = 0.5  # puts them on the scale of the other members' scores
_N_LANDMARKS, _N_PROTOTYPES = 512, 512
# For instances with a total variance of 1; then for bags with a mean squared distance of 1.
_MEAN_MAP_GAMMA, _MILES_GAMMA = 3.0, 0.5
_SUMMARY_BAG_GAMMA, _MILES_BAG_GAMMA = 1.0, 0.5


@stored("top-scores-embedding")
@dataclass(frozen=True)
class TopScores(Embedding):
    """Each score of a bag's best instance by that score."""

    model: KernelModel

    @property
    def width(self) -> int:
        return len(self.model.intercepts)

    @property
    def scratch(self) -> int:
        return self.model.similarities.scratch

    def parts(self, X: Floats, cuts: Ints) -> Floats:
        return segments.maxima(self.model.scores(X), cuts)

    def merge(self, parts: Floats, cuts: Ints) -> Floats:
        return segments.maxima(parts, cuts)


@stored("witness-concepts")
@dataclass(frozen=True)
class WitnessConcepts(ClassConcepts):
    """The log odds that a bag with this top instance has the concept, at even prior odds."""

    model: KernelModel
    negative: int | None

    @staticmethod
    def of(of_classes: KernelModel, negative: int | None) -> WitnessConcepts:
        kept = np.arange(len(of_classes.intercepts)) != negative
        return WitnessConcepts(of_classes.only(kept), negative)

    def _scores(self, X: Matrix) -> Float64s:
        return self.model.scores(np.asarray(X))


@stored("bag-committee")
@dataclass(frozen=True)
class Committee:
    views: Joint  # the summary, mean map, MILES, and the witnesses' log odds for each class
    summary_forest: Forest
    summary_kernel: KernelModel
    mean_map: LinearModel
    miles: KernelModel
    blend: Blend

    def log_probabilities(self, bags: BagRows) -> Float64s:
        """One pass: (n_bags, n_classes)."""
        vectors, width = self.views.of(bags), len(self.blend.intercepts)
        chunks, meta = (vectors.chunks[0], (width,)), np.empty((0, width))
        name = unique_name("committee")
        return vectors.map_blocks(self._of_vectors, chunks=chunks, meta=meta, name=name).compute()

    def _of_vectors(self, vectors: Floats) -> Float64s:
        summary, mean_map, miles, log_odds = self.views.split(vectors.astype(np.float64))
        scores = [
            self.summary_forest.probabilities(summary),
            self.summary_kernel.scores(summary),
            self.mean_map.scores(mean_map),
            self.miles.scores(miles),
            _OF_LOG_ODDS * log_odds,
        ]
        return log_softmax(self.blend.logits(np.array(scores)), axis=1)


class Convened(NamedTuple):
    committee: Committee
    witnesses: KernelModel  # log odds, with a column for each class
    misfits: Float64s  # of those
    held_out: Float64s  # (n_members, n_bags, n_classes)


def convene(bags: BagRows, labels: Labels, survey: Survey, rng: Generator) -> Convened:
    """One pass. `survey` is of the same bags."""
    folds = labels.folds % _WITNESS_FOLDS
    *of_folds, of_all = _search(survey, labels, folds, rng)
    views, sample, scaling = _views(survey, rng), survey.sample, survey.scaling
    joint = Joint([*views, TopScores(joint_model(sample, scaling, list(chain(*of_folds))))])
    summary, mean_map, miles, peaks = joint.split(joint.gather(bags))

    peaks = peaks.reshape(len(bags), _WITNESS_FOLDS, -1)[np.arange(len(bags)), folds]
    cuts = [best_cut(own, labels.codes == c, labels.weights) for c, own in enumerate(peaks.T)]
    thresholds, slopes, misfits = np.transpose(cuts)
    raw = joint_model(sample, scaling, of_all)
    witnesses = KernelModel(raw.similarities, slopes * raw.duals, -slopes * thresholds)

    own = rng.spawn(3)
    experts: list[Callable[[], tuple[Any, Float64s]]] = [
        partial(grow_forest, summary, labels.codes, labels.weights, labels.groups, own[0]),
        partial(kernel_ridge, summary, labels, _SUMMARY_BAG_GAMMA, own[1]),
        partial(linear_ridge, mean_map, labels),
        partial(kernel_ridge, miles, labels, _MILES_BAG_GAMMA, own[2]),
    ]
    (forest, of_summary, of_mean_map, of_miles), scores = zip(*concurrently(experts), strict=True)
    by_witnesses = _OF_LOG_ODDS * slopes * (peaks - thresholds)
    held_out = np.array([*scores, by_witnesses])
    counts = labels.weights * independent_share(labels.codes, labels.groups)
    blend = Blend.on(held_out, labels.codes, counts)
    members = forest, of_summary, of_mean_map, of_miles
    committee = Committee(Joint([*views, TopScores(witnesses)]), *members, blend)
    return Convened(committee, witnesses, misfits, held_out)


def _search(survey: Survey, labels: Labels, folds: Ints, rng: Generator) -> list[list[Regression]]:
    """For each fold left out and then for none, the regression of each class."""
    sample = survey.sample
    codes, folds = labels.codes[sample.numbers], folds[sample.numbers]
    groups = np.unique(labels.groups[sample.numbers], return_inverse=True)[1]

    def of_class(code: int, rng: Generator) -> list[Regression]:
        search = Search.on(sample, survey.scaling, codes == code, groups, survey.oddest, rng)
        return [search.run(folds != fold, rng) for fold in range(_WITNESS_FOLDS + 1)]

    own = rng.spawn(int(labels.codes.max()) + 1)
    found = concurrently(partial(of_class, code, rng) for code, rng in enumerate(own))
    return [list(of_classes) for of_classes in zip(*found, strict=True)]


def _views(survey: Survey, rng: Generator) -> list[Embedding]:
    landmarks = Similarities.to(survey.draw(_N_LANDMARKS, rng), survey.scaling, _MEAN_MAP_GAMMA)
    return [
        Summary(survey.scaling),
        MeanMap(landmarks, NystromMap.on(landmarks.points, 1).whitening),
        Miles(Similarities.to(survey.draw(_N_PROTOTYPES, rng), survey.scaling, _MILES_GAMMA)),
    ]
