"""An estimator's parameters, from text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from sklearn.base import BaseEstimator
from sklearn.utils.discovery import all_estimators

from daskweak._base.parameters import check_parameters
from daskweak._data.columns import did_you_mean
from daskweak._models import estimators, find_estimator


class NumbersLoader(yaml.SafeLoader):
    """YAML that also reads 1e-4 and None as Python's users mean them, not as text."""


NumbersLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)
NumbersLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("None$"), "N")


def parse_params(settings: Iterable[str]) -> dict[str, Any]:
    params = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"-p takes NAME=VALUE, such as n_clusters=10; got {setting!r}.")
        try:
            params[name.strip().replace("-", "_")] = yaml.load(text, NumbersLoader)
        except yaml.YAMLError as error:
            raise ValueError(
                f"The value of -p {name} is not valid YAML: {text!r}. "
                "Write a list as [1, 2] and a mapping as '{a: 1, b: 2}'."
            ) from error
    return params


def build(method: str, params: Mapping[str, Any]) -> BaseEstimator:
    """The estimator, with its parameters checked. A learner is named by its class."""
    model = find_estimator(method)()
    # A learner comes before its own parameters, such as estimator__C.
    for name, value in sorted(params.items(), key=lambda item: item[0].count("__")):
        if name not in (known := model.get_params()):
            hint = did_you_mean(name, known)
            raise ValueError(f"{type(model).__name__} has no parameter {name!r}. {hint}")
        is_learner = name.rpartition("__")[2] == "estimator" and isinstance(value, str)
        model.set_params(**{name: _learner(value) if is_learner else value})
    check_parameters(type(model).__name__, vars(model), model._allowed)
    return model


def _learner(name: str) -> BaseEstimator:
    known = dict(all_estimators("classifier")) | estimators()
    if name not in known:
        raise ValueError(f"There is no estimator {name!r}. {did_you_mean(name, known)}")
    try:
        return known[name]()
    except TypeError:
        raise ValueError(f"{name} is built from other estimators. Use it from Python.") from None
