"""Which reader a file gets: by its name where that decides, and else by how it starts."""

import itertools
import os
import re
from collections.abc import Callable, Iterator

from filterd.documents.blocks import Unreadable, read_blocks
from filterd.documents.chunks import JsonLines, ReadResult
from filterd.documents.decoding import Decoder
from filterd.documents.formats import csv_tsv, json_values, sgml, whole_file
from filterd.documents.formats.reader import FileStart, FormatReader

_SNIFFED_BYTES = 4096
_COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|bz2|xz)$")

# Suffixes that decide, whatever the file holds.
_BY_SUFFIX: dict[tuple[str, ...], FormatReader] = {
    (".csv", ".tsv", ".tab"): csv_tsv.read_table,
    (".html", ".htm", ".xhtml"): whole_file.read_html_file,
}


def _refuse_unread_formats(start: FileStart) -> None:
    if start.suffix in (".xml", ".sgm", ".sgml") or start.data.startswith(b"<?xml"):
        raise Unreadable("it has no <DOC>, <REUTERS> or <newsitem> element, and other XML is not read")
    if start.data.startswith(rb"{\rtf"):
        raise Unreadable("the file is rich text (RTF); save it as plain text")


# For other files, the first of these to return a reader decides. The surest signs come first.
_RECOGNISERS: tuple[Callable[[FileStart], FormatReader | None], ...] = (
    json_values.recognise_json,
    sgml.recognise_sgml,
    whole_file.recognise_html,
    _refuse_unread_formats,
    csv_tsv.recognise_table,
    whole_file.recognise_text,
)


def read_file(path: str, name: str, decoder: Decoder, in_folder: bool) -> Iterator[JsonLines | ReadResult]:
    """Yield a file's records, which carry `name` as their file."""
    blocks = read_blocks(path)
    start = b""
    for block in blocks:
        start += block
        if len(start) >= _SNIFFED_BYTES or _is_telling(start):
            break
    suffix = os.path.splitext(_COMPRESSION_SUFFIX.sub("", path.lower()))[1]
    reader = _choose(FileStart(suffix, start.lstrip()[:_SNIFFED_BYTES], in_folder, decoder))
    return reader(itertools.chain([start], blocks), name, decoder)


def _is_telling(start: bytes) -> bool:
    """A pipe is not kept waiting once its first line, or in markup its first record's tag, has come."""
    if start.lstrip().startswith(b"<"):
        return sgml.record_tag(start) is not None
    return bool(start.strip()) and b"\n" in start.lstrip()


def _choose(start: FileStart) -> FormatReader:
    for suffixes, reader in _BY_SUFFIX.items():
        if start.suffix in suffixes:
            return reader
    for recognise in _RECOGNISERS:
        if recognised := recognise(start):
            return recognised
    return json_values.json_reader(start)  # which rejects each record that is not JSON, and reads the rest
