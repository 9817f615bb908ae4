"""The public Python API. Every other module may change between releases.

>>> model = train([Profile("grain", Settings(keywords=("wheat", "export subsidy")))])
>>> [found] = Engine(model).match([Document("1", "Wheat export subsidy doubled")])
>>> found.matches[0].why.phrases
['export subsidy']
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.kernel import Array
from filterd.core.progress import Progress, quiet
from filterd.core.records import Candidate, Delivery, Document, Match, Snippet
from filterd.documents import files
from filterd.documents.checks import checked_document, without_surrogates
from filterd.documents.decoding import Decoder
from filterd.engine import engine
from filterd.engine.explain import aims, explanation
from filterd.engine.explain.aims import AimReport
from filterd.engine.explain.concepts import ShownConcept, concepts_of
from filterd.engine.explain.explanation import Explanation
from filterd.engine.steps import BATCH_CHARACTERS
from filterd.engine.teaching import Teacher, expected_shares
from filterd.learning.training import train
from filterd.model.file import load_model, save_model
from filterd.model.judgements import text_digest
from filterd.model.schema import Model
from filterd.offline import rankings as ranking
from filterd.offline.answering import answer_from
from filterd.offline.backtest.results import Backtest
from filterd.offline.backtest.simulation import backtest as _backtest
from filterd.offline.evaluation.measures import evaluate
from filterd.offline.replay import replay as _replay
from filterd.offline.trec.qrels import Qrels, read_qrels
from filterd.phrases.mining import mine
from filterd.phrases.ranked_phrases import RankedPhrase, rank
from filterd.phrases.sentences import read_sentences
from filterd.profiles import toml_files
from filterd.profiles.profile import Aim, Profile, Settings
from filterd.profiles.topic_files import read_topics
from filterd.routing.digests import Digest

__all__ = [
    "Aim",
    "AimReport",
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
    "ShownConcept",
    "Snippet",
    "Teacher",
    "answer_from",
    "backtest",
    "batches",
    "document_of",
    "evaluate",
    "expected_shares",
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

_NO_FIELDS: Mapping[str, str] = MappingProxyType({})


# Commands get their documents from the decoder. A program builds its own, so they are checked here, on their way in.


class Engine(engine.Engine):
    """Matches documents against a model's profiles, and learns from judgements. One thread at a time may use it."""

    def match_in_steps(self, documents: Sequence[Document]) -> Iterator[list[Candidate]]:
        """Yield the matches of each document that has any, a step at a time. `match` gathers these steps."""
        return super().match_in_steps(_checked(documents))

    def scores(self, documents: Sequence[Document], profile: str) -> Array:
        """Return one profile's score for each document, whatever its threshold, or 0 where its rule fails."""
        return super().scores(_checked(documents), profile)

    def concepts(self, profile: str) -> list[ShownConcept]:
        """Return the things that a profile asks for together, each with its main wordings."""
        return concepts_of(self.profile(profile))

    def aim_report(self, profile: str) -> AimReport | None:
        """Say what is known of a profile's target precision or recall, if it has one."""
        return aims.aim_report(self.profile(profile), len(self.catalogue.judgements(profile)))


class Explainer(explanation.Explainer):
    """Explains one profile as the engine has it now. The verdict is the engine's own."""

    def explain(self, document: Document) -> Explanation:
        return super().explain(checked_document(document))

    def explain_all(self, documents: Sequence[Document]) -> Iterator[Explanation]:
        """Yield each document's explanation, several times sooner than `explain` would."""
        return super().explain_all(_checked(documents))


def replay(
    engine: Engine, batches: Iterable[Sequence[Document]], *, digests: bool = False, feedback: Qrels | None = None
) -> Iterator[tuple[list[Match], list[Digest]]]:
    """Yield matches and, if asked, digests. With `feedback`, a profile learns the judgement of what it delivers."""
    steps = _replay(engine, map(_checked, batches), digests=digests, feedback=feedback)
    return ((delivered.matches(), closed) for delivered, closed in steps)


def rankings(
    engine: Engine, batches: Iterable[Sequence[Document]], depth: int = ranking.DEPTH
) -> Iterator[tuple[str, list[tuple[str, float]]]]:
    """Yield each profile's name with its documents' ids and scores, best first."""
    return ranking.rankings(engine, map(_checked, batches), depth)


def backtest(
    model: Model,
    batches: Iterable[Sequence[Document]],
    *,
    against: Model | None = None,
    profiles: Sequence[str] = (),
    shown: int = 5,
    progress: Progress = quiet,
) -> Backtest:
    """Report on `profiles`, or on all. `shown` is the length of each list of documents."""
    return _backtest(model, map(_checked, batches), against=against, profiles=profiles, shown=shown, progress=progress)


def _checked(documents: Iterable[Document]) -> list[Document]:
    return list(map(checked_document, documents))


def _refuse(message: str) -> NoReturn:
    raise BadRecord(message)


def document_of(
    record: Mapping[str, Any], *, fields: Mapping[str, str] = _NO_FIELDS, whole_pages: bool = False
) -> Document:
    """Make a Document of a record with its envelope, markup, timestamp and metadata understood.

    With no id it has no place to be named after, so it gets a digest of its text.
    """
    document = _decoder(tuple(fields.items()), whole_pages).from_mapping(without_surrogates(dict(record)), {})
    document.id = document.id or text_digest(document)
    return document


@lru_cache(maxsize=16)
def _decoder(fields: tuple[tuple[str, str], ...], whole_pages: bool) -> Decoder:
    """Calls share a decoder, so that what it leaves unread is logged once."""
    return Decoder(dict(fields), whole_pages=whole_pages)


def read_documents(
    *paths: str | os.PathLike[str],
    on_reject: Callable[[str], None] = _refuse,
    fields: Mapping[str, str] = _NO_FIELDS,
    whole_pages: bool = False,
) -> Iterator[Document]:
    """Stream the documents of files and folders. A bad record raises BadRecord, or goes to `on_reject`."""
    return files.read_documents(paths, Decoder(fields, whole_pages=whole_pages), on_reject)


def load_profiles(
    folder: str | os.PathLike[str],
    on_reject: Callable[[str], None] = _refuse,
    *,
    fields: Mapping[str, str] = _NO_FIELDS,
    whole_pages: bool = False,
) -> list[Profile]:
    return toml_files.load_profiles(Path(folder), Decoder(fields, whole_pages=whole_pages), on_reject)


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
    checked = map(_checked, batches(documents))
    sentences = read_sentences(checked).without(np.empty(0, np.uint64), max_frequency=max_word_frequency)
    return list(rank(sentences, mine(sentences.words, sentences.bounds, min_support, max_gap), max_gap))
