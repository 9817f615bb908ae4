"""The public corpora, which are not part of the project, and the splits on which constants are chosen."""

import json
import os
import random
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from filterd import api
from filterd.api import Document

CORPORA = Path(os.environ.get("FILTERD_CORPORA", Path(__file__).parents[2] / "shared" / "data"))
LABELLED = ("reuters", "ohsumed", "sogou-zh")
NARROW = ("reuters-narrow", "npl", "events")
EXAMPLES_A_TOPIC = 3

Qrels = Mapping[str, Mapping[str, int]]


class Split(NamedTuple):
    known: list[Document]
    stream: list[Document]
    topics: list[str]  # with three documents or more that are known, and enough in the stream


class Task(NamedTuple):
    """What a filter may learn from, what it then reads, and how that is judged."""

    known: list[Document]  # a labelled set or, beside examples, the background
    examples: list[Document]
    stream: list[Document]
    qrels: Qrels


def documents_of(corpus: str, part: str) -> list[Document]:
    return list(api.read_documents(CORPORA / corpus / f"{part}.jsonl.gz", on_reject=print))


def descriptions_of(corpus: str) -> dict[str, str]:
    """Return one line for each adaptive topic, as a user might type it."""
    return json.loads((CORPORA / corpus / "descriptions.json").read_bytes())


def qrels_of(corpus: str, name: str = "qrels") -> Qrels:
    return api.read_qrels(CORPORA / corpus / f"{name}.txt")


def training_qrels(corpus: str) -> Qrels:
    qrels: dict[str, dict[str, int]] = {}
    for document in documents_of(corpus, "train"):
        for topic in document.topics:
            qrels.setdefault(topic, {})[document.id] = 1
    return qrels


def labelled_task(corpus: str) -> Task:
    return Task(documents_of(corpus, "train"), [], documents_of(corpus, "test"), qrels_of(corpus))


def adaptive_task(corpus: str) -> Task:
    examples = [] if corpus == "events" else documents_of(corpus, "seeds")  # its stories all broke later
    return Task(
        documents_of(corpus, "background"), examples, documents_of(corpus, "test"), qrels_of(corpus, "qrels-adaptive")
    )


def training_split(corpus: str, least_relevant: int = 10) -> Split:
    """Cut a training set in two: by time if it is dated, and otherwise at random."""
    documents = documents_of(corpus, "train")
    if documents[0].timestamp is None:
        random.Random(0).shuffle(documents)
    known, stream = documents[: len(documents) // 2], documents[len(documents) // 2 :]
    before, after = (Counter(topic for document in part for topic in document.topics) for part in (known, stream))
    return Split(
        known, stream, sorted(topic for topic in before if before[topic] >= 3 and after[topic] >= least_relevant)
    )


def training_task(corpus: str) -> Task:
    """Pose the labelled and the adaptive task within the training set."""
    known, stream, topics = training_split(corpus)
    examples = [
        replace(example, topics=(topic,))
        for topic in topics
        for example in [one for one in known if topic in one.topics][:EXAMPLES_A_TOPIC]
    ]
    qrels = {topic: {one.id: 1 for one in stream if topic in one.topics} for topic in topics}
    return Task(known, examples, stream, qrels)
