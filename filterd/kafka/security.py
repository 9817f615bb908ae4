"""TLS and SASL, as options for kafka-python's clients. Secrets are read anew for each connection to the cluster."""

import ssl
from pathlib import Path
from typing import Any

from filterd.errors import FilterdError
from filterd.service.settings import Connection


def security_options(settings: Connection) -> dict[str, Any]:
    sasl = _sasl_options(settings)
    has_tls_files = bool(settings.tls_ca_file or settings.tls_cert_file or settings.tls_key_file)
    if settings.tls is False and has_tls_files:
        raise FilterdError("TLS is turned off, but a TLS file is set; remove one of the two settings")
    if settings.tls is False or not (settings.tls or sasl or has_tls_files):
        return {"security_protocol": "SASL_PLAINTEXT" if sasl else "PLAINTEXT", **sasl}
    return {"security_protocol": "SASL_SSL" if sasl else "SSL", "ssl_context": _tls_context(settings), **sasl}


def _sasl_options(settings: Connection) -> dict[str, str]:
    password = _secret("sasl_password", settings.sasl_password, settings.sasl_password_file)
    parts = {
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_username": settings.sasl_username,
        "sasl_password_file or FILTERD_SASL_PASSWORD": password,
    }
    if not any(parts.values()):
        return {}
    if not (settings.sasl_mechanism and settings.sasl_username and password):
        raise FilterdError(f"SASL also needs {', and '.join(name for name, part in parts.items() if not part)}")
    return {
        "sasl_mechanism": settings.sasl_mechanism.upper(),
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": password,
    }


def _tls_context(settings: Connection) -> ssl.SSLContext:
    """The broker's certificate and host name are always verified."""
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
    except OSError as error:
        raise FilterdError(f"{settings.tls_ca_file}: cannot read PEM certificates: {error.strerror}") from None
    if settings.tls_cert_file:
        password = _secret("tls_key_password", settings.tls_key_password, settings.tls_key_password_file)
        try:
            # With no password at all, OpenSSL would prompt for one.
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password or "")
        except OSError as error:
            raise FilterdError(
                f"{settings.tls_cert_file}: cannot load the certificate with its key and password: {error.strerror}"
            ) from None
    elif settings.tls_key_file:
        raise FilterdError("tls_key_file also needs tls_cert_file")
    return context


def _secret(name: str, from_environment: str | None, path: Path | None) -> str | None:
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
