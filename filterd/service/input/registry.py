"""A client of Confluent's Schema Registry API, which Apicurio, Karapace and Redpanda serve too."""

import base64
import http.client
import ipaddress
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlsplit
from uuid import UUID

import msgspec

from filterd.core.errors import BadRecord, FilterdError
from filterd.documents.records.parsing import parse_record
from filterd.kafka.failures import Unavailable
from filterd.kafka.secrets import read_secret
from filterd.service.settings import DeploymentSettings

MAX_SCHEMA_BYTES = 4 << 20
MAX_REFERENCES = 100

_SECONDS_TO_ANSWER = 5
_SECONDS_TO_REMEMBER_REFUSAL = 10
_MOST_REMEMBERED = 1000
_NO_SUCH_SCHEMA = 40403  # any other 404 may come from a wrong URL or a proxy, and is no fault of the record
_CONTEXT = re.compile(r":\.[^:]*:")  # before a subject's name

_Parser = Callable[[bytes], Any]


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None  # Avro, unless it is named
    references: list[_Reference] | None = None
    subject: str | None = None


class _SchemaRefused(Unavailable):
    """The registry is up, and has answered that it will not give this."""


class SchemaRegistry:
    """A schema never changes, so each is fetched once, and its records flow while the registry is down."""

    def __init__(self, url: str, authorization: str | None, trusted: ssl.SSLContext) -> None:
        self._url, self._authorization, self._trusted = url.rstrip("/"), authorization, trusted
        self._parsers: dict[object, tuple[_Parser | str, float]] = {}  # or why there is none; and until when

    def parser(self, topic: str, schema_id: int | UUID) -> _Parser:
        """Raise BadRecord if no such record can be read, and Unavailable if the registry does not say."""
        known, until = self._parsers.get((topic, schema_id), ("", 0.0))
        if time.monotonic() >= until:
            try:
                known, until = self._fetch_parser(topic, schema_id), float("inf")
            except BadRecord as refusal:
                known, until = f"schema {schema_id}: {refusal}", time.monotonic() + _SECONDS_TO_REMEMBER_REFUSAL
            if len(self._parsers) >= _MOST_REMEMBERED:
                self._parsers.clear()
            self._parsers[topic, schema_id] = known, until
        if isinstance(known, str):
            raise BadRecord(known)
        return known

    def _fetch_parser(self, topic: str, schema_id: int | UUID) -> _Parser:
        from filterd.documents.records.avro import avro_parser

        schema = self._schema(topic, schema_id)
        if schema.schema_type == "JSON":
            return parse_record
        if schema.schema_type not in (None, "AVRO"):
            raise BadRecord(f"it is {schema.schema_type:.20}, and only Avro and JSON are read")
        return avro_parser(self._with_references(schema, set()))

    def _schema(self, topic: str, schema_id: int | UUID) -> _Schema:
        """The topic's subject leads the registry to the right context, as it does for Confluent's own clients."""
        if isinstance(schema_id, UUID):
            return self._get(f"schemas/guids/{schema_id}")
        if topic:
            with suppress(BadRecord, _SchemaRefused):  # subjects need not be named after topics
                return self._get(f"schemas/ids/{schema_id}?subject={quote(topic, safe='')}-value")
        return self._get(f"schemas/ids/{schema_id}")

    def _with_references(self, schema: _Schema, seen: set[_Reference]) -> list[str]:
        """Return a schema's text after those that it refers to."""
        texts = []
        for reference in schema.references or ():
            if (context := _CONTEXT.match(schema.subject or "")) and not _CONTEXT.match(reference.subject):
                reference = _Reference(context[0] + reference.subject, reference.version)
            if reference not in seen:
                seen.add(reference)
                if len(seen) > MAX_REFERENCES:
                    raise BadRecord(f"it refers to more than the limit of {MAX_REFERENCES} other schemas")
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true"
                texts += self._with_references(self._get(path), seen)
        return [*texts, schema.schema]

    def _get(self, path: str) -> _Schema:
        kind = Unavailable
        request = urllib.request.Request(f"{self._url}/{path}", headers={"Accept": "application/json"})
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            with urllib.request.urlopen(request, timeout=_SECONDS_TO_ANSWER, context=self._trusted) as answer:
                body = answer.read(MAX_SCHEMA_BYTES + 1)
            if len(body) > MAX_SCHEMA_BYTES:
                raise BadRecord(f"it is larger than the limit of {MAX_SCHEMA_BYTES >> 20} MiB")
            return msgspec.json.decode(body, type=_Schema)
        except urllib.error.HTTPError as error:
            if _error_code(error) == _NO_SUCH_SCHEMA:
                raise BadRecord("the Schema Registry has no such schema") from None
            remedy = "; check its user name and password" if error.code in (401, 403) else ""
            kind, fault = _SchemaRefused if error.code in (403, 404) else kind, f"HTTP {error.code}{remedy}"
        except msgspec.DecodeError:
            fault = "its answer is not a schema"
        except (OSError, http.client.HTTPException) as error:
            fault = str(getattr(error, "reason", error))
        raise kind(f"the Schema Registry at {self._url} did not give {path.partition('?')[0]}: {fault}")


def _error_code(error: urllib.error.HTTPError) -> object:
    with error, suppress(OSError, http.client.HTTPException, msgspec.DecodeError):
        return msgspec.json.decode(error.read(MAX_SCHEMA_BYTES), type=dict[str, Any]).get("error_code")
    return None


def schema_registry(settings: DeploymentSettings) -> SchemaRegistry | None:
    """Return the one client for these settings, if they name a registry. Raise FilterdError if they cannot work."""
    url, user = settings.schema_registry_url, settings.schema_registry_username
    password = read_secret(
        "schema_registry_password", settings.schema_registry_password, settings.schema_registry_password_file
    )
    ca_file = settings.schema_registry_ca_file
    if url is None:
        if user or password or ca_file:
            raise FilterdError("the Schema Registry's other settings have no effect without schema_registry_url")
        return None
    if bool(user) != bool(password):
        raise FilterdError("the Schema Registry needs both schema_registry_username and its password, or neither")
    if urlsplit(url).scheme == "http":
        if ca_file:
            raise FilterdError("schema_registry_ca_file has no effect, as schema_registry_url starts with http://")
        if password and settings.tls is not False and not _is_loopback(urlsplit(url).hostname or ""):
            raise FilterdError("schema_registry_url must start with https://, as the password is sent; or set --no-tls")
    authorization = f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}" if user else None
    return _shared_registry(url, authorization, str(ca_file) if ca_file else None)


@lru_cache(maxsize=1)
def _shared_registry(url: str, authorization: str | None, ca_file: str | None) -> SchemaRegistry:
    try:
        return SchemaRegistry(url, authorization, ssl.create_default_context(cafile=ca_file))
    except OSError as error:
        raise FilterdError(f"{ca_file}: cannot read the certificates: {error.strerror}") from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
