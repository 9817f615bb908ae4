"""Seeded, invented documents: filler words with a few of a topic's words and phrases among them."""

import random
from datetime import UTC, datetime, timedelta

from filterd.core.records import Document

TOPICS = {
    "grain": ["wheat", "barley", "harvest", "silo", "bushel", "maize", "export subsidy", "crop forecast", "miller"],
    "rail": [
        "train",
        "railway",
        "station",
        "track",
        "sleeper",
        "timetable",
        "signal failure",
        "level crossing",
        "fare",
    ],
    "tide": ["tidal", "turbine", "estuary", "lagoon", "barrage", "megawatt", "power plant", "sea wall", "潮汐"],
}

_chance = random.Random(0)
_FILLER = [
    "".join(_chance.choices("bdfgklmnprvz", k=2)) + "".join(_chance.choices("aeioulmr", k=3)) for _ in range(600)
]
_FILLER_WEIGHTS = [1 / (rank + 5) for rank in range(len(_FILLER))]


def story(number, topics, chance, topic_words=6):
    words = chance.choices(_FILLER, _FILLER_WEIGHTS, k=chance.randint(25, 60))
    words += [word for topic in topics for word in chance.choices(TOPICS[topic], k=topic_words)]
    words += chance.choices([word for own in TOPICS.values() for word in own], k=chance.randint(0, 2))  # red herrings
    chance.shuffle(words)
    sentences = [" ".join(words[at : at + 9]).capitalize() + "." for at in range(4, len(words), 9)]
    time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=10 * number)
    return Document(str(number), " ".join(words[:4]), " ".join(sentences), time, topics=tuple(topics))


def stories(count, seed=0, share=0.08, topic_words=6):
    chance = random.Random(seed)
    return [
        story(seed * 100_000 + number, [topic for topic in TOPICS if chance.random() < share], chance, topic_words)
        for number in range(count)
    ]


def about(topic, count, seed=9):
    chance = random.Random(seed)
    return [story(seed * 100_000 + number, [topic], chance) for number in range(count)]


def qrels_of(documents):
    return {topic: {document.id: 1 for document in documents if topic in document.topics} for topic in TOPICS}


def matches_of(engine, documents):
    return [match for candidate in engine.match(documents) for match in candidate.matches]
