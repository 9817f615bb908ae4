"""Which reader a file gets: by its name where that decides, and else by how it starts."""

import codecs
import itertools
import os
import re
from collections.abc import Callable, Iterator

from filterd.documents.blocks import as_text, read_raw_blocks
from filterd.documents.chunks import JsonLines, ReadResult
from filterd.documents.decoding import Decoder
from filterd.documents.formats import avro_files, csv_tsv, feeds, json_values, mail, msgpack_files, sgml, whole_file
from filterd.documents.formats.reader import FileStart, FormatReader
from filterd.documents.formats.refusals import refuse_known_formats

_SNIFFED_BYTES = 4096
_COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|bz2|xz)$")

_Recogniser = Callable[[FileStart], FormatReader | None]

# Suffixes that decide, whatever the file holds.
_BY_SUFFIX: dict[tuple[str, ...], FormatReader] = {
    (".csv", ".tsv", ".tab"): csv_tsv.read_table,
    (".html", ".htm", ".xhtml"): whole_file.read_html_file,
    (".rss", ".atom"): feeds.read_feed,
    (".eml", ".mbox", ".mbx"): mail.read_mail,
    (".msgpack", ".mpk"): msgpack_files.read_msgpack,
    (".avro",): avro_files.read_avro,
}
_BINARY = (msgpack_files.read_msgpack, avro_files.read_avro)
_IN_ANY_ENCODING = (whole_file.read_html_file, feeds.read_feed)  # a byte-order mark may say UTF-16


# For other files, the first of these to return a reader decides. The surest signs come first.
_RECOGNISERS: tuple[_Recogniser, ...] = (
    avro_files.recognise_avro,
    msgpack_files.recognise_msgpack,
    json_values.recognise_json,
    feeds.recognise_feed,
    sgml.recognise_sgml,
    mail.recognise_mail,
    refuse_known_formats,
    whole_file.recognise_html,
    csv_tsv.recognise_table,
    whole_file.recognise_text,
)


def read_file(path: str, name: str, decoder: Decoder, in_folder: bool) -> Iterator[JsonLines | ReadResult]:
    """Yield a file's records, which carry `name` as their file."""
    blocks: Iterator[bytes] = read_raw_blocks(path)
    start = b""
    for block in blocks:
        start += block
        if len(start) >= _SNIFFED_BYTES or _is_telling(start.removeprefix(codecs.BOM_UTF8)):
            break
    suffix = os.path.splitext(_COMPRESSION_SUFFIX.sub("", path.lower()))[1]
    blocks = itertools.chain([start], blocks)
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    shown = start.decode("utf-16", "ignore").encode() if is_utf16 else start.removeprefix(codecs.BOM_UTF8)
    reader = _choose(FileStart(suffix, shown.lstrip()[:_SNIFFED_BYTES], in_folder, decoder))
    decodes_itself = reader in _BINARY or (is_utf16 and reader in _IN_ANY_ENCODING)
    return reader(blocks if decodes_itself else as_text(blocks), name, decoder)


def _is_telling(start: bytes) -> bool:
    """A pipe is not kept waiting once its first line, its first record's tag or a mail's header has come."""
    if start.lstrip().startswith(b"<"):
        return sgml.record_tag(start) is not None
    if mail.starts_with_header(start):
        return b"\n\n" in start.replace(b"\r", b"")
    return msgpack_files.starts_like_msgpack(start) or b"\n" in start.lstrip()


def _choose(start: FileStart) -> FormatReader:
    for suffixes, reader in _BY_SUFFIX.items():
        if start.suffix in suffixes:
            return reader
    for recognise in _RECOGNISERS:
        if recognised := recognise(start):
            return recognised
    return json_values.json_reader(start)  # which rejects each record that is not JSON, and reads the rest
