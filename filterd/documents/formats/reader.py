"""What the reader of a format must do, and what there is to recognise a format by."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from filterd.documents.chunks import JsonLines, ReadResult
from filterd.documents.decoding import Decoder


class FormatReader(Protocol):
    """A generator function that reads one file. To add a format, write one in this folder and list it in choice.py.

    `blocks` are the file's bytes, decompressed and cut anywhere. Unless choice.py lists the format as one that decodes
    itself, they are text without a byte-order mark. `file` is the name for sources and messages.

    For each record, in order, yield from `results_of(decoder, record, source)`, where `source` has the `file`, and the
    record's `line` or its number as `item`. The decoder applies `--field`, and reads ids, dates and HTML.

    - A bad record costs only itself: yield "file:line: cause", and go on.
    - If the whole file is of no use, raise Unreadable with the cause. Let errors from `blocks` pass.
    - Hold no more of a record than `limits.MAX_DOCUMENT_BYTES`; reject a longer one with `limits.TOO_LARGE`.
    - Yield None before asking for another block, so that documents from a pipe are passed on while it waits.
    - The results must not depend on where the blocks are cut.

    JSON Lines alone yields undecoded chunks, which lets replay's workers share the decoding.
    """

    def __call__(self, blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[JsonLines | ReadResult]: ...


class FileStart(NamedTuple):
    suffix: str  # in lower case, and without that of compression: ".csv" for NEWS.CSV.gz
    data: bytes  # the first bytes after any white space; of a pipe, perhaps only one line
    in_folder: bool  # it was found in a folder, and not named by the user
    decoder: Decoder  # knows which keys hold text

    @property
    def may_be_prose(self) -> bool:
        return self.in_folder or self.suffix in (".txt", ".text", ".md")
