"""Kafka's failures as filterd's errors, worded so that they name their cause. None holds any text of a document."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from filterd.core.errors import FilterdError
from filterd.kafka.connection_settings import ConnectionSettings

_WRONG_SETUP = (errors.AuthorizationError, errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError)
_TRANSIENT = (
    errors.RetriableError,
    errors.CorruptRecordError,  # damaged on the way
    errors.BrokerNotAvailableError,
    errors.PolicyViolationError,  # how Event Hubs throttles
    errors.UnknownError,  # also any code that is newer than kafka-python
)


class Unavailable(FilterdError):
    """Kafka could not do it now. Trying again may help."""


class Refused(FilterdError):
    """Kafka will not do it until someone changes a permission, a topic or a setting."""


class NoBrokerAnswers(errors.KafkaTimeoutError):  # type: ignore[misc]
    """A client could not connect. The arguments say how its last attempts failed."""


def is_transient(error: type[Exception]) -> bool:
    """Tell whether an error that a broker answered may pass if the same request is sent again."""
    return issubclass(error, _TRANSIENT)


@contextmanager
def translated() -> Iterator[None]:
    """Raise kafka-python's errors as ours. It decorates whatever other packages call."""
    try:
        yield
    except errors.KafkaError as error:
        raise (Refused if isinstance(error, _WRONG_SETUP) else Unavailable)(_describe(error)) from None


def _describe(error: Exception) -> str:
    if isinstance(error, errors.TopicAuthorizationFailedError | errors.GroupAuthorizationFailedError):
        kind = "topic" if isinstance(error, errors.TopicAuthorizationFailedError) else "consumer group"
        named = error.args[0] if error.args and error.args[0] else ""
        names = named.rpartition("GROUP/")[2].rstrip(": ") if isinstance(named, str) else ", ".join(sorted(named))
        return f"no permission for the {kind} {names}".strip()
    return f"Kafka: {error}"


def why_unreachable(settings: ConnectionSettings, error: Exception) -> str:
    failures = error.args if isinstance(error, NoBrokerAnswers) else (str(error),)
    brokers, heard = ",".join(settings.brokers), " ".join(failures)
    last = failures[-1] if failures else "silent until connect_timeout"
    login = {"oauthbearer": "the token", "aws_msk_iam": "the AWS credentials"}.get(
        settings.sasl_mechanism or "", "the user name or the password"
    )
    if "SaslAuthenticationFailed" in heard:
        return f"Kafka at {brokers} refused {login}"
    if "UnsupportedSaslMechanism" in heard or "IllegalSaslState" in heard:
        return f"Kafka at {brokers} does not offer this SASL mechanism on this port"
    if "CERTIFICATE_VERIFY_FAILED" in heard:
        return f"cannot verify the certificate of Kafka at {brokers}; check tls_ca_file and the host name ({last})"
    if "Handshake failed" in heard:
        return f"no TLS handshake with {brokers}; if that port has no TLS, set --no-tls ({last})"
    if "disconnected" in heard or "reset" in heard.lower() or "InvalidReceive" in heard:
        if settings.sasl_mechanism and settings.tls is not False:
            # The client drops a refusal that arrives together with the end of the connection.
            return f"Kafka at {brokers} hung up during the login; it probably refused {login}, or the mechanism"
        return f"{brokers} closed the connection; does it need TLS, a client certificate or SASL? ({last})"
    return f"no Kafka broker answers at {brokers}; start one (`make kafka`) or set --brokers ({last})"
