"""Wording Kafka's failures so that they name their cause."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from filterd.errors import FilterdError
from filterd.service.settings import Connection


class Unreachable(FilterdError):
    """No broker would talk to us."""


def describe(error: Exception) -> str:
    """Word an error of Kafka's or of ours. Neither holds any text of a document."""
    if isinstance(error, errors.TopicAuthorizationFailedError | errors.GroupAuthorizationFailedError):
        kind = "topic" if isinstance(error, errors.TopicAuthorizationFailedError) else "consumer group"
        named = error.args[0] if error.args and error.args[0] else ""
        names = named.rpartition("GROUP/")[2].rstrip(": ") if isinstance(named, str) else ", ".join(sorted(named))
        return f"no permission for the {kind} {names}".strip()
    return str(error) if isinstance(error, FilterdError) else f"Kafka: {error}"


def why_unreachable(settings: Connection, error: Exception, failures: list[str]) -> str:
    brokers, heard = ",".join(settings.brokers), " ".join([*failures, str(error)])
    last = failures[-1] if failures else str(error)
    if "SaslAuthenticationFailed" in heard:
        return f"Kafka at {brokers} refused the user name or the password"
    if "UnsupportedSaslMechanism" in heard or "IllegalSaslState" in heard:
        return f"Kafka at {brokers} does not offer this SASL mechanism on this port"
    if "CERTIFICATE_VERIFY_FAILED" in heard:
        return f"cannot verify the certificate of Kafka at {brokers}; check tls_ca_file and the host name ({last})"
    if "Handshake failed" in heard:
        return f"no TLS handshake with {brokers}; if that port has no TLS, set --no-tls ({last})"
    if "disconnected" in heard or "reset" in heard.lower() or "InvalidReceive" in heard:
        if settings.sasl_mechanism and settings.tls is not False:
            # The client drops a refusal that arrives together with the end of the connection.
            return f"Kafka at {brokers} hung up during the login; it probably refused the user name or the password"
        return f"{brokers} closed the connection; does it need TLS, a client certificate or SASL? ({last})"
    return f"no Kafka broker answers at {brokers}; start one (`make kafka`) or set --brokers ({last})"


@contextmanager
def hearing_failures() -> Iterator[list[str]]:
    """Whatever stops a client from connecting, it raises a timeout. Only its log tells the cause."""
    failures: list[str] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if str(record.msg).startswith(("Bootstrap connection", "Bootstrap attempt")):
                failures[-20:] = [*failures[-19:], record.getMessage().partition("failed: ")[2].partition(" (back")[0]]

    logger, listener = logging.getLogger("kafka.net.manager"), Listener(logging.WARNING)
    logger.addHandler(listener)
    try:
        yield failures
    finally:
        logger.removeHandler(listener)
