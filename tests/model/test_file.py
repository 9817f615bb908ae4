import copy
import math
import os
import pickle
import random
import struct
from pathlib import Path

import msgspec
import pytest
import xxhash

from filterd import api
from filterd.model import file
from filterd.model.schema import Concept
from tests.invented import about, matches_of, stories


@pytest.fixture(scope="module")
def model():
    return api.train(
        [api.Profile("grain", examples=about("grain", 3)), api.Profile("alert", api.Settings(rule="ferry"))]
    )


@pytest.fixture
def path(model, tmp_path):
    api.save_model(model, tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    """Change the stored model, under a checksum that fits."""
    envelope = msgspec.msgpack.decode(path.read_bytes())
    change(envelope["model"])
    envelope["checksum"] = xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(envelope["model"]))
    path.write_bytes(msgspec.msgpack.encode(envelope))


def test_a_model_comes_back_as_it_was_saved(model, path):
    assert api.load_model(path) == model


def test_a_version_1_file_still_gives_its_matches():
    """The file is what the first release wrote. It is never made again: a new format needs a migration."""
    folder = Path(__file__).parent
    expected = msgspec.json.decode((folder / "format-1.json").read_bytes())
    matches = matches_of(
        api.Engine(api.load_model(folder / "format-1.msgpack")), list(map(api.document_of, expected["documents"]))
    )
    assert [[match.id, match.profile, match.doc_id] for match in matches] == [row[:3] for row in expected["matches"]]
    for match, (_, profile, doc_id, score) in zip(matches, expected["matches"], strict=True):
        if (profile, doc_id) == ("rail", "story-10"):  # the file has a verdict for it, which decides
            assert match.score == 1
        elif profile == "rail":  # which today's learner learns from that verdict
            assert match.score >= score - 0.01
        else:
            assert match.score == pytest.approx(score, abs=0.01)


def test_a_failed_write_leaves_the_old_model_and_no_litter(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(api.FilterdError, match="No space left"):
        api.save_model(api.train([api.Profile("other", api.Settings(rule="bus"))]), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_saving_again_keeps_the_files_permissions(model, path):
    path.chmod(0o600)
    api.save_model(model, path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("content", [b"", b'{"id": 1}\n', pickle.dumps(print), msgspec.msgpack.encode({"a": 1})])
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(api.FilterdError, match="not a filterd model"):
        api.load_model(path)


def test_any_damage_is_noticed(path):
    content, chance = path.read_bytes(), random.Random(0)
    for at in [*range(90), *chance.sample(range(len(content)), 100)]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(api.FilterdError, match=str(path)):
                api.load_model(path)


def test_a_newer_format_asks_for_an_upgrade_whatever_else_has_changed(path):
    path.write_bytes(msgspec.msgpack.encode({"format": "filterd-model", "format_version": 4, "parts": []}))
    with pytest.raises(api.FilterdError, match=r"format version 4.*upgrade"):
        api.load_model(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["profiles"][1]["scoring"].update(weights=b"1234"),
        lambda model: model["profiles"][1]["scoring"].update(key_pairs=b"1"),
        lambda model: model["profiles"][1]["scoring"]["prototypes"][0].__setitem__(2, b"1234"),
        lambda model: model["profiles"][1].update(examples=[99]),
        lambda model: model["weibull"].update(b=0),
    ],
)
def test_arrays_that_do_not_fit_never_reach_a_kernel(path, change):
    rewrite(path, change)
    with pytest.raises(api.FilterdError, match=r"damaged.* at `\$|do not fit"):
        api.load_model(path)


def _with_first_concept(**fields):
    def change(concepts):
        concept = dict(zip(Concept.__struct_fields__, concepts["listed"][0], strict=True))
        concepts["listed"][0] = list((concept | fields).values())

    return change


@pytest.mark.parametrize(
    "change",
    [
        _with_first_concept(wordings="wheat\nbarley", strengths=b"\xff"),
        _with_first_concept(wordings="wheat", strengths=b"\xff\xff"),
        _with_first_concept(wordings="", strengths=b""),
        _with_first_concept(wordings="\n".join(["wheat"] * 9000), strengths=b"\xff" * 9000),  # its count would overflow
        _with_first_concept(weight=math.nan),
        _with_first_concept(weight=1e30),
        _with_first_concept(kind="other"),
        lambda concepts: concepts.update(listed=concepts["listed"] * 65),
        lambda concepts: concepts.update(half_count=0),
        lambda concepts: concepts.update(half_count=math.nan),
        lambda concepts: concepts.update(half_per_token=-1),
    ],
)
@pytest.mark.parametrize("place", ["scoring", "prior"])
def test_damaged_concepts_are_refused(path, place, change):
    def damage(model):
        grain = model["profiles"][1]
        grain[place] = copy.deepcopy(grain["scoring"])
        change(grain[place]["concepts"])

    rewrite(path, damage)
    with pytest.raises(api.FilterdError, match=rf"damaged.* at `\$.*{place}\.concepts"):
        api.load_model(path)


@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf, 1e30])
@pytest.mark.parametrize("place", ["weights", "key_pairs", "slant", "idf", "unseen"])
def test_a_number_that_would_spoil_scores_is_refused(path, place, number):
    def change(model):
        grain, single = model["profiles"][1], struct.pack("<f", number)
        model["profiles"] = [{**copy.deepcopy(grain), "name": str(at)} for at in range(300)] + [grain]
        if place == "weights":
            grain["scoring"]["weights"] = grain["scoring"]["weights"][:-4] + single
        elif place == "key_pairs":
            grain["scoring"]["key_pairs"] = struct.pack("<QQd", 1, 2, number)
        elif place == "slant":
            grain["scoring"]["prototypes"][-1][2] = bytes(124) + single
        elif place == "idf":
            model["rarity"].update(terms=bytes(8), values=single)
        else:
            model["rarity"]["unseen"] = number

    rewrite(path, change)
    with pytest.raises(api.FilterdError, match=r"damaged .*not a number"):
        api.load_model(path)


def test_a_file_past_the_limit_is_refused_unread(path):
    os.truncate(path, file.MAX_MODEL_BYTES + 2**30)
    with pytest.raises(api.FilterdError, match=r"may have 4 GiB, and this has 5\.0"):
        api.load_model(path)


def test_a_model_keeps_no_metadata(path):
    private = [msgspec.structs.replace(one, meta={"reader": "secret"}, html="secret") for one in stories(120)]
    engine = api.Engine(api.train([api.Profile("p", examples=private[:3])], labelled=private, background=private))
    engine.judge("p", private[5], True)
    api.save_model(engine.export(), path)
    assert b"secret" not in path.read_bytes()


def test_arrays_are_read_with_their_types_and_stored_as_their_bytes(model, path):
    scoring = api.load_model(path).profiles[1].scoring
    stored = msgspec.msgpack.decode(path.read_bytes())["model"]["profiles"][1]["scoring"]
    assert (scoring.terms.dtype, scoring.weights.dtype) == ("<u8", "<f4") and len(scoring.terms)
    assert (stored["terms"], stored["weights"]) == (scoring.terms.tobytes(), scoring.weights.tobytes())
    assert scoring == model.profiles[1].scoring != msgspec.structs.replace(scoring, weights=-scoring.weights)


@pytest.mark.parametrize("terms", [b"7 bytes", "8 chars.", [1], 8, None])
def test_what_is_no_array_of_its_type_is_damage(path, terms):
    rewrite(path, lambda stored: stored["profiles"][1]["scoring"].update(terms=terms))
    with pytest.raises(api.FilterdError, match=r"damaged.*scoring\.terms"):
        api.load_model(path)
