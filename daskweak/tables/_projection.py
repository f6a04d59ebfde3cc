from functools import partial
from typing import Any, ClassVar, Self

import dask.array as da
import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from daskweak._algorithms.standardizing import ColumnMoments, Scaling
from daskweak._base import Estimator, fitting
from daskweak._base.parameters import BOOLEAN, NONE, RANDOM_STATE, Allowed, integer
from daskweak._data.bags import Bags
from daskweak._data.blocks import as_row_blocks
from daskweak._engine import map_rows, new_seed, sample, sample_size, working_dtype
from daskweak._kernels.matrices import by_slabs
from daskweak._types import Float64s, Floats

_SAMPLE_ROWS = 200_000
# An exact decomposition of wider rows takes many seconds.
_MOST_EXACT_COLUMNS = 512


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """dask-ml's `StandardScaler` and `PCA`, kept as arrays, so that they save with a model.

    It takes rows or `Bags`, and is right for float32 far from the origin. Scaling is one pass over
    all rows. The components come from a sample of up to 200,000 rows or 64 MiB, in one more.

    Parameters
    ----------
    scale : bool
        Give every column a mean of 0 and a deviation of 1. A constant one becomes 0.
    n_components : int or None
        Then keep only so many principal components.
    random_state : int, RandomState or None
        For the sample.

    Attributes
    ----------
    components_ : array (n_components, n_features), or None
    explained_variance_ratio_ : array (n_components,), or None
    """

    components_: Float64s | None
    explained_variance_ratio_: Float64s | None

    _allowed: ClassVar[dict[str, Allowed]] = {
        "scale": BOOLEAN,
        "n_components": NONE | integer(1),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self, *, scale: bool = True, n_components: int | None = None, random_state: Any = 0
    ) -> None:
        self.scale = scale
        self.n_components = n_components
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the means, the deviations and the components."""
        X = self._training_matrix(X.instances if isinstance(X, Bags) else X)
        n_rows, n_columns = X.shape
        if (self.n_components or 0) > min(n_rows, n_columns):
            raise ValueError(
                f"{n_rows:,} rows of {n_columns:,} columns have no {self.n_components:,} principal "
                f"components. Ask for at most {min(n_rows, n_columns):,}."
            )
        unchanged = Scaling(np.zeros(n_columns), np.ones(n_columns))
        self._scaling = _standardizing(X) if self.scale else unchanged
        self.components_ = self.explained_variance_ratio_ = None
        if self.n_components is not None:
            self._find_components(X, self.n_components)
        return self

    def transform(self, X: Any) -> Any:
        """The new rows, in the precision of X; or the same bags with new instances."""
        if isinstance(X, Bags):
            return X.with_instances(self.transform(X.instances))
        X, width = self._new_matrix(X), self._n_features_out
        project = partial(_project, self._scaling, self.components_)
        dtype = working_dtype(X.dtype)
        in_slabs = partial(by_slabs, project, width=width, dtype=dtype, scratch=X.shape[1])
        return map_rows(in_slabs, X, dtype, width)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_ if self.components_ is None else len(self.components_)

    def _find_components(self, X: Any, n_components: int) -> None:
        from dask_ml.decomposition import PCA

        # On all rows, dask-ml would hold every block until it knows their mean.
        rows, rng = self._rows(X), self._generator()
        drawn = sample(rows, sample_size(rows, _SAMPLE_ROWS, n_components + 1), new_seed(rng)).X
        scaling = self._scaling
        self._scaling = Scaling(drawn.mean(axis=0, dtype=np.float64), scaling.factors)
        pca = PCA(
            n_components,
            svd_solver="full" if X.shape[1] <= _MOST_EXACT_COLUMNS else "randomized",
            iterated_power=2,
            random_state=rng.integers(2**31),
        ).fit(da.from_array(self._scaling(drawn), chunks=-1, name=False))
        self.components_ = np.asarray(pca.components_)
        self.explained_variance_ratio_ = np.asarray(pca.explained_variance_ratio_)


def _standardizing(X: Any) -> Scaling:
    from dask_ml.preprocessing import StandardScaler

    # It sums in the precision of its input, and would skip the NaN that map_rows refuses.
    checked = map_rows(np.asarray, as_row_blocks(X), np.float64, X.shape[1])
    scaler = StandardScaler().fit(checked)
    return ColumnMoments(1, scaler.mean_, scaler.var_).scaling()


def _project(scaling: Scaling, components: Float64s | None, X: Floats) -> Float64s:
    return scaling(X) if components is None else scaling(X) @ components.T
