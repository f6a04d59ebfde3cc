from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.mixtures import em
from daskweak._algorithms.mixtures.class_search import ClassSearch, search_sample, surveyed
from daskweak._algorithms.mixtures.class_shares import ClassShares
from daskweak._algorithms.mixtures.covariances import COVARIANCE_TYPES
from daskweak._algorithms.mixtures.mixture import Mixture
from daskweak._algorithms.partly_labelled import discounted, transduction
from daskweak._base import fitting
from daskweak._base.parameters import (
    AUTO,
    NOT_NEGATIVE,
    RANDOM_STATE,
    Allowed,
    chosen,
    integer,
    one_of,
)
from daskweak._engine import map_rows
from daskweak.semi_supervised._base import SemiSupervisedClassifier

_TYPE_NAMES = {kind: name for name, kind in COVARIANCE_TYPES.items()}


class MixtureClassifier(SemiSupervisedClassifier):
    """Each class is a few Gaussians, fitted to labelled and unlabelled rows together by EM.

    For dense rows with few labels, down to one a class, where classes are made of clusters. The
    model is small, predicts fast, and learns the classes' shares from the unlabelled rows.

    It maximises Σ ln p(x, y) over the labelled rows plus η Σ ln p(x) over the others (Miller and
    Uyar, 1997; Nigam et al., 2000). Two passes draw a sample, on which several starts and shapes
    compete. Then each iteration is one pass over all rows. Nothing is kept for each row.

    Parameters
    ----------
    n_components : int or "auto"
        The Gaussians of each class; one with too few distinct rows gets fewer. "auto" is 1, 3 or 8,
        by Hannan and Quinn's information criterion.
    covariance_type : "auto", "full", "tied", "diag" or "spherical"
        As in `GaussianMixture`. "auto" chooses by the same criterion.
    unlabelled_weight : float or "auto"
        η: what an unlabelled row counts, beside 1 for a labelled one. 0 gives the supervised fit.
        "auto" is 1, or less if the mixture would then misjudge the labelled rows.
    reg_covar : float or "auto"
        Added to every variance. "auto" is 1% of each feature's variance within the classes.
    unlabelled : "auto", None or a label
        As in `LabelPropagation`.
    tol : float
        Stop when the mean log-likelihood changes by less than this.
    max_iter : int
        The most iterations on all rows.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array (n_classes,)
    transduction_ : array (n_samples,)
        Each training row's given label, or else the predicted one. For dask input, a lazy recipe.
    component_classes_ : array (k,)
        For each of the k components of all classes, the position of its class in `classes_`.
    weights_, means_, covariances_, precisions_cholesky_ : arrays
        Of those components, as in `GaussianMixture`.
    covariance_type_, unlabelled_weight_
        As given, or as chosen.
    history_ : array (n_iter_,)
        The mean log-likelihood at the beginning of each iteration, expected under noise of variance
        `reg_covar`. It never falls.
    n_iter_, converged_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_components": AUTO | integer(1),
        "covariance_type": one_of("auto", *COVARIANCE_TYPES),
        "unlabelled_weight": AUTO | NOT_NEGATIVE,
        "reg_covar": AUTO | NOT_NEGATIVE,
        "tol": NOT_NEGATIVE,
        "max_iter": integer(1),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        covariance_type: str = "auto",
        unlabelled_weight: float | str = "auto",
        reg_covar: float | str = "auto",
        unlabelled: Any = "auto",
        tol: float = 1e-3,
        max_iter: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.unlabelled_weight = unlabelled_weight
        self.reg_covar = reg_covar
        self.unlabelled = unlabelled
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Find the mixture, and with it the labels that y lacks."""
        X = self._training_matrix(X)
        source = self._rows(X, self._learn_classes(y, X.shape[0]))
        k = min((chosen(self.n_components) or 1) * len(self.classes_), X.shape[0])
        # Left to choose, the search takes matrices only where they are small.
        kind = COVARIANCE_TYPES.get(self.covariance_type)
        em.require_room(source, k, kind or COVARIANCE_TYPES["diag"])
        rows, rng = source.hold_if_fits(), self._generator()
        rows, counts = surveyed(rows, len(self.classes_))
        weight = chosen(self.unlabelled_weight)
        search = ClassSearch(
            search_sample(rows, counts, weight, rng),
            len(self.classes_),
            chosen(self.n_components),
            kind,
            chosen(self.reg_covar),
        )
        trial, self.unlabelled_weight_ = search.best(weight, self.tol, rng)
        run = em.start(trial.mixture, trial.regulariser, self.max_iter)
        em.converge(discounted(rows, self.unlabelled_weight_, counts[-1]), [run], self.tol)
        self._keep(run)
        self.transduction_ = transduction(source, self._shares.codes, self.classes_)
        run.loop.warn_unless_converged()
        return self

    def predict_proba(self, X: Any) -> Any:
        """The posterior probability of each class, (n_samples, n_classes)."""
        X = self._new_matrix(X)
        return map_rows(self._shares.probabilities, X, np.float64, len(self.classes_))

    def predict(self, X: Any) -> Any:
        """The most probable class."""
        X = self._new_matrix(X)
        return map_rows(partial(self._shares.labels, self.classes_), X, self.classes_.dtype)

    def _keep(self, run: em.Run) -> None:
        mixture = run.mixture
        self.weights_, self.means_ = mixture.weights, mixture.means
        self.covariances_, self.precisions_cholesky_ = mixture.covariances, mixture.factors
        self.component_classes_ = np.asarray(mixture.owners)
        self.covariance_type_ = _TYPE_NAMES[mixture.kind]
        self.n_iter_, self.converged_ = len(run.loop), run.loop.converged
        self.history_ = np.array(run.loop.history)

    @property
    def _shares(self) -> ClassShares:
        parts = self.weights_, self.means_, self.covariances_, self.precisions_cholesky_
        kind = COVARIANCE_TYPES[self.covariance_type_]
        return ClassShares(Mixture(kind, *parts, self.component_classes_))
