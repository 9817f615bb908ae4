"""`filterd run` and `filterd console`."""

from pathlib import Path
from typing import Annotated

import typer

from filterd.cli.flags import with_settings
from filterd.cli.terminal import say
from filterd.service.settings import ConsoleSettings, DaemonSettings

_ModelArgument = Annotated[
    Path | None, typer.Argument(metavar="[MODEL]", help="From `train`. Without it, there are only live profiles.")
]


@with_settings(DaemonSettings)
def run(model: _ModelArgument = None, *, settings: DaemonSettings) -> None:
    """Filter the documents on a Kafka topic, until SIGTERM.

    Start more replicas with the same settings to share the work. The model is replaced when its file changes, or on
    SIGHUP.
    """
    from filterd.service.daemon import Daemon

    Daemon(model, settings).run()


@with_settings(ConsoleSettings)
def console(model: _ModelArgument = None, *, settings: ConsoleSettings) -> None:
    """Serve the pages and the HTTP API with which people read, teach and change their profiles.

    Give it the same model and settings as `run`, which does the matching.
    """
    from filterd.console.server import serve

    serve(model, settings, lambda link: say(f"Sign in at {link}"))


COMMANDS = [run, console]
