from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.mixtures import em, sizing, starts
from daskweak._algorithms.mixtures.covariances import COVARIANCE_TYPES
from daskweak._algorithms.mixtures.mixture import Mixture
from daskweak._algorithms.mixtures.starts import Given, Starts
from daskweak._base import Estimator, fitting
from daskweak._base.parameters import (
    ARRAY,
    AUTO,
    BOOLEAN,
    NONE,
    NOT_NEGATIVE,
    RANDOM_STATE,
    Allowed,
    check_parameters,
    chosen,
    integer,
    one_of,
)
from daskweak._engine import Rows, map_rows, session, working_dtype
from daskweak._kernels.gaussians import Gaussians
from daskweak._types import Floats, Ints
from daskweak.mixture._given import checked_start


class GaussianMixture(DensityMixin, Estimator):
    """A mixture of Gaussians, fitted by exact expectation–maximisation (EM).

    For clusters that overlap or differ in shape and spread, and when you need each row's
    probabilities, a density for finding outliers, or a likelihood for comparing models. Beyond
    about a hundred features, reduce them first or use diagonal covariances.

    The default fit draws a sample in two passes, searches it with k-means and converges EM on it.
    Then each iteration is one pass over all rows, shared by all starts. Nothing is kept for each
    row; each block's summary is as large as the covariances of k separate components.

    A component that loses all its rows takes half of another, and one that collapses onto a point
    or a plane has its variances raised. Neither stops the fit.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" begins with the clusters that `KMeans` would count, and adds and removes components
        on a sample while BIC falls. With `init_params="kmeans"`, the result is the first start.
    covariance_type : "full", "tied", "diag" or "spherical"
        A matrix for each component, one matrix for all, a variance for each component and feature,
        or one for each component.
    tol : float
        Stop when the mean log-likelihood changes by less than this.
    reg_covar : float or "auto"
        Added to every variance. "auto" is a millionth of each feature's variance within the
        starting clusters, so it follows the data's units.
    max_iter : int
        The most iterations on all rows. With 0, the model is the start.
    n_init : int
        Independent starts, which share their passes; the greatest `lower_bound_` wins.
    init_params : "kmeans", "k-means++", "random_from_data" or "random"
        How the sample is first divided: by the search of `KMeans`, by the nearest of rows drawn in
        one of two ways, or at random.
    weights_init, means_init, precisions_init : arrays or None
        Parts of the start, shaped as the attributes. EM then begins on all rows. Given means are
        one start, whose missing parts come from the rows nearest to each.
    random_state : int, RandomState or None
    warm_start : bool
        Whether `fit` goes on from the fitted model, if there is one.

    Attributes
    ----------
    weights_ : array (n_components,)
    means_ : array (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : arrays
        With k components and d features, (k, d, d) if "full", (d, d) if "tied", (k, d) if "diag"
        and (k,) if "spherical". Like the weights and means they are float64, whatever X is.
    labels_ : array (n_samples,)
        For dask input, a lazy recipe over X.
    lower_bounds_, history_ : array (n_iter_,)
        The mean log-likelihood at the beginning of each iteration.
    lower_bound_ : float
        The last of those.
    n_components_, n_iter_, converged_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_components": AUTO | integer(1),
        "covariance_type": one_of(*COVARIANCE_TYPES),
        "tol": NOT_NEGATIVE,
        "reg_covar": AUTO | NOT_NEGATIVE,
        "max_iter": integer(0),
        "n_init": integer(1),
        "init_params": one_of(*starts.METHODS),
        "weights_init": NONE | ARRAY,
        "means_init": NONE | ARRAY,
        "precisions_init": NONE | ARRAY,
        "random_state": RANDOM_STATE,
        "warm_start": BOOLEAN,
    }

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the mixture. A row of weight w counts as w copies."""
        warm = self.warm_start and hasattr(self, "means_")
        X = self._training_matrix(X, reset=not warm)
        self._require_rows(X.shape[0], "n_components")
        source = self._rows(X, sample_weight=sample_weight)
        kind = COVARIANCE_TYPES[self.covariance_type]
        em.require_room(source, chosen(self.n_components) or 1, kind)
        starts, rows = self._starts(warm), source.hold_if_fits()
        if starts is None:
            runs = self._chosen_runs(rows)
        else:
            runs = starts.runs(rows, self.n_init, self.max_iter, self.tol, self._generator())
        if warm:
            runs[0].lower_bound = self.lower_bound_
        best = em.converge(rows, runs, self.tol)
        self._keep(best)
        self.labels_ = self._label(X)
        if self.max_iter > 0:
            best.loop.warn_unless_converged()
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Any:
        """The most probable component of each row."""
        return self._label(self._new_matrix(X))

    def predict_proba(self, X: Any) -> Any:
        """The probability of each component for each row, (n_samples, n_components)."""
        X = self._new_matrix(X)
        return map_rows(self._gaussians(X).shares, X, working_dtype(X.dtype), self.n_components_)

    def score_samples(self, X: Any) -> Any:
        """The log of the mixture's density at each row."""
        X = self._new_matrix(X)
        return map_rows(self._gaussians(X).log_densities, X, working_dtype(X.dtype))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of X, in one pass."""
        return self._measure(Mixture.mean_log_likelihood, X, sample_weight)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on X, in one pass. Lower is better."""
        return self._measure(Mixture.bic, X, sample_weight)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion on X, in one pass. Lower is better."""
        return self._measure(Mixture.aic, X, sample_weight)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """Rows drawn from the mixture, in memory, and the component of each, in ascending order."""
        check_is_fitted(self)
        check_parameters("sample", {"n_samples": n_samples}, {"n_samples": integer(1)})
        return self._mixture.draw(n_samples, self._generator())

    @property
    def _mixture(self) -> Mixture:
        kind = COVARIANCE_TYPES[self._fitted_type]
        return Mixture(
            kind, self.weights_, self.means_, self.covariances_, self.precisions_cholesky_
        )

    def _starts(self, warm: bool) -> Starts | None:
        """None while the number of components has yet to be chosen."""
        k, kind = chosen(self.n_components), COVARIANCE_TYPES[self.covariance_type]
        parts = self.weights_init, self.means_init, self.precisions_init
        if k is None and not warm:
            if any(part is not None for part in parts):
                raise ValueError(
                    "weights_init, means_init and precisions_init fix the number of components, so "
                    "n_components can't be 'auto'. Give that number, or leave them out."
                )
            return None
        k = k or self.n_components_
        if not warm:
            given = checked_start(*parts, kind, k, self.n_features_in_)
        elif (k, self.covariance_type) == (self.n_components_, self._fitted_type):
            given = Given(self.weights_, self.means_, self.covariances_)
        else:
            raise ValueError(
                f"warm_start can't turn {self.n_components_} {self._fitted_type!r} components into "
                f"{k} {self.covariance_type!r} ones. Set warm_start=False."
            )
        return Starts(k, kind, self.reg_covar, self.init_params, given)

    def _chosen_runs(self, rows: Rows) -> list[em.Run]:
        kind, rng = COVARIANCE_TYPES[self.covariance_type], self._generator()
        mixture, regulariser = sizing.choose(rows, kind, self.reg_covar, rng)
        if self.n_init == 1 and self.init_params == "kmeans":
            return [em.start(mixture, regulariser, self.max_iter)]
        others = Starts(len(mixture.means), kind, self.reg_covar, self.init_params)
        runs = others.runs(rows, self.n_init, self.max_iter, self.tol, rng)
        if self.init_params == "kmeans":
            # It takes over that run's regulariser, so that the likelihoods can be compared.
            runs[0].mixture = mixture
        return runs

    def _keep(self, run: em.Run) -> None:
        mixture = run.mixture
        self.weights_, self.means_ = mixture.weights, mixture.means
        self.covariances_, self.precisions_cholesky_ = mixture.covariances, mixture.factors
        self.precisions_ = mixture.kind.inverses(mixture.factors)
        self.n_components_, self._fitted_type = len(mixture.means), self.covariance_type
        self.n_iter_, self.converged_ = len(run.loop), run.loop.converged
        self.lower_bound_: float = run.lower_bound
        self.lower_bounds_ = self.history_ = np.array(run.loop.history)

    def _gaussians(self, X: Any) -> Gaussians:
        return self._mixture.gaussians(working_dtype(X.dtype))

    def _label(self, X: Any) -> Any:
        return map_rows(self._gaussians(X).labels, X, np.int32)

    def _measure(self, figure: Callable[[Mixture, Rows], float], X: Any, weights: Any) -> float:
        with session("GaussianMixture.score"):
            rows = self._rows(self._scoring_matrix(X), sample_weight=weights)
            return figure(self._mixture, rows)
