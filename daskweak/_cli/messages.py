"""What a command says on standard error: log lines, warnings and errors, all as sentences."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from daskweak._cli.signals import stoppable

USERS_MISTAKES = (
    ValueError,
    FileNotFoundError,
    FileExistsError,
    NotADirectoryError,
    IsADirectoryError,
    PermissionError,
)


class BadInput(click.ClickException):
    exit_code = 2


@contextmanager
def plain_messages() -> Iterator[None]:
    """Errors and warnings without a traceback or a line of source, and a log if no one watches."""

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        click.echo(f"Warning: {message}", err=True)

    with stoppable(), warnings.catch_warnings(), _log_lines():
        warnings.showwarning = show_warning
        try:
            yield
        except USERS_MISTAKES as error:
            raise BadInput(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            raise click.ClickException(str(error)) from error


@contextmanager
def _log_lines() -> Iterator[None]:
    """A terminal has the progress bar instead."""
    logger, handler = logging.getLogger("daskweak"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    level = logger.level
    logger.setLevel(logging.WARNING if sys.stderr.isatty() else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """The warnings that are shown meanwhile, each once, for the summary and the report."""
    noted: list[str] = []
    show = warnings.showwarning

    def note(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in noted:
            noted.append(str(message))
            show(message, *details, **more)

    with warnings.catch_warnings():
        warnings.showwarning = note
        yield noted
