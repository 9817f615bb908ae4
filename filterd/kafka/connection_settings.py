"""The settings of a connection to Kafka. The command line reads this table, so the module imports nothing slow."""

# ruff: noqa: RUF009  (`setting` only wraps dataclasses.field)

from dataclasses import dataclass
from pathlib import Path

from filterd.core.options import address, choice, duration, pairs, path, secret, setting, several, switch, text

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # in the order of their numbers
_MECHANISMS = ("plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws_msk_iam")


@dataclass(frozen=True)
class ConnectionSettings:
    brokers: tuple[str, ...] = setting(("127.0.0.1:9092",), several(address, 1), "HOST:PORT,...", "Kafka's brokers.")
    compression: str = setting("none", choice(*CODECS), "CODEC", "none, gzip, snappy, lz4 or zstd.")
    connect_timeout: float = setting(10.0, duration(0.1), "DURATION", "How long to wait for a broker at the start.")
    request_timeout: float = setting(30.0, duration(3, 120), "DURATION", "A connection silent for so long is dead.")
    tls: bool | None = setting(None, switch, "", "Use TLS. Any other TLS or SASL setting turns it on.")
    tls_ca_file: Path | None = setting(None, path, "FILE", "Trust these certificates, not the system's.")
    tls_cert_file: Path | None = setting(None, path, "FILE", "The client's certificate.")
    tls_key_file: Path | None = setting(None, path, "FILE", "The client's key, unless it is with the certificate.")
    tls_key_password_file: Path | None = setting(None, path, "FILE", "Or set FILTERD_TLS_KEY_PASSWORD.")
    tls_key_password: str | None = secret()
    sasl_mechanism: str | None = setting(None, choice(*_MECHANISMS), "NAME", ", ".join(_MECHANISMS).upper() + ".")
    sasl_username: str | None = setting(None, text, "NAME", "The SASL user, or the OAuth client's id.")
    sasl_password_file: Path | None = setting(None, path, "FILE", "Or set FILTERD_SASL_PASSWORD.")
    sasl_password: str | None = secret()
    sasl_token_url: str | None = setting(None, text, "URL", "For OAUTHBEARER: where the client gets its tokens.")
    sasl_token_scope: str | None = setting(None, text, "SCOPE", "The scope to ask for there.")
    sasl_token_file: Path | None = setting(None, path, "FILE", "For OAUTHBEARER: a token that something else renews.")
    sasl_extensions: tuple[str, ...] = setting((), pairs("KEY=VALUE"), "KEY=VALUE", "Sent with the token. Repeatable.")
