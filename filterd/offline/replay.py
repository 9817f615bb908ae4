"""Replay: the engine and the route stage over documents from files, to say what production would do."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.records import Document, Match
from filterd.engine.engine import Engine, Step
from filterd.offline.trec.qrels import Qrels
from filterd.offline.trec.spelling import as_in_a_run, plain_name
from filterd.routing.digests import Digest
from filterd.routing.local import LocalRouter


def replay(
    engine: Engine, batches: Iterable[Sequence[Document]], *, digests: bool = False, feedback: Qrels | None = None
) -> Iterator[tuple[list[Match], list[Digest]]]:
    """Yield the matches of each step of the engine and, if asked, the digests of the windows that it closes.

    With `feedback`, this is TREC's adaptive filtering: once a match is delivered, and only then, its profile learns
    that one judgement. A document that the judgements do not list is not relevant.
    """
    router = LocalRouter(engine.deliveries, digests)
    if feedback is not None:
        feedback = _by_profile(engine, feedback)
        batches = ([document] for batch in batches for document in batch)

    def deliver(step: Step) -> tuple[list[Match], list[Digest]]:
        matches, closed = router.route([document.timestamp for document in step.documents], step.candidates)
        if feedback is not None:
            for match in matches:
                _teach(engine, match, step.documents[0], feedback[match.profile])
        return matches, closed

    for batch in batches:
        yield from map(deliver, engine.steps(batch))  # a loop would hold one large document while the next is matched
    yield [], router.finish()


def _teach(engine: Engine, match: Match, document: Document, grades: Mapping[str, int]) -> None:
    try:
        engine.check_judgement(match.profile)
    except BadRecord:
        return  # plain rules and the papers' methods do not learn
    engine.judge(match.profile, document, grades.get(match.doc_id, grades.get(as_in_a_run(match.doc_id), 0)) > 0)


def _by_profile(engine: Engine, qrels: Qrels) -> Qrels:
    plain = {plain_name(topic): grades for topic, grades in qrels.items()}
    found = {name: qrels.get(name) or plain.get(plain_name(name), {}) for name in engine.deliveries}
    if qrels and not any(found.values()):
        raise FilterdError(f"no topic of the judgements, such as {next(iter(qrels))!r}, is a profile of the model")
    return found
