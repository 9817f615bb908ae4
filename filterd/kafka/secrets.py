"""Reading a password or a token from its variable or its file."""

from pathlib import Path

from filterd.core.errors import FilterdError


def read_secret(name: str, from_environment: str | None, path: Path | None) -> str | None:
    if path is None:
        return from_environment
    if from_environment:
        raise FilterdError(f"both {name}_file and FILTERD_{name.upper()} are set; keep one")
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise FilterdError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FilterdError(f"{path}: the secret is not UTF-8 text") from None
