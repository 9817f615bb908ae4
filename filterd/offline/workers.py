"""Replay on several cores. Workers decode and match chunks; one process routes them in order, so output is the same."""

import fcntl
import multiprocessing
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import cycle
from multiprocessing.connection import Connection

import msgspec
import numpy as np

from filterd.core.candidates import NO_CANDIDATES, Candidates, PackedCandidates
from filterd.core.errors import FilterdError
from filterd.core.interrupts import interrupts_held
from filterd.core.records import Document
from filterd.documents.chunks import Chunk, JsonLines
from filterd.documents.dates import epoch_seconds
from filterd.documents.notices import Notices, Tally
from filterd.engine.engine import Engine
from filterd.routing.digests import Digest
from filterd.routing.local import LocalRouter

_PIPE_BYTES = 1 << 20  # a few chunks, so that a worker seldom waits for the router

_END_OF_CHUNK = b""

_Aside = tuple[list[str], Tally]  # a chunk's rejections, and its notices


_decode = msgspec.msgpack.Decoder(tuple[bytes, PackedCandidates, _Aside | None]).decode


def replay_in_parallel(
    engine: Engine,
    chunks: Iterable[Chunk],
    jobs: int,
    digests: bool,
    on_reject: Callable[[str], None],
    notices: Notices,
) -> Iterator[tuple[int, Candidates, list[Digest]]]:
    """Yield each step's number of documents, matches and digests."""
    router = LocalRouter(engine.catalogue.deliveries, digests)
    for seconds, packed, aside in map(_decode, _in_order(engine, chunks, jobs)):
        if aside:
            for message in aside[0]:
                on_reject(message)
            notices.merge(aside[1])
        dates = np.frombuffer(seconds)
        yield len(dates), *router.route(dates.view, packed.unpacked())
    yield 0, NO_CANDIDATES, router.finish()


def _in_order(engine: Engine, chunks: Iterable[Chunk], jobs: int) -> Iterator[bytes]:
    """Deal the chunks to the workers in turn, and collect the results of their steps in the same turn.

    Each worker has a pipe either way. A full pipe stops its writer, and that is what bounds memory.
    """
    turns: queue.SimpleQueue[Connection | Exception | None] = queue.SimpleQueue()
    workers = [_start_worker(engine) for _ in range(jobs)]  # forked now, before the thread below

    def feed() -> None:
        """Read in a thread, so that waiting for input never holds back results."""
        _stdin = sys.stdin  # held, or the interpreter closes it at exit, and aborts if this thread is reading it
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
            yield from iter(turn.recv_bytes, _END_OF_CHUNK)
    except (EOFError, BrokenPipeError) as error:
        raise FilterdError("a worker process died, perhaps for lack of memory; try fewer --jobs") from error


def _start_worker(engine: Engine) -> tuple[Connection, Connection]:
    """Fork, so that the worker shares the engine's arrays instead of loading its own. It ends with this process."""
    context = multiprocessing.get_context("fork")
    (chunks, inbox), (outbox, results) = context.Pipe(duplex=False), context.Pipe(duplex=False)
    if hasattr(fcntl, "F_SETPIPE_SZ"):
        for pipe in (inbox, outbox):
            with suppress(OSError):  # a small pipe is only slower
                fcntl.fcntl(pipe.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    with interrupts_held():  # until the worker ignores them
        context.Process(target=_work, args=(engine, chunks, results, (inbox, outbox)), daemon=True).start()
    chunks.close()
    results.close()
    return inbox, outbox


def _decoded(chunk: Chunk) -> tuple[list[Document], _Aside]:
    documents, rejects = chunk.decode()
    return documents, (rejects, chunk.decoder.notices.tally() if isinstance(chunk, JsonLines) else ([], set()))


def _work(engine: Engine, chunks: Connection, results: Connection, parents_ends: Iterable[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    for end in parents_ends:
        end.close()
    encode = msgspec.msgpack.Encoder().encode
    with suppress(EOFError, OSError, MemoryError):  # the parent has gone, or will report that this worker has
        while True:
            documents, aside = _decoded(chunks.recv())
            if aside[0] or any(aside[1]):
                results.send_bytes(encode((b"", PackedCandidates.of(NO_CANDIDATES), aside)))
            for step in engine.steps(documents):
                seconds = epoch_seconds(step.documents).tobytes()
                results.send_bytes(encode((seconds, PackedCandidates.of(step.candidates), None)))
            results.send_bytes(_END_OF_CHUNK)
