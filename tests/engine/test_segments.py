"""However profiles are spread over segments, they match as one matcher of them all would."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from filterd.engine import matcher
from filterd.engine.matcher import Matcher
from filterd.engine.segments import Segments
from filterd.engine.verdicts import Decisions
from filterd.learning.training import train
from filterd.profiles.profile import Profile, Settings
from filterd.signals.batch import TokenisedBatch
from tests.invented import about, stories

LONG_LIST = (("wheat",), *((f"Firm{number}",) for number in range(300)))


@pytest.fixture(scope="module")
def model():
    kinds = {
        "examples": Settings(),
        "gated": Settings(keywords=("wheat",), rule="NOT maize", always="train"),
        "paused": Settings(keywords=("wheat",), always="train", enabled=False),
        "long-list": Settings(keywords=("maize",), watch=LONG_LIST),
    }
    profiles = [Profile(name, settings, about("grain", 3)) for name, settings in kinds.items()]
    profiles += [Profile("alert", Settings(rule="wheat")), Profile("names", Settings(watch=(("train",), ("wheat",))))]
    return train(profiles, background=stories(200), encoder="none")


@pytest.fixture(scope="module")
def batch(model):
    return TokenisedBatch(stories(40, seed=1, share=0.5), model.weibull, model.idf, model.folding)


def relearned(profile, chance):
    return replace(profile, scoring=replace(profile.scoring, bias=profile.scoring.bias + chance.uniform(-2, 2)))


def rows_of(hits, places):
    whys = hits.whys.encoded().decoded(dict) if len(hits.profiles) else []
    return list(zip(hits.documents.tolist(), places[hits.profiles].tolist(), hits.scores.tolist(), whys, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_changes_give_what_one_matcher_of_the_running_profiles_does(model, batch, seed):
    chance, current = random.Random(seed), dict(enumerate(model.profiles * 3))
    segments, most_segments = Segments(list(current.values())), 0
    for _ in range(40):
        if chance.random() < 0.5:
            changed = {chance.randrange(30): chance.choice([None, *model.profiles]) for _ in range(2)}
            segments.put(changed)
        else:
            learning = [place for place, profile in current.items() if profile.learns]
            changed = {place: relearned(current[place], chance) for place in chance.sample(learning, 2)}
            segments.put_relearned(changed)
        current = {place: profile for place, profile in sorted((current | changed).items()) if profile}
        assert all(segments.profile(place) is profile for place, profile in current.items())

        judged = np.array([place for place, profile in current.items() if profile.learns])
        decisions = Decisions(np.full(len(judged), chance.randrange(40)), judged, judged % 2 == 0)
        running = np.array([place for place, profile in current.items() if profile.settings.enabled])
        kept = decisions.take(np.isin(judged, running))
        whole = Matcher([current[place] for place in running])
        found = whole.find(batch, None, kept._replace(profiles=running.searchsorted(kept.profiles)))
        expected = rows_of(whole.hits(found, 0, 40, explained=True), running)
        assert rows_of(segments.find(batch, None, decisions).hits(0, 40, explained=True), np.arange(30)) == expected
        assert expected
        most_segments = max(most_segments, len(segments))
    assert most_segments > 2


def test_profiles_saved_one_at_a_time_end_up_in_one_segment_as_documents_flow(model, batch):
    segments = Segments([])
    for place in range(60):
        segments.put({place: model.profiles[1]})
        assert len(segments) <= (place + 1).bit_length()
    assert len(segments) > 1
    for _ in range(200):
        segments.find(batch, None, None)
    assert len(segments) == 1
    segments.put(dict.fromkeys(range(60)))
    assert len(segments) == 0 and not segments.find(batch, None, None).counts().any()


def test_a_large_segment_is_built_again_only_for_many_more_profiles(model, batch):
    alert = next(profile for profile in model.profiles if profile.name == "alert")
    segments = Segments([alert] * 640)
    for added, left in ((10, 2), (50, 1)):
        segments.put(dict.fromkeys(range(640, 640 + added), alert))
        assert len(segments) == 2
        for _ in range(150):
            segments.find(batch, None, None)
        assert len(segments) == left


def test_verdicts_do_not_have_a_long_watch_list_indexed_again_and_again(model, monkeypatch):
    segments, chance, built = Segments(model.profiles), random.Random(0), []
    watch_matcher = matcher.WatchMatcher
    monkeypatch.setattr(matcher, "WatchMatcher", lambda profiles: built.append(profiles) or watch_matcher(profiles))
    learning = {place: profile for place, profile in enumerate(model.profiles) if profile.learns}
    batch = TokenisedBatch(stories(300), model.weibull, model.idf, model.folding)
    for _ in range(10):
        segments.put_relearned({place: relearned(profile, chance) for place, profile in learning.items()})
        for _ in range(5):  # long enough for other segments to merge
            segments.find(batch, None, None)
    assert sum(profile.name == "long-list" for profiles in built for profile in profiles) == 1
