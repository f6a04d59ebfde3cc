from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from daskweak._algorithms import nystrom
from daskweak._algorithms.bags import codebooks, embeddings
from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.centers import kmeans
from daskweak._algorithms.outliers import bulk_scaling
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._algorithms.similarities import Similarities
from daskweak._algorithms.standardizing import Scaling
from daskweak._base import fitting
from daskweak._base.bags import BagEstimator
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    POSITIVE,
    RANDOM_STATE,
    Allowed,
    chosen,
    integer,
    one_of,
)
from daskweak._data.bags import Bags
from daskweak._engine import require_memory, session

_USUAL_COMPONENTS = {"concat": 32, "mean_map": 256, "miles": 256, "vlad": 16, "fisher": 8}


class BagEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BagEstimator):
    """One vector for each bag, so that any classifier or clustering can take bags.

    `fit` needs no labels, and is one pass for the features' spreads and at most one for a sample of
    instances. `transform` is a recipe of one pass, in which a bag may span any number of blocks.

    Parameters
    ----------
    method : "summary", "concat", "mean_map", "miles", "vlad" or "fisher"
        "summary" is the least of each feature, then the greatest, then the mean. "concat" joins
        the first instances in lexicographic order, and pads with zeros. "mean_map" is the mean of
        the instances' Nyström features of the RBF kernel. "miles" is the greatest RBF similarity
        of any instance to each prototype. "vlad" sums the residuals to the nearest k-means centre,
        and "fisher" is the gradient of a diagonal Gaussian mixture's log-likelihood; both then take
        a signed square root and unit length.
    n_components : int or "auto"
        The number of instances to join (by default the largest bag's, at most 32), of landmarks or
        prototypes (256), of centres (16) or of Gaussians (8). The last four are at most the number
        of training instances. Not for "summary".
    gamma : float or "auto"
        Of exp(−γρ²) in "mean_map" and "miles", after standardising. "auto" is 1 over the median ρ².
    standardize : bool
        Give each feature mean 0 and variance 1 in the training instances.
    random_state : int, RandomState or None

    Attributes
    ----------
    n_features_out_ : int
    components_ : array (n_components, n_features), or None for "summary" and "concat"
        The landmarks, prototypes, centres or means, in the units of the instances.
    gamma_ : float, or None without a kernel

    References
    ----------
    Chen, Bi and Wang (2006), MILES. Wei, Wu and Zhou (2017), Scalable algorithms for
    multi-instance learning.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "method": one_of("summary", *_USUAL_COMPONENTS),
        "n_components": AUTO | integer(1),
        "gamma": AUTO | POSITIVE,
        "standardize": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        method: str = "summary",
        *,
        n_components: int | str = "auto",
        gamma: float | str = "auto",
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.gamma = gamma
        self.standardize = standardize
        self.random_state = random_state

    @fitting
    def fit(self, bags: Any, y: Any = None) -> Self:
        """Learn the scaling and the components from the instances."""
        rows = self._bag_rows(self._training_bags(bags))
        self._require_room(rows)
        if self.method not in ("summary", "concat"):
            rows = rows.hold_if_fits()
        scaling = bulk_scaling(rows.rows)
        if not self.standardize:
            scaling = Scaling(np.zeros_like(scaling.origin), np.ones_like(scaling.factors))
        self.components_: Any = None
        self.gamma_: float | None = None
        self._embedding = self._learn(rows, scaling)
        self.n_features_out_ = self._embedding.width
        return self

    def transform(self, bags: Any) -> Any:
        """(n_bags, n_features_out_): a dask array for `Bags`, NumPy for a list."""
        given, bags = bags, self._new_bags(bags)
        n_derived = self._embedding.n_parts * len(bags) // bags.instances.shape[0]
        vectors = self._embedding.of(self._bag_rows(bags, n_derived))
        if isinstance(given, Bags):
            return vectors
        with session("BagEmbedding.transform"):
            return vectors.compute()

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def _require_room(self, bags: BagRows) -> None:
        rows, k = bags.rows, chosen(self.n_components) or 1
        if self.method in ("mean_map", "miles"):
            nystrom.require_room(rows.n_rows, k, "n_components")
        elif self.method in ("vlad", "fisher"):
            kmeans.require_room(rows, min(k, rows.n_rows), "n_components")
        elif self.method == "concat":
            width = k * rows.n_features
            require_memory(f"A vector of {width:,} values", 16 * width, "Lower n_components.")

    def _learn(self, bags: BagRows, scaling: Scaling) -> embeddings.Embedding:
        if self.method == "summary":
            return embeddings.Summary(scaling)
        k = chosen(self.n_components) or _USUAL_COMPONENTS[self.method]
        if self.method == "concat":
            size = chosen(self.n_components) or min(k, int(bags.sizes.max()))
            return embeddings.Concatenation(scaling, size)
        k, rng = min(k, bags.rows.n_rows), self._generator()
        if self.method == "vlad":
            vlad = codebooks.fit_vlad(bags, scaling, k, rng)
            self.components_ = codebooks.unscaled(vlad.centers, scaling)
            return vlad
        if self.method == "fisher":
            fisher = codebooks.fit_fisher(bags, scaling, k, rng)
            self.components_ = codebooks.unscaled(fisher.means, scaling)
            return fisher
        drawn = codebooks.draw_instances(bags, k, rng)
        # Products of rows far from the origin would lose their distances to rounding.
        centered = Scaling(drawn.X.mean(axis=0, dtype=np.float64), scaling.factors)
        features = RbfFeatures.on(drawn, centered, True, chosen(self.gamma), reach=0.5)
        self.components_, self.gamma_ = drawn.X, features.nystrom.gamma
        if self.method == "miles":
            return embeddings.Miles(Similarities.of(features))
        return embeddings.MeanMap(Similarities.of(features), features.nystrom.whitening)
