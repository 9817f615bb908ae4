"""What is spliced from columns is, byte for byte, what msgspec writes for the objects."""

import random

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.core.candidates import PackedCandidates
from filterd.core.columns import Column
from filterd.offline.replay import replay
from tests.invented import about, stories

WORDS = ["a", "A", "ab", "", 'say "\\n"', "line\nfeed", "É", "é", "地铁", "😀"]


@pytest.mark.parametrize("seed", range(10))
def test_extending_lists_equals_a_plain_merge(seed):
    chance = random.Random(seed)
    lists = [chance.choices(WORDS, k=chance.randrange(5)) for _ in range(30)]
    added = {place: chance.choices(WORDS, k=chance.randrange(4)) for place in sorted(chance.sample(range(30), seed))}
    leading, most = chance.random() < 0.5, chance.choice([None, 3])
    column = Column.of_lists(lists).extended(
        np.array(list(added), np.int64), Column.of_lists(list(added.values())), leading=leading, most=most
    )
    for place, own in added.items():
        first = {}
        for word in own + lists[place] if leading else lists[place] + own:
            first.setdefault(word.lower(), word)
        lists[place] = list(first.values())[:most]
    assert column.lists() == lists


@pytest.mark.parametrize("include", [(), ("snippet",), ("snippet", "document")])
def test_json_lines_are_the_encoded_matches(include):
    settings = api.Settings(keywords=("wheat",), rule="NOT lottery", always="tidal", watch=(('Silo "A"', "silo"),))
    settings = replace(settings, owner='Zoë\n"Z"')
    profiles = [api.Profile('gräin "1"', settings, about("grain", 3)), api.Profile("rail", api.Settings(rule="fare"))]
    documents = stories(200, seed=1, share=0.4)
    documents += [replace(one, id=f"copy\t{one.id}", timestamp=None, meta={"url": [1.5]}) for one in documents[:30]]
    (routed, _), _ = replay(api.Engine(api.train(profiles), include=include), [documents])
    matches = routed.matches()
    assert all(any(map(test, matches)) for test in (lambda one: one.duplicate_of, lambda one: one.why.entities))
    assert {(match.profile, match.owner) for match in matches} == {('gräin "1"', settings.owner), ("rail", None)}
    assert (lines := routed.json_texts().text.tobytes()) == msgspec.json.Encoder().encode_lines(matches)
    assert b"".join(blocks := list(routed.json_blocks(1000))) == lines and len(blocks) > 5

    sent = msgspec.msgpack.decode(msgspec.msgpack.encode(PackedCandidates.of(routed)), type=PackedCandidates)
    assert sent.unpacked().matches() == [replace(match, duplicate_of=None) for match in matches]
    if include:  # as version 2 of the record has them
        assert (
            replace(sent, snippets=[match.snippet for match in matches]).unpacked().matches()
            == sent.unpacked().matches()
        )


def test_an_owner_changes_only_its_profiles_matches_and_adds_only_a_key():
    def routed(owner):
        profiles = [
            api.Profile("grain", api.Settings(rule="wheat", owner=owner)),
            api.Profile("rail", api.Settings(rule="fare")),
        ]
        (matches, _), _ = replay(api.Engine(api.train(profiles)), [stories(200, seed=1, share=0.4)])
        return replace(matches, model="m")

    plain, owned = routed(""), routed("ana")
    lines = plain.json_texts().text.tobytes().splitlines()
    assert not any(b'"owner"' in line for line in lines) and set(plain.profiles) == {"grain", "rail"}
    expected = [line[:-1] + b',"owner":"ana"}' if b'"profile":"grain"' in line else line for line in lines]
    assert owned.json_texts().text.tobytes().splitlines() == expected

    released_record = msgspec.to_builtins(PackedCandidates.of(owned), builtin_types=[bytes])[:11]
    assert msgspec.convert(released_record, PackedCandidates).unpacked().matches() == plain.matches()
