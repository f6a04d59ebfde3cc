"""The command line: options become calls of the library."""

from daskweak._cli.commands import main

__all__ = ["main"]
