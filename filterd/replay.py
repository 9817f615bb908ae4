"""Replay: the engine and the route stage over documents from files, to say what production would do."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from filterd.engine import Engine
from filterd.errors import BadRecord
from filterd.records import Document, Match
from filterd.routing.digests import Digest
from filterd.routing.local import LocalRouter

Qrels = Mapping[str, Mapping[str, int]]


def replay(
    engine: Engine, batches: Iterable[Sequence[Document]], *, digests: bool = False, feedback: Qrels | None = None
) -> Iterator[tuple[list[Match], list[Digest]]]:
    """Yield the matches of each batch and, if asked, the digests of the windows that it closes.

    With `feedback`, this is TREC's adaptive filtering: once a match is delivered, and only then, its profile learns
    that one judgement. A document that the judgements do not list is not relevant.
    """
    router = LocalRouter(engine.deliveries, digests)
    if feedback is not None:
        batches = ([document] for batch in batches for document in batch)
    for batch in batches:
        matches, closed = router.route([document.timestamp for document in batch], engine.match(batch))
        if feedback is not None:
            for match in matches:
                _teach(engine, match, batch[0], feedback)
        yield matches, closed
    yield [], router.finish()


def _teach(engine: Engine, match: Match, document: Document, qrels: Qrels) -> None:
    try:
        engine.check_judgement(match.profile)
    except BadRecord:
        return  # plain rules and the papers' methods do not learn
    engine.judge(match.profile, document, qrels.get(match.profile, {}).get(match.doc_id, 0) > 0)
