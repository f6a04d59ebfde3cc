"""Reading a large shuffled selection of bags in the order in which it is stored.

In the user's order, as `train_test_split` leaves it, every block draws on all others, and each pass
would hold all instances. These decorators move the labels and the results instead.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from daskweak._data.bag_values import in_order_of
from daskweak._data.bags import Bags
from daskweak._data.runs import take_runs
from daskweak._types import Ints

Method = Callable[..., Any]

# Below this a selection gives the very fit that a list of its bags does.
_LEAST_BYTES = 64 * 2**20


def _order(bags: Any) -> Ints | None:
    is_large = isinstance(bags, Bags) and bags.instances.nbytes >= _LEAST_BYTES
    return bags._stored_order() if is_large else None


def _reordered(values: Any, order: Ints) -> Any:
    """Values that are not one for each bag stay as they are, for `fit` to refuse."""
    return _safe_indexing(values, order) if np.shape(values)[:1] == order.shape else values


def _fit(method: Method) -> Method:
    @wraps(method)
    def fit(self: Any, bags: Any, y: Any = None, *weights: Any, **named: Any) -> Any:
        if (order := _order(bags)) is None:
            return method(self, bags, y, *weights, **named)
        per_bag = (_reordered(each, order) for each in (in_order_of(bags.ids, y, "y"), *weights))
        named = {name: _reordered(values, order) for name, values in named.items()}
        method(self, bags[order], *per_bag, **named)
        for name in self._bag_positions:
            setattr(self, name, order[getattr(self, name)])
        return self

    return fit


def _for_each_bag(method: Method) -> Method:
    @wraps(method)
    def apply(self: Any, bags: Any) -> Any:
        if (order := _order(bags)) is None:
            return method(self, bags)
        return _safe_indexing(method(self, bags[order]), np.argsort(order))

    return apply


def _for_each_instance(method: Method) -> Method:
    @wraps(method)
    def apply(self: Any, bags: Any) -> Any:
        if (order := _order(bags)) is None:
            return method(self, bags)
        stored = bags[order]
        results = take_runs(method(self, stored), stored.offsets[np.argsort(order)], bags.sizes)
        return results.rechunk({0: bags.instances.chunks[0]})

    return apply


DECORATORS = {
    "fit": _fit,
    **dict.fromkeys(("predict", "predict_proba", "decision_function", "transform"), _for_each_bag),
    **dict.fromkeys(("instance_scores", "predict_instances"), _for_each_instance),
}
