"""Job files: the arguments and options of `fit` or `predict`, as YAML."""

import os
from contextlib import suppress
from typing import Any

import click
import yaml

from daskweak._cli.parameters import NumbersLoader
from daskweak._data.columns import did_you_mean
from daskweak._locations import Location

_ARGUMENTS = {"method": "method", "fitted": "model", "source": "input", "params": "params"}
_PATHS = {"input", "output", "model", "labels", "must-link", "cannot-link"}


class _TextLoader(yaml.BaseLoader):
    """A column called `no` or `007` keeps its name, and a repeated key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                problem = f"{key.value!r} is given twice; for several values, write [a, b]"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_job(
    path: str, fit: click.Command, predict: click.Command
) -> tuple[click.Command, dict[str, Any]]:
    """The command that the file is for, and its values, as click's `default_map`."""
    file = Location.of(path)
    job, params = _parse(file)
    command = predict if "model" in job and "method" not in job else fit
    known = {_key(parameter): parameter for parameter in command.params}
    # Such as no-header and month-first.
    opposites = {option[2:]: p for p in command.params for option in p.secondary_opts}
    known |= opposites
    values: dict[str, Any] = {}
    for spelling, value in job.items():
        if (key := spelling.replace("_", "-")) not in known:
            raise ValueError(f"{file} has the unknown key {key!r}. {did_you_mean(key, known)}")
        if value not in ("", "null", "~"):
            value = _settings(file, params) if key == "params" else value
            value = _checked(file, known[key], value)
            if key in opposites:
                with suppress(click.BadParameter):  # click reports it later, with the others.
                    value = not click.BOOL.convert(value, None, None)
            values[str(known[key].name)] = value
    if missing := [k for k, p in known.items() if p.required and p.name not in values]:
        raise ValueError(f"{file} lacks the key {missing[0]!r}.")
    return command, values


def _parse(file: Location) -> tuple[dict[str, Any], Any]:
    """All keys as text, and `params` as numbers and the like."""
    if not file.exists():
        raise FileNotFoundError(f"{file} does not exist.")
    with file.open() as stream:
        text = stream.read()
    try:
        job = yaml.load(text, _TextLoader)
        if not isinstance(job, dict):
            raise ValueError(f"{file} is no job. Write lines such as 'method: kmeans'.")
        return job, yaml.load(text, NumbersLoader).get("params")
    except yaml.YAMLError as error:
        raise ValueError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error


def _key(parameter: click.Parameter) -> str:
    return _ARGUMENTS.get(str(parameter.name)) or parameter.opts[-1].removeprefix("--")


def _settings(file: Location, params: Any) -> list[str]:
    if not isinstance(params, dict):
        raise ValueError(f"In {file}, params takes indented lines such as 'n_clusters: 10'.")
    return [f"{name}={yaml.safe_dump(value)}" for name, value in params.items()]


def _checked(file: Location, parameter: click.Parameter, value: Any) -> Any:
    key, items = _key(parameter), value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items) or (
        isinstance(value, list) and not parameter.multiple
    ):
        form = "a name or a list of names" if parameter.multiple else "one value"
        raise ValueError(f"In {file}, {key} takes {form}, not {value!r}.")
    if key in _PATHS and "://" not in value:
        value = os.path.join(file.parent.url, os.path.expanduser(value))
        return os.path.normpath(value) if file.is_local else value
    return items if parameter.multiple else value
