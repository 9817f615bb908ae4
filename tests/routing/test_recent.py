"""The memory of recent documents is compact, and bounded by matches as well as by documents."""

import random
import tracemalloc

import numpy as np
import pytest

from filterd.routing import recent
from filterd.routing.recent import RecentDocuments
from tests.routing.test_local import candidates_of, item, story


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(recent, "FEWEST_MATCHES", 60)
    monkeypatch.setattr(recent, "MATCHES_A_DOCUMENT", 1)


def stream(repeats):
    """Copies of a few stories, which match from one profile to more than there is room for."""
    chance, items = random.Random(0), []
    for number in range(300):
        scores = {f"p{profile}": chance.random() for profile in range(chance.choice([1, 1, 1, 2, 5, 5, 20, 70]))}
        doc_id = chance.randrange(max(number - 9, 0), number + 1) if repeats else number
        items.append(item(str(doc_id), number, story(doc_id % 3), **scores))
    return items


def answers(memory, items, size):
    """Return each new match, with the id and score of each of its originals."""
    found = []
    for start in range(0, len(items), size):
        part = items[start : start + size]
        arrivals = memory.admit(candidates_of(part), np.zeros(len(part)))
        own = [(match, []) for match in arrivals.candidates.matches()]
        for originals in memory.originals(arrivals) if own else ():
            for row, doc_id, score in zip(originals.rows, originals.doc_ids, originals.scores, strict=True):
                own[row][1].append((doc_id, score))
        found += own
    return found


def test_the_oldest_are_forgotten_when_matches_fill_the_room(little_room):
    memory = RecentDocuments(50)
    items = [item(str(number), 0, **{f"p{n}": 1.0 for n in range(20)}) for number in range(5)]
    memory.admit(candidates_of(items), np.zeros(5))
    assert memory.oldest_serial == 2
    assert memory.admit(candidates_of([items[2], items[1]]), np.zeros(2)).places.tolist() == [1]


def test_answers_do_not_depend_on_batches(little_room, monkeypatch):
    candidates = stream(repeats=True)
    whole = answers(RecentDocuments(8), candidates, len(candidates))
    assert len(whole) < sum(len(scores) for _, scores in candidates) and any(lookalikes for _, lookalikes in whole)
    monkeypatch.setattr(recent, "_COMPARED_AT_ONCE", 30)
    for size in (1, 7, 300):
        assert answers(RecentDocuments(8), candidates, size) == whole


@pytest.mark.parametrize("extra", [0, 1, 30])
def test_a_suffix_from_the_oldest_serial_rebuilds_the_memory(little_room, extra):
    candidates = stream(repeats=False)
    for cut in range(100, 200, 9):
        first, second = RecentDocuments(8), RecentDocuments(8)
        answers(first, candidates[:cut], 10)
        answers(second, candidates[first.oldest_serial - extra : cut], 10)
        assert answers(first, candidates[cut:], 10) == answers(second, candidates[cut:], 10)


def test_a_remembered_match_takes_16_bytes():
    memory, profiles = RecentDocuments(100), {f"p{n}": n / 500 for n in range(500)}

    def admit(number):
        memory.admit(candidates_of([item(str(number), 0, **profiles)]), np.zeros(1))

    admit(0)
    tracemalloc.start()
    try:
        for number in range(1, 100):
            admit(number)
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert taken < 22 * 100 * len(profiles)
