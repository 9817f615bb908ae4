"""A text or HTML file that is one document."""

from collections.abc import Iterable, Iterator

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.blocks import Unreadable
from filterd.documents.chunks import Outcome
from filterd.documents.decoding import Decoder
from filterd.documents.markup import sgml_tags

_DEFAULT_NAMES = Decoder()  # the user's aliases are for records that have keys of their own


def read_single(blocks: Iterable[bytes], file: str, decoder: Decoder, *, field: str) -> Iterator[Outcome]:
    raw = bytearray()
    for block in blocks:
        raw += block
        if len(raw) > limits.MAX_DOCUMENT_BYTES:
            raise Unreadable(limits.TOO_LARGE)
    try:
        content = sgml_tags.to_text(bytes(raw), sgml_tags.declared_encoding(bytes(raw)) if field == "html" else None)
        if field == "text":
            content = content.replace("\r\n", "\n").replace("\r", "\n")
        yield _DEFAULT_NAMES.from_mapping({"id": file, field: content}, {"file": file, "line": 1})
    except BadRecord as error:
        raise Unreadable(str(error)) from None
