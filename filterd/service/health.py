"""The HTTP server for /metrics, /healthz and /readyz.

One thread serves every client, and the oldest connection makes way for a new one. So slow clients can neither take up
threads and file descriptors, nor keep a probe out.

uvicorn, which serves the console, cannot promise that. It never closes a connection that has not sent a whole request.
So without `limit_concurrency` such connections pile up, and with it they earn every probe a 503.
"""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

from prometheus_client import CollectorRegistry, generate_latest

from filterd.core.errors import FilterdError

MOST_CONNECTIONS = 200
_SECONDS_A_CONNECTION = 10
_BACKLOG = 2048
_ACCEPTED_AT_ONCE = 50

Check = Callable[[], list[str]]
"""Returns what is wrong, if anything."""


def listening_socket(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        dual = host == "[::]" and socket.has_dualstack_ipv6()
        return socket.create_server((host.strip("[]"), int(port)), family=family, dualstack_ipv6=dual)
    except OSError as error:
        raise FilterdError(f"cannot listen on {listen}: {error.strerror}; set --listen to another port") from None


@contextmanager
def serve(listen: str, registry: CollectorRegistry, health: Check, readiness: Check) -> Iterator[str]:
    """Serve from a thread, and yield the address, in which a port of 0 has become the real one."""
    host, listener = listen.rpartition(":")[0], listening_socket(listen)
    endpoints, loop = _Endpoints(registry, {"/healthz": health, "/readyz": readiness}), asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(endpoints.talk, sock=listener, backlog=_ACCEPTED_AT_ONCE))
    listener.listen(_BACKLOG)  # asyncio has one number for both the kernel's queue and what it takes from it at once
    thread = threading.Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    try:
        yield f"{host}:{listener.getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(endpoints.close(server), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Endpoints:
    def __init__(self, registry: CollectorRegistry, checks: dict[str, Check]) -> None:
        self._registry, self._checks = registry, checks
        self._connections: dict[asyncio.StreamWriter, None] = {}  # oldest first

    async def talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections[writer] = None
        if len(self._connections) > MOST_CONNECTIONS:
            self._drop(next(iter(self._connections)))
        try:
            with suppress(OSError, ValueError):  # a client that is slow, gone or no HTTP client is not news
                async with asyncio.timeout(_SECONDS_A_CONNECTION):
                    method, target, _ = (await reader.readline()).decode().split()
                    while (await reader.readline()).strip():
                        pass
                    if not writer.is_closing():
                        writer.write(self._response(method, target.partition("?")[0]))
                        writer.close()
                        await writer.wait_closed()
        finally:
            self._drop(writer)

    async def close(self, server: asyncio.Server) -> None:
        server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for writer in list(self._connections):
                self._drop(writer)
            await asyncio.wait(others, timeout=0.05)

    def _drop(self, writer: asyncio.StreamWriter) -> None:
        self._connections.pop(writer, None)
        writer.transport.abort()

    def _response(self, method: str, path: str) -> bytes:
        kind = "text/plain"
        if method not in ("GET", "HEAD"):
            status, body = HTTPStatus.NOT_IMPLEMENTED, b"there are GET and HEAD\n"
        elif path == "/metrics":
            status, body, kind = HTTPStatus.OK, generate_latest(self._registry), "text/plain; version=0.0.4"
        elif path in self._checks:
            faults = self._checks[path]()
            status = HTTPStatus.SERVICE_UNAVAILABLE if faults else HTTPStatus.OK
            body = "".join(f"{line}\n" for line in faults or ["ok"]).encode()
        else:
            status, body = HTTPStatus.NOT_FOUND, b"there are /metrics, /healthz and /readyz\n"
        head = (
            f"HTTP/1.0 {status} {status.phrase}\r\nContent-Type: {kind}; charset=utf-8\r\nContent-Length: {len(body)}"
        )
        return f"{head}\r\n\r\n".encode() + (b"" if method == "HEAD" else body)
