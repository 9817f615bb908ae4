import random

import numpy as np
import pytest

from filterd import api
from filterd.learning.solvers.weibull import DEFAULT_WEIBULL
from filterd.model.schema import Concept, Concepts, Scoring, TrainedProfile
from filterd.signals.batch import TokenisedBatch
from filterd.signals.concepts import NAMELESS_MARGIN, ConceptIndex
from filterd.signals.mentions import LEAD_TOKENS
from filterd.signals.scorer import NO_EVIDENCE, Scorer

WORDS = [f"w{number}x" for number in range(60)]


def documents(chance, count):
    def text(longest):
        return " ".join(chance.choices(WORDS, k=chance.randint(0, longest)))

    return [api.Document(str(number), text(4), text(90)) for number in range(count)]


def concepts(chance):
    listed = []
    for _ in range(chance.randint(1, 4)):
        wordings = chance.sample(WORDS, chance.randint(1, 4))
        strengths = bytes(chance.randint(1, 255) for _ in wordings)
        listed.append(
            Concept("", chance.choice(["word", "name"]), chance.uniform(0.5, 9), "\n".join(wordings), strengths)
        )
    return Concepts(tuple(listed), 0.3, 0.002, chance.random() < 0.5)


def plain_count(concept, document):
    words = document.text.split()
    counted = 3 * (document.title.split() + words[:LEAD_TOKENS]) + words[LEAD_TOKENS:]
    return sum(
        counted.count(one) * own / 255 for one, own in zip(concept.wordings.split(), concept.strengths, strict=True)
    )


def plain_margin(own, document):
    half = own.half_count + own.half_per_token * len(f"{document.title} {document.text}".split())
    counts = [plain_count(concept, document) for concept in own.listed]
    has_name = any(count and concept.kind == "name" for concept, count in zip(own.listed, counts, strict=True))
    lift = sum(concept.weight * count / (count + half) for concept, count in zip(own.listed, counts, strict=True))
    lift -= NAMELESS_MARGIN * (own.requires_name and not has_name)
    return lift - 5 if lift > 0 else NO_EVIDENCE


def scored(profiles, batch, floor):
    trained = [TrainedProfile("", api.Settings(), "fused", Scoring(bias=-5, concepts=own)) for own in profiles]
    return Scorer(trained, "fused").score(batch, np.full(len(profiles), floor))


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_margins_are_those_of_the_formula_whatever_the_other_profiles(seed):
    chance = random.Random(seed)
    stream, profiles = documents(chance, 120), [concepts(chance) for _ in range(40)]
    batch = TokenisedBatch(stream, DEFAULT_WEIBULL)
    counts = [[plain_count(concept, one) for own in profiles for concept in own.listed] for one in stream]
    assert ConceptIndex(profiles).counts(batch.tokens) == pytest.approx(np.array(counts))

    margins = scored(profiles, batch, -np.inf).margins.reshape(len(stream), -1)
    assert margins == pytest.approx(
        np.array([[plain_margin(own, one) for own in profiles] for one in stream]), abs=0.002
    )
    assert scored(profiles[7:8], batch, -np.inf).margins.tolist() == margins[:, 7].tolist()
    assert scored(profiles, batch, 1.0).margins.tolist() == margins[margins >= 1].tolist()
