"""An invented news wire, made of random words, and a model for it. It needs no corpus."""

import random
from datetime import UTC, datetime, timedelta

from filterd.core.records import Delivery, Document
from filterd.learning.training import train
from filterd.model.file import save_model
from filterd.profiles.profile import Profile, Settings

SUBJECTS = {
    "grain": ["wheat", "harvest", "barley", "bushels", "crop", "silo", "maize", "sowing"],
    "oil": ["crude", "barrels", "refinery", "pipeline", "drilling", "petrol", "offshore", "wells"],
    "ships": ["vessel", "harbour", "cargo", "tanker", "freight", "dockers", "berth", "convoy"],
    "metals": ["copper", "smelter", "zinc", "ingots", "nickel", "alloy", "foundry", "bauxite"],
    "banks": ["lending", "deposits", "mortgage", "overdraft", "savers", "branches", "loans", "tellers"],
}
PER_HOUR = 40
_FIRST_HOUR = datetime(2020, 1, 1, tzinfo=UTC)
_FILLER = ["".join(random.Random(number).choices("bdfgklmnprstvzaeiou", k=4 + number % 5)) for number in range(2000)]


def text(seed, *subjects):
    chance = random.Random(seed)
    words = chance.choices(_FILLER, k=70)
    for subject in subjects:
        words += chance.choices(SUBJECTS[subject], k=chance.randrange(8, 16))
    chance.shuffle(words)
    return " ".join(" ".join(words[at : at + 12]).capitalize() + "." for at in range(0, len(words), 12))


def story(doc_id, *subjects, **keys):
    return {"id": doc_id, "title": f"Story {doc_id}", "text": text(doc_id, *subjects), **keys}


def hours(count, seed=0):
    """Return a list of stories for each hour, in time order. Some are edited copies of the story before."""
    chance, stories = random.Random(seed), []
    for number in range(count * PER_HOUR):
        timestamp = (_FIRST_HOUR + timedelta(hours=number / PER_HOUR, seconds=1)).isoformat()
        subjects = chance.sample(sorted(SUBJECTS), chance.choice((0, 1, 1, 2)))
        stories.append(story(f"{seed}-{number}", *subjects, timestamp=timestamp, url=f"/stories/{number}"))
        if number and chance.random() < 0.1:
            stories[-1] |= {"title": stories[-2]["title"], "text": stories[-2]["text"] + " More follows."}
    return [stories[first : first + PER_HOUR] for first in range(0, len(stories), PER_HOUR)]


def write_model(path, background=(), **settings):
    """Train a profile for each subject. Other keyword arguments add profiles, or replace a subject's settings."""
    chance, labelled = random.Random(1), []
    for number in range(400):
        subjects = tuple(chance.sample(sorted(SUBJECTS), chance.choice((0, 1, 1, 2))))
        labelled.append(Document(f"train-{number}", text=text(f"train-{number}", *subjects), topics=subjects))
    everything = dict.fromkeys(SUBJECTS, Settings(delivery=Delivery(top_k=3))) | settings
    profiles = [Profile(name, chosen) for name, chosen in everything.items()]
    save_model(train(profiles, labelled=labelled, background=background), path)
    return path


def write_rules(path, **profiles):
    """Write a model of plain rules. A profile is a rule, or a rule and its Delivery."""
    pairs = {name: given if isinstance(given, tuple) else (given, Delivery()) for name, given in profiles.items()}
    save_model(train([Profile(name, Settings(rule=rule, delivery=how)) for name, (rule, how) in pairs.items()]), path)
    return path
