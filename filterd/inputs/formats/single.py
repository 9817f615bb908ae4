"""A text or HTML file that is one document."""

from collections.abc import Iterable, Iterator

from filterd.errors import BadRecord
from filterd.inputs import limits, tags
from filterd.inputs.blocks import Unreadable
from filterd.inputs.chunks import Outcome
from filterd.inputs.decoding import Decoder

_DEFAULT_NAMES = Decoder()  # the user's aliases are for records that have keys of their own


def read_single(blocks: Iterable[bytes], file: str, decoder: Decoder, *, field: str) -> Iterator[Outcome]:
    raw = bytearray()
    for block in blocks:
        raw += block
        if len(raw) > limits.MAX_DOCUMENT_BYTES:
            raise Unreadable(limits.TOO_LARGE)
    try:
        content = tags.to_text(bytes(raw), tags.declared_encoding(bytes(raw)) if field == "html" else None)
        if field == "text":
            content = content.replace("\r\n", "\n").replace("\r", "\n")
        yield _DEFAULT_NAMES.from_mapping({"id": file, field: content}, {"file": file, "line": 1})
    except BadRecord as error:
        raise Unreadable(str(error)) from None
