"""The memory of recent documents is compact and bounded, and no profile can empty another's share of it."""

import random
import tracemalloc
from collections import Counter

import msgspec
import numpy as np
import pytest

from filterd.core.records import Delivery
from filterd.routing import forgetting, recent
from filterd.routing.caps import has_caps
from filterd.routing.forgetting import NO_TENANT, Limits, Size, survivors
from filterd.routing.recent import RecentDocuments, SavedMemory
from filterd.routing.router import Router
from filterd.routing.windows import Times
from tests.routing.test_local import candidates_of, item, route, story

PROFILES = {f"p{number}": Delivery() for number in range(500)}


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(forgetting, "FEWEST_MATCHES", 60)
    monkeypatch.setattr(forgetting, "MATCHES_A_DOCUMENT", 1)


def stream():
    """Copies and revisions of a few stories, which match from one profile to more than there is room for."""
    chance, items = random.Random(0), []
    for number in range(300):
        scores = {f"p{profile}": chance.random() for profile in range(chance.choice([1, 1, 1, 2, 5, 5, 20, 100]))}
        doc_id = chance.randrange(max(number - 9, 0), number + 1)
        ending = chance.choice(["", "", "\n3 comments", " and more"])
        items.append(item(str(doc_id), number, story(doc_id % 3, ending), **scores))
    return items


def delivered(memory, items, size):
    router, matches = Router(60, memory, digests=False), []
    for start in range(0, len(items), size):
        part = items[start : start + size]
        times = Times(*[np.zeros(len(part))] * 3)
        matches += router.route(candidates_of(part), times, PROFILES, has_caps(PROFILES)).matches()
    return matches


@pytest.mark.parametrize("batch", [7, 1000])
def test_a_profile_that_matches_everything_leaves_its_neighbours_their_memory(batch):
    stories = [item(f"s{number}", 1, story(number), quiet=0.5, flood=0.5) for number in range(10)]
    flood = [item(f"f{number}", 2, f"other news {number}", flood=0.5) for number in range(500)]
    copies = [item(f"copy{number}", 3, story(number), quiet=0.5, flood=0.5) for number in range(10)]
    deliveries = dict.fromkeys(("quiet", "flood"), Delivery(drop_duplicates=True))
    matches, _, router = route([*stories, *flood, *copies, *stories], deliveries, batch, remembered=50)
    assert Counter(match.profile for match in matches) == {"quiet": 10, "flood": 520}
    assert len(router._router.recent) <= 125


def test_the_older_room_is_shared_evenly_and_the_newest_documents_stay_whole():
    tenants = np.array([1] * 6 + [2] * 2 + [NO_TENANT] + [3] * 9, np.uint64)
    limits = Limits(newest=Size(5, 99), older=Size(5, 99), own_matches=4, full=Size(99, 99))
    first_newest, older = survivors(tenants, np.arange(19), limits)
    assert (first_newest, older.tolist()) == (13, [3, 4, 5, 6, 7])
    first_newest, older = survivors(tenants, np.arange(19), limits._replace(newest=Size(5, 4), older=Size(5, 3)))
    assert (first_newest, older.tolist()) == (14, [5, 6, 7])


def test_each_of_very_many_profiles_is_counted_apart():
    tenants = np.tile(np.random.default_rng(0).integers(1, 2**63, 5000).astype(np.uint64), 3)
    limits = Limits(Size(1, 10**6), Size(9, 10**6), 2, Size(99, 10**6))
    assert survivors(tenants, np.arange(4) * 5000, limits)[1].tolist() == list(range(5000, 10000))


def test_answers_do_not_depend_on_batches(little_room, monkeypatch):
    items = stream()
    whole = delivered(RecentDocuments(8), items, len(items))
    assert len(whole) < sum(len(scores) for _, scores in items)
    assert any(one.updates for one in whole) and {one.duplicate_of == one.doc_id for one in whole} == {True, False}
    monkeypatch.setattr(recent, "_COMPARED_AT_ONCE", 30)
    for size in (1, 7, 300):
        assert delivered(RecentDocuments(8), items, size) == whole


def test_a_saved_memory_answers_as_the_first_does_and_fits_a_smaller_limit(little_room):
    items = stream()
    for cut in (0, 100, 133, 171):
        first = RecentDocuments(8)
        delivered(first, items[:cut], 10)
        saved = msgspec.msgpack.decode(msgspec.msgpack.encode(first.saved()), type=SavedMemory)
        assert delivered(RecentDocuments(8, saved), items[cut:], 10) == delivered(first, items[cut:], 10)
        delivered(smaller := RecentDocuments(1, saved), items[cut:], 10)
        assert len(smaller) <= 3


def test_a_remembered_match_takes_18_bytes_and_room_to_grow():
    memory, scores = RecentDocuments(100), dict.fromkeys(PROFILES, 0.5)
    delivered(memory, [item("first", 0, **scores)], 1)
    tracemalloc.start()
    try:
        for number in range(99):
            list(memory.admit(candidates_of([item(str(number), 0, **scores)]), np.zeros(1), {}))
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert taken < 2 * 18 * 100 * len(scores)
