"""The public Python API. Every other module may change between releases.

>>> model = train([Profile("grain", Settings(keywords=("wheat", "export subsidy")))])
>>> [found] = Engine(model).match([Document("1", "Wheat export subsidy doubled")])
>>> found.matches[0].why.phrases
['export subsidy']
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from xxhash import xxh3_64_hexdigest

from filterd.backtest.run import backtest
from filterd.engine import Engine
from filterd.errors import BadRecord, FilterdError
from filterd.evaluation.measures import evaluate
from filterd.explanation import Explainer, Explanation
from filterd.inputs import files, profiles
from filterd.inputs.decoding import Decoder
from filterd.inputs.qrels import read_qrels
from filterd.inputs.topics import read_topics
from filterd.learning.training import train
from filterd.matching.steps import BATCH_CHARACTERS
from filterd.model.file import load_model, save_model
from filterd.model.schema import Model
from filterd.phrases.mining import mine
from filterd.phrases.ranking import RankedPhrase, rank
from filterd.phrases.sentences import read_sentences
from filterd.profile import Aim, Profile, Settings
from filterd.ranking import rankings
from filterd.records import Delivery, Document, Match
from filterd.replay import replay
from filterd.routing.digests import Digest

__all__ = [
    "Aim",
    "BadRecord",
    "Delivery",
    "Digest",
    "Document",
    "Engine",
    "Explainer",
    "Explanation",
    "FilterdError",
    "Match",
    "Model",
    "Profile",
    "Settings",
    "backtest",
    "batches",
    "document_of",
    "evaluate",
    "load_model",
    "load_profiles",
    "mine_phrases",
    "rankings",
    "read_documents",
    "read_qrels",
    "read_topics",
    "replay",
    "save_model",
    "train",
]


def _refuse(message: str) -> NoReturn:
    raise BadRecord(message)


def document_of(record: Mapping[str, Any]) -> Document:
    """Make a Document of a record with its markup, timestamp and metadata understood.

    With no id it has no place to be named after, so it gets a digest of its text.
    """
    document = Decoder().from_mapping(record, {})
    document.id = document.id or xxh3_64_hexdigest(f"{document.title}\n{document.text}".encode(errors="replace"))
    return document


def read_documents(*paths: str | os.PathLike[str], on_reject: Callable[[str], None] = _refuse) -> Iterator[Document]:
    """Stream the documents of files and folders. A bad record raises BadRecord, or goes to `on_reject`."""
    return files.read_documents(paths, Decoder(), on_reject)


def load_profiles(folder: str | os.PathLike[str], on_reject: Callable[[str], None] = _refuse) -> list[Profile]:
    return profiles.load_profiles(Path(folder), Decoder(), on_reject)


def batches(documents: Iterable[Document], size: int = 256) -> Iterator[list[Document]]:
    """Group documents for `replay`, `rankings` and `backtest`: `size` at a time, or fewer if they are long."""
    batch: list[Document] = []
    length = 0
    for document in documents:
        batch.append(document)
        length += len(document.title) + len(document.html or document.text) + len(repr(document.meta))
        if len(batch) >= size or length >= 4 * BATCH_CHARACTERS:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def mine_phrases(
    documents: Iterable[Document], min_support: int, max_gap: int | None = None, max_word_frequency: int | None = None
) -> list[RankedPhrase]:
    """Return the maximal frequent sequences of the documents' sentences, most significant first."""
    sentences = read_sentences(batches(documents)).without(np.empty(0, np.uint64), max_frequency=max_word_frequency)
    return list(rank(sentences, mine(sentences.words, sentences.bounds, min_support, max_gap), max_gap))
