"""Which reader a file gets: by its name where that decides, and else by how it starts."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from filterd.core.errors import BadRecord
from filterd.documents.blocks import Unreadable, read_blocks
from filterd.documents.chunks import JsonLines, Outcome, json_lines
from filterd.documents.decoding import Decoder
from filterd.documents.formats.json_values import read_json_values
from filterd.documents.formats.sgml import read_sgml, record_tag
from filterd.documents.formats.single import read_single
from filterd.documents.formats.tables import read_table
from filterd.documents.markup import sgml_tags

_Reader = Callable[[Iterable[bytes], str, Decoder], Iterator[JsonLines | Outcome]]

_SNIFFED_BYTES = 4096
_COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|bz2|xz)$")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jl")
_JSON_OBJECT = re.compile(rb'(?:\[\s*)?\{\s*"')
_JSON_ARRAY = re.compile(rb"\[\s*(?:[{\]]|\Z)")
_JSON_OBJECT_OVER_LINES = re.compile(rb'\{[ \t]*[\r\n]|\{[^\r\n]*,[ \t]*[\r\n]+\s*"')
_HTML_PAGE = re.compile(rb"<(?:!doctype html|html|head|body|p|div|article|h1)[\s>]", re.IGNORECASE)


def read_file(path: str, name: str, decoder: Decoder, in_folder: bool) -> Iterator[JsonLines | Outcome]:
    """Yield a file's records, which carry `name` as their file."""
    blocks = read_blocks(path)
    start = b""
    for block in blocks:
        start += block
        if len(start) >= _SNIFFED_BYTES or _is_telling(start):
            break
    suffix = os.path.splitext(_COMPRESSION_SUFFIX.sub("", path.lower()))[1]
    reader = _choose(suffix, start.lstrip()[:_SNIFFED_BYTES], decoder, in_folder)
    return reader(itertools.chain([start], blocks), name, decoder)


def _is_telling(start: bytes) -> bool:
    """A pipe is not kept waiting once its first line, or in markup its first record's tag, has come."""
    if start.lstrip().startswith(b"<"):
        return record_tag(start) is not None
    return bool(start.strip()) and b"\n" in start.lstrip()


def _choose(suffix: str, start: bytes, decoder: Decoder, in_folder: bool) -> _Reader:
    if suffix in (".csv", ".tsv", ".tab"):
        return read_table
    if suffix in (".html", ".htm", ".xhtml"):
        return partial(read_single, field="html")
    if suffix in _JSON_SUFFIXES or _JSON_OBJECT.match(start):
        return _json_reader(suffix, start)
    if start.startswith(b"<"):
        if tag := record_tag(start):
            return partial(read_sgml, tag=tag, encoding=sgml_tags.declared_encoding(start))
        if suffix != ".txt" and _HTML_PAGE.search(start):
            return partial(read_single, field="html")
    if suffix in (".xml", ".sgm", ".sgml") or start.startswith(b"<?xml"):
        raise Unreadable("it has no <DOC>, <REUTERS> or <newsitem> element, and other XML is not read")
    if start.startswith(rb"{\rtf"):
        raise Unreadable("the file is rich text (RTF); save it as plain text")
    is_prose = in_folder or suffix in (".txt", ".text", ".md")
    if not in_folder and _starts_with_header(start, decoder, is_prose):
        return read_table
    if is_prose:
        return partial(read_single, field="text")
    return _json_reader(suffix, start)


def _json_reader(suffix: str, start: bytes) -> _Reader:
    is_array = _JSON_ARRAY.match(start) or (suffix == ".json" and start.startswith(b"["))
    return read_json_values if is_array or _JSON_OBJECT_OVER_LINES.match(start) else json_lines


def _starts_with_header(start: bytes, decoder: Decoder, may_be_prose: bool) -> bool:
    """Tell a table that has no telling name, such as one on standard input, from prose that has the word "text"."""
    first_line = start.partition(b"\n")[0].decode(errors="replace").strip()
    names = tuple(name.strip('"') for name in re.split(r"[\t,;|]", first_line))
    try:
        decoder.check_keys(names)
    except BadRecord:
        return False
    return not may_be_prose or (len(names) > 1 and not any(name.startswith(" ") for name in names))
