"""Gives a command a flag for each setting on Kafka, and hands it the settings that result."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from filterd.core.options import flag_of
from filterd.service.settings import DeploymentSettings, load_settings

_Command = Callable[..., None]
_ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="A TOML file of settings. Flags and FILTERD_* variables come first."),
]


def with_settings(kind: type[DeploymentSettings], lazy: bool = False) -> Callable[[_Command], _Command]:
    """Replace a command's parameter `settings` with `--config` and the flags of `kind`.

    A command that may not need Kafka is `lazy`: it gets a function that loads the settings, and may declare some of
    their flags itself.
    """
    settings = [setting for setting in fields(kind) if "help" in setting.metadata]

    def decorate(command: _Command) -> _Command:
        others = {name: one for name, one in inspect.signature(command).parameters.items() if name != "settings"}

        @wraps(command)
        def with_flags(config: Path | None = None, **arguments: Any) -> None:
            flags = {
                name: (arguments[name] or None) if name in others else arguments.pop(name, None)
                for name in (setting.name for setting in settings)
            }
            load = partial(load_settings, flags, config)
            command(settings=load if lazy else load(), **arguments)

        options = {"config": _ConfigOption} | {one.name: _option(one) for one in settings if one.name not in others}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in options.items()
        ]
        with_flags.__signature__ = inspect.Signature([*others.values(), *added])  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in (*others.values(), *added)}
        return with_flags

    return decorate


def _option(setting: Field[Any]) -> Any:
    """A flag has no default, so that it overrides the other sources only when it is given."""
    flag, metavar, default = flag_of(setting), setting.metadata["metavar"], setting.default
    shown = ",".join(default) if isinstance(default, tuple) else f"{default:g}s" if type(default) is float else default
    help = setting.metadata["help"] + (f"  [default: {shown}]" if shown else "")
    if not metavar:
        return Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help, show_default=False)]
    option = typer.Option(f"--{flag}", metavar=metavar, help=help, show_default=False)
    return Annotated[list[str] | None, option] if isinstance(default, tuple) else Annotated[str | None, option]
