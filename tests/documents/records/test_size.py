import codecs
import json
import random
import tracemalloc

import msgspec
import pytest

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.blocks import Unreadable
from filterd.documents.decoding import Decoder
from filterd.documents.formats.csv_tsv import read_table
from filterd.documents.records.size import check_record_size
from filterd.service.wire import decode_public

ENCODERS = [msgspec.json.encode, msgspec.msgpack.encode]
DECODERS = [lambda raw: Decoder().decode(raw, {}), decode_public]
NUMBERS = [0.5, *(sign * 2**bits for sign in (1, -1) for bits in (0, 6, 7, 14, 30, 62))]


def indented_json(record):
    return codecs.BOM_UTF8 + json.dumps(record, indent=1).replace("[]", "[ ]").encode()


def count_values(value):
    inside = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    return 1 + sum(map(count_values, inside))


def random_text(chance):
    return "".join(chance.choices('[]{},:"\\ \né', k=chance.choice([0, 1, 3, 40, 300])))


def random_value(chance, scalars, depth):
    size = chance.choice([0, 1, 2, 17])
    match chance.randrange(4 if depth else 2):
        case 0:
            return chance.choice(scalars)
        case 1:
            return random_text(chance)
        case 2:
            return [random_value(chance, scalars, depth - 1) for _ in range(size)]
    return {random_text(chance): random_value(chance, scalars, depth - 1) for _ in range(size)}


@pytest.mark.parametrize("encode", [*ENCODERS, indented_json])
def test_values_are_counted_exactly(encode, monkeypatch):
    chance = random.Random(1)
    scalars = [None, True, "[" * 70_000, *NUMBERS]
    if encode is msgspec.msgpack.encode:
        binary = [b"\x9f" * size for size in (1, 2, 3, 4, 8, 16, 300, 70_000)]
        scalars += [*binary, *(msgspec.msgpack.Ext(5, data) for data in binary)]
    for _ in range(150):
        record = {"text": random_value(chance, scalars, 3), "last": [[], {}, 1]}
        raw = encode(record)
        monkeypatch.setattr(limits, "MAX_VALUES", count_values(record))
        check_record_size(raw)
        monkeypatch.setattr(limits, "MAX_VALUES", count_values(record) - 1)
        with pytest.raises(BadRecord, match="values"):
            check_record_size(raw)


@pytest.mark.parametrize("decode", DECODERS)
@pytest.mark.parametrize("encode", ENCODERS)
@pytest.mark.parametrize("item", [[], {}])
def test_too_many_values_are_refused_before_they_are_built(item, encode, decode):
    raw = encode({"text": "a", "items": [item] * limits.MAX_VALUES})
    tracemalloc.start()
    try:
        with pytest.raises(BadRecord, match="limit of 1,000,000 values"):
            decode(raw)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encode", ENCODERS)
@pytest.mark.parametrize("piece", ["1,0,", '{"\\":[0]},'])
def test_a_text_is_one_value_whatever_it_holds(piece, encode):
    text = piece * limits.MAX_VALUES
    assert Decoder().decode(encode({"text": text}), {}).text == text


def test_a_table_is_limited_in_its_columns_but_not_in_the_commas_of_a_cell():
    cells = "1,0," * limits.MAX_VALUES
    with pytest.raises(Unreadable, match="line 1 has more than the limit of 500,000 columns"):
        next(read_table([f"{cells}text\n".encode()], "wide.csv", Decoder()))
    assert next(read_table([f'text\n"{cells}"\n'.encode()], "long.csv", Decoder())).text == cells
