"""Replay on several cores. Workers decode and match chunks; one process routes them in order, so output is the same."""

import fcntl
import multiprocessing
import queue
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import cycle
from multiprocessing.connection import Connection
from typing import Any

import msgspec

from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.inputs.chunks import Chunk
from filterd.interrupts import interrupts_held
from filterd.records import Candidate, Match
from filterd.routing.digests import Digest
from filterd.routing.local import LocalRouter

_PIPE_BYTES = 1 << 20  # a few chunks, so that a worker seldom waits for the router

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
    """Deal the chunks to the workers in turn, and collect their outcomes in the same turn.

    Each worker has a pipe either way. A full pipe stops its writer, and that is what bounds memory.
    """
    turns: queue.SimpleQueue[Connection | Exception | None] = queue.SimpleQueue()
    workers = [_start_worker(engine) for _ in range(jobs)]  # forked now, before the thread below

    def feed() -> None:
        """Read in a thread, so that waiting for input never holds back results."""
        try:
            for chunk, (inbox, outbox) in zip(chunks, cycle(workers)):
                inbox.send(chunk)
                turns.put(outbox)
            turns.put(None)
        except Exception as error:
            turns.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (turn := turns.get()) is not None:
            if isinstance(turn, Exception):
                raise turn
            yield turn.recv_bytes()
    except (EOFError, BrokenPipeError) as error:
        raise FilterdError("a worker process died, perhaps for lack of memory; try fewer --jobs") from error


def _start_worker(engine: Engine) -> tuple[Connection, Connection]:
    """Fork, so that the worker shares the engine's arrays instead of loading its own. It ends with this process."""
    context = multiprocessing.get_context("fork")
    (chunks, inbox), (outbox, outcomes) = context.Pipe(duplex=False), context.Pipe(duplex=False)
    if hasattr(fcntl, "F_SETPIPE_SZ"):
        for pipe in (inbox, outbox):
            with suppress(OSError):  # a small pipe is only slower
                fcntl.fcntl(pipe.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    with interrupts_held():  # until the worker ignores them
        context.Process(target=_work, args=(engine, chunks, outcomes, (inbox, outbox)), daemon=True).start()
    chunks.close()
    outcomes.close()
    return inbox, outbox


def _work(engine: Engine, chunks: Connection, outcomes: Connection, parents_ends: Iterable[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    for end in parents_ends:
        end.close()
    encode = msgspec.json.Encoder().encode
    with suppress(EOFError, OSError, MemoryError):  # the parent has gone, or will report that this worker has
        while True:
            documents, rejects = chunks.recv().decode()
            outcomes.send_bytes(encode(([one.timestamp for one in documents], engine.match(documents), rejects)))
