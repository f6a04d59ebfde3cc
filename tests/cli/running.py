"""Running a command in this process, and reading what it wrote."""

import json

import pandas as pd
from click.testing import CliRunner

from daskweak._cli import main


def run(command, code=0, only_stdout=False):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout if only_stdout else result.output


def predictions(folder, name="predictions"):
    return pd.read_csv(f"{folder}/{name}.csv", dtype=str, keep_default_na=False)


def summary(folder):
    with open(f"{folder}/summary.json") as file:
        return json.load(file)
