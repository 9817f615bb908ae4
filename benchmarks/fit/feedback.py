"""How well the regression does, with twenty answers and with every delivery judged."""

from collections import defaultdict
from itertools import product
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from benchmarks.fit.worlds import scaled_utility
from filterd.core.records import Judgement
from filterd.learning.feedback.questions import in_doubt
from filterd.learning.few_shot.examples import contrasted
from filterd.signals.probability import probability_of
from filterd.signals.scorer import margins_of

_MOST_JUDGED = 400  # of a stream's deliveries, to save time


def taught(world, topic, prior, answers=20):
    """Return what the profile then delivers."""
    profile, judgements, unasked = prior, [], np.arange(len(world.background))
    for _ in range(answers):
        places = unasked[in_doubt(margins_of(profile, world.background.batch)[unasked])]
        if not len(places):
            break
        candidates = [world.background.documents[place] for place in places.tolist()]
        chosen = world.learner.most_telling(profile, judgements, candidates)
        judgements.append(Judgement(candidates[chosen], candidates[chosen].id in topic.relevant))
        unasked = unasked[unasked != places[chosen]]
        profile = replace(prior, scoring=world.learner.learned(prior, [], [], judgements))
    return _delivered(profile, world)


def judged(world, topic, prior, examples):
    """Return what the profile delivers. To save time, it learns whenever its judgements have grown by a fifth."""
    judgements, delivered, start = [], np.zeros(len(world.stream), np.bool_), 0
    while True:
        profile = replace(prior, scoring=world.learner.learned(prior, examples, [], judgements))
        coming = start + np.flatnonzero(_delivered(profile, world)[start:])
        step = coming[: len(judgements) // 5 + 1] if len(judgements) < _MOST_JUDGED else coming
        delivered[step] = True
        if len(step) == len(coming) and (not len(step) or len(judgements) >= _MOST_JUDGED):
            return delivered
        documents = [world.stream.documents[place] for place in step.tolist()]
        judgements += [Judgement(document, document.id in topic.relevant) for document in documents]
        start = step[-1] + 1


def utilities(worlds):
    """Print the T11SU by situation and kind of topic, and return the mean."""
    table = defaultdict(lambda: defaultdict(list))
    for world in worlds:
        for topic in (one for one in world.topics if one.kind not in ("events", "paragraphs", "stories", "aspects")):
            runs = {"20 answers": taught(world, topic, world.profile(topic.line))}
            if examples := world.examples(topic, 3):
                runs["every delivery judged"] = judged(world, topic, world.profile(examples=examples), examples)
            for situation, delivered in runs.items():
                table[situation][topic.kind].append(scaled_utility(delivered, world.relevant(topic)))
    return _reported(table)


def from_many_examples(worlds):
    table = defaultdict(lambda: defaultdict(list))
    for world in worlds:
        for topic, count in product(world.topics, (10, 50)):
            if examples := world.examples(topic, count, seed=1):
                prior = world.profile(examples=examples)
                scoring = contrasted(prior, examples, world.background, world.trainer.space)
                utility = scaled_utility(_delivered(replace(prior, scoring=scoring), world), world.relevant(topic))
                table[f"{count} examples, against the background"][topic.kind].append(utility)
    return _reported(table)


def _delivered(profile, world):
    return probability_of(margins_of(profile, world.stream.batch)) >= profile.threshold


def _reported(table):
    for situation, kinds in table.items():
        print(f"  {situation}: {'; '.join(f'{kind} {fmean(own):.3f}' for kind, own in kinds.items())}", flush=True)
    return fmean(fmean(own) for kinds in table.values() for own in kinds.values())
