"""msgpack maps in a row, or in one array. They are only delimited here, and decoded as they are on Kafka."""

import itertools
import re
from collections.abc import Iterable, Iterator

from filterd.core import limits
from filterd.documents.blocks import BLOCK_BYTES, CutShort, Unreadable
from filterd.documents.chunks import ReadResult, rejection, results_of
from filterd.documents.decoding import Decoder
from filterd.documents.formats.reader import FileStart, FormatReader
from filterd.documents.records.size import is_msgpack_map

# A map whose first key is a short string, perhaps in an array. No text in UTF-8 starts so.
_ARRAY = rb"(?:[\x90-\x9f]|\xdc..|\xdd....)"
_START = re.compile(_ARRAY + rb"?(?:[\x81-\x8f]|\xde\0.)[\xa1-\xbf][ -~]", re.DOTALL)
_ARRAY_START = re.compile(rb"[\x90-\x9f\xdc\xdd]")
_MODEL_START = b"\xa6format\xadfilterd-model"


def starts_like_msgpack(start: bytes) -> bool:
    return _START.match(start) is not None


def recognise_msgpack(start: FileStart) -> FormatReader | None:
    return read_msgpack if starts_like_msgpack(start.data) else None


def read_msgpack(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    numbers = itertools.count(1)
    for raw in _split(blocks):
        if raw is None:
            yield None
        elif raw.startswith(_MODEL_START, 1):
            raise Unreadable("it is a model, and holds no documents to read")
        elif is_msgpack_map(raw):
            yield from results_of(decoder, raw, {"file": file, "item": next(numbers)})
        else:
            yield rejection({"file": file, "item": next(numbers)}, "a document must be a msgpack map")


def _split(blocks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Yield each value's bytes, and None after each block. Nothing marks a value's start, so damage ends the file."""
    import msgpack

    unpacker = msgpack.Unpacker(max_buffer_size=limits.MAX_DOCUMENT_BYTES + 2 * BLOCK_BYTES)
    pending, start = bytearray(), 0  # the bytes from the next value's start on
    for block in blocks:
        pending += block
        try:
            unpacker.feed(block)
            while pending:
                is_list = start == 0 and _ARRAY_START.match(pending)
                unpacker.read_array_header() if is_list else unpacker.skip()
                size, start = unpacker.tell() - start, unpacker.tell()
                if not is_list:
                    yield bytes(pending[:size])
                del pending[:size]
        except msgpack.OutOfData:
            if pending.startswith(_MODEL_START, 1):
                yield bytes(pending)
        except (msgpack.UnpackException, ValueError):
            raise CutShort(f"the msgpack at byte {start:,} is damaged, and the rest cannot be read") from None
        if len(pending) > limits.MAX_DOCUMENT_BYTES:
            raise CutShort(f"at byte {start:,}, {limits.TOO_LARGE}, and the rest cannot be read")
        yield None
    if pending:
        raise CutShort(f"the file ends before the record at byte {start:,} does")
