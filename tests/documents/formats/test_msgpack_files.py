import msgspec
import pytest

from filterd.core import limits
from filterd.documents.decoding import Decoder
from filterd.documents.formats.msgpack_files import read_msgpack
from tests.documents.outcomes import drain_into

RECORDS = [{"id": str(number), "text": "é\n\0" * number} for number in range(20)]
IN_A_ROW = b"".join(map(msgspec.msgpack.encode, RECORDS))


@pytest.mark.parametrize("raw", [IN_A_ROW, msgspec.msgpack.encode(RECORDS)], ids=["in a row", "array"])
def test_maps_are_read_wherever_blocks_end(read, raw):
    whole, rejects = read({"unnamed": raw})
    assert ([{"id": one.id, "text": one.text} for one in whole], rejects) == (RECORDS, [])
    for size in (1, 2, 50):
        cut, blocks = [], [raw[at : at + size] for at in range(0, len(raw), size)]
        drain_into(cut, rejects, read_msgpack(blocks, "unnamed", Decoder()))
        assert (cut, rejects) == (whole, [])


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (b"\7", "f.msgpack: item 21: a document must be a msgpack map"),
        (b"\x81\xa4te", "the file ends before"),
        (b"\xc1", "is damaged"),
        (b"\x81\xa4text\xdb\x7f\0\0\0" + bytes(2000), "larger than the limit"),
    ],
    ids=range(4),
)
def test_damage_keeps_the_documents_before_it(read, monkeypatch, rest, cause):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1000)
    documents, (reject,) = read({"f.msgpack": IN_A_ROW + rest})
    assert len(documents) == len(RECORDS) and cause in reject
