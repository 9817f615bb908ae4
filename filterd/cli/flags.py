"""Gives a command a flag for each setting on Kafka, and hands it the settings that result."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from filterd.service.settings import DeploymentSettings, load_settings

_Command = Callable[..., None]
_ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="A TOML file of settings. Flags and FILTERD_* variables come first."),
]


def with_settings(kind: type[DeploymentSettings]) -> Callable[[_Command], _Command]:
    """Replace a command's parameter `settings` with `--config` and the flags of `kind`."""
    settings = [setting for setting in fields(kind) if "help" in setting.metadata]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def with_flags(config: Path | None = None, **arguments: Any) -> None:
            flags = {setting.name: arguments.pop(setting.name, None) for setting in settings}
            command(settings=load_settings(flags, config), **arguments)

        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "settings"]
        options = {"config": _ConfigOption} | {setting.name: _option(setting) for setting in settings}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in options.items()
        ]
        with_flags.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return with_flags

    return decorate


def _option(setting: Field[Any]) -> Any:
    """A flag has no default, so that it overrides the other sources only when it is given."""
    flag, metavar, default = setting.name.replace("_", "-"), setting.metadata["metavar"], setting.default
    shown = ",".join(default) if isinstance(default, tuple) else f"{default:g}s" if type(default) is float else default
    help = setting.metadata["help"] + (f"  [default: {shown}]" if shown else "")
    if not metavar:
        return Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help, show_default=False)]
    option = typer.Option(f"--{flag}", metavar=metavar, help=help, show_default=False)
    return Annotated[list[str] | None, option] if isinstance(default, tuple) else Annotated[str | None, option]
