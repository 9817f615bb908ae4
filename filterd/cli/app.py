"""The `filterd` executable: its commands, and the exit status for what goes wrong in them."""

import importlib
import os
import pkgutil
import sys

import typer

from filterd.cli import commands
from filterd.errors import FilterdError

app = typer.Typer(
    help="Filter a stream of documents by topic profiles that learn from examples and feedback.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _options() -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    for _command in importlib.import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        app.command()(_command)


def main() -> None:
    try:
        app()
    except FilterdError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    from filterd.cli.terminal import say

    say(f"filterd: {message}")
    sys.exit(2)
