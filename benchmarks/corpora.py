"""The public corpora, which are not part of the project, and the splits on which constants are chosen."""

import os
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from filterd.core.records import Document
from filterd.documents.decoding import Decoder
from filterd.documents.files import read_documents

CORPORA = Path(os.environ.get("FILTERD_CORPORA", Path(__file__).parents[2] / "shared" / "data"))
LABELLED = ("reuters", "ohsumed", "sogou-zh")


class Split(NamedTuple):
    known: list[Document]
    stream: list[Document]
    topics: list[str]  # with three documents or more that are known, and enough in the stream


def documents_of(corpus: str, part: str) -> list[Document]:
    return list(read_documents([CORPORA / corpus / f"{part}.jsonl.gz"], Decoder(), print))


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
