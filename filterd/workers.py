"""Replay on several cores. Workers decode and match chunks; one process routes them in order, so output is the same."""

import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from datetime import datetime
from typing import Any

import msgspec

from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.inputs.chunks import Chunk
from filterd.records import Candidate, Match
from filterd.routing.digests import Digest
from filterd.routing.local import LocalRouter

_CHUNKS_AHEAD = 4  # for each worker; this bounds memory

# Routing reads only these fields. The others stay as the JSON that the worker wrote, and are copied to the output.
_ROUTED = {"profile": str, "doc_id": str, "score": float}
_Match = msgspec.defstruct(
    "_Match",
    [(name, _ROUTED.get(name, msgspec.Raw)) for name in Match.__struct_fields__ if name != "duplicate_of"]
    + [("duplicate_of", str | None, None)],
    gc=False,
    omit_defaults=True,
)


class _Candidate(Candidate):
    matches: list[_Match]  # type: ignore[valid-type]


_Outcome = tuple[list[datetime | None], list[_Candidate], list[str]]
_engine: Engine  # a worker's


def replay_in_parallel(
    engine: Engine, chunks: Iterable[Chunk], jobs: int, digests: bool, on_reject: Callable[[str], None]
) -> Iterator[tuple[int, list[Any], list[Digest]]]:
    """Yield each chunk's number of documents, matches and digests. The records are good only for encoding as JSON."""
    router = LocalRouter(engine.deliveries, digests)
    decode = msgspec.json.Decoder(_Outcome).decode
    for outcome in _in_order(engine, chunks, jobs):
        timestamps, candidates, rejects = decode(outcome)
        for message in rejects:
            on_reject(message)
        yield len(timestamps), *router.route(timestamps, candidates)
    yield 0, [], router.finish()


def _in_order(engine: Engine, chunks: Iterable[Chunk], jobs: int) -> Iterator[bytes]:
    # Forked, the workers share the engine's arrays instead of each loading its own.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _adopt, (engine,))
    pending: queue.Queue[Future[bytes] | None] = queue.Queue(_CHUNKS_AHEAD * jobs)

    def feed() -> None:
        """Read in a thread, so that waiting for input never holds back results."""
        try:
            for chunk in chunks:
                pending.put(pool.submit(_work, chunk))
        except Exception as error:
            failed: Future[bytes] = Future()
            failed.set_exception(error)
            pending.put(failed)
        pending.put(None)

    try:
        pool.submit(int).result()  # forks the workers now, before there are threads
        threading.Thread(target=feed, daemon=True).start()
        while (future := pending.get()) is not None:
            yield future.result()
    except BrokenProcessPool as error:
        raise FilterdError("a worker process died, perhaps for lack of memory; try fewer --jobs") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(engine: Engine) -> None:
    global _engine
    _engine = engine
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(chunk: Chunk) -> bytes:
    documents, rejects = chunk.decode()
    return msgspec.json.encode(([document.timestamp for document in documents], _engine.match(documents), rejects))
