"""Damage to a model file is noticed. Under a checksum that fits it, the model is refused or is safe to run."""

from contextlib import suppress
from pathlib import Path

import msgspec
import xxhash

from filterd import api
from tests.fuzz import downstream, noise
from tests.fuzz.runner import note

_NUMBERS = [0, 1, -1, 2**31, 2**63 - 1, 1e-300, 1e-20, 1e20, 1e300, -1e300, float("inf"), float("nan")]


def check(chance):
    model = downstream.model()
    api.save_model(model, "saved.model")
    saved = Path("saved.model").read_bytes()
    spoilt = noise.damaged(chance, saved)
    note("damaged bytes")
    assert _load(spoilt) in (None, model)

    envelope = msgspec.msgpack.decode(saved)
    note([_change(chance, envelope["model"]) for _ in range(chance.randint(1, 2))])
    _use_if_accepted(envelope)


def check_concepts(chance):
    """They are so small a part of the file that `check` seldom changes them."""
    api.save_model(downstream.model(), "saved.model")
    envelope = msgspec.msgpack.decode(Path("saved.model").read_bytes())
    concepts = [parent[key] for _, parent, key in _places(envelope["model"], ()) if key == "concepts"]
    note([_change(chance, chance.choice(concepts)) for _ in range(chance.randint(1, 2))])
    _use_if_accepted(envelope)


def _use_if_accepted(envelope):
    envelope["checksum"] = xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(envelope["model"]))
    if loaded := _load(msgspec.msgpack.encode(envelope)):
        with suppress(api.FilterdError):
            downstream.use_model(loaded)


def _load(data):
    Path("changed.model").write_bytes(data)
    try:
        return api.load_model("changed.model")
    except api.FilterdError as error:
        assert str(error).startswith("changed.model: "), error
        return None


def _change(chance, model):
    """Change one value, most often to another of its type. Return its path and what it became."""
    path, parent, key = chance.choice(list(_places(model, ())))
    match parent[key]:
        case _ if chance.random() < 0.1:
            new = chance.choice([None, "", b"", [], {}, 0])
        case bytes(old):
            fill = chance.choice([b"\0", b"\xff", b"\x7f"]) * len(old)
            new = chance.choice([b"", old * 2, old[::-1], old[: len(old) // 2], fill, chance.randbytes(len(old))])
        case str():
            new = chance.choice([noise.text(chance, 4), "fused", "doucet", "visa-word", "visa-sentence"])
        case bool(old):
            new = not old
        case list(old):
            new = chance.choice([[], old * 2, old[::-1], old[1:]])
        case dict(old):
            new = {name: value for name, value in old.items() if chance.random() < 0.8}
        case _:
            new = chance.choice(_NUMBERS)
    parent[key] = new
    return path, repr(new)[:200]


def _places(parent, path):
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent[:5]):
        yield (*path, key), parent, key
        if isinstance(value, dict | list):
            yield from _places(value, (*path, key))
