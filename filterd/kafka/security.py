"""TLS and SASL, as options for kafka-python's clients. Secrets are read anew for each connection to the cluster."""

import ssl
from typing import Any

from filterd.core.errors import FilterdError
from filterd.kafka.connection_settings import ConnectionSettings
from filterd.kafka.oauth import token_provider
from filterd.kafka.secrets import read_secret

_OAUTH_SETTINGS = ("sasl_token_url", "sasl_token_scope", "sasl_token_file", "sasl_extensions")


def security_options(settings: ConnectionSettings) -> dict[str, Any]:
    sasl = _sasl_options(settings)
    has_tls_files = bool(settings.tls_ca_file or settings.tls_cert_file or settings.tls_key_file)
    if settings.tls is False and has_tls_files:
        raise FilterdError("TLS is turned off, but a TLS file is set; remove one of the two settings")
    if settings.tls is False or not (settings.tls or sasl or has_tls_files):
        return {"security_protocol": "SASL_PLAINTEXT" if sasl else "PLAINTEXT", **sasl}
    return {"security_protocol": "SASL_SSL" if sasl else "SSL", "ssl_context": _tls_context(settings), **sasl}


def _sasl_options(settings: ConnectionSettings) -> dict[str, Any]:
    mechanism = (settings.sasl_mechanism or "").upper()
    password = read_secret("sasl_password", settings.sasl_password, settings.sasl_password_file)
    if mechanism == "OAUTHBEARER":
        return {"sasl_mechanism": mechanism, "sasl_oauth_token_provider": token_provider(settings, password)}
    for name in _OAUTH_SETTINGS:
        if getattr(settings, name):
            raise FilterdError(f"{name} needs sasl_mechanism OAUTHBEARER")
    if mechanism == "AWS_MSK_IAM":
        _check_aws(settings, password)
        return {"sasl_mechanism": mechanism}
    parts = {
        "sasl_mechanism": mechanism,
        "sasl_username": settings.sasl_username,
        "sasl_password_file or FILTERD_SASL_PASSWORD": password,
    }
    if not any(parts.values()):
        return {}
    if not all(parts.values()):
        raise FilterdError(f"SASL also needs {', and '.join(name for name, part in parts.items() if not part)}")
    return {"sasl_mechanism": mechanism, "sasl_plain_username": settings.sasl_username, "sasl_plain_password": password}


def _check_aws(settings: ConnectionSettings, password: str | None) -> None:
    """kafka-python asks botocore at each login, on a thread where what is missing would show only as a timeout."""
    if settings.tls is False or settings.sasl_username or password:
        raise FilterdError("AWS_MSK_IAM needs TLS, and takes no user name or password")
    try:
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session
    except ImportError:
        raise FilterdError("AWS_MSK_IAM needs botocore; install filterd with its extra `aws`") from None
    try:
        session = Session()
        if not session.get_config_variable("region"):
            raise FilterdError("AWS_MSK_IAM needs the cluster's region; set AWS_DEFAULT_REGION")
        if session.get_credentials() is None:
            raise FilterdError("AWS_MSK_IAM found no credentials in the AWS variables, the AWS files or a role")
    except BotoCoreError as error:
        raise FilterdError(f"AWS_MSK_IAM: {error}") from None


def _tls_context(settings: ConnectionSettings) -> ssl.SSLContext:
    """The broker's certificate and host name are always verified."""
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
    except OSError as error:
        raise FilterdError(f"{settings.tls_ca_file}: cannot read PEM certificates: {error.strerror}") from None
    if settings.tls_cert_file:
        password = read_secret("tls_key_password", settings.tls_key_password, settings.tls_key_password_file)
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
