"""Every setting of the daemon and its tools, and where each comes from: a flag, a variable, or the TOML file.

The command line builds its flags from this table, so the module imports nothing slow.
"""

# ruff: noqa: RUF009  (_setting only wraps dataclasses.field)

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from filterd.errors import FilterdError

STAGES = ("match", "route", "learn")
_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")
_SWITCH_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a string")
    return value


def _path(value: object) -> Path:
    return Path(_text(value)).expanduser()


def _switch(value: object) -> bool:
    if (word := str(value).strip().lower()) not in _SWITCH_WORDS:
        raise ValueError("must be true or false")
    return _SWITCH_WORDS[word]


def _count(least: int, most: int) -> Callable[[object], int]:
    def count(value: object) -> int:
        if not re.fullmatch(r"\d{1,12}", str(value).strip()) or not least <= int(str(value)) <= most:
            raise ValueError(f"must be a whole number from {least:,} to {most:,}")
        return int(str(value))

    return count


def _duration(least: float, most: float = float("inf")) -> Callable[[object], float]:
    def duration(value: object) -> float:
        from filterd.inputs.times import parse_duration

        seconds = parse_duration(str(value))
        if not least <= seconds <= most:
            raise ValueError(f"must be at least {least:g}s" if seconds < least else f"must be at most {most:g}s")
        return seconds

    return duration


def _choice(*choices: str) -> Callable[[object], str]:
    def choice(value: object) -> str:
        if (word := _text(value).strip().lower()) not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return word

    return choice


def _several(read: Callable[[object], str], least: int = 0) -> Callable[[object], tuple[str, ...]]:
    def several(value: object) -> tuple[str, ...]:
        items = value if isinstance(value, list) else [value]
        words = [read(word.strip()) for item in items for word in _text(item).split(",") if word.strip()]
        if len(words) < least:
            raise ValueError("must not be empty")
        return tuple(dict.fromkeys(words))

    return several


def read_topic(value: object) -> str:
    if not _TOPIC_NAME.fullmatch(_text(value)):
        raise ValueError("must be 1 to 200 letters, digits, dots, hyphens and underscores")
    return _text(value)


def _address(value: object) -> str:
    host, _, port = _text(value).rpartition(":")
    if not re.fullmatch(r"[\w.-]+|\[[\w:.%]+\]", host) or not port.isdecimal() or int(port) > 65535:
        raise ValueError("must have the form HOST:PORT")
    return _text(value)


def _aliases(value: object) -> tuple[str, ...]:
    if isinstance(value, dict):
        value = [f"{key}={name}" for key, name in value.items()]
    pairs = _several(_text)(value)
    if not all(pair.rpartition("=")[0] for pair in pairs):
        raise ValueError("must have the form KEY=FIELD, as in summary=text")
    return pairs


def read_start(value: object) -> str | float:
    """Return "earliest", "latest", or a time in epoch seconds."""
    from filterd.inputs.times import parse_timestamp

    word = str(value).strip().lower()
    return word if word in ("earliest", "latest") else parse_timestamp(str(value)).timestamp()


def _setting(default: Any, read: Callable[[object], Any], metavar: str, help: str) -> Any:
    return field(default=default, metadata={"read": read, "metavar": metavar, "help": help})


def _secret() -> Any:
    """A secret has no flag, which other users could see, and stays out of `repr`."""
    return field(default=None, repr=False, metadata={"read": _text})


@dataclass(frozen=True)
class Connection:
    """The settings that every command on Kafka takes."""

    brokers: tuple[str, ...] = _setting(("127.0.0.1:9092",), _several(_address, 1), "HOST:PORT,...", "Kafka's brokers.")
    prefix: str = _setting("filterd", read_topic, "NAME", "Starts the name of every topic and consumer group.")
    topics: tuple[str, ...] = _setting((), _several(read_topic), "TOPIC,...", "Existing input, for PREFIX.documents.")
    field: tuple[str, ...] = _setting((), _aliases, "KEY=FIELD", "Read the documents' KEY as FIELD. Repeatable.")
    encoding: str = _setting("json", _choice("json", "msgpack"), "json|msgpack", "Of the records that are written.")
    compression: str = _setting(
        "none", _choice("none", "gzip", "snappy", "lz4", "zstd"), "CODEC", "none, gzip, snappy, lz4 or zstd."
    )
    create_topics: bool = _setting(True, _switch, "", "Create topics that are missing.")
    partitions: int = _setting(8, _count(1, 10_000), "N", "Of PREFIX.documents, when it is created.")
    route_partitions: int = _setting(4, _count(1, 10_000), "N", "Of the route stage's topics, when they are created.")
    replication: int | None = _setting(None, _count(1, 100), "N", "Of created topics; else the brokers' default.")
    retention: float = _setting(7 * 86400.0, _duration(60), "DURATION", "Of created topics.")
    connect_timeout: float = _setting(10.0, _duration(0.1), "DURATION", "How long to wait for a broker at the start.")
    tls: bool | None = _setting(None, _switch, "", "Use TLS. Any other TLS or SASL setting turns it on.")
    tls_ca_file: Path | None = _setting(None, _path, "FILE", "Trust these certificates, not the system's.")
    tls_cert_file: Path | None = _setting(None, _path, "FILE", "The client's certificate.")
    tls_key_file: Path | None = _setting(None, _path, "FILE", "The client's key, unless it is with the certificate.")
    tls_key_password_file: Path | None = _setting(None, _path, "FILE", "Or set FILTERD_TLS_KEY_PASSWORD.")
    tls_key_password: str | None = _secret()
    sasl_mechanism: str | None = _setting(
        None, _choice("plain", "scram-sha-256", "scram-sha-512"), "NAME", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    sasl_username: str | None = _setting(None, _text, "NAME", "The SASL user.")
    sasl_password_file: Path | None = _setting(None, _path, "FILE", "Or set FILTERD_SASL_PASSWORD.")
    sasl_password: str | None = _secret()

    @property
    def aliases(self) -> dict[str, str]:
        return {key: name for key, _, name in (pair.rpartition("=") for pair in self.field)}


@dataclass(frozen=True)
class Settings(Connection):
    """The settings of `filterd run`. Durations are in seconds."""

    listen: str = _setting("127.0.0.1:9464", _address, "HOST:PORT", "Serves /metrics, /healthz and /readyz.")
    start: str | float = _setting("earliest", read_start, "earliest|latest|TIME", "Where a new group starts.")
    stages: tuple[str, ...] = _setting(STAGES, _several(_choice(*STAGES), 1), "STAGE,...", "What this replica does.")
    meta: tuple[str, ...] = _setting(("url",), _several(_text), "KEY,...", "Metadata to pass on with matches.")
    grace: float = _setting(60.0, _duration(0), "DURATION", "Event time for which a window waits for stragglers.")
    idle: float = _setting(5.0, _duration(0.2), "DURATION", "A partition with nothing to read for so long is idle.")
    batch: int = _setting(1000, _count(1, 100_000), "N", "The most documents that are scored at once.")
    linger: float = _setting(0.03, _duration(0, 10), "DURATION", "The least time between batches that are not full.")
    remembered: int = _setting(25_000, _count(1, 10**7), "N", "Matched documents kept in mind, per route partition.")
    checkpoint_interval: float = _setting(2.0, _duration(0), "DURATION", "Between checkpoints of the route stage.")
    session_timeout: float = _setting(10.0, _duration(1, 1800), "DURATION", "A replica silent for so long is dead.")
    profile_series: int = _setting(200, _count(0, 10**6), "N", "The most profiles with metric series of their own.")
    log_format: str = _setting("auto", _choice("auto", "json", "text"), "FORMAT", "json, text, or auto by terminal.")
    log_level: str = _setting("info", _choice("debug", "info", "warning", "error"), "LEVEL", "The least to log.")


def load_settings(
    flags: Mapping[str, object], config: Path | None = None, environment: Mapping[str, str] = os.environ
) -> Settings:
    """Take each setting from its flag, else its FILTERD_* variable, else the file, else its default."""
    if config is None and environment.get("FILTERD_CONFIG"):
        config = Path(environment["FILTERD_CONFIG"])
    in_file = _read_file(config) if config else {}
    values = {}
    for setting in fields(Settings):
        name, variable = setting.name, f"FILTERD_{setting.name.upper()}"
        if flags.get(name) is not None:
            values[name] = _read(setting.metadata, flags[name], f"--{name.replace('_', '-')}")
        elif environment.get(variable):
            values[name] = _read(setting.metadata, environment[variable], variable)
        elif config and name in in_file:
            value = _read(setting.metadata, in_file[name], f"{config}: {name}")
            values[name] = config.parent / value if isinstance(value, Path) else value
    return Settings(**values)


def _read(setting: Mapping[str, Any], value: object, place: str) -> Any:
    try:
        return setting["read"](value)
    except ValueError as error:
        shown = f", not {value!r:.80}" if "help" in setting else ""
        raise FilterdError(f"{place} {error}{shown}") from None
    except FilterdError as error:
        raise FilterdError(f"{place}: {error}") from None


def _read_file(path: Path) -> dict[str, object]:
    import difflib
    import tomllib

    from filterd.inputs.blocks import read_lines

    try:
        table = tomllib.loads("".join(line for _, line in read_lines(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FilterdError(f"{path}: not valid TOML: {error}") from None
    names = {setting.name: setting for setting in fields(Settings)}
    values: dict[str, object] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in names:
            guess = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(name, names, 1))
            raise FilterdError(f"{path}: there is no setting {key!r:.80}{guess}")
        if name in values:
            raise FilterdError(f"{path}: {name} is set twice")
        if "help" not in names[name].metadata:
            raise FilterdError(f"{path}: {name} is a secret; set {name}_file, or FILTERD_{name.upper()}")
        values[name] = value
    return values
