"""The memory of recent documents is compact, and bounded by matches as well as by documents."""

import random
import tracemalloc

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
    return candidates_of(items)


def answers(memory, candidates, size):
    return [
        (arrival.matches, [(other.doc_id, other.profiles, list(other.scores)) for other in arrival.lookalikes])
        for start in range(0, len(candidates), size)
        for arrival in memory.admit(candidates[start : start + size], [0.0] * size)
    ]


def test_the_oldest_are_forgotten_when_matches_fill_the_room(little_room):
    memory = RecentDocuments(50, keep_scores=True)
    candidates = candidates_of([item(str(number), 0, **{f"p{n}": 1.0 for n in range(20)}) for number in range(5)])
    memory.admit(candidates, [0.0] * 5)
    assert memory.oldest_serial == 2
    assert [arrival.index for arrival in memory.admit([candidates[2], candidates[1]], [0.0] * 2)] == [1]


def test_answers_do_not_depend_on_batches(little_room):
    candidates = stream(repeats=True)
    whole = answers(RecentDocuments(8, True), candidates, len(candidates))
    assert len(whole) < len(candidates) and any(lookalikes for _, lookalikes in whole)
    for size in (1, 7):
        assert answers(RecentDocuments(8, True), candidates, size) == whole


@pytest.mark.parametrize("extra", [0, 1, 30])
def test_a_suffix_from_the_oldest_serial_rebuilds_the_memory(little_room, extra):
    candidates = stream(repeats=False)
    for cut in range(100, 200, 9):
        first, second = RecentDocuments(8, True), RecentDocuments(8, True)
        answers(first, candidates[:cut], 10)
        answers(second, candidates[first.oldest_serial - extra : cut], 10)
        assert answers(first, candidates[cut:], 10) == answers(second, candidates[cut:], 10)


def test_a_remembered_match_takes_16_bytes():
    memory, profiles = RecentDocuments(100, keep_scores=True), range(500)

    def admit(number):
        memory.admit(candidates_of([item(str(number), 0, **{f"p{n}": n / 500 for n in profiles})]), [0.0])

    admit(0)
    tracemalloc.start()
    try:
        for number in range(1, 100):
            admit(number)
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert taken < 20 * 100 * len(profiles)
