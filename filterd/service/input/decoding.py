"""The decoder that the settings describe, for Kafka's records."""

import logging
from collections.abc import Sequence

from filterd.core.records import Document
from filterd.documents.decoding import Decoder
from filterd.documents.notices import Notices, ReadingNotice
from filterd.documents.records.parsing import SCHEMA_ID_HEADERS
from filterd.kafka.batches import read_headers
from filterd.kafka.structs import Record
from filterd.service import wire
from filterd.service.input.registry import schema_registry
from filterd.service.logs import log
from filterd.service.settings import DeploymentSettings


def decoder_for(settings: DeploymentSettings, notices: Notices | None = None, passed: Sequence[str] = ()) -> Decoder:
    """Raise FilterdError if a setting cannot take effect. Without `notices`, what is left unread is not reported."""
    registry = schema_registry(settings)
    return Decoder(
        settings.aliases,
        whole_pages=settings.whole_pages,
        passed_meta=passed,
        schemas=registry.parser if registry else None,
        notices=notices or Notices(on_first=lambda _: None),
    )


def document_in(record: Record, decoder: Decoder) -> Document:
    """Raise BadRecord if the record has none, and Unavailable if that cannot be told until the registry is back."""
    value = record.value if record.value and not record.cut else wire.whole_value(record)
    headers = read_headers(record.headers, in_hex=SCHEMA_ID_HEADERS) if record.headers else None
    return decoder.decode(value, record.source, headers)


def log_notice(notice: ReadingNotice) -> None:
    """The cause can quote the record, so it stays out of the log."""
    log(logging.WARNING, notice.outcome, kind=notice.kind, first=notice.place, see="filterd_incomplete_total")
