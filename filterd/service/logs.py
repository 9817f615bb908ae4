"""Structured logs on standard error. They hold names, counts and places, and never a document's text or a secret."""

import json
import logging
import sys
import time
import traceback
from datetime import UTC, datetime

from filterd.core.errors import BadRecord, FilterdError

_SECONDS_BETWEEN_REPEATS = 10.0
_logger = logging.getLogger("filterd")


def log(level: int, event: str, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})


def cause(error: BaseException) -> str:
    """Word an error for the log. An unforeseen one could quote a document, so only its kind and place are given."""
    if isinstance(error, FilterdError | OSError) and not isinstance(error, BadRecord):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = " < ".join(f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {places}"


def start_logging(log_format: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=log_format == "json" or (log_format == "auto" and not sys.stderr.isatty())))
    handler.addFilter(_OnceInAWhile())
    _logger.addHandler(handler)
    _logger.setLevel(level.upper())
    if level == "debug":
        # Below INFO, kafka-python logs whole records and passwords.
        logging.getLogger("kafka").addHandler(handler)
        logging.getLogger("kafka").setLevel(logging.INFO)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        level, event = record.levelname.lower(), record.getMessage()
        fields = getattr(record, "fields", {"logger": record.name})
        if self._as_json:
            return json.dumps({"time": when, "level": level, "event": event, **fields}, default=str)
        details = "".join(f" {name}={json.dumps(value, default=str)}" for name, value in fields.items())
        return f"{when} {level:<7} {json.dumps(event)[1:-1]}{details}"


class _OnceInAWhile(logging.Filter):
    """A flood of bad input or a broker outage must not become a flood of warnings. The metrics count them all."""

    def __init__(self) -> None:
        super().__init__()
        self._last_logged: dict[tuple[object, ...], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        key = (record.name, str(record.msg)[:60], record.threadName)
        if time.monotonic() < self._last_logged.get(key, -_SECONDS_BETWEEN_REPEATS) + _SECONDS_BETWEEN_REPEATS:
            return False
        self._last_logged[key] = time.monotonic()
        return True
