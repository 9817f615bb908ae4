"""JSON with one record a line. The lines are only gathered here, and are decoded by whoever takes the chunk."""

from collections.abc import Iterable, Iterator

from filterd.core import limits
from filterd.documents.blocks import whole_lines
from filterd.documents.chunks import JsonLines, ReadResult
from filterd.documents.decoding import Decoder


def read_json_lines(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[JsonLines | ReadResult]:
    for first, data in whole_lines(blocks):
        yield f"{file}:{first}: {limits.TOO_LARGE}" if data is None else JsonLines(decoder, file, first, data)
        yield None
