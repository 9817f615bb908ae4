"""`filterd run`."""

from pathlib import Path
from typing import Annotated

import typer

from filterd.cli.flags import with_settings
from filterd.service.settings import DaemonSettings


@with_settings(DaemonSettings)
def run(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `train`.")], *, settings: DaemonSettings
) -> None:
    """Filter the documents on a Kafka topic, until SIGTERM.

    Start more replicas with the same settings to share the work. The model is replaced when its file changes, or on
    SIGHUP.
    """
    from filterd.service.daemon import Daemon

    Daemon(model, settings).run()


COMMANDS = [run]
