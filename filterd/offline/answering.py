"""Teaching with nobody to ask: the answers come from relevance judgements."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from filterd.core.progress import Progress, quiet
from filterd.core.records import Document
from filterd.engine.engine import Engine
from filterd.engine.question_pool import best_scoring
from filterd.engine.teaching import Teacher
from filterd.offline.trec.qrels import Qrels, by_profile, is_relevant


class QrelsAnswer(Struct):
    profile: str
    doc_id: str
    relevant: bool


def answer_from(
    engine: Engine,
    qrels: Qrels,
    profiles: Sequence[str],
    questions: int = 20,
    progress: Progress = quiet,
    *,
    documents: Iterable[Document] | None = None,
) -> Iterator[QrelsAnswer]:
    """Teach the engine, and yield each answer. A document that the judgements do not list is not relevant.

    The questions are about `documents`, or else about the background.
    """
    pool = None if documents is None else best_scoring(engine, profiles, documents, progress)
    grades = by_profile(qrels, list(engine.catalogue.deliveries))
    for done, name in enumerate(profiles):
        progress("teaching profiles", done, len(profiles))
        teacher = Teacher(engine, name, pool)
        while teacher.answered < questions and (document := teacher.question()) is not None:
            teacher.answer(relevant := is_relevant(grades[name], document.id))
            yield QrelsAnswer(name, document.id, relevant)
